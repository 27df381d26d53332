"""For whole slides: how long a fit will take, and fields to fit in its place."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from terrazzo.potts.binning import prepare
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Settings
from terrazzo.run import choose_threads, duration
from terrazzo.tissue.fields import sample_fields as sample_fields
from terrazzo.tissue.within import take_regions

SLIDE_CELLS = 100_000  # from here on, a fit is long enough to announce
_TRIAL_CELLS, _TRIAL_WARMUP, _TRIAL_SECONDS = 40_000, 60, 0.4


class Estimate(NamedTuple):
    """The cost of a fit on this machine, when it has nothing else to do."""

    sites: int
    seconds_per_iteration: float  # of all the chains
    iterations: int  # as asked for, or the cap
    fixed: bool

    def __str__(self) -> str:
        whole = duration(self.iterations * self.seconds_per_iteration)
        if self.fixed:
            return f"{self.sites:,} sites: about {whole} for {self.iterations:,} iterations."
        return (
            f"{self.sites:,} sites: about {duration(1000 * self.seconds_per_iteration)} for each "
            f"1,000 iterations. It stops when the chains agree, or after about {whole}."
        )


def estimate(cells: pd.DataFrame, **options: Any) -> Estimate:
    """Time a moment of sampling on a part of the cells, and scale it to `fit(cells, **options)`.

    Args:
        cells, options: As for `fit`.

    Returns:
        sites, seconds_per_iteration and iterations. Printed, it is a sentence.
    """
    if unknown := set(options) - {*Settings.declared(), "threads", "progress"}:
        raise TypeError(f"estimate() got an unexpected keyword argument {min(unknown)!r}")
    given = None if options.get("within") is None else take_regions(options["within"])
    settings = Settings.among(options | {"within": given.description if given else None})
    tissue = prepare(cells, settings, given)
    points, labels = tissue.in_use()
    centre = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    nearest = np.argsort(np.abs(points - centre).max(axis=1))[:_TRIAL_CELLS]
    # Every class stays in the trial, since their number decides the cost.
    labels = labels[nearest]
    labels[: len(tissue.classes)] = np.arange(len(tissue.classes))[: labels.size]
    y, x = (points[nearest] / tissue.lattice.spacing).T
    trial = replace(settings, spacing=1.0, lattice=None, chains=1, iterations=10**9)
    trial = replace(trial, regions=1, within=None) if given else trial
    part = prepare(pd.DataFrame({"x": x, "y": y, "cell_class": labels}), trial)
    sampler = Sampler(part, trial, 1)
    while (first := sampler.step().iteration) < _TRIAL_WARMUP:
        pass
    began, last = time.process_time(), first
    while (spent := time.process_time() - began) < _TRIAL_SECONDS:
        last = sampler.step().iteration
    sites = int(tissue.present.sum())
    turns = -(-settings.chains // choose_threads(options.get("threads")))
    seconds = spent / (last - first) * sites / int(part.present.sum()) * turns
    length = settings.iterations or settings.max_iterations
    return Estimate(sites, seconds, length, settings.iterations is not None)
