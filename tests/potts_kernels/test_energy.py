"""The field's statistics, tables and sweeps, against twins fed the same random numbers."""

import numpy as np
import pytest
from scipy.special import softmax

from potts_kernels import probes, twins
from potts_kernels.rig import Rig
from potts_kernels.scenes import random_scene
from terrazzo_kernels.potts.layout import ABSENT, MAX_SPAN
from terrazzo_kernels.potts.prior import simulate_spins
from terrazzo_kernels.potts.tables import MAX_TABLE_CLASSES, make_tables


def replay(rig, rng, spans, log_weights):
    """Check that each spin of the rig's last sweep is the one that its random number picks."""
    spins, drawn = rig.scene.spins.copy(), rig.spins
    for span in spans:
        stream = twins.start_stream(rng)
        for place, site in rig.sites_of(span):
            limits = np.r_[0, softmax(log_weights(spins, site)).cumsum()]
            spins[site] = spin = drawn[site]
            assert limits[spin] - 1e-4 < twins.uniform(stream, place) < limits[spin + 1] + 1e-4
    np.testing.assert_array_equal(drawn, spins)
    absent = rig.state.regions == ABSENT
    assert (rig.state.spins[absent] == rig.scene.n_classes).all()


def check_field_sweep(scene, general, seed):
    rig, rng = Rig(scene, general=general, seed=seed), np.random.default_rng(seed)
    rig.sweep_prior(1)
    field, regions = twins.unpack(scene.parameters, scene.n_classes), scene.regions
    replay(
        rig,
        rng,
        rig.layout.spans[:: -1 if rng.random() < 0.5 else 1],
        lambda spins, site: twins.prior_log_weights(field, spins, regions, site, regions[site]),
    )


def check_statistics(scene):
    rig = Rig(scene)
    scalars = rig.run(1).scalars
    expected = twins.statistics(scene.spins, scene.regions, scene.n_classes)
    np.testing.assert_array_equal(rig.state.exchange.observed, expected)
    assert scalars["aoi_size"] == (scene.regions == 1).sum()
    (first, second), sides = twins.edge_ends(scene.spins), twins.edge_ends(scene.regions)
    for region, name in enumerate(["background_mixing", "aoi_mixing"]):
        unlike = (first != second)[(sides[0] == region) & (sides[1] == region)]
        assert scalars[name] == pytest.approx(unlike.mean() if unlike.size else 0)


def test_statistics_match_the_twin(scene):
    check_statistics(scene)


@pytest.mark.parametrize("seed", [1, 2], ids=["forwards", "backwards"])
def test_a_field_sweep_matches_the_twin(scene, general, seed):
    check_field_sweep(scene, general, seed)


def test_a_lattice_of_many_spans_matches_the_twins(general):
    scene = random_scene(3, (61, 58), holes=0.3)
    assert np.diff(Rig(scene).layout.spans[:, :2]).max() == MAX_SPAN
    check_statistics(scene)
    check_field_sweep(scene, general, seed=1)


@pytest.mark.parametrize("region", [0, 1])
def test_four_neighbours_of_the_last_class_fit_their_half_word(region):
    scene = random_scene(MAX_TABLE_CLASSES, (12, 12))
    spins, regions = np.full((12, 12), MAX_TABLE_CLASSES - 1), np.full((12, 12), region)
    check_field_sweep(scene.but(spins=spins, regions=regions), general=False, seed=1)


def test_a_sweep_survives_extreme_parameters(scene, general):
    check_field_sweep(scene.but(parameters=16 * scene.parameters), general, seed=1)


def test_a_sweep_of_the_real_spins_matches_the_twin(scene, copies):
    scene = scene.but(copies=copies)
    rig, field = Rig(scene, seed=5), twins.unpack(scene.parameters, scene.n_classes)
    rig.run(1, spin_sweeps=1)
    replay(
        rig,
        np.random.default_rng(5),
        rig.layout.spans,
        lambda spins, site: twins.spin_log_weights(scene, field, spins, site),
    )


def test_coding_and_decoding_keeps_the_spins(scene):
    rig = Rig(scene)
    before = rig.state.spins.copy()
    rig.sweep_prior(0)
    np.testing.assert_array_equal(rig.state.spins, before)


@pytest.mark.parametrize("n_classes", [2, 3, MAX_TABLE_CLASSES])
def test_tables_hold_the_conditional_of_every_neighbourhood(n_classes):
    parameters, tables = random_scene(n_classes, (2, 2)).parameters, make_tables(n_classes, 1)
    probes.fill_thresholds(parameters, tables)
    theta, abundance = twins.unpack(parameters, n_classes)
    counts = np.array([c for c in np.ndindex((5,) * n_classes) if sum(c) <= 4])
    for region in range(2):
        keys = region * tables.normalisers.size // 2 + counts @ 5 ** np.arange(n_classes)
        sums = np.exp(abundance[region] + counts @ theta[region]).cumsum(axis=1)
        np.testing.assert_allclose(tables.normalisers[keys], sums[:, -1], rtol=1e-12)
        shares = tables.thresholds[:, keys].T / 2**32
        np.testing.assert_allclose(shares, sums[:, :-1] / sums[:, -1:], rtol=0, atol=1e-9)


def test_the_fast_exponential_keeps_its_stated_error():
    values = np.r_[-np.inf, -1e30, np.linspace(-60, 0, 600_001)].astype(np.float32)
    expected = np.exp(values.astype(float))
    probes.exponentiate(values)
    assert np.abs(values - expected).max() < 1e-5
    assert values.min() >= 0


@pytest.mark.parametrize("n_classes", [2, 8])
def test_a_simulated_field_follows_each_region(n_classes):
    aoi = np.zeros((9, 14), bool)
    aoi[2:, :5] = True
    parameters = np.zeros(n_classes * (n_classes + 1))
    parameters[[-2 * n_classes, -1]] = 30  # the background's first class, and the AOI's last
    spins = simulate_spins(np.random.default_rng(0), aoi, parameters, n_classes, 2)
    np.testing.assert_array_equal(spins, aoi * (n_classes - 1))
