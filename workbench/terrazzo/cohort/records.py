"""One fit, as a worker runs it, and the few numbers of it that a cohort keeps."""

import itertools
import threading
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from terrazzo.io.results import packed
from terrazzo.potts.binning import prepare
from terrazzo.potts.estimability import MIN_CLASS_COUNT
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Settings
from terrazzo.potts.summaries import cell_table, summary, thumbnail, thumbnail_frame
from terrazzo_kernels.arrays import Doubles

Record = dict[str, NDArray[Any]]

STATISTICS = "mean", "sd", "low", "high", "r_hat", "ess"
MAP_SIDE = 64  # the most sites a side in an image's small maps
MIN_MIXING_PAIRS = 5  # of unlike neighbours, as shuffling would give: the usual rule for a count
_TIE = 1e-6  # of the radius. Cells exactly that far apart are neighbours, however they round.
_PACKING = threading.Lock()


class Fitted(NamedTuple):
    record: Record
    content: bytes  # of its result file, if that was asked for
    version: str  # of the worker's Terrazzo


def fit_image(
    cells: pd.DataFrame,
    settings: Settings,
    keep: bool,
    threads: int = 1,
    halt: threading.Event | None = None,
) -> Fitted | None:
    """Fit one image, just as `terrazzo.potts.fit` would. Return None if halted."""
    sampler = Sampler(prepare(cells, settings), settings, threads)
    while not sampler.finished:
        if halt is not None and halt.is_set():
            return None
        sampler.step()
    result, content = sampler.result(stopped=False), b""
    if keep:
        # Packing a file is slow enough to hold up a cluster, if one process did it for all.
        with _PACKING:
            content = packed(result)
    return Fitted(_record(result), content, result.attrs["software_version"])


def _record(result: xr.Dataset) -> Record:
    table, shape = summary(result), result["estimable"].shape

    def small(values: NDArray[Any]) -> NDArray[np.int8]:
        return thumbnail(result, values, MAP_SIDE)

    record = {
        "classes": result["cell_class"].values.astype(str),
        "theta": table[list(STATISTICS)].to_numpy(float).reshape(*shape, -1),
        "note": table["note"].to_numpy(str).reshape(shape),
        "converged": np.array(bool(result.attrs["converged"])),
        "class_map": small(np.nan_to_num(result["class_probability"].values).argmax(axis=-1)),
        "map_frame": thumbnail_frame(result, MAP_SIDE),
    }
    if "aoi_probability" not in result:
        cells = cell_table(result).query("used")
        return record | {
            "mixing": mixing_scores(cells, record["classes"], result.attrs["spacing_x"])
        }
    return record | {
        "aoi_share": np.array(result["aoi_size"].values.mean() / result["tissue"].values.sum()),
        "aoi_map": small(np.rint(100 * np.nan_to_num(result["aoi_probability"].values))),
    }


def mixing_scores(cells: pd.DataFrame, classes: NDArray[np.str_], radius: float) -> Doubles:
    """Score each pair of classes without a model: 0 is wholly apart, 1 is mixed at random.

    Of the neighbours among the two classes' cells, this is the share that are unlike, over the
    share that shuffling those two classes would give. It is NaN where cells or neighbours are few.
    """
    from scipy.spatial import KDTree

    points, radius = cells[["y", "x"]].to_numpy(), radius * (1 + _TIE)
    trees = [KDTree(points[(cells["cell_class"] == name).to_numpy()]) for name in classes]
    alike = [(tree.count_neighbors(tree, radius) - tree.n) / 2 for tree in trees]
    scores = []
    for a, b in itertools.combinations(range(len(trees)), 2):
        unlike, both = trees[a].count_neighbors(trees[b], radius), trees[a].n + trees[b].n
        neighbours = unlike + alike[a] + alike[b]
        expected = neighbours * 2 * trees[a].n * trees[b].n / max(both * (both - 1), 1)
        enough = min(trees[a].n, trees[b].n) >= MIN_CLASS_COUNT and expected >= MIN_MIXING_PAIRS
        scores.append(unlike / expected if enough else np.nan)
    return np.array(scores)
