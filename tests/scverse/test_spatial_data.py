"""To and from the real SpatialData, scanpy and squidpy. `.ci/run` installs them apart."""

import numpy as np
import pandas as pd
import pytest
import shapely

import terrazzo as tz
from commands import terrazzo

spatialdata = pytest.importorskip("spatialdata")


@pytest.fixture
def cells():
    """Two images, whose ids are the same, and a patch of one class in each."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 300, (2, 1600))
    hot = rng.random(1600) < np.where(np.hypot(x - 90, y - 200) < 50, 0.9, 0.1)
    columns = {"core": pd.Categorical(["a", "b"] * 800), "number": np.arange(1600) // 2 + 5}
    table = pd.DataFrame(columns | {"x": x, "y": y, "cell_type": np.where(hot, "CD8+ T", "tumour")})
    return table.set_axis([f"c{row}" for row in range(1600)])


@pytest.fixture
def data(cells):
    """Shapes are in another order than the table, and at half of the global scale."""
    import anndata
    import geopandas
    from spatialdata import models, transformations

    shapes = {}
    for core, own in cells[::-1].groupby("core", observed=True):
        points = shapely.points(own[["x", "y"]] / 2)
        circles = geopandas.GeoDataFrame({"radius": 1.0}, own["number"].to_numpy(), geometry=points)
        scale = {"global": transformations.Scale([2, 2], ("x", "y"))}
        shapes[core] = models.ShapesModel.parse(circles, transformations=scale)
    table = anndata.AnnData(np.zeros((1600, 1)), cells.drop(columns=["x", "y"]))
    table = models.TableModel.parse(table, ["a", "b"], "core", "number")
    return spatialdata.SpatialData(shapes=shapes, tables={"cells": table})


def test_an_object_and_its_store_are_read(cells, data, tmp_path):
    data.write(store := tmp_path / "cells.zarr")
    for source in data, store:
        read = tz.read_cells(source)
        np.testing.assert_allclose(read[["x", "y"]], cells[["x", "y"]])
        assert read.index.tolist() == cells.index.tolist()
        assert read["image"].tolist() == cells["core"].tolist()
    code, out, _ = terrazzo("cohort", store, "--measures", "shares", "-o", tmp_path / "study")
    assert (code, "2 of 2" in out) == (0, True)
    assert (
        terrazzo("scan", store, "--cell-class", "tumour", "--only", "a", "-o", tmp_path / "a")[0]
        == 0
    )
    data["more"] = data["cells"].copy()
    data["more"].obsm["spatial"] = 3 * cells[["x", "y"]].to_numpy()
    with pytest.raises(tz.InputError, match="'cells', 'more'"):
        tz.read_cells(data)
    np.testing.assert_allclose(tz.read_cells(data, sheet="more")["x"], 3 * cells["x"])


def test_the_centroids_of_a_label_image():
    import anndata
    from spatialdata import models

    picture = np.zeros((8, 12), np.int32)
    picture[0:2, 8:12], picture[5:8, 1:2] = 7, 3
    obs = pd.DataFrame({"region": pd.Categorical(["mask"] * 2), "id": [7, 3]}, ["p", "q"])
    table = anndata.AnnData(obs=obs.assign(cell_type=["T", "B"]))
    data = spatialdata.SpatialData(
        labels={"mask": models.Labels2DModel.parse(picture, dims=("y", "x"))},
        tables={"table": models.TableModel.parse(table, "mask", "region", "id")},
    )
    assert tz.read_cells(data)[["x", "y"]].to_numpy().tolist() == [[10, 1], [1.5, 6.5]]


def test_labels_survive_a_store_and_are_plotted_in_their_colours(data, tmp_path):
    scanpy, squidpy = pytest.importorskip("scanpy"), pytest.importorskip("squidpy")
    from matplotlib import pyplot
    from matplotlib.colors import to_hex

    read, options = tz.read_cells(data), {"measures": ["niches"], "k": 2, "progress": False}
    study = tz.cohort.fit(read, hot_spots=["CD8+ T"], **options)
    keys = tz.cohort.to_obs(study, read, data["cells"])
    data["cells"].obsm["spatial"] = read[["x", "y"]].to_numpy()
    data.write(tmp_path / "cells.zarr")
    again = spatialdata.read_zarr(tmp_path / "cells.zarr")["cells"]
    assert again.obs[keys].values.tolist() == data["cells"].obs[keys].values.tolist()
    for key in "niche", "hot_spot_CD8pos_T":
        colours = set(data["cells"].uns[f"{key}_colors"])
        for axes in (
            scanpy.pl.embedding(again, "spatial", color=key, show=False),
            squidpy.pl.spatial_scatter(again, color=key, shape=None, return_ax=True),
        ):
            assert set(map(to_hex, axes.collections[0].get_facecolors())) == colours
    pyplot.close("all")
