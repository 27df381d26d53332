"""The models' options, and the shape of what they return."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from potts.helpers import quick_fit, shuffled
from terrazzo.potts.wording import facts


def test_dimensions(result):
    assert result["theta"].dims == ("chain", "iteration", "region", "pair")
    assert list(result["region"]) == ["background", "aoi"]
    assert list(result["class_a"]) == ["immune", "immune", "stroma"]
    assert list(result["class_b"]) == ["stroma", "tumour", "tumour"]
    assert result["structure"].dims == result["aoi_size"].dims == ("chain", "iteration")
    assert result["spins"].dims == result["aoi"].dims == ("chain", "snapshot", "row", "column")
    np.testing.assert_allclose(
        result["class_probability"].sum("cell_class"), result["tissue"], atol=1e-5
    )
    assert result["aoi_probability"].sum() == pytest.approx(float(result["aoi_size"].mean()))


def test_one_region(cells):
    result = quick_fit(cells, regions=1)
    assert list(result["region"]) == ["whole"]
    with pytest.raises(tz.InputError, match="one region"):
        tz.potts.aoi(result)


def test_d_is_sampled_or_fixed(cells):
    assert quick_fit(cells, model="published")["d"].std() > 0
    assert (quick_fit(cells, model="published", d=1.5)["d"] == 1.5).all()


def test_an_expected_share_sets_the_published_flag_prior(cells):
    result = quick_fit(cells, model="published", aoi_share=0.1)
    np.testing.assert_allclose(result["e"], -2.2, atol=0.005)
    np.testing.assert_allclose(result["f"], 1.1)
    assert quick_fit(cells)["f"].std() > 0


@pytest.mark.slow
def test_distance_takes_over_from_the_corners(cells):
    plain, located = (
        quick_fit(cells, model="published", lattice=(12, 12), tau=tau)["d"].mean() for tau in (0, 2)
    )
    assert located < plain - 0.1


def test_holes_are_masked_on_a_rectangular_lattice(cells):
    result = quick_fit(cells[np.hypot(cells["x"] - 15, cells["y"] - 15) > 5], lattice=(20, 31))
    assert result["tissue"].shape == (20, 31)
    np.testing.assert_array_equal(result["aoi_probability"].notnull(), result["tissue"])
    assert not result["tissue"][9, 15]
    assert not tz.potts.aoi(result)[9, 15]
    assert tz.potts.class_map(result)[9, 15] == ""


def test_automatic_spacing_holds_four_cells_a_square():
    cells = tz.potts.simulate(density=16).cells
    assert quick_fit(cells, iterations=1).attrs["spacing_x"] == pytest.approx(0.5, rel=0.04)


@pytest.mark.parametrize("classes", [2, 8, pytest.param(32, marks=pytest.mark.slow)])
def test_number_of_classes(classes):
    cells, truth = tz.potts.simulate(classes=classes, lattice=(24, 24), density=12)
    result = quick_fit(cells, lattice=(24, 24), chains=1, iterations=60)
    count = cells["cell_class"].nunique()
    assert count > 0.8 * classes
    assert len(tz.potts.summary(result)) == count * (count - 1)
    assert tz.potts.recovery(result, truth)["spin_accuracy"] > 0.6


def test_a_rare_class_is_not_estimable(cells):
    cells.loc[:2, "cell_class"] = "rare"
    table = tz.potts.summary(quick_fit(cells, regions=1, iterations=400))
    rare = (table["class_a"] == "rare") | (table["class_b"] == "rare")
    assert set(table[rare]["note"]) == {"rare has only 3 cells"}
    assert table[rare]["mean"].isna().all()
    assert table[~rare]["estimable"].all()


def test_too_few_data_say_nothing_about_the_area(cells):
    result = quick_fit(cells, lattice=(4, 4), model="published")
    assert not result["estimable"].any()
    assert "area of interest" not in " ".join(tz.potts.describe(result))


@pytest.mark.parametrize("model", ["default", "published"])
def test_shuffled_classes_give_nothing(cells, model):
    result = quick_fit(shuffled(cells), model=model)
    assert not result["estimable"].any()
    assert "no spatial structure" in tz.potts.describe(result)[0]


@pytest.mark.slow
@pytest.mark.parametrize("theta", [[-1.0, -0.5, -1.5], [0.5, 0.7, 1.0]])
def test_even_tissue_has_no_area_of_interest(theta):
    cells = tz.potts.simulate(theta=theta, theta0=theta, seed=5).cells
    result = quick_fit(cells, lattice=(50, 50), chains=4, iterations=1500)
    assert tz.potts.aoi(result).mean() <= 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "positions"), [(1, "cox"), (2, "poisson")])
def test_the_truth_is_recovered(scenario, positions):
    cells, truth = tz.potts.simulate(scenario=scenario, positions=positions, seed=11)
    result = quick_fit(cells, lattice=(50, 50), chains=4, iterations=2000)
    scores = tz.potts.recovery(result, truth)
    assert scores["auc"] >= 0.98
    assert scores["f1"] >= 0.9
    assert scores["spin_accuracy"] > scores["baseline_accuracy"]
    table = tz.potts.compare_theta(result, truth).query("estimable")
    assert len(table) >= 4
    assert (abs(table["mean"] - table["truth"]) < 3.5 * table["sd"]).all()
    # In every chain, the region named the AOI is the one that mixes.
    by_chain = result["theta"].mean(["iteration", "pair"])
    assert (by_chain.sel(region="aoi") > by_chain.sel(region="background")).all()


@pytest.mark.slow
def test_a_mixed_area_is_not_taken_for_noise_over_a_rare_class():
    cells, truth = tz.potts.simulate(scenario=2, classes=2, abundance=[-0.15, 0.15], seed=15)
    result = quick_fit(cells, lattice=(50, 50), chains=4, iterations=2000)
    assert result["structure"].min() > 0.8
    assert tz.potts.recovery(result, truth)["f1"] > 0.9


def test_cells_that_are_listed_twice_count_once(cells):
    twice = quick_fit(pd.concat([cells, cells]))
    np.testing.assert_array_equal(twice["theta"], quick_fit(cells)["theta"])
    assert f"{len(cells):,} listed twice" in facts(twice)["Cells"]


def test_cells_at_rounded_positions_all_count(cells):
    assert quick_fit(cells.round(), lattice=(30, 30))["cell_used"].all()
