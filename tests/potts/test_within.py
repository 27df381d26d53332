"""θ in given regions."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from commands import terrazzo
from potts.helpers import quick_fit
from terrazzo.apps.potts.page import PottsPage
from terrazzo.potts.wording import facts

TRUTH = {"=left": -0.7, "middle": 0.4, "right": -0.2}


@pytest.fixture(scope="module")
def strips():
    """Three regions side by side, each with its own θ and its own abundances."""
    parts = []
    for place, (name, theta) in enumerate(TRUTH.items()):
        options = {"theta": theta, "theta0": theta, "abundance": [0.15 * place, 0], "seed": place}
        cells = tz.potts.simulate(classes=2, lattice=(40, 21), **options).cells
        parts.append(cells.assign(x=cells["x"] + 20 * place, zone=name))
    return pd.concat(parts, ignore_index=True)


def test_each_region_gets_its_own_theta(strips, tmp_path):
    result = quick_fit(strips, within="zone", spacing=1, iterations=1200)
    table = tz.potts.summary(result)
    assert list(table["region"]) == list(TRUTH)
    assert (abs(table["mean"] - list(TRUTH.values())) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.15).all()
    assert (tz.potts.cell_table(result)["region"] == strips["zone"]).mean() > 0.97
    assert "In middle, class 1 mixes with class 2" in " ".join(tz.potts.describe(result))
    with pytest.raises(tz.InputError, match="given regions"):
        tz.potts.aoi(result)
    tz.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(tz.load(tmp_path / "result.nc"), result)


def test_an_annotation_leaves_the_other_cells_out(strips):
    ring = [[0, 0], [21, 0], [21, 50], [0, 50], [0, 0]]
    shape = {"type": "Polygon", "coordinates": [ring]}
    drawn = {"type": "Feature", "geometry": shape, "properties": {"name": "Tumour"}}
    result = quick_fit(strips, within={"type": "FeatureCollection", "features": [drawn]})
    alone = quick_fit(strips[strips["x"] <= 21], regions=1)
    assert list(result["region"].values) == ["Tumour"]
    np.testing.assert_array_equal(result["theta"], alone["theta"])
    assert f"{(strips['x'] > 21).sum():,} in no region" in facts(result)["Cells"]


def test_niches_serve_as_regions(strips):
    found = tz.niches.fit(strips, k=2, progress=False)
    assert list(quick_fit(strips, within=found)["region"]) == list(map(str, found["niche"].values))


def test_a_region_whose_cells_are_shuffled_has_no_theta(strips):
    cells, middle = strips.copy(), strips["zone"] == "middle"
    cells.loc[middle, "cell_class"] = (
        cells["cell_class"][middle].sample(frac=1, random_state=0).values
    )
    table = tz.potts.summary(quick_fit(cells, within="zone"))
    assert list(table["estimable"]) == [True, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "zones"}, "zones"),
        ({"within": "zone", "e": -3}, "area of interest"),
        ({"within": "many"}, "limits are 100 regions"),
        ({"within": "few"}, "Only 3 cells"),
    ],
)
def test_bad_regions(strips, options, message):
    cells = strips.assign(many=strips.index % 101, few=pd.Series(["a"] * 3))
    with pytest.raises(tz.InputError, match=message):
        quick_fit(cells, **options)


def test_the_command_takes_regions_and_spacings(strips, tmp_path):
    strips.to_csv(tmp_path / "cells.csv", index=False)
    options = "--within zone --spacing 1 --spacings 2,1.5 --iterations 100 --chains 2"
    assert terrazzo("fit", tmp_path / "cells.csv", "--out", tmp_path, *options.split()).code == 0
    curve = pd.read_csv(tmp_path / "spacings.csv")
    assert list(curve["spacing"]) == [1] * 3 + [1.5] * 3 + [2] * 3
    assert list(curve["region"][:3]) == ["'=left", "middle", "right"]
    assert "θ by spacing" in (tmp_path / "report.html").read_text("utf-8")
    assert json.loads(tz.load(tmp_path / "result.nc").attrs["settings"])["spacings"] == [1.5, 2]


def test_the_page_fits_regions_and_its_python_does_the_same(strips):
    page = PottsPage(strips, within="zone", iterations=50, chains=2, spacings=[2])
    result = page.plan().start().wait()
    code, names = page.code(result, None).rpartition("\n")[0], {"tz": tz, "cells": strips}
    exec(code, names)
    xr.testing.assert_equal(names["result"], result)
    assert result["curve_mean"].shape == (1, 3, 1)
