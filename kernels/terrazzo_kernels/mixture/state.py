"""What a chain is given, what it remembers, and its scratch space.

The data are standardised: each condition's mean is 0, and their variance over genes is 1.
A point is one gene in one condition.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.lanes import WIDTH, padded

AVERAGED, SPHERICAL, ELLIPTICAL, MODERATED = range(4)
# Places in `State.hyper`. Each scale is followed by its degrees of freedom.
WIDTH_SCALE, WIDTH_FREEDOM, NOISE_SCALE, NOISE_FREEDOM, GENE_SCALE, GENE_FREEDOM = range(6)
PROFILE_PRECISION = 6
CANDIDATES = 3  # unopened clusters that each gene is offered
SMALLEST, LARGEST = 1e-10, 1e10  # of any variance or precision
# The error variance of a point with no measurement. It swamps every other variance, so the point
# has no weight in a mean, and gives each cluster's likelihood the same factor.
UNMEASURED = 1e30


class Data(NamedTuple):
    """The replicates of each (gene, condition). All three are 0 where there is none."""

    counts: Doubles
    means: Doubles
    squares: Doubles  # summed squared deviations from the mean


class Model(NamedTuple):
    """A cluster of n genes has prior weight n + `bonus`, and a new one `alpha` − K * `bonus`."""

    noise: int
    alpha: float = 1.0
    bonus: float = 0.0  # alpha / Q for a mixture of Q components
    floor: float = 0.0  # added to each cluster's variance
    # The top of the hierarchy: gamma priors of this shape, with mean 1 for the scales.
    prior_shape: float = 0.5
    prior_freedom: float = 1.0  # the mean of degrees of freedom


class State(NamedTuple):
    """Between steps, clusters fill the first places of their arrays, with no gaps."""

    labels: Integers
    sizes: Integers  # its length caps the number of clusters
    widths: Doubles  # σ² by cluster
    profiles: Doubles  # μ by (cluster, condition)
    centre: Doubles  # λ by condition
    noise: Doubles  # ψ² by point
    errors: Doubles  # by point: the variance of its mean about its cluster's, less σ²
    gene_scales: Doubles
    hyper: Doubles


class Workspace(NamedTuple):
    points: Doubles  # three rows, each with room for every point
    genes: Integers  # three rows, each with room for every gene
    slots: Integers  # one for each cluster
    table: Doubles  # (condition, candidate or cluster)
    columns: Doubles  # five rows as long as the table's
    sides: Doubles  # (statistic, side of a split, condition)
    screen: Singles  # the table again, after three rows of its own: see `screen.py`
    gene: Singles  # two rows, by condition


def make_state(data: Data, model: Model, capacity: int) -> State:
    """Start with every gene in one cluster."""
    n_genes, n_conditions = data.means.shape
    pooled = data.squares.sum() / max(np.maximum(data.counts - 1, 0).sum(), 1)
    counts = np.maximum(data.counts, 1)
    noise = np.clip((data.squares + pooled) / counts, SMALLEST, LARGEST) * (model.noise != AVERAGED)
    sizes = np.zeros(capacity, np.int64)
    sizes[0] = n_genes
    return State(
        labels=np.zeros(n_genes, np.int64),
        sizes=sizes,
        widths=np.ones(capacity),
        profiles=np.zeros((capacity, n_conditions)),
        centre=np.zeros(n_conditions),
        noise=noise,
        errors=np.where(data.counts > 0, model.floor + noise / counts, UNMEASURED),
        gene_scales=np.ones(n_genes),
        hyper=np.ones(7),
    )


def make_workspace(state: State) -> Workspace:
    n_genes, n_conditions = state.errors.shape
    width = state.sizes.size + CANDIDATES + 4
    return Workspace(
        points=np.zeros((3, n_genes * n_conditions)),
        genes=np.zeros((3, n_genes), np.int64),
        slots=np.zeros(state.sizes.size, np.int64),
        table=np.zeros((n_conditions, width)),
        columns=np.ones((5, width)),
        sides=np.zeros((2, 2, n_conditions)),
        screen=np.zeros((3 + n_conditions, padded(width) + WIDTH), np.float32),
        gene=np.zeros((2, n_conditions), np.float32),
    )


@routine
def bounded(value: float) -> float:
    return min(max(value, SMALLEST), LARGEST)


@routine
def count_clusters(sizes: Integers) -> int:
    count = 0
    while count < sizes.size and sizes[count] > 0:
        count += 1
    return count


@routine
def close_gaps(labels: Integers, sizes: Integers, widths: Doubles, renamed: Integers) -> None:
    """Move the clusters over the empty places. Their profiles are left behind, to be redrawn."""
    count = 0
    for cluster in range(sizes.size):
        size = sizes[cluster]
        if size > 0:
            sizes[cluster] = 0
            sizes[count], widths[count], renamed[cluster] = size, widths[cluster], count
            count += 1
    for gene in range(labels.size):
        labels[gene] = renamed[labels[gene]]
