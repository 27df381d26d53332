"""Both cell models' likelihoods and counts, against twins."""

import numpy as np
import pytest

from potts_kernels import probes, twins
from potts_kernels.rig import Rig

PATTERNS = [4], [1, 3], [2, 2], [1, 1, 2], [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("copies", "strength"),
    [(True, 0.0), (True, 0.7), (True, 0.999999), (False, 0.0), (False, 1.3), (False, 50.0)],
)
def test_a_spins_conditional_matches_the_whole_likelihood(scene, copies, strength):
    scene = scene.but(copies=copies, strength=strength)
    rig, flat = Rig(scene), twins.unpack(0 * scene.parameters, scene.n_classes)
    weights = rig.state.work.batch.weights
    for span in rig.layout.spans:
        probes.weigh_cells(span, rig.state.sites, rig.state.cells, copies, weights)
        for rank, (_, site) in enumerate(rig.sites_of(span)):
            logs = twins.spin_log_weights(scene, flat, scene.spins, site)
            found, padding = np.split(
                weights[:, 8 * rank : 8 * rank + 8].ravel(), [scene.n_classes]
            )
            # Weights matter only up to a factor, and are in single precision.
            error = np.abs(found - np.exp(logs - logs.max())).max()
            assert error < 1e-5 * max(1, strength, np.ptp(logs))
            assert not padding.any()


def test_cells_are_counted_by_corners_and_by_pattern(scene):
    by_corners, by_pattern = np.zeros((scene.n_classes, 5)), np.zeros(5)
    for spin, corners in zip(scene.classes, twins.corner_counts(scene, scene.spins), strict=True):
        by_corners[spin, corners[spin]] += 1
        by_pattern[PATTERNS.index(sorted(corners[corners > 0]))] += 1
    rig = Rig(scene)
    for _ in range(2):  # a second count must replace the first
        probes.count_cells(rig.layout.spans, rig.state.sites, rig.state.cells)
        np.testing.assert_array_equal(rig.state.cells.by_corners, by_corners)
        np.testing.assert_array_equal(rig.state.cells.by_pattern, by_pattern)
