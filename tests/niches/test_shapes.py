"""A result's shapes and exports, against the bands that it was fitted to."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely

import terrazzo as tz
from niches.bands import (
    CLASSES,
    CORNERS,
    EDGES,
    FORMULA,
    HEIGHT,
    MARKUP,
    WIDTH,
    across,
    bands,
    fitted,
    named_by_band,
)
from terrazzo.errors import InputError


def outlines(collection):
    return {
        feature["properties"]["name"]: shapely.geometry.shape(feature["geometry"])
        for feature in collection["features"]
    }


def test_areas_and_borders_are_those_of_the_bands():
    areas = tz.niches.areas(fitted()).set_index(["image", "niche"])
    borders = tz.niches.borders(fitted())
    for image in CORNERS:
        own = areas.loc[image].loc[list(CLASSES)]
        # A lattice places a straight border only to within half a square.
        widths = pytest.approx(np.diff([0, *EDGES, WIDTH]), abs=fitted().attrs["spacing"] / 2)
        assert own["area"].to_numpy() / HEIGHT == widths
        assert own["area_share"].sum() == pytest.approx(1)
        assert (own["largest_patch"] > 0.98 * own["area"]).all()
        lengths = {
            frozenset([row.niche_a, row.niche_b]): row.length
            for row in borders[borders["image"] == image].itertuples()
        }
        for pair in CLASSES[:2], CLASSES[1:]:
            assert 0.97 * HEIGHT < lengths[frozenset(pair)] < 1.3 * HEIGHT
        assert lengths[frozenset(CLASSES[::2])] < 0.1 * HEIGHT
        assert own["border"].sum() == pytest.approx(2 * sum(lengths.values()))


def test_distances_keep_the_cells_order_and_are_below_zero_within():
    x, (left, right) = across(bands()), EDGES
    truths = {(FORMULA,): np.maximum(left - x, x - right), (MARKUP, FORMULA): x - right}
    for names, truth in truths.items():
        errors = (tz.niches.edge_distance(fitted(), names) - truth).abs()
        assert errors.isna().mean() < 0.01
        assert errors.median() < 4  # a square's side is about 13
    assert tz.niches.edge_distance(fitted(), CLASSES).isna().all()
    with pytest.raises(InputError, match="No niche is named 'tumour'"):
        tz.niches.edge_distance(fitted(), "tumour")


@pytest.mark.parametrize("image", CORNERS)
def test_outlines_hold_their_cells_and_agree_with_the_tables(image):
    found = fitted()
    collection = tz.niches.geojson(found, image=image)
    cells = tz.niches.labels(found).assign(distance=tz.niches.edge_distance(found, MARKUP))
    cells = cells[cells["image"] == image].dropna()
    areas = tz.niches.areas(found).query("image == @image").set_index("niche")
    shapes = outlines(collection)
    for name, shape in shapes.items():
        inside = shapely.intersects_xy(shape, cells["x"], cells["y"])
        assert shape.is_valid
        assert (inside == (cells["niche"] == name)).mean() > 0.99
        assert shape.area == pytest.approx(areas.loc[name, "area"], rel=1e-3)
        assert len(shapely.get_parts(shape)) == areas.loc[name, "patches"]
    others = shapely.union_all([shapes[name] for name in CLASSES[1:]])
    edge = shapes[MARKUP].boundary & others.buffer(0.02)
    plain = shapely.distance(edge, shapely.points(cells[["x", "y"]]))
    assert cells["distance"].abs().tolist() == pytest.approx(plain, abs=0.3)

    colours = found["niche_colour"].to_pandas()
    for about in (feature["properties"] for feature in collection["features"]):
        assert "#" + bytes(about["classification"]["color"]).hex() == colours[about["name"]].lower()


def test_microns_go_back_to_the_image_s_pixels(tmp_path):
    columns = {"x": "Centroid X µm", "y": "Centroid Y µm", "cell_class": "Classification"}
    bands().rename(columns=columns).to_csv(tmp_path / "cells.csv", index=False)
    found = named_by_band(
        tz.niches.assign(fitted().assign_attrs(unit="µm"), tmp_path / "cells.csv", progress=False)
    )
    with pytest.raises(InputError, match="pixel_size"):
        tz.niches.save_geojson(found, tmp_path / "outlines")
    assert not (tmp_path / "outlines").exists()

    sizes = {"a/1": 0.5, "b": 2.0}
    tz.niches.save_geojson(found, tmp_path / "outlines", pixel_size=sizes)
    files = sorted((tmp_path / "outlines").iterdir())
    for file, (image, (left, top)) in zip(files, CORNERS.items(), strict=True):
        bounds = np.array(outlines(json.loads(file.read_text()))[MARKUP].bounds) * sizes[image]
        assert bounds[[0, 1, 3]] == pytest.approx([left, top, top + HEIGHT], abs=2)
    with pytest.raises(InputError, match="overwrite"):
        tz.niches.save_geojson(found, tmp_path / "outlines", pixel_size=1)
    with pytest.raises(InputError, match="A file holds one image"):
        tz.niches.save_geojson(found, tmp_path / "one.geojson", pixel_size=1)


@pytest.fixture
def adata():
    anndata, cells = pytest.importorskip("anndata"), bands()
    obs = cells[["cell_class", "image"]].astype(object)
    obs.index = pd.Index([f"cell {n}" for n in obs.index], dtype=object)
    return anndata.AnnData(obs=obs, obsm={"spatial": cells[["x", "y"]].to_numpy()})


def test_niches_come_back_from_an_h5ad_file(adata, tmp_path):
    import anndata

    found, cells = fitted(), tz.read_cells(adata, cell_class="cell_class", image="image")
    shuffled = adata[::-1].copy()
    tz.niches.to_obs(found, cells, shuffled)
    shuffled.write_h5ad(tmp_path / "cells.h5ad")
    back = anndata.read_h5ad(tmp_path / "cells.h5ad")
    obs, labels = back.obs.loc[adata.obs_names], tz.niches.labels(found)
    assert list(obs["niche"].cat.categories) == list(found["niche"].values)
    assert list(back.uns["niche_colors"]) == list(found["niche_colour"].values)
    assert obs["niche"].cat.codes.tolist() == labels["niche"].cat.codes.tolist()
    np.testing.assert_array_equal(obs["niche_probability"], labels["probability"])


def test_obs_takes_images_in_turn_and_loses_nothing(adata):
    cells = tz.read_cells(adata, cell_class="cell_class", image="image")
    for image, own in cells.groupby("image", observed=True):
        found = tz.niches.assign(fitted(), own, progress=False)
        assert adata.obs.get("niche", pd.Series(index=cells.index))[own.index].isna().all(), image
        tz.niches.to_obs(found, own, adata)
    truth = np.array(CLASSES)[np.digitize(across(bands()), EDGES)]
    assert (adata.obs["niche"].astype(object) == truth).mean() > 0.95

    before = adata.obs.copy()
    for options, table, message in [
        ({}, own, "overwrite"),
        ({"key": "cell_class"}, own, "overwrite"),
        ({"key": "image", "overwrite": True}, own, "holds something else"),
        ({"overwrite": True}, own[::-1], "not the cells of this fit"),
    ]:
        with pytest.raises(InputError, match=message):
            tz.niches.to_obs(found, table, adata, **options)
        pd.testing.assert_frame_equal(adata.obs, before)
