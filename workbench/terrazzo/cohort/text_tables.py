"""A cohort's tables as text for people, in a report or a terminal."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import HOT_SPOT_CELLS, measured
from terrazzo.cohort.summaries import class_pairs, ranked_pairs
from terrazzo.cohort.units import units_of
from terrazzo.digits import signed, signed_end
from terrazzo.outcomes.wording import p_text, ratio_text
from terrazzo.potts.wording import REGION_NAMES

Row = Mapping[Hashable, Any]
MEASURE_NAMES = {
    "share": "share",
    "enrichment": "enrichment",
    "nearest": "nearest distance",
    "niche": "niche",
    "hot_spots": "hot spots",
    "theta": "θ",
}
_SHARES = "share", "niche"
_BRIEF_ROWS = 10


def value_text(value: float, measure: str, *, difference: bool = False) -> str:
    """A feature's value, or a difference of two. Shares are in per cent."""
    if not np.isfinite(value):
        return ""
    if measure == "hot_spots" and not difference:
        return f"{value:.2f}"
    if measure not in _SHARES:
        return signed_end(value) if difference else signed(value)
    decimals = 1 if abs(value) >= 0.01 or value == 0 else 2 if abs(value) >= 0.001 else 3
    return f"{signed_end(100 * value, decimals)}%" if difference else f"{value:z.{decimals}%}"


def effect_text(row: Row) -> tuple[str, str]:
    """The effect in a row of `compare`, or the ratio in a row of `hazards`; and its interval."""
    if np.isnan(row["p"]):
        return "", ""
    if "hazard_ratio" in row:
        middle, low, high = (ratio_text(row[name]) for name in ("hazard_ratio", "low", "high"))
    else:
        middle, low, high = (
            value_text(row[name], row["measure"], difference=True)
            for name in ("effect", "low", "high")
        )
    return middle, f"{low} to {high}"


def hot_spot_unit(feature: str) -> str:
    return "% of the tissue" if feature.endswith("area") else f"in {HOT_SPOT_CELLS:,} cells"


def feature_text(row: Row) -> str:
    """The feature of a row of `compare` or `hazards`, as a label."""
    if row["measure"] == "hot_spots":
        return f"{row['feature']}, {hot_spot_unit(row['feature'])}"
    if not row["class_a"]:
        return str(row["feature"])
    link = " → " if row["measure"] == "nearest" else " | "
    where = f", {REGION_NAMES[row['region']]}" * (row["region"] != "whole")
    return f"{row['class_a']}{link}{row['class_b']}{where}"


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Tests from the clearest, after those of a pair that was named beforehand."""
    return table.sort_values(["named", "q", "p"], ascending=[False, True, True], kind="stable")


def hazard_text(table: pd.DataFrame, *, brief: bool = False) -> pd.DataFrame:
    """The table of `hazards`, from the smallest q. `brief` keeps what a terminal has room for."""
    rows = []
    for row in _shown(table, brief):
        more = {"PH p": p_text(row["proportional_p"]), "Patients": row["patients"]}
        rows.append(_line(row, "Hazard ratio for one sd", {}, {} if brief else more))
    return pd.DataFrame(rows)


def group_text(table: pd.DataFrame, *, brief: bool = False) -> pd.DataFrame:
    """The table of `compare`, from the smallest q. `brief` keeps what a terminal has room for."""
    groups = [name[7:-1] for name in table.columns if name.startswith("median[")]
    directions = table["direction"][table["direction"] != ""].unique()
    rows = []
    for row in _shown(table, brief):
        before, after = {}, {}
        if not brief:
            for name in groups:
                count, median = row[f"patients[{name}]"], row[f"median[{name}]"]
                text = f"{value_text(median, row['measure'])}\N{NO-BREAK SPACE}({count})"
                before[f"{name}: median (patients)"] = text if count else ""
            after["AUC"] = "" if np.isnan(row["auc"]) else f"{row['auc']:.2f}"
        if len(directions) > 1:
            before["Direction"] = row["direction"]
        head = f"Effect, {directions[0]}" if len(directions) == 1 else "Effect"
        rows.append(_line(row, head, before, after))
    return pd.DataFrame(rows)


def _shown(table: pd.DataFrame, brief: bool) -> list[dict[Hashable, Any]]:
    return ranked(table).head(_BRIEF_ROWS if brief else len(table)).to_dict("records")


def _line(row: Row, head: str, before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    effect, interval = effect_text(row)
    return {
        "Measure": MEASURE_NAMES[row["measure"]],
        "Feature": feature_text(row),
        **before,
        head: effect,
        "95% interval": interval,
        "p": p_text(row["p"]),
        "q": p_text(row["q"]),
        **after,
        "Note": f"{'Named beforehand.' * row['named']} {row['note']}".strip(),
    }


def interaction_text(study: xr.Dataset, measure: str | None = None) -> pd.DataFrame:
    """The spread of a measure's features: θ over the images, and the others over the patients.

    The default is θ; or, in a study without it, enrichment, or else the classes' shares.
    """
    if measure is None and not parts.has(study, "theta"):
        measure = "enrichment" if parts.has(study, "neighbours") else "share"
    if measure in (None, "theta"):
        return _theta_text(study)
    table = spread_table(study, str(measure)).sort_values("median", ascending=False, kind="stable")
    rows = []
    for row in table.to_dict("records"):
        low, median, high = (
            value_text(row[one], str(measure)) for one in ("low", "median", "high")
        )
        rows.append([feature_text(row), median, f"{low} to {high}", row["patients"]])
    first = {"share": "Class", "niche": "Niche", "hot_spots": "Feature"}.get(
        str(measure), "Classes"
    )
    middle = f"Median {'share' if measure in _SHARES else MEASURE_NAMES[str(measure)]}"
    return pd.DataFrame(rows, columns=[first, middle, "Middle half", "Patients"])


def spread_table(
    study: xr.Dataset, measure: str, regions: Sequence[str] = ("whole",)
) -> pd.DataFrame:
    """The features that some patient has, with their quartiles: low, median and high."""
    found = measured(study, measure, units_of(study, "patient"), regions)
    values = pd.DataFrame(found.values.T)
    low, median, high = values.quantile([0.25, 0.5, 0.75]).to_numpy()
    table = found.names.assign(measure=measure, low=low, median=median, high=high)
    return table.assign(patients=values.count().to_numpy()).query("patients > 0")


def _theta_text(study: xr.Dataset) -> pd.DataFrame:
    rows, pairs = [], class_pairs(study)
    for pair in ranked_pairs(study):
        for index, region in list(enumerate(study["region"].values))[::-1]:
            theta = study["theta"].values[:, index, pair]
            if (known := theta[np.isfinite(theta)]).size:
                low, median, high = map(signed, np.quantile(known, [0.25, 0.5, 0.75]))
                names = " | ".join(pairs[pair])
                rows.append([names, REGION_NAMES[region], median, f"{low} to {high}", known.size])
    return pd.DataFrame(rows, columns=["Classes", "Region", "Median θ", "Middle half", "Images"])


def skipped_text(study: xr.Dataset) -> pd.DataFrame:
    """The images that were skipped, and why."""
    table = pd.DataFrame(
        {
            "Image": study["image"].values,
            "Patient": study["image_patient"].values,
            "Reason": study["reason"].values,
        }
    )
    return table.iloc[np.flatnonzero(study["state"].values == "skipped")]
