"""Each measure of a study as features of its patients: the values that are tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.measures import as_study
from terrazzo.cohort.summaries import find_region, own_theta
from terrazzo.cohort.units import Units, units_of
from terrazzo.errors import InputError, Option, listing, require_choice
from terrazzo.neighbours.settings import WHOLE_IMAGE
from terrazzo.outcomes.pooling import log_ratios, pool
from terrazzo.outcomes.settings import Level
from terrazzo.scan import hot_spots
from terrazzo_kernels.arrays import Doubles, Integers, Mask

# The tested measures, and the part of a study that each comes from.
PARTS = {
    "share": "shares",
    "enrichment": "neighbours",
    "nearest": "neighbours",
    "niche": "niches",
    "hot_spots": "hot_spots",
    "theta": "theta",
}
OF_PAIRS = "enrichment", "nearest", "theta"
# These are reported as they are, and a second test says whether their classes' shares explain them.
BESIDE_SHARES = "niche", "hot_spots"
HOT_SPOT_CELLS = 10_000  # a count of hot spots is for this many cells
MIN_CELLS = 10  # of each class of a pair, in a patient
_MARKERS = 3  # classes of a niche


@dataclass(frozen=True)
class Features:
    """One measure. Its arrays are (feature, row)."""

    names: pd.DataFrame  # feature, region, class_a, class_b
    values: Doubles
    classes: Integers  # (feature, any): those whose shares might explain it; −1 for none
    by_area: Doubles | None = None  # the values against the other baseline

    def of(self, kept: Mask) -> "Features":
        by_area = None if self.by_area is None else self.by_area[kept]
        names = self.names[kept].reset_index(drop=True)
        return Features(names, self.values[kept], self.classes[kept], by_area)


def measures_of(study: xr.Dataset) -> list[str]:
    """The measures that have numbers to test."""
    return [measure for measure, part in PARTS.items() if parts.has(study, part)]


def features(
    study: xr.Dataset, measure: str, by: Level = "patient", region: str = "whole"
) -> pd.DataFrame:
    """The values that `compare` and `hazards` test, with a column for each of their `feature`.

    Args:
        study: A cohort's result, or a neighbours or a niches result.
        measure: "share", "enrichment", "nearest", "niche", "hot_spots" or "theta".
        by: "patient" pools each patient's images, apart for each group that it is in. "image"
            gives a row an image. The first columns are patient, any image, and any group.
        region: Which θ.
    """
    study = as_study(study)
    require_choice("by", by, Level)
    require_choice("measure", measure, PARTS)
    parts.require(study, PARTS[measure])
    units = units_of(study, "group" if by == "patient" else by)
    found = measured(study, measure, units, [region])
    table = pd.DataFrame(found.values.T, columns=found.names["feature"].tolist())
    return pd.concat([units.labels, table], axis=1)


def distance_curves(study: xr.Dataset, pair: Sequence[str]) -> pd.DataFrame:
    """A pair's enrichment at each radius, pooled as in the tests.

    Args:
        study: A result that has neighbours.
        pair: Two classes.

    Returns:
        The columns patient, group, radius and enrichment. The group may be missing.
    """
    study = as_study(study)
    near, units = parts.result_of(study, "neighbours"), units_of(study, "group")
    classes = pd.Index(study["cell_class"].values).get_indexer(pd.Index(named_pair(study, pair)))
    place = np.flatnonzero((_pair_classes(near) == np.sort(classes)).all(axis=1))[0]
    own = near[["observed", "expected", "pair_share"]].isel(pair=place)
    observed, expected = own["observed"].values, _expected(own)
    enough = (units.total(study["cells"].values[:, classes]) >= MIN_CELLS).all(axis=0)
    values, radii = _pooled_counts(units, observed, expected, enough), near["radius"].values
    rows = units.labels.reindex(columns=["patient", "group"])
    rows = rows.loc[rows.index.repeat(radii.size)].reset_index(drop=True)
    return rows.assign(radius=np.tile(radii, len(units.patients)), enrichment=values.T.ravel())


def named_pair(study: xr.Dataset, pair: Sequence[str] | int) -> tuple[str, str]:
    """Check two classes. One text may hold both, with `|` or a comma; a number is a pair of θ."""
    if isinstance(pair, int | np.integer):
        return str(study["class_a"].values[pair]), str(study["class_b"].values[pair])
    classes = list(map(str, study["cell_class"].values))
    names = [pair] if isinstance(pair, str) else list(map(str, pair))
    options = [names]
    if len(names) == 1:
        cuts = (at for at, sign in enumerate(names[0]) if sign in "|,")
        options = [[names[0][:at].strip(), names[0][at + 1 :].strip()] for at in cuts]
    for option in options:
        if len(option) == 2 and set(option) <= set(classes):
            return option[0], option[1]
    unknown = [name for option in options[:1] for name in option if name not in classes]
    guesses = [guess for name in unknown for guess in get_close_matches(name, classes, 1)]
    raise InputError(
        f"{Option('pair'):name} ({listing(names)}) is not two of the classes "
        f"{listing(classes, 32)}." + f" Did you mean {listing(guesses)}?" * bool(guesses)
    )


def is_pair(names: pd.DataFrame, measure: str, pair: tuple[str, str]) -> Mask:
    """Mark a pair's features. Only a nearest distance has a direction."""
    first, second = names["class_a"].to_numpy(), names["class_b"].to_numpy()
    reverse = (first == pair[1]) & (second == pair[0]) & (measure != "nearest")
    return np.asarray(((first == pair[0]) & (second == pair[1]) | reverse) & (measure in OF_PAIRS))


def class_shares(study: xr.Dataset, units: Units) -> Doubles:
    """(class, row)"""
    counts = units.total(study["cells"].values)
    return counts / np.where((total := counts.sum(axis=0)) > 0, total, np.nan)


def measured(study: xr.Dataset, measure: str, units: Units, regions: Sequence[str]) -> Features:
    """One measure's features, pooled into these rows. Only θ has `regions`."""
    if measure == "share":
        return _plain(study["cell_class"].values, class_shares(study, units))
    if measure == "theta":
        return _theta(study, units, regions)
    own = {"enrichment": _enrichment, "nearest": _nearest, "niche": _niches, "hot_spots": _hot}
    return own[measure](parts.result_of(study, PARTS[measure]), units)


def _plain(names: np.ndarray, values: Doubles) -> Features:
    table = pd.DataFrame({"feature": list(map(str, names))})
    table = table.assign(region="whole", class_a="", class_b="")
    return Features(table, values, np.empty((len(table), 0), np.int64))


def _pair_classes(result: xr.Dataset) -> Integers:
    classes = pd.Index(result["cell_class"].values)
    sides = [classes.get_indexer(pd.Index(result[side].values)) for side in ("class_a", "class_b")]
    return np.column_stack(sides)


def _of_pairs(result: xr.Dataset, classes: Integers, values: Doubles) -> Features:
    first, second = result["cell_class"].values.astype(object)[classes].T
    names = {"feature": first + "|" + second, "region": "whole", "class_a": first}
    return Features(pd.DataFrame(names).assign(class_b=second), values, classes)


def is_too_wide(near: xr.Dataset) -> xr.DataArray:
    """Where the radius takes in the whole image, so that its counts of pairs tell nothing."""
    return near["pair_share"] > WHOLE_IMAGE


def _expected(near: xr.Dataset) -> Doubles:
    return near["expected"].where(~is_too_wide(near)).values.astype(float)


def _pooled_counts(units: Units, observed: Doubles, expected: Doubles, enough: Mask) -> Doubles:
    known = np.isfinite(observed) & np.isfinite(expected)
    observed, expected = (units.total(np.where(known, one, 0.0)) for one in (observed, expected))
    return log_ratios(np.where(enough, observed, np.nan), expected)


def _enrichment(near: xr.Dataset, units: Units) -> Features:
    main = near[["observed", "expected", "crowding", "pair_share"]].sel(
        radius=near.attrs["radius"], method="nearest"
    )
    classes = _pair_classes(near)
    kept = classes[:, 0] <= classes[:, 1]
    classes = classes[kept]
    observed, expected = main["observed"].values[:, kept].astype(float), _expected(main)[:, kept]
    enough = (units.total(near["cells_used"].values) >= MIN_CELLS)[classes].all(axis=1)
    by_area = expected * np.exp(-main["crowding"].values)[:, None]
    found = _of_pairs(near, classes, _pooled_counts(units, observed, expected, enough))
    by_area = _pooled_counts(units, observed, by_area, enough)
    return replace(found, classes=classes[:, :0], by_area=by_area)


def _nearest(near: xr.Dataset, units: Units) -> Features:
    classes = _pair_classes(near)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(near["nearest"].values.astype(float) / near["nearest_shuffled"].values)
    return _of_pairs(near, classes, units.mean(ratios, near["cells_used"].values[:, classes[:, 0]]))


def _niches(found: xr.Dataset, units: Units) -> Features:
    cells = found["cells"].values
    shares = units.mean(found["share"].values.astype(float), cells.sum(axis=1, keepdims=True))
    # A niche's own classes are those that do most to set its mix apart from the whole cohort's.
    mix = found["composition"].mean(["chain", "iteration"]).values
    overall = (cells.sum(axis=0) + 0.5) / cells.sum()
    marking = mix * np.log(np.maximum(mix, 1e-12) / overall)
    classes = np.argsort(-marking, axis=1, kind="stable")[:, :_MARKERS]
    marking = np.take_along_axis(marking, classes, axis=1)
    classes[:, 1:][marking[:, 1:] < np.maximum(0.1 * marking[:, :1], 0)] = -1
    return replace(_plain(found["niche"].values, shares), classes=classes)


def _hot(found: xr.Dataset, units: Units) -> Features:
    """Images differ in size, so counts are by cells, and areas are in per cent of the tissue's."""
    cells, tissue = found["cells"].values.sum(axis=1, keepdims=True), found["scanned_area"].values
    with np.errstate(invalid="ignore"):
        counts = units.mean(HOT_SPOT_CELLS * found["count"].values / cells, cells)
    areas = units.mean(100 * found["area"].values / tissue, np.nan_to_num(tissue))
    scanned = list(map(str, found["scanned_class"].values))
    names = np.array([f"{name} {what}" for what in ("count", "area") for name in scanned], object)
    classes = pd.Index(found["cell_class"].values).get_indexer(pd.Index(scanned * 2))
    return replace(_plain(names, np.vstack([counts, areas])), classes=classes[:, None])


def hot_spot_table(study: xr.Dataset) -> pd.DataFrame:
    """One row for each image and class of `hot_spots`: their count and area, and the best p.

    Areas are in the square of the cells' unit. An image that was not scanned has a reason.

    Args:
        study: The result of a cohort's fit with `hot_spots`.
    """
    return hot_spots.table(parts.result_of(study, "hot_spots"))


def _theta(study: xr.Dataset, units: Units, regions: Sequence[str]) -> Features:
    places, taken = [find_region(study, region) for region in regions], units.rows >= 0
    mean, sd = (
        values.reshape(taken.sum(), -1).T.astype(float)
        for values in own_theta(study, np.ix_(taken, places))
    )
    rows, count = units.rows[taken], len(units.patients)
    values = np.array([pool(*own, rows, count)[0] for own in zip(mean, sd, strict=True)])
    found = _of_pairs(study, np.tile(_pair_classes(study), (len(places), 1)), values)
    return replace(found, names=found.names.assign(region=np.repeat(regions, study.sizes["pair"])))
