"""The tests of many features, against R's values on one small table. r/reference.R wrote them."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from locations import REPOSITORY
from terrazzo.outcomes import ranks
from terrazzo.outcomes.features import q_values
from terrazzo.outcomes.groups import Design, compare
from terrazzo.outcomes.hazards import FIRTH, Followed, Rows, hazards

ROWS = pd.read_csv(REPOSITORY / "tests/cohort/r/rows.csv")
R = pd.read_csv(REPOSITORY / "tests/cohort/r/reference.csv", index_col="case")
VALUE = ROWS.value.to_numpy()
PAIRS = np.where(ROWS.patient < 9, VALUE, np.nan)


def design(group, patient=None, covariates=(), **options):
    patients = ROWS[patient] if patient else ROWS.index
    levels = list(map(str, np.unique(ROWS[group])))
    terms = ROWS[list(covariates)].to_numpy(float).T
    return Design(patients.to_numpy(), ROWS[group].to_numpy(), levels, terms, **options)


def agrees(found, case, tolerance):
    expected = R.loc[case].dropna()
    assert list(found[expected.index]) == pytest.approx(list(expected), rel=tolerance)


@pytest.mark.parametrize(
    ("case", "values", "made"),
    [
        ("Mann-Whitney", VALUE, design("two")),
        ("Mann-Whitney, ties", VALUE.round(), design("two")),
        ("Kruskal-Wallis, ties", VALUE.round(), design("three")),
        ("trend, ties", VALUE.round(), design("three", ordered=True)),
        ("regression on two", VALUE, design("two", covariates=["age"])),
        ("regression on three", VALUE, design("three", covariates=["age"], ordered=True)),
        ("regression on three unordered", VALUE, design("three", covariates=["age"])),
        ("paired", PAIRS, design("site", "patient")),
        ("partly paired", VALUE, design("site", "patient", ["age"])),
        ("three visits", VALUE, design("visit", "trio")),
    ],
)
def test_group_tests(case, values, made):
    # Beside other features, which lack other rows.
    others = np.where(np.random.default_rng(0).random((3, VALUE.size)) < 0.3, np.nan, VALUE)
    found = compare(np.vstack([others, values]), made).iloc[-1]
    agrees(found, case, 1e-3 if made.repeated else 1e-6)


def cox(values, event):
    followed = Followed(ROWS.time.to_numpy(float), event.to_numpy(float), ROWS.age.to_numpy()[None])
    rows = Rows(np.array(values), np.empty((len(values), 0, VALUE.size)), np.arange(VALUE.size))
    table = hazards(followed, rows)
    return table.assign(effect=table.coef, low=np.log(table.low), high=np.log(table.high))


def test_cox_for_one_sd():
    table = cox([VALUE, np.where(ROWS.index < 7, np.nan, VALUE)], ROWS.event)
    agrees(table.iloc[0], "Cox", 1e-6)
    agrees(table.iloc[1], "Cox, some missing", 1e-6)
    assert table.proportional_p[0] == pytest.approx(R.p["Cox, drift"], rel=1e-4)


def test_firths_penalty_and_its_intervals():
    table = cox([VALUE, ROWS.rare], ROWS.rare)
    assert set(table.test) == {FIRTH}
    agrees(table.iloc[0], "Firth", 1e-3)
    agrees(table.iloc[1], "Firth, separated", 1e-3)


def test_the_exact_trend_test_counts_every_order():
    groups = np.array([0, 0, 1, 1, 1, 2, 2])
    orders = np.array(list(permutations(range(7))), float)
    rises = ((orders[:, :, None] < orders[:, None]) & (groups[:, None] < groups)).sum(axis=(1, 2))
    p = [min(2 * min((rises <= one).mean(), (rises >= one).mean()), 1) for one in rises[::97]]
    assert ranks.trend(orders[::97], groups, 0.05).p == pytest.approx(p)


def test_large_groups_get_the_shift_of_all_their_pairs():
    values, groups = np.random.default_rng(0).gamma(2, size=(2, 1500)), np.arange(1500) % 2
    values[1, :1100] = np.nan
    for own, *found, p, _ in zip(values, *ranks.trend(values, groups, 0.05), strict=True):
        known = np.isfinite(own)
        slope = stats.theilslopes(own[known], groups[known])
        assert found == pytest.approx([slope.slope, slope.low_slope, slope.high_slope], abs=0.003)
        assert p == pytest.approx(stats.mannwhitneyu(own[known][::2], own[known][1::2]).pvalue)


def test_q_values():
    p = pd.Series(np.random.default_rng(0).random(50) ** 3).mask(lambda p: p.index % 7 == 0)
    assert list(q_values(p).dropna()) == pytest.approx(stats.false_discovery_control(p.dropna()))
    assert q_values(p).isna().equals(p.isna())
