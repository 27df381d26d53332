"""Published figures, on real and simulated data."""

import numpy as np
import pandas as pd
import pytest

from locations import SHARED, needs_shared
from terrazzo import mixture
from terrazzo.io.expression.read import read_expression
from terrazzo.mixture import adjusted_rand_index

FOLDER = SHARED / "expression"


@pytest.fixture(scope="module")
def galactose():
    data = read_expression(
        FOLDER / "galactose_expression.csv", samples=FOLDER / "galactose_samples.csv"
    )
    return data, pd.read_csv(FOLDER / "galactose_classes.csv", index_col="gene")["class"]


@needs_shared
@pytest.mark.parametrize(
    ("sd_adjusted", "published"),
    [(False, [0.87, 0.86, 0.68, 0.96]), (True, [0.82, 0.86, 0.72, 0.97])],
)
def test_galactose_linkages(galactose, sd_adjusted, published):
    data, classes = galactose
    found = [
        mixture.baseline(data, 4, method=method, metric=metric, sd_adjusted=sd_adjusted)
        for method in ("average", "complete")
        for metric in ("correlation", "distance")
    ]
    assert [round(adjusted_rand_index(labels, classes), 2) for labels in found] == published


@needs_shared
@pytest.mark.slow
def test_galactose_clusters_nest_in_the_classes(galactose):
    data, classes = galactose
    result = mixture.fit(data, progress=False)
    assert adjusted_rand_index(mixture.clusters(result, 4), classes) >= 0.95
    shared = pd.crosstab(mixture.clusters(result), classes)
    assert len(shared) > 8
    assert shared.max(axis=1).sum() >= 0.97 * len(classes)


@needs_shared
@pytest.mark.parametrize(
    ("name", "shape"), [("tcell10", (58, 10, 10)), ("cellcycle", (384, 17, 1))]
)
def test_real_sample_names(name, shape):
    assert read_expression(FOLDER / f"{name}_expression.csv").shape == shape


@pytest.mark.slow
def test_replicates_beat_their_means_at_high_noise():
    data, classes = mixture.simulate(replicates=2)
    result = mixture.fit(data, iterations=400, progress=False)
    assert adjusted_rand_index(mixture.clusters(result), classes) > 0.94
    k_means = mixture.baseline(data, 6, method="kmeans")
    assert 0.3 < adjusted_rand_index(k_means, classes) < 0.8


def test_k_means_leaves_each_gene_at_its_nearest_centre():
    data = mixture.simulate(genes=90, noise="low", replicates=1).data
    labels = mixture.baseline(data, 9, method="kmeans", metric="distance").to_numpy()
    centres = pd.DataFrame(data.values[..., 0]).groupby(labels).mean().to_numpy()
    distances = ((data.values - centres.T) ** 2).sum(axis=1)
    np.testing.assert_array_equal(distances.argmin(axis=1) + 1, labels)


@pytest.mark.parametrize(("variance", "alike"), [("spherical", True), ("elliptical", False)])
def test_simulated_noise(variance, alike):
    spreads = mixture.simulate(variance=variance, replicates=100).data.std("replicate")
    assert float(spreads.median()) == pytest.approx(0.72, rel=0.12)
    assert (float(np.log(spreads).std("condition").mean()) < 0.1) == alike
