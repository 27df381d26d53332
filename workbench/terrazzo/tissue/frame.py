"""How the cells' coordinates relate to their image, and the way back to its pixels.

docs/exports.md says what is known of each program, and from where.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.cells.formats import MICRONS, PIXELS
from terrazzo.io.results import input_names
from terrazzo.tissue.settings import Placement
from terrazzo_kernels.arrays import Doubles

Conversion = Callable[[Doubles, Doubles], tuple[Doubles, Doubles]]

# A result leaves these out where they are unknown, since its file cannot hold None.
_WHERE_KNOWN = {"pixel_size": float, "source_unit": str, "magnification": float, "format": str}
FRAME_KEYS = ("unit", "y_down", "y_down_given", "columns", *_WHERE_KNOWN)  # of a table's attrs

_WRITE_PIXELS = frozenset({"HALO", "MCMICRO", "steinbock", "CellProfiler", "CODEX"})
_WRITE_EITHER_UNIT = frozenset({"AnnData", "inForm"})
_AT_THE_CORNER = 200.0  # µm. No field of a slide lies this near the slide's own corner.

_ASK_HEIGHT = (
    "Where the cells' y grows upwards, it needs the image's height in pixels: "
    f"give {Option('image_height')}."
)


def frame_of_cells(attrs: Mapping[Any, Any]) -> dict[str, str | float]:
    """The attributes that a result keeps of the cells' frame, and of where they came from."""
    frame: dict[str, str | float] = {
        "unit": str(attrs.get("unit", UNKNOWN_UNIT)),
        "y_down": int(attrs.get("y_down", True)),
    }
    frame |= {key: kind(attrs[key]) for key, kind in _WHERE_KNOWN.items() if attrs.get(key)}
    if "y_down_given" in attrs:
        frame["y_down_given"] = int(attrs["y_down_given"])
    return frame | input_names(attrs)


def frame_of_result(result: xr.Dataset) -> dict[str, Any]:
    """The `attrs` for a table of a result's cells: the reverse of `frame_of_cells`."""
    frame = {key: result.attrs[key] for key in FRAME_KEYS if key in result.attrs}
    if "input_columns" in result.attrs:
        frame["columns"] = json.loads(result.attrs["input_columns"])
    return frame


def frame_of_image(result: xr.Dataset, image: int) -> xr.Dataset:
    """One image of a result that has a frame for each, as the functions here take a result."""
    corner = {axis: result[f"origin_{axis}"].values[image] for axis in "xy"}
    return xr.Dataset(corner, attrs=json.loads(result["image_frame"].values[image]))


def lacking_for_pixels(result: xr.Dataset) -> dict[str, str]:
    """What a result leaves open of a `Placement`, each with a request to put in an InputError."""
    if "image_frame" in result:
        images = (place for place, reason in enumerate(result["reason"].values) if not reason)
        each = (lacking_for_pixels(frame_of_image(result, image)) for image in images)
        return {name: request for own in each for name, request in own.items()}
    frame, lacking = frame_of_result(result), {}
    if frame["unit"] == MICRONS and not frame.get("pixel_size"):
        lacking["pixel_size"] = (
            f"The cells are in µm, so it needs the microns a pixel: give {Option('pixel_size')}."
        )
    elif frame["unit"] == UNKNOWN_UNIT and frame.get("format") in _WRITE_EITHER_UNIT:
        lacking["pixel_size"] = (
            f"{frame['format']} does not say whether positions are µm or pixels: give "
            f"{Option('pixel_size')}, the microns a pixel if they are µm, or 1 if they are pixels."
        )
    if "magnification" in frame:
        lacking["magnification"] = (
            f"The positions are pixels at {frame['magnification']:g}×, whatever the slide was "
            f"scanned at: give {Option('magnification')}, the slide's own."
        )
    if _cosmx_axes(frame) and frame["y_down"] and not frame.get("y_down_given"):
        lacking["y_down"] = (
            "CosMx's y grows upwards in some exports and downwards in others: "
            f"give {Option('y_down', True)} or {Option('y_down', False)}."
        )
    if elsewhere := _origin_elsewhere(result, frame):
        lacking["origin"] = (
            f"{elsewhere}: give {Option('origin')}, the x and y of the image's top left corner in "
            "the file's coordinates."
        )
    elif "y_down" in lacking or not frame["y_down"]:
        lacking["image_height"] = _ASK_HEIGHT
    return lacking


def conversion_to_pixels(
    result: xr.Dataset, placement: Placement, *, what: str = "The GeoJSON"
) -> Conversion:
    """Return the function that takes a result's x and y to its image's pixels.

    An option that is needed is asked for, and one that could have no effect is refused.
    """
    frame, lacking = frame_of_result(result), lacking_for_pixels(result)
    y_down, height = placement.y_down, placement.image_height
    if y_down is None and "y_down" in lacking and height is not None:
        y_down = False
    down = frame["y_down"] if y_down is None else y_down
    _refuse_idle(frame, placement, down=bool(down))

    if y_down:
        lacking.pop("image_height", None)
    elif not down and "origin" not in lacking:
        lacking["image_height"] = _ASK_HEIGHT
    settled = set(placement.changed())
    if y_down is not None:
        settled.add("y_down")
    if settled & {"origin", "image_height"}:  # either places the image
        settled |= {"origin", "image_height"}
    if requests := [request for name, request in lacking.items() if name not in settled]:
        raise InputError(" ".join([f"{what} is in the image's pixels.", *requests]))

    step = placement.pixel_size or (frame["pixel_size"] if frame["unit"] == MICRONS else 1.0)
    if placement.magnification is not None:
        step *= frame["magnification"] / placement.magnification
    # The origin is given in the file's unit, which reading may have scaled.
    scaled = frame.get("source_unit", frame["unit"]) != frame["unit"]
    scale = frame.get("pixel_size", 1.0) if scaled else 1.0
    left, top = (at * scale for at in placement.origin or (0.0, 0.0))
    if down:
        return lambda x, y: ((x - left) / step, (y - top) / step)
    return lambda x, y: ((x - left) / step, (height or 0) + (top - y) / step)


def for_image(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """One image's options of a `Placement`, where each is one value or a mapping by image.

    `names` are those that the image goes by, such as its own and its slide's.
    """

    def own(values: Mapping[Any, Any]) -> Any:
        by_name = {str(name): value for name, value in values.items()}
        return next((by_name[name] for name in names if name in by_name), None)

    return {key: own(it) if isinstance(it, Mapping) else it for key, it in options.items()}


def _cosmx_axes(frame: Mapping[str, Any]) -> str:
    """Which of CosMx's two frames the positions are in, even in another program's file."""
    column = str(frame.get("columns", {}).get("x", "")).lower()
    # Results from before formats were recorded export as they did.
    known = [axes for axes in ("global", "local") if f"x_{axes}_px" in column and "format" in frame]
    return known[0] if known else ""


def _origin_elsewhere(result: xr.Dataset, frame: Mapping[str, Any]) -> str:
    """Why the positions may not count from the image's corner, if so."""
    if _cosmx_axes(frame) == "global":
        return "CosMx's global positions count from a corner of the slide"
    if frame.get("format") == "MERSCOPE":
        return "MERSCOPE's positions do not count from the corner of its mosaic"
    if frame.get("format") == "inForm" and frame.get("source_unit", frame["unit"]) != PIXELS:
        nearest = max(abs(float(result[axis].min())) for axis in "xy")
        if nearest > _AT_THE_CORNER:
            return "inForm's positions in µm may count from a corner of the slide"
    return ""


def _refuse_idle(frame: Mapping[str, Any], placement: Placement, *, down: bool) -> None:
    in_pixels = frame["unit"] == PIXELS or "magnification" in frame
    in_pixels |= frame["unit"] == UNKNOWN_UNIT and frame.get("format") in _WRITE_PIXELS
    if placement.pixel_size is not None and in_pixels:
        raise InputError(
            f"The positions were written in pixels, so leave out {Option('pixel_size')}."
        )
    if placement.magnification is not None and "magnification" not in frame:
        raise InputError(
            "The cells' file states no magnification to convert from, so leave out "
            f"{Option('magnification')}."
        )
    if placement.image_height is not None and down:
        raise InputError(
            f"{Option('image_height')} turns a y that grows upwards, but these cells' y is taken "
            f"to grow downwards. Leave it out, or add {Option('y_down', False)}."
        )
    if placement.image_height is not None and placement.origin is not None:
        raise InputError(
            f"{Option('origin')} and {Option('image_height')} both place the image's top edge. "
            "Give one."
        )
