"""Turn a run's arrays into the named Dataset that is its result."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from terrazzo.io.results import provenance
from terrazzo.potts.binning import Tissue
from terrazzo.potts.chain import scalar
from terrazzo.potts.estimability import reasons
from terrazzo.potts.history import Window
from terrazzo.potts.settings import Settings
from terrazzo_kernels.arrays import Mask
from terrazzo_kernels.potts.chain import STEPS

_Variables = dict[str, tuple[tuple[str, ...], Any]]
_DRAW, _SITE = ("chain", "iteration"), ("row", "column")


def to_dataset(window: Window, tissue: Tissue, settings: Settings) -> xr.Dataset:
    """Build a result. docs/results.md describes each variable."""
    names = np.array(tissue.classes)
    first, second = np.triu_indices(names.size, 1)
    result = xr.Dataset(
        _parameters(window, tissue, settings)
        | _maps(window, tissue, settings)
        | tissue.variables(),
        coords={
            "chain": np.arange(settings.chains),
            "iteration": window.iterations,
            "snapshot": window.snapshots,
            "region": ["background", "aoi"] if settings.regions == 2 else ["whole"],
            "class_a": ("pair", names[first]),
            "class_b": ("pair", names[second]),
            "cell_class": names,
            "step": list(STEPS),
            **tissue.lattice.coordinates(),
        },
        attrs={
            **provenance("potts", asdict(settings), tissue.digest()),
            **tissue.attributes(),
            "spacing_y": float(tissue.lattice.spacing[0]),
            "spacing_x": float(tissue.lattice.spacing[1]),
            "clumping": tissue.clumping,
            "iterations": window.last,
            "warmup": window.warmup,
        },
    )
    result["theta"].attrs["description"] = "Positive: the classes mix. Negative: they keep apart."
    notes = np.array(reasons(result))
    return result.assign(
        estimable=(("region", "pair"), notes == ""), note=(("region", "pair"), notes)
    )


def _parameters(window: Window, tissue: Tissue, settings: Settings) -> _Variables:
    draws, n_classes, regions = window.draws, len(tissue.classes), settings.regions
    spin_of_class = np.argsort(tissue.spin_classes)
    pairs = np.triu_indices(n_classes, 1)
    n_pairs = pairs[0].size
    pair_of_spins = np.zeros((n_classes, n_classes), np.int64)
    pair_of_spins[pairs] = pair_of_spins[pairs[::-1]] = np.arange(n_pairs)
    order = pair_of_spins[spin_of_class[pairs[0]], spin_of_class[pairs[1]]]
    region = np.arange(regions)[:, None]
    accepted, offered = window.moves.swapaxes(0, 1)

    variables: _Variables = {
        "theta": ((*_DRAW, "region", "pair"), draws[..., region * n_pairs + order]),
        "acceptance": (("chain", "step"), accepted / np.where(offered > 0, offered, np.nan)),
    }
    if settings.model == "default":
        abundance = draws[..., 2 * n_pairs + region * n_classes + spin_of_class]
        # Only differences between classes mean anything.
        abundance -= abundance.mean(axis=-1, keepdims=True)
        variables["abundance"] = (*_DRAW, "region", "cell_class"), abundance
    strength = "structure" if settings.model == "default" else "d"
    variables[strength] = _DRAW, scalar(draws, "strength").copy()
    if regions == 2:
        variables["aoi_size"] = _DRAW, scalar(draws, "aoi_size").astype(np.int64)
        variables |= {name: (_DRAW, scalar(draws, name).copy()) for name in ("e", "f")}
    return variables


def _maps(window: Window, tissue: Tissue, settings: Settings) -> _Variables:
    present = tissue.present
    by_class = window.class_probability[np.argsort(tissue.spin_classes)].astype(np.float32)
    spins = tissue.spin_classes.astype(np.int8)[window.spins]
    variables: _Variables = {
        "tissue": (_SITE, present.copy()),
        "class_probability": (
            (*_SITE, "cell_class"),
            np.moveaxis(_spread(by_class, present, np.nan), 0, -1),
        ),
        "spins": (("chain", "snapshot", *_SITE), _spread(spins, present, -1)),
    }
    if settings.regions == 2:
        probability = window.aoi_probability.mean(axis=0)
        variables["aoi_probability"] = _SITE, _spread(probability, present, np.nan)
        variables["aoi"] = ("chain", "snapshot", *_SITE), _spread(window.flags, present, False)
    return variables


def _spread(values: NDArray[Any], present: Mask, absent: float) -> NDArray[Any]:
    """Lay (..., site) values out as (..., row, column)."""
    grid = np.full((*values.shape[:-1], *present.shape), absent, values.dtype)
    grid[..., present] = values
    return grid
