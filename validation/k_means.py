"""The usual way to find niches, as a yardstick: k-means on the classes of nearest cells."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.cluster import KMeans


def nearest_shares(cells, nearest):
    """Each cell's shares of the classes among its nearest cells, itself included."""
    codes, classes = pd.factorize(cells["cell_class"])
    points, shares = cells[["x", "y"]].to_numpy(), np.zeros((len(cells), len(classes)))
    for rows in cells.groupby("image").indices.values():
        count = min(nearest, len(rows))
        near = KDTree(points[rows]).query(points[rows], count)[1].reshape(len(rows), count)
        for column in codes[rows][near].T:
            shares[rows, column] += 1 / count
    return shares


def k_means(cells, k, nearest):
    return KMeans(k, n_init=10, random_state=0).fit_predict(nearest_shares(cells, nearest))
