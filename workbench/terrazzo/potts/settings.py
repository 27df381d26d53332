"""The options of a Potts fit, their checks, and the size limits."""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from terrazzo.errors import InputError, Option, require_count, require_number, require_positive
from terrazzo.settings import Declared, seed_setting, setting
from terrazzo.tissue.settings import MAX_SITES, lattice_shape

Model = Literal["default", "published"]

MAX_CLASSES = 64
MAX_REGIONS = 100
MAX_THETAS = 20_000  # regions x pairs of classes
MAX_SITE_CLASSES = 12_000_000  # sites x classes
MAX_CHAINS = 32
MAX_SPACINGS = 12

_model, _sampler = partial(setting, section="Model"), partial(setting, section="Sampler")

PUBLISHED_E, PUBLISHED_F = -2.94, 1.4
LEARNING_START = -4.0, 2.0
# By expected AOI share, the largest f at which the flag prior does not freeze (Li et al. 2019).
_SHARES = (0.01, 0.02, 0.05, 0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 0.40)
_LARGEST_F = (2.3, 1.9, 1.4, 1.1, 0.8, 0.8, 0.7, 0.5, 0.5, 0.3)


def flag_prior(aoi_share: float) -> tuple[float, float]:
    """Return the published (e, f) for an expected size of the area of interest.

    Args:
        aoi_share: Its share of the tissue, from 0.01 to 0.4.
    """
    import numpy as np

    require_number("aoi_share", aoi_share, _SHARES[0], _SHARES[-1])
    return math.log(aoi_share / (1 - aoi_share)), float(np.interp(aoi_share, _SHARES, _LARGEST_F))


def parse_spacings(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"{Option('spacings'):name} takes distances, such as 10,50, not {text!r}."
        ) from None


def _checked_spacings(given: object) -> list[float]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    spacings: list[Any] = list(given) if several else [given]  # type: ignore[call-overload]
    for spacing in spacings:
        require_positive("spacings", spacing)
    if not 1 <= len(spacings) <= MAX_SPACINGS:
        raise InputError(f"{Option('spacings'):name} takes from 1 to {MAX_SPACINGS} distances.")
    return sorted(set(map(float, spacings)))


@dataclass(frozen=True)
class Settings(Declared):
    """Everything, besides the cells, that decides a fit's numbers."""

    model: Model = _model("default", "The default model, or the paper's as it stands.")
    regions: int = _model(
        2, "2 for a background and an area of interest (AOI); 1 for one θ.", within=(1, 2)
    )
    spacing: float | None = _model(
        None,
        "The side of a lattice square. θ depends on it. By default about four cells fit, and in "
        "µm it is rounded: most tissue gets 25.",
        positive=True,
    )
    lattice: tuple[int, int] | None = _model(
        None,
        "Rows and columns of sites, such as 50x50, in place of a spacing.",
        parse=lattice_shape,
    )
    within: str | None = _model(
        None,
        "Regions that each get their own θ, in place of an area of interest: a column of the "
        "cells, annotations as GeoJSON, or a niches result.",
    )
    spacings: Sequence[float] | None = _model(
        None, "Refit at these spacings too, such as 10,50, for a curve of θ.", parse=parse_spacings
    )
    chains: int = _sampler(
        4, "Independent runs, whose agreement shows convergence.", within=(1, MAX_CHAINS)
    )
    iterations: int | None = _sampler(
        None, "Of each chain, with its warm-up. By default, until they converge.", within=(1, None)
    )
    max_iterations: int = _sampler(
        100_000, "The cap on a run to convergence.", label="Most iterations", within=(1, None)
    )
    target_r_hat: float = _sampler(
        1.02,
        "The R-hat that every estimable θ must reach.",
        label="Largest R-hat",
        within=(1.001, 2),
    )
    target_ess: float = _sampler(
        400, "The effective samples that each must reach.", label="Effective samples", positive=True
    )
    aoi_share: float | None = _model(
        None, "The AOI's expected share, 0.01 to 0.4. It sets e and f.", label="Expected AOI share"
    )
    e: float | None = _model(
        None,
        "A lone site's prior log-odds of being in the AOI. The default model learns e and f.",
        label="e",
        within=(-20, 20),
    )
    f: float | None = _model(
        None, "What each neighbour in the AOI adds to e.", label="f", within=(0, 10)
    )
    d: float | None = _model(
        None, "Published model: fix how closely cells follow sites.", label="d", within=(0, 50)
    )
    tau: float = _model(
        0.0, "Published model: how fast a class fades with distance.", label="τ", within=(0, 20)
    )
    tau_radius: float = _model(3.0, "The bound on that distance, in squares.", within=(1.5, 20))
    auxiliary_sweeps: int = _sampler(
        4, "Gibbs sweeps in each exchange step. More are slower and more exact.", within=(1, 1000)
    )
    seed: int = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing is not None and self.lattice is not None:
            raise InputError(
                f"Give {Option('spacing'):name} or {Option('lattice'):name}, not both."
            )
        if self.lattice is not None:
            check_shape(self.lattice)
            object.__setattr__(self, "lattice", tuple(self.lattice))
        if self.model == "default" and (self.d is not None or self.tau):
            raise InputError(
                f"{Option('d'):name} and {Option('tau'):name} belong to the published model: "
                "choose that model too."
            )
        given = [name for name in ("aoi_share", "e", "f") if getattr(self, name) is not None]
        if given and not self.finds_aoi:
            needs = "2 regions" if self.regions == 1 else f"a fit without {Option('within'):name}"
            raise InputError(
                f"{Option(given[0]):name} describes the area of interest, which needs {needs}."
            )
        if self.spacings is not None:
            object.__setattr__(self, "spacings", _checked_spacings(self.spacings))
        if self.aoi_share is not None and self.e is not None:
            raise InputError(
                f"{Option('aoi_share'):name} sets {Option('e'):name}, so give only one of them."
            )
        if self.aoi_share is not None:
            flag_prior(self.aoi_share)

    @property
    def finds_aoi(self) -> bool:
        return self.regions == 2 and self.within is None

    @property
    def flag_prior(self) -> tuple[float, float]:
        """(e, f): fixed, or where learning starts."""
        if self.learns_flag_prior:
            return LEARNING_START
        e, f = (PUBLISHED_E, PUBLISHED_F) if self.aoi_share is None else flag_prior(self.aoi_share)
        return e if self.e is None else self.e, f if self.f is None else self.f

    @property
    def learns_flag_prior(self) -> bool:
        unset = self.aoi_share is None and self.e is None and self.f is None
        return self.model == "default" and self.finds_aoi and unset


def check_shape(shape: tuple[int, int]) -> None:
    """Refuse a lattice that is malformed or past the limit."""
    if isinstance(shape, str) or not isinstance(shape, Sized) or len(shape) != 2:
        raise InputError(f"{Option('lattice'):name} must be (rows, columns), not {shape!r}.")
    for sites in shape:
        require_count("Each side of the lattice", sites, 2)
    if int(shape[0]) * int(shape[1]) > MAX_SITES:
        raise InputError(
            f"A lattice of {shape[0]:,} × {shape[1]:,} sites is past the limit of "
            f"{MAX_SITES:,} sites. Choose a smaller lattice."
        )
