"""Counts cluster by shape, however they reach the fit."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from commands import terrazzo
from terrazzo.io.results import settings_of

SHAPES, LEVELS = np.arange(60) % 3, np.arange(60) // 30


@pytest.fixture(scope="module")
def counts():
    """Three shapes, each at two levels far apart."""
    shapes = np.array([[4, 2, 1, 2], [1, 4, 2, 2], [2, 1, 4, 2]])
    means = np.repeat(shapes[SHAPES] * 100.0 * 300.0 ** LEVELS[:, None], 3, axis=1)
    rng = np.random.default_rng(0)
    values = rng.poisson(means * rng.lognormal(0, 0.1, means.shape) * rng.uniform(0.5, 2, 12))
    names = [f"{condition}_{number}" for condition in "abcd" for number in (1, 2, 3)]
    return pd.DataFrame(values, [f"g{number:02}" for number in range(60)], names)


def fit(data, **options):
    return tz.mixture.fit(data, iterations=60, chains=2, progress=False, **options)


def follows(result, truth):
    return tz.mixture.adjusted_rand_index(tz.mixture.clusters(result, truth.max() + 1), truth) == 1


@pytest.mark.parametrize(
    "route",
    [
        tz.read_expression,
        lambda counts: tz.read_expression(counts, scale=True),
        lambda counts: tz.read_expression(counts).sel(condition=["a", "b", "c"]),
        lambda counts: tz.read_expression(counts).values,
        lambda counts: counts.to_numpy().reshape(60, 4, 3),
        lambda counts: counts,
        lambda counts: tz.read_expression(counts / counts.sum() * 1e6),
    ],
    ids=["read", "scaled", "sliced", "values", "array", "frame", "TPM"],
)
def test_counts_cluster_by_shape(counts, route):
    data = route(counts)
    result = fit(data)
    assert follows(result, SHAPES)
    assert settings_of(result)["scale"] is True
    assert result.attrs["quantity"].count("scaled") == 1
    found = tz.mixture.baseline(data, 3, metric="distance")
    assert tz.mixture.adjusted_rand_index(found, SHAPES) == 1


def test_the_choice_can_be_made_either_way(counts, small):
    for result in (
        fit(tz.read_expression(counts), scale=False),
        fit(tz.read_expression(counts, scale=False)),
    ):
        assert follows(result, LEVELS)
        assert settings_of(result)["scale"] is False
    with pytest.raises(tz.InputError, match="scaled when read"):
        fit(tz.read_expression(counts, scale=True), scale=False)
    means = fit(small.data, scale=True)["expression"].mean("replicate")
    np.testing.assert_allclose(means.std("condition"), 1)


def test_other_values_keep_their_levels(small):
    for data in (small.data, small.data + 12, (small.data + 12).round(1)):
        xr.testing.assert_equal(fit(data)["expression"], fit(data, scale=False)["expression"])


def test_flat_genes_and_single_conditions_are_kept(counts):
    data = tz.read_expression(counts)
    data[0] = 5.0
    assert (fit(data)["expression"][0] == 0).all()
    assert settings_of(fit(data[:, :1]))["scale"] is False


@pytest.mark.parametrize("flag", [None, "--no-scale"])
def test_the_command(counts, tmp_path, flag):
    counts.to_csv(tmp_path / "counts.csv")
    options = "--iterations", 60, "--out", tmp_path / "out", *filter(None, [flag])
    code, out, err = terrazzo("cluster", tmp_path / "counts.csv", *options)
    assert (code, "by shape" in " ".join((out + err).split())) == (0, not flag)
    assert follows(tz.load(tmp_path / "out" / "result.nc"), LEVELS if flag else SHAPES)
