"""Values that SaTScan and smerc give, and nodules that radiologists outlined."""

import numpy as np
import pandas as pd
import pytest

from locations import SHARED, needs_shared
from terrazzo import scan

MAPS = SHARED / "maps"
BINGHAMTON = [*range(6), *range(8, 18), *range(34, 38), *range(46, 52)]


def new_york(**options):
    usual = {"cases": "cases_floor", "x": "longitude", "y": "latitude", "replicates": 0}
    files = MAPS / "ny_leukemia.csv", MAPS / "ny_leukemia_edges.csv"
    return scan.regions(*files, progress=False, **usual | options)


def assert_cluster(result, llr, members, rank=1):
    assert result["llr"].sel(cluster=rank) == pytest.approx(llr, abs=1e-5)
    assert np.flatnonzero(result["zone"] == rank).tolist() == members


@needs_shared
def test_new_york_circles():
    result = new_york(search="circular", max_share=0.1, null="poisson", replicates=999)
    assert_cluster(result, 11.577255, BINGHAMTON)
    assert_cluster(result, 9.019716, [*range(83, 90), 91], rank=2)
    assert result["observed"].values[:2].tolist() == [85, 38]
    assert result["p_value"][0] <= 0.01
    assert 0.003 < result["p_value"][1] < 0.03
    for score, llr in (("binomial", 11.584444), ("bell", 5.781005)):
        assert_cluster(new_york(search="circular", max_share=0.1, score=score), llr, BINGHAMTON)
    wider = [0, 1, 2, *range(10, 17), *range(34, 40), *range(42, 53), 54]
    assert_cluster(new_york(search="circular"), 14.083511, wider)


@needs_shared
def test_new_york_level_sets():
    members = [0, 1, 12, 14, 26, 34, 36, 37, 39, 42, 43, 45, 46, 48, 50, 52, 53]
    assert_cluster(new_york(search="uls", max_share=0.1), 21.610016, members)
    wide = new_york(search="uls").isel(cluster=0)
    assert [wide["llr"], wide["members"]] == pytest.approx([78.961751, 132], abs=1e-5)
    members = [*range(5), *range(8, 18), 32, 33, 34, 36, 37, 42, 43, *range(45, 55)]
    assert_cluster(new_york(), 17.358015, members)


@needs_shared
def test_north_carolina_and_the_north_east():
    usual = {"search": "circular", "replicates": 0, "progress": False}
    table = pd.read_csv(MAPS / "nc_sids.csv").eval("cases = SID74 + SID79\npop = BIR74 + BIR79")
    result = scan.regions(table, MAPS / "nc_sids_edges.csv", x="east", y="north", **usual)
    assert_cluster(result, 25.380685, [85, 91, 93, 95, 97])
    result = scan.regions(MAPS / "neast.csv", pd.read_csv(MAPS / "neast_edges.csv"), **usual)
    assert_cluster(result, 45.130727, [181, 209])
    assert "Philadelphia" in scan.summary(result)["regions"][0]


def test_the_bundled_counties_give_the_known_circle():
    result = scan.regions(scan.north_carolina(), search="circular", replicates=0, progress=False)
    assert [result.sizes["region"], result["value"].sum(), result.sizes["edge"]] == [100, 1503, 245]
    assert "Robeson" in scan.summary(result)["regions"][0]


@needs_shared
@pytest.mark.slow
def test_a_city_that_shares_a_risk_is_seldom_a_cluster():
    table, edges = pd.read_csv(MAPS / "neast.csv"), pd.read_csv(MAPS / "neast_edges.csv")
    points, rng = table[["x", "y"]].to_numpy(float), np.random.default_rng(0)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    kernel = np.exp(-((distances / 2 / np.median(np.sort(distances)[:, 1])) ** 2) / 2)
    kernel /= np.linalg.norm(kernel, axis=1, keepdims=True)
    table.loc[np.argsort(distances[table["population"].argmax()])[:12], "population"] *= 5
    means, alarms = 6000 * table["population"] / table["population"].sum(), []
    for _ in range(60):
        cases = rng.poisson(means * np.exp(0.2 * kernel @ rng.standard_normal(len(table))))
        options = {"replicates": 19, "max_clusters": 1, "progress": False}
        alarms.append(
            scan.regions(table.assign(cases=cases), edges, **options)["p_value"][0] <= 0.05
        )
    assert np.mean(alarms) <= 0.1


def rank_of(zone, truth):
    overlap = np.bincount(zone[truth], minlength=zone.max() + 1)
    dice = (2 * overlap / (np.bincount(zone.ravel()) + truth.sum()))[1:]
    return 1 + np.argmax(np.r_[dice, 1] >= 0.3) if dice.max() >= 0.3 else np.inf


@needs_shared
@pytest.mark.parametrize(("number", "worst"), [(1, 1), (2, 5), (3, 1)])
def test_whole_ct_slices(number, worst):
    slab = np.load(SHARED / "ct" / f"lidc_000{number}_slab.npz")
    truth = slab["votes"] >= 2
    plane = truth.sum(axis=(1, 2)).argmax()
    result = scan.nodules(slab["hu"][plane], pixel_size=float(slab["pixel_mm"]), progress=False)
    assert rank_of(result["zone"].values, truth[plane]) <= worst


@needs_shared
@pytest.mark.parametrize("number", [1, 2, 3])
def test_whole_ct_slabs(number):
    slab = np.load(SHARED / "ct" / f"lidc_000{number}_slab.npz")
    sizes = {"pixel_size": float(slab["pixel_mm"]), "slice_spacing": np.diff(slab["z_mm"])[0]}
    result = scan.nodules(slab["hu"], progress=False, **sizes)
    assert rank_of(result["zone"].values, slab["votes"] >= 2) <= 3
    if number == 1:  # the aorta and the pulmonary trunk
        assert not result["scanned"][:, 200:235, 230:260].any()
        assert result["rate_inside"].max() < 400


@needs_shared
def test_crops_with_the_nodule_off_centre():
    crops = np.load(SHARED / "ct" / "lidc_small_nodules.npz")
    images, truths = crops["image"][50:70, 40:, :90], crops["masks"][50:70, :, 40:, :90].sum(1) >= 2
    ranks = [
        rank_of(scan.nodules(image, progress=False)["zone"].values, truth)
        for image, truth in zip(images, truths, strict=True)
    ]
    assert np.mean(np.array(ranks) <= 3) >= 0.75
