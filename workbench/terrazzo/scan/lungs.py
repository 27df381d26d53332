"""Find the lungs in a CT slice, with the vessels and nodules in them."""

import numpy as np
from scipy import ndimage

from terrazzo_kernels.arrays import Doubles, Mask

AIR_HU, _ROOM_HU = -400, -980
_LEAST_LUNG_MM2 = 100
_CLOSING_MM = 10  # takes in what sits on the lung's wall
_LARGEST_HOLE_MM = 45  # across; the heart and the great vessels make a larger one
_THIN_WALL_HU, _AIRWAY_HU, _LARGEST_AIRWAY_MM2 = -700, -900, 700
_GAP_MM = 6  # between slices
_RIM_MM = 1.4  # where the wall blurs into the lung


def lung_mask(plane: Doubles, *, hounsfield: bool, pixel_size: float) -> Mask:
    """Mark the dark parts within the body, and close them over what they surround."""
    smooth = ndimage.gaussian_filter(_filled(plane, hounsfield), 0.7 / pixel_size)
    dark = smooth < (AIR_HU if hounsfield else _threshold(smooth))
    if hounsfield and dark.all() and np.median(smooth) < _ROOM_HU:
        return ~dark  # a slice beyond the body
    # A crop's lung touches its edge. In a whole slice, what touches the edge is the room's air.
    enclosed = _large(dark & ndimage.binary_fill_holes(_largest(~dark)), pixel_size)
    rim = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    whole = min(plane.shape) * pixel_size > 180 and rim.mean() > 0.5
    air = enclosed if whole or enclosed.sum() > dark.sum() / 4 else _large(dark, pixel_size)

    if whole:
        air = _parted(air & ~_airway_walls(smooth, air, pixel_size) if hounsfield else air)
    lungs, (pieces, _) = np.zeros(plane.shape, bool), ndimage.label(air)
    margin = int((_CLOSING_MM + _RIM_MM) / pixel_size) + 2
    # Each is closed alone, or the two lungs would close over what lies between them.
    for piece, box in enumerate(ndimage.find_objects(pieces), 1):
        near = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box or ())
        closed = _closed(np.pad(pieces[near] == piece, margin, "edge"), pixel_size)
        lungs[near] |= closed[margin:-margin, margin:-margin]
    return lungs


def bridged(lungs: Mask, slice_spacing: float) -> Mask:
    """Close the gap where a few slices join a nodule to the wall, and so lose it."""
    size = 2 * max(int(_GAP_MM / slice_spacing / 2), 1) + 1
    reach = np.pad(lungs, ((size, size), (0, 0), (0, 0)))
    closed = ndimage.minimum_filter1d(ndimage.maximum_filter1d(reach, size, 0), size, 0)
    return np.asarray(closed[size:-size], bool)


def _airway_walls(smooth: Doubles, air: Mask, pixel_size: float) -> Mask:
    """A wall may be so thin that it passes for air. The lung would then close over the airway."""
    pieces = ndimage.label(air & (smooth < _THIN_WALL_HU))[0]
    sizes = np.bincount(pieces.ravel())
    areas, means = sizes * pixel_size**2, np.bincount(pieces.ravel(), smooth.ravel()) / sizes
    tubes = (areas >= _LEAST_LUNG_MM2) & (areas <= _LARGEST_AIRWAY_MM2) & (means < _AIRWAY_HU)
    return np.asarray(ndimage.binary_dilation(tubes[pieces], iterations=2) & ~tubes[pieces])


def _parted(air: Mask) -> Mask:
    """Cut two lungs that touch, at the column between them that has the least air."""
    largest = _largest(air)
    widths = largest.sum(axis=0)
    if not widths.any():
        return air
    columns = np.flatnonzero(widths)
    middle = np.array_split(columns, 3)[columns.size > 2]
    cut = middle[widths[middle].argmin()]
    sides = widths[:cut].max(initial=0), widths[cut:].max()
    if 3 * widths[cut] > min(sides) or largest.sum() < 0.75 * air.sum():
        return air
    return np.asarray(air & ~(largest & (np.arange(widths.size) == cut)))


def _closed(piece: Mask, pixel_size: float) -> Mask:
    radius = _CLOSING_MM / pixel_size
    near = ndimage.distance_transform_edt(~piece) <= radius
    if near.all():
        return np.asarray(near)
    closed = ndimage.distance_transform_edt(near) > radius + _RIM_MM / pixel_size
    holes = ndimage.label(ndimage.binary_fill_holes(closed) & ~closed)[0]
    small = np.bincount(holes.ravel()) * pixel_size**2 <= np.pi * (_LARGEST_HOLE_MM / 2) ** 2
    return np.asarray(closed | ((holes > 0) & small[holes]))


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
