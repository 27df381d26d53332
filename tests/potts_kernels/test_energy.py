"""The field's statistics and sweeps, against twins fed the same random numbers."""

import numpy as np
import pytest
from scipy.special import softmax

from potts_kernels import probes, twins
from potts_kernels.rig import Rig
from potts_kernels.scenes import random_scene
from terrazzo_kernels.potts.energy import MAX_LOG, make_energy, make_workspace
from terrazzo_kernels.potts.layout import (
    ABSENT,
    FREE,
    MAX_SPAN,
    list_sites,
    make_layout,
    make_sites,
)
from terrazzo_kernels.potts.prior import run_sweeps, simulate_spins


def replay(rig, rng, spans, log_weights):
    """Check that each spin of the rig's last sweep is the one that its random number picks."""
    spins, drawn = rig.scene.spins.copy(), rig.spins
    for span in spans:
        stream = twins.start_stream(rng)
        for place, (_, site) in enumerate(rig.sites_of(span)):
            limits = np.r_[0, softmax(log_weights(spins, site)).cumsum()]
            spins[site] = spin = drawn[site]
            assert limits[spin] - 1e-4 < twins.uniform(stream, place) < limits[spin + 1] + 1e-4
    np.testing.assert_array_equal(drawn, spins)
    absent = rig.state.sites.regions == ABSENT
    assert (rig.state.sites.spins[absent] == rig.scene.n_classes).all()


def check_field_sweep(scene, seed):
    rig, rng = Rig(scene, seed=seed), np.random.default_rng(seed)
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
    np.testing.assert_array_equal(rig.state.exchange.observed[rig.order], expected)
    assert scalars["aoi_size"] == (scene.regions == 1).sum()
    (first, second), sides = twins.edge_ends(scene.spins), twins.edge_ends(scene.regions)
    for region, name in enumerate(["background_mixing", "aoi_mixing"]):
        unlike = (first != second)[(sides[0] == region) & (sides[1] == region)]
        assert scalars[name] == pytest.approx(unlike.mean() if unlike.size else 0)


def test_statistics_match_the_twin(scene):
    check_statistics(scene)


@pytest.mark.parametrize("seed", [1, 2], ids=["forwards", "backwards"])
def test_a_field_sweep_matches_the_twin(scene, seed):
    check_field_sweep(scene, seed)


def test_a_lattice_of_many_spans_matches_the_twins():
    scene = random_scene(3, (61, 58), holes=0.3)
    assert np.diff(Rig(scene).layout.spans[:, :2]).max() == MAX_SPAN
    check_statistics(scene)
    check_field_sweep(scene, seed=1)


def test_a_sweep_survives_extreme_parameters(scene):
    check_field_sweep(
        scene.but(parameters=np.clip(6 * scene.parameters, -MAX_LOG, MAX_LOG)), seed=1
    )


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


@pytest.mark.parametrize("n_classes", [2, 8])
def test_a_simulated_field_follows_each_region(n_classes):
    aoi = np.zeros((9, 14), bool)
    aoi[2:, :5] = True
    theta, abundance = np.zeros((2, n_classes * (n_classes - 1) // 2)), np.zeros((2, 1, n_classes))
    abundance[0, 0, 0] = abundance[1, 0, -1] = 30
    spins = simulate_spins(np.random.default_rng(0), aoi, theta, abundance, 2)
    np.testing.assert_array_equal(spins, aoi * (n_classes - 1))


@pytest.mark.parametrize("n_classes", [3, 64])
def test_five_regions_with_trends_and_held_sites_match_the_twins(n_classes):
    scene, rng = random_scene(n_classes, (9, 12), holes=0.2), np.random.default_rng(0)
    present, spins, pairs = scene.present, scene.spins.copy(), np.triu_indices(n_classes, 1)
    regions = np.where(present, np.indices((9, 12)).sum(axis=0) // 4, ABSENT)
    tiles, basis = rng.integers(7, size=(9, 12)), rng.integers(-8, 8, (3, 7)) / 8
    basis[0], free = 1, present & (rng.random((9, 12)) < 0.7)
    theta, terms = np.zeros((5, n_classes, n_classes)), rng.normal(size=(5, 3, n_classes))
    theta[:, *pairs] = rng.normal(size=(5, pairs[0].size))
    parameters = np.hstack([theta[:, *pairs], terms.reshape(5, -1)]).ravel()

    layout, energy = make_layout(present), make_energy(n_classes, 5, basis)
    sites, work = (
        make_sites(layout, present, n_classes, spins, regions, tiles),
        make_workspace(energy),
    )
    list_sites(layout, sites, FREE, np.isin(np.arange(layout.size), layout.position[free]))
    run_sweeps(np.random.default_rng(1), layout.spans, sites, parameters, 1, energy, work)
    drawn, rng = sites.spins[layout.position], np.random.default_rng(1)
    for start, stop, *_ in layout.spans[:: -1 if rng.random() < 0.5 else 1]:
        stream = twins.start_stream(rng)
        own = np.argwhere(free & (start <= layout.position) & (layout.position < stop))
        for place, site in enumerate(sorted(map(tuple, own), key=layout.position.__getitem__)):
            field = theta + theta.swapaxes(1, 2), basis[:, tiles[site]] @ terms
            logs = twins.prior_log_weights(field, spins, regions, site, regions[site])
            limits, spins[site] = np.r_[0, softmax(logs).cumsum()], drawn[site]
            assert twins.uniform(stream, place) - limits[drawn[site]] > -1e-4
            assert twins.uniform(stream, place) < limits[drawn[site] + 1] + 1e-4
    np.testing.assert_array_equal(drawn, spins)

    edges, sums, counted = np.zeros_like(theta), np.zeros_like(terms), np.zeros_like(parameters)
    for site in map(tuple, np.argwhere(present)):
        sums[regions[site], :, spins[site]] += basis[:, tiles[site]]
        for _, near in twins.neighbours(present, site):
            edges[regions[site], spins[site], spins[near]] += regions[near] == regions[site]
    probes.count_statistics(layout.spans, sites, energy, work, counted)
    np.testing.assert_array_equal(
        counted, np.hstack([edges[:, *pairs], sums.reshape(5, -1)]).ravel()
    )
