"""What an iteration records, and what it leaves alone."""

import numpy as np
import pytest

from potts_kernels import twins
from potts_kernels.rig import Rig
from potts_kernels.scenes import energy_prior, random_scene

CHANGES = {
    "spin_sweeps": {"spins"},
    "strength_steps": {"strength"},
    "energy_steps": {"parameters"},
    "flag_sweeps": {"regions"},
    "flag_prior_steps": {"flag_prior"},
}
EVERY_UPDATE = dict.fromkeys(CHANGES, 1)
MODELS = {
    "default": {},
    "published": {"copies": False},
    "located": {"copies": False, "tau": 0.5, "radius": 2.0},
}


@pytest.fixture(params=MODELS)
def scene(request):
    return random_scene(3, (6, 7), holes=0.3).but(flag_prior=(-4.0, 2.0), **MODELS[request.param])


def snapshot(state):
    parts = state._asdict() | state.sites._asdict() | {"strength": state.cells.strength}
    return {name: list(parts[name]) for (name,) in CHANGES.values()}


@pytest.mark.parametrize("update", CHANGES)
def test_an_update_changes_only_its_own_part(scene, update):
    rig = Rig(scene, step=0.1)
    before = snapshot(rig.state)
    rig.run(30, **{update: 1})
    after = snapshot(rig.state)
    assert {name for name in before if before[name] != after[name]} == CHANGES[update]


def test_tallies_and_draws_follow_the_chain(scene):
    rig = Rig(scene, step=0.1)
    trace, state = rig.run(40, **EVERY_UPDATE), rig.state
    sites = rig.layout.position[scene.present]
    for spin in range(scene.n_classes):
        np.testing.assert_array_equal(state.class_tally[sites, spin], (trace.spins == spin).sum(0))
    assert state.class_tally.sum() == trace.spins.size
    np.testing.assert_array_equal(state.aoi_tally[sites], trace.regions.sum(axis=0))
    np.testing.assert_array_equal(trace.scalars["aoi_size"], trace.regions.sum(axis=1))
    np.testing.assert_array_equal(trace.parameters[-1], state.parameters[rig.order])
    last = [trace.scalars[name][-1] for name in ("strength", "e", "f")]
    assert last == [*state.cells.strength, *state.flag_prior]
    moves = np.diff([scene.parameters, *trace.parameters], axis=0).any(axis=1)
    assert state.accepted[1] == moves.sum() > 0


def test_a_run_in_pieces_equals_one_run(scene):
    whole, pieces = Rig(scene), Rig(scene)
    whole.run(12, **EVERY_UPDATE)
    for count in (1, 7, 4):
        pieces.run(count, **EVERY_UPDATE)
    assert snapshot(whole.state) == snapshot(pieces.state)


def test_the_published_model_moves_no_abundance():
    scene = random_scene(3, (4, 4)).but(copies=False)
    trace = Rig(scene).run(50, energy_steps=1)
    np.testing.assert_array_equal(np.ptp(trace.parameters, axis=0) > 0, np.arange(12) < 6)


def test_exchange_steps_gather_the_scatter_of_their_surplus(scene):
    rig, surpluses = Rig(scene), [np.zeros(scene.parameters.size)]
    exchange = rig.state.exchange
    for _ in range(5):
        rig.run(1, energy_steps=1)
        drawn = exchange.auxiliary[rig.layout.position]
        real, auxiliary = twins.statistics(np.stack([scene.spins, drawn]), scene.regions, 3)
        surpluses.append(real - auxiliary)
    changes = np.diff(surpluses, axis=0) @ energy_prior(scene)[1]
    np.testing.assert_array_equal(exchange.scatter[0], changes.T @ changes)
