"""The stopping rule, what is withheld while chains disagree, and how a run ended, in a sentence."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from terrazzo.draws import MIN_DRAWS, diagnose
from terrazzo.potts.estimability import MIN_REGION_SITES
from terrazzo.potts.settings import Settings
from terrazzo_kernels.arrays import Doubles, Integers, Mask

MAX_AOI_GAP = 0.1  # of the tissue, between chains
MAX_AOI_DRIFT = 0.25  # of the AOI, between the first half of the draws and the second
# Past the first R-hat a θ has no interval. Past the second, the chains may be in different states
# altogether, so no θ has one, and the AOI has no outline.
MAX_R_HAT, MAX_WORST_R_HAT = 1.1, 1.2
DISAGREE = "the chains disagree"
ADVICE = "Run longer: raise the iterations or leave them open, or raise their cap if it was hit."
NO_OUTLINE = f"The chains disagree, so the area of interest has no outline. {ADVICE}"
_SUSPECTS = 12


class Convergence(NamedTuple):
    """The worst diagnostics over the estimable θ. They are NaN if there are too few draws."""

    n_estimable: int
    r_hat: float
    ess: float
    unrest: str  # how the chains disagree on the AOI, if they do
    reached: bool

    def describe(self) -> str:
        if not self.n_estimable:
            figures = "no θ is estimable"
        elif np.isnan(self.r_hat + self.ess):
            figures = "too few draws to judge"
        else:
            figures = f"largest R-hat {self.r_hat:.3f}, smallest ESS {self.ess:,.0f}"
        return "; ".join(filter(None, [figures, self.unrest]))


def assess(result: xr.Dataset, settings: Settings, *, thorough: bool = True) -> Convergence:
    """Judge a result by its settings' targets. Unless `thorough`, stop at the first few misses."""
    draws, unrest = _estimable_draws(result), _unrest(result)
    r_hat, ess, order = 1.0, np.inf, _by_suspicion(draws)
    for rank, index in enumerate(order):
        found = diagnose(draws[..., index])
        r_hat, ess = np.maximum(r_hat, found[0]), np.minimum(ess, found[1])
        met = r_hat <= settings.target_r_hat and ess >= settings.target_ess
        if rank >= _SUSPECTS and not (met or thorough):
            break
    reached = r_hat <= settings.target_r_hat and ess >= settings.target_ess and not unrest
    return Convergence(order.size, float(r_hat), float(ess), unrest, bool(reached))


def chains_agree(result: xr.Dataset) -> bool:
    """Whether a run, converged or not, has gone far enough to give intervals and an outline."""
    if result.attrs["converged"]:
        return True
    draws = _estimable_draws(result)
    worst = (diagnose(draws[..., index])[0] for index in _by_suspicion(draws)[:_SUSPECTS])
    return not _unrest(result) and all(r_hat <= MAX_WORST_R_HAT for r_hat in worst)


def withheld(result: xr.Dataset) -> Mask:
    """By region and pair, the estimable θ that get no interval."""
    marked = result["estimable"].values.copy()
    if result.attrs["converged"]:
        return np.zeros_like(marked)
    if chains_agree(result):
        draws = _estimable_draws(result)
        # Ranks change R-hat little, so only the doubtful need that slower form.
        doubtful = _batch_variance(draws, 2) > (0 if draws.shape[-1] <= _SUSPECTS else 0.06)
        for index in np.flatnonzero(doubtful):
            doubtful[index] = diagnose(draws[..., index])[0] > MAX_R_HAT
        marked[marked] = doubtful
    return np.asarray(marked)


def _estimable_draws(result: xr.Dataset) -> Doubles:
    return np.asarray(result["theta"].values[:, :, result["estimable"].values])


def _batch_variance(draws: Doubles, batches: int) -> Doubles:
    """The share of each θ's variance that lies between stretches of its chains."""
    chains, length, count = draws.shape[0], draws.shape[1] // batches, draws.shape[2]
    means = draws[:, : batches * length].reshape(chains * batches, length, count).mean(axis=1)
    return np.asarray(means.var(axis=0) / (draws.var(axis=(0, 1)) + 1e-300))


def _by_suspicion(draws: Doubles) -> Integers:
    if draws.shape[1] < MIN_DRAWS:
        return np.arange(draws.shape[-1])
    return np.argsort(-_batch_variance(draws, 2) - _batch_variance(draws, MIN_DRAWS) / 4)


def _unrest(result: xr.Dataset) -> str:
    """Chains can agree on θ while only some have found an AOI, or while all are losing one."""
    if "aoi_size" not in result or not result["aoi_size"].any():
        return ""
    sizes = result["aoi_size"].values
    if sizes.shape[1] < MIN_DRAWS:
        return "the AOI has not settled"
    if (gap := np.ptp(sizes.mean(axis=1)) / result["tissue"].values.sum()) >= MAX_AOI_GAP:
        return f"the chains' AOIs differ by {gap:.0%} of the tissue"
    early, late = (half.mean() for half in np.array_split(sizes, 2, axis=1))
    outlined = (result["aoi_probability"].values > 0.5).sum() >= MIN_REGION_SITES
    moving = outlined and abs(late - early) > max(
        MAX_AOI_DRIFT * max(early, late), MIN_REGION_SITES
    )
    return "the AOI has not settled" if moving else ""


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
    if convergence.reached and not convergence.n_estimable and status != "stopped":
        return f"No θ is estimable from these cells, after {length}."
    return f"{opening} ({convergence.describe()})."
