"""Whole slides: how long a fit will take, and square fields to fit instead."""

import time
from collections.abc import Mapping
from dataclasses import fields, replace
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from terrazzo.errors import InputError, require_count, require_positive
from terrazzo.io.cells.check import check_cells
from terrazzo.potts.fitting import start
from terrazzo.potts.lattice import choose_spacing
from terrazzo.potts.sampler import Sampler
from terrazzo.potts.settings import MAX_SITES, Settings
from terrazzo.potts.tissue import prepare
from terrazzo.run import choose_seed, choose_threads
from terrazzo.tissue.pieces import MAX_INDEX, pack

SLIDE_CELLS = 100_000  # from here on, a fit is long enough to announce
MAX_FIELDS = 10_000
_TRIAL_CELLS, _TRIAL_WARMUP, _TRIAL_SECONDS = 40_000, 60, 0.4
_FIELD_SQUARES = 49  # the paper's lattices have 50 sites a side
_FIELD_BINS, _MIN_COVER = (3, 50), 0.8
_MAX_BINS = 10 * MAX_SITES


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


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def settings_for(options: Mapping[str, Any]) -> Settings:
    """The settings that `fit` would use, given some of its options. Others are ignored."""
    defaults = signature(start).parameters
    given = {field.name: options.get(field.name) for field in fields(Settings)}
    return Settings(**{n: defaults[n].default if v is None else v for n, v in given.items()})


def estimate(cells: pd.DataFrame, **options: Any) -> Estimate:
    """Time a moment of sampling on a part of the cells, and scale it to `fit(cells, **options)`."""
    signature(start).bind(cells, **options)
    settings = settings_for(options)
    tissue = prepare(cells, settings)
    points = tissue.points[tissue.used]
    centre = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    nearest = np.argsort(np.abs(points - centre).max(axis=1))[:_TRIAL_CELLS]
    # Every class stays in the trial, since their number decides the cost.
    labels = tissue.labels[tissue.used][nearest]
    labels[: len(tissue.classes)] = np.arange(len(tissue.classes))[: labels.size]
    y, x = (points[nearest] / tissue.lattice.spacing).T
    trial = replace(settings, spacing=1.0, lattice=None, chains=1, iterations=10**9)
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


def sample_fields(
    cells: pd.DataFrame, *, count: int = 5, side: float | None = None, seed: int | None = 0
) -> pd.DataFrame:
    """Cut square fields at random from within a slide's tissue, as Li et al. (2019) did.

    Fields do not overlap, and cells cover at least 80% of each. Where fewer than `count` fit, a
    note in `attrs` says so. The result has the fields' cells with their own coordinates, and the
    columns image and slide, for `terrazzo.cohort.fit`. A table of slides gives fields of each.

    Args:
        cells: One slide, or several with an image column.
        count: The fields of each slide.
        side: In the cells' unit. By default, enough for about 10,000 cells.
        seed: None picks other fields each time.
    """
    require_count("count", count, 1, MAX_FIELDS)
    if side is not None:
        require_positive("side", side)
    require_count("seed", seed := choose_seed(seed), 0)
    cells = check_cells(cells)
    names = cells["image"].astype(str) if "image" in cells else pd.Series("slide", cells.index)
    slides = {
        str(name): cells.iloc[rows]
        for name, rows in names.groupby(names.to_numpy()).indices.items()
    }
    spacings = {name: choose_spacing(rows[["y", "x"]].to_numpy()) for name, rows in slides.items()}
    side = side or _FIELD_SQUARES * float(np.median(list(spacings.values())))
    if not side:
        raise InputError("All the cells lie at one point.")
    parts, notes = [], [*cells.attrs.get("notes", []), f"Fields have a side of {side:.4g}."]
    for name, slide in slides.items():
        rng = np.random.default_rng([seed, *name.encode()])
        chosen = _place_fields(slide[["y", "x"]].to_numpy(), side, spacings[name], count, rng)
        if len(chosen) < count:
            notes.append(f"Only {len(chosen)} of {count} fields fit within the tissue of {name!r}.")
        for number, rows in enumerate(chosen, 1):
            field = f"{name} field {number:0{len(str(count))}}"
            parts.append(slide.iloc[rows].assign(image=field, slide=name))
    if not parts:
        raise InputError(
            f"No field of side {side:.4g} fits within the tissue. Choose a smaller one."
        )
    sampled: pd.DataFrame = pd.concat(parts)
    if "patient" not in sampled:
        sampled["patient"] = sampled["slide"]
    sampled.attrs = {**cells.attrs, "notes": notes}
    return sampled


def _place_fields(
    points: np.ndarray, side: float, spacing: float, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the rows of each field's points. Corners lie on a grid of small bins."""
    # A bin is twice the spacing wide, so that in tissue it is rarely empty by chance.
    across = int(np.clip(side / (2 * spacing), *_FIELD_BINS))
    steps = np.floor((points - points.min(axis=0)) / (side / across))
    bins, shape = steps.clip(max=MAX_INDEX).astype(np.int64), steps.max(axis=0) + 1
    if np.prod(shape) > _MAX_BINS:
        packing = pack(bins, gap=across, limit=_MAX_BINS) if shape.max() < MAX_INDEX else None
        if packing is None:
            raise InputError(f"A side of {side:.4g} is too small for a slide of this extent.")
        bins = packing.place(bins)
    occupied = np.zeros(bins.max(axis=0) + 1)
    occupied[*bins.T] = 1
    cover = ndimage.uniform_filter(occupied, across, mode="constant", origin=-(across // 2))
    free = cover >= _MIN_COVER - 1e-9
    free[1 - across :] = free[:, 1 - across :] = False
    placed: list[np.ndarray] = []
    while len(placed) < count and free.any():
        corner = np.asarray(rng.choice(np.argwhere(free)))
        placed.append(np.flatnonzero(((bins >= corner) & (bins < corner + across)).all(axis=1)))
        free[*(slice(max(at + 1 - across, 0), at + across) for at in corner)] = False
    return placed
