"""The fast arithmetic and the summaries against numpy, scipy and plain loops."""

import numpy as np
import pytest
from numba import njit
from scipy import special, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from terrazzo.mixture import adjusted_rand_index, trees
from terrazzo_kernels.mixture import screen, summaries, vector


@njit
def vector_draws(rng, positives, shapes):
    normals, gammas = np.empty(shapes.size), np.empty(shapes.size)
    vector.fill_normals(rng, normals)
    vector.fill_gammas(rng, shapes, gammas)
    return [vector.log(value) for value in positives], normals, gammas


@pytest.mark.slow
def test_logarithms_normals_and_gammas():
    rng = np.random.default_rng(0)
    positives = np.exp(np.concatenate([rng.uniform(-600, 600, 500), rng.normal(size=500), [0]]))
    shapes = np.resize([0.2, 0.9, 1.0, 1.7, 30.0], 500_001)
    logs, normals, gammas = vector_draws(rng, positives, shapes)
    np.testing.assert_allclose(logs, np.log(positives), rtol=1e-14, atol=1e-14)
    assert stats.kstest(normals, "norm").pvalue > 0.001
    halves = normals[:-1].reshape(2, -1)  # a pair shares its radius
    assert stats.kstest((halves**2).sum(axis=0), "chi2", [2]).pvalue > 0.001
    assert abs(np.corrcoef(halves)[0, 1]) < 0.01
    for place in range(5):
        assert stats.kstest(gammas[place::5], "gamma", [shapes[place]]).pvalue > 0.001


@njit
def chance_of_staying(means, errors, profiles, variances, priors, rows, power, points):
    for column in range(variances.size):
        screen.copy_column(profiles, variances[column], rows, column)
        rows[screen.PRIOR, column] = priors[column]
    arguments = rows, variances.size, 0, priors[0], power, points
    return screen.least_chance_of_staying(means, errors, *arguments)


@pytest.mark.slow
def test_the_screen_never_overstates_the_chance_of_staying():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(500):
        conditions, count, power = rng.integers(1, 15), rng.integers(2, 40), rng.choice([0.3, 1])
        profiles = rng.normal(0, rng.choice([0.1, 1, 3]), (conditions, count))
        variances, priors = rng.lognormal(-3, 1.5, count), np.log(rng.integers(1, 200, count))
        errors = np.where(rng.random(conditions) < 0.1, 1e30, rng.lognormal(-3, 2, conditions))
        means = rng.normal(profiles[:, 0], np.sqrt(variances[0]))
        deviations = np.sqrt(variances + errors[:, None])
        logs = priors + stats.norm.logpdf(means[:, None], profiles, deviations).sum(axis=0)
        rows, points = np.zeros((3 + conditions, 48), np.float32), np.zeros((2, 15), np.float32)
        rows[screen.PRIOR] = -np.inf
        bound = chance_of_staying(means, errors, profiles, variances, priors, rows, power, points)
        ratios.append(bound / special.softmax(power * logs)[0])
    assert max(ratios) <= 1 + 1e-9
    assert np.quantile(ratios, 0.8) > 0.95  # or it would save nothing


def test_pair_counts():
    labels = np.random.default_rng(0).integers(0, 3, (150, 1001)).astype(np.int16)
    together = np.empty((150, 150), np.float32)
    summaries.count_together(labels, together)
    np.testing.assert_array_equal(together, (labels[:, None] == labels).sum(axis=2))


@pytest.mark.parametrize("method", ["average", "complete"])
def test_trees_match_scipy(method):
    distances = pdist(np.random.default_rng(1).normal(size=(70, 3)))
    square = squareform(distances).astype(np.float32)
    tree = trees.build_tree(square, getattr(summaries, method.upper()))
    expected = hierarchy.linkage(distances, method)
    np.testing.assert_allclose(hierarchy.cophenet(tree), hierarchy.cophenet(expected), rtol=1e-5)
    np.testing.assert_array_equal(trees.layout(tree)[0], hierarchy.leaves_list(tree))
    for count in (1, 2, 9, 70):
        labels = hierarchy.cut_tree(expected, count).ravel()
        assert adjusted_rand_index(trees.cut_tree(tree, count), labels) == 1


def test_weighted_ward_matches_repeated_points():
    rng = np.random.default_rng(2)
    centres, sizes = rng.normal(size=(20, 4)), rng.integers(1, 9, 20)
    expected = hierarchy.linkage(np.repeat(centres, sizes, axis=0), "ward")
    for count in range(2, 20):
        labels = np.repeat(trees.cut_tree(trees.ward_tree(centres, sizes * 1.0), count), sizes)
        assert adjusted_rand_index(labels, hierarchy.fcluster(expected, count, "maxclust")) == 1


@pytest.mark.parametrize("seed", range(5))
def test_least_loss_cut_matches_a_search(seed):
    rng = np.random.default_rng(seed)
    strays = rng.random((40, 50)) < rng.uniform(0, 0.9, (40, 1))
    labels = np.where(strays, rng.integers(0, 9, (40, 50)), np.arange(40)[:, None] % 4)
    similarity = (labels[:, None] == labels).mean(axis=2, dtype=np.float32)
    tree = trees.build_tree(1 - similarity, summaries.AVERAGE)

    def loss(count):
        same = np.equal.outer(*[trees.cut_tree(tree, count)] * 2)
        return np.sum(np.log(same.sum(axis=1)) - 2 * np.log((same * similarity).sum(axis=1)))

    assert trees.least_loss_count(similarity, tree) == min(range(1, 41), key=loss)


def test_adjusted_rand_index_matches_scikit_learn():
    rng = np.random.default_rng(0)
    for count in (1, 2, 7, 60):
        one = rng.integers(0, count, 60)
        other = np.where(rng.random(60) < 0.3, 0, one)
        assert adjusted_rand_index(one, other) == pytest.approx(adjusted_rand_score(one, other))
