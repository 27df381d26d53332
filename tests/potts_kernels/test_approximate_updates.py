"""The exchange steps, against exact posteriors. docs/sampler-accuracy.md lists their errors."""

import numpy as np
import pytest

from potts_kernels import exact
from potts_kernels.errors import check, check_moments, total_variation
from potts_kernels.rig import DEFAULT_SWEEPS, Rig
from potts_kernels.scenes import drawn_scene, random_scene

pytestmark = pytest.mark.slow

# Spins, and then flags.
LATTICES = {2: ("0001 0010 0101 .110", "0001 0011 0011 .011"), 3: ("0010 0212", "0011 0011")}


@pytest.mark.parametrize(
    ("model", "n_classes", "sweeps", "known"),
    [
        ("default", 2, 1, (0.39, 0.21)),
        ("default", 2, DEFAULT_SWEEPS, (0.11, 0.08)),
        ("default", 2, 30, (0, 0)),
        ("default", 3, DEFAULT_SWEEPS, (0, 0)),
        ("published", 2, DEFAULT_SWEEPS, (0, 0)),
        ("published", 3, DEFAULT_SWEEPS, (0, 0)),
    ],
)
def test_theta_and_abundance(model, n_classes, sweeps, known):
    scene = drawn_scene(n_classes, *LATTICES[n_classes], copies=model == "default")
    draws = Rig(scene).run(150_000, energy_steps=1, auxiliary_sweeps=sweeps).parameters
    name = f"field, {model}, Q = {n_classes}, {sweeps} sweeps"
    check_moments(name, draws, exact.field_posterior(scene), 0.07, known=known)


@pytest.mark.parametrize(
    ("model", "n_classes", "known"),
    [
        ("default", 2, (0.094, 0.045)),
        ("published", 2, (0.040, 0.015)),
        ("default", 3, (0.023, 0.014)),
        ("published", 3, (0.030, 0.015)),
    ],
)
def test_flips(model, n_classes, known):
    lattice = {2: ("010 110 001", "001 011 011"), 3: ("00 01 21 02", "00 00 11 11")}[n_classes]
    scene = drawn_scene(n_classes, *lattice, copies=model == "default")
    scene = scene.but(flag_prior=(-4.0, 2.0) if scene.copies else (-2.94, 1.4))
    flags, posterior = Rig(scene).run(200_000, flag_sweeps=1).regions, exact.flag_posterior(scene)
    name = f"flags, {model}, Q = {n_classes}"
    chances = posterior @ exact.all_flags(scene)[:, scene.present]
    error = total_variation(exact.frequencies(flags, 2), posterior)
    check(f"{name}, total variation", error, 0.015, known=known[0])
    check(f"{name}, worst site", np.abs(flags.mean(axis=0) - chances).max(), 0.015, known=known[1])


@pytest.mark.parametrize(
    ("sweeps", "iterations", "known"),
    [(DEFAULT_SWEEPS, 100_000, (1.45, 0.33)), (200, 20_000, (0, 0))],
)
def test_the_flag_prior(sweeps, iterations, known):
    regions = np.zeros((10, 10), int)
    regions[2:8, 3:8] = regions[0, 0] = regions[9, 4] = 1
    scene = random_scene(2, (10, 10)).but(regions=regions, flag_prior=(-4.0, 2.0))
    scalars = Rig(scene).run(iterations, flag_prior_steps=1, auxiliary_sweeps=sweeps).scalars
    points, weights = exact.flag_prior_posterior(regions)
    to_h_and_f = np.array([[1, 0], [2, 1]])
    draws = np.column_stack([scalars["e"], scalars["f"]]) @ to_h_and_f
    posterior = exact.Weighted(points @ to_h_and_f, weights)
    check_moments(f"h and f, {sweeps} sweeps", draws, posterior, 0.08, known=known)
