"""What the heatmap of pairs holds: which classes, and each measure against each outcome."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort.feature_tables import OF_PAIRS, Features
from terrazzo.cohort.overview import MEDIAN, Tests, quartiles
from terrazzo.cohort.text_tables import Row, effect_text, ranked
from terrazzo.cohort.units import design_of, units_of
from terrazzo.digits import signed
from terrazzo.errors import counted
from terrazzo.outcomes.features import ALPHA
from terrazzo.outcomes.wording import p_phrase
from terrazzo.plots.cohort.tissues import MAX_IMAGES
from terrazzo.plots.matrix import MAX_CLASSES, colour_limit, squares
from terrazzo.plots.style import literal, scale_title
from terrazzo.potts.wording import REGION_NAMES

_MAX_NUMBERS = 1_200_000  # that the browser is sent of patients and images, over all pairs
_FEWEST_CLASSES = 6
_NAMES = {"enrichment": "Enrichment", "nearest": "Nearest distance", "theta": "θ"}
_SENSES = {  # of a lower value, and of a higher
    "enrichment": ("further apart", "closer"),
    "nearest": ("closer", "further apart"),
    "theta": ("mix less", "mix more"),
}


def measure_title(measure: str, region: str) -> str:
    return _NAMES[measure] + f", {REGION_NAMES[region]}" * (region != "whole")


def chosen_classes(study: xr.Dataset, tests: Tests, pair: tuple[str, str]) -> list[str]:
    """All the classes; or of too many, the pair's, those of the findings, and the commonest."""
    names = list(map(str, study["cell_class"].values))
    each = study.sizes["patient"] * (1 + 4 * ("time" in study))
    each += min(study.sizes["image"], MAX_IMAGES)
    room = int(np.clip(np.sqrt(_MAX_NUMBERS / (2 * each)), _FEWEST_CLASSES, MAX_CLASSES))
    wanted = [*pair]
    for table in tests.values():
        found = table[table["measure"].isin(OF_PAIRS) & (table["named"] | (table["q"] < ALPHA))]
        wanted += ranked(found)[["class_a", "class_b"]].to_numpy().ravel()[:room].tolist()
    wanted += [names[at] for at in np.argsort(-study["cells"].values.sum(axis=0), kind="stable")]
    kept = set(list(dict.fromkeys(wanted))[:room])
    return [name for name in names if name in kept]


def of_classes(study: xr.Dataset, classes: list[str]) -> xr.Dataset:
    """Leave out the pairs of other classes."""
    kept = {
        f"{part}pair": np.isin(study[f"{part}class_a"], classes)
        & np.isin(study[f"{part}class_b"], classes)
        for part in ("", "neighbours_")
        if f"{part}pair" in study.dims and len(classes) < study.sizes["cell_class"]
    }
    return study.isel(kept)


def places_of(names: pd.DataFrame, classes: list[str], measure: str) -> tuple[Any, Any]:
    """Each feature's row and column. One without a direction lies under the diagonal."""
    first, second = (
        pd.Index(classes).get_indexer(pd.Index(names[side])) for side in ("class_a", "class_b")
    )
    if measure == "nearest":
        return first, second
    return np.maximum(first, second), np.minimum(first, second)


def layers(
    study: xr.Dataset, tests: Tests, measure: str, found: Features, classes: list[str]
) -> dict[str, dict[str, Any]]:
    """By outcome: a heatmap's squares, its limit, its words, and the square to open on."""
    region, title = str(found.names["region"].iloc[0]), _NAMES[measure]
    key, (lower, higher) = ["class_a", "class_b"], _SENSES[measure]
    made = {}
    for against, table in tests.items():
        rows = table[(table["measure"] == measure) & (table["region"] == region)]
        if rows.empty:
            continue
        rows = found.names[key].merge(rows, on=key, how="left")
        details = [test_text(row) for row in rows.to_dict("records")]
        if against == "groups":
            scale = _between_groups(study, measure)
        else:
            noun = {"enrichment": "closeness", "nearest": "distance", "theta": "mixing"}[measure]
            scale = (
                f"Log hazard ratio for one sd. More {noun} goes with "
                "longer survival (blue), or shorter (red)"
            )
        effects, q = rows["effect"].where(rows["p"].notna()).to_numpy(float), rows["q"].to_numpy()
        made[against] = _layer(found, classes, measure, effects, q, details, scale)
    (low, median, high), counts = quartiles(found.values), np.isfinite(found.values).sum(axis=1)
    details = [
        f"Median {signed(middle)}, middle half {signed(start)} to {signed(end)}; "
        f"{counted(int(count), 'patient')}."
        if count
        else "No patient has an estimate."
        for start, middle, end, count in zip(low, median, high, counts, strict=True)
    ]
    sense = f"Blue: {lower} than by chance. Red: {higher}"
    scale = f"{title} in the median patient\n" + (
        "Blue: keep apart. Red: mix" if measure == "theta" else sense
    )
    made[MEDIAN] = _layer(found, classes, measure, median, np.nan * median, details, scale)
    return made


def test_text(row: Row) -> str:
    """A row of `compare` or `hazards`, in a line."""
    if np.isnan(row["p"]):
        return f"Not tested. {row['note']}".strip()
    effect, interval = effect_text(row)
    size = f"{row['direction']}: {effect}"
    size = f"Hazard ratio {effect} for one sd" if "hazard_ratio" in row else size
    sure = f"{p_phrase(row['p'])}, q{p_phrase(row['q'])[1:]}"
    if row["named"]:
        sure = f"{p_phrase(row['p'])}, tested alone since it was named beforehand"
    return f"{size} (95% interval {interval}); {sure}. {row['note']}".strip()


def _between_groups(study: xr.Dataset, measure: str) -> str:
    design, (lower, higher) = design_of(study, units_of(study, "group")), _SENSES[measure]
    names = design.levels
    others = [name for at, name in enumerate(names) if at != design.reference]
    if design.is_trend:
        way, where = f"for each step from {names[0]}", f"towards {names[-1]}"
    elif len(others) == 1:
        way, where = f"{others[0]} − {names[design.reference]}", f"in {others[0]}"
    else:
        way, where = f"the furthest group − {names[design.reference]}", "in that group"
    return f"{_NAMES[measure]}, {way}\nBlue: {lower} {where}. Red: {higher}"


def _layer(
    found: Features,
    classes: list[str],
    measure: str,
    effects: Any,
    q: Any,
    details: list[str],
    scale: str,
) -> dict[str, Any]:
    features = np.full((len(classes),) * 2, -1, np.int16)
    features[places_of(found.names, classes, measure)] = np.arange(len(effects))
    drawn, limit = features >= 0, colour_limit(effects)
    data = squares(
        classes,
        effects[features],
        limit=limit,
        marked=q[features] < ALPHA,
        details=np.array(details, object)[features],
        drawn=drawn,
    )
    own, link = features[drawn], " → " if measure == "nearest" else " | "
    names = found.names["class_a"] + link + found.names["class_b"]
    data |= {"feature": own, "pair": names.to_numpy()[own].tolist()}
    first = np.lexsort((-np.nan_to_num(np.abs(effects[own])), q[own]))[0]
    return {
        "squares": data,
        "limit": limit,
        "scale": literal(scale_title(scale)),
        "first": int(first),
    }
