"""Every measure from the full table of distances, and the images that the tests share."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import terrazzo as tz

measure = partial(tz.neighbours.measure, progress=False)


def scattered(count=400, classes="abc", seed=0, side=200):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, side, (2, count))
    return pd.DataFrame({"x": x, "y": y, "cell_class": rng.choice(list(classes), count)})


def square(result, name, **chosen):
    """One image's variable as (a, b), at the main radius unless another is chosen."""
    values = result[name].isel(image=0)
    if "radius" in values.dims:
        chosen = {"radius": result.attrs["radius"], **chosen}
    return values.sel(chosen).values.reshape(result.sizes["cell_class"], -1)


def distances(y, x):
    """A cell is no neighbour of its own."""
    apart = cdist(*[np.column_stack([y, x])] * 2)
    np.fill_diagonal(apart, np.inf)
    return apart


def pair_counts(apart, labels, n_classes, radius):
    member = (labels[:, None] == np.arange(n_classes)).astype(float)
    return member.T @ (apart <= radius) @ member


def nearest_of_each(apart, labels, n_classes):
    """(b, cell)"""
    return np.array([apart[:, labels == b].min(axis=1, initial=np.inf) for b in range(n_classes)])


def nearest_measures(apart, labels, n_classes, radius):
    """The median distance and the share within the radius, each (a, b)."""
    least = nearest_of_each(apart, labels, n_classes)
    parts = [least[:, labels == a] for a in range(n_classes)]
    return np.array(
        [(np.median(own, axis=1), (own <= radius).mean(axis=1)) for own in parts]
    ).swapaxes(0, 1)


def arrays(cells):
    """The distances, and the labels, with −1 for no class."""
    return distances(cells["y"], cells["x"]), pd.factorize(cells["cell_class"], sort=True)[0]


def tile_variances(counts, shares, baseline, weights):
    n_classes = len(shares)
    within = counts.cumsum(axis=2)[:, :n_classes, :, :n_classes].transpose(2, 1, 3, 0)
    pairs = (within + within.swapaxes(1, 2)) / 2  # (ring, a, b, tile)
    total = pairs.sum(axis=-1, keepdims=True)
    residuals = pairs - total * (shares[:, None] + shares + baseline[:, None, None])
    held = pairs / np.maximum(total, 1e-300)
    forms = [np.einsum("...s,st,...t", values, weights, values) for values in (residuals, held)]
    return np.array([total[..., 0], *forms])
