"""What the report of a cohort says and shows. The Cohort page lays out the same sections."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo import cohort
from terrazzo.cohort import parts, wording
from terrazzo.cohort.account import account
from terrazzo.cohort.findings import auc_meaning
from terrazzo.cohort.overview import Shown, Tests, checked, settled, tests_of
from terrazzo.cohort.patient_groups import PATIENT_GROUP, group_count, group_sentences
from terrazzo.cohort.summaries import class_pairs, outcome_table, ranked_pairs
from terrazzo.cohort.text_tables import ranked, spread_table
from terrazzo.errors import listing
from terrazzo.io.results import settings_of
from terrazzo.niches.wording import stability
from terrazzo.outcomes.features import ALPHA
from terrazzo.plots.cohort.layers import measure_title
from terrazzo.plots.cohort.outcomes import effects, kaplan_meier
from terrazzo.plots.cohort.pairs import PairExplorer
from terrazzo.plots.cohort.shares import shares
from terrazzo.plots.cohort.viewer import explorer
from terrazzo.plots.matrix import MAX_CLASSES
from terrazzo.plots.niches.maps import explorer as niche_explorer
from terrazzo.plots.niches.report import GUIDE as NICHE_GUIDE
from terrazzo.plots.page import Page, Section
from terrazzo.potts import settings as potts
from terrazzo.potts.wording import SIGN

_FEWEST_ROWS = 10
_THETA_PAIRS = 3
_HOT_SPOTS = (
    "A hot spot is a patch of any shape where a class's share stands out from that image's own "
    "patchiness, at p ≤ 0.05. hot_spots.csv has each image's count and area."
)
_SOURCES = {
    "neighbours": "Enrichment estimates the log of the pairs of cells within the radius, over "
    "their mean when the classes are shuffled. A nearest distance is compared with its shuffled "
    "value too.",
    "theta": "θ is from the hidden Potts mixture of Li et al., Biostatistics 20:565 (2019).",
}
_OF_THETA = {*potts.Settings.declared(), "tested"} - {"seed", "spacing", "within"}
_POOLING = (
    "A patient's images are pooled before any test. q is Benjamini and Hochberg's, within each "
    "measure."
)


def page(study: xr.Dataset, show: Mapping[str, Any] | None = None) -> Page:
    tests, facts = tests_of(study), wording.facts(study)
    shown = settled(study, tests, checked(study, show or {}))
    if show and shown and shown.pair:
        what = measure_title(str(shown.measure), shown.region)
        facts["Drawn first"] = f"{' | '.join(shown.pair)} ({what})"
    sources = [text for measure, text in _SOURCES.items() if parts.has(study, measure)]
    return Page(
        title="What differs across a cohort" if tests else "How cells sit across a cohort",
        facts=facts,
        findings=wording.findings(study, tests),
        sections=[
            pair_section(study, shown and PairExplorer(study, tests, shown)),
            *share_sections(study, tests),
            *outcome_sections(study, tests),
            *patient_group_sections(study),
            *theta_sections(study, shown, _THETA_PAIRS),
            *account_sections(study),
        ],
        source=" ".join([*sources, _POOLING]),
        account=account(study, tests),
        idle=() if parts.has(study, "theta") else _OF_THETA,
    )


def pair_section(study: xr.Dataset, pairs: PairExplorer | None) -> Section:
    title, absent = "Pair by pair", _absent(study, "neighbours", "theta")
    if pairs is None:
        return Section(title, absent or "No measure of pairs was asked for.")
    tested = "group" in study or "time" in study
    within = settings_of(study).get("within") and parts.has(study, "neighbours")
    sentences = [
        "Click a square for its patients and its images, and a patient's point for that patient's "
        "images.",
        f"A dot marks q < {ALPHA}, and a hatched square could not be tested."
        if tested
        else "A hatched square has no estimate.",
        "Neighbours are counted within regions." if within else "",
        "The maps show each site's hidden class, since this result keeps no cells."
        if "dot_count" not in study
        else "In large images, the maps thin the common classes."
        * bool(
            (study["dot_count"] < study["cells"].sum("cell_class"))[study["dot_count"] > 0].any()
        ),
        pairs.subset,
        absent,
    ]
    text = " ".join(filter(None, sentences))
    return Section(title, text, [pairs.layout], columns=1, has_controls=True)


def share_sections(study: xr.Dataset, tests: Tests, width: int = 1220) -> list[Section]:
    """The classes' shares, hot spots and niches, with their effects. `width` is in pixels."""
    sections = []
    if parts.has(study, "shares"):
        text = "How much there is of each class, wherever it lies."
        sections.append(_share_section(study, tests, "share", "Class shares", text))
    if parts.has(study, "hot_spots"):
        text = " ".join([_HOT_SPOTS, *wording.hot_spot_sentences(study)])
        sections.append(_share_section(study, tests, "hot_spots", "Hot spots", text))
    elif absent := _absent(study, "hot_spots"):
        sections.append(Section("Hot spots", absent))
    if parts.has(study, "niches"):
        text = "Niches are kinds of tissue that recur across the images."
        text += " One that differs is tested again, beside the shares of its own classes." * bool(
            tests
        )
        if (found := parts.result_of(study, "niches")).sizes["niche"] == 1:
            return [*sections, Section("Niches", "The tissue does not divide into niches.")]
        text = f"{text} {stability(found)}".strip()
        sections.append(_share_section(study, tests, "niche", "Niches", text))
        plots = [niche_explorer(found, width=width)]
        sections.append(Section("What each niche holds, and where", NICHE_GUIDE, plots, columns=1))
    elif absent := _absent(study, "niches"):
        sections.append(Section("Niches", absent))
    return sections


def _share_section(study: xr.Dataset, tests: Tests, measure: str, title: str, text: str) -> Section:
    own = [table[table["measure"] == measure] for table in tests.values()]
    spread = spread_table(study, measure)
    if measure == "share":
        spread = spread.sort_values(["median", "high"], ascending=False, kind="stable")
    names = spread["feature"].tolist()
    if len(names) > MAX_CLASSES:
        text += f" These are {MAX_CLASSES} of {len(names):,}: any that differ, and the commonest."
        found = [name for rows in own for name in ranked(rows[rows["q"] < ALPHA])["feature"]]
        kept = list(dict.fromkeys([*found, *names]))[:MAX_CLASSES]
        names = [name for name in names if name in kept]
    plots = [shares(study, measure, names)] if names else []
    plots += [
        effects(rows.set_index("feature").loc[names].reset_index())
        for rows in own
        if rows["p"].notna().any()
    ]
    return Section(title, text, plots)


def outcome_sections(study: xr.Dataset, tests: Tests | None = None) -> list[Section]:
    """The clearest tests of every measure, against survival and between groups."""
    sections, settings = [], settings_of(study)
    tests = tests_of(study) if tests is None else tests
    if "survival" in tests:
        rows = {"patient": "one row a patient", "image": "image rows clustered by patient"}
        table, extent = _clearest(tests["survival"], "survival.csv")
        text = (
            f"{wording.events_sentence(study)} One Cox regression for each feature, on "
            f"{rows[settings['level']]}. A small PH p hints that the effect changes with time. "
            f"Curves that are split at the median only illustrate, so quote this table. {extent}"
        )
        sections.append(Section("Survival", text, table=_trimmed(wording.hazard_text(table))))
    if "groups" in tests:
        table, extent = _clearest(tests["groups"], "groups.csv")
        name, used = settings["group"], table["test"][table["p"].notna()].unique()
        plots = _survival_of(study, study["group"].values, f"Survival by {name}")
        text = f"The patient is the unit. Tests: {'; '.join(used) or 'none'}. "
        text += "Where a feature must pass further tests, p is the largest. " * bool(
            (table["p"] > table["p_alone"]).any()
        )
        if with_auc := table.dropna(subset="auc").head(1).to_dict("records"):
            text += f"The AUC is {auc_meaning(with_auc[0])}. "
        text += extent
        table = _trimmed(wording.group_text(table))
        sections.append(Section(f"The tests by {name}", text, plots, table))
    return sections


def patient_group_sections(study: xr.Dataset) -> list[Section]:
    """The groups of patients with like θ, and their survival."""
    if not group_count(study):
        return []
    groups = study[PATIENT_GROUP].to_series().dropna().astype(int)
    members = groups.index.to_series().groupby(groups).agg(lambda ids: ", ".join(ids))
    table = pd.DataFrame({"Group": members.index, "Patients": members.to_numpy()})
    names = groups.astype(str).reindex(study["patient"].values, fill_value="").to_numpy()
    text = " ".join(["The patients were clustered by their θ alone.", *group_sentences(study)])
    plots = _survival_of(study, names, "Survival by patient group")
    return [Section("Patient groups", text, plots, table)]


def theta_sections(study: xr.Dataset, shown: Shown | None, most: int) -> list[Section]:
    """θ in each image, for the pair that is shown and then those that most images have."""
    if shown is None or not parts.has(study, "theta"):
        return []
    own = [at for at, pair in enumerate(class_pairs(study)) if {*pair} == {*(shown.pair or ())}]
    pairs = list(dict.fromkeys([*own, *ranked_pairs(study).tolist()]))[:most]
    text = f"{SIGN} Click a dot or a tile to see that image's fit. summary.csv has every pair."
    drawn = explorer(study, pairs=pairs, region=shown.region)
    table = wording.interaction_text(study).head(_FEWEST_ROWS)
    return [Section("Image by image", text, [drawn], table, columns=1)]


def account_sections(study: xr.Dataset) -> list[Section]:
    """What was left out, and what was assumed."""
    sections = []
    if len(skipped := wording.skipped_text(study)):
        text = "They take no part in any test, unless their reason says so."
        sections.append(Section("Skipped images", text, table=skipped))
    notes = cohort.notes(study)
    unsettled = study["image"].values[(study["state"] == "fitted") & ~study["converged"]]
    if unsettled.size and parts.has(study, "theta"):
        notes.append(
            f"{unsettled.size:,} images did not converge ({listing(unsettled)}). They are kept, "
            "and weigh less where their chains disagree."
        )
    if notes:
        table = pd.DataFrame({"Note": notes})
        sections.append(Section("What was assumed or left out", "", table=table))
    return sections


def _absent(study: xr.Dataset, *measures: str) -> str:
    """Say which of these measures are waiting or were skipped, and why."""
    sentences = []
    for name, standing in parts.standings(study).items():
        if name in measures and standing.state == "skipped":
            sentences.append(f"No {parts.NOUNS[name]}: {standing.reason}")
        elif name in measures and standing.state == "waiting":
            extent = " of some images" * parts.has(study, name)
            sentences.append(f"Still waiting: the {parts.NOUNS[name]}{extent}.")
    return " ".join(sentences)


def _clearest(table: pd.DataFrame, file: str) -> tuple[pd.DataFrame, str]:
    count = max(int((table["named"] | (table["q"] < ALPHA)).sum()), _FEWEST_ROWS)
    extent = f"These are the {count:,} clearest of {len(table):,} rows, which {file} has."
    return ranked(table).head(count), extent * (count < len(table))


def _survival_of(study: xr.Dataset, groups: np.ndarray, title: str) -> list[Any]:
    if "time" not in study or not (study["time"].notnull().values & (groups != "")).any():
        return []
    table = outcome_table(study).assign(group=pd.Series(groups).mask(groups == "").to_numpy())
    return [kaplan_meier(table, title=title, time_label=settings_of(study)["time"])]


def _trimmed(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()]
