"""Show a result at more or fewer niches, or under other names. Neither needs a refit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from terrazzo.errors import InputError, listing, require_count
from terrazzo.io.results import require_method
from terrazzo.niches.chains import CERTAIN, by_parent
from terrazzo.niches.dataset import at_cells
from terrazzo.niches.settings import MIN_NICHE_CELLS
from terrazzo.niches.tree import nodes_at
from terrazzo_kernels.arrays import Doubles, Integers

HOLDS = 0.75  # the stability at which a niche counts as found again
INTERVAL = 0.025, 0.975
# A mean of four corners blurs every border by a square, and would call sure cells unsure.
_SHARPNESS = 1.75  # set on simulated tissue


def levels(found: xr.Dataset) -> range:
    """The counts of niches that `at_level` can show.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")
    return range(1, found.sizes["level"] + 1)


def at_level(found: xr.Dataset, k: int) -> xr.Dataset:
    """Return the result with `k` niches: the fitted ones merged, or some split in two.

    One step joins or splits one niche. All others keep their names and colours, and the larger part
    of that one keeps its colour.

    Args:
        found: A niches result.
        k: One of the result's `levels`.
    """
    require_count("k", k, 1, levels(found)[-1])
    nodes, niche_of = nodes_at(found, k)
    weights = found["leaf_weight"].values
    chances = np.zeros((len(weights), k), np.float32)
    for leaf, niche in enumerate(niche_of):
        chances[:, niche] += weights[:, leaf]
    chances /= np.maximum(chances.sum(axis=1, keepdims=True), CERTAIN / 2)
    cell_niche = np.full(found.sizes["cell"], -1, np.int8)
    cell_probability = np.full(found.sizes["cell"], np.nan, np.float32)
    for rows, values in at_cells(found, chances):
        cell_niche[rows] = best = values.argmax(axis=1)
        odds = values**_SHARPNESS
        cell_probability[rows] = odds[np.arange(len(rows)), best] / odds.sum(axis=1)
    cells = by_parent(found["leaf_cells"].values, niche_of, 2)
    labelled = cells_by_image(found, cell_niche, k)
    sizes, (share, low, high) = labelled.sum(axis=0), share_intervals(labelled, cells)
    composition = found["node_composition"].values[:, :, nodes]
    bare = found.drop_dims("niche", errors="ignore")
    return bare.assign_coords(niche=list(found["node_name"].values[nodes])).assign(
        niche_colour=("niche", found["node_colour"].values[nodes]),
        composition=(("chain", "iteration", "niche", "cell_class"), composition),
        niche_probability=(("site", "niche"), chances),
        niche_cells=("niche", sizes),
        niche_stability=("niche", found["node_stability"].values[nodes]),
        niche_flag=("niche", np.array(_flags(found, labelled), object)),
        share=(("each_image", "niche"), share),
        share_low=(("each_image", "niche"), low),
        share_high=(("each_image", "niche"), high),
        cell_niche=("cell", cell_niche),
        cell_probability=("cell", cell_probability),
    )


def rename(found: xr.Dataset, names: Mapping[str, str]) -> xr.Dataset:
    """Return the result with some niches renamed. The names last across levels.

    Args:
        found: A niches result.
        names: From each old name to its new one.
    """
    require_method(found, "niches")
    if not isinstance(names, Mapping):
        raise InputError("Give the names as a dict, from each old name to its new one.")
    shown = list(map(str, found["niche"].values))
    if unknown := [name for name in names if name not in shown]:
        raise InputError(f"No niche is named {listing(unknown)}. There are {listing(shown, 32)}.")
    if not all(
        isinstance(new, str) and new.strip() and new.isprintable() for new in names.values()
    ):
        raise InputError("A niche's name must be one line of text, and not empty.")
    new = [names.get(name, name).strip() for name in shown]
    if twice := sorted({name for name in new if new.count(name) > 1}):
        raise InputError(f"Each niche needs a name of its own, but {listing(twice)} recurs.")
    nodes, all_names = nodes_at(found, len(shown))[0], found["node_name"].values.astype(object)
    all_names[nodes] = new
    # A niche at another level gives way, if it would be shown beside its namesake.
    for level in levels(found):
        own = nodes_at(found, level)[0]
        for node in np.setdiff1d(own, nodes):
            while list(all_names[own]).count(all_names[node]) > 1:
                all_names[node] += "*"
    return found.assign_coords(niche=new).assign(node_name=("node", all_names))


def cells_by_image(found: xr.Dataset, cell_niche: NDArray[np.integer], k: int) -> Integers:
    """(image, niche): the count of cells."""
    pairs = found["cell_image"].values * np.int32(k + 1) + cell_niche + 1
    return np.bincount(pairs, minlength=found.sizes["each_image"] * (k + 1)).reshape(-1, k + 1)[
        :, 1:
    ]


def share_intervals(
    labelled: NDArray[np.number], drawn: NDArray[np.number]
) -> tuple[Doubles, Doubles, Doubles]:
    """The shares of (group, niche) counts of labels, with bounds from draws of such counts.

    Draws hold specks that labels do not, and labels lose thin parts that draws keep. The gap
    between the two is an error that neither shows, so it widens the interval on both sides.
    """
    share, draws = _shares(labelled), _shares(drawn)
    if len(draws) == 1:  # a run that is still learning
        return share, share * np.nan, share * np.nan
    low, high = np.quantile(draws, INTERVAL, axis=0, method="weibull")
    gap = np.abs(share - draws.mean(axis=0))
    return share, (low - gap).clip(0, share), (high + gap).clip(share, 1)


def _shares(cells: NDArray[np.number]) -> Doubles:
    totals = cells.sum(axis=-1, keepdims=True)
    return np.asarray(cells / np.where(totals, totals, np.nan))


def _flags(found: xr.Dataset, cells: Integers) -> list[str]:
    """Flag a niche of which one patient or slide has most, and far more than of all cells."""
    sizes = cells.sum(axis=0)
    flags = ["" if size >= MIN_NICHE_CELLS else f"Holds only {size} cells" for size in sizes]
    for noun in ("patient", "slide"):
        held = pd.DataFrame(cells).groupby(found[f"image_{noun}"].values).sum()
        overall = held.sum(axis=1) / max(int(cells.sum()), 1)
        for niche, own in enumerate((held / held.sum().clip(lower=1)).T.to_numpy()):
            top = int(own.argmax())
            if held.index[top] and own[top] > (1 + overall.iloc[top]) / 2 and not flags[niche]:
                flags[niche] = f"Mostly one {noun}: {own[top]:.0%} lies in {held.index[top]}"
    return flags
