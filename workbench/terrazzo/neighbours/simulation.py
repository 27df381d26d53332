"""Patchy tissue, whose enrichment is known at every radius."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, require_count, require_number, require_positive
from terrazzo.run import choose_seed

_WAVES = 256
_CLASSES = {"tumour": (0.6, 0.05), "stroma": (0.3, 0.55), "immune": (0.1, 0.4)}


class SimulatedTissue(NamedTuple):
    cells: pd.DataFrame  # x, y, cell_class and compartment
    shares: pd.DataFrame  # (class, compartment)
    patch: float
    inside: float

    def enrichment(self, radius: float) -> pd.DataFrame:
        """The process's own value for each two classes: what an endless image would give."""
        from scipy.special import ndtri, owens_t

        # Two points at a distance lie in different compartments with a chance given by Owen's T.
        distances = radius * np.sqrt((np.arange(2000) + 0.5) / 2000)
        correlation = np.exp(-((distances / self.patch) ** 2) / 2)
        slopes = np.sqrt((1 - correlation) / (1 + correlation))
        across = 2 * owens_t(ndtri(self.inside), slopes).mean()
        sizes = np.array([self.inside, 1 - self.inside])
        joint = np.diag(sizes) + across * np.array([[-1, 1], [1, -1]])
        shares, names = self.shares.to_numpy(), self.shares.index
        ratios = shares @ joint @ shares.T / np.outer(shares @ sizes, shares @ sizes)
        return pd.DataFrame(np.log(ratios), names, names)


def simulate(
    *,
    cells: int = 2000,
    patch: float = 30.0,
    inside: float = 0.5,
    classes: Mapping[str, tuple[float, float]] | None = None,
    seed: int | None = 0,
) -> SimulatedTissue:
    """Scatter cells evenly over a square with two compartments, each with its own mix of classes.

    There is one cell to 100 µm², so the spacing is about 20 µm. Within a compartment, classes lie
    at random. The compartments are where a smooth Gaussian field is above and below a level.

    Args:
        cells: How many.
        patch: The field's length of correlation, in µm. Patches are about three times as wide.
        inside: The share of the ground that is in the first compartment, the nests.
        classes: Each class's weight in the nests, and in the rest.
        seed: None gives another tissue each time.

    Returns:
        `cells` (x, y, cell_class, compartment), the classes' `shares` of each compartment, and
        `enrichment(radius)`, which gives the true values.
    """
    from scipy.special import ndtri

    require_count("cells", cells, 2, 20_000_000)
    require_positive("patch", patch)
    require_number("inside", inside, 0.001, 0.999)
    shares = pd.DataFrame(dict(classes or _CLASSES), ["nest", "rest"], dtype=float).T
    if not ((shares >= 0).all(axis=None) and shares.sum().min() > 0):
        raise InputError(f"{Option('classes'):name} needs weights of 0 or more, and some above 0.")
    shares /= shares.sum()
    rng = np.random.default_rng(choose_seed(seed))
    x, y = rng.uniform(0, 10 * np.sqrt(cells), (2, cells))
    field, waves = np.zeros(cells), rng.normal(0, 1 / patch, (_WAVES, 2))
    for (across, down), phase in zip(waves, rng.uniform(0, 2 * np.pi, _WAVES), strict=True):
        field += np.cos((across * x + down * y + phase).astype(np.float32))
    rest = (field * np.sqrt(2 / _WAVES) > ndtri(inside)).astype(int)
    bounds, draws = shares.cumsum().to_numpy()[:-1], rng.random(cells)
    labels = np.where(rest, bounds[:, 1].searchsorted(draws), bounds[:, 0].searchsorted(draws))
    names = {"cell_class": shares.index[labels], "compartment": shares.columns[rest]}
    table = pd.DataFrame({"x": x, "y": y, **names})
    table.attrs["unit"] = "µm"
    return SimulatedTissue(table, shares, patch, inside)
