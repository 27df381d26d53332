"""Outlines in the plane or in degrees, where longitude 180 is also −180."""

from typing import Any

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers

_JUMP = 270  # degrees of longitude: a side as long as this takes the short way round


def fit_degrees(points: Doubles) -> bool:
    """Whether rows of x and y can be longitudes and latitudes."""
    return bool(((points >= (-180, -90)) & (points <= (360, 90))).all())


def east_of(seam: float, points: Doubles) -> Doubles:
    """Add 360 to the longitudes that lie west of a seam, in rows of longitude and latitude."""
    return np.asarray(points + np.outer(points[:, 0] < seam, (360, 0)))


def seam_of(west: Doubles, east: Doubles) -> float:
    """Where to cut the globe so that things with these bounds lie together. −∞ if they do."""
    order = np.argsort(west)
    west, reach = west[order], np.maximum.accumulate(east[order])
    gaps = np.append(west[0] + 360 - reach[-1], west[1:] - reach[:-1])
    widest = int(np.argmax(gaps))
    # A map of the world stays as it was drawn.
    return float(west[widest] - gaps[widest] / 2) if widest and gaps[widest] > 90 else -np.inf


def cut_at_antimeridian(shapes: np.ndarray) -> np.ndarray:
    """Cut in two, as GeoJSON asks, each polygon that steps from about 180 to about −180."""
    import shapely

    def jumps(part: Any) -> bool:
        return bool(np.abs(np.diff(shapely.get_coordinates(part.exterior)[:, 0])).max() > _JUMP)

    def pieces(part: Any) -> list[Any]:
        whole = shapely.transform(part, lambda points: east_of(0, points))
        if not jumps(part) or jumps(whole) or not whole.area:  # it may go round a pole
            return [part]
        halves = shapely.make_valid(whole).intersection(shapely.box([0, 180], -90, [180, 360], 90))
        halves[1] = shapely.transform(halves[1], lambda points: points - (360, 0))
        return [piece for piece in shapely.get_parts(halves) if piece.area]

    shapes = shapes.copy()
    for at in _wider_than(shapes, _JUMP):
        parts = shapely.get_parts(shapes[at])
        shapes[at] = shapely.MultiPolygon([piece for part in parts for piece in pieces(part)])
    return shapes


def centres(shapes: np.ndarray, *, degrees: bool) -> Doubles:
    import shapely

    found: Doubles = shapely.get_coordinates(shapely.centroid(shapes))
    for at in _wider_than(shapes, 180) if degrees else ():
        parts = shapely.get_parts(shapes[at])
        points, areas = shapely.get_coordinates(shapely.centroid(parts)), shapely.area(parts)
        points[:, 0] -= 360 * np.round((points[:, 0] - points[areas.argmax(), 0]) / 360)
        found[at] = np.average(points, axis=0, weights=areas)
        found[at, 0] = 180 - (180 - found[at, 0]) % 360
    return found


def touching(shapes: np.ndarray, *, degrees: bool) -> Integers:
    """Pair the polygons that share a side or a corner, despite slivers left by rounding."""
    import shapely

    tree, near = shapely.STRtree(shapes), 1e-3 * np.median(np.sqrt(shapely.area(shapes)))
    views = [shapes, shapely.transform(shapes, lambda xy: xy + np.array([360, 0]))][: 1 + degrees]
    pairs = np.hstack([tree.query(view, "dwithin", distance=near) for view in views])
    return np.asarray(pairs.T, np.int64)


def _wider_than(shapes: np.ndarray, width: float) -> Integers:
    import shapely

    west, _, east, _ = shapely.bounds(shapes).T
    return np.flatnonzero(east - west > width)
