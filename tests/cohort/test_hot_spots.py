"""The hot spots of named classes, as a measure of a cohort."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from commands import terrazzo
from terrazzo import InputError, cohort
from terrazzo.apps.cohort import CohortPage
from terrazzo.plots.reports import report_html

PATIENTS = pd.DataFrame({"patient": [f"P{number:02}" for number in range(12)]}).assign(
    arm=["hot", "even"] * 6, days=[900 - 700 * (n % 2) + 60 * n for n in range(12)], died=1
)
OPTIONS = {"measures": ["shares"], "hot_spots": ["T", "B"], "progress": False}


@pytest.fixture(scope="module")
def cells():
    """Both arms have the same share of T. In one arm, part of it lies in two patches."""
    rng, images = np.random.default_rng(0), []
    for number, (patient, arm) in enumerate(PATIENTS[["patient", "arm"]].to_numpy()):
        x, y = rng.uniform(0, 500, (2, 3000))
        patches = np.minimum(np.hypot(x - 120, y - 120), np.hypot(x - 380, y - 350)) < 55
        chance = 0.1 + 0.6 * (patches if arm == "hot" else patches.mean())
        names = np.where(rng.random(x.size) < chance, "T", "tumour").astype(object)
        names[:100] = "B" if number else None
        images.append(pd.DataFrame({"x": x, "y": y, "cell_class": names, "patient": patient}))
    return pd.concat(images, ignore_index=True).eval("image = patient")


@pytest.fixture(scope="module")
def study(cells):
    study = cohort.fit(cells, **OPTIONS)
    return cohort.add_outcomes(study, PATIENTS, group="arm", time="days", event="died")


def test_each_image_has_the_numbers_of_its_own_scan(cells, study):
    table = cohort.hot_spot_table(study).set_index(["image", "cell_class"])
    spacing = cohort.result_of(study, "hot_spots").attrs["spacing"]
    for image, name in ("P00", "T"), ("P01", "T"), ("P02", "B"):
        own = cells[cells["image"] == image]
        alone = tz.scan.cells(own, cell_class=name, spacing=spacing, progress=False)
        hot, row = alone["p_value"] <= 0.05, table.loc[image, name]
        assert [row["count"], row["p_value"]] == [hot.sum(), alone["p_value"].min()]
        assert row["area"] == pytest.approx(float(alone["members"][hot].sum()) * spacing**2)
    assert table.loc["P00", "T"]["count"] == 2
    assert table.loc["P00", "T"]["area"] == pytest.approx(2 * np.pi * 55**2, rel=0.5)
    assert table.loc["P00", "B"][["count", "area"]].tolist() == [0, 0]  # it has no B
    features = cohort.features(study, "hot_spots").set_index("patient")
    assert features.loc["P02", "T count"] == pytest.approx(10_000 * 2 / 3000)


def test_they_are_tested_saved_and_reported(study, tmp_path):
    tz.save(study, tmp_path / "study.nc")
    xr.testing.assert_identical(tz.load(tmp_path / "study.nc"), study)
    groups = cohort.compare(study)
    assert set(groups.query("q < 0.05")["feature"]) == {"T count", "T area"}
    ratios = cohort.hazards(study).query("measure == 'hot_spots'").set_index("feature")
    assert ratios["hazard_ratio"]["T area"] < 0.5
    assert len(cohort.halves(study, measure="hot_spots", feature="T area")) == 12
    assert "hot_spots[T area]" in cohort.patient_table(study)
    assert "of T hot spots is higher in hot than in even" in report_html(study)


def test_a_few_patients_hot_spots_make_no_finding(study):
    few = study.copy(deep=True)
    for name in "hot_spots_count", "hot_spots_area":
        few[name][3:] = 0
    for table in cohort.compare(few), cohort.hazards(few):
        rows = table[table["feature"].isin(["T count", "T area"])]
        assert (rows["p"].isna() & rows["note"].str.contains("patients")).tolist() == [True] * 2


def test_a_whole_cohort_goes_back_to_anndata(cells, tmp_path):
    import anndata

    few = cells[cells["image"] < "P02"].sample(frac=1, random_state=0).replace({"T": "CD8+ T"})
    adata = anndata.AnnData(obs=few.set_axis(few.index.map("c{}".format)))
    read, recode = tz.read_cells(adata), {"B": None}
    options = {"k": 2, "chains": 1, "iterations": 20, "recode": recode, "progress": False}
    study = cohort.fit(read, out=tmp_path, hot_spots=["CD8+ T"], **options)
    with pytest.raises(InputError, match="not the cells"):
        cohort.to_obs(study, read.assign(x=2 * read["x"]), adata)
    adata.obs["aoi_probability"] = 0.5
    with pytest.raises(InputError, match="overwrite"):
        cohort.to_obs(study, read, adata, out=tmp_path)
    assert "niche" not in adata.obs
    keys = cohort.to_obs(study, read, adata, out=tmp_path, overwrite=True)
    assert keys == ["niche", "niche_probability", "hot_spot_CD8pos_T", "aoi_probability"]
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "cells.h5ad")
    again = anndata.read_h5ad(tmp_path / "cells.h5ad")
    assert (
        again.obs[keys].astype(str).values.tolist() == adata.obs[keys].astype(str).values.tolist()
    )
    assert len(again.uns["hot_spot_CD8pos_T_colors"]) == 2

    first = read[read["image"] == "P00"]
    own, fit = adata.obs.loc[first.index], cohort.load_image(study, "P00", out=tmp_path)
    np.testing.assert_array_equal(
        own["aoi_probability"], tz.potts.cell_table(fit)["aoi_probability"]
    )
    spacing = cohort.result_of(study, "hot_spots").attrs["spacing"]
    alone = tz.scan.cells(first, cell_class="CD8+ T", spacing=spacing, progress=False)
    tz.scan.to_obs(alone, first, adata)
    inside = adata.obs.loc[first.index].query("hot_spot == 'inside'")
    assert (inside["cell_class"] == "CD8+ T").sum() == alone["observed"][
        alone["p_value"] <= 0.05
    ].sum()
    assert inside.index.tolist() == own.query("hot_spot_CD8pos_T == 'inside'").index.tolist() != []
    with pytest.raises(InputError, match="not the cells"):
        tz.scan.to_obs(alone, read[read["image"] == "P01"], adata, overwrite=True)


def test_bad_classes_are_named(cells, small):
    with pytest.raises(InputError, match="names 'CD8', but the classes are 'B', 'T'"):
        cohort.fit(cells, **OPTIONS | {"hot_spots": "CD8"})
    with pytest.raises(InputError, match="Name the classes to scan"):
        cohort.fit(cells, measures=["hot_spots"])
    with pytest.raises(InputError, match="Name the classes to scan"):
        cohort.hot_spot_table(cohort.fit(small.cells, measures=["shares"], progress=False))


def test_the_command_resumes_and_the_page_agrees(cells, tmp_path):
    few = cells[cells["image"] < "P03"]
    few.to_csv(tmp_path / "cells.csv", index=False)
    arguments = tmp_path / "cells.csv", "--measures", "shares", "--hot-spots", "T", "-o"
    for _ in range(2):
        code, _, said = terrazzo("cohort", *arguments, tmp_path / "out")
    assert (code, "Reusing the saved hot spots" in said) == (0, True)
    page = CohortPage(few)
    for box in page.fit.measures.values():
        box.value = False
    page.fit.hot_spots.value = ["T"]
    page.run()
    page.wait()
    assert page.keep.content("hot_spots.csv") == (tmp_path / "out/hot_spots.csv").read_bytes()
    assert "hot_spots=['T']" in page.keep.code.replace('"', "'")
    page.close()
