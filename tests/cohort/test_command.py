import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import terrazzo as tz
from cohort.made_up import same_numbers, saved_fits
from commands import terrazzo, without_reports
from terrazzo.potts.outputs import outputs
from terrazzo.run import Run

RESULT_FILES = "result.nc", "summary.csv", "report.html"
SHORT_CHAINS = ["--iterations", "60", "--chains", "2"]
SHORT = [*SHORT_CHAINS, "--measures", "shares,neighbours,theta"]
SURVIVAL = ["--time", "days", "--event", "died"]
WITH_AOI = "P3_1"  # an image in which a short run finds one
# The command, which dies without any cleaning up as its fifth fit comes back.
DYING = """
import itertools, os
from terrazzo.cli import main
from terrazzo.cohort.store import Store

put, count = Store.put, itertools.count()
Store.put = lambda *given: put(*given) if next(count) < 4 else os._exit(9)
main()
"""


@pytest.fixture
def files(small, tmp_path):
    small.cells.to_parquet(tmp_path / "cells.parquet")
    small.patients.replace({"patient": {"P3": "P9"}}).to_csv(tmp_path / "patients.csv", index=False)
    return tmp_path / "cells.parquet", tmp_path / "patients.csv", tmp_path / "out"


def test_a_column_in_two_roles_is_refused(files):
    cells, patients, out = files
    arguments = "cohort", cells, "--out", out, "--patients", patients
    said = terrazzo(*arguments, "--group", "patient").err
    assert "'patient' holds the patients' ids" in said
    said = terrazzo(*arguments, "--group", "sex", "--covariate", "sex").err
    assert "both --group and --covariate. " in said
    assert not out.exists()


@pytest.mark.slow
def test_a_killed_command_loses_nothing_and_changes_nothing(files, small_study):
    cells, patients, out = files
    arguments = ["cohort", cells, "--out", out, "--slide", "slide", *SHORT]
    assert subprocess.call([sys.executable, "-c", DYING, *arguments, "--threads", "1"]) == 9
    before = saved_fits(out)
    assert len(before) == 4

    outcomes = "--patients", patients, *SURVIVAL, "--group", "sex"
    said = terrazzo(*arguments, *outcomes, "--export-aoi").out
    assert "in an earlier run" in said
    assert "'P3'" in said
    assert "'P9'" in said
    tested = pd.read_csv(out / "survival.csv").measure.value_counts().to_dict()
    assert tested == {"share": 3, "enrichment": 6, "nearest": 9, "theta": 3}
    assert len(pd.read_csv(out / "by_patient.csv")) == 3
    assert len(list(out.glob("aoi/*.csv"))) == 6
    assert not list(out.glob("aoi/*.geojson"))
    assert "'P3_2': The chains disagree" in said
    assert before.items() <= saved_fits(out).items()
    report = (out / "report.html").read_text("utf-8")
    assert "<dt>tested</dt><dd>whole</dd>" in report
    assert "<dt>covariates</dt>" not in report
    assert "the pixel size gives µm" in report

    # Other outcomes need no refit, and nothing is left out of date.
    before = saved_fits(out)
    assert "update aoi beside" in terrazzo(*arguments, *outcomes, "--seed", 1).err
    one = "fit", arguments[1], "--only", "P1_1", "--out", out, "--overwrite", *SHORT_CHAINS
    assert ", aoi beside" in terrazzo(*one).err
    assert "outcomes that this run would drop" in terrazzo(*arguments).err
    assert "update survival.csv, groups.csv" in terrazzo(*arguments, "--overwrite").err
    assert "time" in tz.load(out / "result.nc")
    for name in ("survival.csv", "groups.csv", "group_curves.csv", "pair_curves.csv"):
        (out / name).unlink()
    assert terrazzo(*arguments, "--overwrite").code == 0
    assert saved_fits(out) == before
    resumed = tz.load(out / "result.nc")
    del resumed.attrs["input_files"], resumed.attrs["input_columns"]
    of_reading = {name: small_study.attrs[name] for name in ("notes", "neighbours_attributes")}
    same_numbers(resumed.assign_attrs(of_reading), small_study)

    # Neither a user's own table nor another cohort is replaced unasked.
    (out / "groups.csv").write_text("mine")
    assert "groups.csv already exists" in terrazzo(*arguments, *outcomes).err
    pd.read_parquet(cells).assign(image=lambda t: "other " + t.image).to_parquet(cells)
    assert "result.nc already exists" in terrazzo(*arguments).err


def test_a_stopped_run_leaves_a_finished_study(files, monkeypatch):
    cells, _, out = files
    arguments = "cohort", cells, "--out", out, "--regions", 1, "--threads", 1
    assert terrazzo(*arguments, *SHORT).code == 0
    before = {name: (out / name).read_bytes() for name in RESULT_FILES}
    monkeypatch.setattr(Run, "wait", Run.stop)
    assert terrazzo(*arguments, "--iterations", 10**8).code == 130
    assert before == {name: (out / name).read_bytes() for name in RESULT_FILES}

    (out / "result.nc").write_bytes(before["result.nc"][:5000])
    assert "is damaged" in terrazzo(*arguments, *SHORT).err


@without_reports()
def test_the_rest_of_a_table_is_in_the_file_that_is_named(files, monkeypatch):
    cells, patients, out = files
    monkeypatch.setattr("terrazzo.cli.printing._MAX_PRINTED_ROWS", 1)
    command = "cohort", cells, "--out", out, "--regions", 1, *SHORT
    assert "2 more rows are in report.html" in terrazzo(*command).out
    command += "--patients", patients, "--group", "sex"
    assert "more rows are in groups.csv" in terrazzo(*command).out
    assert "more rows are in survival.csv" in terrazzo(*command, *SURVIVAL).out


@without_reports()
def test_a_poor_join_can_be_allowed_without_patients(files, tmp_path):
    cells, _, out = files
    (sheet := tmp_path / "sheet.csv").write_text("image,patient\nP1_1,P1\n")
    pd.read_parquet(cells).drop(columns="patient").to_parquet(cells)
    command = "cohort", cells, "--out", out, "--regions", 1, "--images", sheet, *SHORT
    assert "--allow-unmatched" in terrazzo(*command).err
    assert terrazzo(*command, "--allow-unmatched").code == 0


def test_faults_are_found_before_any_fit(files):
    cells, patients, out = files
    for options, message in [
        (["--patients", patients, "--time", "months", "--event", "died"], ": 'months' is not a"),
        (["--covariate", "age"], "--covariate needs a table of patients"),
        (["--recode", "stroma"], "OLD=NEW"),
        (["--max-iterations", 0], "--max-iterations must be"),
    ]:
        assert message in terrazzo("cohort", cells, "--out", out, *options).err
    assert not out.exists()
    out.mkdir()
    shutil.copy(patients, out / "summary.csv")
    assert "already exists" in terrazzo("cohort", cells, "--out", out).err


@pytest.mark.usefixtures("short_runs_agree")
def test_fit_names_its_input_writes_geojson_and_announces_a_long_run(files, monkeypatch):
    cells, _, out = files
    monkeypatch.setattr("terrazzo.potts.slides.SLIDE_CELLS", 100)
    said = terrazzo("fit", cells, "--only", WITH_AOI, "--out", out, *SHORT_CHAINS).out
    assert said.index("for 60 iterations") < said.index("Lattice")
    assert json.loads((out / "aoi.geojson").read_text())["type"] == "FeatureCollection"
    report = (out / "report.html").read_text("utf-8")
    assert "<b>File</b> cells.parquet" in report
    assert "<dt>cell class</dt><dd>cell_class</dd>" in report


@pytest.mark.usefixtures("short_runs_agree")
def test_overwriting_leaves_no_stale_file_and_deletes_none(files):
    cells, _, out = files
    options = cells, "--out", out, "--overwrite", *SHORT_CHAINS
    out.mkdir()
    (out / "clusters.csv").write_text("mine")
    for _ in range(2):
        assert terrazzo("fit", *options, "--only", WITH_AOI).code == 0
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert set(before) == {"clusters.csv", *RESULT_FILES, *outputs.names} - {"spacings.csv"}
    assert "update cell_aoi.csv, sites.csv, aoi.geojson beside" in terrazzo("cohort", *options).err
    assert "update aoi.geojson" in terrazzo("fit", *options, "--only", WITH_AOI, "--regions", 1).err
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_a_folder_of_refused_files_names_flags(small, tmp_path):
    (folder := tmp_path / "cells").mkdir()
    for name, rows in small.cells.groupby("image"):
        rows[["x", "y", "cell_class"]].to_csv(folder / f"{name}.csv", index=False)
    said = terrazzo("cohort", folder, "--out", tmp_path / "out", "--cell-class", "kind").err
    assert "None of the 6 images can be fitted. P1_1: --cell-class kind is not a column" in said
