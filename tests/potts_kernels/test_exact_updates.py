"""Updates that should sample their conditional exactly, against enumeration and quadrature."""

import numpy as np
import pytest
from scipy.special import logsumexp

from potts_kernels import exact, twins
from potts_kernels.errors import check, check_moments, total_variation
from potts_kernels.rig import Rig
from potts_kernels.scenes import drawn_scene, random_scene

CELL_MODELS = {
    "default": {"copies": True},
    "published": {"copies": False, "strength": 0.8},
    "located": {"copies": False, "strength": 0.5, "tau": 1.0, "radius": 1.5},
}


def small_scene(n_classes, model):
    copies = CELL_MODELS[model]["copies"]
    if n_classes == 2:
        scene = drawn_scene(2, "010 110 .01", "001 011 .11", copies=copies)
        scene = scene.with_cells({(0, 0): [3, 1], (0, 1): [1, 1], (1, 1): [0, 2]})
    else:
        scene = drawn_scene(3, "012 210", "001 011", copies=copies)
        scene = scene.with_cells({(0, 0): [3, 1, 0], (0, 1): [0, 1, 2]})
    return scene.but(**CELL_MODELS[model])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_classes", "model"), [(2, "default"), (2, "published"), *((3, m) for m in CELL_MODELS)]
)
def test_spins(n_classes, model):
    scene = small_scene(n_classes, model)
    drawn = exact.frequencies(Rig(scene).run(200_000, spin_sweeps=1).spins, n_classes)
    error = total_variation(drawn, exact.spin_posterior(scene))
    check(f"spins, {model}, Q = {n_classes}", error, 0.025)


def test_the_auxiliary_sweep_reaches_the_field():
    scene = drawn_scene(3, "01 21", "00 10", copies=True)
    rig, drawn = Rig(scene), []
    for _ in range(20_000):
        rig.sweep_prior(2)
        drawn.append(rig.spins.ravel())
    error = total_variation(exact.frequencies(np.array(drawn), 3), exact.spin_posterior(scene))
    check("auxiliary spins", error, 0.035)


def scene_with_drawn_cells(model, shape, repeats):
    """Give each of a random scene's spots `repeats` cells, with classes drawn from the model."""
    scene = random_scene(3, shape, holes=0.2).but(**CELL_MODELS[model])
    scene = scene.but(points=np.repeat(scene.points, repeats, axis=0))
    logs = twins.class_log_probabilities(scene, scene.spins)
    return scene.but(classes=(logs + np.random.default_rng(0).gumbel(size=logs.shape)).argmax(1))


# Few cells leave the prior its say. Many take the binomial sampler down its other branch.
@pytest.mark.parametrize(("shape", "repeats"), [((3, 3), 1), ((6, 6), 20)], ids=["few", "many"])
def test_rho_and_class_shares(shape, repeats):
    scene = scene_with_drawn_cells("default", shape, repeats)
    trace = Rig(scene).run(100_000, strength_steps=1)
    draws = np.column_stack([trace.scalars["strength"], trace.mix])[100:]
    posterior = exact.strength_posterior(scene)
    check_moments(f"ρ and π, {scene.classes.size} cells", draws, posterior, 0.025)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["published", "located"])
def test_d(model):
    scene = scene_with_drawn_cells(model, (6, 6), 8)
    draws = Rig(scene).run(10_000, strength_steps=3).scalars["strength"][100:, None]
    check_moments(f"d, {model}", draws, exact.strength_posterior(scene), 0.04)


def test_flips_where_classes_do_not_interact():
    """With θ = 0 the field's normalising constant is a product over sites, so flips are exact."""
    scene = drawn_scene(2, "010 110 .01", "001 011 .11", copies=True)
    scene = scene.but(parameters=np.array([0, 0, 0.8, -0.2, 0.1, 0.9]))
    drawn = exact.frequencies(Rig(scene).run(200_000, flag_sweeps=1).regions, 2)
    check("flags, θ = 0", total_variation(drawn, exact.flag_posterior(scene)), 0.02)


def test_the_transfer_matrix_equals_enumeration():
    priors = exact.flag_prior_points(2)
    counts = twins.flag_statistics(exact.all_flags(random_scene(2, (3, 4))))
    expected = logsumexp(priors @ counts.T, axis=1)
    np.testing.assert_allclose(exact.ising_log_constants((3, 4), priors), expected)
