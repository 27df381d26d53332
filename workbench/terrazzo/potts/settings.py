"""The options of a Potts fit, their checks, and the size limits."""

import math
from collections.abc import Sized
from dataclasses import dataclass
from functools import partial
from typing import Literal

from terrazzo.errors import InputError, Option, require_count, require_number
from terrazzo.settings import Declared, seed_setting, setting
from terrazzo.tissue.settings import MAX_SITES, lattice_shape

Model = Literal["default", "published"]

MAX_CLASSES = 32
MAX_SITE_CLASSES = 12_000_000  # sites x classes
MAX_CHAINS = 32

_model, _sampler = partial(setting, section="Model"), partial(setting, section="Sampler")

PUBLISHED_E, PUBLISHED_F = -2.94, 1.4
LEARNING_START = -4.0, 2.0
# By expected AOI share, the largest f at which the flag prior does not freeze (Li et al. 2019).
_SHARES = (0.01, 0.02, 0.05, 0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 0.40)
_LARGEST_F = (2.3, 1.9, 1.4, 1.1, 0.8, 0.8, 0.7, 0.5, 0.5, 0.3)


def flag_prior(aoi_share: float) -> tuple[float, float]:
    """Return the published (e, f) for an expected AOI share between 0.01 and 0.4."""
    import numpy as np

    require_number("aoi_share", aoi_share, _SHARES[0], _SHARES[-1])
    return math.log(aoi_share / (1 - aoi_share)), float(np.interp(aoi_share, _SHARES, _LARGEST_F))


@dataclass(frozen=True)
class Settings(Declared):
    """Everything, besides the cells, that decides a fit's numbers."""

    model: Model = _model("default", "The default model, or the paper's as it stands.")
    regions: int = _model(
        2, "2 for a background and an area of interest (AOI); 1 for one θ.", within=(1, 2)
    )
    spacing: float | None = _model(
        None,
        "The side of a lattice square. By default, about four cells fit. θ depends on it.",
        positive=True,
    )
    lattice: tuple[int, int] | None = _model(
        None,
        "Rows and columns of sites, such as 50x50, in place of a spacing.",
        parse=lattice_shape,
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
        if given and self.regions == 1:
            raise InputError(
                f"{Option(given[0]):name} describes the area of interest, which needs 2 regions."
            )
        if self.aoi_share is not None and self.e is not None:
            raise InputError(
                f"{Option('aoi_share'):name} sets {Option('e'):name}, so give only one of them."
            )
        if self.aoi_share is not None:
            flag_prior(self.aoi_share)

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
        return self.model == "default" and self.regions == 2 and unset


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
