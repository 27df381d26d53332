"""What each measure means, and what must not change it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from neighbours import twins
from neighbours.twins import measure, scattered, square
from terrazzo.neighbours import counting, distances

ESTIMATES = ["enrichment", "enrichment_low", "enrichment_high", "observed", "expected"]
NEAREST = ["nearest", "nearest_shuffled", "near_share", "near_share_shuffled"]
MEASURES = [*ESTIMATES, *NEAREST, "crowding"]


@pytest.fixture(scope="module")
def cells():
    return tz.neighbours.simulate(cells=600, patch=15).cells.round()


@pytest.fixture(scope="module")
def near(cells):
    return measure(cells, radius=20)


def test_enrichment_is_the_log_of_the_pairs_over_their_shuffled_mean():
    cells = scattered(classes=["a", "b", "c", None])
    near, (apart, labels) = measure(cells, radius=20), twins.arrays(cells)
    counts, alike = np.bincount(labels + 1)[1:], np.eye(3)
    assert list(near["radius"]) == [10, 20, 30, 40, 60, 80, 120, 160]
    for radius in near["radius"].values:
        observed = twins.pair_counts(apart, labels, 3, radius * (1 + 1e-6))
        expected = (
            (apart <= radius * (1 + 1e-6)).sum() * counts[:, None] * (counts - alike) / (400 * 399)
        )
        np.testing.assert_array_equal(square(near, "observed", radius=radius), observed)
        np.testing.assert_allclose(square(near, "expected", radius=radius), expected, rtol=1e-6)
        value = np.log((observed + (1 + alike) / 2) / expected)
        np.testing.assert_allclose(square(near, "enrichment", radius=radius), value, atol=1e-6)


def test_the_shuffled_distances_are_those_of_real_shuffles():
    cells = scattered(classes="aaaabbc")
    cells["x"] = cells["x"] ** 2 / 200  # so that the density is uneven
    near, (apart, labels) = measure(cells, radius=12), twins.arrays(cells)
    rng = np.random.default_rng(0)
    shuffles = [twins.nearest_measures(apart, rng.permutation(labels), 3, 12) for _ in range(200)]
    median, share = np.mean(shuffles, axis=0)
    np.testing.assert_allclose(square(near, "nearest_shuffled"), median, rtol=0.03)
    np.testing.assert_allclose(square(near, "near_share_shuffled"), share, atol=0.015)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6 + 0.1), (0.1, -7.3), (1e-6, 0)])
def test_a_shift_or_another_unit_changes_nothing_even_at_ties(cells, near, scale, shift):
    assert (twins.arrays(cells)[0] == 20).any()
    moved = cells.assign(x=cells["x"] * scale + shift, y=cells["y"] * scale - shift)
    found = measure(moved, radius=20 * scale)
    assert found.attrs["spacing"] == pytest.approx(near.attrs["spacing"] * scale)
    for name in MEASURES:
        unit = scale if name.startswith("nearest") else 1
        np.testing.assert_allclose(found[name] / unit, near[name], atol=1e-5, rtol=1e-5)


def test_cells_exactly_a_radius_apart_are_neighbours():
    x, y = np.indices((10, 10)).reshape(2, -1)
    board = pd.DataFrame({"x": x * 0.1 + 3, "y": y * 0.1, "cell_class": (x + y) % 2})
    near = measure(board, radius=[0.1, 0.0999])
    assert square(near, "observed").tolist() == [[0, 180], [180, 0]]
    assert square(near, "near_share").tolist() == [[0, 1], [1, 0]]
    assert not square(near, "observed", radius=0.0999).any()


def test_row_order_repeats_chunks_and_threads_change_nothing(cells, near, monkeypatch):
    monkeypatch.setattr(counting, "_CHUNK", 50)
    monkeypatch.setattr(distances, "_BATCH", 1)
    for rows, threads in (cells, 1), (pd.concat([cells, cells[:40]]), 2):
        found = measure(rows.sample(frac=1, random_state=0), radius=20, threads=threads)
        xr.testing.assert_equal(found[[*MEASURES, "cells_used"]], near[[*MEASURES, "cells_used"]])


def test_a_stray_cell_moves_neither_the_radius_nor_crowding(cells):
    stray = pd.concat([cells, cells[:1].assign(x=1e7, y=-1e7)])
    before, after = measure(cells), measure(stray)
    assert after.attrs["radius"] == pytest.approx(before.attrs["radius"], rel=0.02)
    np.testing.assert_allclose(after["crowding"], before["crowding"], atol=0.04)


def test_losing_a_class_s_labels_changes_no_other_pair(cells, near):
    found = measure(cells, radius=20, recode={"stroma": None})
    kept = near.isel(pair=(near["class_a"] != "stroma") & (near["class_b"] != "stroma"))
    for name in ESTIMATES:
        np.testing.assert_allclose(found[name], kept[name], atol=1e-6)
    np.testing.assert_allclose(found["nearest"], kept["nearest"])


def test_an_image_is_measured_alike_in_a_cohort_that_has_more_classes(cells, near):
    other = scattered(classes=["immune", "other"]).assign(image="2")
    both = measure(
        pd.concat([cells.drop(columns="compartment").assign(image="1"), other]), radius=20
    )
    own = both.isel(pair=(both["class_a"] != "other") & (both["class_b"] != "other"))
    for name in "enrichment", "enrichment_low", "nearest", "near_share_shuffled":
        np.testing.assert_allclose(
            square(own.drop_sel(cell_class="other"), name), square(near, name)
        )


def test_256_classes():
    cells = scattered(3072, side=500).assign(cell_class=[f"{n % 256:03}" for n in range(3072)])
    near, (apart, labels) = measure(cells, radius=[30]), twins.arrays(cells)
    plain = twins.pair_counts(apart, labels, 256, 30 * (1 + 1e-6))
    np.testing.assert_array_equal(square(near, "observed"), plain)
    median = twins.nearest_measures(apart, labels, 256, 30)[0]
    np.testing.assert_allclose(square(near, "nearest"), median, rtol=1e-6)
    # Under two pairs are expected of each, where the plain log would run 0.2 low.
    assert abs(square(near, "enrichment").mean()) < 0.03
    assert ((near["enrichment_low"] < 0) & (near["enrichment_high"] > 0)).mean() > 0.93


def test_distances_are_in_microns_where_the_pixel_size_is_known(tmp_path):
    scattered().to_csv(path := tmp_path / "cells.csv", index=False)
    pixels, microns = measure(path), measure(path, reading={"pixel_size": 0.25})
    assert (pixels.attrs["unit"], microns.attrs["unit"]) == ("unknown", "µm")
    for name in "radius", "nearest", "nearest_shuffled":
        np.testing.assert_allclose(microns[name], pixels[name] / 4, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"radius": [7]}, {"within": "compartment"}])
def test_mixing_is_among_two_classes_at_the_spacing_in_the_whole_image(cells, options):
    near = measure(cells, **options)
    apart, labels = twins.arrays(cells.drop_duplicates().query("cell_class != 'stroma'"))
    unlike, close = labels[:, None] != labels, apart <= near.attrs["spacing"]
    score = unlike[close].mean() / unlike[np.isfinite(apart)].mean()
    assert square(near, "mixing")[0, 2] == pytest.approx(score)
    assert np.isnan(square(near, "mixing").diagonal()).all()


def test_crowding_is_zero_for_even_cells_whatever_their_density_and_holes():
    cells = scattered(12_000, side=1000)
    ring = cells[np.hypot(cells["x"] - 500, cells["y"] - 500).between(200, 500)]
    for share in 1, 0.25:
        near = measure(ring.sample(frac=share, random_state=0), radius=[20, 40, 80])
        np.testing.assert_allclose(near["crowding"], 0, atol=0.06)


def test_against_the_area_thinning_the_commonest_class_moves_no_pair():
    mixes = {"tumour": (0.95, 0.05), "stroma": (0.03, 0.5), "immune": (0.02, 0.45)}
    cells = tz.neighbours.simulate(cells=12_000, patch=25, inside=0.7, classes=mixes).cells
    lost = (cells["cell_class"] == "tumour") & (np.random.default_rng(1).random(12_000) < 0.75)
    before, after = (measure(one, radius=[20]) for one in (cells, cells[~lost]))
    moved = (after["enrichment"] - before["enrichment"]).values
    assert moved.max() < -0.1
    assert abs(moved + (after["crowding"] - before["crowding"]).item()).max() < 0.06


def test_a_simulation_s_own_value_is_what_a_large_image_gives():
    made = tz.neighbours.simulate(cells=40_000, patch=10)
    truth = made.enrichment(20).sort_index().sort_index(axis=1)
    assert abs(truth).max(axis=None) > 0.15
    np.testing.assert_allclose(
        square(measure(made.cells, radius=[20]), "enrichment"), truth, atol=0.03
    )
