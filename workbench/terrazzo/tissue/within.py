"""The regions that a method is asked to work within: a column, annotations, or niches."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, counted, listing
from terrazzo.io.cells.annotations import AnnotationSource, Outline, read_outlines
from terrazzo.io.cells.groups import optional_names
from terrazzo.io.content import Upload, as_file, file_names
from terrazzo.io.results import load, require_method
from terrazzo.io.tables.columns import named_column
from terrazzo.io.tables.keys import match_ids
from terrazzo.tissue.frame import conversion_to_pixels, for_image, frame_of_cells
from terrazzo.tissue.settings import Origin, Placement
from terrazzo_kernels.arrays import Doubles, Integers

_GEOJSON = re.compile(r"\.(geo)?json(\.gz)?$", re.IGNORECASE)
_PICTURE = re.compile(
    r"(\.ome)?\.(svs|ndpi|mrxs|scn|vsi|czi|bif|qptiff|tiff?|png|jpe?g)$", re.IGNORECASE
)
_FEWEST_INSIDE = 10
_LEAST_FILLED = 0.05  # of the cells that annotations of their area would hold, if on the tissue
_MOST_REGIONS = 1000  # names in one image


class Regions(ABC):
    """Says which region each cell lies in. `take_regions` makes one for each run."""

    column: str | None = None  # of the cells, which their reader must keep
    description: str  # for saved settings
    placed = False  # whether a `Placement` bears on them

    def expect(self, images: Sequence[str]) -> None:  # noqa: B027
        """Hear of all the run's images beforehand, to refuse at once what cannot serve them."""

    @abstractmethod
    def of(self, cells: pd.DataFrame, image_name: str) -> "pd.Series[str]":
        """The region of each of one image's cells, missing outside any."""

    @abstractmethod
    def digest(self) -> str:
        """A hash that changes with the regions, apart from what the cells themselves hold."""


Within = AnnotationSource | xr.Dataset | Regions


def take_regions(
    given: Within, placing: Mapping[str, Any] | None = None, flags: Mapping[str, str] | None = None
) -> Regions:
    """Make sense of `within`.

    `placing` has options of a `Placement`, for annotations, and `flags` a command's names for them.
    """
    if isinstance(given, Regions):
        return copy(given)
    if isinstance(given, xr.Dataset):
        return _Niches(given)
    if isinstance(given, str | PathLike) and str(given).lower().endswith(".nc"):
        return _Niches(load(given))
    if isinstance(given, str) and not (_GEOJSON.search(given) or _files_in(given)):
        return _Column(given)
    if isinstance(given, str | PathLike | Upload | Mapping) or _is_geojson(given):
        return _Annotations(given, placing or {}, flags)
    raise InputError(
        f"{Option('within'):name} takes the name of a column, annotations as GeoJSON or a niches "
        f"result, not this {type(given).__name__}."
    )


def read_annotations(
    source: AnnotationSource,
    *,
    pixel_size: float | Mapping[str, float] | None = None,
    origin: Origin | Mapping[str, Origin] | None = None,
    image_height: float | Mapping[str, float] | None = None,
    y_down: bool | None = None,
    magnification: float | Mapping[str, float] | None = None,
) -> Regions:
    """Annotations for `within`, with what the cells leave open of the way to the image's pixels.

    Args:
        source: QuPath's GeoJSON, or for a cohort a folder of such files or a mapping by image.
        pixel_size, origin, image_height, y_down, magnification: As for
            `terrazzo.potts.aoi_geojson`. Each may be a mapping by image.
    """
    placing = {"pixel_size": pixel_size, "origin": origin, "image_height": image_height}
    return _Annotations(source, placing | {"y_down": y_down, "magnification": magnification})


class _Column(Regions):
    def __init__(self, name: str) -> None:
        if name in ("", "x", "y", "cell_class"):
            raise InputError(f"{Option('within', name)} names no column of regions.")
        self.column, self.description = name, f"the column {name!r}"

    def of(self, cells: pd.DataFrame, image_name: str) -> "pd.Series[str]":
        try:
            column = named_column(list(map(str, cells.columns)), str(self.column), "within")
        except InputError as error:
            raise InputError(
                f"{error.template} read_cells keeps one that {Option('keep')} names."
            ) from error
        names = optional_names(cells[column])
        if (count := names.nunique()) > min(_MOST_REGIONS, max(len(cells) / 4, _FEWEST_INSIDE)):
            raise InputError(
                f"The column {column!r} has {count:,} values for {len(cells):,} cells, so it "
                f"holds ids or measurements. {Option('within'):name} needs names of regions."
            )
        if not count:
            raise InputError(f"The column {column!r} names no region for any cell.")
        return names

    def digest(self) -> str:
        return _hashed(self.description.encode())


class _Annotations(Regions):
    placed = True

    def __init__(
        self, given: Any, placing: Mapping[str, Any], flags: Mapping[str, str] | None = None
    ) -> None:
        self._flags = flags
        self._placing = {name: value for name, value in placing.items() if value is not None}
        self._images: list[str] = []
        self._served: list[str] = []  # the first image that was asked for
        self._sources: dict[str, Any] = {}  # by image, if there are several
        self._only: list[Outline] = []
        if isinstance(given, Mapping) and not _is_geojson(given):
            self._sources = {str(name): source for name, source in given.items()}
        elif isinstance(given, str | PathLike) and Path(given).expanduser().is_dir():
            self._sources = _files_in(given)
        else:
            self._only = read_outlines(given)
        if not (self._only or self._sources):
            raise InputError(f"{Option('within'):name} holds no GeoJSON file.")
        names = file_names(given) if self._only else [counted(len(self._sources), "file")]
        self.description = " in ".join(["the annotations", *names])

    def expect(self, images: Sequence[str]) -> None:
        slides = list(map(_slide_of, images))
        self._require_one(slides)
        self._images = list(dict.fromkeys([*images, *slides]))
        if self._sources and (_match(self._images, list(self._sources)) < 0).all():
            raise self._unmatched(self._images)

    def of(self, cells: pd.DataFrame, image_name: str) -> "pd.Series[str]":
        image = _slide_of(image_name) if "slide" in cells else image_name
        self._served = self._served or [image]
        self._require_one([*self._served, image])
        outlines = self._only or read_outlines(self._source(image))
        x, y = self._in_pixels(cells, image)
        places = _innermost(outlines, x, y)
        _require_filled(outlines, x, y, int((places >= 0).sum()))
        return _named([outline.name for outline in outlines], places, cells)

    def digest(self) -> str:
        parts = [repr(sorted(self._placing.items())).encode()]
        parts += [str(name).encode() + polygon.wkb for name, polygon in self._only]
        for name, source in sorted(self._sources.items()):
            if isinstance(source, str | PathLike | Upload):
                with as_file(source).open() as stream:
                    parts.append(name.encode() + hashlib.sha256(stream.read()).digest())
            else:
                parts.append(json.dumps([name, source]).encode())
        return _hashed(*parts)

    def _require_one(self, images: Sequence[str]) -> None:
        if self._only and len(distinct := dict.fromkeys(images)) > 1:
            raise InputError(
                f"One file of annotations cannot serve several images ({listing(distinct, 3)}). "
                f"Give {Option('within')} a folder with a file for each, named as the image is."
            )

    def _source(self, image: str) -> Any:
        images = self._images if image in self._images else [image]
        if (place := _match(images, list(self._sources))[images.index(image)]) < 0:
            raise self._unmatched([image])
        return list(self._sources.values())[place]

    def _unmatched(self, images: Sequence[str]) -> InputError:
        return InputError(
            f"No annotations go by the name of {listing(images, 3)}. There are some for "
            f"{listing(self._sources, 3)}. Name each file as its image is named."
        )

    def _in_pixels(self, cells: pd.DataFrame, image: str) -> tuple[Doubles, Doubles]:
        x, y = (cells[axis].to_numpy(float) for axis in "xy")
        corner = xr.Dataset({"x": x.min(), "y": y.min()}, attrs=frame_of_cells(cells.attrs))
        try:
            return conversion_to_pixels(corner, Placement(**for_image(self._placing, image)))(x, y)
        except InputError as error:
            if self._flags is not None:
                raise error.renamed(**self._flags) from error
            raise InputError(f"{error.template} These are options of read_annotations.") from error


class _Niches(Regions):
    def __init__(self, result: xr.Dataset) -> None:
        require_method(result, "niches")
        self._names = list(map(str, result["niche"].values))
        self._images = list(map(str, result["each_image"].values))
        self._x, self._y, self._image, self._niche = (
            result[f"cell_{part}"].values for part in ("x", "y", "image", "niche")
        )
        self.description = counted(len(self._names), "niche")

    def of(self, cells: pd.DataFrame, image_name: str) -> "pd.Series[str]":
        x, y = (cells[axis].to_numpy(self._x.dtype) for axis in "xy")
        # A lone image goes by any name, so its positions have the last word.
        named = _match([image_name], self._images)
        holders = named if named[0] >= 0 else self._image[(self._x == x[0]) & (self._y == y[0])]
        for image in np.unique(holders):
            rows = np.flatnonzero(self._image == image)
            # Of cells at one position, one that was listed twice has no niche.
            niches = pd.Series(self._niche[rows]).groupby(self._x[rows] + 1j * self._y[rows]).max()
            if ((places := niches.index.get_indexer(pd.Index(x + 1j * y))) >= 0).all():
                return _named(self._names, niches.to_numpy()[places], cells)
        raise InputError(
            "The niches were found in other cells than these, or in another unit of length. Find "
            "or assign niches for these cells, read in the same way."
        )

    def digest(self) -> str:
        arrays = self._x, self._y, self._image, self._niche
        return _hashed(json.dumps(self._names).encode(), *(array.tobytes() for array in arrays))


def _is_geojson(given: object) -> bool:
    if isinstance(given, list):
        return bool(given) and all(map(_is_geojson, given))
    return isinstance(given, Mapping) and bool({"features", "geometry", "coordinates"} & set(given))


def _files_in(location: str | PathLike[str]) -> dict[str, Path]:
    """The GeoJSON files in a folder and below it, by name without their suffix."""
    folder, files = Path(location).expanduser(), {}
    for path in sorted(folder.rglob("*")) if str(location) and folder.is_dir() else ():
        if _GEOJSON.search(path.name) and not path.name.startswith("."):
            if (name := _GEOJSON.sub("", path.relative_to(folder).as_posix())) in files:
                raise InputError(f"Two files in {folder} hold annotations for {name!r}. Keep one.")
            files[name] = path
    return files


def _slide_of(image: str) -> str:
    """Fields that were cut from a slide keep its coordinates, and so its annotations."""
    return re.sub(r" field \d+$", "", image)


def _match(images: Sequence[str], known: Sequence[str]) -> Integers:
    """QuPath's name for an image ends as the picture's file does, which scripts often take off."""
    own, theirs = pd.Series(images, dtype=object), pd.Series(known, dtype=object)
    bare = [names.str.replace(_PICTURE, "", regex=True) for names in (own, theirs)]
    guesses = match_ids(*(names.mask(names.duplicated(keep=False), "") for names in bare))
    places = match_ids(own, theirs)
    return np.where(places < 0, guesses, places)


def _innermost(outlines: Sequence[Outline], x: Doubles, y: Doubles) -> Integers:
    """For each point, the last of the outlines that holds it, or −1."""
    import shapely

    places, order = np.full(len(x), -1), np.argsort(x)
    along = x[order]
    for place, (_, polygon) in enumerate(outlines):
        left, top, right, bottom = polygon.bounds
        rows = order[along.searchsorted(left) : along.searchsorted(right, "right")]
        rows = rows[(top <= y[rows]) & (y[rows] <= bottom)]
        shapely.prepare(polygon)
        places[rows[shapely.intersects_xy(polygon, x[rows], y[rows])]] = place
    return places


def _require_filled(outlines: Sequence[Outline], x: Doubles, y: Doubles, inside: int) -> None:
    """Refuse annotations that miss the cells. A small one on a large slide rightly holds few."""
    area, extent = sum(one.polygon.area for one in outlines), np.ptp(x) * np.ptp(y)
    room = len(x) * (area / extent if area < extent else 1)
    if inside >= max(min(_FEWEST_INSIDE, len(x) / 2), _LEAST_FILLED * room):
        return
    bounds = np.array([one.polygon.bounds for one in outlines])
    (left, top), (right, bottom) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    raise InputError(
        f"Only {inside:,} of {len(x):,} cells lie in an annotation. In pixels, the cells span x "
        f"{x.min():.0f} to {x.max():.0f} and y {y.min():.0f} to {y.max():.0f}, and the annotations "
        f"x {left:.0f} to {right:.0f} and y {top:.0f} to {bottom:.0f}. Check that both are of one "
        f"image, and check the cells' unit and {Option('pixel_size'):name}."
    )


def _named(names: Sequence[str | None], places: Integers, cells: pd.DataFrame) -> "pd.Series[str]":
    choices = np.array([np.nan if name is None else name for name in (*names, None)], dtype=object)
    return pd.Series(choices[places], index=cells.index, dtype=str)


def _hashed(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
