import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import terrazzo as tz
from locations import SHARED, needs_shared
from terrazzo import cohort
from terrazzo.outcomes.cox import fit_cox
from terrazzo.outcomes.features import holm
from terrazzo.outcomes.pooling import pool

COLUMNS = {"time": "time", "event": "event"}


def patients(seed, n=60, effect=0.7):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    time = np.ceil(8 * rng.exponential(np.exp(-effect * a)))  # many ties
    table = pd.DataFrame({"a": a, "b": b, "time": time, "event": 1 * (rng.random(n) < 0.7)})
    return table.assign(patient=[f"p{number}" for number in range(n)])


def plain_likelihood(coef, x_at, time, event):
    """Efron's formula, written out. `x_at` gives the terms at a time."""
    total = 0.0
    for moment in np.unique(time[event]):
        predictor, dying = x_at(moment) @ coef, event & (time == moment)
        risk, tied = np.exp(predictor[time >= moment]).sum(), np.exp(predictor[dying]).sum()
        total += predictor[dying].sum()
        total -= sum(np.log(risk - k / dying.sum() * tied) for k in range(dying.sum()))
    return total


def derivatives(function, at, h=1e-4):
    steps = h * np.eye(len(at))

    def slope(point):
        return np.array([function(point + s) - function(point - s) for s in steps]) / (2 * h)

    return slope(at), np.array([slope(at + s) - slope(at - s) for s in steps]) / (2 * h)


@pytest.mark.parametrize("seed", range(3))
def test_cox_agrees_with_the_plain_likelihood(seed):
    table = patients(seed, 40)
    x, time, event = table[["a", "b"]].to_numpy(), table.time.to_numpy(), table.event.to_numpy(bool)
    fit = fit_cox(x, time, event)
    best = optimize.minimize(lambda c: -plain_likelihood(c, lambda _: x, time, event), [0, 0])
    assert fit.coef == pytest.approx(best.x, abs=1e-5)
    curvature = derivatives(lambda c: plain_likelihood(c, lambda _: x, time, event), fit.coef)[1]
    assert fit.se == pytest.approx(np.sqrt(np.diag(np.linalg.inv(-curvature))), rel=1e-4)

    # Drift is the score test of one more term, which changes with time.
    curve = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf

    def x_at(moment):
        return np.column_stack([x, x[:, 0] * curve.evaluate(moment - 0.5)])

    slope, curvature = derivatives(
        lambda c: plain_likelihood(c, x_at, time, event), np.r_[fit.coef, 0]
    )
    assert fit.drift[0] == pytest.approx(slope @ np.linalg.solve(-curvature, slope), rel=1e-3)


def test_clustered_errors_do_not_shrink_with_copies_of_a_row():
    table = patients(0, 150).assign(time=lambda t: t.time + np.linspace(0, 0.9, 150))
    once = cohort.survival(table, **COLUMNS, terms=["a"], level="image")
    copies = pd.concat([table] * 9)
    nine = cohort.survival(copies, **COLUMNS, terms=["a"], level="image")
    assert nine.se["a"] == pytest.approx(once.se["a"], rel=0.06)
    pd.testing.assert_frame_equal(
        cohort.survival(copies, **COLUMNS, terms=["a"]),
        cohort.survival(table, **COLUMNS, terms=["a"]),
    )


@pytest.fixture(scope="module")
def lung_rows():
    cells = pd.read_csv(SHARED / "cohorts/lung/cells.csv.gz")
    immune = 10 * cells.cell_type.eq("immune").groupby([cells.patient_id, cells.image_id]).mean()
    outcomes = pd.read_csv(SHARED / "cohorts/lung/patients.csv")
    return immune.rename("immune").reset_index().merge(outcomes)


@needs_shared
def test_lung_matches_r(lung_rows):
    fit = cohort.survival(
        lung_rows,
        time="time_days",
        event="event",
        terms=["immune", "age", "sex"],
        patient="patient_id",
        level="image",
    )
    assert list(fit.index) == ["immune", "age", "sex[M]"]
    assert list(fit.coef) == pytest.approx([-0.018848, 0.045932, 0.422657], abs=1e-6)
    assert list(fit.se) == pytest.approx([0.064677, 0.016354, 0.379876], abs=1e-6)


@needs_shared
def test_breast_matches_r():
    table = pd.read_csv(SHARED / "cohorts/breast/patients.csv")
    names = {"time": "time_days", "event": "event", "patient": "patient_id"}
    fit = cohort.survival(table, **names, terms=["published_class"]).iloc[0]
    assert [fit.coef, fit.se] == pytest.approx([1.651146, 0.771450], abs=1e-6)
    assert fit.p == pytest.approx(0.0323, abs=1e-4)
    test = cohort.log_rank(table, **names, group="published_class")
    assert test.chi_square == pytest.approx(5.688, abs=1e-3)


@needs_shared
@pytest.mark.slow
def test_images_are_not_counted_as_patients(lung_rows):
    rng, rows = np.random.default_rng(0), lung_rows.rename(columns={"time_days": "time"})
    codes = pd.factorize(rows.patient_id)[0]
    outcomes = rows.groupby(codes)[["time", "event"]].first().to_numpy()
    pooled, naive = [], []
    for _ in range(400):
        time, event = rng.permutation(outcomes)[codes].T
        table = rows.assign(time=time, event=event)
        fit = cohort.survival(table, **COLUMNS, terms=["immune"], patient="patient_id")
        pooled.append(fit.p.iloc[0] < 0.05)
        plain = fit_cox(rows[["immune"]].to_numpy(), time, event == 1)
        naive.append(abs(plain.coef / plain.se)[0] > 1.96)
    assert np.mean(pooled) <= 0.07 < 0.15 < np.mean(naive)


def test_an_effect_that_reverses_is_flagged():
    rng = np.random.default_rng(0)
    arm = np.arange(300) % 2
    table = pd.DataFrame({"arm": arm, "time": rng.weibull(0.6 + 2.4 * arm), "event": 1})
    assert (
        cohort.survival(table, **COLUMNS, terms=["arm"], patient=None).proportional_p.max() < 1e-6
    )


def test_missing_values_are_named_and_words_are_events():
    table = patients(1)
    worded = table.assign(event=table.event.map({1: "Dead", 0: "alive"}))
    worded.loc[3, "a"] = worded.loc[7, "time"] = np.nan
    fit = cohort.survival(worded, **COLUMNS, terms=["a"])
    assert "'p3', 'p7'" in fit.attrs["notes"][0]
    assert fit.equals(cohort.survival(table.drop([3, 7]), **COLUMNS, terms=["a"]))


def test_a_term_that_separates_has_no_number_and_spares_the_others():
    table = patients(2).assign(cured=lambda t: (t.event == 0) & (t.index < 20))
    fit = cohort.survival(table, **COLUMNS, terms=["a", "cured"])
    assert fit.loc["cured"].isna().all()
    assert "no finite estimate" in fit.attrs["notes"][0]
    rest = cohort.survival(table[~table.cured], **COLUMNS, terms=["a"])
    assert fit.coef["a"] == pytest.approx(rest.coef["a"], abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(b=1 - t.a), "cannot be told apart"),
        (lambda t: t.assign(b=3.0), "same for every patient"),
        (lambda t: t.assign(b=np.inf), "infinite"),
        (lambda t: t.assign(b=t.patient), "past the limit"),
        (lambda t: t.assign(b=[*map(str, np.arange(59) % 9), ">90"]), "looks like a measurement"),
        (lambda t: t.assign(time=-t.time), "follow-up times"),
        (lambda t: t.assign(time=pd.Timestamp("2020-01-01")), "follow-up times"),
        (lambda t: t.assign(event=t.event + 1), "who had the event"),
        (lambda t: t.assign(event=0), "too few"),
        (lambda t: t.assign(patient="one"), "differs between the rows"),
        (lambda t: t.drop(columns="b"), "one column named 'b'"),
    ],
)
def test_unusable_tables_are_refused(change, message):
    with pytest.raises(tz.InputError, match=message):
        cohort.survival(change(patients(0)), **COLUMNS, terms=["a", "b"])


def test_curves_and_log_rank_agree_with_scipy():
    table = patients(3).assign(group=lambda t: np.where(t.a > 0, "high", "low"))
    samples = {
        name: stats.CensoredData.right_censored(rows.time, rows.event == 0)
        for name, rows in table.groupby("group")
    }
    repeated = pd.concat([table, table.head(9)])
    assert cohort.log_rank(repeated).p == pytest.approx(stats.logrank(*samples.values()).pvalue)
    curve = cohort.kaplan_meier(repeated).query("group == 'low' and 0 < survival < 1")
    expected = stats.ecdf(samples["low"]).sf
    assert list(curve.survival) == pytest.approx(expected.evaluate(curve.time))
    with pytest.warns(RuntimeWarning):
        band = expected.confidence_interval(method="log-log")
    assert list(curve.low) == pytest.approx(band.low.evaluate(curve.time))
    assert list(curve.high) == pytest.approx(band.high.evaluate(curve.time))


def test_any_grouping_can_be_tested():
    table = patients(4).assign(group=np.arange(60) % 3 + 1.0)
    table.loc[5, "group"] = np.nan
    curves = cohort.kaplan_meier(table)
    assert list(curves.group.unique()) == ["1", "2", "3"]
    assert curves.attrs["left_out"] == ["p5"]
    assert cohort.log_rank(table).df == 2
    assert np.isnan(cohort.log_rank(table.assign(group="all")).p)


def test_pooling_follows_the_surer_image_unless_images_truly_differ():
    groups = np.arange(400).repeat(2)
    sd, rng = np.tile([0.05, 0.5], 400), np.random.default_rng(0)
    truth = rng.normal(size=400)
    for between, gain in (0.0, 0.3), (1.0, 1.0):
        values = rng.normal(truth[groups], np.hypot(sd, between))
        mean, error = pool(values, sd, groups, 401)
        assert np.isnan(mean[400])
        assert np.std((mean[:400] - truth) / error[:400]) == pytest.approx(1, abs=0.15)
        assert np.std(mean[:400] - truth) < 1.02 * gain * np.std(
            values.reshape(-1, 2).mean(1) - truth
        )


def test_a_terms_uncertainty_weighs_its_rows():
    table = patients(5).assign(a_sd=0.01)
    vague = table.assign(a=np.random.default_rng(0).normal(table.a, 10), a_sd=10.0)
    both = cohort.survival(pd.concat([table, vague]), **COLUMNS, terms=["a"])
    alone = cohort.survival(table, **COLUMNS, terms=["a"])
    assert both.coef["a"] == pytest.approx(alone.coef["a"], abs=0.15)


def test_holm():
    corrected = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.9]))
    assert list(corrected) == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)
