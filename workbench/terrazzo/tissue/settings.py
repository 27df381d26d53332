"""What methods on cells share of their options and limits."""

import math
import re
from dataclasses import dataclass
from functools import partial
from numbers import Real

from terrazzo.errors import InputError, Option
from terrazzo.settings import Declared, setting

Origin = tuple[float, float]

MAX_SITES = 1_000_000
MAX_HELD_SITES = 4_000_000  # with the masked ones in each piece's box

_placing = partial(setting, None, section="Placing the GeoJSON on the image")


@dataclass(frozen=True)
class Placement(Declared):
    """The way from the cells' positions to the image's pixels. See docs/exports.md."""

    pixel_size: float | None = _placing(
        "Microns a pixel, for cells in µm. Those of unknown unit are then taken to be in µm.",
        label="µm a pixel",
        positive=True,
    )
    origin: Origin | None = _placing(
        "The x and y of the image's top left corner, in the file's own coordinates.",
        label="Top left corner",
    )
    image_height: float | None = _placing(
        "In pixels, if y grows upwards from the image's bottom edge.",
        label="Image height in pixels",
        positive=True,
    )
    y_down: bool | None = _placing(
        "Whether y grows downwards, in place of what was assumed.", label="y grows downwards"
    )
    magnification: float | None = _placing(
        "The slide's own, if the cells were found at a stated one.",
        label="Slide's magnification",
        positive=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.y_down not in (None, True, False):
            raise InputError(f"{Option('y_down'):name} must be True or False, not {self.y_down!r}.")
        if self.origin is not None:
            object.__setattr__(self, "origin", _two_numbers(self.origin))


def _two_numbers(origin: object) -> tuple[object, ...]:
    values = origin.tolist() if hasattr(origin, "tolist") else origin  # an array
    pair = tuple(values) if isinstance(values, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(at, Real) and math.isfinite(at) for at in pair):
        raise InputError(f"{Option('origin'):name} must be two numbers, x and y, not {origin!r}.")
    return pair


def lattice_shape(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*(\d{1,18})\s*[x×, ]\s*(\d{1,18})\s*", text, re.IGNORECASE)):
        raise InputError(
            f"{Option('lattice'):name} takes rows and columns, such as 50x50, not {text!r}."
        )
    return int(sides[1]), int(sides[2])
