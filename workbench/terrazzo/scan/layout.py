"""Where the sites of a map lie. A site is a pixel, a district, or a square of tissue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from terrazzo_kernels.arrays import Doubles, Integers, Mask


@dataclass(frozen=True)
class Layout:
    """Sites on a graph."""

    count: int
    edges: Integers  # (edge, end): each pair once, in rising order
    points: Doubles | None = None  # (site, axis), for circles

    @cached_property
    def adjacency(self) -> "sparse.csr_array":
        first, second = np.concatenate([self.edges, self.edges[:, ::-1]]).T
        return sparse.csr_array((np.ones(first.size), (first, second)), (self.count, self.count))

    @property
    def degrees(self) -> Doubles:
        """The boundary of each site on its own."""
        return np.diff(self.adjacency.indptr).astype(float)

    def widen(self, zone: Mask, steps: int) -> Mask:
        for _ in range(steps):
            zone = zone | (self.adjacency @ zone > 0)
        return zone


@dataclass(frozen=True, kw_only=True)
class GridLayout(Layout):
    """The pixels within a mask, row by row, each with up to four neighbours."""

    mask: Mask

    @property
    def degrees(self) -> Doubles:
        # A rim counts as boundary too, or zones would cling to it.
        return np.full(self.count, 4.0)

    def plane(self, values: Doubles) -> Doubles:
        """Lay values out as an image, with 0 outside the mask."""
        image = np.zeros(self.mask.shape)
        image[self.mask] = values
        return image


def grid_layout(mask: Mask) -> GridLayout:
    sites = np.full(np.add(mask.shape, 1), -1)
    count = int(mask.sum())
    sites[:-1, :-1][mask] = np.arange(count)
    onward = np.column_stack([sites[:-1, 1:][mask], sites[1:, :-1][mask]]).ravel()
    edges = np.column_stack([np.arange(count).repeat(2), onward])[onward >= 0]
    return GridLayout(count, edges, np.argwhere(mask).astype(float), mask=mask)


def distinct_edges(pairs: Integers) -> Integers:
    """Each pair once, in rising order, and no site paired with itself."""
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def nearby_edges(points: Doubles) -> Integers:
    """Join two points if no third lies in the circle that has them as its diameter.

    This is the Gabriel graph. It is connected, and on a lattice it gives four neighbours.
    """
    from scipy.spatial import ConvexHull, Delaunay

    distinct, first, twin = np.unique(points, axis=0, return_index=True, return_inverse=True)
    centred = distinct - distinct.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)
    flat = centred @ axes.Vh[:2].T
    if len(distinct) < 3 or axes.S[1] < 1e-7 * axes.S[0]:
        along = np.argsort(flat[:, 0])
        pairs = np.column_stack([along[:-1], along[1:]])
    else:
        # Points all round the globe would fold onto each other in any one plane.
        on_sphere = points.shape[1] == 3 and len(flat) > 3
        if on_sphere and (distinct @ distinct.mean(axis=0)).min() < 0.4:
            flat, triangles = distinct, ConvexHull(distinct, qhull_options="QJ").simplices
        else:
            triangles = Delaunay(flat, qhull_options="QJ" if len(flat) > 3 else None).simplices
        corners = np.concatenate([np.roll(triangles, turn, axis=1) for turn in range(3)])
        arms = flat[corners[:, :2]] - flat[corners[:, 2:]]
        lengths = np.linalg.norm(arms, axis=2)
        acute = (arms[:, 0] * arms[:, 1]).sum(axis=1) > 1e-9 * lengths.prod(axis=1)
        keys = np.sort(corners[:, :2], axis=1) @ np.array([len(flat), 1])
        pairs = np.column_stack(np.divmod(np.setdiff1d(keys, keys[~acute]), len(flat)))
    repeats = np.column_stack([np.arange(len(points)), first[twin]])
    return distinct_edges(np.concatenate([first[pairs], repeats]))
