"""A cohort's files hold what is drawn, from the page, the command and Python alike."""

import io
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from apps.conftest import as_upload
from cohort.made_up import SAVED
from commands import terrazzo, without_reports
from terrazzo import cohort
from terrazzo.apps.cohort import CohortPage
from terrazzo.cohort.outputs import outputs
from terrazzo.outcomes import hazards as cox
from terrazzo.plots import cohort as plots
from terrazzo.plots.reports import report_html

WITH_NEIGHBOURS = SAVED.with_name("format_3.nc")


@pytest.fixture(scope="module")
def simulated():
    return cohort.simulate(patients=6, images=2, lattice=(12, 12))


def table(study, name):
    return pd.read_csv(io.BytesIO(outputs(study)[name].content()))


def test_the_default_pair_is_the_report_s():
    study = tz.load(SAVED)
    curves = table(study, "pair_curves.csv")
    assert set(zip(curves.class_a, curves.class_b, strict=True)) == {("stroma", "tumour")}
    medians = table(study, "medians.csv").set_index(["region", "feature"])["median"]
    values = cohort.features(study, "theta", region="aoi")["stroma|tumour"]
    assert medians["aoi", "stroma|tumour"] == pytest.approx(values.median())


def test_a_report_runs_its_tests_once_and_rounds_its_settings():
    study = tz.load(SAVED)
    with mock.patch("terrazzo.outcomes.hazards.hazards", wraps=cox.hazards) as regressions:
        cohort.hazards(study)
        once = regressions.call_count
        report = report_html(study)
    assert regressions.call_count == 2 * once > 0
    assert "<dt>spacing</dt><dd>1.0091</dd>" in report
    assert "6 were tested, each in a proportional hazards regression" in report


def test_a_patient_in_two_groups_has_a_row_in_each(simulated):
    study = cohort.fit(simulated.cells, measures=["shares", "neighbours"], progress=False)
    images = pd.DataFrame({"image": study["image"], "site": ["core", "margin"] * 6})
    study = cohort.add_outcomes(study, images, group="site")
    rows, tested = table(study, "by_group.csv"), cohort.features(study, "enrichment")
    assert list(rows["group"]) == ["core", "margin"] * 6
    np.testing.assert_allclose(rows["enrichment[stroma|tumour]"], tested["stroma|tumour"])


@pytest.mark.slow
def test_the_command_writes_the_page_s_tables(simulated, tmp_path):
    simulated.cells.to_csv(tmp_path / "cells.csv", index=False)
    simulated.patients.to_csv(tmp_path / "patients.csv", index=False)
    arguments = ["cohort", tmp_path / "cells.csv", "--out", out := tmp_path / "out"]
    arguments += ["--measures", "neighbours,theta", "--regions", 1, "--iterations", 40]
    arguments += ["--patients", tmp_path / "patients.csv", "--time", "days", "--event", "died"]
    with without_reports():
        assert terrazzo(*arguments, "--patient-groups", 2).code == 0
        page = CohortPage()
        page.open(study := tz.load(out / "result.nc"))
        written = {path.name: path.read_bytes() for path in out.glob("*.csv")}
        assert written == {name: page.keep.content(name) for name in outputs(study)}
        assert set(table(study, "patient_curves.csv")["group"]) == {1, 2}
        assert "put in 2 groups" in tz.methods(study)
        assert "patient_groups.csv" in terrazzo(*arguments).err  # it would be left stale
        said = terrazzo(*arguments, "--patient-groups", 7)
    assert (said.code, "The patients are not grouped" in said.out) == (0, True)
    assert list(pd.read_csv(out / "patient_groups.csv")) == ["note"]


def test_groups_of_patients_go_when_the_patients_change(simulated):
    study = cohort.fit(simulated.cells.drop(columns=["patient", "slide"]), measures=["shares"])
    images = simulated.cells[["image", "patient"]].drop_duplicates().merge(simulated.patients)
    grouped = study.assign(patient_group=("patient", [1.0, 2.0] * 6))
    study = cohort.add_outcomes(grouped, images, group="sex")
    assert "patient_group" not in study
    grouped = study.assign(patient_group=("patient", [1.0, 2.0] * 3))
    again = cohort.add_outcomes(grouped, images, time="days", event="died")
    assert list(again["patient_group"]) == [1, 2] * 3


def test_a_class_with_itself_is_never_drawn_as_another_pair(tmp_path):
    study, pair = tz.load(WITH_NEIGHBOURS), ("class 1", "class 1")
    with pytest.raises(tz.InputError, match="two different classes"):
        tz.report(study, tmp_path / "report.html", show={"pair": pair, "measure": "theta"})
    assert plots.groups(study, pair=pair).title.text.text == "class 1 | class 1: Enrichment"
    page = CohortPage()
    page.open(study)
    explorer = page.views.drawing.pairs
    explorer.choose(explorer.shown._replace(pair=("class 1", "class 2"), measure="theta"))
    page.pair.value = "class 1 | class 1"
    assert page.views.shown[:2] == (pair, "enrichment")


@pytest.mark.slow
def test_the_offered_python_rounds_the_spacing_as_the_run_did(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("terrazzo.apps.cohort.fit.QUICK", {"iterations": 20, "chains": 1})
    cells = simulated.cells.query("patient == 'P1'")
    cells.to_csv("cells.csv", index=False)
    page = CohortPage()
    page.cells.take(as_upload(cells))
    page.wait()
    page.cells.controls["pixel_size"].value = 22
    page.fit.length.value, page.fit.measures["niches"].value = "quick", False
    page.run()
    result = page.wait()
    assert result["theta"].attrs["spacing"] != result.attrs["spacing"]
    monkeypatch.setattr(tz, "report", lambda *_, **__: None)
    exec(page.keep.code, names := {})
    assert cohort.summary(names["study"]).equals(cohort.summary(result))


def test_the_python_of_opened_neighbours_runs(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = CohortPage()
    page.open(near := tz.neighbours.measure(simulated.cells, progress=False))
    page.pair.value = "stroma | tumour"
    exec(page.keep.code, {"result": near})
    assert (tmp_path / "report.html").exists()


def test_a_merged_class_leaves_the_named_pair_and_nothing_else(simulated):
    page = CohortPage()
    page.cells.take(as_upload(simulated.cells))
    page.patients.take(as_upload(simulated.patients, "patients.csv"))
    page.wait()
    for name, value in ("covariates", ["age"]), ("class_a", "stroma"), ("class_b", "tumour"):
        page.patients.controls[name].value = value
    editor = page.cells.controls["recode"]
    editor.classes.value = ["lymphocyte", "tumour"]
    editor.merge()
    page.wait()
    assert "'tumour' is no longer a class" in page.remarks[-1]
    kept = {"time": "days", "event": "died", "covariates": ["age"], "class_a": "stroma"}
    assert page.record.value.files["patients"].options == kept
