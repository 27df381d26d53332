"""Kaplan-Meier curves and the log-rank test, for any grouping of patients."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from terrazzo.errors import InputError
from terrazzo.outcomes.follow_up import (
    follow_up,
    level_name,
    levels_of,
    require_columns,
    require_constant,
)
from terrazzo.outcomes.regression import Z_95


class _Test(NamedTuple):
    chi_square: float
    df: int
    p: float


class LogRank(_Test):
    """The test that groups have the same survival. It is NaN where there is nothing to compare.

    It unpacks as chi_square, df and p. It also has `events`, and `event_value`: what meant one.
    """

    events = 0
    event_value = ""

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, events={self.events}, event_value={self.event_value!r})"


def kaplan_meier(
    table: pd.DataFrame,
    *,
    time: str = "time",
    event: str = "event",
    group: str = "group",
    patient: str | None = "patient",
    event_value: object = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Estimate each group's survival. A patient counts once, however many rows it has.

    Args:
        table: One row a patient, or several.
        time, event, patient, event_value, decimal: As for `survival`.
        group: The column of groups.

    Returns:
        A row for each group and time, with group, time, at_risk, events, censored, survival, and
        low and high (Greenwood's 95% interval, on the log-log scale). Every row also has
        events_read, in all the groups, and event_value, which says what meant one. `attrs` has
        notes, and left_out, the patients with no time, event or group.
    """
    rows = _patients(table, time, event, group, patient, event_value, decimal)
    curves = []
    for name, members in rows.groupby("group", observed=True):
        counts = members.groupby("time")["event"].agg(["size", "sum"]).astype(int)
        leaving, events = counts.to_numpy().T
        at_risk = leaving[::-1].cumsum()[::-1]
        surviving = np.cumprod(1 - events / at_risk)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = np.cumsum(events / (at_risk * (at_risk - events)))
            power = np.exp(-Z_95 * np.sqrt(variance) / np.log(surviving))
        columns = {"time": counts.index, "at_risk": at_risk, "events": events}
        curves.append(
            pd.DataFrame({"group": name, **columns, "censored": leaving - events}).assign(
                survival=surviving, low=surviving**power, high=surviving ** (1 / power)
            )
        )
    result = pd.concat(curves, ignore_index=True)
    result["events_read"], result["event_value"] = result["events"].sum(), rows.attrs["event_value"]
    result.attrs = rows.attrs
    return result


def log_rank(
    table: pd.DataFrame,
    *,
    time: str = "time",
    event: str = "event",
    group: str = "group",
    patient: str | None = "patient",
    event_value: object = None,
    decimal: str | None = None,
) -> LogRank:
    """Test whether groups differ in survival.

    Args:
        table, time, event, group, patient, event_value, decimal: As for `kaplan_meier`.

    Returns:
        The test, which unpacks as chi_square, df and p.
    """
    rows = _patients(table, time, event, group, patient, event_value, decimal)
    moments, moment = np.unique(rows["time"], return_inverse=True)
    groups, names = pd.factorize(rows["group"])
    leaving, events = np.zeros((2, moments.size, len(names)))
    np.add.at(leaving, (moment, groups), 1)
    np.add.at(events, (moment, groups), rows["event"].to_numpy())
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    everyone, deaths = at_risk.sum(axis=1), events.sum(axis=1)
    share = at_risk / everyone[:, None]
    excess = events.sum(axis=0) - deaths @ share
    spread = deaths * (everyone - deaths) / np.maximum(everyone - 1, 1)
    covariance = np.diag(spread @ share) - (share * spread[:, None]).T @ share
    # A group that is never at risk at an event adds no degree of freedom.
    sizes, directions = np.linalg.eigh(covariance)
    kept = sizes > 1e-9
    df = int(kept.sum())
    statistic = float(((excess @ directions[:, kept]) ** 2 / sizes[kept]).sum()) if df else np.nan
    test = LogRank(statistic, df, float(special.chdtrc(df, statistic)))
    test.events, test.event_value = int(deaths.sum()), rows.attrs["event_value"]
    return test


def _patients(
    table: pd.DataFrame,
    time: str,
    event: str,
    group: str,
    patient: str | None,
    event_value: object,
    decimal: str | None,
) -> pd.DataFrame:
    require_columns(table, [group])
    rows, others = follow_up(
        table, time, event, patient, event_value=event_value, decimal=decimal, group=group
    )
    groups, read = others[group], rows.attrs
    require_constant(groups, rows["patient"])
    levels = levels_of(groups)
    codes = pd.Index(levels).get_indexer(pd.Index(groups))
    rows["group"] = pd.Categorical.from_codes(codes, pd.Index(map(level_name, levels)))
    rows = rows.groupby("patient").first()
    complete = rows.notna().all(axis=1)
    if not complete.any():
        raise InputError(f"No patient has a value for each of {time!r}, {event!r} and {group!r}.")
    kept = rows[complete]
    kept.attrs = {**read, "left_out": list(rows.index[~complete])}
    return kept
