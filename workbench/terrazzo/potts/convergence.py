"""The stopping rule, and the sentence that says how a run ended."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from terrazzo.draws import diagnose
from terrazzo.potts.settings import Settings

MAX_AOI_GAP = 0.1


class Convergence(NamedTuple):
    """The worst diagnostics over the estimable θ. They are NaN if there are too few draws."""

    n_estimable: int
    r_hat: float
    ess: float
    aoi_gap: float  # between the chains with the largest and the smallest mean AOI share
    reached: bool

    def describe(self) -> str:
        if not self.n_estimable:
            figures = "no θ is estimable"
        elif np.isnan(self.r_hat + self.ess):
            figures = "too few draws to judge"
        else:
            figures = f"largest R-hat {self.r_hat:.3f}, smallest ESS {self.ess:,.0f}"
        if self.aoi_gap >= MAX_AOI_GAP:
            figures += f"; the chains' AOIs differ by {self.aoi_gap:.0%} of the tissue"
        return figures


def assess(result: xr.Dataset, settings: Settings) -> Convergence:
    """Judge a result by its settings' targets."""
    draws = result["theta"].values[:, :, result["estimable"].values]
    found = np.array([diagnose(draws[..., index]) for index in range(draws.shape[-1])])
    r_hat, ess = (found[:, 0].max(), found[:, 1].min()) if found.size else (1.0, np.inf)
    gap = 0.0
    if "aoi_size" in result:
        # Chains can agree on the background's θ while only some of them have found an AOI.
        gap = np.ptp(result["aoi_size"].values.mean(axis=1)) / result["tissue"].values.sum()
    reached = r_hat <= settings.target_r_hat and ess >= settings.target_ess and gap < MAX_AOI_GAP
    return Convergence(len(found), float(r_hat), float(ess), float(gap), bool(reached))


def verdict(result: xr.Dataset, convergence: Convergence, status: str) -> str:
    """Say how a run ended, and whether its numbers can be trusted."""
    chains, iterations = result.sizes["chain"], result.attrs["iterations"]
    length = f"{iterations:,} iteration{'s' * (iterations > 1)}"
    length += f" of {chains} chain{'s' * (chains > 1)}"
    opening = {
        "converged": f"Converged after {length}",
        "capped": f"Not converged: reached the cap of {length}",
        "completed": f"{'Converged' if convergence.reached else 'Not converged'} after {length}",
        "stopped": f"Stopped{'' if convergence.reached else ' before converging,'} after {length}",
    }[status]
    return f"{opening} ({convergence.describe()})."
