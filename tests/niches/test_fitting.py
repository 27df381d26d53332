"""What a fit finds, what must not change it, and what it refuses."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import adjusted_rand_score

import terrazzo as tz
from niches.bands import CLASSES, across, bands, fitted
from terrazzo.niches import choice, learning

QUIET = {"progress": False}


@pytest.fixture(scope="module")
def truth():
    return tz.niches.simulate(k=4, images=4, cells=1500, seed=1)


@pytest.fixture(scope="module")
def found(truth):
    return tz.niches.fit(truth.cells, **QUIET)


def test_k_the_niches_and_their_mixes_are_found(truth, found):
    assert found.sizes["niche"] == 4
    assert adjusted_rand_score(truth.niches, found["cell_niche"]) > 0.75
    match = pd.crosstab(truth.niches, found["cell_niche"].values).idxmax(axis=1).to_numpy()
    mixes = found["composition"].mean(["chain", "iteration"]).values[match]
    assert np.abs(mixes - truth.composition.to_numpy()).max() < 0.1
    assert tz.niches.evidence(found).query("fitted")["gain"].item() > 0.1
    shares = tz.niches.shares(found, by="patient")
    assert shares["share"].between(shares["low"], shares["high"]).all()
    assert shares.groupby("patient")["share"].sum().to_numpy() == pytest.approx(1)


def test_shuffled_classes_have_no_niches(truth):
    classes = np.random.default_rng(0).permutation(truth.cells["cell_class"].to_numpy())
    assert tz.niches.fit(truth.cells.assign(cell_class=classes), **QUIET).sizes["niche"] == 1


def test_row_order_a_shift_and_threads_change_no_number(truth, found, monkeypatch):
    monkeypatch.setattr(learning, "_WORTH_THREADS", 0)
    order = np.random.default_rng(0).permutation(len(truth.cells))
    moved = truth.cells.iloc[order].assign(x=lambda cells: cells.x + 4096)
    again = tz.niches.fit(moved, threads=3, **QUIET)
    np.testing.assert_array_equal(again["cell_niche"], found["cell_niche"][order])
    xr.testing.assert_allclose(again["composition"], found["composition"])


def test_every_level_is_nested_in_the_one_before(found):
    shown = [tz.niches.at_level(found, k) for k in tz.niches.levels(found)]
    assert len(shown) > 4
    for coarse, fine in pairwise(shown):
        kept = np.intersect1d(coarse["niche"], fine["niche"])
        same = [one["niche_probability"].sel(niche=kept) for one in (coarse, fine)]
        assert (np.abs(same[0] - same[1]).max("site") < 1e-3).sum() == coarse.sizes["niche"] - 1


def test_a_sample_labels_every_cell(truth, found):
    sampled = tz.niches.fit(truth.cells, k=4, sample=5000, **QUIET)
    assert 4000 < sampled.attrs["learned_cells"] <= 5000
    assert f"sample of {sampled.attrs['learned_cells']:,}" in sampled.attrs["verdict"]
    assert adjusted_rand_score(found["cell_niche"], sampled["cell_niche"]) > 0.9


def test_every_row_has_a_niche_or_a_reason():
    cells = bands({"a": (0, 0)})
    odd = pd.DataFrame({"x": [50, 9000], "y": 50, "cell_class": [None, "stroma"], "image": "a"})
    lone = cells.head(5).assign(image="scrap")
    table = tz.niches.labels(tz.niches.fit(pd.concat([odd, cells, cells[:1], lone]), k=3, **QUIET))
    expected = ["unclassified", "isolated", *[""] * len(cells), "repeated", *["image skipped"] * 5]
    assert list(table["reason"]) == expected
    assert (table["niche"].isna() == (table["reason"] != "")).all()


def test_niches_that_stay_empty_are_counted():
    found = tz.niches.fit(bands({"a": (0, 0)}), k=20, **QUIET)
    empty = int((found["niche_cells"] < 20).sum())
    assert f"{empty} of the 20 niches are empty" in " ".join(tz.niches.describe(found))
    assert f"{empty} of them with next to no cells" in found.attrs["verdict"]


def test_a_niche_of_one_patient_is_flagged():
    cells = bands(dict.fromkeys("abc", (0, 0))).assign(patient=lambda cells: cells.image)
    cells.loc[(cells.image == "b") & (cells.y < 70), "cell_class"] = "batch"
    flags = tz.niches.overview(tz.niches.fit(cells, k=4, **QUIET)).set_index("niche")["flag"]
    assert flags[flags != ""].to_dict() == {"batch": "Mostly one patient: 100% lies in b"}


def test_assign_keeps_the_niches_and_marks_tissue_unlike_them():
    cells = bands({"b": (5000, -700)}, seed=5)
    mixed = (cells.y < -630) & (across(cells) > 150)
    cells.loc[mixed, "cell_class"] = np.resize(CLASSES, mixed.sum())
    new = tz.niches.assign(fitted(), cells, **QUIET)
    xr.testing.assert_equal(new["niche_colour"], fitted()["niche_colour"])
    table = tz.niches.labels(new)
    assert (table["niche"][across(cells) < 70] == CLASSES[0]).all()
    assert table["unlike"][mixed].mean() > 0.5
    assert table["unlike"][cells.y > -600].mean() < 0.02


def in_other_units(cells):
    factor = np.where(cells.image == "b", 1000, 1)
    return cells.assign(x=cells.x * factor, y=cells.y * factor)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda cells: cells.assign(cell_class="T"), {}, "class"),
        (lambda cells: cells[:200], {"k": 30}, "cannot hold 30 niches"),
        (in_other_units, {}, "different units"),
        (pd.DataFrame.copy, {"spacing": 1e-3}, "spacing"),
    ],
)
def test_bad_input_is_refused(change, options, words):
    with pytest.raises(tz.InputError, match=words):
        tz.niches.fit(change(bands()), **options, **QUIET)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda cells: cells.replace({"stroma": "fat"}), "do not know: .?fat"),
        (lambda cells: cells.assign(x=cells.x / 4, y=cells.y / 4), "another unit"),
    ],
)
def test_assign_refuses_other_classes_and_units(change, words):
    with pytest.raises(tz.InputError, match=words):
        tz.niches.assign(fitted(), change(bands()), **QUIET)


@pytest.mark.parametrize(
    ("rises", "k"),
    [
        ([50, 30, 17, 2, 0, -0.1], 5),  # a rare niche, and then nothing
        ([50, 30, 5, 3, 3, 1.3, 1.1, 1.9, 0.6, 0.7, 0.6, 0.6, 0.6, 0.6, 0.1], 4),  # a long tail
        ([50, 30, 5, 3, 3, 1.3, 1.1, 1.9, 0.6, 0.7, 0.6, 0, 0], 4),
    ],
)
def test_k_is_at_a_sharp_end_but_not_at_a_gap_in_a_long_tail(rises, k):
    scores = choice.Scores()
    for count, score in enumerate(np.cumsum([0, *rises]) / 100, 1):
        scores.add(count, np.full(10, score / 10))
    assert scores.choose()[0] == k
