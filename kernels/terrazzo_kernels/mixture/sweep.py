"""Whole sweeps of one chain."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.mixture.clusters import draw_clusters
from terrazzo_kernels.mixture.hierarchy import draw_cluster_prior, draw_noise
from terrazzo_kernels.mixture.labels import draw_labels
from terrazzo_kernels.mixture.split_merge import split_or_merge
from terrazzo_kernels.mixture.state import AVERAGED, Data, Model, State, Workspace


class Moves(NamedTuple):
    """What a sweep does. Any choice leaves the posterior as it is."""

    capacity: int  # no cluster is opened past this count
    attempts: int = 2  # to split or merge
    labels: bool = True
    hierarchy: bool = True


@kernel
def run_sweeps(
    rng: np.random.Generator,
    data: Data,
    model: Model,
    state: State,
    work: Workspace,
    moves: Moves,
    powers: Doubles,
    history: Integers,
) -> None:
    """Sweep once for each annealing power, in place, and put the labels in a row of `history`.

    The order matters: early steps integrate out what later steps redraw.
    """
    for sweep in range(powers.size):
        if moves.labels:
            draw_labels(rng, data.means, model, state, work, powers[sweep], moves.capacity)
        for _ in range(moves.attempts):
            split_or_merge(rng, data.means, model, state, work, moves.capacity)
        draw_clusters(rng, data.means, state, work)
        if moves.hierarchy:
            if model.noise != AVERAGED:
                draw_noise(rng, data, model, state, work.points)
            draw_cluster_prior(rng, model, state)
        for gene in range(state.labels.size):
            history[sweep, gene] = state.labels[gene]
