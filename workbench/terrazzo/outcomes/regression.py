"""Cox regression on a table of patients or images."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from terrazzo.errors import InputError, Option, listing, require_choice
from terrazzo.outcomes.cox import Z_95 as Z_95
from terrazzo.outcomes.cox import CoxFit, fit_cox
from terrazzo.outcomes.follow_up import coded, follow_up, require_columns
from terrazzo.outcomes.pooling import pool
from terrazzo.outcomes.settings import Level

FEW_EVENTS = 5  # for each term
NO_FINITE_ESTIMATE = "no finite estimate: it separates the patients with events from the rest"


def survival(
    table: pd.DataFrame,
    *,
    time: str,
    event: str,
    terms: Sequence[str],
    patient: str | None = "patient",
    level: Level = "patient",
    event_value: object = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Fit a Cox regression, with Efron's method for tied times.

    Args:
        table: One row a patient, or several: one for each image.
        time: The column of follow-up times.
        event: The column that says who had the event: 0/1, TRUE/FALSE or dead/alive.
        terms: Columns to regress on. Text is compared with its first level.
        patient: The column of patient ids. None if every row is another patient.
        level: "patient" averages a patient's rows, weighing them by a column `<term>_sd` if there
            is one. "image" keeps the rows, and clusters the errors by patient.
        event_value: The value that means the event, for any other coding.
        decimal: The decimal mark, where numbers such as 1.060 leave it open.

    Returns:
        By term: coef, se, hazard_ratio, low and high (its 95% interval), p (Wald), and
        proportional_p, which is small where the effect changes with time. `attrs` has patients,
        events, event_value (what meant one), rows and notes, which name the patients left out.
    """
    require_choice("level", level, Level)
    terms = list(dict.fromkeys([terms] if isinstance(terms, str) else terms))
    if not terms:
        raise InputError(f"{Option('terms')} names no column.")
    require_columns(table, terms)
    rows, values = follow_up(
        table, time, event, patient, event_value=event_value, decimal=decimal, terms=terms
    )
    table = table.reset_index(drop=True)
    codes, ids = pd.factorize(rows["patient"])
    outcomes = rows.groupby(codes)[["time", "event"]].first()
    # A level that only the patients left out have must not become a term.
    known = outcomes.notna().all(axis=1) & values.groupby(codes).count().all(axis=1)
    usable = known.to_numpy(bool)
    if not usable.any():
        raise InputError(f"No patient has a value for each of {listing([time, event, *terms])}.")
    by_row = coded(values[usable[codes]]).reindex(table.index)
    by_patient = by_row.groupby(codes).mean()
    for name in by_row:
        if f"{name}_sd" in table:
            sd = pd.to_numeric(table[f"{name}_sd"], errors="coerce").to_numpy(float)
            pooled = pool(by_row[name].to_numpy(), sd, codes, len(ids))[0]
            by_patient[name] = np.where(np.isnan(pooled), by_patient[name], pooled)

    used = np.flatnonzero(usable)
    fit = _fit(by_patient.iloc[used], outcomes.iloc[used])
    notes, n_rows = [], used.size
    if level == "image":
        complete = by_row.notna().all(axis=1).to_numpy()
        if incomplete := int((usable[codes] & ~complete).sum()):
            notes.append(f"Left out {incomplete:,} image rows with missing values.")
        used, n_rows = np.unique(codes[complete]), int(complete.sum())
        # The test of proportional hazards needs independent rows, so it stays the patients'.
        clustered = _fit(by_row[complete], outcomes.iloc[codes[complete]], codes[complete])
        fit = clustered._replace(drift=fit.drift)

    n_events = int(outcomes["event"].iloc[used].sum())
    if lost := list(ids.delete(used)):
        notes.append(f"Left out for missing values: {len(lost):,} patients ({listing(lost, 20)}).")
    if n_events < FEW_EVENTS * by_row.shape[1]:
        notes.append(f"{n_events} events are few for {by_row.shape[1]} terms.")
    notes += [f"{name!r} has {NO_FINITE_ESTIMATE}." for name in by_row.columns[np.isnan(fit.coef)]]
    result = _tabulate(fit).set_axis(pd.Index(by_row.columns, name="term"))
    result.attrs = {"patients": used.size, "events": n_events, "rows": n_rows, **rows.attrs}
    result.attrs["notes"] = [*notes, *rows.attrs["notes"]]
    return result


def _fit(x: pd.DataFrame, outcomes: pd.DataFrame, clusters: np.ndarray | None = None) -> CoxFit:
    values, events = x.to_numpy(), outcomes["event"].to_numpy(bool)
    if events.sum() <= x.shape[1]:
        raise InputError(f"{events.sum()} events are too few to fit {x.shape[1]} terms.")
    flat = np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0)
    if flat.any():
        raise InputError(f"{listing(x.columns[flat])} is the same for every patient.")
    try:
        return fit_cox(values, outcomes["time"].to_numpy(), events, clusters)
    except np.linalg.LinAlgError:
        raise InputError(
            f"The terms {listing(x.columns)} cannot be told apart: one follows from the others, "
            "as shares that add up to 1 do. Leave one out."
        ) from None


def _tabulate(fit: CoxFit) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(fit.coef + Z_95 * np.outer([0, -1, 1], fit.se))
    return pd.DataFrame(
        {
            "coef": fit.coef,
            "se": fit.se,
            "hazard_ratio": ratio,
            "low": low,
            "high": high,
            "p": 2 * special.ndtr(-np.abs(fit.coef / fit.se)),
            "proportional_p": special.chdtrc(1, fit.drift),
        }
    )
