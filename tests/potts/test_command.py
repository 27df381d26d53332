import json
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import terrazzo as tz
from commands import contents, file_size_limit, terrazzo, without_reports
from locations import SHARED, needs_shared
from terrazzo.run import Run


@pytest.fixture
def table(cells, tmp_path):
    cells.replace({"immune": "[red]=1+1"}).to_csv(tmp_path / "cells.csv", index=False)
    return tmp_path / "cells.csv"


def test_simulate_then_fit(tmp_path):
    assert terrazzo("simulate", "--out", tmp_path, "--lattice", "20x24").code == 0
    assert len(pd.read_csv(tmp_path / "true_sites.csv")) == 480
    options = "--lattice 20x24 --iterations 100 --chains 2 --model published --d 1 --seed 4"
    run = terrazzo("fit", tmp_path / "cells.csv", "--out", tmp_path, *options.split())
    assert run.code == 0
    assert "θ above 0 means" in run.out
    result = tz.load(tmp_path / "result.nc")
    assert (result["tissue"].shape, result.attrs["seed"], result["d"].max()) == ((20, 24), 4, 1)
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 6
    assert (tmp_path / "report.html").exists()


def test_results_are_replaced_only_when_asked(table, tmp_path):
    command = "fit", table, "--out", tmp_path, "--iterations", 200
    assert "[red]=1+1" in terrazzo(*command).out
    again = terrazzo(*command, "--seed", 1)
    assert again.code == 2
    assert "--overwrite" in again.err
    assert tz.load(tmp_path / "result.nc").attrs["seed"] == 0
    assert terrazzo(*command, "--seed", 1, "--overwrite").code == 0
    assert tz.load(tmp_path / "result.nc").attrs["seed"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--lattice", "big"], "such as 50x50"),
        (["--lattice", "9999x9999"], "past the limit"),
        (["--cell-class", "kind"], "kind"),
        (["--only", "A1"], "no image 'A1'"),
    ],
)
def test_errors_name_their_cause(table, options, cause, tmp_path):
    run = terrazzo("fit", table, "--out", tmp_path / "out", *options)
    assert run.code == 2
    assert cause in run.err


def test_one_image_of_several(cells, tmp_path):
    cells.assign(image=(cells["x"] > 15).map({True: "B", False: "A"})).to_csv(tmp_path / "two.csv")
    command = "fit", tmp_path / "two.csv", "--out", tmp_path, "--iterations", 30
    assert "--only" in terrazzo(*command).err
    assert terrazzo(*command, "--only", "B").code == 0
    assert tz.load(tmp_path / "result.nc")["cell_x"].min() > 15


@pytest.fixture(scope="module")
def first_fit(simulation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    simulation.cells.to_csv(folder / "cells.csv", index=False)
    with without_reports():
        assert terrazzo("fit", folder / "cells.csv", "--out", folder, "--iterations", 30).code == 0
    return folder


@pytest.fixture
def refit(first_fit, tmp_path):
    """The command that replaces a finished fit in `tmp_path`."""
    shutil.copytree(first_fit, tmp_path, dirs_exist_ok=True)
    options = "--overwrite", "--iterations", 30, "--seed", 1
    with without_reports():
        yield "fit", tmp_path / "cells.csv", "--out", tmp_path, *options


@pytest.mark.parametrize(
    ("sent", "code", "word"),
    [(signal.SIGINT, 130, "Interrupted"), (signal.SIGTERM, 143, "Terminated")],
)
def test_a_signal_while_writing_leaves_the_old_result(
    refit, sent, code, word, tmp_path, monkeypatch
):
    before = contents(tmp_path)
    monkeypatch.setattr(pd.DataFrame, "to_csv", lambda *_, **__: signal.raise_signal(sent))
    run = terrazzo(*refit)
    assert run.code == code
    assert f"{word}. No result was written to {tmp_path}, and none was replaced." in run.err
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_old_result(refit, tmp_path):
    before = contents(tmp_path)
    with file_size_limit(len(before["report.html"]) // 2):
        run = terrazzo(*refit)
    assert run.code == 2
    assert f"Cannot write {tmp_path / 'report.html'}" in run.err
    assert "none was replaced" in run.err
    assert contents(tmp_path) == before


def test_a_stopped_fit_is_kept_beside_a_finished_one(refit, tmp_path, monkeypatch):
    before = contents(tmp_path)
    monkeypatch.setattr(Run, "wait", Run.stop)
    run = terrazzo(*refit, "--iterations", 10**8, encoding="ascii")
    assert run.code == 130
    assert before.items() < contents(tmp_path).items()
    assert tz.load(tmp_path / "stopped/result.nc").attrs["status"] == "stopped"


@pytest.mark.usefixtures("short_runs_agree")
def test_an_outline_that_cannot_be_made_leaves_no_old_one(refit, tmp_path):
    assert "--image-height" in terrazzo(*refit, "--no-y-down").out
    assert not (tmp_path / "aoi.geojson").exists()


@pytest.mark.usefixtures("short_runs_agree")
def test_the_outline_takes_the_images_origin(refit, tmp_path, monkeypatch):
    monkeypatch.setattr("terrazzo.potts.exports.aoi", lambda result, **_: result["tissue"])
    assert terrazzo(*refit, "--origin", -1000, 0, "--geojson-pixel-size", 0.5).code == 0
    [shape] = json.loads((tmp_path / "aoi.geojson").read_text())["features"]
    left = min(x for x, _ in shape["geometry"]["coordinates"][0])
    assert left == pytest.approx((pd.read_csv(tmp_path / "cells.csv").x.min() + 1000) / 0.5, abs=1)


def test_several_columns_name_an_image(cells, tmp_path):
    cells.assign(a=cells.x // 20, b=cells.y // 20).to_csv(file := tmp_path / "four.csv")
    assert "holds 4 images" in terrazzo("fit", file, "--image", "a", "--image", "b").err
    assert "no names" in terrazzo("fit", file, "--image", "", "--only", "1").err


@pytest.mark.slow
def test_demo(tmp_path):
    run = terrazzo("demo", "--out", tmp_path, "--iterations", 60)
    assert run.code == 0
    assert "Histolytics" in run.out
    assert tz.load(tmp_path / "result.nc").attrs["unit"] == "px"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_writes_the_draws_so_far(table, tmp_path):
    assert terrazzo("fit", table, "--out", tmp_path / "compiled", "--iterations", "10").code == 0
    command = [
        "-m",
        "terrazzo",
        "fit",
        table,
        "--out",
        tmp_path / "out",
        "--iterations",
        "999999999",
    ]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        try:
            while not (tmp_path / "out").exists():
                assert process.poll() is None
                time.sleep(0.1)
            watched = psutil.Process(process.pid)
            began = watched.cpu_times().user
            while watched.cpu_times().user < began + 7:
                assert process.poll() is None
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert b"Stopped" in process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 130
    assert tz.load(tmp_path / "out/result.nc").attrs["status"] == "stopped"


@pytest.mark.slow
@needs_shared
def test_the_lung_image_converges(tmp_path):
    run = terrazzo("fit", SHARED / "cells/nlst_lung.txt", "--out", tmp_path)
    assert "Converged after" in run.out
    background = pd.read_csv(tmp_path / "summary.csv").query("region == 'background'")
    assert (background["high"] < 0).all()
    assert background["r_hat"].max() <= 1.02
    assert background["ess"].min() >= 400
