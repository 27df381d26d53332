import numpy as np
import pytest

import terrazzo as tz
from locations import SHARED, needs_shared
from potts.helpers import quick_fit, shuffled

pytestmark = pytest.mark.slow


@pytest.fixture
def lung():
    return tz.read_cells(SHARED / "cells/nlst_lung.txt")


def test_the_biopsys_area_is_the_inflamed_band_under_the_tumour():
    cells = tz.examples.cervix_biopsy()
    assert len(cells) == 19_197
    table = tz.potts.cell_table(quick_fit(cells, chains=4, iterations=2000))
    inside = table["aoi_probability"] > 0.5
    inflamed, tumour = (table["cell_class"] == name for name in ("inflammatory", "neoplastic"))
    assert inflamed[inside].mean() > 0.6
    assert inside[inflamed].mean() > 0.4
    assert inside[tumour].mean() < 0.05
    band = table["y"].between(3000, 6000)
    assert table["x"][band & tumour].median() < table["x"][band & inside].median()


def test_a_shuffled_biopsy_gives_nothing():
    result = tz.potts.fit(shuffled(tz.examples.cervix_biopsy()), progress=False)
    assert not tz.potts.summary(result)["estimable"].any()
    assert not tz.potts.aoi(result).any()


@needs_shared
def test_a_shuffled_lung_gives_nothing(lung):
    assert not tz.potts.fit(shuffled(lung), progress=False)["estimable"].any()


@needs_shared
def test_half_the_cells_give_the_same_theta(lung):
    whole, half = (
        tz.potts.summary(quick_fit(cells, spacing=0.02, regions=1, iterations=2500))
        for cells in (lung, lung.sample(frac=0.5, random_state=0))
    )
    assert (abs(whole["mean"] - half["mean"]) < 2 * np.hypot(whole["sd"], half["sd"])).all()


@needs_shared
@pytest.mark.parametrize(
    ("name", "scenario"), [("authors_cox_disc", 1), ("authors_poisson_four_squares", 2)]
)
def test_the_authors_simulations(name, scenario):
    cells = tz.read_cells(SHARED / f"cells/{name}.txt")
    truth = tz.potts.simulate(scenario=scenario).truth
    options = {"lattice": (50, 50), "chains": 4, "iterations": 2000}
    default = tz.potts.recovery(quick_fit(cells, **options), truth)
    assert default["auc"] >= 0.98
    assert default["f1"] >= 0.93
    assert tz.potts.recovery(quick_fit(cells, model="published", **options), truth)["auc"] >= 0.95
