"""The nulls draw what they say, and the default one keeps its error rate and its power."""

import numpy as np
import pytest
from scipy import ndimage, stats

from terrazzo import scan
from terrazzo.scan.dataset import p_values
from terrazzo.scan.layout import Layout, grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.margins import Dispersion, count_margins, empirical_margins, fit_dispersion
from terrazzo.scan.noise import rings_of, spectrum_sampler
from terrazzo.scan.nulls import choose_null, textbook_null
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import Settings
from terrazzo.scan.simulation import SHAPES, cluster_shape


def quick(values, **options):
    usual = {"replicates": 39, "max_clusters": 1, "threads": 1, "progress": False}
    return scan.image(values, **usual | options)


def test_p_values_count_ties_and_never_fall():
    found = p_values(np.array([3.0, 5.0, 1.0]), np.array([1.0, 2.0, 3.0 - 1e-13, 4.0]))
    assert found.tolist() == [0.6, 0.6, 1.0]


@pytest.mark.parametrize(
    ("name", "variance"), [("poisson", 20 * 0.98), ("binomial", 12 * 0.98), ("bell", 20 * 3.205)]
)
def test_textbook_counts(name, variance):
    data = Likelihood(name, np.full(50, 20.0), np.full(50, 50.0))
    maps = textbook_null(name, data).draw(np.random.default_rng(0), 2000)
    assert [maps.mean(), maps.var()] == pytest.approx([20, variance], rel=0.02)
    assert name == "bell" or (maps.sum(axis=1) == 1000).all()


@pytest.mark.parametrize("mean", [0.2, 6])
@pytest.mark.parametrize("equal", [True, False])
def test_a_large_maps_poisson_null_is_multinomial(mean, equal):
    sizes = np.ones(10_000) if equal else np.resize([0.5, 1.5], 10_000)
    data = Likelihood("poisson", mean * sizes, sizes)
    maps = textbook_null("poisson", data).draw(np.random.default_rng(0), 100)
    assert (maps.sum(axis=1) == round(10_000 * mean)).all()
    for first in (0, 1):
        exact = stats.binom(round(10_000 * mean), sizes[first] / 10_000)
        seen = np.bincount(maps[:, first::2].astype(int).ravel(), minlength=40) / 500_000
        np.testing.assert_allclose(seen, exact.pmf(np.arange(seen.size)), atol=0.002)
    assert maps[:, :5000].sum(axis=1).std() == pytest.approx(50 * np.sqrt(mean), rel=0.25)


def test_margins_read_their_tables():
    sizes = np.geomspace(10, 1e6, 300)
    margins = count_margins(Likelihood("poisson", sizes, sizes), Dispersion(0.1, 1, 0, 0))
    normals = np.random.default_rng(0).normal(0, 3, (5, 300)).astype(np.float32)
    bins = ((normals.astype(float) + 6) * (2048 / 12)).astype(int).clip(0, 2047)
    plain = margins.tables[margins.classes, bins] * margins.ratios
    np.testing.assert_array_equal(margins.values(normals), plain)


@pytest.mark.parametrize("shape", [(6, 8), (7, 5)])
def test_noise_has_the_spectrum_that_it_is_given(shape):
    power = np.abs(np.fft.fft2(np.random.default_rng(0).normal(size=shape))) ** 2
    draw = spectrum_sampler(grid_layout(np.ones(shape, bool)), power)
    maps = draw(np.random.default_rng(1), 8000).reshape(-1, *shape)
    seen = np.mean(np.abs(np.fft.fft2(maps)) ** 2, axis=0) / power.size
    np.testing.assert_allclose(seen, power, rtol=0.07)


def test_a_clearly_large_p_value_ends_the_replicates_early():
    empty, weak = (scan.simulate(inside=inside, seed=1).counts for inside in (10, 14))
    one, two = (quick(empty, replicates=999, threads=threads) for threads in (1, 2))
    assert one.identical(two)
    assert (one["null_score"] >= one["score"][0]).sum() == 100
    assert one["p_value"][0] == 101 / (1 + one.sizes["replicate"]) > 0.1
    assert (one.attrs["status"], "enough" in one.attrs["verdict"]) == ("completed", True)
    assert quick(weak, replicates=999, null="poisson").sizes["replicate"] == 999


@pytest.mark.parametrize("score", ["poisson", "binomial"])
@pytest.mark.parametrize("rate", [0.002, 0.3, 0.9])
@pytest.mark.parametrize("extra", [0, 2])
def test_margins_have_the_stated_moments(score, rate, extra):
    sizes = np.array([10.0, 300, 50_000, 4_000_000])
    margins = count_margins(Likelihood(score, sizes, sizes), Dispersion(rate, extra, 0, 0))
    values = margins.values(stats.norm.ppf(np.linspace(0, 1, 100_002)[1:-1, None]))
    variance = (1 + extra) * rate * sizes * (1 - rate * (score == "binomial"))
    np.testing.assert_allclose(values.mean(axis=0), rate * sizes, rtol=0.02)
    np.testing.assert_allclose(values.var(axis=0), variance, rtol=0.03)


def test_dispersion_that_grows_with_the_population():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(100, 10_000, 20_000)
    counts = rng.poisson(0.01 * sizes * rng.gamma(20, 1 / 20, sizes.size)) * 1.0
    fitted = fit_dispersion(Likelihood("poisson", counts, sizes), sizes > 0, 0)
    np.testing.assert_allclose(fitted.factor(np.array([1000, 10_000])), [1.5, 6], rtol=0.06)


@pytest.mark.parametrize("on_grid", [True, False])
@pytest.mark.parametrize("mean", [0.3, 10])
def test_fields_reproduce_the_correlation(on_grid, mean):
    counts = scan.simulate(inside=mean, outside=mean, noise="correlated", side=70).counts * 1.0
    grid = grid_layout(counts >= 0)
    margins = empirical_margins(counts.ravel(), counts.size)
    rings = rings_of(grid if on_grid else Layout(grid.count, grid.edges))
    field = rings.fit(*margins.normal_scores(counts.ravel()), counts.ravel() >= 0, 0)
    drawn = margins.values(field.draw(np.random.default_rng(0), 20)).reshape(20, 70, 70)
    for lag in (1, 2):
        own, copied = (
            np.corrcoef(maps[..., lag:].ravel(), maps[..., :-lag].ravel())[0, 1]
            for maps in (counts, drawn)
        )
        assert copied == pytest.approx(own, abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise", [{"noise": "negative-binomial", "dispersion": 6}, {"noise": "correlated", "blur": 0.5}]
)
def test_the_default_null_holds_where_the_textbook_one_fails(noise):
    maps = [scan.simulate(inside=10, seed=seed, **noise).counts for seed in range(80)]
    assert np.mean([quick(each, null="poisson")["p_value"][0] <= 0.05 for each in maps[:20]]) > 0.4
    assert np.mean([quick(each)["p_value"][0] <= 0.05 for each in maps]) <= 0.1


@pytest.mark.parametrize("shape", SHAPES)
def test_a_cluster_is_not_mistaken_for_noise(shape):
    maps = [scan.simulate(shape=shape, seed=seed) for seed in range(5)]
    results = [quick(each.counts) for each in maps]
    assert all(result["p_value"][0] <= 0.05 for result in results)
    assert np.mean([scan.recovery(*pair)["f1"] for pair in zip(results, maps, strict=True)]) > 0.75


@pytest.mark.parametrize("null", ["auto", "spectrum"])
def test_spots_in_smooth_grey_noise(null):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 1)
    assert quick(noise, null=null)["p_value"][0] > 0.05
    assert quick(noise, null="gaussian")["p_value"][0] <= 0.05
    spots = np.roll(cluster_shape("disc", 96), 25, 0) | np.roll(cluster_shape("disc", 96), -25, 1)
    result = quick(noise + 7 * noise.std() * spots, null=null, max_clusters=5)
    assert (result["p_value"] <= 0.05).sum() == 2
    assert np.isin(result["zone"].values[spots], [1, 2]).mean() > 0.9


def test_streaks_are_not_clusters():
    noise = np.random.default_rng(0).normal(size=(20, 24, 64))
    streaks = ndimage.gaussian_filter(noise, (0, 0, 2))[..., 20:-20]
    assert sum(quick(each)["p_value"][0] <= 0.05 for each in streaks) <= 3


@pytest.mark.slow
def test_the_hills_of_a_small_smooth_image_are_not_clusters():
    noise = np.random.default_rng(0).normal(size=(150, 36, 36))
    maps = ndimage.gaussian_filter(noise, (0, 2, 2))[:, 8:-8, 8:-8]
    assert np.mean([quick(each)["p_value"][0] <= 0.05 for each in maps]) <= 0.08


@pytest.mark.slow
def test_the_spectrum_null_holds_on_a_tiny_image():
    noise = np.random.default_rng(0).normal(size=(150, 32, 32))
    maps = ndimage.gaussian_filter(noise, (0, 2, 2))[:, 8:-8, 8:-8]
    assert np.mean([quick(each, null="spectrum")["p_value"][0] <= 0.05 for each in maps]) <= 0.09


def test_a_shared_risk_correlates_large_populations_most():
    rng, grid = np.random.default_rng(0), grid_layout(np.ones((80, 80), bool))
    sizes = rng.choice([2.0, 200.0], grid.count)
    smooth = ndimage.gaussian_filter(rng.normal(size=(80, 80)), 1).ravel()
    counts = rng.poisson(sizes * np.exp(0.2 * smooth / smooth.std())) * 1.0
    null = choose_null(Searcher(grid, Likelihood("poisson", counts, sizes), Settings()))
    drawn = null.draw(rng, 10)
    for size in (2, 200):
        first, second = grid.edges[(sizes[grid.edges] == size).all(axis=1)].T
        own, copied = (
            np.corrcoef(maps[..., first].ravel(), maps[..., second].ravel())[0, 1]
            for maps in (counts, drawn)
        )
        assert copied == pytest.approx(own, abs=0.08)


def test_a_cluster_larger_than_the_cap_is_not_taken_for_correlation():
    means = np.where(np.indices((20, 20))[0] < 9, 20, 10)
    assert quick(np.random.default_rng(0).poisson(means))["p_value"][0] <= 0.05


def test_a_null_for_grey_values_brings_its_score():
    assert quick(scan.simulate().counts, null="spectrum")["p_value"][0] <= 0.05


def test_recovery():
    drawn = scan.Simulation(np.array([8, 4, 2, 2]), np.ones(4), np.arange(4) < 2, 3.0)
    measures = scan.recovery([True, False, False, False], drawn)
    assert measures == pytest.approx({"recall": 0.5, "precision": 1, "bias": 1, "f1": 2 / 3})
    assert [cluster_shape(shape).sum() for shape in SHAPES] == [29, 56, 40, 38]
