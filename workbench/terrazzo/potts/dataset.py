"""Turn a run's arrays into the named Dataset that is its result."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from terrazzo.io.results import provenance
from terrazzo.potts.binning import Tissue
from terrazzo.potts.chain import scalar
from terrazzo.potts.estimability import judge
from terrazzo.potts.history import Window
from terrazzo.potts.settings import Settings
from terrazzo.potts.trend import TERMS
from terrazzo_kernels.arrays import Bytes, Mask
from terrazzo_kernels.potts.chain import SCALARS, STEPS

_Variables = dict[str, tuple[tuple[str, ...], Any]]
THETA_DESCRIPTION = "Positive: the classes' hidden sites alternate. Negative: they keep apart."
_DRAW, _SITE = ("chain", "iteration"), ("row", "column")


def to_dataset(
    window: Window, regions: Bytes | None, tissue: Tissue, settings: Settings
) -> xr.Dataset:
    """Build a result. docs/results.md describes each variable."""
    names = np.array(tissue.classes)
    first, second = np.triu_indices(names.size, 1)
    result = xr.Dataset(
        _parameters(window, tissue, settings)
        | _maps(window, regions, tissue, settings)
        | tissue.variables()
        | tissue.ids,
        coords={
            "chain": np.arange(settings.chains),
            "iteration": window.iterations,
            "snapshot": window.snapshots,
            "region": tissue.given or (["background", "aoi"] if settings.finds_aoi else ["whole"]),
            "class_a": ("pair", names[first]),
            "class_b": ("pair", names[second]),
            "cell_class": names,
            "step": list(STEPS),
            **({"term": list(TERMS[1:])} if settings.model == "default" else {}),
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
    result["theta"].attrs["description"] = THETA_DESCRIPTION
    return result.assign(judge(result))


def _parameters(window: Window, tissue: Tissue, settings: Settings) -> _Variables:
    draws, n_classes = window.draws, len(tissue.classes)
    regions = len(tissue.given) or settings.regions
    spin_of_class = np.argsort(tissue.spin_classes)
    pairs = np.triu_indices(n_classes, 1)
    n_pairs = pairs[0].size
    pair_of_spins = np.zeros((n_classes, n_classes), np.int64)
    pair_of_spins[pairs] = pair_of_spins[pairs[::-1]] = np.arange(n_pairs)
    order = pair_of_spins[spin_of_class[pairs[0]], spin_of_class[pairs[1]]]
    energy = draws[..., : -len(SCALARS)].reshape(*draws.shape[:2], regions, -1)
    accepted, offered = window.moves.swapaxes(0, 1)

    variables: _Variables = {
        "theta": ((*_DRAW, "region", "pair"), energy[..., order].astype(float)),
        "local_clumping": (("region",), np.resize(tissue.local_clumping, regions)),
        "acceptance": (("chain", "step"), accepted / np.where(offered > 0, offered, np.nan)),
    }
    if settings.model == "default":
        abundance = energy[..., n_pairs + spin_of_class].astype(float)
        terms = energy[..., n_pairs:].mean(axis=(0, 1), dtype=float).reshape(regions, -1, n_classes)
        # Only differences between classes mean anything.
        for name, dims, values in (
            ("abundance", (*_DRAW, "region"), abundance),
            ("trend", ("region", "term"), terms[:, 1:, spin_of_class]),
        ):
            variables[name] = (*dims, "cell_class"), values - values.mean(axis=-1, keepdims=True)
    strength = "structure" if settings.model == "default" else "d"
    variables[strength] = _DRAW, scalar(draws, "strength").astype(float)
    if settings.finds_aoi:
        variables["aoi_size"] = _DRAW, scalar(draws, "aoi_size").astype(np.int64)
        variables |= {name: (_DRAW, scalar(draws, name).astype(float)) for name in ("e", "f")}
    return variables


def _maps(window: Window, regions: Bytes | None, tissue: Tissue, settings: Settings) -> _Variables:
    present = tissue.present
    by_class = window.class_probability.T[np.argsort(tissue.spin_classes)].astype(np.float32)
    spins = tissue.spin_classes.astype(np.int8)[window.spins]
    if regions is None:
        flagged = (window.aoi_probability.mean(axis=0) > 0.5).astype(np.uint8)
        regions = flagged if settings.finds_aoi else tissue.regions[present]
    variables: _Variables = {
        "tissue": (_SITE, present.copy()),
        "site_region": (_SITE, _spread(regions.astype(np.int8), present, -1)),
        "class_probability": (
            (*_SITE, "cell_class"),
            np.moveaxis(_spread(by_class, present, np.nan), 0, -1),
        ),
        "spins": (("chain", "snapshot", *_SITE), _spread(spins, present, -1)),
    }
    if settings.finds_aoi:
        probability = window.aoi_probability.mean(axis=0)
        variables["aoi_probability"] = _SITE, _spread(probability, present, np.nan)
        variables["aoi"] = ("chain", "snapshot", *_SITE), _spread(window.flags, present, False)
    return variables


def _spread(values: NDArray[Any], present: Mask, absent: float) -> NDArray[Any]:
    """Lay (..., site) values out as (..., row, column)."""
    grid = np.full((*values.shape[:-1], *present.shape), absent, values.dtype)
    grid[..., present] = values
    return grid
