"""Simulate a cohort in which one interaction has a known effect on survival."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import require_count, require_number
from terrazzo.potts import simulation
from terrazzo.potts.settings import check_shape
from terrazzo.run import choose_seed

CLASSES = "lymphocyte", "stroma", "tumour"
_THETA0 = np.array([-0.7, -0.75, -0.65])  # the last pair is stroma and tumour
_AOI_RISE = 1.8
_PATIENT_SD, _OTHER_SD, _IMAGE_SD, _ABUNDANCE_SD = 0.3, 0.08, 0.05, 0.05
_AOI_RADIUS = 0.28  # of the shorter side
_BALANCE = 0.45
_MEAN_DAYS, _FOLLOW_UP_DAYS, _AGE_EFFECT = 900, (700, 2500), 0.03


class SimulatedCohort(NamedTuple):
    cells: pd.DataFrame  # x, y, cell_class, image, patient, slide
    patients: pd.DataFrame  # patient, days, died, age, sex, true_theta


def simulate(
    *,
    patients: int = 40,
    images: int = 2,
    effect: float = -2.0,
    lattice: tuple[int, int] = (28, 28),
    seed: int | None = 0,
) -> SimulatedCohort:
    """Draw patients whose hazard depends on their age and on how stroma and tumour mix.

    Args:
        patients: How many patients.
        images: How many images each has. Two share a slide. Each has a round area of interest.
        effect: The log hazard ratio for one unit of the stroma-tumour θ.
        lattice: (rows, columns) of each image's sites, which lie 1 apart.
        seed: None draws a different cohort each time.

    Returns:
        `cells` (x, y, cell_class, image, patient, slide) and `patients` (patient, days, died, age,
        sex, true_theta).
    """
    check_shape(lattice)
    require_count("images", images, 1, 100)
    most = simulation.MAX_CELLS // (2 * images * lattice[0] * lattice[1])
    require_count("patients", patients, 1, max(most, 1))
    seed = choose_seed(seed)
    table = draw_patients(patients=patients, effect=effect, seed=seed)
    rng, parts = np.random.default_rng([seed, 1]), []
    for name, own in zip(table["patient"], table["true_theta"], strict=True):
        usual = np.append(rng.normal(_THETA0[:-1], _OTHER_SD), own)
        for number in range(images):
            names = {"image": f"{name}_{number + 1}", "slide": f"{name}_S{number // 2 + 1}"}
            parts.append(_image(rng, usual, lattice).assign(patient=name, **names))
    return SimulatedCohort(pd.concat(parts, ignore_index=True), table)


def draw_patients(*, patients: int, effect: float, seed: int = 0) -> pd.DataFrame:
    """Draw only the patients of `simulate`, which takes no time."""
    require_number("effect", effect, -20, 20)
    require_count("seed", seed, 0)
    rng = np.random.default_rng([seed, 0])
    ids = [f"P{number + 1:0{len(str(patients))}}" for number in range(patients)]
    theta, age = rng.normal(_THETA0[-1], _PATIENT_SD, patients), rng.integers(45, 85, patients)
    risk = effect * (theta - _THETA0[-1]) + _AGE_EFFECT * (age - 65)
    death, end = rng.exponential(_MEAN_DAYS / np.exp(risk)), rng.uniform(*_FOLLOW_UP_DAYS, patients)
    return pd.DataFrame({"patient": ids, "days": np.ceil(np.minimum(death, end))}).assign(
        died=(death <= end).astype(int),
        age=age,
        sex=rng.choice(["F", "M"], patients),
        true_theta=theta,
    )


def _image(rng: np.random.Generator, usual: np.ndarray, lattice: tuple[int, int]) -> pd.DataFrame:
    centre = rng.uniform(0.3, 0.7, 2) * lattice
    distance = np.hypot(*(np.indices(lattice) - centre[:, None, None]))
    theta0 = rng.normal(usual, _IMAGE_SD)
    # A class that mixes more would also spread, and its share would then tell the same story.
    balance = -_BALANCE * (theta0.sum() - theta0[::-1])
    return simulation.simulate(
        scenario=distance <= _AOI_RADIUS * min(lattice),
        classes=CLASSES,
        theta=theta0 + _AOI_RISE,
        theta0=theta0,
        abundance=rng.normal(balance, _ABUNDANCE_SD),
        seed=int(rng.integers(2**32)),
    ).cells
