"""Tables from a neighbours result."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from terrazzo.errors import InputError, Option, counted, listing, require_positive
from terrazzo.io.results import require_method
from terrazzo.neighbours.settings import MIN_CLASS_CELLS, WHOLE_IMAGE

NO_PAIR = "no pair was found, so only the upper bound counts"
_ENRICHMENT = {"enrichment": "enrichment", "low": "enrichment_low", "high": "enrichment_high"}
_COUNTS = {"observed": "observed", "expected": "expected"}
_SHARES = "near_share", "near_share_shuffled"


def summary(
    result: xr.Dataset, *, radius: float | None = None, region: str | None = None
) -> pd.DataFrame:
    """A row for each image and ordered pair of classes. Each blank has its reason in `note`.

    `enrichment` is the log of the pairs observed over those expected from shuffled labels, so 0 is
    chance; `low` and `high` are its 95% interval. `nearest` is the median distance from a cell of
    `class_a` to the nearest of `class_b`. `near_share` is the share that have one within the main
    radius, and is blank at any other.

    Args:
        result: From `terrazzo.neighbours.measure`.
        radius: One of the result's radii, to three digits. By default, the main one.
        region: One of the regions of `within`, for its own figures. By default they are pooled.
    """
    require_method(result, "neighbours")
    place = _place_of(result, radius)
    at_main, chosen = place == _place_of(result, None), result.isel(radius=[place])
    if region is not None:
        chosen = _one_region(chosen, str(region), at_main=at_main)
    nearest = {name: name for name in ("nearest", "nearest_shuffled", *_SHARES)}
    table = _table(chosen, _ENRICHMENT | nearest | _COUNTS, region)
    return table if at_main else table.assign(**dict.fromkeys(_SHARES, np.nan))


def curves(result: xr.Dataset, *, pair: tuple[str, str] | None = None) -> pd.DataFrame:
    """The enrichment over distance: a row for each image, radius and pair.

    Args:
        result: From `terrazzo.neighbours.measure`.
        pair: Two classes, in order, for their rows alone.
    """
    require_method(result, "neighbours")
    if pair is not None:
        classes, names = list(map(str, result["cell_class"].values)), list(map(str, pair))
        if isinstance(pair, str) or len(names) != 2 or not set(names) <= set(classes):
            raise InputError(
                f"{Option('pair'):name} takes two of {listing(classes)}, not {pair!r}."
            )
        result = result.isel(
            pair=[classes.index(names[0]) * len(classes) + classes.index(names[1])]
        )
    return _table(result, _ENRICHMENT | _COUNTS, None)


def at_main_radius(result: xr.Dataset, region: str | None = None) -> xr.Dataset:
    """The variables at the main radius: of the pooled regions, or of one."""
    chosen = result.isel(radius=_place_of(result, None))
    return chosen if region is None else _one_region(chosen, str(region), at_main=True)


def _place_of(result: xr.Dataset, radius: float | None) -> int:
    require_positive("radius", wanted := result.attrs["radius"] if radius is None else radius)
    gaps = np.abs(np.log((radii := result["radius"].values) / wanted))
    if gaps.min() > 0.005:
        raise InputError(
            f"This result has the radii {', '.join(f'{one:.4g}' for one in radii)}, and not "
            f"{wanted:g}. Measure again with {Option('radius', wanted)}."
        )
    return int(gaps.argmin())


def _one_region(result: xr.Dataset, region: str, *, at_main: bool) -> xr.Dataset:
    if "region" not in result.dims:
        raise InputError(f"This result has no regions. Measure again with {Option('within')}.")
    if region not in (names := list(map(str, result["region"].values))):
        raise InputError(f"There is no region {region!r}. There are {listing(names, 20)}.")
    if not at_main:
        raise InputError(
            f"A region's own figures are kept at the main radius, {result.attrs['radius']:.4g}. "
            f"Measure again with another {Option('radius'):name}."
        )
    own = result.isel(region=names.index(region), drop=True)
    twins = [name for name in map(str, own) if name.startswith("region_")]
    return own.assign({name.removeprefix("region_"): own[name] for name in twins})


def _table(result: xr.Dataset, columns: dict[str, str], region: str | None) -> pd.DataFrame:
    sizes = {dim: result.sizes[dim] for dim in ("image", "radius", "pair")}

    def flat(name: str, kind: Any = float) -> NDArray[Any]:
        return _spread(result[name].astype(kind), sizes).ravel()

    return pd.DataFrame(
        {
            "image": flat("image", object),
            "patient": flat("image_patient", object),
            "radius": flat("radius"),
            "class_a": flat("class_a", object),
            "class_b": flat("class_b", object),
            **{column: flat(name) for column, name in columns.items()},
            "estimable": np.isfinite(flat("enrichment")),
            "note": _notes(result, sizes, region).ravel(),
        }
    )


def _notes(result: xr.Dataset, sizes: dict[str, int], region: str | None) -> NDArray[np.object_]:
    """(image, radius, pair). Of several reasons, the last that is set here stands."""

    def spread(name: str) -> NDArray[Any]:
        return _spread(result[name], sizes)

    regions = region is not None or "region" in result.dims
    where = "the region" if region is not None else "the regions" if regions else "the image"
    notes, blank = np.full(tuple(sizes.values()), "", object), np.isnan(spread("enrichment"))
    notes[np.isnan(spread("nearest"))] = "too few of these cells share a region for a distance"
    notes[spread("observed") == 0] = NO_PAIR
    notes[blank] = "shuffling cannot change the count of these pairs"
    notes[blank & (spread("expected") == 0)] = "the classes have no neighbours in a shared region"
    notes[spread("pair_share") == 0] = "no two cells lie within the radius"
    notes[spread("pair_share") > WHOLE_IMAGE] = f"the radius takes in the whole of {where}"
    classes, counts = result["cell_class"].values, result["cells_used"].values
    rare = np.full(counts.shape, "", object)
    for image, place in np.argwhere(counts < MIN_CLASS_CELLS):
        count, name = int(counts[image, place]), classes[place]
        few = f"{name} has only {counted(count, 'cell')}" + f" in {where}" * regions
        rare[image, place] = few if count else f"{name} is missing from {where}"
    for side in "class_b", "class_a":
        places = pd.Index(classes).get_indexer(pd.Index(result[side].values))
        np.copyto(notes, rare[:, None, places], where=(counts < MIN_CLASS_CELLS)[:, None, places])
    for image in np.flatnonzero(~result["measured"].values):
        reason = result["reason"].values[image]
        notes[image] = f"the image was skipped: {reason}" if reason else "not measured yet"
    return notes


def _spread(values: xr.DataArray, sizes: dict[str, int]) -> NDArray[Any]:
    return np.asarray(values.variable.set_dims(sizes))  # type: ignore[no-untyped-call]
