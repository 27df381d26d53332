import numpy as np
import pandas as pd
import pytest

import terrazzo as tz


def test_the_scenarios_have_the_published_shapes():
    disc, squares = (tz.potts.simulate(scenario=number).truth["aoi"] for number in (1, 2))
    assert disc.sum() == 709  # the lattice points within a radius of 15
    assert squares.sum() == 4 * 16**2
    assert squares[4, 4] & ~squares[3, 4] & squares[44, 29] & ~squares[45, 29]


def test_the_sign_of_theta_decides_mixing_within_any_mask():
    mask = np.zeros((30, 60), bool)
    mask[:, 30:] = True
    spins = tz.potts.simulate(scenario=mask, classes=2, theta=1, theta0=-1).truth["spins"].values
    unlike = spins[1:] != spins[:-1]
    assert unlike[:, :30].mean() < 0.2
    assert unlike[:, 30:].mean() > 0.8


def test_cells_follow_their_corners():
    cells, truth = tz.potts.simulate(density=20)
    rows, columns = (cells[axis].to_numpy(int) - 1 for axis in "yx")
    names = truth["cell_class"].values[truth["spins"]]
    corners = sum(names[rows + down, columns + across] == "1" for down, across in np.ndindex(2, 2))
    shares = (cells["cell_class"] == "1").groupby(corners).mean()
    np.testing.assert_allclose(shares, (0.1 + np.arange(5)) / 4.3, atol=0.025)


@pytest.mark.parametrize(("positions", "low", "high"), [("poisson", 0.9, 1.1), ("cox", 1.8, 5)])
def test_dispersion_of_positions(positions, low, high):
    cells = tz.potts.simulate(positions=positions).cells
    counts = np.histogram2d(cells["x"], cells["y"], np.arange(1, 51))[0]
    assert counts.mean() == pytest.approx(4, rel=0.05)
    assert low < counts.var() / counts.mean() < high


def test_the_seed_decides():
    first, again, other = (tz.potts.simulate(lattice=(9, 9), seed=seed).cells for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    "options", [{"scenario": 3}, {"classes": 1}, {"theta": [1, 2]}, {"density": 1e9}]
)
def test_bad_options(options):
    with pytest.raises(tz.InputError, match=next(iter(options))):
        tz.potts.simulate(**options)
