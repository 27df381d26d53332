"""Double Metropolis-Hastings: exact given enough auxiliary sweeps, and how far off with fewer."""

import numpy as np
import pytest

from potts_kernels import exact
from potts_kernels.errors import check, check_moments
from potts_kernels.rig import DEFAULT_SWEEPS, Rig
from potts_kernels.scenes import drawn_scene, random_scene

pytestmark = pytest.mark.slow

LATTICES = {
    2: ("0001 0010 0101 .110", "0001 0011 0011 .011"),
    3: ("001 020 112", "001 001 011"),
}


def field_draws(scene, sweeps, general=False):
    rig = Rig(scene, general=general)
    return rig.run(100_000, field_steps=1, auxiliary_sweeps=sweeps).parameters


@pytest.mark.parametrize("n_classes", LATTICES)
def test_theta_and_abundance(n_classes, copies):
    scene = drawn_scene(n_classes, *LATTICES[n_classes], copies=copies)
    posterior, name = exact.field_posterior(scene), f"field, Q = {n_classes}, copies = {copies}"
    for sweeps in (1, DEFAULT_SWEEPS, 20):
        check_moments(f"{name}, {sweeps} sweeps", field_draws(scene, sweeps), posterior, 0.05)


def test_theta_and_abundance_without_tables():
    scene = drawn_scene(3, *LATTICES[3], copies=True)
    draws = field_draws(scene, DEFAULT_SWEEPS, general=True)
    check_moments("field, no tables", draws, exact.field_posterior(scene), 0.05)


@pytest.mark.parametrize("sweeps", [DEFAULT_SWEEPS, 50])
def test_the_flag_prior(sweeps):
    regions = np.zeros((10, 10), int)
    regions[2:8, 3:8] = regions[0, 0] = regions[9, 4] = 1
    scene = random_scene(2, (10, 10)).but(regions=regions, flag_prior=(-4.0, 2.0))
    scalars = Rig(scene).run(50_000, flag_prior_steps=1, auxiliary_sweeps=sweeps).scalars
    points, weights = exact.flag_prior_posterior(regions)
    to_h_and_f = np.array([[1, 0], [2, 1]])
    draws = np.column_stack([scalars["e"], scalars["f"]]) @ to_h_and_f
    posterior = exact.Weighted(points @ to_h_and_f, weights)
    print(draws.mean(0), draws.std(0), posterior.mean, posterior.sd)
    check_moments(f"h and f, {sweeps} sweeps", draws, posterior, 0.05)
