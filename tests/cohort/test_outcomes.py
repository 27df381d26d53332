import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from cohort.made_up import SAVED, WHOLE, planned
from terrazzo import cohort
from terrazzo.cohort.simulation import draw_patients
from terrazzo.io.content import Upload
from terrazzo.plots.reports import report_html

SURVIVAL = {"time": "days", "event": "died"}
TERM = "whole[stroma|tumour]"


@pytest.fixture(scope="module")
def study():
    return tz.load(SAVED)


@pytest.fixture(scope="module")
def patients(study):
    table = cohort.patient_table(study)
    return table[["patient", "time", "event", "age", "group"]].set_axis(
        ["patient", "days", "died", "age", "sex"], axis=1
    )


def test_a_saved_result_opens_whole(study, small_study, small, tmp_path):
    fresh = cohort.add_outcomes(small_study, small.patients, **SURVIVAL, group="sex")
    assert all(fresh[name].dims == study[name].dims for name in study.variables)
    assert set(fresh.attrs) > set(study.attrs)
    assert len(cohort.summary(study)) == 80 * 3 * 3
    tz.save(fresh, tmp_path / "study.nc")
    reopened = tz.load(tmp_path / "study.nc")
    xr.testing.assert_equal(reopened, fresh)
    assert "No θ could be tested" in report_html(reopened)


def test_a_run_stopped_before_any_fit_has_a_report(small):
    study = cohort.add_outcomes(planned(small.cells), small.patients, **SURVIVAL, group="sex")
    assert "No interaction could be estimated" in report_html(study)
    assert set(cohort.summary(study).note) == {"not fitted yet"}


def test_the_default_adjusts_for_shares_and_covariates_and_corrects(study):
    terms = [TERM, "share[stroma]", "share[tumour]", "age"]
    table = cohort.hazards(study).query("measure == 'theta'").set_index(["class_a", "class_b"])
    expected = cohort.survival(cohort.patient_table(study), time="time", event="event", terms=terms)
    row = table.loc["stroma", "tumour"]
    assert row.sd == pytest.approx(cohort.patient_table(study)[TERM].std())
    assert [row.coef, row.se] == pytest.approx(list(row.sd * expected.loc[TERM, ["coef", "se"]]))
    model = cohort.hazard_model(study, measure="theta", feature="stroma|tumour")
    pd.testing.assert_frame_equal(model, expected)
    assert row.p == table.p.min()
    assert row.p_adjusted == pytest.approx(3 * row.p)
    assert "stroma and tumour goes with longer survival" in " ".join(cohort.describe(study))


def test_image_rows_give_the_pooled_answer_by_default(study, patients):
    rows = cohort.image_table(study).merge(patients)
    pooled = cohort.survival(rows, **SURVIVAL, terms=[TERM])
    direct = cohort.survival(cohort.patient_table(study), time="time", event="event", terms=[TERM])
    pd.testing.assert_frame_equal(pooled, direct)
    by_patient = cohort.summary(study, by="patient").query(
        "region == 'whole' and class_a == 'stroma'"
    )
    assert list(by_patient["mean"]) == list(cohort.patient_table(study)[TERM])

    clustered = cohort.add_outcomes(study, patients, **SURVIVAL, level="image")
    terms = [TERM, "share[stroma]", "share[tumour]"]
    pd.testing.assert_frame_equal(
        cohort.hazard_model(clustered, pair=("tumour", "stroma")),
        cohort.survival(rows, **SURVIVAL, terms=terms, level="image"),
    )


def test_a_spreadsheets_table_joins_by_id(study, patients):
    messy = patients[::-1].assign(died=patients.died.map({1: "DEAD", 0: "alive"}))
    text = "Follow-up;;\n\n" + messy.rename(columns=str.upper).to_csv(
        sep=";", decimal=",", index=False
    )
    upload = Upload("patients.csv", text.encode("utf-16"))
    joined = cohort.add_outcomes(study, upload, **SURVIVAL, covariates=["age"])
    expected = cohort.hazards(study).assign(event_value="died = DEAD")
    pd.testing.assert_frame_equal(cohort.hazards(joined), expected)


def test_unmatched_ids_are_reported(study, patients):
    table = patients.replace({"patient": {"P07": "P7"}})
    table.loc[0, "age"] = np.nan
    with pytest.warns(cohort.UnmatchedWarning, match=r"no row.*'P07'.*no image.*'P7'"):
        joined = cohort.add_outcomes(study, table, **SURVIVAL, covariates="age")
    assert set(cohort.hazards(joined).patients) == {38}
    assert "'P01'" in cohort.notes(joined)[-1]
    with pytest.raises(tz.InputError, match="No patient of the table"):
        cohort.add_outcomes(study, patients.assign(patient=range(40)), **SURVIVAL)


def test_groups_are_compared_by_patient(study, patients):
    theta = cohort.patient_table(study)[TERM]
    table = patients.assign(
        two=np.where(theta > theta.median(), "b", "a"), three=theta.rank() // 14
    )
    row = cohort.compare(cohort.add_outcomes(study, table, group="two")).iloc[-1]
    assert (row.auc, row["patients[a]"]) == (1, 20)
    assert row.p_adjusted < 1e-5
    three = cohort.add_outcomes(study, table, group="three", tested=["whole", "aoi"])
    assert len(cohort.compare(three)) == 3 + 6
    assert cohort.compare(three).p.idxmin() == 3 + 2
    with pytest.raises(tz.InputError, match="add_outcomes with time="):
        cohort.hazards(three)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "days"}, "time= and event="),
        ({**SURVIVAL, "covariates": ["weight"]}, "columns found"),
        ({**SURVIVAL, "covariates": ["days"]}, "cannot be a covariate"),
        ({**SURVIVAL, "tested": ["stroma"]}, "not for 'stroma'"),
        ({"time": "sex", "event": "died"}, "follow-up times"),
        ({"group": "sex", "patient_id": "sex"}, "patient_id="),
        ({"group": "days"}, "past the limit"),
        ({"group": "patient"}, "holds the patients' ids"),
        ({"time": "died", "event": "died"}, "both time= and event="),
        ({**SURVIVAL, "group": "died"}, "both event= and group="),
        ({**SURVIVAL, "group": "Died"}, "are the same column"),
        ({"group": "sex", "covariates": ["sex"]}, "both group= and covariates="),
    ],
)
def test_bad_outcomes_are_refused(study, patients, options, message):
    with pytest.raises(tz.InputError, match=message):
        cohort.add_outcomes(study, patients, **options)


@pytest.mark.parametrize("column", ["patient", "days", "died"])
def test_a_column_has_one_role_in_any_table(patients, column):
    with pytest.raises(tz.InputError, match="and group="):
        cohort.log_rank(patients, **SURVIVAL, group=column)
    with pytest.raises(tz.InputError, match="and terms="):
        cohort.survival(patients, **SURVIVAL, terms=["age", column])


def test_simulated_patients_have_the_stated_effect():
    table = draw_patients(patients=3000, effect=-2.0)
    fit = cohort.survival(table, **SURVIVAL, terms=["true_theta", "age"])
    assert (abs(fit.coef - [-2, 0.03]) < 3 * fit.se).all()


@pytest.mark.slow
def test_a_simulated_effect_is_recovered():
    cells, table = cohort.simulate(patients=70, images=1, effect=-3.0)
    study = cohort.fit(cells, spacing=1.0, **WHOLE | {"iterations": 120, "chains": 1})
    row = cohort.hazards(cohort.add_outcomes(study, table, **SURVIVAL, covariates=["age"])).iloc[-1]
    assert row.high < 1
    assert abs(row.coef + 3 * row.sd) < 3 * row.se
