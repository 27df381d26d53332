"""Ask the cells whether some sets of them are images that were laid on top of each other.

Such sets cover the same ground. So do the cells with and without a marker, so it takes more: the
sets come in blocks of rows, or repeat ids, or hold cells that lie closer than real cells can.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import bdtr

from terrazzo.io.cells.check import repeated_cells

_SAMPLE = 100_000  # cells whose neighbours are looked up
_NEIGHBOURS = 6
_FEWEST_CELLS = 8  # in a typical set, for it to be an image
_FEWEST_IN_FIELD = 20
# How often a cell's nearest neighbour is of another set, as a share of what chance would give.
# It is near 1 for stacked images, and below 0.1 for fields that only meet at their edges.
_SAME_GROUND = 0.25
_WHOLLY_MIXED = 0.7
_MOST_OVERLAP = 0.2  # the share of cells that lie within a second field, where fields adjoin
_CLOSEST_SHARES = 0.02, 0.06, 0.2


@dataclass(frozen=True)
class Evidence:
    """What speaks for sets that cover the same ground being separate images."""

    in_blocks: bool
    repeat_ids: bool
    collide: bool
    wholly_mixed: bool
    kinship: float  # how often nearest neighbours are of one set
    count: int  # of sets


def combined(*codes: np.ndarray) -> np.ndarray:
    """Number the combinations of several numberings."""
    result = codes[0]
    for more in codes[1:]:
        result = pd.factorize(result * (more.max() + 1) + more)[0]
    return result


class Ground:
    """Who lies next to whom, within the images that are known already.

    Images, classes, ids and sets are whole numbers from 0, one for each cell. A missing id is −1.
    """

    def __init__(
        self, points: np.ndarray, images: np.ndarray, classes: np.ndarray, ids: Sequence[np.ndarray]
    ) -> None:
        rng = np.random.default_rng(0)
        # A cell listed twice is no collision, unless the whole table is listed again.
        repeated = repeated_cells(points, combined(classes, images))
        self.listed_twice = bool(repeated.mean() > 0.45)
        kept = np.flatnonzero(~repeated | self.listed_twice)
        self._order = kept[np.argsort(images[kept], kind="stable")]
        self._rows = np.sort(rng.permutation(kept)[:_SAMPLE])
        self._images, self._classes = images, classes[self._rows]
        self._points = points[self._rows]

        # A trace of noise settles ties, and keeps the tree quick where cells share a position.
        spread = np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0).max() or 1.0
        places = (points - np.median(points, axis=0)) / spread + rng.normal(0, 1e-9, points.shape)
        places = np.column_stack([places, images * 4 * np.abs(places).max()])
        asked, places = places[self._rows], places[kept]
        tree = KDTree(places, leafsize=64, balanced_tree=False, compact_nodes=False)
        distances, found = tree.query(asked, k=list(range(2, _NEIGHBOURS + 2)))
        del tree, places
        found = kept[found.clip(max=kept.size - 1)]
        alone = (images[found] != images[self._rows, None]) | np.isinf(distances)
        self._near = np.where(alone, self._rows[:, None], found)
        self._distance = np.where(alone[:, 0], np.inf, distances[:, 0])
        pairs = np.sort(np.column_stack([self._rows, self._near[:, 0]]), axis=1)
        once = np.unique(pairs[:, 0] * len(points) + pairs[:, 1], return_index=True)[1]
        self._closest = once[np.argsort(self._distance[once])]
        self._twins = [self._twin(values, rng.permutation(kept)) for values in ids]

    def _twin(self, ids: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
        """For each cell of the sample, another of its image that has its id, or −1."""
        keys = self._images * (ids.max() + 2) + ids
        order = shuffled[np.argsort(keys[shuffled], kind="stable")]
        same = (keys[order[1:]] == keys[order[:-1]]) & (ids[order[1:]] >= 0)
        twins = np.full(len(ids), -1)
        twins[order[:-1][same]] = order[1:][same]
        return twins.take(self._rows)

    def evidence(self, sets: np.ndarray) -> Evidence | None:
        """Weigh these sets. None means that they lie apart, or are kinds of cell in one tissue."""
        own, member, chance = self._membership(sets)
        foreign = sets[self._near[:, 0]] != own
        if (
            np.median(np.bincount(member)[member]) < _FEWEST_CELLS
            or not _share_ground(member, foreign, chance)
            or _follow_classes(own, self._classes)
        ):
            return None
        collide = self._collide(sets[self._near] == own[:, None], chance)
        if not collide and self._chance_of_such_room(foreign) < 2e-4:
            return None
        runs = np.count_nonzero(np.diff(sets[self._order]) | np.diff(self._images[self._order])) + 1
        by_chance = foreign.mean() * self._order.size
        return Evidence(
            in_blocks=bool(runs <= member.max() + 1 + 0.1 * by_chance),
            repeat_ids=any(
                _shortfall((sets[twin] == own)[twin >= 0], chance[twin >= 0], 0.3) < 1e-7
                for twin in self._twins
            ),
            collide=collide,
            wholly_mixed=bool(foreign.sum() >= _WHOLLY_MIXED * (1 - chance).sum()),
            kinship=float(1 - foreign.mean()),
            count=int(member.max() + 1),
        )

    def adjoin(self, sets: np.ndarray) -> bool:
        """Tell whether these sets tile one tissue: most meet another, and only at their edges."""
        own, member, _ = self._membership(sets)
        foreign = sets[self._near] != own[:, None]
        sizes = np.bincount(member)
        if np.median(sizes[member]) < _FEWEST_IN_FIELD:
            return False
        # Sparse tissues in frames of their own may interlock, but their boxes overlap.
        points = pd.DataFrame(self._points).groupby(member)
        low, high = points.min().to_numpy(), points.max().to_numpy()
        image_of = np.zeros(sizes.size, int)
        image_of[member] = images = self._images[self._rows]
        some = slice(None, None, 1 + len(member) // 1000)
        inside = ((self._points[some, None] >= low) & (self._points[some, None] <= high)).all(
            axis=2
        )
        boxes = (inside & (images[some, None] == image_of)).sum(axis=1)
        stacked = np.bincount(member, foreign[:, 0]) > 0.4 * sizes + _FEWEST_CELLS
        if stacked.any() or (boxes > 1).mean() > _MOST_OVERLAP:
            return False
        meets = np.bincount(member, foreign.any(axis=1)) >= 3
        return bool(meets[member].mean() > 0.5)

    def _membership(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each sampled cell's set; its set and image; and the share of that image in its set."""
        own, images = sets[self._rows], self._images[self._rows]
        member = combined(images, own)
        others = np.bincount(images)[images] - 1
        chance = np.where(others, (np.bincount(member)[member] - 1) / np.maximum(others, 1), 1)
        return own, member, chance

    def _collide(self, kin: np.ndarray, chance: np.ndarray) -> bool:
        """Tell whether the very closest pairs of cells are hardly ever of one set."""
        for share in _CLOSEST_SHARES:
            pairs = self._closest[: int(share * self._closest.size)]
            nearest = kin[pairs, 0]
            # Where images overlap only in part, chance expects too few. Small cells of several
            # kinds crowd together too, but then their further neighbours are as mixed.
            in_part = (
                _shortfall(nearest, kin[:, 0], 0.5) < 1e-7
                and _shortfall(nearest, kin[pairs, 1:], 0.7) < 0.01
            )
            if in_part or _shortfall(nearest, chance[pairs], 0.3) < 1e-7:
                return True
        return False

    def _chance_of_such_room(self, foreign: np.ndarray) -> float:
        """How rarely unrelated sets would keep their cells as far apart as these do."""
        distances = self._distance[self._closest[foreign[self._closest]]]
        if not distances.size:
            return 1.0
        # Between unrelated patterns, the distance to the nearest follows Rayleigh's law.
        return min(
            _shortfall(
                distances < part * np.median(distances), np.array([1 - 2 ** -(part**2)]), 0.6
            )
            for part in (1 / 3, 1 / 2)
        )


def _share_ground(member: np.ndarray, foreign: np.ndarray, chance: np.ndarray) -> bool:
    if foreign.sum() >= max(_SAME_GROUND * (1 - chance).sum(), _FEWEST_CELLS / 2):
        return True
    # Two may be stacked among many that lie apart.
    counts = np.bincount(member, foreign)
    return bool((counts >= np.maximum(0.4 * np.bincount(member), _FEWEST_IN_FIELD)).any())


def _shortfall(hits: np.ndarray, chances: np.ndarray, share: float) -> float:
    """The probability of so few hits, if they are below this share of those expected. Else 1."""
    if not hits.size or hits.mean() > share * chances.mean():
        return 1.0
    return float(bdtr(hits.sum(), hits.size, chances.mean()))


def _follow_classes(sets: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether the sets are subtypes of the classes, or lineages of them."""
    joint = combined(sets, classes)
    size = np.bincount(joint)[joint]
    for known, guessed in ((sets, classes), (classes, sets)):
        # Goodman and Kruskal's τ: the share of errors in guessing one that the other saves.
        guessed, known = pd.factorize(guessed)[0], pd.factorize(known)[0]
        blind = 1 - np.bincount(guessed)[guessed].mean() / guessed.size
        informed = 1 - (size / np.bincount(known)[known]).mean()
        if informed < 0.1 * blind:
            return True
    return False
