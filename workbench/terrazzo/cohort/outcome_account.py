"""The tests of `comparisons`, as a paper states them. Only those that were run are named."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort.feature_tables import BESIDE_SHARES, class_shares
from terrazzo.cohort.findings import in_words
from terrazzo.cohort.overview import Tests
from terrazzo.cohort.summaries import events_read
from terrazzo.cohort.units import Units, design_of, units_of
from terrazzo.errors import counted
from terrazzo.io.results import settings_of
from terrazzo.outcomes.features import ALPHA
from terrazzo.outcomes.groups import MIN_GROUP, Design
from terrazzo.outcomes.hazards import CLUSTERED, FIRTH, MIN_PATIENTS, WALD
from terrazzo.outcomes.ranks import MOST_PAIRED
from terrazzo.outcomes.wording import events_text
from terrazzo.potts.wording import REGION_NAMES
from terrazzo_kernels.arrays import Mask

_RANK_TESTS = {
    "Mann-Whitney": "the two-sided Mann-Whitney test, with the Hodges-Lehmann shift and its 95% "
    "interval as the effect (Hodges and Lehmann, 1963)",
    "Kruskal-Wallis": "the Kruskal-Wallis test, with the largest Hodges-Lehmann shift from the "
    "reference group as the effect (Hodges and Lehmann, 1963) and Bonferroni's 95% intervals",
    "Jonckheere-Terpstra": "the two-sided Jonckheere-Terpstra test for a trend, with the Theil-Sen "
    "slope for one step and its 95% interval as the effect",
}
_REGRESSIONS = {
    "linear regression": "linear regression, with the larger of the usual and the sandwich (HC2) "
    "standard errors",
    "mixed model": "a linear mixed model, with a random intercept for each patient and "
    "Satterthwaite's degrees of freedom",
}
# Why a row has no p, by the words of its note. The first that matches counts.
_UNTESTED = {
    "same for|have a hot spot": "the values varied in too few patients",
    "too few patients for all": "the patients were too few for the adjustment",
    "told apart": "the effect could not be told from what it was adjusted for",
    "Withheld": "the events were too few",
    "Too few patients have it": f"under {MIN_PATIENTS} patients had both a value and follow-up",
    "Groups with fewer|in one group": f"no two groups each had {MIN_GROUP} patients with a value",
    "": "the test gave no result",
}


def outcome_account(study: xr.Dataset, tests: Tests) -> list[str]:
    if not tests:
        return []
    sentences = ["The patient was the unit of analysis."]
    if "groups" in tests:
        sentences += _groups(study, tests["groups"])
    if "survival" in tests:
        sentences += _survival(study, tests["survival"])
    run = {name: table[table["p"].notna()] for name, table in tests.items() if table["p"].count()}
    if not run:
        return sentences
    sentences += _second_tests(study, run)
    if any(table["named"].any() for table in run.values()):
        sentences.append(
            f"The pair {in_words(settings_of(study)['pair'])} was named beforehand, so its tests "
            "were not corrected for those of other pairs."
        )
    return [
        *sentences,
        "The false discovery rate was controlled within each measure"
        f"{' and outcome' * (len(run) > 1)} (Benjamini and Hochberg, 1995), and q < {ALPHA} was "
        "taken as a finding.",
    ]


def _groups(study: xr.Dataset, table: pd.DataFrame) -> list[str]:
    settings, units = settings_of(study), units_of(study, "group")
    name, design, tested = settings["group"], design_of(study, units), table[table["p"].notna()]
    taken = _imaged(study, units) & (design.groups >= 0)
    taken &= np.isfinite(design.covariates).all(axis=0)
    sizes = [int((design.groups[taken] == at).sum()) for at in range(len(design.levels))]
    listed = in_words([f"{size:,} in {at}" for size, at in zip(sizes, design.levels, strict=True)])
    text = f"Patients were compared by {name} ({listed})"
    if design.is_trend:
        text += ", in that order"
    elif len(sizes) > 1:
        text += f", with {design.levels[design.reference]} as the reference"
    if covariates := [one for one in settings["covariates"] if one != name]:
        text += f", adjusted for {in_words(covariates)}"
    sentences = [f"{text}."]
    sentences += _left_out(study, np.unique(design.patients[taken]).size, "group", covariates)
    if design.repeated:
        sentences.append("A patient's images were pooled within each group.")
    used = Counter(tested["test"])
    for test, count in used.most_common():
        sentences.append(f"{_features(count)} tested by {_group_test(test, design)}.")
    if max(sizes, default=0) > MOST_PAIRED and _RANK_TESTS.keys() & used.keys():
        sentences.append(f"For the effect, a larger group stood as {MOST_PAIRED} of its quantiles.")
    if (tested.filter(like="patients[") < MIN_GROUP).any(axis=None):
        sentences.append(f"A test left out any group in which under {MIN_GROUP} had a value.")
    if (tested["p"] <= tested["p_least"]).any():
        sentences.append("No p was taken below the least that permuting the groups could give.")
    return sentences + _untested(table)


def _group_test(test: str, design: Design) -> str:
    if test in _RANK_TESTS:
        return _RANK_TESTS[test]
    if design.is_trend or len(design.levels) == 2:
        term = "for one step" if design.is_trend else "of the group"
        effect = f"The test was two-sided, and the effect was the coefficient {term}, with its 95% "
        return f"{_REGRESSIONS[test]}. {effect}interval"
    return (
        f"{_REGRESSIONS[test]}. One F test covered all groups, and the effect was the largest "
        "coefficient against the reference group, with Bonferroni's 95% intervals"
    )


def _survival(study: xr.Dataset, table: pd.DataFrame) -> list[str]:
    covariates, tested = settings_of(study)["covariates"], table[table["p"].notna()]
    time, event = study["time"].values, study["event"].values
    taken = _imaged(study, units_of(study, "patient")) & np.isfinite(time + event)
    taken &= np.isfinite(study["covariates"].values).all(axis=1)
    events = events_text(int(event[taken].sum()), events_read(study)[1])
    sentences = [
        f"Survival was analysed in {counted(int(taken.sum()), 'patient')}, with {events}.",
        *_left_out(study, int(taken.sum()), "follow-up", covariates),
    ]
    if tested.empty:
        return sentences + _untested(table)
    used = Counter(tested["test"])
    adjusted = f", adjusted for {in_words(covariates)}" * bool(covariates)
    wald = ", with 95% Wald intervals and two-sided Wald tests" * bool(used[WALD] + used[CLUSTERED])
    sentences.append(
        f"{_features(len(tested))} tested, each in a proportional hazards regression of its own "
        f"(Cox, 1972) with Efron's method for ties{adjusted}. Hazard ratios are for one standard "
        f"deviation between patients{wald}."
    )
    if used[CLUSTERED]:
        sentences.append(
            f"In {used[CLUSTERED]:,} of the regressions each image was a row, with Lin and Wei's "
            "sandwich errors clustered by patient."
        )
    if used[FIRTH]:
        sentences.append(
            f"In {used[FIRTH]:,} of the regressions the events were few or perfectly ordered, so "
            "the likelihood was penalised (Firth, 1993), and the 95% interval and two-sided test "
            "came from its profile."
        )
    drifting = int((tested["proportional_p"] < ALPHA).sum())
    sentences.append(
        f"Grambsch and Therneau's test of proportional hazards gave p < {ALPHA} for "
        f"{counted(drifting, 'feature') if drifting else 'no feature'}."
    )
    return sentences + _untested(table)


def _imaged(study: xr.Dataset, units: Units) -> Mask:
    """Mark the rows that have an image which was not skipped."""
    return np.asarray(np.isfinite(class_shares(study, units)).any(axis=0))


def _left_out(study: xr.Dataset, taken: int, needed: str, covariates: list[str]) -> list[str]:
    count = int(_imaged(study, units_of(study, "patient")).sum()) - taken
    missing = needed + " or covariate" * bool(covariates)
    return [f"That leaves out {counted(count, 'patient')} whose {missing} was missing."] * (
        count > 0
    )


def _features(count: int) -> str:
    return f"Of the features, {count:,} {'was' if count == 1 else 'were'}"


def _untested(table: pd.DataFrame) -> list[str]:
    reasons = Counter(
        next(why for words, why in _UNTESTED.items() if re.search(words, note))
        for note in table["note"][table["p"].isna()]
    )
    if not reasons:
        return []
    several = len(reasons) > 1
    why = [f"{count:,} " * several + f"because {one}" for one, count in reasons.most_common()]
    which = f"Another {reasons.total():,} could not" if table["p"].count() else "No feature could"
    return [f"{which} be tested{':' if several else ','} {in_words(why)}."]


def _second_tests(study: xr.Dataset, run: Tests) -> list[str]:
    """What else a feature had to pass. See "What is tested" in docs/outcomes.md."""
    measures = {one for table in run.values() for one in table["measure"]}
    of_theta = [name for name, table in run.items() if (table["measure"] == "theta").any()]
    sentences, again = [], []
    if of_theta:
        regions = in_words([REGION_NAMES[one] for one in settings_of(study)["tested"]])
        sentences.append(f"θ was tested in the {regions}.")
    if "survival" in of_theta:
        sentences.append("Its hazard ratios were adjusted for the two classes' shares.")
    if "enrichment" in measures:
        again.append(
            "each enrichment was tested again with the count expected of cells spread evenly over "
            "the tissue, in place of the shuffled one"
        )
    beside = ["nearest distance"] * ("nearest" in measures)
    beside += ["θ" + " (between groups)" * ("survival" in run)] * ("groups" in of_theta)
    if beside:
        again.append(
            f"each {in_words(beside)} was tested again in two {_regressions(study, run)}, one "
            "adjusted for the two classes' shares and one for the ranks of those shares"
        )
    if again:
        sentences += [
            "So that the cells' density or abundance alone would not make a finding, "
            f"{'; and '.join(again)}.",
            "For these features, the reported p is the largest of the tests' (or 1, if the effects "
            "differed in sign), the effect is the first test's, and the interval spans those of "
            "all.",
        ]
    if "groups" in of_theta and "enrichment" in measures:
        sentences.append(
            f"Where the groups differed in either class's share (p < {ALPHA}), θ's p was raised to "
            "that of the first test of the pair's enrichment, if that was larger, or to 1 if their "
            "signs differed."
        )
    nouns = {"niche": "niches", "hot_spots": "hot spots"}
    if own := [nouns[one] for one in BESIDE_SHARES if one in measures]:
        sentences.append(
            f"The p of {in_words(own)} does not allow for the shares of the classes that mark "
            "them; a p that does is reported beside it."
        )
    return sentences


def _regressions(study: xr.Dataset, run: Tests) -> str:
    kinds = ["Cox"] * ("survival" in run)
    if "groups" in run:
        repeated = design_of(study, units_of(study, "group")).repeated
        kinds.insert(0, "linear mixed" if repeated else "linear")
    return f"{in_words(kinds, 'or')} regressions"
