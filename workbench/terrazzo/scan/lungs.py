"""Find the lungs in a CT slice, with the vessels and nodules in them."""

import numpy as np
from scipy import ndimage

from terrazzo_kernels.arrays import Doubles, Mask

AIR_HU = -400
_LEAST_LUNG_MM2 = 100
_CLOSING_MM = 10  # takes in what sits on the lung's wall
_RIM_MM = 1.4  # where the wall blurs into the lung


def lung_mask(plane: Doubles, *, hounsfield: bool, pixel_size: float) -> Mask:
    """Mark the dark parts within the body, and close them over what they surround."""
    smooth = ndimage.gaussian_filter(_filled(plane, hounsfield), 0.7 / pixel_size)
    dark = smooth < (AIR_HU if hounsfield else _threshold(smooth))
    # A crop's lung touches its edge. In a whole slice, what touches the edge is the room's air.
    enclosed = _large(dark & ndimage.binary_fill_holes(_largest(~dark)), pixel_size)
    rim = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    whole = min(plane.shape) * pixel_size > 180 and rim.mean() > 0.5
    air = enclosed if whole or enclosed.sum() > dark.sum() / 4 else _large(dark, pixel_size)

    radius, lungs = _CLOSING_MM / pixel_size, np.zeros(plane.shape, bool)
    margin = int(radius + _RIM_MM / pixel_size) + 2
    pieces, count = ndimage.label(air)
    # Each is closed alone, or the two lungs would close over what lies between them.
    for piece in range(1, count + 1):
        near = ndimage.distance_transform_edt(np.pad(pieces != piece, margin, "edge")) <= radius
        depth = (
            ndimage.distance_transform_edt(near) if not near.all() else np.full(near.shape, np.inf)
        )
        closed = ndimage.binary_fill_holes(depth > radius + _RIM_MM / pixel_size)
        lungs |= closed[margin:-margin, margin:-margin]
    return lungs


def _filled(plane: Doubles, hounsfield: bool) -> Doubles:
    """Put the room's air in the padding, and in any other gap the nearest value."""
    known = ~np.isnan(plane)
    if known.all():
        return plane
    if hounsfield and known.mean() < 0.5 and (plane[known] < AIR_HU).mean() > 0.75:
        return np.where(known, plane, 0.0)  # the lungs were cut out, so the rest was tissue
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    air = min(plane[known].min(), -1000) if hounsfield else plane[known].min()
    return np.where(ndimage.binary_fill_holes(known), plane[tuple(nearest)], air)


def _threshold(plane: Doubles) -> float:
    """Otsu's threshold between air and soft tissue, without the padding and the bone."""
    values = plane[plane > plane.min() + 0.01 * np.ptp(plane)]
    if not values.size:
        return -np.inf
    values = np.sort(values.clip(*np.percentile(values, [2, 90])))
    below = np.arange(1, values.size + 1)
    between = np.cumsum(values - values.mean()) ** 2 / (below * (values.size + 1 - below))
    return float(values[np.argmax(between)])


def _largest(mask: Mask) -> Mask:
    pieces = ndimage.label(mask)[0]
    return np.asarray(mask & (pieces == np.bincount(pieces[mask], minlength=1).argmax()))


def _large(mask: Mask, pixel_size: float) -> Mask:
    pieces = ndimage.label(mask)[0]
    return np.asarray(
        mask & (np.bincount(pieces.ravel()) * pixel_size**2 >= _LEAST_LUNG_MM2)[pieces]
    )
