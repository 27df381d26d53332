import json
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

import terrazzo as tz
from cohort.made_up import same_numbers, saved_fits
from terrazzo.cli import app

SHORT = ["--iterations", "60", "--chains", "2"]
SURVIVAL = ["--time", "days", "--event", "died"]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def files(small, tmp_path):
    small.cells.to_parquet(tmp_path / "cells.parquet")
    small.patients.replace({"patient": {"P3": "P9"}}).to_csv(tmp_path / "patients.csv", index=False)
    return tmp_path / "cells.parquet", tmp_path / "patients.csv", tmp_path / "out"


@pytest.mark.slow
def test_a_killed_command_loses_nothing_and_changes_nothing(files, small_study):
    cells, patients, out = files
    arguments = ["cohort", cells, "--out", out, "--slide", "slide", *SHORT]
    with subprocess.Popen(
        [sys.executable, "-m", "terrazzo", *arguments, "--threads", "1"]
    ) as first:
        while len(list(out.glob("images/records/*.npz"))) < 4 and first.poll() is None:
            time.sleep(0.01)
        first.kill()
    finished, before = len(list(out.glob("images/records/*.npz"))), saved_fits(out)
    assert 4 <= finished < 12

    said = command(*arguments, "--patients", patients, *SURVIVAL, "--group", "sex", "--export-aoi")
    assert "in an earlier run" in said
    assert "'P3'" in said
    assert "'P9'" in said
    assert len(pd.read_csv(out / "survival.csv")) == len(pd.read_csv(out / "by_patient.csv")) == 3
    assert len(list(out.glob("aoi/*.geojson"))) == 6
    assert len(before.items() & saved_fits(out).items()) >= finished

    # Other outcomes need no refit.
    before = saved_fits(out)
    with pytest.raises(tz.InputError, match="outcomes that this run would drop"):
        command(*arguments)
    assert "time" in tz.load(out / "result.nc")
    assert "not updated: survival.csv" in command(*arguments, "--overwrite")
    assert saved_fits(out) == before
    resumed = tz.load(out / "result.nc")
    same_numbers(resumed.assign_attrs(notes=small_study.attrs["notes"]), small_study)

    # Another cohort does not take this one's place unasked.
    pd.read_parquet(cells).assign(image=lambda t: "other " + t.image).to_parquet(cells)
    with pytest.raises(tz.InputError, match="already exists"):
        command(*arguments)


def test_faults_are_found_before_any_fit(files):
    cells, patients, out = files
    for options, message in [
        (["--patients", patients, "--time", "months", "--event", "died"], "columns found"),
        (SURVIVAL, "needs a table of patients"),
        (["--recode", "stroma"], "OLD=NEW"),
    ]:
        with pytest.raises(tz.InputError, match=message):
            command("cohort", cells, "--out", out, *options)
    assert not out.exists()
    out.mkdir()
    shutil.copy(patients, out / "summary.csv")
    with pytest.raises(tz.InputError, match="already exists"):
        command("cohort", cells, "--out", out)


def test_fit_writes_geojson_and_announces_a_long_run(files, monkeypatch):
    cells, _, out = files
    monkeypatch.setattr("terrazzo.cli.potts.SLIDE_CELLS", 100)
    said = command("fit", cells, "--only", "P1_1", "--out", out, *SHORT)
    assert said.index("for 60 iterations") < said.index("Lattice")
    assert json.loads((out / "aoi.geojson").read_text())["type"] == "FeatureCollection"
