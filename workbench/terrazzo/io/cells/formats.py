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
ID_NAMES: Ranks = (("cell_id",), ("obs_names",), ("object_id",), ("barcode",), ("id",), ("cell",))

# How a unit ends a column's name.
UNIT_WORDS = {MICRONS: ("µm", "micron", "microns"), PIXELS: ("px", "pixel", "pixels")}


@dataclass(frozen=True)
class Position:
    """Columns that place a cell. Several are averaged; `{}` stands for x and for y."""

    columns: tuple[str, ...]
    unit: str = UNKNOWN_UNIT
    restarts_in: str | None = None  # the column of fields, where each has its own origin

    def names(self, axis: str) -> list[str]:
        """Return the column names of one axis."""
        return [column.format(axis) for column in self.columns]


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
    """One program's export. It fits a table that has one of its positions and of its signs."""

    name: str
    positions: tuple[Position, ...]
    kind: str = "table"  # set by the reader of a file that is not a plain table
    signs: tuple[str, ...] = ()
    cell_class: Ranks = CLASS_NAMES
    image: Ranks = IMAGE_NAMES
    cell_id: Ranks = ID_NAMES
    id_within: str | None = None  # ids are unique only together with this column
    object_kind: tuple[str, ...] = ()  # the column that tells cells from other objects
    unit_in_other_names: bool = False
    markers_are_classes: bool = False
    unclassified: tuple[str, ...] = ()
    y_known_down: bool = True
    note: str | None = None


PLAIN = Format("table", _USUAL_POSITIONS, y_known_down=False)
_PIXEL_XY = (Position(("{}",), PIXELS),)

FORMATS = (
    Format("QuPath GeoJSON", _PIXEL_XY, kind="QuPath GeoJSON"),
    Format("CellViT", _PIXEL_XY, kind="CellViT"),
    Format(
        "HoVer-Net",
        _PIXEL_XY,
        kind="HoVer-Net",
        note="HoVer-Net's type numbers depend on its weights; 0 usually means unlabelled.",
    ),
    Format("GeoJSON", _USUAL_POSITIONS, kind="GeoJSON", y_known_down=False),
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
        image=IMAGE_NAMES[:3],  # its ROI is a shape
        object_kind=("Object type",),
    ),
    Format(
        "inForm",
        (Position(("Cell {} Position",)),),
        cell_class=(("Phenotype",), *CLASS_NAMES),
        # In a whole-slide scan, Sample Name is the slide and Annotation ID the field.
        image=(("Annotation ID",), ("Sample Name",), *IMAGE_NAMES),
        unit_in_other_names=True,
        markers_are_classes=True,
        unclassified=("NA",),
    ),
    Format(
        "HALO",
        (Position(("{}Min", "{}Max")),),
        image=(("Image Location",), ("Image File Name",), *IMAGE_NAMES),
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
        signs=("transcript_counts", "control_probe_counts", "control_codeword_counts"),
        y_known_down=False,
    ),
    Format(
        "MCMICRO",
        (Position(("{}_centroid",), PIXELS), Position(("{}_position",), PIXELS)),
        signs=("MajorAxisLength", "Eccentricity", "Solidity"),
    ),
    PLAIN,
)


def known_names() -> set[str]:
    """Return every column name that marks a row as the header of a table of cells."""
    names = {name for rank in PATIENT_NAMES for name in rank}
    for known in FORMATS:
        names.update(*known.cell_class, *known.image, *known.cell_id)
        names.update(*(position.names(axis) for position in known.positions for axis in "xy"))
    return names
