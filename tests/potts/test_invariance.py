"""What must change no number."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from potts.helpers import quick_fit
from terrazzo.potts.wording import facts


@pytest.mark.parametrize("model", ["default", "published"])
def test_threads_change_nothing(cells, model):
    alone, shared = (quick_fit(cells, model=model, chains=3, threads=count) for count in (1, 2))
    xr.testing.assert_identical(alone, shared)


@pytest.mark.parametrize(("model", "classes"), [("default", 3), ("published", 2), ("default", 9)])
def test_threads_that_share_a_lattice_change_nothing(model, classes, monkeypatch):
    monkeypatch.setattr("terrazzo.potts.hidden.SITES_PER_THREAD", 100)
    cells = tz.potts.simulate(classes=classes, lattice=(70, 110)).cells
    cells = cells[np.hypot(cells["x"] - 30, cells["y"] - 40) > 15]
    alone, *teams = (
        quick_fit(cells, model=model, chains=1, iterations=45, threads=count) for count in (1, 2, 3)
    )
    for team in teams:
        xr.testing.assert_identical(alone, team)


def test_seeds_and_chains_differ(cells):
    first, second = (quick_fit(cells, seed=seed)["theta"].values for seed in (1, 2))
    assert not np.array_equal(first, second)
    assert not np.array_equal(first[0], first[1])


def test_a_random_seed_is_recorded(cells):
    result = quick_fit(cells, seed=None)
    xr.testing.assert_identical(result, quick_fit(cells, seed=result.attrs["seed"]))


def test_order_of_rows(cells):
    mixed_up = cells.sample(frac=1, random_state=0)
    xr.testing.assert_equal(quick_fit(cells)["theta"], quick_fit(mixed_up)["theta"])


def test_results_follow_the_names(cells):
    names = {"immune": "Ki67: CD20", "stroma": "NA", "tumour": "1"}
    plain = quick_fit(cells)
    renamed = quick_fit(cells.assign(cell_class=cells["cell_class"].map(names)))

    def by_pair(result, name):
        pairs = zip(result["class_a"].values, result["class_b"].values, strict=True)
        means = result["theta"].mean(["chain", "iteration"]).values.T.round(10).tolist()
        return {frozenset(map(name, pair)): mean for pair, mean in zip(pairs, means, strict=True)}

    assert by_pair(plain, names.get) == by_pair(renamed, str)
    np.testing.assert_array_equal(
        plain["class_probability"].sel(cell_class="tumour"),
        renamed["class_probability"].sel(cell_class="1"),
    )


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (0.25, -40), (1e3, 0)])
def test_shift_and_scale(cells, scale, shift):
    moved = cells.assign(x=cells["x"] * scale + shift, y=cells["y"] * scale - shift)
    plain, other = quick_fit(cells), quick_fit(moved)
    np.testing.assert_array_equal(plain["theta"], other["theta"])
    np.testing.assert_allclose(other["x"], plain["x"] * scale + shift)


def test_a_stray_cell_is_left_out(cells):
    stray = pd.DataFrame({"x": [9000.0], "y": [-500.0], "cell_class": ["tumour"]})
    result = quick_fit(pd.concat([cells, stray]))
    np.testing.assert_array_equal(result["theta"], quick_fit(cells)["theta"])
    assert not result["cell_used"][-1]
    assert "1 in scraps" in facts(result)["Cells"]


def test_unclassified_cells_are_counted_and_left_out(cells):
    extra = cells.head(3).assign(cell_class=["", "Unclassified", None])
    result = quick_fit(pd.concat([cells, extra]))
    np.testing.assert_array_equal(result["theta"], quick_fit(cells)["theta"])
    assert "3 unclassified" in facts(result)["Cells"]


def test_the_input_is_not_changed(cells, simulation):
    quick_fit(cells)
    pd.testing.assert_frame_equal(cells, simulation.cells)
