import numpy as np
import pytest
import xarray as xr
from sklearn import metrics

import terrazzo as tz
from terrazzo.potts.clumping import clumping_score, local_clumping_score


def test_summary_describes_the_draws(result):
    table = tz.potts.summary(result)
    assert " ".join(table) == (
        "region class_a class_b mean sd low high r_hat ess estimable note spacing"
    )
    row = table.set_index(["region", "class_a", "class_b"]).loc["aoi", "immune", "tumour"]
    draws = result["theta"].sel(region="aoi").isel(pair=1)
    assert row["mean"] == pytest.approx(float(draws.mean()))
    assert (draws < row["low"]).mean() == pytest.approx(0.025, abs=0.01)
    assert (draws > row["high"]).mean() == pytest.approx(0.025, abs=0.01)


@pytest.mark.parametrize("fdr", [0.05, 0.2, 0.5])
def test_false_discovery_rate_takes_all_that_it_can(result, fdr):
    taken, doubt = tz.potts.aoi(result, fdr=fdr).values, 1 - result["aoi_probability"].values
    assert doubt[taken].mean() <= fdr < doubt[doubt <= np.nanmin(doubt[~taken])].mean()


def test_cut(result):
    np.testing.assert_array_equal(tz.potts.aoi(result, cut=0.9), result["aoi_probability"] > 0.9)


def test_each_cell_gets_the_probability_at_its_place(result, cells):
    table = tz.potts.cell_table(result)
    assert list(table["cell_class"]) == list(cells["cell_class"])
    grid = result["aoi_probability"].swap_dims(row="y", column="x")
    inner = table[table["x"].between(2, 29) & table["y"].between(2, 29)]
    expected = grid.interp(x=xr.DataArray(inner["x"].values), y=xr.DataArray(inner["y"].values))
    np.testing.assert_allclose(inner["aoi_probability"], expected, atol=1e-5)


def test_recovery_matches_scikit_learn(result, simulation):
    scores = tz.potts.recovery(result, simulation.truth)
    tissue = result["tissue"].values
    real, guess = simulation.truth["aoi"].values[tissue], result["aoi_probability"].values[tissue]
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(real, guess))
    assert scores["f1"] == pytest.approx(metrics.f1_score(real, guess > 0.5))
    assert scores["recall"] == pytest.approx(metrics.recall_score(real, guess > 0.5))


def test_the_nearest_cell_votes_alone(result, cells):
    names = tz.potts.nearest_cells_map(result, k=1)
    for row, column in (0, 0), (7, 21), (29, 3):
        site = names[row, column]
        distance = np.hypot(cells["x"] - float(site["x"]), cells["y"] - float(site["y"]))
        assert site == cells["cell_class"][distance.idxmin()]


def test_the_reading_names_the_place_and_the_pairs(result):
    text = " ".join(tz.potts.describe(result))
    assert "in the centre of the image" in text
    inside, outside = text.split("In the area of interest")[1].split("In the background")
    assert "mixes with" in inside
    assert "keeps apart from" in outside
    row = tz.potts.summary(result).iloc[1]
    assert f"{row['low']:.2f} to {row['high']:.2f}".replace("-", "−") in outside


def test_clumping_is_a_standard_score_under_shuffling():
    rng = np.random.default_rng(0)
    squares, labels = rng.integers(0, 80, 300), rng.choice(3, 300, p=[0.7, 0.25, 0.05])
    scores = []
    for _ in range(2000):
        counts = np.zeros((3, 80), np.float32)
        np.add.at(counts, (rng.permutation(labels), squares), 1)
        scores.append(clumping_score(counts))
    assert np.mean(scores) == pytest.approx(0, abs=0.08)
    assert np.std(scores) == pytest.approx(1, abs=0.08)


def test_local_clumping_is_a_standard_score_under_a_trend():
    rng, places = np.random.default_rng(0), np.argwhere(np.ones((24, 24))).astype(float)
    bowl = 0.1 + 0.7 * np.square(places / 11.5 - 1).mean(axis=1)
    shares = np.column_stack([bowl, 0.7 * (1 - bowl), 0.3 * (1 - bowl)])
    images = rng.multinomial(1 + rng.poisson(3, len(places)), shares, (200, len(places)))
    scores = [local_clumping_score(image.T.astype(np.float32), places) for image in images]
    assert np.mean(scores) == pytest.approx(0, abs=0.25)
    assert np.std(scores) == pytest.approx(1, abs=0.2)
    assert np.mean([clumping_score(image.T.astype(np.float32)) for image in images]) > 3
