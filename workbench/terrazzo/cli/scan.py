"""The command that looks for hot spots."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import terrazzo as tz
from terrazzo.cli import options as given
from terrazzo.cli.command import COMMANDS
from terrazzo.cli.options import modelling, reading, taken_by
from terrazzo.cli.output import (
    RESULT_FILES,
    Out,
    Overwrite,
    Seed,
    Threads,
    claim,
    finish,
    optional,
    print_notes,
)
from terrazzo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Those of `scan.settings`, which takes seconds to import. A test holds the two together.
CHOICES = {
    "search": "multiscale, circular, uls, tree, connected-tree",
    "score": "auto, poisson, binomial, bell, gaussian",
    "null": "auto, poisson, binomial, bell, gaussian, permutation, spectrum",
    "direction": "high, low",
    "validity": "zhou, mse, minimax",
}
_GEOJSON, _LABELS = "clusters.geojson", "labels.tif"
_FILES = (*RESULT_FILES, "members.csv", _GEOJSON)
_TESTING = {*CHOICES, "max_share", "replicates", "penalty", "max_parts"}
_IMAGE = {"mask", "slice", "channel", "series"}
_MAP = {"edges", "degrees", "allow_unmatched"}
_TABLE = {"x", "y", "decimal", "sheet"}
_CELL_TABLE = {
    *("class_column", "labels", "label_id", "markers", "negative"),
    *("cell_id", "image", "patient", "pixel_size", "y_down", "allow_unmatched"),
}
_PLACING = {"origin", "image_height", "magnification", "geojson_pixel_size"}
# The options that each kind of input can use. Any other would be ignored, so it is refused.
_USABLE = {
    "an image": {"population", *_IMAGE, *_TESTING},
    "nodules": {"nodules", *_IMAGE, "pixel_size", "max_diameter"},
    "regions": {"cases", "population", "region", *_MAP, *_TABLE, *_TESTING},
    "SaTScan files": {"population", "coordinates", "study_period", *_MAP, *_TESTING},
    "cells": {"cell_class", "only", "spacing", *_CELL_TABLE, *_PLACING, *_TABLE, *_TESTING},
}


def _choice(name: str, text: str) -> Any:
    return modelling(f"{text}: {CHOICES[name]}. The first is the default.")


def _panel(title: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=title)


_images, _regions, _cells = (partial(_panel, title) for title in ("Images", "Regions", "Cells"))


def scan(
    file: Annotated[
        Path,
        typer.Argument(
            help="An image, a DICOM folder, a table of regions or of cells, GeoJSON polygons, or "
            "a SaTScan case file."
        ),
    ],
    out: Out = Path("terrazzo-scan"),
    overwrite: Overwrite = False,
    population: Annotated[
        str | None, reading("Its column; or for an image or SaTScan cases, its file.")
    ] = None,
    x: given.X = None,
    y: given.Y = None,
    pixel_size: Annotated[float | None, reading("Microns for cells; mm for nodules.")] = None,
    y_down: given.YDown = None,
    decimal: given.Decimal = None,
    sheet: given.Sheet = None,
    mask: Annotated[Path | None, _images("An image that is not 0 where to scan.")] = None,
    slice: Annotated[int | None, _images("One slice of a stack, from 0.")] = None,
    channel: Annotated[str | None, _images("One of several: its name, or number from 0.")] = None,
    series: Annotated[int | None, _images("One series, phase or echo of several, from 0.")] = None,
    nodules: Annotated[bool | None, _images("Rank lung nodule candidates.", "--nodules")] = None,
    max_diameter: Annotated[float | None, _images("Of a nodule, in mm.")] = None,
    edges: Annotated[Path | None, _regions("An edge list, GAL file or GeoJSON.")] = None,
    cases: Annotated[str | None, _regions("The column of counts.")] = None,
    region: Annotated[
        str | None, _regions("The column of ids; '' for the order of the rows.")
    ] = None,
    coordinates: Annotated[Path | None, _regions("SaTScan's coordinates file.")] = None,
    degrees: Annotated[bool | None, _regions("Positions are latitude and longitude.")] = None,
    study_period: Annotated[
        tuple[str, str] | None, _regions("Of SaTScan files: the first and last year, month or day.")
    ] = None,
    allow_unmatched: Annotated[
        bool | None, reading("Go on although many ids find no match.", "--allow-unmatched")
    ] = None,
    cell_class: Annotated[list[str] | None, _cells("The class to scan. Repeat to pool.")] = None,
    class_column: Annotated[str | None, _cells("The column of classes.")] = None,
    labels: given.Labels = None,
    label_id: given.LabelId = None,
    cell_id: given.CellId = None,
    markers: given.Markers = None,
    negative: given.Negative = None,
    image: given.Image = None,
    patient: given.Patient = None,
    only: Annotated[str | None, _cells("The one image to scan, of several.")] = None,
    spacing: Annotated[float | None, _cells("A square's side. By default, 20 cells fit.")] = None,
    origin: given.Origin = None,
    image_height: given.ImageHeight = None,
    magnification: given.Magnification = None,
    geojson_pixel_size: given.GeojsonPixelSize = None,
    search: Annotated[str | None, _choice("search", "Which zones to try")] = None,
    score: Annotated[str | None, _choice("score", "How to score them")] = None,
    null: Annotated[str | None, _choice("null", "What to test against")] = None,
    direction: Annotated[str | None, _choice("direction", "Hot spots or cold")] = None,
    max_share: Annotated[float | None, modelling("A cluster's largest share of the map.")] = None,
    replicates: Annotated[
        int | None, modelling("Maps drawn from the null; 999 by default.")
    ] = None,
    max_clusters: Annotated[int, modelling("The most to report.")] = 10,
    penalty: Annotated[
        float | None, modelling("The cost of a boundary edge; 0.1 by default.")
    ] = None,
    validity: Annotated[str | None, _choice("validity", "The tree's index")] = None,
    max_parts: Annotated[int | None, modelling("The most parts to cut the tree into.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Find hot spots of any shape in an image, a map or tissue."""
    options = {name: value for name, value in locals().items() if value is not None}
    placing = given.placement(dict.fromkeys(_PLACING) | options)

    from terrazzo.scan.wording import facts, notes, summary_text

    kind = _kind(file, options)
    if unused := set().union(*_USABLE.values()) & set(options) - _USABLE[kind]:
        raise InputError(f"--{min(unused).replace('_', '-')} does not apply to {kind}.")
    on_grid = kind not in ("regions", "SaTScan files")
    run = _prepare(kind, file, options)
    claim(out, [*_FILES, *[_LABELS] * on_grid], overwrite=overwrite)
    result = run()
    print_notes(notes(result))
    wording = partial(given.placement_wording, unit=result.attrs["unit"], placing=placing)
    files = {_GEOJSON: optional(partial(tz.scan.write_geojson, result, **placing), wording)}
    if on_grid:
        files[_LABELS] = partial(tz.scan.write_labels, result)
    finish(
        result,
        out,
        tables={"summary.csv": tz.scan.summary(result), "members.csv": tz.scan.members(result)},
        files=files,
        facts=facts(result),
        printed=summary_text(result).drop(columns="Regions", errors="ignore"),
        reading=tz.scan.describe(result),
        overwrite=overwrite,
    )


def _kind(file: Path, options: dict[str, Any]) -> str:
    from terrazzo.io.content import as_file
    from terrazzo.io.images.read import image_format

    if "nodules" in options:
        return "nodules"
    if file.is_dir() or file.suffix.lower() == ".zip" or image_format(as_file(file)):
        return "an image"
    if "coordinates" in options or file.suffix.lower() == ".cas":
        return "SaTScan files"
    return "cells" if "cell_class" in options else "regions"


def _prepare(kind: str, file: Path, options: dict[str, Any]) -> "Callable[[], xr.Dataset]":
    """Read the input, and return the call that scans it."""
    if kind == "cells":
        cells = given.one_image(_read_cells(file, options), options.get("only"))
        print_notes(cells.attrs["notes"])
        return partial(tz.scan.cells, cells, **taken_by(tz.scan.cells, options))
    if kind in ("an image", "nodules"):
        from terrazzo.io.images.read import as_image

        method = tz.scan.nodules if kind == "nodules" else tz.scan.image
        image = tz.scan.read_image(
            file, channel=options.pop("channel", None), series=options.pop("series", None)
        )
        if "slice" in options:
            image = _one_slice(image, options["slice"], "image")
            for name in {"mask", "population"} & set(options):
                other = as_image(options[name], name)
                options[name] = (
                    other if other.ndim == 2 else _one_slice(other, options["slice"], name)
                )
        return partial(method, image, **taken_by(method, options))
    table: Any = file
    if kind == "SaTScan files":
        table = tz.scan.read_satscan(
            file,
            options.pop("population", file.with_suffix(".pop")),
            options.get("coordinates", file.with_suffix(".geo")),
            **taken_by(tz.scan.read_satscan, options),
        )
    return partial(
        tz.scan.regions, table, options.get("edges"), **taken_by(tz.scan.regions, options)
    )


def _read_cells(file: Path, options: dict[str, Any]) -> "pd.DataFrame":
    """Here --cell-class is the class to scan, so the reader's option has another name."""
    reading = taken_by(tz.read_cells, options | {"cell_class": options.get("class_column")})
    try:
        return tz.read_cells(file, **reading)
    except InputError as error:
        raise InputError(str(error).replace("cell_class=", "class_column=")) from error


def _one_slice(image: "xr.DataArray", index: int, name: str) -> "xr.DataArray":
    if not 0 <= index < (count := image.sizes.get("slice", 1)):
        raise InputError(f"There is no slice {index}: the {name} has {count:,}, counted from 0.")
    said = [*image.attrs.get("notes", ()), f"This is slice {index} of the {name}."]
    return image.isel(slice=index, missing_dims="ignore").assign_attrs(notes=said)


COMMANDS["scan"] = scan
