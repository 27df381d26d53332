"""Plant a synthetic nodule in a real CT slab."""

import numpy as np
from scipy import ndimage

KINDS = {"solid": (-60, 60), "part-solid": (-350, -150), "ground-glass": (-650, -450)}  # HU
PLACES = "free", "on a vessel", "on the wall"
DIAMETERS = 5, 25  # mm


def sites(hu, lungs, real, voxel):
    """Where each kind of place is, at least 35 mm from a real nodule."""
    clear = lungs & (ndimage.distance_transform_edt(~real, voxel) > 35)
    depth = np.array([ndimage.distance_transform_edt(plane, voxel[1:]) for plane in lungs])
    inner, air = clear & (depth > 12), hu < -700
    wall = clear & air & (depth > 1) & (depth < 4)
    return dict(
        zip(PLACES, map(np.argwhere, (inner & air, inner & (hu > -300), wall)), strict=True)
    )


def plant(hu, centre, voxel, rng, kind):
    """Return the slab with a lumpy ellipsoid in it, its voxels, and its nominal diameter.

    The slab's end or the chest wall may cut it off.
    """
    diameter = np.exp(rng.uniform(*np.log(DIAMETERS)))
    reach = np.ceil(diameter / voxel).astype(int) + 2
    box = tuple(
        slice(max(at - far, 0), min(at + far + 1, side))
        for at, far, side in zip(centre, reach, hu.shape, strict=True)
    )
    offsets = (np.moveaxis(np.mgrid[box], 0, -1) - centre - rng.uniform(-0.5, 0.5, 3)) * voxel
    stretch = np.exp(rng.uniform(-0.3, 0.3, 3))
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] / (stretch / stretch.prod() ** (1 / 3))
    waves = rng.normal(size=(3, 6)) * 5 / diameter
    filled = 0
    for depth in (-1 / 3, 0, 1 / 3):  # a slice averages over its thickness
        points = offsets + np.array([depth * voxel[0], 0, 0])
        lumps = 1 + 0.07 * np.cos(points @ waves + np.arange(6)).sum(axis=-1)
        filled = filled + (np.linalg.norm(points @ axes, axis=-1) < lumps * diameter / 2) / 3
    filled = ndimage.gaussian_filter(filled, (0, *(0.6 / voxel[1:])))
    texture = ndimage.gaussian_filter(rng.normal(size=filled.shape), (0, 1.5, 1.5))
    density = rng.uniform(*KINDS[kind]) + texture / texture.std() * (25 if kind == "solid" else 80)
    planted, truth = hu.astype(np.float32), np.zeros(hu.shape, bool)
    wall = ndimage.binary_opening(hu[box] > -300, np.ones((1, 5, 5)), border_value=1)
    planted[box] += filled * np.maximum(density - hu[box], 0)
    truth[box] = (filled >= 0.5) & ~wall
    return planted, truth, diameter
