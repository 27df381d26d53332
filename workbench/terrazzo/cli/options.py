"""Options that the commands on cell tables share."""

import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from terrazzo.errors import InputError, require_positive

if TYPE_CHECKING:
    import pandas as pd


class ModelName(StrEnum):
    DEFAULT = "default"
    PUBLISHED = "published"


def reading(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading the file")


def modelling(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Model")


def sampling(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Sampler")


def outlining(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Placing the GeoJSON on the image")


X = Annotated[str | None, reading("The column of x.")]
Y = Annotated[str | None, reading("The column of y.")]
CellClass = Annotated[str | None, reading("The column of classes.")]
Image = Annotated[
    list[str] | None, reading('The column of images; repeat it to join several; "" for none.')
]
Patient = Annotated[str | None, reading('The column of patients; "" for none.')]
CellId = Annotated[str | None, reading("The column of cell ids.")]
PixelSize = Annotated[float | None, reading("Microns a pixel.")]
YDown = Annotated[bool | None, reading("Whether y grows downwards, as in an image.")]
Labels = Annotated[Path | None, reading("A second table with the classes, joined by id.")]
LabelId = Annotated[str | None, reading("The column of ids in that table.")]
Markers = Annotated[list[str] | None, reading("A positive/negative column to make classes from.")]
Negative = Annotated[str | None, reading("The class of cells with no positive marker.")]
Decimal = Annotated[str | None, reading("The decimal mark, where the numbers leave it open.")]
Sheet = Annotated[str | None, reading("The sheet of a workbook.")]
AllowUnmatched = Annotated[
    bool, reading("Go on although over half find no match in a join.", "--allow-unmatched")
]

ImageHeight = Annotated[float | None, outlining("In pixels, if y grows upwards.")]
Origin = Annotated[
    tuple[float, float] | None, outlining("The x and y of its top left corner, as in the file.")
]
Magnification = Annotated[float | None, outlining("The slide's own, such as 20.")]
GeojsonPixelSize = Annotated[
    float | None, outlining("Microns a pixel, for cells in µm whose file states no unit.")
]

Model = Annotated[ModelName, modelling("The default model, or the paper's as it stands.")]
Spacing = Annotated[float | None, modelling("The side of a square. By default, four cells fit.")]
LatticeText = Annotated[str | None, modelling("Rows and columns of sites, such as 50x50.")]
Chains = Annotated[int, sampling("Independent chains.")]
Iterations = Annotated[int | None, sampling("Of each chain. By default, until they converge.")]


def lattice_shape(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,18})\s*[x×, ]\s*(\d{1,18})\s*", text, re.IGNORECASE)):
        raise InputError(f"--lattice takes rows and columns, such as 50x50, not {text!r}.")
    return int(sides[1]), int(sides[2])


def placement(options: Mapping[str, Any]) -> dict[str, Any]:
    """The given options of a GeoJSON export. --pixel-size and --y-down reach it with the cells."""
    for name in ("image_height", "magnification", "geojson_pixel_size"):
        if options[name] is not None:
            require_positive(name, options[name])
    placing = {name: options[name] for name in ("origin", "image_height", "magnification")}
    placing["pixel_size"] = options["geojson_pixel_size"]
    return {name: value for name, value in placing.items() if value is not None}


def placement_wording(message: str, unit: str, placing: Mapping[str, Any]) -> str:
    """Name the right flag: --pixel-size would take positions of unknown unit for pixels."""
    from terrazzo.io.cells.check import UNKNOWN_UNIT

    own = unit == UNKNOWN_UNIT or "pixel_size" in placing
    return message.replace("pixel_size=", "geojson_pixel_size=") if own else message


def taken_by(function: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the given options that a function has a keyword for."""
    parameters = signature(function).parameters.values()
    keywords = {
        parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY
    }
    return {
        name: _plain(name, value)
        for name, value in options.items()
        if name in keywords and value is not None
    }


def _plain(name: str, value: Any) -> Any:
    if name == "image" and isinstance(value, list) and len(value) == 1:
        return value[0]  # which may be "", for no column
    return value.value if isinstance(value, StrEnum) else value


def one_image(cells: "pd.DataFrame", only: str | None) -> "pd.DataFrame":
    from terrazzo.errors import listing

    names = list(cells["image"].unique()) if "image" in cells else []
    if only is None and len(names) > 1:
        raise InputError(
            f"The file holds {len(names):,} images ({listing(names)}). Choose one with --only. "
            "`terrazzo cohort` fits the Potts mixture to them all."
        )
    if only is not None and only not in names:
        raise InputError(
            f"There is no image {only!r}. The file has {listing(names) or 'no names'}."
        )
    return cells if only is None else cells[cells["image"] == only]
