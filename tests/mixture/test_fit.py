from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import terrazzo as tz
from stopping import start_held
from terrazzo import mixture
from terrazzo.io.results import settings_of
from terrazzo.mixture import adjusted_rand_index
from terrazzo.mixture import job as sampler


def fit(data, **options):
    return mixture.fit(data, **{"iterations": 60, "chains": 2, "progress": False} | options)


@pytest.fixture(scope="module")
def noisy():
    return mixture.simulate(genes=48, variance="spherical", replicates=2, seed=2).data


def test_finds_the_classes(small, fitted):
    assert adjusted_rand_index(mixture.clusters(fitted), small.classes) == 1
    assert adjusted_rand_index(mixture.clusters(fitted, cut="auto"), small.classes) == 1
    assert fitted.attrs["converged"] == 1
    assert fitted["n_clusters"].dims == ("chain", "iteration")
    assert fitted["iteration"][0] == 101
    assert fitted["snapshot"].min() > 100
    assert mixture.summary(fitted)["size"].tolist() == [10] * 6


def test_summaries_follow_from_the_draws(noisy):
    result = fit(noisy[np.random.default_rng(0).permutation(48)])
    labels = result["labels"].values.reshape(-1, 48)
    similarity = (labels[:, :, None] == labels[:, None]).mean(axis=0)
    assert ((similarity > 0.1) & (similarity < 0.9)).any()
    np.testing.assert_allclose(result["similarity"], similarity, atol=1e-6)
    cluster = result["cluster"].values
    mates = np.equal.outer(cluster, cluster) & ~np.eye(48, dtype=bool)
    expected = pd.DataFrame(similarity).where(mates).mean(axis=1).dropna()
    np.testing.assert_allclose(result["confidence"][expected.index], expected, atol=1e-6)
    joined = squareform(hierarchy.cophenet(mixture.tree(result, linkage="complete")))
    assert (joined >= 1 - similarity - 1e-6).all()
    auto = mixture.clusters(result, cut="auto").to_numpy()
    assert similarity[np.equal.outer(auto, auto)].min() > 0


@pytest.mark.parametrize(("factor", "shift"), [(1000.0, 0.0), (3e-7, 0.0), (2.54, 37.0)])
def test_units_change_nothing(noisy, factor, shift):
    first, second = fit(noisy), fit(noisy * factor + shift)
    xr.testing.assert_equal(first.drop_vars("expression"), second.drop_vars("expression"))
    pd.testing.assert_series_equal(mixture.clusters(first, 3), mixture.clusters(second, 3))


def test_order_of_rows_and_columns_changes_nothing(noisy):
    first, second = fit(noisy), fit(noisy[::-1, ::-1, ::-1])
    for k in (None, 3, 20):
        assert mixture.clusters(first, k).to_dict() == mixture.clusters(second, k).to_dict()


def test_threads_and_batches_change_nothing(noisy, monkeypatch):
    expected = fit(noisy, iterations=75, threads=1)
    monkeypatch.setattr(sampler, "STEP_SECONDS", 0)
    xr.testing.assert_identical(fit(noisy, iterations=75, threads=2), expected)
    assert not fit(noisy, iterations=75, seed=1)["labels"].equals(expected["labels"])


def test_stop_in_the_warm_up_save_and_resume(noisy, tmp_path):
    run = start_held(mixture.start, noisy, iterations=60, chains=2)
    stopped = run.stop()
    assert (stopped.attrs["status"], stopped.attrs["converged"]) == ("stopped", 0)
    assert "not yet an estimate" in stopped.attrs["verdict"]
    tz.save(stopped, tmp_path / "early.nc")
    xr.testing.assert_identical(tz.load(tmp_path / "early.nc"), stopped)
    run.resume()
    xr.testing.assert_identical(run.wait(), fit(noisy))


def test_only_a_running_snapshot_is_a_sample_of_the_genes(noisy, monkeypatch):
    monkeypatch.setattr(sampler, "PREVIEW_GENES", 20)
    run = start_held(mixture.start, noisy, iterations=60, chains=1)
    preview, stopped = run.snapshot(), run.stop()
    assert (preview.sizes["gene"], preview.attrs["genes"], stopped.sizes["gene"]) == (16, 48, 48)


def test_groups_nest_at_every_count(noisy):
    result = fit(noisy)
    groups = (mixture.clusters(result, k) for k in range(1, 49))
    for k, (broad, fine) in enumerate(pairwise(groups), 1):
        assert sorted(broad.unique()) == list(range(1, k + 1))
        assert broad.value_counts().sort_index().is_monotonic_decreasing
        assert broad.groupby(fine).nunique().max() == 1


def test_dividing_recovers_classes_that_were_fitted_as_one(small):
    result = fit(small.data, components=3)
    assert adjusted_rand_index(mixture.clusters(result, 6), small.classes) == 1
    lists = mixture.gene_lists(result, 6)
    assert lists.shape == (10, 6)
    assert set(mixture.clusters(result, 6)[lists["group 4"]]) == {4}


def test_missing_values_and_unequal_replicates(small):
    data = small.data.where(np.random.default_rng(0).random(small.data.shape) > 0.3)
    data[:, :5, 1:] = np.nan
    assert (data.count("replicate") == 0).any()
    assert adjusted_rand_index(mixture.clusters(fit(data, iterations=200)), small.classes) > 0.95


def test_a_plain_table_is_one_replicate(small):
    result = fit(small.data.mean("replicate").to_pandas())
    assert settings_of(result)["model"] == "averaged"
    assert "no replicates" in " ".join(mixture.describe(result))


def test_finite_mixture_and_minimum_width(small):
    assert fit(small.data, components=3)["n_clusters"].max() == 3
    assert fit(small.data, components=1)["cluster"].max() == 1
    assert fit(small.data, min_width=3.0)["cluster"].max() < 6


@pytest.mark.parametrize("model", ["moderated", "elliptical", "spherical", "averaged"])
def test_noiseless_and_tiny_data(model):
    values = np.repeat([[[0.0] * 2, [1.0] * 2, [5.0] * 2], [[4.0] * 2, [0.0] * 2, [0.0] * 2]], 8, 0)
    assert (
        adjusted_rand_index(fit(values, model=model, iterations=400)["cluster"], np.arange(16) // 8)
        == 1
    )
    assert fit(values[7:9, :1], model=model, iterations=2)["similarity"].shape == (2, 2)


def test_chains_that_disagree_are_reported(fitted):
    from terrazzo.mixture.wording import verdict

    converged, sentence = verdict(
        fitted.assign(agreement=fitted["agreement"] * (np.eye(4) + 1) / 2)
    )
    assert not converged
    assert "partly different" in sentence


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[[0, 0, 1]], "more than once: 'gene01'"),
        (lambda data: data.where(data.gene != "gene07"), "no measurement: 'gene07'"),
        (lambda data: data.where(data.condition != "t3"), "no measurement: 't3'"),
        (lambda data: data.where(data.gene != "gene02", np.inf), "infinite values: 'gene02'"),
        (lambda data: data * 0 + 0.1, "same profile"),
        (lambda data: data[:1], "at least two genes"),
        (lambda data: np.zeros((20_001, 2)), "limit of 20,000"),
        (lambda data: pd.DataFrame({"a": ["x", "y"]}), "must be numbers"),
        (lambda data: "genes.csv", "read_expression"),
    ],
)
def test_bad_data(small, change, message):
    with pytest.raises(tz.InputError, match=message):
        fit(change(small.data))


@pytest.mark.parametrize(
    "option",
    [{"model": "round"}, {"chains": 0}, {"min_width": -1}, {"components": 2.5}, {"seed": -1}],
)
def test_bad_options(small, option):
    with pytest.raises(tz.InputError, match=next(iter(option))):
        fit(small.data, **option)


def test_the_first_saved_result_opens_whole():
    from locations import REPOSITORY

    result = tz.load(REPOSITORY / "tests" / "mixture" / "format_1.nc")
    assert set(result) == {
        *("similarity", "cluster", "confidence", "tree", "n_clusters", "warm_up_clusters"),
        *("labels", "agreement", "expression"),
    }
    assert all(values.notnull().all() for values in result.values())
    assert mixture.summary(result)["size"].tolist() == [3] * 6
    assert mixture.clusters(result, 2).nunique() == 2
    assert mixture.companions(result, "gene01").index[:2].tolist() == ["gene02", "gene03"]
    assert tz.to_arviz(result)["posterior"]["n_clusters"].dims == ("chain", "draw")
