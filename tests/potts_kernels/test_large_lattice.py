"""The approximations on 50 x 50 sites, where small lattices could flatter them."""

import numpy as np
import pytest

from potts_kernels import probes, twins
from potts_kernels.errors import check, check_moments
from potts_kernels.exact import Weighted
from potts_kernels.rig import DEFAULT_SWEEPS, Rig
from potts_kernels.scenes import PAPER_THETA, random_scene
from terrazzo.potts import proposal
from terrazzo_kernels.potts.prior import simulate_spins

pytestmark = pytest.mark.slow

SHAPE = 50, 50
_ONE_BLOCK = {}  # by classes: two cases share a long run


@pytest.fixture(scope="module")
def simulated():
    """The paper's first scenario: a disc of mixed classes."""
    disc = np.hypot(*np.indices(SHAPE) - 24) <= 15
    parameters = np.r_[PAPER_THETA[3], np.zeros(6)]
    spins = simulate_spins(
        np.random.default_rng(1), disc, parameters[:6].reshape(2, 3), np.zeros((2, 1, 3)), 3000
    )
    scene = random_scene(3, SHAPE).but(copies=False)
    return scene.but(spins=spins, regions=disc.astype(int), parameters=parameters)


def test_aoi_probabilities_are_calibrated(simulated):
    """When flags and spins come from the model, a share p of sites given chance p are flagged."""
    e, f = -2.94, 1.4
    truths, chances = [], []
    for seed in range(30):
        rig = Rig(simulated.but(flag_prior=(e, f)), seed=seed)
        spans, state = rig.layout.spans, rig.state
        for _ in range(500):
            probes.sweep_flag_prior(
                rig.rng, spans, state.sites.regions, e, f, state.work.batch.words
            )
        rig.sweep_prior(1000)
        truths.append(rig.regions.ravel())
        chances.append(rig.run(1000, flag_sweeps=1).regions[300:].mean(axis=0))
    truth, chance = np.concatenate(truths), np.concatenate(chances)
    check("AOI share", abs(chance.mean() - truth.mean()), 0.008)
    fifths = np.digitize(chance, [0.2, 0.4, 0.6, 0.8])
    gaps = np.bincount(fifths, chance - truth) / np.bincount(fifths)
    check("AOI calibration", np.abs(gaps).max(), 0.035)


def test_theta_is_near_that_from_long_auxiliary_runs(simulated):
    def draw_theta(sweeps):
        rig = Rig(simulated)
        rig.tune(sweeps)
        return rig.run(10_000, energy_steps=2, auxiliary_sweeps=sweeps).parameters[:, :6]

    long = draw_theta(32)
    reference = Weighted(long, np.full(len(long), 1 / len(long)))
    check_moments("θ on 50 x 50", draw_theta(DEFAULT_SWEEPS), reference, 0.12, known=(0.1, 0.12))


@pytest.mark.parametrize(
    ("tau", "radius", "known"),
    [(0.2, 3, 0.027), (1, 3, 0.007), (3, 3, 0), (0.2, 6, 0.009), (1, 6, 0)],
)
def test_the_cost_of_bounding_distances(simulated, tau, radius, known):
    scene = simulated.but(points=simulated.points[::10], strength=1.0, tau=tau)
    bounded, unbounded = (
        np.exp(twins.class_log_probabilities(scene.but(radius=reach), scene.spins))
        for reach in (radius, np.inf)
    )
    worst = np.abs(bounded - unbounded).max()
    check(f"class probability, τ = {tau}, radius {radius}", worst, 0.001, known=known)


@pytest.mark.parametrize(("n_classes", "side"), [(3, 12), (6, 42), (6, 24)])
def test_groups_accepted_apart_agree_with_one_block(n_classes, side, monkeypatch):
    """One block is plain double Metropolis-Hastings, which the enumerations check.

    Six classes have 42 coordinates, so the last case leaves 18 to take their own turn.
    """
    pairs = n_classes * (n_classes - 1) // 2
    disc = np.hypot(*np.indices((32, 32)) - 16) <= 11
    parameters = np.r_[
        np.linspace(-1.2, -0.4, pairs), np.linspace(0.2, 1, pairs), [0] * 2 * n_classes
    ]
    theta, even = parameters[: 2 * pairs].reshape(2, -1), np.zeros((2, 1, n_classes))
    spins = simulate_spins(np.random.default_rng(0), disc, theta, even, 500)
    scene = random_scene(n_classes, disc.shape).but(copies=True)
    scene = scene.but(spins=spins, regions=disc.astype(int), parameters=parameters)

    def draw_theta(iterations):
        rig = Rig(scene)
        rig.tune(DEFAULT_SWEEPS)
        groups = rig.state.exchange.ends_group.sum()
        return groups, rig.run(iterations, energy_steps=5).parameters[:, : 2 * pairs]

    for name, value in ("_BLOCK_SIDE", side), ("_LEAST_SIDE", 1), ("_MANY_AXES", 12):
        monkeypatch.setattr(proposal, name, value)
    groups, apart = draw_theta(3000)
    if n_classes not in _ONE_BLOCK:
        monkeypatch.undo()
        monkeypatch.setattr(proposal, "_GROUP_CURVATURE", np.inf)
        monkeypatch.setattr(proposal, "_MANY_AXES", np.inf)
        _ONE_BLOCK[n_classes] = draw_theta(6000 * n_classes)
    one, together = _ONE_BLOCK[n_classes]
    assert one == 1 < n_classes < groups
    reference = Weighted(together, np.full(len(together), 1 / len(together)))
    check_moments(
        f"θ in {groups} groups, Q = {n_classes}",
        apart,
        reference,
        0.2,
        known=(0.15 * (side == 24), 0),
    )
