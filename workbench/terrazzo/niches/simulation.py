"""Tissue with known niches. It does not come from the model: it has no lattice and no β."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import require_count, require_number
from terrazzo.niches.settings import MAX_K
from terrazzo.run import choose_seed
from terrazzo_kernels.arrays import Doubles, Integers

_AREA = 100.0  # of one cell, as if in µm²
_WAVES = 24
_RAREST = 0.04  # the last niche's share of the cohort, from three niches up
_ABSENT = 0.2  # the chance that an image lacks a niche
_HOLES = 0.12  # of an image's area


class Simulation(NamedTuple):
    cells: pd.DataFrame  # x, y, cell_class, image and patient
    niches: Integers  # each cell's true niche
    composition: pd.DataFrame  # the true mixes: a row a niche, and a column a class


def simulate(
    *,
    k: int = 4,
    images: int = 6,
    cells: int = 2000,
    classes: int = 8,
    contrast: float = 0.5,
    width: float = 20.0,
    seed: int | None = 0,
) -> Simulation:
    """Make a cohort whose niches have winding borders, unequal areas and densities, and holes.

    Each niche is missing from about a fifth of the images, and the last holds about 4% of cells.

    Args:
        k: How many niches.
        images: How many images. Each patient has two.
        cells: In each image.
        classes: How many classes of cells.
        contrast: The share of a niche's cells that come from its own one or two classes. The rest
            come from a mix that all niches share.
        width: Of a typical patch, in cells.
        seed: None gives another cohort each time.

    Returns:
        `cells` (x, y, cell_class, image, patient), each cell's true niche in `niches`, and the true
        mixes in `composition`.
    """
    require_count("k", k, 1, MAX_K)
    require_count("images", images, 1, 20_000)
    require_count("cells", cells, 50, 10_000_000)
    require_count("classes", classes, 2, 512)
    require_number("contrast", contrast, 0, 1)
    require_number("width", width, 1, 10_000)
    require_count("seed", seed := choose_seed(seed), 0)
    rng = np.random.default_rng(seed)
    mixes = _mixes(k, classes, contrast, rng)
    wanted = np.linspace(2.5, 1, k)
    if k > 2:
        wanted[-1] = _RAREST / (1 - _RAREST) * wanted[:-1].sum()
    present = rng.random((images, k)) > _ABSENT
    present[np.arange(images), rng.integers(max(k - 1, 1), size=images)] = True
    present[rng.integers(images, size=k), np.arange(k)] = True
    densities = rng.uniform(0.7, 1, k)
    drawn = [_image(cells, width, wanted * own, densities, rng) for own in present]
    points, niches = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    labels = np.zeros(len(niches), np.int64)
    for niche, mix in enumerate(mixes):
        labels[niches == niche] = rng.choice(classes, np.count_nonzero(niches == niche), p=mix)

    def names(noun: str, count: int) -> np.ndarray:
        return np.array([f"{noun} {n + 1:0{len(str(count))}}" for n in range(count)], object)

    image_of = np.arange(images).repeat(cells)
    table = {
        "x": points[:, 0],
        "y": points[:, 1],
        "cell_class": names("class", classes)[labels],
        "image": names("image", images)[image_of],
        "patient": names("patient", (images + 1) // 2)[image_of // 2],
    }
    return Simulation(
        pd.DataFrame(table), niches, pd.DataFrame(mixes, columns=names("class", classes))
    )


def _mixes(k: int, classes: int, contrast: float, rng: np.random.Generator) -> Doubles:
    """Each niche has a class of its own while they last, and then a pair."""
    marks, order = np.zeros((k, classes)), rng.permutation(classes)
    for niche in range(k):
        turn, place = divmod(niche, classes)
        np.add.at(marks[niche], order[[place, (place + turn) % classes]], 0.5)
    return (1 - contrast) * rng.dirichlet(np.full(classes, 4.0)) + contrast * marks


def _image(
    count: int, width: float, wanted: Doubles, densities: Doubles, rng: np.random.Generator
) -> tuple[Doubles, Integers]:
    """Each point takes the niche whose smooth random surface is highest there."""
    points = rng.uniform(0, np.sqrt(count * _AREA / (1 - _HOLES)), (2 * count, 2))
    waves = points / (width * np.sqrt(_AREA))
    ground = _surface(waves, rng)
    kept = ground > np.quantile(ground, _HOLES)
    points, waves, present = points[kept], waves[kept], np.flatnonzero(wanted)
    heights = np.column_stack([_surface(waves, rng) for _ in present])
    target = wanted[present] * rng.lognormal(0, 0.3, len(present)) / densities[present]
    lifts = np.zeros(len(present))
    for _ in range(30):
        areas = np.bincount((heights[:2000] + lifts).argmax(axis=1), minlength=len(present)) + 1
        lifts += 0.3 * np.log(target / target.sum() / (areas / areas.sum()))
    niches = present[(heights + lifts).argmax(axis=1)]
    taken = np.argsort(rng.random(len(niches)) / densities[niches])[:count]
    taken.sort()
    return points[taken], niches[taken]


def _surface(points: Doubles, rng: np.random.Generator) -> Doubles:
    """A sum of random plane waves, with variance 1."""
    phases = points @ rng.normal(0, 2, (2, _WAVES)) + rng.uniform(0, 2 * np.pi, _WAVES)
    return np.asarray(np.cos(phases.astype(np.float32)).sum(axis=1) * np.sqrt(2 / _WAVES), float)
