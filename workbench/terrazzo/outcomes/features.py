"""Test many features of the patients against their survival or their groups, one at a time.

The table has a row a patient, with patient, the features, and time and event or group. At the
level "image" it has a row an image, and may give each feature's uncertainty as `<column>_sd`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option
from terrazzo.outcomes.regression import NO_FINITE_ESTIMATE, survival
from terrazzo.outcomes.settings import Level

MIN_PATIENTS = 10  # with a feature, for its Cox regression
MIN_GROUP = 3
_HAZARD_COLUMNS = "coef se hazard_ratio low high p p_adjusted proportional_p patients events note"


class Feature(NamedTuple):
    column: str
    noun: str  # what notes and errors call it
    adjusted_for: Sequence[str] = ()  # the other columns of its regression


def hazards(table: pd.DataFrame, features: Sequence[Feature], level: Level) -> pd.DataFrame:
    """A row for each feature, from its `hazard_model`. One that has none says why in its note."""
    rows = [_hazard(table, feature, level) for feature in features]
    tests = pd.DataFrame(rows, columns=_HAZARD_COLUMNS.split())
    return tests.assign(p_adjusted=holm(tests["p"]))


def hazard_model(table: pd.DataFrame, feature: Feature, level: Level) -> pd.DataFrame:
    """Regress survival on one feature, and on what it is adjusted for."""
    terms = [feature.column, *feature.adjusted_for]
    used = {"patient", "time", "event", *terms, *(f"{term}_sd" for term in terms)}
    table = table.loc[:, table.columns.isin(used)]
    complete = table.dropna(subset=["time", "event", *terms])
    if (count := complete["patient"].nunique()) < MIN_PATIENTS:
        raise InputError(
            f"Too few patients have this {feature.noun} and an outcome ({count} of the "
            f"{MIN_PATIENTS} needed)."
        )
    # One share follows from another where there are only two, and a level of a covariate may be
    # absent among the patients who have this feature.
    terms = _independent(complete.groupby("patient")[terms].mean())
    if feature.column not in terms:
        raise InputError(f"This {feature.noun} is the same for every patient.")
    return survival(table, time="time", event="event", terms=terms, level=level)


def halves(table: pd.DataFrame, feature: Feature) -> pd.DataFrame:
    """Group the patients at a feature's median, as a table for `kaplan_meier` and `log_rank`."""
    table = table[["patient", "time", "event", feature.column]].dropna()
    upper = (table[feature.column] > table[feature.column].median()).to_numpy(int)
    names = pd.Index([f"lower {feature.noun}", f"higher {feature.noun}"])
    return table.assign(group=pd.Categorical.from_codes(upper, names))


def compare(table: pd.DataFrame, features: Sequence[Feature]) -> pd.DataFrame:
    """A row for each feature, which compares it between the patients' groups by ranks."""
    groups = table["group"]
    members = {name: (groups == name).to_numpy() for name in sorted(groups.dropna().unique())}
    rows = []
    for feature in features:
        values = table[feature.column].to_numpy()
        known = np.isfinite(values)
        rows.append(_rank_test({name: values[own & known] for name, own in members.items()}))
    tests = pd.DataFrame(rows)
    return tests.assign(p_adjusted=holm(tests["p"]))


def holm(p: pd.Series) -> pd.Series:
    """Correct p-values, so that the chance of any false finding among them is held."""
    ranked = p.dropna().sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _hazard(table: pd.DataFrame, feature: Feature, level: Level) -> dict[Any, Any]:
    try:
        model = hazard_model(table, feature, level)
    except InputError as error:
        count = table["patient"][table[feature.column].notna()].nunique()
        return {"patients": count, "note": error.worded(Option.in_words)}
    row, counts = model.iloc[0].to_dict(), model.attrs
    remarks = [note for note in counts["notes"] if not note.startswith("Left out")]
    if np.isnan(row["coef"]):  # what is wrong with the other terms is then beside the point
        remarks = [f"{feature.noun} has {NO_FINITE_ESTIMATE}."]
    remarks += ["The effect may change with time."] * bool(row["proportional_p"] < 0.05)
    return {**row, **counts, "note": " ".join(remarks)}


def _independent(table: pd.DataFrame) -> list[str]:
    """The columns that add something to those before them."""
    kept: list[str] = []
    scaled = (table - table.mean()) / table.abs().max().replace(0, 1)
    for name in table.columns:
        if np.linalg.matrix_rank(scaled[[*kept, name]].to_numpy(), tol=1e-8) > len(kept):
            kept.append(name)
    return kept


def _rank_test(samples: dict[str, np.ndarray]) -> dict[str, Any]:
    from scipy import stats

    row: dict[str, Any] = {}
    for name, sample in samples.items():
        row[f"patients[{name}]"] = sample.size
        row[f"median[{name}]"] = np.median(sample) if sample.size else np.nan
    large = [sample for sample in samples.values() if sample.size >= MIN_GROUP]
    row |= {"auc": np.nan, "p": np.nan, "p_adjusted": np.nan, "note": ""}
    if len(large) < max(len(samples), 2):
        row["note"] = f"Groups with fewer than {MIN_GROUP} patients are not tested."
    if len(large) == 2:
        test = stats.mannwhitneyu(large[1], large[0])
        area = test.statistic / (large[0].size * large[1].size)
        row |= {"auc": area if len(samples) == 2 else np.nan, "p": test.pvalue}
    elif len(large) > 2:
        row["p"] = stats.kruskal(*large).pvalue
    return row
