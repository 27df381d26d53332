"""Flips and the flag prior's sweep, against twins fed the same random numbers."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from potts_kernels import probes, twins
from potts_kernels.rig import Rig
from potts_kernels.scenes import random_scene
from terrazzo_kernels.potts.layout import ABSENT, AOI


def neighbours_in_aoi(regions, site):
    return sum(regions[near] == AOI for _, near in twins.neighbours(regions != ABSENT, site))


def flip_ratio(scene, field, regions, site, uniforms):
    """The local exchange ratio. `uniforms` serve the four neighbours, and then the site."""
    old, new = regions[site], 1 - regions[site]
    flipped, scratch = regions.copy(), scene.spins.copy()
    flipped[site] = new

    def weights(spins, at, region):
        return np.exp(twins.prior_log_weights(field, spins, flipped, at, region))

    for number, at in [(4, site), *twins.neighbours(scene.present, site)]:
        limits = softmax(np.log(weights(scratch, at, flipped[at]))).cumsum()
        scratch[at] = np.searchsorted(limits[:-1], uniforms[number])
    e, f = scene.flag_prior
    prior = np.exp((new - old) * (e + f * neighbours_in_aoi(regions, site)))
    real = weights(scene.spins, site, new) / weights(scene.spins, site, old)
    drawn = weights(scratch, site, old).sum() / weights(scratch, site, new).sum()
    return prior * real[scene.spins[site]] * drawn


def sweep_flags(rig, rng, regions):
    """Offer every site a flip, with no shortlist. A plane's sites see the flags as they were."""
    field, redraws = (
        twins.unpack(rig.scene.parameters, rig.scene.n_classes),
        twins.start_stream(rng),
    )
    regions = regions.copy()
    plane = None
    for span in rig.layout.spans:
        if span[-1] != plane:
            plane, seen = span[-1], regions.copy()
        stream = twins.start_stream(rng)
        for rank, (place, site) in enumerate(rig.sites_of(span)):
            first = 5 * (int(span[0]) + place)
            uniforms = [twins.splitmix(redraws, first + n) % 2**32 / 2**32 for n in range(5)]
            if twins.uniform(stream, rank) < flip_ratio(rig.scene, field, seen, site, uniforms):
                regions[site] ^= 1
    return regions


def check_flips(scene, sweeps):
    rig, rng = Rig(scene, seed=2), np.random.default_rng(2)
    regions, taken = scene.regions, 0
    for _ in range(sweeps):
        rig.run(1, flag_sweeps=1)
        before, regions = regions, sweep_flags(rig, rng, regions)
        taken += (before != regions).sum()
        np.testing.assert_array_equal(rig.regions, regions)
    assert rig.state.accepted[2] == taken > 0
    assert (rig.state.sites.regions != ABSENT).sum() == scene.present.sum()
    np.testing.assert_array_equal(rig.spins, scene.spins)


def test_flips_match_the_twin(scene):
    check_flips(scene, sweeps=6)


def test_the_shortlist_drops_no_flip_under_strong_parameters():
    scene = random_scene(3, (61, 58), holes=0.3)
    check_flips(scene.but(parameters=2 * scene.parameters, flag_prior=(-4.0, 2.0)), 1)


@pytest.mark.parametrize(("shape", "holes"), [((2, 2), 0), ((11, 6), 0.6), ((61, 58), 0.1)])
def test_the_flag_priors_sweep_and_counts_match_the_twins(shape, holes):
    scene = random_scene(2, shape, holes=holes)
    rig, rng, regions = Rig(scene, seed=3), np.random.default_rng(3), scene.regions.copy()
    spans, state = rig.layout.spans, rig.state
    probes.sweep_flag_prior(rig.rng, spans, state.sites.regions, -1.5, 0.9, state.work.batch.words)
    for span in spans:
        stream = twins.start_stream(rng)
        for place, site in rig.sites_of(span):
            chance = expit(-1.5 + 0.9 * neighbours_in_aoi(regions, site))
            regions[site] = twins.uniform(stream, place) < chance
    np.testing.assert_array_equal(rig.regions, regions)
    assert probes.count_flags(spans, state.sites.regions) == tuple(twins.flag_statistics(regions))
