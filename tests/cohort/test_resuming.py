"""Which studies and fits count as the same, and what a failed run leaves."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
import terrazzo_kernels
from cohort.made_up import WHOLE, planned, same_numbers, saved_fits
from commands import contents, file_size_limit, terrazzo, without_reports
from terrazzo import cohort
from terrazzo.cohort.identity import difference
from terrazzo.io import code_version
from terrazzo.potts.measure import Theta
from terrazzo.run import Run

SHORT = "--iterations", 30, "--chains", 1, "--measures", "theta"


@pytest.fixture(scope="module")
def numbered(small):
    """Six images, named 1 to 6."""
    return small.cells.assign(image=(pd.factorize(small.cells.image)[0] + 1).astype(str))


def pick(cells, names):
    return cells[cells.image.isin(list(names))]


def other(cells, names="123456"):
    """Give these images other cells."""
    return cells.assign(x=cells.x.mask(cells.image.isin(list(names)), cells.x.max() - cells.x))


def run(cells, out, *options):
    cells.to_csv(file := out.with_suffix(".csv"), index=False)
    with without_reports():
        return terrazzo("cohort", file, "--out", out, *SHORT, *options)


@pytest.fixture(scope="module")
def first_run(numbered, tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "out"
    assert run(pick(numbered, "123"), out, "--export-aoi").code == 0
    (out / "aoi/drawn.geojson").write_text("mine")
    return out


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "out")


def test_another_study_is_not_replaced_however_its_names_overlap(numbered, out):
    before = contents(out)
    for cells in (
        other(pick(numbered, "145")),
        other(pick(numbered, "123")),
        other(pick(numbered, "1234"), "23"),
        pick(numbered, "145"),
        pick(numbered, "12"),
    ):
        ended = run(cells, out, "--export-aoi")
        assert ended.code == 2
        assert "holds another study" in ended.err
        assert contents(out) == before


def test_images_can_be_added_and_corrected(numbered, out):
    ended = run(other(pick(numbered, "1234"), "3"), out, "--export-aoi")
    assert "4 of 4 images fitted (2 in an earlier run)" in ended.out
    assert "1 image again: its saved fit is for other cells or settings" in ended.err


def test_a_study_without_each_images_hash_is_still_recognized(numbered):
    earlier = planned(pick(numbered, "12")).drop_vars("cells_hash")
    assert not difference(earlier, planned(pick(numbered, "123")))
    assert difference(earlier, planned(other(pick(numbered, "123"), "2")))


@pytest.mark.usefixtures("short_runs_agree")
def test_overwriting_keeps_nothing_of_the_other_study(numbered, out):
    cells = other(pick(numbered, "45"))
    assert "would not update aoi" in run(cells, out, "--overwrite").err
    assert run(cells, out, "--overwrite", "--export-aoi").code == 0
    names = {path.name for path in (out / "aoi").iterdir()}
    assert names == {"4.csv", "4.geojson", "5.csv", "5.geojson", "drawn.geojson"}
    spacing = planned(out.with_suffix(".csv")).attrs["spacing"]
    assert tz.load(out / "result.nc").attrs["spacing"] == spacing


def test_a_users_own_outline_is_not_replaced_on_resuming(numbered, out):
    (out / "aoi/1.csv").unlink()
    (out / "aoi/1.geojson").write_text("mine")
    assert "1.geojson already exists" in run(pick(numbered, "123"), out, "--export-aoi").err


@pytest.mark.parametrize("failure", ["export", "stop"])
@pytest.mark.usefixtures("short_runs_agree")
def test_a_failed_overwrite_leaves_the_study_and_its_fits(numbered, out, failure, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = contents(out)
    del before["images/cohort.json"]
    with monkeypatch.context() as patch:
        if failure == "export":
            patch.setattr("terrazzo.cohort.exports.save_geojson", interrupt)
            options = ()
        else:
            patch.setattr(Run, "wait", Run.stop)
            options = "--iterations", 10**8
        cells = other(pick(numbered, "1")).assign(y=lambda cells: cells.y * 3)
        ended = run(cells, out, "--overwrite", "--export-aoi", *options)
    assert ended.code == 130
    assert "none was replaced" in ended.err or "left as it was" in ended.out
    assert before.items() <= contents(out).items()
    assert "(3 in an earlier run)" in run(pick(numbered, "123"), out).out


def flip(path, share, count=1):
    content = bytearray(path.read_bytes())
    for place in range(int(share * len(content)), int(share * len(content)) + count):
        content[place] ^= 4
    path.write_bytes(content)


def swap(first, second):
    held = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(held)


@pytest.mark.parametrize(
    "damage",
    [
        lambda fits, records: flip(fits[0], 0.9),
        lambda fits, records: fits[0].write_bytes(bytes(fits[0].stat().st_size)),
        lambda fits, records: swap(*fits),
        lambda fits, records: swap(*records),
        # One bit may fall in a zip's spare header, where it changes no value.
        lambda fits, records: [flip(path, 0.1, count=200) for path in records],
    ],
)
def test_a_damaged_fit_never_counts_as_done(numbered, damage, tmp_path):
    cells, said = pick(numbered, "12"), []
    study = cohort.fit(cells, out=tmp_path, **WHOLE)
    damage(sorted(tmp_path.glob("images/*.nc")), sorted(tmp_path.glob("images/records/*")))
    with pytest.raises(tz.InputError, match="damaged"):
        cohort.load_image(study, "1", out=tmp_path)
    same_numbers(cohort.fit(cells, out=tmp_path, **WHOLE | {"progress": said.append}), study)
    assert any("damaged" in status.message for status in said)
    assert np.array_equal(cohort.load_image(study, "1", out=tmp_path).cell_x, pick(cells, "1").x)


def test_a_full_disk_is_an_error_and_not_a_skipped_image(numbered, out):
    before = contents(out)
    pick(numbered, "1234").to_csv(file := out.with_suffix(".csv"), index=False)
    with file_size_limit(20_000):
        ended = terrazzo("cohort", file, "--out", out, *SHORT, "--export-aoi")
    assert ended.code == 2
    assert "Cannot write" in ended.err
    assert "run again to resume" in ended.err
    del before["images/cohort.json"]
    assert before.items() <= contents(out).items()


@pytest.fixture
def kernels(tmp_path):
    source, copy = terrazzo_kernels.__path__[0], tmp_path / "code/terrazzo_kernels"
    return shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))


def test_the_samplers_version_follows_its_code_alone(kernels, monkeypatch):
    monkeypatch.setitem(code_version._PACKAGES, "terrazzo_kernels", kernels)
    for path in kernels.rglob("*.py"):
        text = path.read_text("utf-8").replace('"""', '"""Reworded. ', 1)
        path.write_text(f"# A comment\n\n{text}", "utf-8", newline="\r\n")
    (kernels / "scan/grid.py").write_text("another_method = 1\n")
    assert code_version.code_version(Theta.__module__) == Theta.version
    with (kernels / "potts/flags.py").open("a") as source:
        source.write("changed = 1\n")
    assert code_version.code_version(Theta.__module__) != Theta.version


def test_every_potts_kernel_counts_towards_the_version():
    folder = Path(terrazzo_kernels.__path__[0], "potts")
    names = {f"terrazzo_kernels.potts.{path.stem}" for path in folder.glob("[a-z]*.py")}
    # prior.py only draws simulated images.
    counted = set(code_version.counted_code(Theta.__module__))
    assert names - counted <= {"terrazzo_kernels.potts.prior"}
    assert not counted & {"terrazzo.settings", "terrazzo.outputs", "terrazzo.potts.outputs"}


def test_code_behind_a_lazy_package_counts_towards_a_version():
    assert "terrazzo.potts.job" in code_version.counted_code("terrazzo.potts")


@pytest.mark.slow
def test_fits_by_another_sampler_are_redone(numbered, out, tmp_path):
    code = shutil.copytree(tz.__path__[0], tmp_path / "code/terrazzo")
    with (code / "potts/proposal.py").open("a") as source:
        source.write("changed = 1\n")
    pick(numbered, "123").to_csv(file := tmp_path / "out.csv", index=False)
    before = saved_fits(out)
    ended = subprocess.run(
        map(
            str,
            [sys.executable, "-m", "terrazzo", "cohort", file, "-o", out, *SHORT, "--export-aoi"],
        ),
        env=os.environ | {"PYTHONPATH": str(code.parent), "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert b"3 images again: their saved fits are from another version" in ended.stderr
    assert b"theta above 0" in ended.stdout
    assert before.items() < saved_fits(out).items()
    assert len(saved_fits(out)) == 2 * len(before)
