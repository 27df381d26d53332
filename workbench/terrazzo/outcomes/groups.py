"""Compare many features between groups of patients, by the test that the design calls for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from terrazzo.outcomes import ranks
from terrazzo.outcomes.features import ALPHA, batches, in_both, spread, stacked, with_remark
from terrazzo.outcomes.linear import MIN_SPARE, regress
from terrazzo_kernels.arrays import Doubles, Integers, Mask

MIN_GROUP = 3
_BOUNDED = "effect", "low", "high"


@dataclass(frozen=True)
class Design:
    """Who is in which group. There is a row for each patient and group."""

    patients: Integers
    groups: Integers  # places in `levels`; −1 for none
    levels: Sequence[str]
    covariates: Doubles  # term, row
    reference: int = 0
    ordered: bool = False

    @property
    def repeated(self) -> bool:
        """Whether some patient is in several groups."""
        grouped = self.patients[self.groups >= 0]
        return np.unique(grouped).size < grouped.size

    @property
    def is_trend(self) -> bool:
        return self.ordered and len(self.levels) > 2 and self.reference == 0

    def of(self, rows: Mask) -> "Design":
        own = {"patients": self.patients[rows], "groups": self.groups[rows]}
        return replace(self, **own, covariates=self.covariates[:, rows])  # type: ignore[arg-type]


def compare(values: Doubles, design: Design, terms: Doubles | None = None) -> pd.DataFrame:
    """Test (feature, row) values, adjusted for the covariates and (feature, term, row) `terms`.

    A row a feature: `patients[g]`, `median[g]`, direction, effect, low, high, auc, p, p_least (the
    smallest that so many patients could give), test and note. Of three or more unordered groups,
    each has `effect[g]`, `low[g]` and `high[g]` against the reference, and effect is the largest.
    """
    count, levels = len(values), design.levels
    others = stacked(count, design.covariates, *([] if terms is None else [terms]))
    known = np.isfinite(values) & np.isfinite(others).all(axis=1) & (design.groups >= 0)
    values = np.where(known, values, np.nan)
    sizes = ranks.sizes_of(values, design.groups, len(levels))
    table: dict[str, Any] = {}
    for group, name in enumerate(levels):
        table[f"patients[{name}]"] = sizes[:, group]
        table[f"median[{name}]"] = pd.DataFrame(values[:, design.groups == group]).median(axis=1)
    numbers = [*_BOUNDED, "auc", "p", "p_least"]
    if len(levels) > 2 and not design.is_trend:
        numbers += [f"{one}[{name}]" for name in _others(design) for one in _BOUNDED]
    table["direction"] = np.full(count, "", object)
    table |= {name: np.full(count, np.nan) for name in numbers}
    table |= {name: np.full(count, "", object) for name in ("test", "note")}

    large = sizes >= MIN_GROUP
    known &= np.column_stack([large, np.zeros(count, bool)])[:, design.groups]
    flat = ~(spread(values, known) > 1e-12 * np.abs(np.nan_to_num(values)).max(axis=1, initial=0))
    able = (large.sum(axis=1) > 1) & ~flat
    for pattern in np.unique(large[able], axis=0):
        rows = np.isin(design.groups, np.flatnonzero(pattern))
        alike = np.flatnonzero(able & (large == pattern).all(axis=1))
        for part in batches(alike.size, int(rows.sum()) * (others.shape[1] + len(levels))):
            own = alike[part]
            found = _test(values[own][:, rows], others[own][..., rows], design.of(rows))
            for name in found.keys() & table.keys():
                table[name][own] = found[name]
    tests = pd.DataFrame(table)
    reasons = {
        f"Groups with fewer than {MIN_GROUP} patients are left out.": ~large.all(axis=1),
        "All patients are in one group.": np.full(count, len(levels) < 2),
        "It is the same for every patient.": flat & (large.sum(axis=1) > 1),
    }
    for reason, where in reasons.items():
        tests["note"] = with_remark(tests["note"], where, reason)
    return tests


def held_in_both(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Join two tables of `compare`, as `in_both` does, on the contrasts of the first."""
    first, second = first.copy(), second.copy()
    for name in [name[7:-1] for name in first.columns if name.startswith("effect[")]:
        shown = first["effect"] == first[f"effect[{name}]"]
        for one in _BOUNDED:
            second[one] = second[one].mask(shown, second[f"{one}[{name}]"])
        for one, wider in ("low", np.minimum), ("high", np.maximum):
            first[f"{one}[{name}]"] = wider(first[f"{one}[{name}]"], second[f"{one}[{name}]"])
    return in_both(first, second, "effect")


def direction(design: Design) -> str:
    """Which way the effects run, in a few words."""
    levels = design.levels
    if design.is_trend:
        return f"per step of {' < '.join(levels)}"
    return f"{' or '.join(_others(design))} − {levels[design.reference]}"


def _others(design: Design) -> list[str]:
    return [name for group, name in enumerate(design.levels) if group != design.reference]


def _test(values: Doubles, others: Doubles, design: Design) -> dict[str, Any]:
    """Test features that each have enough patients in every group of these rows."""
    present, levels = np.unique(design.groups), design.levels
    reference = design.reference if design.reference in present else present[0]
    compared = present[present != reference]
    if design.is_trend:
        contrasts, words = design.groups[None], [direction(design)]
    else:
        contrasts = np.where(design.groups == reference, 0, -1) + 2 * (
            design.groups == compared[:, None]
        )
        words = [f"{levels[group]} − {levels[reference]}" for group in compared]
    alpha = ALPHA / len(contrasts)
    least = _least_p(np.isfinite(values), design, two_sided=len(contrasts) == 1)
    if others.shape[1] or design.repeated:
        bounded, found = _by_regression(values, others, contrasts, design, alpha)
    else:
        bounded, found = _by_ranks(values, contrasts, design, alpha)
        if len(contrasts) > 1:
            sizes = ranks.sizes_of(values, design.groups, len(levels))
            least = np.maximum(least, ranks.least_kruskal_wallis(sizes))
    if len(levels) == 2:
        found["auc"] = _area(values, contrasts[0])
    if reference == design.reference and not design.is_trend:
        for group, estimates in zip(compared, bounded.transpose(2, 0, 1), strict=True):
            found |= {f"{one}[{levels[group]}]": estimates[at] for at, one in enumerate(_BOUNDED)}
    largest = np.abs(np.nan_to_num(bounded[0])).argmax(axis=1)
    found |= dict(zip(_BOUNDED, bounded[:, np.arange(len(values)), largest], strict=True))
    found["direction"] = np.array(words, object)[largest]
    return found | {"p": np.maximum(found["p"], least), "p_least": least}


def _by_ranks(
    values: Doubles, contrasts: Integers, design: Design, alpha: float
) -> tuple[Doubles, dict[str, Any]]:
    shifts = [ranks.trend(values[:, one >= 0], one[one >= 0], alpha) for one in contrasts]
    found = {"p": shifts[0].p, "test": "Jonckheere-Terpstra" if design.is_trend else "Mann-Whitney"}
    if len(contrasts) > 1:
        found = {"p": ranks.kruskal_wallis(values, design.groups), "test": "Kruskal-Wallis"}
    return np.array([shift[:3] for shift in shifts]).transpose(1, 2, 0), found


def _by_regression(
    values: Doubles, others: Doubles, contrasts: Integers, design: Design, alpha: float
) -> tuple[Doubles, dict[str, Any]]:
    tested = stacked(len(values), np.maximum(contrasts, 0).astype(float))
    fit = regress(values, others, tested, design.patients if design.repeated else None)
    reach = special.stdtrit(fit.df, 1 - alpha / 2) * fit.se
    few = np.isfinite(values).sum(axis=1) < 1 + others.shape[1] + len(contrasts) + MIN_SPARE
    reason = np.where(
        few,
        "There are too few patients for all that it is adjusted for.",
        "The groups cannot be told apart from what it is adjusted for.",
    )
    found = {
        "p": fit.p,
        "test": "mixed model" if design.repeated else "linear regression",
        "note": np.where(np.isnan(fit.p), reason, ""),
    }
    return np.array([fit.coef, fit.coef - reach, fit.coef + reach]), found


def _area(values: Doubles, upper: Integers) -> Doubles:
    """The chance that a row marked 1 has a higher value than one marked 0."""
    lower, size = ranks.sizes_of(values, upper, 2).T
    ranked = np.nansum(ranks.ranks_of(values)[:, upper == 1], axis=1)
    return np.asarray((ranked - size * (size + 1) / 2) / (size * lower))


def _least_p(known: Mask, design: Design, *, two_sided: bool) -> Doubles:
    """The chance of the most extreme way to deal the groups out. No test can honestly go below it.

    Groups are dealt within a patient who has several, and among the patients who have one.
    """
    rows = pd.DataFrame(known.T).groupby(design.patients).transform("sum").to_numpy().T
    alone = np.where(known & (rows == 1), 0.0, np.nan)
    sizes = ranks.sizes_of(alone, design.groups, len(design.levels))
    ways = special.gammaln(sizes.sum(axis=1) + 1) - special.gammaln(sizes + 1).sum(axis=1)
    ways += (known * special.gammaln(rows + 1) / np.maximum(rows, 1)).sum(axis=1)
    return np.asarray(np.minimum((1 + two_sided) * np.exp(-ways), 1))
