"""Say in plain words what a cohort showed."""

import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import measures_of
from terrazzo.cohort.findings import group_findings, in_words, survival_findings
from terrazzo.cohort.measures import as_study
from terrazzo.cohort.overview import Tests, tests_of
from terrazzo.cohort.summaries import events_read, measured, theta_spacing
from terrazzo.cohort.text_tables import MEASURE_NAMES as MEASURE_NAMES
from terrazzo.cohort.text_tables import feature_text as feature_text
from terrazzo.cohort.text_tables import group_text as group_text
from terrazzo.cohort.text_tables import hazard_text as hazard_text
from terrazzo.cohort.text_tables import interaction_text as interaction_text
from terrazzo.cohort.text_tables import skipped_text as skipped_text
from terrazzo.cohort.text_tables import spread_table, value_text
from terrazzo.cohort.units import design_of, units_of
from terrazzo.digits import signed
from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.niches.wording import stability, tested_niches
from terrazzo.outcomes.wording import events_text
from terrazzo.scan.settings import LEVEL

_NAMED = 3
_MOST_UNCONVERGED = 0.25  # of the images; the verdict gives the count in any case


def facts(study: xr.Dataset) -> dict[str, str]:
    """Return what went into a cohort, by heading."""
    used, unit, settings = measured(study), study.attrs["unit"], settings_of(study)
    fitting = parts.has(study, "theta")
    count = (study["state"].values == "fitted").sum() if fitting else used.sum()
    found = {
        "Images": f"{count:,} of {used.size:,} {'fitted' if fitting else 'measured'}",
        "Patients": f"{study.sizes['patient']:,}",
        "Cells": f"{study['cells'].values[used].sum():,} in {study.sizes['cell_class']} classes",
        "Spacing": with_unit(f"{study.attrs['spacing']:.4g}", unit),
    }
    if parts.has(study, "neighbours"):
        found["Radius"] = _radius(study)
    if fitting and (own := theta_spacing(study)) != study.attrs["spacing"]:
        found["Spacing"] += f"; for θ, {with_unit(f'{own:.4g}', unit)}"
    if fitting:
        found["Model"] = settings["model"]
    if "event" in study:
        found["Follow-up"] = events_text(*events_read(study))
    if settings.get("covariates"):
        found["Adjusted for"] = ", ".join(settings["covariates"])
    if settings.get("pair"):
        found["Named beforehand"] = " and ".join(settings["pair"])
    if patients := settings.get("patients"):
        found["Outcomes"] = patients
    return found


def describe(study: xr.Dataset) -> list[str]:
    """Return a few sentences on what a cohort showed, with the answer first.

    Args:
        study: A cohort's result, or a neighbours or a niches result.
    """
    study = as_study(study)
    return findings(study, tests_of(study))


def findings(study: xr.Dataset, tests: Tests) -> list[str]:
    """Do what `describe` does, with tests that have been run."""
    said, settings = [], settings_of(study)
    if "group" in study:
        design = design_of(study, units_of(study, "group"))
        said += group_findings(tests["groups"], settings["group"], design)
    if "time" in study:
        said += [*survival_findings(tests["survival"]), events_sentence(study)]
    if said and settings["covariates"]:
        said[-1] += f" The tests are adjusted for {in_words(settings['covariates'])}."
    return [*(said or _typical(study)), *hot_spot_sentences(study), *_caveats(study)]


def events_sentence(study: xr.Dataset) -> str:
    return f"The follow-up has {events_text(*events_read(study))}."


def hot_spot_sentences(study: xr.Dataset) -> list[str]:
    """How common each scanned class's hot spots are, beside how common chance makes them."""
    if not parts.has(study, "hot_spots"):
        return []
    counts = parts.result_of(study, "hot_spots")["count"].dropna("image")
    found = [f"{own['scanned_class'].item()} in {int((own > 0).sum()):,}" for own in counts.T]
    return [
        f"Of {counted(len(counts), 'scanned image')}, there are hot spots of {in_words(found)}. "
        f"Chance alone would give a class one in up to {LEVEL:.0%} of the images."
    ]


def _radius(study: xr.Dataset) -> str:
    radius = parts.result_of(study, "neighbours").attrs["radius"]
    return with_unit(f"{radius:.4g}", study.attrs["unit"])


def _typical(study: xr.Dataset) -> list[str]:
    """With no outcomes, what the median patient has."""
    sentences = []
    for measure in measures_of(study):
        if measure in ("nearest", "hot_spots"):
            continue
        if (table := spread_table(study, measure)).empty:
            sentences.append(f"No {MEASURE_NAMES[measure]} could be estimated for any patient.")
        elif measure in ("share", "niche"):
            rows = table.nlargest(_NAMED, "median")[["feature", "median"]].to_numpy()
            names = in_words([f"{name} ({value_text(share, measure)})" for name, share in rows])
            kind = "commonest classes" if measure == "share" else "largest niches"
            sentences.append(f"In the median patient, the {kind} are {names}.")
        elif measure == "theta":
            rows = table.nlargest(_NAMED, "patients")[["class_a", "class_b", "median"]].to_numpy()
            names = "; ".join(f"{signed(value)} for {a} and {b}" for a, b, value in rows)
            sentences.append(f"Over whole images, the median patient's θ is {names}.")
        else:
            common = table[2 * table["patients"] >= table["patients"].max()]
            pairs = common[common["class_a"] != common["class_b"]].sort_values("median")
            ends = {"more": pairs[pairs["low"] > 0][::-1], "less": pairs[pairs["high"] < 0]}
            for way, own in ends.items():
                rows = own.head(_NAMED)[["class_a", "class_b", "median"]].to_numpy()
                names = "; ".join(f"{a} and {b} (enrichment {signed(x)})" for a, b, x in rows)
                count = f"{len(own):,}" if len(own) else "none"
                sentences.append(
                    f"Within {_radius(study)}, {count} of {counted(len(pairs), 'pair')} of classes "
                    f"are neighbours {way} often than chance in at "
                    "least three quarters of the patients"
                    + (f", led by {names}." if names else ".")
                )
    return sentences


def _caveats(study: xr.Dataset) -> list[str]:
    """What is still waiting, was skipped, or is not to be trusted yet."""
    standings, fitted = parts.standings(study), study["state"].values == "fitted"
    begun = parts.has(study, "theta")
    waiting = [name for name, one in standings.items() if one.state == "waiting"]
    to_come = [parts.NOUNS[name] for name in waiting if not (name == "theta" and begun)]
    none_yet = "No interaction could be estimated yet. " * (measures_of(study) in ([], ["share"]))
    sentences = [f"{none_yet}Still to come: {in_words(to_come)}."] * bool(to_come)
    if begun and "theta" in waiting:
        sentences.append("Not every image is fitted yet, so all that is said of θ is provisional.")
    elif begun and (fitted & ~study["converged"].values).sum() > _MOST_UNCONVERGED * fitted.sum():
        sentences.append("Many fits have not converged, so all that is said of θ is provisional.")
    if parts.has(study, "niches"):
        found = parts.result_of(study, "niches")
        sentences += [stability(found)] * (not tested_niches(found).all())
    skipped = {name: one for name, one in standings.items() if one.state == "skipped"}
    return sentences + [f"No {parts.NOUNS[name]}: {one.reason}" for name, one in skipped.items()]
