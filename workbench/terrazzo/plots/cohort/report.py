"""What the report of a cohort says and shows."""

import pandas as pd
import xarray as xr
from bokeh.plotting import figure

from terrazzo import cohort
from terrazzo.cohort import wording
from terrazzo.cohort.summaries import Pair, find_pair, outcome_table, ranked_pairs
from terrazzo.errors import listing
from terrazzo.io.results import settings_of
from terrazzo.plots.cohort.outcomes import forest, groups, kaplan_meier
from terrazzo.plots.cohort.spread import pair_title
from terrazzo.plots.cohort.viewer import MAX_PAIRS, explorer
from terrazzo.plots.page import Page, Section
from terrazzo.potts.wording import SIGN


def page(study: xr.Dataset) -> Page:
    text = f"{SIGN} Click a dot or a tile to see that image."
    if study.sizes["pair"] > MAX_PAIRS:
        text += f" The tabs hold {MAX_PAIRS} pairs; summary.csv has them all."
    mixing = Section(
        "Which classes mix",
        text,
        [explorer(study, pairs=leading_pairs(study))],
        wording.interaction_text(study),
        columns=1,
    )
    return Page(
        title="How cell classes mix across a cohort",
        facts=wording.facts(study),
        findings=cohort.describe(study),
        sections=[*outcome_sections(study), mixing, *account_sections(study)],
        source="Hidden Potts mixture of Li et al., Biostatistics 20:565 (2019), fitted to each "
        "image at one spacing. A patient's images are pooled by a random-effects mean. Cox "
        "regression uses Efron's method for ties, and p-values are corrected by Holm's method.",
    )


def leading_pairs(study: xr.Dataset) -> list[int]:
    """The pair with the smallest p, if any is tested, and then those that most images have."""
    pairs = ranked_pairs(study).tolist()
    if "time" in study or "group" in study:
        tests = cohort.hazards(study) if "time" in study else cohort.compare(study)
        tests = tests[tests["measure"] == "theta"]
        if tests["p"].notna().any():
            pairs.insert(0, find_pair(study, _shown(tests, None, "")[0]))
    return list(dict.fromkeys(pairs))[:MAX_PAIRS]


def outcome_sections(study: xr.Dataset, pair: Pair = None, region: str = "whole") -> list[Section]:
    """Survival and groups. Without a pair, each draws the θ with the smallest p."""
    sections, settings = [], settings_of(study)
    if "time" in study:
        table = cohort.hazards(study)
        rows = {"patient": "one row a patient", "image": "image rows clustered by patient"}
        text = (
            f"{wording.events_sentence(study)} "
            f"One Cox regression for each θ, on {rows[settings['level']]}, adjusted for "
            f"{' and '.join(['the shares of its two classes', *settings['covariates']])}. A small "
            "PH p hints that the effect changes with time. The curves split the patients at the "
            "median of one θ; their test is neither adjusted nor corrected, so quote the table."
        )
        plots = [forest(table)] if table["p"].notna().any() else []
        plots += _curves(study, *_shown(table, pair, region))
        sections.append(Section("Survival", text, plots, _trimmed(wording.hazard_text(table))))
    if "group" in study:
        table, name = cohort.compare(study), settings["group"]
        shown, where = _shown(table, pair, region)
        plots = [groups(study, pair=shown, region=where)]
        if "time" in study and (study["time"].notnull() & (study["group"] != "")).any():
            title = f"Survival by {name}"
            plots.append(
                kaplan_meier(outcome_table(study), title=title, time_label=settings["time"])
            )
        text = (
            "Each patient counts once, and the groups are compared by ranks. AUC is the chance "
            "that a patient of the second group has the higher θ."
        )
        sections.append(
            Section(f"Groups by {name}", text, plots, _trimmed(wording.group_text(table)))
        )
    return sections


def account_sections(study: xr.Dataset) -> list[Section]:
    """What was left out, and what was assumed."""
    sections = []
    if len(skipped := wording.skipped_text(study)):
        sections.append(Section("Skipped images", "They take no part in any test.", table=skipped))
    notes = cohort.notes(study)
    unsettled = study["image"].values[(study["state"] == "fitted") & ~study["converged"]]
    if unsettled.size:
        notes.append(
            f"{unsettled.size:,} images did not converge ({listing(unsettled)}). They are kept, "
            "and weigh less where their chains disagree."
        )
    if notes:
        table = pd.DataFrame({"Note": notes})
        sections.append(Section("What was assumed or left out", "", table=table))
    return sections


def _shown(tests: pd.DataFrame, pair: Pair, region: str) -> tuple[Pair, str]:
    if pair is not None:
        return pair, region
    if (tests := tests[tests["measure"] == "theta"]).empty:
        return None, region
    best = tests.sort_values("p", kind="stable").iloc[0]
    return (best["class_a"], best["class_b"]), best["region"]


def _curves(study: xr.Dataset, pair: Pair, region: str) -> list[figure]:
    table = cohort.halves(study, pair=pair, region=region)
    if table["group"].nunique() < 2:
        return []
    title = pair_title(study, find_pair(study, pair)) + f", {region}" * (region != "whole")
    return [
        kaplan_meier(table, title=f"Survival by {title}", time_label=settings_of(study)["time"])
    ]


def _trimmed(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()]
