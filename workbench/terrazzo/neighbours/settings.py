"""The options of `terrazzo.neighbours.measure`, and its limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from terrazzo.errors import InputError, Option, require_number, require_positive
from terrazzo.settings import Declared, seed_setting, setting

MIN_CLASS_CELLS = 10
MAX_RADII = 64
MAX_PAIRS = 10**11  # of cells within the largest radius, in one image
MAX_IMAGE_VALUES = 2**22  # radii x ordered pairs of classes
MAX_VALUES = 10**8  # images x (radii + regions) x ordered pairs of classes
WHOLE_IMAGE = 0.95  # the share of all pairs of cells, past which a radius tells nothing
CURVE = 0.5, 1, 1.5, 2, 3, 4, 6, 8  # times the main radius

Radius = float | Sequence[float]


def parse_radius(text: str) -> Radius:
    try:
        radii = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{Option('radius'):name} takes a distance or several, such as 20,50, not {text!r}."
        ) from None
    return radii[0] if len(radii) == 1 else radii


@dataclass(frozen=True)
class Settings(Declared):
    """Everything, besides the cells and their regions, that decides the numbers."""

    radius: Radius | None = setting(
        None,
        "How far apart neighbours may lie, in the cells' unit. By default, the spacing: about two "
        "cells' widths. One distance gets a curve around it. Of several, the first is the main.",
        parse=parse_radius,
    )
    within: str | None = setting(
        None, "Regions to shuffle within: a column of the cells, or annotations as GeoJSON."
    )
    seed: int = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            object.__setattr__(self, "radius", _checked(self.radius))

    def radii(self, spacing: float) -> tuple[float, list[float]]:
        """The main radius, and all of them in rising order."""
        if isinstance(self.radius, Sequence):
            return self.radius[0], sorted(self.radius)
        main = self.radius or spacing
        # Time grows with the square of the radius, so a large one is not multiplied further.
        return main, [main * n for n in CURVE if main * n <= max(main, CURVE[-1] * spacing)]


def _checked(radius: Any) -> Radius:
    given = radius.tolist() if hasattr(radius, "tolist") else radius
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    radii = list(given) if several else [given]
    for one in radii:
        require_positive("radius", str(one) if isinstance(one, bool) else one)
        require_number("radius", one, 1e-100, 1e100)  # its square must be a number too
    radii = list(dict.fromkeys(map(float, radii)))
    if not 1 <= len(radii) <= MAX_RADII:
        raise InputError(
            f"{Option('radius'):name} takes from 1 to {MAX_RADII} distances, not {len(radii):,}."
        )
    return radii if several else float(radii[0])
