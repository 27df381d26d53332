"""Short chains on real data. validation/cohort.py runs them in full."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from cohort.made_up import QUICK, WHOLE, planned
from locations import SHARED, needs_shared
from terrazzo import cohort
from terrazzo.plots.reports import report_html

pytestmark = needs_shared


@pytest.fixture(scope="module")
def lung():
    return tz.read_cells(SHARED / "cohorts/lung/cells.csv.gz")


@pytest.fixture(scope="module")
def breast():
    return tz.read_cells(SHARED / "cohorts/breast/cells.csv.gz")


@pytest.mark.slow
def test_every_lung_image_is_accounted_for(lung):
    study = cohort.fit(lung, **WHOLE | {"iterations": 4, "chains": 1})
    images = cohort.image_table(study).set_index("image")
    assert (len(images), len(cohort.patient_table(study))) == (247, 50)
    counts = lung.groupby("image").cell_class.count()
    assert (images.state[counts < 50] == "skipped").all()
    assert (images.state[counts >= 100] == "fitted").all()
    assert ((images.state == "skipped") == (images.reason != "")).all()
    rows = cohort.summary(study)
    for name, lacking in ("other", 31), ("tumor", 2):
        absent = images.index[images[f"share[{name}]"] == 0]
        assert len(absent) == lacking
        pairs = rows[rows.image.isin(absent) & ((rows.class_a == name) | (rows.class_b == name))]
        assert pairs.note.str.contains("missing from the image|skipped").all()


@pytest.mark.slow
def test_theta_tells_mixed_from_compartmentalized_tumours(breast):
    study = cohort.fit(breast, spacing=70, **WHOLE | {"iterations": 500, "chains": 1})
    study = cohort.add_outcomes(
        study, SHARED / "cohorts/breast/patients.csv", group="published_class"
    )
    row = cohort.compare(study).query("measure == 'theta' and feature == 'immune|tumor'").iloc[0]
    assert row["patients[mixed]"] + row["patients[compartmentalized]"] >= 28
    assert row.auc >= 0.8


@pytest.mark.slow
def test_half_the_cells_give_the_same_theta(breast):
    cells = breast[breast.image == "K03_1"]
    both = pd.concat([cells, cells.sample(frac=0.5, random_state=0).assign(image="half")])
    study = cohort.fit(both, spacing=80, **WHOLE | {"iterations": 1500})
    full, half = (
        cohort.summary(study).query("class_a == 'immune' and class_b == 'tumor'").itertuples()
    )
    assert max(full.low, half.low) < min(full.high, half.high)


@pytest.mark.slow
def test_losing_immune_cells_moves_theta_but_makes_no_finding(breast):
    whole = breast[breast.image.isin(breast.image.unique()[:16])]
    kept = (whole.cell_class != "immune") | (np.random.default_rng(0).random(len(whole)) < 0.25)
    twins = whole[kept].assign(image=lambda cells: cells.image.astype(str) + " thinned")
    both = pd.concat([whole, twins], ignore_index=True)
    study = cohort.fit(both, **WHOLE | {"iterations": 100, "chains": 1})
    images = pd.DataFrame({"image": study.image.values})
    images["arm"] = np.where(images.image.str.endswith("thinned"), "thinned", "whole")
    table = cohort.compare(cohort.add_outcomes(study, images, group="arm"))
    rows = table.set_index(["measure", "feature"])
    assert rows.p["share", "immune"] < 0.001
    assert rows.p_alone["theta", "immune|tumor"] < 0.05 < rows.p["theta", "immune|tumor"]


def test_a_stray_cell_and_holes_are_masked(lung):
    cells = lung[lung.patient == "L002"]
    stray = cells.query("image == 'L002_2'").head(1).assign(x=9e4, y=9e4)
    study, strayed = (cohort.fit(rows, **QUICK) for rows in (cells, pd.concat([cells, stray])))
    assert strayed.attrs["spacing"] == pytest.approx(study.attrs["spacing"], rel=0.02)
    assert strayed.sizes["map_row"] == pytest.approx(study.sizes["map_row"], abs=1)
    holes = study.class_map.values < 0
    assert holes.any()
    assert (study.aoi_map.values[holes] < 0).all()


def test_a_merged_inform_file_is_four_images():
    study = planned(SHARED / "exports/inform_merge_cell_seg_data.txt")
    assert study.sizes["image"] == 4
    assert (np.sort(study.cells.sum("cell_class")) <= [66, 68, 215, 270]).all()


@pytest.mark.slow
def test_many_classes_run_and_report():
    study = cohort.fit(SHARED / "exports/anndata_old_layout.h5ad", **WHOLE | {"chains": 1})
    assert study.sizes["pair"] == 25 * 24 // 2
    assert "summary.csv has every pair" in report_html(study)
