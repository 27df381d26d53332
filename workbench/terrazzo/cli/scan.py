"""The command that looks for hot spots."""

from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import terrazzo as tz
from terrazzo.cli.cells import PLACING, OneImage, Recoding, read_image_of_cells
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running, outline_request
from terrazzo.cli.printing import print_notes
from terrazzo.errors import InputError, Option
from terrazzo.io.cells.settings import CellSettings, reading_setting
from terrazzo.io.images.settings import ImageSettings, image_setting
from terrazzo.io.maps.settings import MapSettings, SatScanSettings, map_setting
from terrazzo.scan.settings import NoduleSettings, Settings, TissueSettings
from terrazzo.settings import REQUIRED, Declared, Setting, setting
from terrazzo.tissue.settings import Placement

if TYPE_CHECKING:
    import xarray as xr

    from terrazzo.run import Run

Given = dict[str, Any]  # by flag
Start = Callable[..., "Run"]


@dataclass(frozen=True)
class Arguments(Declared):
    file: Path = setting(
        REQUIRED,
        "An image, a DICOM folder, a table of regions or of cells, GeoJSON polygons, or a SaTScan "
        "case file.",
    )


@dataclass(frozen=True)
class Inputs(Declared):
    """The further files and their parts, and the flags whose meaning goes by the kind of input."""

    population: str | None = reading_setting(
        None, "Its column; or for an image or SaTScan cases, its file."
    )
    pixel_size: float | None = reading_setting(None, "Microns for cells; mm for nodules.")
    mask: Path | None = image_setting(None, "An image that is not 0 where to scan.")
    slice: int | None = image_setting(None, "One slice of a stack, from 0.")
    nodules: bool = image_setting(False, "Rank lung nodule candidates.")
    edges: Path | None = map_setting(None, "An edge list, GAL file or GeoJSON.")
    coordinates: Path | None = map_setting(None, "SaTScan's coordinates file.")


def _flags(*groups: type[Declared] | Flags, inputs: tuple[str, ...] = ()) -> dict[str, Setting]:
    """Some of the `Inputs`, and all of the groups' flags. The first to declare one describes it."""
    flags = {name: Inputs.declared()[name] for name in inputs}
    for group in groups:
        own = group.settings if isinstance(group, Flags) else group.declared()
        flags |= {flag: one for flag, one in own.items() if flag not in flags}
    return flags


# Here --cell-class is the class to scan, so the reader's option has another name.
_CELL_TABLE = Flags(CellSettings, renamed={"cell_class": "class_column"})
# The flags that each kind of input can use. Any other would be ignored, so it is refused.
_USABLE = {
    "an image": _flags(ImageSettings, Settings, inputs=("population", "mask", "slice")),
    "nodules": _flags(
        ImageSettings, NoduleSettings, inputs=("pixel_size", "nodules", "mask", "slice")
    ),
    "regions": _flags(MapSettings, Settings, inputs=("edges",)),
    "SaTScan files": _flags(
        SatScanSettings, Settings, inputs=("population", "coordinates", "edges")
    ),
    "cells": _flags(TissueSettings, OneImage, _CELL_TABLE, Recoding, PLACING, Settings),
}


def _every_flag() -> type[Declared]:
    """Declare them without defaults or limits, to learn which were typed before any is judged."""
    entries: dict[str, tuple[str, Any, Any]] = {}
    for flag, one in (entry for flags in _USABLE.values() for entry in flags.items()):
        unset = one.default is None or one.default is False
        text = one.help if unset else f"{one.help} By default {one.default}."
        declared = setting(one.default if unset else None, text, section=one.section)
        entries[flag] = entries.get(flag, (flag, one.kind | None, declared))
    return make_dataclass("Typed", entries.values(), bases=(Declared,), frozen=True)


@command(Arguments, Flags(Running, defaults={"out": Path("terrazzo-scan")}), _every_flag())
def scan(arguments: Arguments, running: Running, typed: Declared) -> None:
    """Find hot spots of any shape in an image, a map or tissue."""
    from terrazzo.io.cells.classes import recoding_notes
    from terrazzo.io.results import notes
    from terrazzo.scan.label_images import BY_SQUARE, why_unplaced
    from terrazzo.scan.wording import facts, summary_text

    file, given = arguments.file, typed.changed()
    placing, kind = PLACING.filled(vars(typed)), _kind(file, given)
    if unused := given.keys() - {*_USABLE[kind], "seed"}:
        raise InputError(f"{Option(min(unused))} does not apply to {kind}.")
    if kind == "nodules":
        options = NoduleSettings.among(given).changed()
    else:
        options = Settings.among(given).changed() | {"threads": running.threads}
    start = _READERS[kind](file, given)
    folder = Folder(running)
    folder.claim()
    result = folder.wait(start(**options))
    said = recoding_notes(Recoding.among(given).mapping)
    print_notes(note for note in notes(result) if note not in said)
    if not placing.changed() and (fault := why_unplaced(result, Placement())):
        print_notes([f"{outline_request(fault, result.attrs['unit'], {})} {BY_SQUARE}"])
    folder.deliver(
        result,
        view={"placing": placing.changed()},
        facts=facts(result),
        printed=summary_text(result).drop(columns="Regions", errors="ignore"),
        findings=tz.scan.describe(result),
    )


def _kind(file: Path, given: Given) -> str:
    from terrazzo.io.content import as_file
    from terrazzo.io.images.read import image_format
    from terrazzo.io.tables.spatial_data import is_spatial_data

    if "nodules" in given:
        return "nodules"
    if is_spatial_data(file):
        return "cells"
    if file.is_dir() or file.suffix.lower() == ".zip" or image_format(as_file(file)):
        return "an image"
    if "coordinates" in given or file.suffix.lower() == ".cas":
        return "SaTScan files"
    return "cells" if "cell_class" in given else "regions"


def _read_image(file: Path, given: Given) -> Start:
    from terrazzo.io.images.read import as_image

    image = tz.scan.read_image(file, **ImageSettings.among(given).changed())
    layers = {name: given[name] for name in ("mask", "population") if name in given}
    if "slice" in given:
        image = _one_slice(image, given["slice"], "image")
        for name, source in layers.items():
            layer = as_image(source, name)
            layers[name] = layer if layer.ndim == 2 else _one_slice(layer, given["slice"], name)
    start: Start = tz.scan.start_nodules if "nodules" in given else tz.scan.start_image
    return partial(start, image, **layers)


def _one_slice(image: "xr.DataArray", index: int, name: str) -> "xr.DataArray":
    if not 0 <= index < (count := image.sizes.get("slice", 1)):
        raise InputError(f"There is no slice {index}: the {name} has {count:,}, counted from 0.")
    return image.isel(slice=index, missing_dims="ignore")


def _read_map(table: Any, given: Given) -> Start:
    reading = MapSettings.among(given).changed()
    return partial(tz.scan.start_regions, table, given.get("edges"), **reading)


def _read_satscan(file: Path, given: Given) -> Start:
    table = tz.scan.read_satscan(
        file,
        given.get("population", file.with_suffix(".pop")),
        given.get("coordinates", file.with_suffix(".geo")),
        **SatScanSettings.among(given).changed(),
    )
    return _read_map(table, given | {"population": None})


def _read_cells(file: Path, given: Given) -> Start:
    reading = CellSettings.among(given | {"cell_class": given.get("class_column")})
    try:
        cells = read_image_of_cells(file, reading, OneImage.among(given), Recoding.among(given))
    except InputError as error:
        raise error.renamed(**_CELL_TABLE.renamed) from None
    return partial(tz.scan.start_cells, cells, **TissueSettings.among(given).changed())


_READERS = {
    "an image": _read_image,
    "nodules": _read_image,
    "regions": _read_map,
    "SaTScan files": _read_satscan,
    "cells": _read_cells,
}
