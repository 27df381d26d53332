"""What a result says, on simulations where the truth of it is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import spatial

import terrazzo as tz
from commands import terrazzo
from potts.helpers import quick_fit
from terrazzo.plots.neighbours.beside import Beside
from terrazzo.plots.potts.hidden import AoiMap
from terrazzo.potts.estimability import BORROWED


def even(theta, classes=2, side=40, **options):
    return tz.potts.simulate(
        classes=classes, theta=theta, theta0=theta, lattice=(side, side), **options
    )


@pytest.mark.parametrize("theta", [-0.4, 0.0, 0.4])
def test_given_the_sites_around_theta_is_the_log_odds_of_alternating(theta):
    spins = even(theta, side=200).truth["spins"].values
    left, right = spins[1:-1, 1:-2], spins[1:-1, 2:-1]
    around_left = spins[:-2, 1:-2] + spins[2:, 1:-2] + spins[1:-1, :-3]
    around_right = spins[:-2, 2:-1] + spins[2:, 2:-1] + spins[1:-1, 3:]
    like = (around_left == 1) & (around_right == 2)
    (aa, ab), (ba, bb) = pd.crosstab(left[like], right[like]).to_numpy()
    assert np.log(ab * ba / (aa * bb)) / 2 == pytest.approx(theta, abs=0.1)


def test_classes_that_mix_are_still_rarer_neighbours_than_chance_and_the_report_says_why():
    cells = even(0.6, classes=3).cells
    result = quick_fit(cells, regions=1, lattice=(40, 40), iterations=3000)
    first, second = spatial.KDTree(cells[["x", "y"]]).query_pairs(1, output_type="ndarray").T
    classes = cells["cell_class"].to_numpy()
    assert (classes[first] != classes[second]).mean() < 0.63  # chance gives two thirds
    assert "mixes with" in " ".join(tz.potts.describe(result))
    [said] = Beside.of(cells, (1, 1)).differences(tz.potts.summary(result))
    assert "θ is above 0 but enrichment below it" in said


def test_classes_that_keep_apart_are_near_where_both_avoid_a_third():
    cells = even(-0.6, side=60).cells
    cells.loc[(cells["x"] % 15 > 7) | (cells["y"] % 15 > 7), "cell_class"] = "third"
    table = tz.potts.summary(quick_fit(cells, regions=1, spacing=1, iterations=1200))
    [said] = Beside.of(cells, (1, 1)).differences(table)
    assert said.startswith("For '1 | 2', θ is below 0 but enrichment above it")


def test_an_area_is_not_called_more_mixed_when_it_is_less(result):
    assert "are more intermixed" in " ".join(tz.potts.describe(result))
    turned = result.assign(aoi_probability=1 - result["aoi_probability"])
    assert "are less intermixed" in " ".join(tz.potts.describe(turned))


def test_an_unfinished_run_gives_no_interval_and_no_outline(tmp_path):
    even(-0.4, classes=16, side=24).cells.to_csv(tmp_path / "cells.csv", index=False)
    said = terrazzo("fit", tmp_path / "cells.csv", "--out", tmp_path, "--iterations", 60).out
    assert "Run longer" in said
    assert not (tmp_path / "aoi.geojson").exists()
    assert "in_aoi" not in pd.read_csv(tmp_path / "sites.csv")
    table, result = pd.read_csv(tmp_path / "summary.csv"), tz.load(tmp_path / "result.nc")
    assert table["mean"].notna().any()
    assert table[["low", "high"]].isna().all(axis=None)
    assert np.isfinite(result["theta"]).all()
    assert tz.potts.aoi(result, cut=0.2).any()
    with pytest.warns(tz.ConvergenceWarning, match="no outline"):
        assert tz.potts.aoi_geojson(result, cut=0.2)["features"] == []
    drawn = AoiMap(result)
    drawn.show(result, cut=0.2)
    assert not len(drawn.border.data["x0"])


def test_one_theta_on_which_chains_disagree_loses_only_its_own_interval(result):
    theta = result["theta"].copy()
    theta[0, :, 0, 1] += 0.8 * float(theta[..., 0, 1].std())
    before, after = (tz.potts.summary(result.assign(theta=one)) for one in (result["theta"], theta))
    assert 1.1 < after["r_hat"][1] < 1.2
    assert list(np.flatnonzero(before["low"].notna() != after["low"].notna())) == [1]


@pytest.mark.slow
def test_rare_pairs_borrow_their_classes_tendency_to_clump_and_are_marked():
    first, second = np.triu_indices(12, 1)
    tendency = np.r_[0, 0, np.tile([-0.3, 0.3], 5)]
    truth, rarity = tendency[first] + tendency[second], np.r_[0, 0, np.full(10, -2.8)]
    cells = even(truth, 12, 50, abundance=rarity - 4 * tendency).cells
    result = quick_fit(cells, regions=1, lattice=(50, 50), iterations=1200)
    table = tz.potts.summary(result).assign(truth=truth).query("estimable")
    borrowed = table[table["note"].str.contains(BORROWED)]
    assert BORROWED not in table["note"].iloc[0]
    assert len(borrowed) >= 10
    loose, clumping = (borrowed["mean"][sign * borrowed["truth"] > 0.1].mean() for sign in (1, -1))
    assert loose - clumping > 0.1
    assert (abs(table["mean"] - table["truth"]) < 2 * table["sd"]).mean() > 0.9


def test_64_classes_are_fitted():
    result = quick_fit(even(-0.5, 64, 24).cells, regions=1, iterations=10, chains=1)
    assert result["theta"].shape[2:] == (1, 2016)
    assert (result["theta"].std("iteration") > 0).all()
