import json

import numpy as np
import pandas as pd
import pytest
import shapely

import terrazzo as tz
from cohort.made_up import SHORT_CHAINS, planned, with_aoi
from locations import SHARED, needs_shared
from terrazzo import cohort

OFFSET = np.array([5000.0, 300.0])


def ring_and_corner(x, y):
    x, y = x - OFFSET[0], y - OFFSET[1]
    return (abs(np.hypot(x - 90, y - 80) - 35) < 15) | ((x < 30) & (y < 30))


@pytest.fixture(scope="module")
def fitted():
    cells = tz.potts.simulate(lattice=(16, 18)).cells
    cells[["x", "y"]] = 10 * cells[["x", "y"]] + OFFSET
    return with_aoi(tz.potts.fit(cells, **SHORT_CHAINS), ring_and_corner), cells


def union(collection):
    return shapely.union_all(
        [shapely.geometry.shape(one["geometry"]) for one in collection["features"]]
    )


@pytest.mark.usefixtures("short_runs_agree")
def test_geojson_covers_the_sites_of_the_area_and_no_others(fitted, tmp_path):
    result, cells = fitted
    tz.potts.save_geojson(result, tmp_path / "aoi.geojson")
    collection = json.loads((tmp_path / "aoi.geojson").read_text())
    assert [len(one["geometry"]["coordinates"]) for one in collection["features"]] == [1, 2]
    assert collection["features"][0]["properties"]["objectType"] == "annotation"
    nearest = tz.potts.aoi(result).swap_dims(row="y", column="x")
    nearest = nearest.sel(x=cells.x.to_xarray(), y=cells.y.to_xarray(), method="nearest")
    assert (shapely.intersects_xy(union(collection), cells.x, cells.y) == nearest).all()
    assert union(collection).bounds[:2] == (cells.x.min(), cells.y.min())
    assert tz.potts.aoi_geojson(result, cut=0.99)["features"] == []
    with pytest.raises(tz.InputError, match="already exists"):
        tz.potts.save_geojson(result, tmp_path / "aoi.geojson")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.usefixtures("short_runs_agree")
def test_any_area_makes_valid_polygons(fitted, seed):
    result = with_aoi(fitted[0], lambda x, _: np.random.default_rng(seed).random(x.shape) < 0.6)
    for feature in tz.potts.aoi_geojson(result)["features"]:
        assert shapely.geometry.shape(feature["geometry"]).is_valid


@pytest.mark.usefixtures("short_runs_agree")
def test_geojson_is_in_pixels_or_asks(fitted):
    result = fitted[0]
    pixels = np.array(union(tz.potts.aoi_geojson(result)).bounds)
    microns, upwards = result.assign_attrs(unit="µm"), result.assign_attrs(y_down=0)
    for shapes in (
        tz.potts.aoi_geojson(microns, pixel_size=0.25),
        tz.potts.aoi_geojson(microns.assign_attrs(pixel_size=0.25)),
    ):
        assert union(shapes).bounds == pytest.approx(4 * pixels)
    turned = union(tz.potts.aoi_geojson(upwards, image_height=1000))
    assert turned.bounds[1] == pytest.approx(1000 - pixels[3])
    for lacking, option in (microns, "pixel_size="), (upwards, "image_height="):
        with pytest.raises(tz.InputError, match=option):
            tz.potts.aoi_geojson(lacking)


def test_probabilities_go_into_anndata_by_name(fitted):
    anndata = pytest.importorskip("anndata")
    result, cells = fitted
    obs = pd.concat([cells.assign(image="a"), cells.assign(image="b")], ignore_index=True)
    obs.index = pd.Index([f"cell{number}" for number in obs.index], dtype=object)
    adata = anndata.AnnData(
        obs=obs[["cell_class", "image"]], obsm={"spatial": obs[["x", "y"]].values}
    )
    rows = tz.read_cells(adata).query("image == 'b'")
    adata = adata[::-1].copy()
    tz.potts.to_obs(result, rows, adata)
    column = adata.obs["aoi_probability"]
    np.testing.assert_array_equal(column[rows.index], tz.potts.cell_table(result).aoi_probability)
    assert column[adata.obs.image == "a"].isna().all()
    tz.potts.to_obs(result, tz.read_cells(adata).query("image == 'a'")[::-1], adata)
    assert adata.obs["aoi_probability"].notna().all()
    for wrong, options, message in [
        (rows, {}, "overwrite=True"),
        (rows, {"key": "image", "overwrite": True}, "something else"),
        (rows[::-1], {}, "not the cells of this fit"),
        (cells, {}, "not in obs_names"),
    ]:
        with pytest.raises(tz.InputError, match=message):
            tz.potts.to_obs(result, wrong, adata, **options)


@needs_shared
@pytest.mark.usefixtures("short_runs_agree")
def test_the_area_sits_on_the_nuclei_of_the_photograph():
    cells = tz.read_cells(SHARED / "cells/ovary_nest.csv", pixel_size=0.5)
    result = with_aoi(tz.potts.fit(cells, **SHORT_CHAINS), lambda x, y: y < 200)
    area, pixels = union(tz.potts.aoi_geojson(result)), pd.read_csv(SHARED / "cells/ovary_nest.csv")
    inside = shapely.intersects_xy(area, pixels.x, pixels.y)
    assert (inside == (pixels.y < 400)).mean() > 0.95
    assert shapely.box(0, 0, 1500, 1500).covers(area)


@pytest.fixture(scope="module")
def slide():
    """A ring of tissue."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.uniform(-100, 100, (40_000, 2)), columns=["x", "y"])
    cells = cells[abs(np.hypot(cells.x, cells.y) - 70) < 30]
    return cells.assign(cell_class=np.where(np.sin(cells.x) > np.cos(cells.y), "a", "b"))


def test_fields_lie_within_the_tissue_and_apart(slide):
    fields = tz.potts.sample_fields(slide, count=8, side=30)
    assert fields.image.nunique() == 8
    assert fields.index.is_unique
    assert fields[["x", "y"]].equals(slide.loc[fields.index, ["x", "y"]])
    sides = fields.groupby("image")[["x", "y"]].agg(np.ptp)
    assert ((sides > 23) & (sides <= 30)).all(axis=None)
    assert fields.groupby("image").size().min() > 0.65 * 30**2
    assert fields.equals(tz.potts.sample_fields(slide, count=8, side=30))
    assert not fields.equals(tz.potts.sample_fields(slide, count=8, side=30, seed=1))
    assert "of 99 fields fit" in tz.potts.sample_fields(slide, count=99, side=30).attrs["notes"][-1]
    with pytest.raises(tz.InputError, match="No field"):
        tz.potts.sample_fields(slide, side=150)


def test_a_slides_fields_are_one_patient(slide):
    slides = pd.concat([slide.assign(image="one"), slide.assign(image="two")])
    assert list(planned(slides, fields=3, field_side=30).image_patient) == ["one"] * 3 + ["two"] * 3
    sheet = pd.DataFrame({"image": ["one", "two"], "patient": "both"})
    study = planned(slides, fields=3, field_side=30, images=sheet)
    assert list(cohort.patient_table(study).patient) == ["both"]


def test_the_estimate_knows_the_lattice(slide):
    estimate = tz.potts.estimate(slide, spacing=4, iterations=500)
    assert estimate.sites == tz.potts.fit(slide, spacing=4, **SHORT_CHAINS).tissue.sum()
    assert estimate.seconds_per_iteration > 0
    assert "for 500 iterations" in str(estimate)
