"""The niches as shapes: their areas and patches, their borders, and distances to an edge."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, listing
from terrazzo.io.results import require_method
from terrazzo.tissue.tiling import Tiling
from terrazzo_kernels.arrays import Doubles, Integers


def labelled_sites(found: xr.Dataset) -> dict[int, tuple[Integers, Doubles]]:
    """By image: the (row, column) of each site that has a niche, and its probabilities."""
    require_method(found, "niches")
    chances = found["niche_probability"].values
    rows, columns, known = found["row"].values, found["column"].values, chances.any(axis=1)
    starts = np.searchsorted(found["image"].values, np.arange(found.sizes["each_image"] + 1))
    by_image = {}
    for image, own in enumerate(map(slice, starts, starts[1:])):
        if known[own].any():
            places = np.column_stack([rows[own], columns[own]]).astype(np.int64)
            kept = slice(None) if known[own].all() else known[own]
            by_image[image] = places[kept], chances[own][kept]
    return by_image


class Geometry:
    """A result's shapes, which are worked out once, as they are asked for."""

    def __init__(self, found: xr.Dataset) -> None:
        require_method(found, "niches")
        self.found, self.spacing = found, float(found.attrs["spacing"])
        self.names = list(map(str, found["niche"].values))
        self._tilings: dict[int, Tiling] = {}

    @property
    def images(self) -> list[int]:
        """Those that are labelled."""
        return list(self._sites)

    def tiling(self, image: int) -> Tiling:
        if image not in self._tilings:
            rows = self._rows[image]
            points = self._points(image, rows[self.found["cell_site"].values[rows] >= 0])
            self._tilings[image] = Tiling(*self._sites[image], points)
        return self._tilings[image]

    def areas(self) -> pd.DataFrame:
        import shapely

        rows = []
        for image in self.images:
            tiling = self.tiling(image)
            sizes = [shapely.area(own) * self.spacing**2 for own in tiling.patches]
            whole = sum(own.sum() for own in sizes) or np.nan
            lengths = tiling.border_lengths().sum(axis=1) * self.spacing
            rows += [
                (image, name, own.sum(), own.sum() / whole, len(own), own.max(initial=0), length)
                for name, own, length in zip(self.names, sizes, lengths, strict=True)
            ]
        columns = "niche", "area", "area_share", "patches", "largest_patch", "border"
        return self._by_image(rows, columns)

    def borders(self) -> pd.DataFrame:
        rows = []
        for image in self.images:
            lengths = self.tiling(image).border_lengths() * self.spacing
            pairs = zip(*np.triu_indices(len(lengths), 1), strict=True)
            rows += [(image, self.names[a], self.names[b], lengths[a, b]) for a, b in pairs]
        return self._by_image(rows, ("niche_a", "niche_b", "length"))

    def edge_distance(self, niche: str | Sequence[str]) -> "pd.Series[float]":
        chosen, distance = find_niches(self.found, niche), np.full(self.found.sizes["cell"], np.nan)
        for image in self.images:
            tiling, rows = self.tiling(image), self._rows[image]
            on_tissue = tiling.covers(points := self._points(image, rows))
            distance[rows[on_tissue]] = tiling.signed_distance(points[on_tissue], chosen)
        return pd.Series(distance * self.spacing, name="edge_distance")

    @cached_property
    def _sites(self) -> dict[int, tuple[Integers, Doubles]]:
        return labelled_sites(self.found)

    @cached_property
    def _rows(self) -> list[Integers]:
        images = self.found["cell_image"].values
        counts = np.bincount(images, minlength=self.found.sizes["each_image"])
        return np.split(np.argsort(images, kind="stable"), counts.cumsum()[:-1])

    def _points(self, image: int, rows: Integers) -> Doubles:
        """In squares, rounded as they were when each cell got its square."""
        offsets = [
            self.found[f"cell_{axis}"].values[rows] - self.found[f"origin_{axis}"].values[image]
            for axis in "yx"
        ]
        return np.asarray(np.column_stack(offsets) / self.spacing).round(6)

    def _by_image(self, rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=["image", *names])
        images = table["image"].to_numpy(int)
        table["image"] = self.found["each_image"].values[images]
        table.insert(1, "patient", self.found["image_patient"].values[images])
        return table.assign(unit=self.found.attrs["unit"])


def find_niches(found: xr.Dataset, niche: str | Sequence[str]) -> Integers:
    """The places of one name or several."""
    names = list(map(str, found["niche"].values))
    wanted = list(niche) if isinstance(niche, list | tuple | np.ndarray | pd.Series) else [niche]
    if (unknown := [name for name in wanted if name not in names]) or not wanted:
        raise InputError(
            f"No niche is named {listing(unknown or [''])}. There are {listing(names, 32)}."
        )
    return np.array([names.index(str(name)) for name in wanted])


def areas(found: xr.Dataset) -> pd.DataFrame:
    """A row for each labelled image and niche, measured on its outline in the cells' `unit`.

    `area_share` is of the image's tissue, and `border` is the length along other niches. Parts that
    touch only at a point are two `patches`.

    Args:
        found: A niches result.
    """
    return Geometry(found).areas()


def borders(found: xr.Dataset) -> pd.DataFrame:
    """A row for each labelled image and pair of niches: the `length` of their shared border.

    Args:
        found: A niches result.
    """
    return Geometry(found).borders()


def edge_distance(found: xr.Dataset, niche: str | Sequence[str]) -> "pd.Series[float]":
    """Each input cell's distance to a niche's edge: below 0 within its outline, above 0 outside.

    A niche's edge is where it meets another niche, and not the tissue's own edge or a hole. A cell
    off the tissue, or in an image with no such edge, has NaN.

    Args:
        found: A niches result.
        niche: Its name. Several are taken as one niche.
    """
    return Geometry(found).edge_distance(niche)
