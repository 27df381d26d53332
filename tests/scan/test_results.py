"""What a scan returns, for good input and for awkward input."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from scipy.spatial.distance import pdist

import terrazzo as tz
from stopping import start_held
from terrazzo import InputError, scan
from terrazzo.plots.reports import report_html
from terrazzo.plots.scan.labels import LABEL_SIDE, place_labels
from terrazzo.plots.scan.report import page
from terrazzo.scan.settings import Settings

QUICK = {"replicates": 19, "progress": False}
COUNTS = scan.simulate(inside=40).counts
CHAIN = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")]


def chain(**columns):
    usual = {"id": list("abcdef"), "cases": [30, 2, 3, 1, 2, 4], "population": 100}
    return pd.DataFrame(usual | columns)


def phantom():
    """A body with one lung, which holds a round spot and a longer, brighter vessel."""
    rows, columns = np.indices((120, 120))
    distance = np.hypot(rows - 60, columns - 60)
    hu = np.select([distance < 40, distance < 55], [-850.0, 40], -1000)
    hu[np.hypot(rows - 45, columns - 70) < 4.5], hu[70:73, 35:80] = -100, 50
    return hu + np.random.default_rng(0).normal(0, 20, hu.shape)


def examples():
    cells = tz.examples.cervix_biopsy()[::8]
    return {
        "image": scan.image(COUNTS, **QUICK),
        "stack": scan.image(np.stack([COUNTS.T % 9 + 6, COUNTS]), **QUICK),
        "regions": scan.regions(chain(id=["<b>a", *"bcdef"]), CHAIN[1:], **QUICK),
        "points": scan.regions(chain(x=range(6), y=[0, 1] * 3), **QUICK),
        "polygons": scan.regions(scan.north_carolina(), **QUICK),
        "cells": scan.cells(cells, cell_class="inflammatory", **QUICK),
        "nodules": scan.nodules(phantom(), progress=False),
        "flat": scan.image(np.ones((5, 5)), **QUICK),
        "flat regions": scan.regions(chain(cases=0), CHAIN, **QUICK),
        "no lung": scan.nodules(np.zeros((30, 30)), progress=False),
    }


def assert_no_nan(result):
    assert not any(values.isnull().any() for values in result.values())


@pytest.mark.slow
def test_every_kind_saves_reports_and_exports(tmp_path):
    for name, result in examples().items():
        assert_no_nan(result)
        tz.save(result, tmp_path / name)
        loaded = tz.load(tmp_path / name)
        xr.testing.assert_identical(loaded, result)
        html = report_html(loaded)
        assert scan.describe(result)[0][:25] in html
        assert "<b>a" not in html
        assert not re.search(r"\w=", " ".join([*scan.describe(result), result.attrs["notes"]]))
        document = json.loads(json.dumps(scan.geojson(loaded), allow_nan=False))
        assert len(document["features"]) == len(scan.summary(loaded)) == result.sizes["cluster"]
        assert len(scan.members(loaded)) == result["members"].sum()


@pytest.mark.parametrize("name", ["image", "points", "nodules"])
def test_the_first_saved_results_open_whole(name):
    result = tz.load(Path(__file__).with_name(f"format1_{name}.nc"))
    tested = {"observed", "expected", "rate_outside", "relative_risk", "p_value", "null_score"}
    own = {"image": tested, "points": {*tested, "x", "y", "population", "edges"}}
    common = {"value", "scanned", "zone", "members", "rate_inside", "llr", "score"}
    assert set(result) == common | own.get(name, {"diameter", "roundness"})
    assert scan.summary(result)["members"][0] == (result["zone"] == 1).sum()
    assert scan.describe(result)[0][:25] in report_html(result)


@pytest.mark.parametrize(
    ("options", "cited"),
    [
        ({}, False),
        ({"search": "tree"}, True),
        ({"score": "bell"}, True),
        ({"search": "uls"}, False),
    ],
)
def test_a_report_credits_what_the_run_used(options, cited):
    result = scan.image(COUNTS, replicates=0, progress=False, **options)
    assert ("Abolhassani" in page(result).source) == cited


def test_crowded_ranks_stay_apart_and_in_view():
    spots = np.array([[95.0, 5], [52, 50], [50, 52], [55, 55], [58, 52]])
    places = place_labels(list(spots[:, None]), np.array([[0, 0], [100, 100]]))
    centres = spots + [offset for _, offset in places]
    assert pdist(centres, "chebyshev").min() >= LABEL_SIDE
    assert np.abs(centres - 50).max() <= 50 - LABEL_SIDE / 2


def test_the_table_matches_the_map():
    counts = COUNTS.copy()
    counts[:3, 16:] = 30
    result = scan.image(counts, **QUICK)
    table = scan.summary(result).set_index("cluster")
    assert table["members"][:2].tolist() == [40, 12]
    for rank, row in table.iterrows():
        zone = result["zone"].values == rank
        assert [
            row["observed"],
            row["expected"],
            row["relative_risk"],
            row["llr"],
        ] == pytest.approx(
            [
                counts[zone].sum(),
                counts.mean() * zone.sum(),
                counts[zone].mean() / counts[~zone].mean(),
                scan.llr(counts, zone),
            ]
        )


def test_threads_and_stopping_change_nothing():
    counts, options = scan.simulate(noise="correlated", side=40).counts, {"replicates": 400}
    whole = scan.image(counts, threads=1, progress=False, **options)
    run = start_held(scan.start_image, counts, threads=2, **options)
    stopped = run.stop()
    assert (stopped.attrs["status"], stopped.sizes["replicate"]) == ("stopped", 80)
    run.resume()
    xr.testing.assert_identical(run.wait(), whole)
    other = scan.image(counts, seed=1, progress=False, **options)
    assert not other["null_score"].equals(whole["null_score"])


@pytest.mark.parametrize("search", Settings.declared()["search"].choices)
def test_awkward_maps_get_an_answer(search):
    lone = np.zeros((6, 6))
    lone[2, 3] = 5
    for values, options, count in [
        (np.zeros((6, 6)), {}, 0),
        (np.full((6, 6), 7), {"score": "bell"}, 0),
        (np.full((6, 6), 0.1), {}, 0),
        (np.full((6, 6), 5), {"population": 5, "score": "binomial"}, 0),
        (lone, {}, 1),
        (lone, {"population": 5, "score": "binomial"}, 1),
        (5 - lone, {"population": 5, "score": "binomial", "direction": "low"}, 1),
        (np.where(np.eye(6), np.nan, lone), {"population": 1 + lone.T}, 1),
        (lone[2:3, 2:4], {"max_share": 0.5}, 1),
        (lone[2:3], {"max_share": 0.01}, 0),
    ]:
        result = scan.image(values, search=search, **options, **QUICK)
        assert_no_nan(result)
        assert result.sizes["cluster"] == count, (values, options)


def test_masks_slices_and_cold_spots():
    truth = scan.simulate(inside=40).truth
    assert not scan.image(COUNTS, mask=~truth, **QUICK)["zone"].values[truth].any()
    cold = scan.image(scan.simulate(inside=1, outside=30).counts, direction="low", **QUICK)
    np.testing.assert_array_equal(cold["zone"] == 1, truth)
    edge = np.roll(COUNTS, 4, axis=0)
    table = scan.summary(scan.image(np.stack([edge, edge[::-1]]), **QUICK))
    assert sorted(table["slice"][:2]) == [0, 1]
    assert table["members"][:2].tolist() == [40, 40]


def test_islands_and_empty_regions():
    table = chain(cases=[3, 2, 0, 1, 2, 40], population=[100, 100, 0, 100, 100, 100])
    result = scan.regions(table, CHAIN, **QUICK)
    assert_no_nan(result)
    assert result["zone"].sel(region="f") == 1
    assert result["p_value"][0] == 0.05
    assert "population of zero: 1 of 6" in result.attrs["notes"]
    assert "no neighbour (1): 'f'" in result.attrs["notes"]
    assert scan.regions(table, [], **QUICK)["zone"].sel(region="f") == 1


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"cases": [3, -1, 0, 0, 0, 0]}, {}, "'b' has a negative count"),
        ({"population": [9, 9, -1, 9, 9, 9]}, {}, "'c' has a negative population"),
        ({"population": [0, 9, 9, 9, 9, 9]}, {}, "'a' has cases but a population of zero"),
        ({"population": 0, "cases": 0}, {}, "nothing to scan"),
        ({"population": 9}, {"score": "binomial"}, "'a' has more cases than its population"),
        ({"cases": [1, None, 1, 1, 1, 1]}, {}, "row 2 is missing"),
        ({"cases": 0.001}, {}, "look like rates"),
        ({"id": list("abcdxf")}, {}, "unknown region ids .*'e'"),
        ({"id": list("abcdee")}, {}, "repeated"),
        ({}, {"search": "circular"}, "needs a position"),
        ({}, {"search": "round"}, "search must be one of"),
        ({"population": range(50, 56)}, {"null": "permutation"}, "needs equal populations"),
        ({}, {"score": "binomial", "null": "poisson"}, "kind of values"),
    ],
)
def test_bad_regions_name_the_cause(columns, options, message):
    with pytest.raises(InputError, match=message):
        scan.regions(chain(**columns), CHAIN, **options, **QUICK)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (-COUNTS, {"score": "poisson"}, "row 0, column 0 has a negative count"),
        (COUNTS, {"score": "binomial"}, "needs each count's total"),
        (COUNTS, {"mask": np.ones((3, 3))}, "mask has shape"),
        (COUNTS, {"mask": COUNTS < 0}, "every pixel is masked"),
        (COUNTS + np.inf, {}, "infinite"),
        (np.zeros((9, 9, 3)), {}, "looks like colour"),
        (np.zeros(9), {}, "rows and columns"),
        (np.zeros((3000, 3000), np.uint8), {}, "past the scan's limit"),
        (np.zeros((200, 200)), {"search": "circular"}, "limit of 30,000,000 circles"),
    ],
)
def test_bad_images_name_the_cause(values, options, message):
    with pytest.raises(InputError, match=message):
        scan.image(values, **options, **QUICK)


def test_a_hot_spot_of_cells_comes_back_in_pixels():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 500, (2, 8000)) + np.array([[1000], [0]])
    hot = np.hypot(x - 1350, y - 120) < 60
    classes = np.where(rng.random(x.size) < np.where(hot, 0.7, 0.1), "CD8+", "tumour")
    cells = pd.DataFrame({"x": x, "y": y, "cell_class": classes})
    cells.attrs = {"unit": "µm", "pixel_size": 0.5}
    result = scan.cells(cells, cell_class="CD8+", **QUICK)
    shape = shapely.geometry.shape(scan.geojson(result)["features"][0]["geometry"])
    assert result["p_value"][0] == 0.05
    assert shape.centroid.distance(shapely.Point(2700, 240)) < 20
    assert shape.area == pytest.approx(float(result["members"][0]) * (2 * result.spacing) ** 2)
    unsized = result.copy()
    del unsized.attrs["pixel_size"]
    with pytest.raises(InputError, match="give pixel_size="):
        scan.geojson(unsized)
    assert scan.geojson(unsized, pixel_size=0.5) == scan.geojson(result)
    upwards = result.assign_attrs(y_down=0)
    with pytest.raises(InputError, match="give image_height="):
        scan.geojson(upwards)
    turned = scan.geojson(upwards, image_height=1000)["features"][0]["geometry"]
    assert shapely.geometry.shape(turned).centroid.distance(shapely.Point(2700, 760)) < 20
    moved = scan.cells(cells.assign(x=3 * x - 7, y=3 * y), cell_class="CD8+", **QUICK)
    np.testing.assert_array_equal(moved["zone"], result["zone"])
    with pytest.raises(InputError, match="No cell has the class 'CD4'"):
        scan.cells(cells, cell_class="CD4")


def test_a_round_spot_outranks_a_vessel_in_any_slice():
    stack = np.stack([np.full((120, 120), -1000.0), phantom()])
    result = scan.nodules(stack, pixel_size=1, slice_spacing=6, progress=False)
    first = scan.summary(result).iloc[0]
    assert first[["slice", "x", "y", "diameter"]].tolist() == pytest.approx(
        [1, 70.5, 45.5, 9], abs=1
    )
    assert "never a diagnosis" in result.attrs["verdict"]
    elsewhere = np.indices((120, 120))[0] > 60
    assert scan.summary(scan.nodules(stack, within=elsewhere, progress=False))["y"].min() > 60
