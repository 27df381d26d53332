"""The location-dependent cell model, against twins that search the whole lattice."""

import numpy as np
import pytest
from scipy.special import logsumexp

from potts_kernels import twins
from potts_kernels.rig import Rig
from potts_kernels.scenes import random_scene


def located(scene, tau, radius, d=0.8):
    return scene.but(copies=False, strength=d, tau=tau, radius=radius)


def sweep_spins(scene, rng):
    spins, field = scene.spins.copy(), twins.unpack(scene.parameters, scene.n_classes)
    for site in map(tuple, np.argwhere(scene.present)):
        gumbels = -np.log(-np.log(rng.random(scene.n_classes)))
        spins[site] = np.argmax(twins.spin_log_weights(scene, field, spins, site) + gumbels)
    return spins


def check_sweep(scene, twin):
    rig = Rig(scene, seed=4)
    rig.run(1, spin_sweeps=1)
    np.testing.assert_array_equal(rig.spins, sweep_spins(twin, np.random.default_rng(4)))


def check_views(rig):
    """The kernel changes its cells' views piecemeal. They must equal fresh ones."""
    views, d = rig.located, rig.state.cells.strength[0]
    scene = rig.scene.but(points=np.column_stack([views.rows, views.columns]))
    nearest, corners = twins.nearest_spins(scene, rig.spins), twins.corner_counts(scene, rig.spins)
    np.testing.assert_allclose(views.nearest, nearest, atol=1e-8)
    np.testing.assert_array_equal(views.corners, corners)
    expected = logsumexp(d * corners - scene.tau * nearest, axis=1)
    np.testing.assert_allclose(views.normalisers, expected, atol=1e-7)


@pytest.mark.parametrize("radius", [1.5, 3.0])
def test_a_sweep_matches_the_bounded_twin(scene, radius):
    scene = located(scene, 1.2, radius)
    check_sweep(scene, scene)


@pytest.mark.parametrize(("tau", "radius", "d"), [(20.0, 20.0, 50.0), (20.0, 4.0, 0.0)])
def test_a_sweep_survives_the_limits_of_the_settings(tau, radius, d):
    scene = located(random_scene(8, (5, 9), holes=0.3), tau, radius, d)
    check_sweep(scene, scene)


@pytest.mark.parametrize("seed", range(3))
def test_a_radius_that_reaches_every_class_matches_the_unbounded_twin(seed):
    scene = located(random_scene(3, (8, 11), seed=seed), 0.7, 6.0)
    check_sweep(scene, scene.but(radius=np.inf))


def test_no_tau_gives_the_plain_model():
    scene = located(random_scene(3, (7, 6), holes=0.3), 0.0, 2.0)
    check_sweep(scene, scene.but(radius=np.inf))


@pytest.mark.parametrize("radius", [1.5, 2.0, 2.5])
def test_cells_on_lattice_lines_and_at_equal_distances(radius):
    scene = random_scene(3, (7, 8), holes=0.2)
    scene = located(scene.but(points=np.floor(2 * scene.points) / 2), 1.2, radius)
    check_sweep(scene, scene)
    rig = Rig(scene)
    rig.run(3, spin_sweeps=1)
    check_views(rig)


def test_views_stay_current_through_sweeps_and_steps_of_d(scene):
    rig = Rig(located(scene, 0.9, 2.2))
    rig.run(1, spin_sweeps=2, strength_steps=20)
    assert rig.state.accepted[0] > 0
    check_views(rig)
