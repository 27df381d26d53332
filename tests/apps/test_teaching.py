"""The notebooks' computing, and the claims that their text makes."""

import itertools
import json
import re

import numpy as np
import pytest
from scipy import special

import terrazzo as tz
from locations import REPOSITORY
from terrazzo import teaching

PATCHES = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 1], [0, 1, 1, 1]])
GRID = np.linspace(-6, 6, 601)


def moments(density):
    mean = np.trapezoid(GRID * density, GRID)
    return mean, np.sqrt(np.trapezoid((GRID - mean) ** 2 * density, GRID))


def test_the_exact_posterior_of_a_chain_has_its_closed_form():
    # Along one row the edges are independent: here three of five are unlike.
    expected = special.expit(GRID) ** 3 * special.expit(-GRID) ** 2 * np.exp(-(GRID**2) / 2)
    found = teaching.exact_posterior([[0, 1, 1, 0, 0, 1]], GRID)
    np.testing.assert_allclose(found, expected / np.trapezoid(expected, GRID))


def test_more_sweeps_take_the_sampler_from_the_prior_to_the_exact_answer():
    none, one, many = (teaching.sample_theta(PATCHES, sweeps=sweeps) for sweeps in (0, 1, 10))
    mean, sd = moments(teaching.exact_posterior(PATCHES, GRID))
    assert (none.mean(), none.std()) == pytest.approx((0, 1), abs=0.06)
    assert one.std() > 1.1 * sd
    assert (many.mean(), many.std()) == pytest.approx((mean, sd), abs=0.04)


def test_flags_follow_their_exact_distribution():
    e, f = -1.0, 0.7
    states = np.array(list(itertools.product([0, 1], repeat=4)))
    ring = (states * np.roll(states, 1, axis=1)).sum(axis=1)
    exact = special.softmax(e * states.sum(axis=1) + f * ring) @ states.mean(axis=1)
    drawn = [teaching.draw_flags(e, f, side=2, sweeps=6, seed=seed).mean() for seed in range(800)]
    assert np.mean(drawn) == pytest.approx(exact, abs=0.03)


def test_the_flag_prior_tips_near_half_of_minus_e():
    free, before, after = teaching.draw_flags(-2.9, [0, 1.2, 1.7]).mean(axis=(1, 2))
    assert free == pytest.approx(0.05, abs=0.015)
    assert before < 0.2 < 0.75 < after


def test_cells_follow_their_corners_and_the_nearest_spins():
    spins = [[0, 0], [0, 1]]
    by_corners = teaching.class_probabilities(spins, d=0.7, points=2)
    np.testing.assert_allclose(by_corners[:, 0, 0], special.softmax([2.1, 0.7, 0]))
    by_distance = teaching.class_probabilities(spins, d=0, tau=2, points=2)
    gap = np.hypot(0.75, 0.25) - np.hypot(0.25, 0.25)
    np.testing.assert_allclose(by_distance[:, 1, 1], [*special.softmax([0, 2 * gap]), 0])


def test_theta_sets_how_often_neighbours_differ():
    apart, free, mixed = (
        teaching.unlike_edges(teaching.draw_spins([theta] * 3)) / (2 * 64 * 63)
        for theta in (-1.5, 0, 1)
    )
    assert free == pytest.approx(2 / 3, abs=0.02)
    assert apart < 0.15 < 0.8 < mixed


def test_fewer_cells_lie_further_off_and_keep_their_enrichment():
    path = REPOSITORY / "notebooks/09_abundance_neighbours_theta.ipynb"
    code, lesson = "".join(json.loads(path.read_text("utf-8"))["cells"][1]["source"]), {}
    exec(code.partition("def draw")[0], lesson)
    whole, fewer, let_in = (
        tz.neighbours.summary(lesson["measure"](lesson["tissue"](**change)))
        .set_index(["class_a", "class_b"])
        .loc["tumour", "immune"]
        for change in ({}, {"kept": 0.1}, {"entry": 1})
    )
    assert fewer["enrichment"] == pytest.approx(whole["enrichment"], abs=0.2)
    assert fewer["nearest"] > 2 * whole["nearest"]
    assert whole["high"] < let_in["low"] < 0 < let_in["high"]


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_hold_no_output(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_suggest_calls_by_the_name_that_they_import(path):
    text = path.read_text("utf-8")
    assert not re.search(r"`terrazzo\.[\w.]+\(", text)
    assert "`tz." not in text or "import terrazzo as tz" in text
