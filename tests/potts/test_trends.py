"""A smooth change in abundance is not an interaction."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from locations import SHARED, needs_shared
from potts.helpers import quick_fit
from terrazzo.potts.binning import prepare
from terrazzo.potts.settings import Settings

X, Y = np.random.default_rng(0).random((2, 5000))
SHARES = {
    "straight": 0.1 + 0.4 * (X + Y),
    "curved": 0.5 + 0.4 * np.sin(4 * X + 2 * Y**2),
    "radial": 0.1 + 0.8 * np.exp(-(np.hypot(X - 0.4, Y - 0.5) ** 2) / 0.08),
}


def independent(shares):
    classes = np.where(np.random.default_rng(1).random(X.size) < shares, "a", "b")
    return pd.DataFrame({"x": X, "y": Y, "cell_class": classes})


@pytest.mark.parametrize("shape", SHARES)
def test_independent_cells_under_a_trend_give_nothing(shape):
    result = quick_fit(independent(SHARES[shape]), iterations=50)
    assert not result["estimable"].any()
    assert not tz.potts.aoi(result).any()
    assert "change smoothly" in tz.potts.describe(result)[0]


def test_a_sharp_border_is_no_trend():
    table = tz.potts.summary(quick_fit(independent(0.1 + 0.8 * (X > 0.5)), regions=1))
    assert table["mean"].item() < -0.8


def test_trends_are_free_only_where_the_cells_show_them():
    def freedom(**options):
        cells = tz.potts.simulate(theta=-0.5, theta0=-0.5, lattice=(40, 40), **options).cells
        return prepare(cells, Settings()).trends.freedom

    assert not freedom().any()
    assert (freedom(trend=[-1, 0, 1])[:2] > 0.9).all()


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("regions", [1, 2])
def test_one_theta_under_a_straight_trend(regions):
    cells = tz.read_cells(SHARED / "cases/cells/gradient_one_theta.csv")
    result = quick_fit(cells, regions=regions, iterations=2000)
    found = tz.potts.summary(result).query("estimable")["mean"]
    np.testing.assert_allclose(found, [-0.5] * 3, atol=0.15)
