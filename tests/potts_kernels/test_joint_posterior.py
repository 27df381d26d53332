"""The chain that a fit runs, from a table of cells on, against the exact joint posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from potts_kernels import exact
from potts_kernels.errors import check, check_moments
from potts_kernels.rig import make_settings
from potts_kernels.scenes import drawn_scene, kernel_order
from terrazzo.potts.binning import prepare
from terrazzo.potts.chain import Chain, scalar
from terrazzo.potts.trend import TERMS, Trends
from terrazzo_kernels.potts.layout import make_layout

pytestmark = pytest.mark.slow

ITERATIONS = 100_000
# The first class is the commonest, so that chains number the classes as the scene does.
FEW_CELLS = {(0, 0): [6, 1], (0, 1): [2, 3]}
THREE_CLASSES = {(0, 0): [6, 3, 1]}
MANY_CELLS = {(0, 0): [40, 1], (0, 1): [20, 4]}  # enough to rule out the prior's spike at d = 0
FIXED_PRIOR = {"e": -1.0, "f": 0.6}
PUBLISHED = {"model": "published", **FIXED_PRIOR}
CASES = {
    "default": (FEW_CELLS, FIXED_PRIOR),
    "default, Q = 3": (THREE_CLASSES, FIXED_PRIOR),
    "default, learned flag prior": (FEW_CELLS, {}),
    "default, one region": (FEW_CELLS, {"regions": 1}),
    "default, one region, 30 sweeps": (FEW_CELLS, {"regions": 1, "auxiliary_sweeps": 30}),
    "published": (MANY_CELLS, PUBLISHED),
    "published, located": (FEW_CELLS, {**PUBLISHED, "d": 0.5, "tau": 1.0}),
}
# Of spins and of the field's means: what four auxiliary sweeps leave, and more sweeps shrink.
KNOWN_ERRORS = {"default, learned flag prior": (0.028, 0.08), "default, one region": (0.03, 0.08)}


def make_scene(cells, options):
    n_classes, blank = len(cells[0, 0]), " ".join(["0" * (len(cells) + 1)] * 2)
    settings = make_settings((2, len(cells) + 1), options)
    scene = drawn_scene(n_classes, blank, blank, copies=settings.model == "default")
    scene = scene.with_cells(cells).but(
        flag_prior=settings.flag_prior, strength=settings.d, tau=settings.tau, radius=3.0
    )
    # A lattice spans its cells, so two of them must mark its corners.
    scene.points[[0, -1]] = (0, 0), np.subtract(settings.lattice, 1 + 1e-9)
    return scene, settings


def run_chain(scene, settings):
    """Return draws, and by site the shares of each class and of the AOI."""
    y, x = scene.points.T
    table = pd.DataFrame({"x": x, "y": y, "cell_class": np.array(list("zyx"))[scene.classes]})
    # So few cells never count as clumped, and the default model would then draw no flags.
    clumped = {"clumping": np.inf, "local_clumping": [np.inf]}
    tissue = replace(prepare(table, settings), **clumped, trends=Trends(np.zeros(5), False))
    layout = make_layout(tissue.present)
    chain = Chain(tissue, layout, settings, np.random.default_rng(0))
    for count in (50, 200, 1000):
        chain.advance(count)
        chain.checkpoint()
    draws, tally = chain.advance(ITERATIONS), chain.tally()
    return draws, tally.classes.ravel() / ITERATIONS, tally.aoi / ITERATIONS


@pytest.mark.parametrize("case", CASES)
def test_whole_iterations(case):
    scene, settings = make_scene(*CASES[case])
    draws, spins, flags = run_chain(scene, settings)
    posterior, known = exact.joint_posterior(scene, settings), KNOWN_ERRORS.get(case, (0, 0))
    check(
        f"{case}, spins",
        np.abs(spins - posterior["spins"].mean).max(),
        0.03 - known[0] / 2,
        known=known[0],
    )
    check(f"{case}, flags", np.abs(flags - posterior["flags"].mean).max(), 0.01)
    field = posterior["field"]
    # With one region, the chain leaves the AOI's parameters out.
    used = [0, 2, 3] if settings.regions == 1 else range(scene.parameters.size)
    check_moments(
        f"{case}, field",
        draws[:, kernel_order(scene.n_classes, len(TERMS) if scene.copies else 1)[used]],
        field.columns(used),
        0.08 - known[1] / 2,
        known=(known[1], 0),
    )
    if settings.d is None:
        strength = scalar(draws, "strength")[:, None]
        check_moments(f"{case}, ρ or d", strength, posterior["strength"].columns([0]), 0.05)
    if settings.learns_flag_prior:
        prior = np.column_stack([scalar(draws, "e"), scalar(draws, "f")])
        check_moments(f"{case}, e and f", prior, posterior["flag_prior"], 0.05)
