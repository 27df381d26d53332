"""What is known of each program's table of cells. Names are matched loosely."""

from dataclasses import dataclass

from terrazzo.io.cells.check import UNKNOWN_UNIT

MICRONS = "µm"
PIXELS = "px"

# Groups of column names, likeliest first. Two matches within one group are ambiguous.
Ranks = tuple[tuple[str, ...], ...]

CLASS_NAMES: Ranks = (
    ("cell_class",),
    ("cell_type", "cell_types", "phenotype", "cell_phenotype", "class", "classification"),
    ("type", "class_name", "cell_label", "annotation", "category"),
    ("cluster", "clusters", "leiden", "louvain"),
    ("label",),
)
IMAGE_NAMES: Ranks = (
    ("image",),
    ("image_id", "image_name", "image_number"),
    ("sample_name", "library_id"),
    ("roi", "roi_id", "fov", "core", "core_id", "sample", "sample_id", "slide", "slide_id"),
)
PATIENT_NAMES: Ranks = (
    ("patient",),
    ("patient_id",),
    ("subject", "subject_id", "case_id", "donor", "donor_id"),
)
ID_NAMES: Ranks = (
    *(("cell_id",), ("obs_names",), ("object_id",), ("barcode",), ("id",), ("cell",)),
    *(("EntityID",), ("ObjectNumber",), ("Object",), ("instance_id",), ("cell_number",)),
)
# Each core is a specimen of its own, even where they all lie on one image.
CORE_NAMES = ("core", "core_id", "core_name", "TMA Core", "TMA core ID", "TMA core name")

# How a unit ends a column's name.
UNIT_WORDS = {MICRONS: ("µm", "micron", "microns"), PIXELS: ("px", "pixel", "pixels")}


@dataclass(frozen=True)
class Position:
    """Columns that place a cell. Several are averaged; `{}` stands for x and for y."""

    columns: tuple[str, ...]
    unit: str = UNKNOWN_UNIT
    restarts_in: str | None = None  # the column of fields, where each has its own origin
    axes: str = "xy"  # how the names spell x and y

    def names(self, axis: str) -> list[str]:
        """Return the column names of one axis."""
        return [column.format(self.axes["xy".index(axis)]) for column in self.columns]


def _with_units(*stems: str) -> tuple[Position, ...]:
    endings = [("", UNKNOWN_UNIT)]
    endings += [(word, unit) for unit, words in UNIT_WORDS.items() for word in words]
    return tuple(Position((stem + word,), unit) for stem in stems for word, unit in endings)


_USUAL_POSITIONS = _with_units(
    *("{}", "centroid_{}", "{}_centroid", "{}_position", "position_{}", "pos_{}", "{}_pos"),
    *("{}_coord", "{}_coordinate", "cell_{}", "center_{}", "centre_{}", "location_center_{}"),
    *("{}_location", "spatial_{}"),
)


@dataclass(frozen=True)
class Format:
    """One program's export. It fits a table with one of its positions, and one group of signs."""

    name: str
    positions: tuple[Position, ...]
    kind: str = "table"  # set by the reader of a file that is not a plain table
    signs: Ranks = ()
    cell_class: Ranks = CLASS_NAMES
    image: Ranks = IMAGE_NAMES
    fields: tuple[str, ...] = ("fov", "roi", "roi_id")  # of `image`, those that may tile a tissue
    planes: tuple[str, ...] = ()  # columns that always tell images apart
    descriptions: tuple[str, ...] = ("Parent",)  # columns that never do
    cell_id: Ranks = ID_NAMES
    id_within: str | None = None  # ids are unique only together with this column
    unit_in_other_names: bool = False
    markers_are_classes: bool = False
    unclassified: tuple[str, ...] = ()
    y_known_down: bool = True
    note: str | None = None


PLAIN = Format("table", _USUAL_POSITIONS, y_known_down=False)
_PIXEL_XY = (Position(("{}",), PIXELS),)
_QUPATH_PLANES = "Z-slice", "Z index", "Timepoint", "Time index"
_XENIUM_SIGNS = ("transcript_counts",), ("control_probe_counts",), ("control_codeword_counts",)
_SLIDE_NAMES = (*IMAGE_NAMES[:3], tuple(name for name in IMAGE_NAMES[3] if name != "fov"))

FORMATS = (
    Format("QuPath GeoJSON", _PIXEL_XY, kind="QuPath GeoJSON", planes=_QUPATH_PLANES),
    Format("CellViT", _PIXEL_XY, kind="CellViT"),
    Format(
        "HoVer-Net",
        _PIXEL_XY,
        kind="HoVer-Net",
        note="HoVer-Net's type numbers depend on its weights; 0 usually means unlabelled.",
    ),
    Format("GeoJSON", _USUAL_POSITIONS, kind="GeoJSON", y_known_down=False),
    Format(
        "Xenium",
        (Position(("spatial_{}",), MICRONS), Position(("{}_centroid",), MICRONS)),
        kind="AnnData",
        signs=_XENIUM_SIGNS[1:],
        cell_id=(("obs_names",),),
        y_known_down=False,
    ),
    Format(
        "AnnData",
        (Position(("spatial_{}",)), *_USUAL_POSITIONS),
        kind="AnnData",
        cell_id=(("obs_names",),),
        y_known_down=False,
    ),
    Format(
        "QuPath",
        (
            Position(("Centroid {} µm",), MICRONS),
            Position(("Centroid {} m",), MICRONS),  # R, in some locales, drops the µ
            Position(("Centroid {} px",), PIXELS),
        ),
        cell_class=(("Classification", "Class"), *CLASS_NAMES),
        image=IMAGE_NAMES[:3],
        planes=_QUPATH_PLANES,
        descriptions=("ROI", "Name", "Parent"),
    ),
    Format(
        "inForm",
        (Position(("Cell {} Position",)),),
        cell_class=(("Phenotype",), *CLASS_NAMES),
        # In a whole-slide scan, Sample Name is the slide and Annotation ID the field.
        image=(("Annotation ID",), ("Sample Name",), *IMAGE_NAMES),
        fields=("Annotation ID", "Sample Name"),
        descriptions=("Tissue Category", "Category Region ID"),
        unit_in_other_names=True,
        markers_are_classes=True,
        unclassified=("NA",),
    ),
    Format(
        "HALO",
        (Position(("{}Min", "{}Max")),),
        image=(("Image Location",), ("Image File Name",), *IMAGE_NAMES),
        descriptions=("Classifier Label",),
        y_known_down=False,
        note="Each position is the middle of the cell's box.",
    ),
    Format(
        "CosMx",
        (
            Position(("Center{}_global_px",), PIXELS),
            Position(("Center{}_local_px",), PIXELS, restarts_in="fov"),
        ),
        image=(*IMAGE_NAMES[:3], ("slide", "slide_ID")),
        cell_id=(("cell_ID",),),
        id_within="fov",
        y_known_down=False,
    ),
    Format(
        "Xenium",
        (Position(("{}_centroid",), MICRONS),),
        signs=_XENIUM_SIGNS,
        y_known_down=False,
    ),
    Format(
        "MCMICRO",
        (Position(("{}_centroid",), PIXELS), Position(("{}_position",), PIXELS)),
        signs=(("MajorAxisLength",), ("Eccentricity",), ("Solidity",)),
    ),
    Format(
        "MERSCOPE",
        (Position(("center_{}",), MICRONS),),
        signs=(("EntityID",), ("fov", "volume", "min_x")),
        image=_SLIDE_NAMES,
        y_known_down=False,
    ),
    Format(
        "CellProfiler",
        (Position(("Location_Center_{}",), PIXELS), Position(("AreaShape_Center_{}",), PIXELS)),
        signs=(("ObjectNumber",),),
    ),
    PLAIN,
    # scikit-image numbers its axes from the slowest: (row, column), or (plane, row, column).
    Format(
        "steinbock",
        (
            Position(("centroid-{}",), PIXELS, axes="21"),
            Position(("centroid-{}",), PIXELS, axes="10"),
        ),
    ),
    Format("CODEX", (Position(("{0}.{0}",), PIXELS),)),
)


def known_names() -> set[str]:
    """Return every column name that marks a row as the header of a table of cells."""
    names = {name for rank in PATIENT_NAMES for name in rank}
    for known in FORMATS:
        names.update(*known.cell_class, *known.image, *known.cell_id)
        names.update(*(position.names(axis) for position in known.positions for axis in "xy"))
    return names
