import json
import shutil

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from commands import contents, terrazzo, without_reports
from niches.bands import CLASSES, FORMULA, MARKUP, bands, fitted

TABLES = "summary", "niches", "cell_niches", "shares", "patient_shares", "shapes", "borders"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    tz.save(fitted(), path := tmp_path_factory.mktemp("niches") / "saved.nc")
    return path


@pytest.fixture(autouse=True)
def here(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(saved, tmp_path)
    with without_reports():
        yield


def niches(*arguments):
    return terrazzo("niches", *arguments, "--out", "out")


def test_a_simulated_cohort_s_niches_are_found_with_no_option(tmp_path):
    made = terrazzo("simulate", "--niches", 2, "--images", 2, "--cells", 1200, "--out", "made")
    assert made.out.endswith("terrazzo niches made/cells.csv")
    said = niches("made/cells.csv")
    assert said.code == 0
    assert "The 2 images hold 2 niches" in said.out
    written = contents(tmp_path / "out")
    assert {"result.nc", "report.html", *(f"{name}.csv" for name in TABLES)} < set(written)
    assert sum(name.startswith("outlines/") for name in written) == 2
    cells, truth = pd.read_csv("out/cell_niches.csv"), pd.read_csv("made/true_niches.csv")
    pd.testing.assert_frame_equal(cells[["image", "x", "y"]], truth[["image", "x", "y"]])
    assert pd.crosstab(cells["niche"], truth["niche"]).max().sum() > 0.9 * len(cells)

    for options, message in [
        (["--images", 2], "--images is for a cohort. Give --niches."),
        (["--niches", 2, "--density", 3], "--density has no effect"),
        (["--lattice", "8x8", "--overwrite"], "another kind of simulation"),
    ]:
        assert message in terrazzo("simulate", *options, "--out", "made").err


def test_a_saved_result_is_written_anew_with_names_and_a_margin(tmp_path):
    assert niches("saved.nc", "--rename", f"{FORMULA}=a=b", "--margin", "a=b").code == 0
    cells = pd.read_csv("out/cell_niches.csv")
    assert set(cells["niche"].dropna()) == {MARKUP, "a=b", "stroma"}
    assert f"'{FORMULA}" in set(cells["cell_class"])
    expected = tz.niches.edge_distance(fitted(), FORMULA)
    np.testing.assert_allclose(cells["edge_distance"], expected, atol=0.01)
    features = json.loads((tmp_path / "out/outlines/b.geojson").read_text())["features"]
    assert "a=b" in [feature["properties"]["name"] for feature in features]

    before = contents(tmp_path / "out")
    assert "--overwrite" in niches("out/result.nc", "--level", 2).err
    assert contents(tmp_path / "out") == before
    assert "3 are merged into 2" in niches("out/result.nc", "--level", 2, "--overwrite").out
    assert len(pd.read_csv("out/niches.csv")) == 2


def test_new_images_keep_the_niches_and_their_ids_and_replace_old_outlines(tmp_path):
    niches("saved.nc")
    (tmp_path / "out/outlines/mine.geojson").write_text("{}")
    new = bands({"c": (0, 0)}, seed=1).replace({"cell_class": {"stroma": "fibroblast"}})
    new.assign(cell_id=[f"{n:05}" for n in new.index]).to_csv("new.csv", index=False)
    assigning = "new.csv", "--assign", "saved.nc", "--overwrite"
    assert "'fibroblast'" in niches(*assigning).err
    assert "1 new image was labelled" in niches(*assigning, "--recode", "fibroblast=stroma").out
    assert sorted(contents(tmp_path / "out/outlines")) == ["c.geojson", "mine.geojson"]
    assert set(tz.load("out/result.nc")["niche"].values) == set(CLASSES)
    ids = pd.read_csv("out/cell_niches.csv", dtype=str)["cell_id"]
    assert ids.tolist() == [f"{n:05}" for n in new.index]


def test_a_wrong_name_does_not_cost_the_fit():
    bands({"c": (0, 0)}, size=500).to_csv("cells.csv", index=False)
    said = niches("cells.csv", "--k", 2, "--margin", "tumour")
    assert said.code == 2
    assert "No niche is named 'tumour'" in said.err
    assert "out/result.nc in place of the cells" in said.err
    assert tz.load("out/result.nc").sizes["niche"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cells.csv", "--k", 30], "cannot hold 30 niches"),
        (["cells.csv", "--recode", f"{MARKUP}=stroma", "--recode", f"{FORMULA}=stroma"], "class"),
        (["cells.csv", "--rename", "tumour"], "--rename takes OLD=NEW"),
        (["cells.csv", "--assign", "saved.nc", "--k", 2], "leave out --k"),
        (["cells.csv", "--assign", "cells.csv"], "cells.csv"),
        (["saved.nc", "--spacing", 9], "leave out --spacing"),
        (["saved.nc", "--level", 99], "--level"),
        (["saved.nc", "--rename", "stroma=T", "--rename", "stroma=B"], "'stroma' in two ways"),
        (["."], "would mix with the cells"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(arguments, message, tmp_path):
    bands(size=200).to_csv("cells.csv", index=False)
    said = niches(*arguments)
    assert said.code == 2
    assert message in said.err
    assert not contents(tmp_path / "out")
