"""The model of niches, written plainly: exact sums over every field, and slow sweeps."""

from itertools import product

import numpy as np
from scipy.special import softmax


def edges(places):
    """(site, site): 1 between sites that share a side, and 0.7 across a corner."""
    down, across = np.abs(places[:, None] - places).transpose(2, 0, 1)
    return (np.maximum(down, across) == 1) * np.where(down + across == 1, 1, 0.7)


def ties(points, origin, places, spacing):
    """(cell, site): the bilinear weights."""
    gaps = np.abs((points - origin)[:, None] / spacing - places)
    return (1 - gaps).clip(0).prod(axis=2)


def posterior(edges, ties, labels, mixes, beta):
    """Each site's chances, and the expected (niche, class) cells, over every field."""
    fields = np.eye(len(mixes))[np.array(list(product(range(len(mixes)), repeat=len(edges))))]
    joint = np.einsum("cs,fsk,kc->fck", ties, fields, mixes[:, labels])
    like = np.einsum("fsk,st,ftk->f", fields, edges, fields, optimize=True) / 2
    odds = softmax(beta * like + np.log(joint.sum(axis=2)).sum(axis=1))
    by_cell = np.einsum("f,fck->kc", odds, joint / joint.sum(axis=2, keepdims=True))
    return np.einsum("f,fsk->sk", odds, fields), by_cell @ np.eye(mixes.shape[1])[labels]


def mean_field(edges, evidence, chances, beta):
    """Sweep the even sites and then the odd. Returns the chances, and their part of the energy."""
    chances = chances.copy()
    for site in [*range(0, len(edges), 2), *range(1, len(edges), 2)]:
        chances[site] = softmax(evidence[site] + beta * edges[site] @ chances)
    return chances, (chances * (evidence - np.log(chances + 1e-300))).sum()
