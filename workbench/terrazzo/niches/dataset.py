"""The Dataset that is a result. It is whole after any step of a run.

What is shown. `levels.at_level` makes these anew, for more or fewer niches:

    niche                       Coordinate: unique names. Close kin are next to each other.
    niche_colour                (niche) "#rrggbb"
    composition                 (chain, iteration, niche, cell_class) draws of each niche's mix
    niche_probability           (site, niche); all 0 at a site that is not labelled yet
    niche_cells                 (niche) the cells that most probably lie in it
    niche_stability             (niche) mean Jaccard index with its match in the other starts. It
                                holds at `levels.HOLDS` or more. NaN below the fitted level.
    niche_flag                  (niche) "", or in words: mostly one patient or slide, or near empty
    share, share_low, _high     (each_image, niche) of the image's labelled cells, with a 95%
                                interval; NaN if it has none
    cell_niche                  (cell) index into niche; −1 for none, and `cell_reason` says why
    cell_probability            (cell) of that niche; NaN for none

The images, beside those of `tissue.inventory`, whose `reason` says why one is skipped:

    origin_x, origin_y          (each_image) A site lies at x = origin_x + column × spacing, and at
                                y = origin_y + row × spacing. NaN for a skipped image.
    image_frame                 (each_image) JSON of `tissue.frame.frame_of_cells`
    image_gap                   (each_image) the median distance to a cell's fifth nearest
    unlike_share                (each_image) of its labelled cells, those that are `cell_unlike`

The sites, by image, row and column. They are the corners of the squares that hold cells:

    image, row, column          Coordinates. `image` is an index into each_image.
    site_below                  The site in the next row, or −1
    site_misfit                 The deviance of the nearby classes from the best single niche

The cells, in the order of the input:

    cell_x, cell_y, cell_label (into cell_class; −1 for none), cell_image (into each_image)
    cell_reason                 Index into `cells.REASONS`; 0 for a cell with a niche
    cell_site                   The first corner of its square, or −1
    cell_unlike                 Its tissue is unlike any niche: misfit above `misfit_limit`

The evidence for K, over the coordinate `k`. With K given, it has only 1 and that K:

    held_out                    The mean log probability of a held-out cell's class
    held_out_error              The standard error of its rise from the k before

The nested order. A node is a niche at any level, and a leaf is one at the finest:

    node_composition, node_name, node_colour, node_stability
    level_node                  (level, leaf) the node that holds the leaf, at `level` niches
    leaf_weight                 (site, leaf) its probability, of `chains.CERTAIN`
    leaf_cells                  (share_draw, each_image, leaf) draws of its count of cells

Attributes, beside the provenance and the inventory's: `status` (running, stopped or completed),
`verdict`, `spacing`, `fitted_k`, `k_rule` (how K came about, in words), `learned_cells` and
`cohort_cells` (the sample, and what it was drawn from), `misfit_limit`, and `assigned` (1 if the
niches were learned from other images).
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from terrazzo.niches.cells import REASONS, Gathered
from terrazzo.niches.chains import Labelled
from terrazzo.niches.sites import corners_of, weights_of
from terrazzo.tissue.inventory import inventory
from terrazzo.tissue.survey import Survey
from terrazzo_kernels.arrays import Integers, Singles
from terrazzo_kernels.niches.graph import STEPS

# What `assign` takes from a result.
MODEL = (
    *("node_composition", "node_name", "node_colour", "node_stability", "level_node"),
    *("held_out", "held_out_error"),
)
MODEL_ATTRIBUTES = "fitted_k", "k_rule", "learned_cells", "cohort_cells", "misfit_limit"
_CELLS_AT_ONCE = 1 << 16
_USUAL_MISFIT, _BEYOND = 0.99, 1.25  # the limit is this quantile, times this


def of_tissue(survey: Survey, gathered: Gathered, spacing: float, notes: list[str]) -> xr.Dataset:
    """The variables that no niche changes."""
    grounds, origins = gathered.grounds, np.full((len(survey.entries), 2), np.nan)
    cell_site, below, start = np.full(len(gathered.labels), -1, np.int32), [], 0
    for image, ground in grounds.items():
        origins[image], cell_site[ground.rows] = ground.origin, ground.first_corners + start
        own = ground.neighbours(STEPS[:1])[:, 0]
        below.append(np.where(own < 0, -1, own + start).astype(np.int32))
        start += len(own)
    row, column = np.concatenate([ground.places for ground in grounds.values()]).T
    listed = inventory(survey, dim="each_image").assign(
        reason=("each_image", np.array(gathered.faults, object)),
        origin_x=("each_image", origins[:, 1]),
        origin_y=("each_image", origins[:, 0]),
        image_frame=("each_image", np.array(gathered.frames, object)),
        image_gap=("each_image", gathered.gaps),
        site_below=("site", np.concatenate(below)),
        cell_x=("cell", gathered.points[:, 1]),
        cell_y=("cell", gathered.points[:, 0]),
        cell_label=("cell", gathered.labels),
        cell_image=("cell", gathered.images),
        cell_reason=("cell", gathered.reasons),
        cell_site=("cell", cell_site),
    )
    image_of = np.repeat(np.array(list(grounds), np.int32), [len(own) for own in below])
    return listed.assign_coords(
        image=("site", image_of), row=("site", row), column=("site", column)
    ).assign_attrs(spacing=float(spacing), notes=json.dumps([*survey.notes, *notes]))


def with_leaves(
    tissue: xr.Dataset, model: xr.Dataset, labelled: Mapping[int, Labelled]
) -> xr.Dataset:
    """Add a model, and the images that it has labelled so far."""
    n_images, n_sites = tissue.sizes["each_image"], tissue.sizes["site"]
    n_leaves, n_draws = model.sizes["leaf"], max([1, *(len(i.cells) for i in labelled.values())])
    weights, misfit = np.zeros((n_sites, n_leaves), np.uint16), np.full(n_sites, np.nan, np.float32)
    cells = np.zeros((n_draws, n_images, n_leaves), np.int32)
    starts = np.searchsorted(tissue["image"].values, np.arange(n_images + 1))
    for image, own in labelled.items():
        sites = slice(starts[image], starts[image + 1])
        weights[sites], cells[:, image], misfit[sites] = own
    result = tissue.assign_coords(model.coords).assign(model.data_vars)
    result = result.assign(
        leaf_weight=(("site", "leaf"), weights),
        leaf_cells=(("share_draw", "each_image", "leaf"), cells),
        site_misfit=("site", misfit),
    )
    result = result.assign_attrs(model.attrs)
    if "misfit_limit" not in result.attrs:
        known = misfit[np.isfinite(misfit)]
        limit = _BEYOND * np.quantile(known, _USUAL_MISFIT) if len(known) else np.inf
        result.attrs["misfit_limit"] = float(limit)
    reasons, unlike = tissue["cell_reason"].values.copy(), np.zeros(tissue.sizes["cell"], bool)
    by_site = np.column_stack([misfit, ~weights.any(axis=1)])
    for rows, values in at_cells(result, by_site):
        unlike[rows] = values[:, 0] > result.attrs["misfit_limit"]
        reasons[rows[values[:, 1] > 0]] = REASONS.index("not labelled yet")
    flagged, counted = (
        np.bincount(tissue["cell_image"].values[marks], minlength=n_images)
        for marks in (unlike, reasons == 0)
    )
    return result.assign(
        cell_reason=("cell", reasons),
        cell_unlike=("cell", unlike),
        unlike_share=("each_image", flagged / np.where(counted, counted, np.nan)),
    )


def at_cells(result: xr.Dataset, by_site: NDArray[Any]) -> Iterator[tuple[Integers, Singles]]:
    """Read (site, column) values at the cells that have no `cell_reason`, a batch at a time."""
    names: Sequence[str] = "cell_reason", "cell_site", "cell_image", "site_below"
    reasons, first_corners, images, below = (result[name].values for name in names)
    axes = [
        (result[f"cell_{axis}"].values, result[f"origin_{axis}"].values, result[step].values)
        for axis, step in (("y", "row"), ("x", "column"))
    ]
    for start in range(0, len(reasons), _CELLS_AT_ONCE):
        rows = start + np.flatnonzero(reasons[start : start + _CELLS_AT_ONCE] == 0)
        first, image = first_corners[rows], images[rows]
        offsets = [
            (at[rows] - origin[image]) / result.attrs["spacing"] - steps[first]
            for at, origin, steps in axes
        ]
        weights = weights_of(np.column_stack(offsets).clip(0, 1))
        at_corners = by_site.take(corners_of(first, below), axis=0)
        yield rows, np.einsum("ij,ijk->ik", weights, at_corners)
