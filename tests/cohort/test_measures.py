"""One study with several measures: their order, the early result, skipping and resuming."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from cohort.made_up import QUICK, WHOLE, same_numbers, saved_fits
from commands import terrazzo
from terrazzo import cohort
from terrazzo.cohort.parts import standings
from terrazzo.cohort.stages import ImageFits
from terrazzo.tissue.dots import Dots, dots_of

ALL = WHOLE | {"measures": None, "k": 2, "chains": 1, "iterations": 30}


@pytest.fixture(scope="module")
def whole(small, tmp_path_factory):
    """A study with every measure, its folder, and its early results."""
    out, early = tmp_path_factory.mktemp("whole"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("terrazzo.cohort.job._SMALL_SECONDS", 0)
        return cohort.fit(small.cells, out=out, early=early.append, **ALL), out, early


def states(study):
    return [standing.state for standing in standings(study).values()]


def test_a_study_holds_each_methods_own_result(small, whole, tmp_path):
    tz.save(whole[0], tmp_path / "study.nc")
    study = tz.load(tmp_path / "study.nc")
    near = tz.neighbours.measure(small.cells, progress=False)
    xr.testing.assert_identical(cohort.result_of(study, "neighbours"), near)
    found = tz.niches.fit(small.cells, k=2, progress=False)
    xr.testing.assert_identical(cohort.result_of(study, "niches"), found)
    row = cohort.image_table(study).iloc[0]
    assert row[f"niche[{found.niche.values[1]}]"] == pytest.approx(found.share.values[0, 1])
    rows = tz.neighbours.summary(near).set_index(["image", "class_a", "class_b"])
    expected = rows.enrichment[row["image"], "stroma", "tumour"]
    assert row["enrichment[stroma|tumour]"] == pytest.approx(expected, abs=0.01)


def test_the_quick_measures_come_first_and_keep_their_numbers(small, whole):
    study, _, (first, second) = whole
    assert states(first) == ["done", "done", "waiting", "waiting"]
    assert states(second) == ["done", "done", "done", "waiting"]
    assert states(study) == ["done"] * 4
    assert first.attrs["verdict"].startswith("Running, with niches and the θ of 6 images to go")
    early, late = cohort.patient_table(first), cohort.patient_table(study)
    pd.testing.assert_frame_equal(early, late[early.columns])
    assert early.filter(like="enrichment").notna().all(axis=None)
    with pytest.raises(tz.InputError, match="not come so far"):
        cohort.result_of(first, "niches")


def test_resuming_serves_every_measure_and_redoes_a_damaged_one(small, whole, monkeypatch):
    study, out, _ = whole
    (damaged,) = out.glob("images/measures/neighbours-*")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    fits = saved_fits(out)
    monkeypatch.delattr("terrazzo.niches.job.NichesJob.step")
    same_numbers(cohort.fit(small.cells, out=out, **ALL), study)
    assert saved_fits(out) == fits
    assert not damaged.read_bytes().endswith(b"?")


def test_past_its_limit_of_classes_theta_is_skipped(small):
    cells = small.cells.assign(cell_class=np.arange(len(small.cells)) % 65)
    study = cohort.fit(cells, **QUICK)
    assert states(study) == ["done", "done", "skipped"]
    assert "65 classes, and θ's limit is 64" in study.attrs["verdict"]
    assert cohort.summary(study).note.str.contains("limit is 64").all()
    with pytest.raises(tz.InputError, match=r"limit is 64.*recode="):
        cohort.fit(cells, measures=["theta"])


def test_an_image_with_no_theta_still_counts_in_the_other_measures(small):
    cells = small.cells.assign(y=small.cells.y.mask(small.cells.image == "P1_1", small.cells.x))
    study = cohort.fit(cells, **WHOLE)
    assert "one line" in study.reason.values[0]
    assert list(cohort.patient_table(study).images) == [2, 2, 2]


def test_an_early_result_is_whole_and_never_replaces_a_finished_one(small, tmp_path, monkeypatch):
    small.cells.to_parquet(cells := tmp_path / "cells.parquet")
    out = tmp_path / "out"
    command = "cohort", cells, "--out", out, "--regions", 1, "--iterations", 30, "--chains", 1
    command += "--measures", "neighbours", "--measures", "theta"
    monkeypatch.setattr("terrazzo.cohort.job._SMALL_SECONDS", 0)

    def failing(*more):
        def fail(_):
            raise tz.InputError("No more.")

        with monkeypatch.context() as patch:
            patch.setattr(ImageFits, "step", fail)
            return terrazzo(*command, *more)

    assert "An early result is whole" in failing().err
    assert tz.load(out / "result.nc").attrs["status"] == "running"
    assert pd.read_csv(out / "neighbours.csv").enrichment.notna().all()
    assert "to go" in (out / "report.html").read_text("utf-8")
    assert terrazzo(*command).code == 0
    finished = (out / "result.nc").read_bytes()
    assert tz.load(out / "result.nc").attrs["status"] == "completed"
    assert failing("--seed", 1).code == 2
    assert (out / "result.nc").read_bytes() == finished


def test_the_first_step_writes_no_early_result_since_ctrl_c_does_not_wait_for_it(
    small, monkeypatch
):
    monkeypatch.setattr("terrazzo.cohort.job._SMALL_SECONDS", 0)
    events = []
    options = {
        "early": lambda _: events.append("early"),
        "progress": lambda _: events.append("step"),
    }
    cohort.fit(small.cells, **QUICK | options | {"measures": ["shares", "theta"]})
    assert events.index("step") < events.index("early")


def test_a_study_keeps_the_cells_of_small_images_whole(small, whole):
    own = small.cells[small.cells.image == "P2_1"].sort_values("x")
    kept = dots_of(whole[0], 2).sort_values("x")
    np.testing.assert_allclose(kept[["x", "y"]], own[["x", "y"]], atol=1e-4)
    assert list(kept.cell_class) == list(own.cell_class)


def test_thinning_spares_rare_classes():
    rng = np.random.default_rng(0)
    points, labels = rng.random((20_000, 2)) * 500, np.repeat([0, 1, 2], [15_000, 4_950, 50])
    dots = Dots.of(points, labels, 5_000).thinned(2_050)
    assert np.bincount(dots.labels) == pytest.approx([1_000, 1_000, 50], rel=0.1)
    assert np.array_equal(Dots.of(points[::-1], labels[::-1], 2_050).points, dots.points)
