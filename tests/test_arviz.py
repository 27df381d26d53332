"""ArviZ itself takes our draws. Python 3.11 gets its version 0.x, and later ones 1.x."""

from importlib.metadata import PackageNotFoundError
from itertools import product

import numpy as np
import pytest
import xarray as xr

import terrazzo as tz
from locations import REPOSITORY
from niches.bands import fitted

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing:FutureWarning")


@pytest.fixture
def az():
    import arviz
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield arviz
    pyplot.close("all")


@pytest.fixture(scope="module", params=["default", "one region", "published", "mixture", "niches"])
def result(request):
    if request.param == "niches":
        return fitted()
    if request.param == "mixture":
        # One replicate leaves the number of clusters in doubt: a constant has no R-hat.
        data = tz.mixture.simulate(genes=60, replicates=1).data
        return tz.mixture.fit(data, iterations=100, progress=False)
    options = {"one region": {"regions": 1}, "published": {"model": "published"}}
    cells = tz.potts.simulate(lattice=(16, 16), classes=["T", "B", "tumour"]).cells
    return tz.potts.fit(cells, iterations=150, progress=False, **options.get(request.param, {}))


def main_variable(result):
    return next(name for name in ("theta", "n_clusters", "composition") if name in result)


# The published model's e and f are constants.
@pytest.mark.filterwarnings("ignore:invalid value encountered:RuntimeWarning")
def test_statistics(az, result):
    draws, name = tz.to_arviz(result), main_variable(result)
    means = result[name].mean(["chain", "iteration"]).values.ravel()
    summary = az.summary(draws, round_to=6)
    # By name, since ArviZ 1.x sorts its rows.
    own = draws.posterior[name]
    places = product(*(own[dim].values for dim in own.dims[2:]))
    rows = [f"{name}[{', '.join(place)}]" if place else name for place in places]
    np.testing.assert_allclose(summary["mean"][rows], means, atol=1e-5)
    assert (az.rhat(draws)[name] > 0.9).all()
    assert (az.ess(draws)[name] > 1).all()
    assert az.hdi(draws)[name].size == 2 * means.size


@pytest.mark.parametrize("result", ["default", "mixture"], indirect=True)
@pytest.mark.parametrize("plot", ["plot_trace", "plot_forest"])
def test_plots(az, result, plot):
    from matplotlib import pyplot

    getattr(az, plot)(tz.to_arviz(result))
    assert any(axes.has_data() for axes in pyplot.gcf().axes)


def test_a_saved_result_names_its_pairs(az):
    result = tz.load(REPOSITORY / "tests/potts/format_1.nc")
    region, first, second = (result[name].values[0] for name in ("region", "class_a", "class_b"))
    summary = az.summary(tz.to_arviz(result), var_names="theta")
    assert summary.index[0] == f"theta[{region}, {first} | {second}]"


def test_without_arviz_the_draws_are_a_tree(monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr("terrazzo.io.posterior.version", absent)
    assert isinstance(tz.to_arviz(tz.load(REPOSITORY / "tests/potts/format_1.nc")), xr.DataTree)
