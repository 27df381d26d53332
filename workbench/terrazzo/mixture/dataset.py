"""From the chains' draws to a result."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from terrazzo.mixture.scoring import chain_agreement
from terrazzo.mixture.trees import build_tree, by_size, cut_tree, least_loss_count
from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.mixture.summaries import AVERAGE, COMPLETE, count_together

_LINKAGES = {"average": AVERAGE, "complete": COMPLETE}


class Draws(NamedTuple):
    labels: NDArray[np.int16]  # (chain, snapshot, gene)
    snapshots: Integers  # their iterations
    counts: Integers  # of clusters, by (chain, iteration), from the first iteration
    warm_up: int


def to_dataset(profiles: xr.DataArray, draws: Draws) -> xr.Dataset:
    """Summarise draws whose genes are in the order of `profiles`."""
    genes = profiles["gene"].values
    similarity, trees = _similarity_and_trees(draws.labels, np.argsort(genes))
    cluster = by_size(cut_tree(trees[0], least_loss_count(similarity, trees[0])))
    chains, iterations = np.arange(len(draws.counts)), np.arange(draws.counts.shape[1]) + 1
    return xr.Dataset(
        {
            "similarity": (("gene", "other_gene"), similarity),
            "cluster": ("gene", cluster),
            "confidence": ("gene", _confidence(similarity, cluster, draws.labels)),
            "tree": (("linkage", "merge", "part"), trees),
            "n_clusters": (("chain", "iteration"), draws.counts[:, draws.warm_up :]),
            "warm_up_clusters": (("chain", "warm_up"), draws.counts[:, : draws.warm_up]),
            "labels": (("chain", "snapshot", "gene"), draws.labels),
            "agreement": (("chain", "other_chain"), chain_agreement(draws.labels)),
            "expression": profiles.drop_attrs(),
        },
        {
            "other_gene": genes,
            "linkage": list(_LINKAGES),
            "part": ["left", "right", "height", "size"],
            "chain": chains,
            "other_chain": chains,
            "iteration": iterations[draws.warm_up :],
            "warm_up": iterations[: draws.warm_up],
            "snapshot": draws.snapshots,
        },
    )


def _similarity_and_trees(labels: NDArray[np.int16], by_name: Integers) -> tuple[Singles, Doubles]:
    """Trees are built in the order of names, so that the order of rows breaks no tie."""
    count = labels.shape[-1]
    by_gene = labels.reshape(-1, count).T.astype(np.min_scalar_type(labels.max()), "C")
    # One square array serves each tree in turn, and then holds the similarities. To count the
    # pairs anew for each costs some seconds at most, and takes a third off the memory.
    square, total, trees = np.empty((count, count), np.float32), np.float32(by_gene.shape[1]), []
    nodes = np.concatenate([by_name, np.arange(count, 2 * count)])
    for method in _LINKAGES.values():
        count_together(by_gene[by_name], square)
        tree = build_tree(np.subtract(total, square, out=square), method)
        tree[:, :2], tree[:, 2] = nodes[tree[:, :2].astype(int)], tree[:, 2] / total
        trees.append(tree)
    count_together(by_gene, square)
    return np.divide(square, total, out=square), np.array(trees)


def _confidence(similarity: Singles, cluster: Integers, labels: NDArray[np.int16]) -> Doubles:
    """Each gene's mean probability of being with its mates or, if it has none, of being alone."""
    alone = [np.bincount(draw)[draw] == 1 for draw in labels.reshape(-1, len(cluster))]
    confidence: Doubles = np.mean(alone, axis=0)
    for label in np.flatnonzero(np.bincount(cluster) > 1):
        members = np.flatnonzero(cluster == label)
        for gene in members:
            shared = similarity[gene].take(members).sum(dtype=float)
            confidence[gene] = (shared - 1) / (len(members) - 1)
    return confidence
