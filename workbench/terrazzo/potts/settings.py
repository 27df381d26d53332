"""The options of a Potts fit, their checks, and the size limits."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from terrazzo.errors import (
    InputError,
    require_choice,
    require_count,
    require_number,
    require_positive,
)

Model = Literal["default", "published"]

MAX_CLASSES = 32
MAX_SITES = 1_000_000
MAX_HELD_SITES = 4_000_000  # with the masked ones in each piece's box
MAX_SITE_CLASSES = 12_000_000  # sites x classes
MAX_CHAINS = 32
MAX_ITERATIONS = 100_000  # the default cap on a run to convergence

PUBLISHED_E, PUBLISHED_F = -2.94, 1.4
LEARNING_START = -4.0, 2.0
# By expected AOI share, the largest f at which the flag prior does not freeze (Li et al. 2019).
_SHARES = (0.01, 0.02, 0.05, 0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 0.40)
_LARGEST_F = (2.3, 1.9, 1.4, 1.1, 0.8, 0.8, 0.7, 0.5, 0.5, 0.3)


def flag_prior(aoi_share: float) -> tuple[float, float]:
    """Return the published (e, f) for an expected AOI share between 0.01 and 0.4."""
    require_number("aoi_share", aoi_share, _SHARES[0], _SHARES[-1])
    return math.log(aoi_share / (1 - aoi_share)), float(np.interp(aoi_share, _SHARES, _LARGEST_F))


@dataclass(frozen=True)
class Settings:
    """Everything, besides the cells, that decides a fit's numbers. See `terrazzo.potts.fit`."""

    model: Model
    regions: int
    spacing: float | None
    lattice: tuple[int, int] | None
    chains: int
    iterations: int | None
    max_iterations: int
    target_r_hat: float
    target_ess: float
    aoi_share: float | None
    e: float | None
    f: float | None
    d: float | None
    tau: float
    tau_radius: float
    auxiliary_sweeps: int
    seed: int

    def __post_init__(self) -> None:
        require_choice("model", self.model, Model)
        require_count("regions", self.regions, 1, 2)
        require_count("chains", self.chains, 1, MAX_CHAINS)
        require_count("max_iterations", self.max_iterations, 1)
        require_count("auxiliary_sweeps", self.auxiliary_sweeps, 1, 1000)
        require_count("seed", self.seed, 0, 2**63 - 1)
        require_number("target_r_hat", self.target_r_hat, 1.001, 2)
        require_positive("target_ess", self.target_ess)
        if self.iterations is not None:
            require_count("iterations", self.iterations, 1)
        self._check_lattice()
        self._check_cell_model()
        self._check_flag_prior()

    def _check_lattice(self) -> None:
        if self.spacing is not None and self.lattice is not None:
            raise InputError("Give spacing or lattice, not both.")
        if self.spacing is not None:
            require_positive("spacing", self.spacing)
        if self.lattice is not None:
            check_shape(self.lattice)

    def _check_cell_model(self) -> None:
        require_number("tau", self.tau, 0, 20)
        require_number("tau_radius", self.tau_radius, 1.5, 20)
        if self.d is not None:
            require_number("d", self.d, 0, 50)
        if self.model == "default" and (self.d is not None or self.tau):
            raise InputError("d and tau belong to the published model: choose that model too.")

    def _check_flag_prior(self) -> None:
        given = [name for name in ("aoi_share", "e", "f") if getattr(self, name) is not None]
        if given and self.regions == 1:
            raise InputError(f"{given[0]} describes the area of interest, which needs 2 regions.")
        if self.aoi_share is not None and self.e is not None:
            raise InputError("aoi_share sets e, so give only one of them.")
        e, f = self.flag_prior
        require_number("e", e, -20, 20)
        require_number("f", f, 0, 10)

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
    if np.shape(shape) != (2,):
        raise InputError(f"lattice must be (rows, columns), not {shape!r}.")
    for sites in shape:
        require_count("Each side of the lattice", sites, 2)
    if int(shape[0]) * int(shape[1]) > MAX_SITES:
        raise InputError(
            f"A lattice of {shape[0]:,} × {shape[1]:,} sites is past the limit of "
            f"{MAX_SITES:,} sites. Choose a smaller lattice."
        )
