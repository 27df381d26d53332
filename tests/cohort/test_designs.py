"""Each design of a study, and each bad input, in Python and through the command."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import terrazzo as tz
from cohort.made_up import SAVED
from commands import contents, terrazzo, without_reports
from terrazzo import cohort

COUNT = 18
PAIR = "tumour", "immune"
SURVIVAL = {"time": "days", "event": "died"}
STAGES = ["low", "mid", "high"]


@pytest.fixture(scope="module")
def patients():
    """Immune cells enter the nests of treated patients, and more so at each stage."""
    rng, place = np.random.default_rng(0), np.arange(COUNT)
    return pd.DataFrame(
        {
            "patient": [f"P{one:02}" for one in place],
            "code": [f"x{one}" for one in place],
            "arm": np.where(place < COUNT // 2, "control", "treated"),
            "stage": np.repeat(STAGES, COUNT // 3),
            "age": rng.integers(40, 80, COUNT),
            "days": np.round(100 * np.exp(place / 6 + rng.normal(0, 0.6, COUNT))),
            "died": (place % 6 != 5).astype(int),
        }
    )


@pytest.fixture(scope="module")
def cells(patients):
    """They enter further at a patient's second visit. Only one image has mast cells."""
    images = []
    for place, patient in enumerate(patients.patient):
        for step, visit in enumerate(["before", "after"]):
            inside = 0.02 + 0.015 * place + 0.08 * step
            mixes = {"tumour": (0.8, 0.1), "stroma": (0.2, 0.5), "immune": (inside, 0.5 - inside)}
            own = tz.neighbours.simulate(cells=600, classes=mixes, seed=2 * place + step).cells
            images.append(own.assign(image=f"{patient}_{visit}", patient=patient, visit=visit))
    table = pd.concat(images, ignore_index=True).drop(columns="compartment")
    table.loc[:2, "cell_class"] = "mast"
    return table


@pytest.fixture(scope="module")
def images(cells):
    return cells[["image", "patient", "visit"]].drop_duplicates()


@pytest.fixture(scope="module")
def study(cells):
    return cohort.fit(
        cells.drop(columns="visit"), measures=["shares", "neighbours"], progress=False
    )


def row_of(table):
    return table.query("measure == 'enrichment' and feature == 'immune|tumour'").iloc[0]


def said(study):
    return " ".join(cohort.describe(study))


def test_effects_have_intervals_and_a_direction(study, patients):
    joined = cohort.add_outcomes(study, patients, group="arm")
    table = cohort.compare(joined)
    tested, row = table.dropna(subset="p"), row_of(table)
    assert set(tested.measure) == {"share", "enrichment", "nearest"}
    assert ((tested.low <= tested.effect) & (tested.effect <= tested.high)).all()
    assert (row.direction, row.low > 0, row.auc > 0.9) == ("treated − control", True, True)
    values = cohort.features(joined, "enrichment").groupby("group", observed=True)["immune|tumour"]
    treated, control = (values.get_group(name).to_numpy() for name in ("treated", "control"))
    assert row.effect == pytest.approx(np.median(treated[:, None] - control))
    assert row.p_alone == pytest.approx(stats.mannwhitneyu(treated, control, method="exact").pvalue)
    assert "immune and tumour is higher in treated than in control" in said(joined)

    joined = cohort.add_outcomes(study, patients, group="arm", reference="treated")
    other = row_of(cohort.compare(joined))
    assert other.direction == "control − treated"
    assert [-other.effect, -other.high, other.p] == pytest.approx([row.effect, row.low, row.p])


@pytest.mark.parametrize("test", [cohort.compare, cohort.hazards])
def test_corrections_are_within_a_measure_and_spare_a_named_pair(study, patients, test):
    joined = cohort.add_outcomes(study, patients, group="arm", **SURVIVAL)
    table = test(joined)
    for _, rows in table.dropna(subset="p").groupby("measure"):
        assert list(rows.q) == pytest.approx(stats.false_discovery_control(rows.p))
        assert rows.p_adjusted.min() == pytest.approx(min(len(rows) * rows.p.min(), 1))
    alone = test(joined, pair=PAIR)
    assert list(alone.feature) == ["immune|tumour", "tumour|immune"]
    assert list(alone.p) == list(alone.q) == list(alone.p_adjusted)
    assert row_of(alone).p == pytest.approx(row_of(table).p)
    named = cohort.add_outcomes(study, patients, group="arm", **SURVIVAL, pair=PAIR)
    assert list(test(named).query("named").q) == pytest.approx(list(alone.q))
    assert "tumour and immune was named beforehand" in said(named)
    assert f"in treated ({COUNT // 2} patients); below 0" in said(named)


def test_a_covariate_takes_away_the_difference_that_it_explains(study, patients):
    table = patients.assign(dose=patients.index)
    for covariate, explains in ("age", False), ("dose", True):
        joined = cohort.add_outcomes(study, table, group="arm", covariates=[covariate])
        row = row_of(cohort.compare(joined))
        assert (row.test, row.p > 0.05) == ("linear regression", explains)
        assert f"adjusted for {covariate}" in said(joined)


def test_a_patient_in_both_groups_is_compared_with_itself(study, patients, images, tmp_path):
    options = {"group": "visit", "reference": "before"}
    joined = cohort.add_outcomes(study, images, **options)
    row = row_of(cohort.compare(joined))
    values = cohort.features(joined, "enrichment").pivot(index="patient", columns="group")
    after, before = (values["immune|tumour", name] for name in ("after", "before"))
    assert (row.direction, row.test) == ("after − before", "mixed model")
    assert row.effect == pytest.approx((after - before).mean())
    assert row.p_alone == pytest.approx(stats.ttest_rel(after, before).pvalue, rel=0.01)
    assert row.p < 0.01 < stats.ttest_ind(after, before).pvalue
    assert "compared within patients" in said(joined)

    both = cohort.add_outcomes(study, patients, images=images, **options, **SURVIVAL)
    tz.save(both, tmp_path / "study.nc")
    reopened = tz.load(tmp_path / "study.nc")
    pd.testing.assert_frame_equal(cohort.compare(reopened), cohort.compare(joined))
    assert row_of(cohort.hazards(reopened)).patients == COUNT


def test_more_images_of_a_patient_are_not_more_patients(study, patients, images):
    by_image = cohort.add_outcomes(study, images.merge(patients), group="arm")
    by_patient = cohort.add_outcomes(study, patients, group="arm")
    pd.testing.assert_frame_equal(cohort.compare(by_image), cohort.compare(by_patient))


def test_ordered_groups_are_tested_for_a_trend(study, patients):
    ordered = patients.assign(stage=pd.Categorical(patients.stage, STAGES, ordered=True))
    joined = cohort.add_outcomes(study, ordered, group="stage")
    named = cohort.add_outcomes(study, patients, group="stage", order=STAGES)
    pd.testing.assert_frame_equal(cohort.compare(joined), cohort.compare(named))
    row = row_of(cohort.compare(joined))
    assert (row.test, row.direction) == ("Jonckheere-Terpstra", "per step of low < mid < high")
    assert "immune and tumour rises along low < mid < high" in said(joined)
    plain = row_of(cohort.compare(cohort.add_outcomes(study, patients, group="stage")))
    assert (plain.test, plain.direction) == ("Kruskal-Wallis", "low − high")
    assert plain["effect[low]"] < plain["effect[mid]"] < 0 < row.low


def test_hazard_ratios_are_for_one_sd_and_bear_few_events(study, patients):
    def with_deaths(count):
        died = patients.died * (patients.died.cumsum() <= count)
        return cohort.add_outcomes(study, patients.assign(died=died), **SURVIVAL)

    ample, few, fewer = (row_of(cohort.hazards(with_deaths(count))) for count in (15, 7, 4))
    values = cohort.features(study, "enrichment").merge(patients)
    per_unit = cohort.survival(values, **SURVIVAL, terms=["immune|tumour"]).iloc[0]
    assert ample.sd == pytest.approx(values["immune|tumour"].std())
    assert ample.hazard_ratio == pytest.approx(per_unit.hazard_ratio**ample.sd)
    assert cohort.hazard_model(with_deaths(15), pair=PAIR).coef.item() == pytest.approx(
        per_unit.coef
    )
    assert (ample.test, few.test) == ("Cox", "Cox, Firth")
    assert 0 < few.low < few.hazard_ratio < few.high < 1
    assert np.isnan(fewer.hazard_ratio)
    assert "Withheld: 4 events" in said(with_deaths(4))


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ((1, 17), "Groups with fewer than 3 patients are left out"),
        ((3, 3), "this design cannot reach significance"),
        ((4, 4), "cannot reach significance after correction"),
    ],
)
def test_a_design_that_cannot_reach_significance_says_so(study, patients, sizes, words):
    arm = ["a"] * sizes[0] + [None] * (COUNT - sum(sizes)) + ["b"] * sizes[1]
    joined = cohort.add_outcomes(study, patients.assign(arm=arm), group="arm")
    assert words in said(joined)
    table = cohort.compare(joined)
    assert (table.p.notna() | (table.note != "")).all()


@pytest.mark.parametrize("test", [cohort.compare, cohort.hazards])
def test_a_rare_class_keeps_its_rows_with_a_reason(study, patients, test):
    joined = cohort.add_outcomes(study, patients, group="arm", **SURVIVAL)
    rows = test(joined, pair=("mast", "tumour"))
    assert len(rows) == 2
    assert rows.p.isna().all()
    assert rows.note.str.contains("10 cells of each class").all()
    with pytest.raises(tz.InputError, match=r"not two of the classes.*'mast'"):
        test(joined, pair=("B", "tumour"))


def test_a_radius_that_takes_in_whole_images_tests_nothing(cells, patients):
    near = tz.neighbours.measure(cells.drop(columns="visit"), radius=[5000], progress=False)
    joined = cohort.add_outcomes(near, patients, group="arm", **SURVIVAL)
    for test in cohort.compare, cohort.hazards:
        rows = test(joined).query("measure == 'enrichment'")
        assert rows.p.isna().all()
        assert rows.note.str.contains("radius takes in the whole").all()
    assert cohort.distance_curves(joined, ("tumour", "immune")).enrichment.isna().all()


def test_a_methods_own_result_takes_outcomes(cells, study, patients, tmp_path):
    cells, options = cells.drop(columns="visit"), {"group": "arm", **SURVIVAL}
    near = cohort.add_outcomes(tz.neighbours.measure(cells, progress=False), patients, **options)
    found = tz.niches.fit(cells, k=2, progress=False)
    tz.save(cohort.add_outcomes(found, patients, **options), tmp_path / "niches.nc")
    niches = tz.load(tmp_path / "niches.nc")
    for test in cohort.compare, cohort.hazards:
        expected = test(cohort.add_outcomes(study, patients, **options))
        pd.testing.assert_frame_equal(test(near), expected)
        rows = test(niches).query("measure == 'niche'")
        assert list(rows.feature) == list(found.niche.values)
        assert (rows.p_beyond_shares >= rows.p).all()


@pytest.mark.parametrize("by_arrangement", [False, True])
def test_a_niche_is_set_against_the_shares_of_its_classes(patients, by_arrangement):
    """Treated patients have more follicles: with more B cells, or with the same ones gathered."""
    rng, parts = np.random.default_rng(0), []
    for patient, arm in patients[["patient", "arm"]].to_numpy():
        x, y = rng.uniform(0, 300, (2, 900))
        area = rng.uniform(0.05, 0.15) + 0.15 * (arm == "treated")
        overall = rng.uniform(0.28, 0.34) if by_arrangement else 0.9 * area + 0.05
        chance = np.where(x < 300 * area, 0.9, (overall - 0.9 * area) / (1 - area))
        classes = np.where(rng.random(x.size) < chance, "B", rng.choice(["T", "stroma"], x.size))
        parts.append(pd.DataFrame({"x": x, "y": y, "cell_class": classes, "image": patient}))
    cells = pd.concat(parts, ignore_index=True).assign(patient=lambda cells: cells.image)
    study = cohort.fit(cells, measures=["shares", "niches"], k=2, progress=False)
    joined = cohort.add_outcomes(study, patients, group="arm")
    table = cohort.compare(joined)
    niche = table.query("measure == 'niche' and shares_of == 'B'").iloc[0]
    assert niche.q < 0.01
    assert niche.auc_of_share == table.query("measure == 'share' and feature == 'B'").auc.item()
    assert (niche.p_beyond_shares < 0.05) == by_arrangement
    says = "It says more than" if by_arrangement else "It may say no more than"
    assert f"{says} the shares of B" in niche.note
    assert f"{says} the plain shares of B" in said(joined)


def test_a_study_of_the_first_release_is_tested_on_its_shares_and_theta():
    study = tz.load(SAVED)
    for test in cohort.compare, cohort.hazards:
        table = test(study)
        assert table.groupby("measure").q.count().to_dict() == {"share": 3, "theta": 3}
        assert list(test(study, pair=("tumour", "stroma")).feature) == ["stroma|tumour"]


@pytest.mark.parametrize("curve", [np.asarray, stats.rankdata])
def test_theta_that_only_follows_the_shares_is_no_finding(curve):
    study = tz.load(SAVED)
    study["cells"][:, -1] = study.cells[:, -1] * np.repeat(np.geomspace(0.01, 2, 40), 2)
    table = cohort.patient_table(study)
    follows = np.repeat(stats.zscore(curve(table["share[tumour]"])), 2)[:, None, None]
    study["theta"][:] = np.random.default_rng(0).normal(follows, 0.05, study.theta.shape)
    table["rich"] = table["share[tumour]"] > table["share[tumour]"].median()
    joined = cohort.add_outcomes(study, table[["patient", "rich"]], group="rich")
    row = cohort.compare(joined, pair=("stroma", "tumour")).iloc[0]
    assert row.p_alone < 1e-6
    assert row.p > 0.05
    assert "once the classes' shares are allowed for" in row.note


@pytest.fixture
def command(cells, patients, images, tmp_path):
    cells.drop(columns="visit").to_parquet(tmp_path / "cells.parquet")
    for name, table in {"patients": patients, "images": images}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)

    def run(flags):
        given = [tmp_path / flag if flag.endswith(".csv") else flag for flag in flags.split()]
        fit = (
            tmp_path / "cells.parquet",
            "--out",
            tmp_path / "out",
            "--measures",
            "shares,neighbours",
        )
        with without_reports():
            return terrazzo("cohort", *fit, *given), tmp_path / "out"

    return run


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--patients patients.csv --group arm --reference treated --covariate age "
            "--pair tumour,immune --time days --event died",
            {"group": "arm", "reference": "treated", "covariates": "age", "pair": PAIR, **SURVIVAL},
        ),
        (
            "--patients patients.csv --group stage --order low,mid,high",
            {"group": "stage", "order": STAGES},
        ),
        ("--images images.csv --group visit", {"group": "visit"}),
        (
            "--patients patients.csv --images images.csv --group visit --time days --event died",
            {"group": "visit", **SURVIVAL},
        ),
    ],
)
def test_the_command_gives_pythons_tables(command, study, patients, images, flags, options):
    outcome, out = command(flags)
    assert outcome.code == 0, outcome.err
    joined = cohort.add_outcomes(study, patients, images=images, **options)
    tests = {"groups": cohort.compare} | ({"survival": cohort.hazards} if "time" in options else {})
    for name, test in tests.items():
        numbers = ["effect", "low", "high", "p", "q", "p_adjusted"]
        pd.testing.assert_frame_equal(
            pd.read_csv(out / f"{name}.csv")[numbers], test(joined)[numbers]
        )
    assert all(sentence in outcome.out for sentence in cohort.describe(joined))
    assert row_of(cohort.compare(joined)).direction.removeprefix("per step of ") in outcome.out


def test_bad_outcomes_leave_a_finished_result_as_it_was(command):
    out = command("--patients patients.csv --group arm")[1]
    before = contents(out)
    for flags, words in {
        "--group patient": "'patient' holds the patients' ids",
        "--group code": "as an id has",
        "--group arm --pair tumour,B": "--pair ('tumour,B') is not two of the classes",
        "--group arm --reference placebo": "is not a group of 'arm'",
        "--group stage --order low,high": "lacks 'mid'",
    }.items():
        outcome = command(f"--patients patients.csv {flags}")[0]
        assert (outcome.code > 0, words in outcome.err) == (True, True), outcome.err
    assert contents(out) == before
