"""Which columns tell a table's images apart: by their names, and by where the cells lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.formats import CORE_NAMES, PLAIN, Format
from terrazzo.io.cells.groups import is_blank
from terrazzo.io.cells.overlap import Evidence, Ground, combined
from terrazzo.io.cells.spare import (
    describes_cells,
    names_ids,
    names_images,
    names_planes,
    spare_columns,
)
from terrazzo.io.tables.columns import matching
from terrazzo.io.tables.table import open_table
from terrazzo.io.tables.values import numbers, texts

_ROW_BLOCKS = 2, 3, 4, 8, 16
_FEWEST_UNNAMED = 40
_MOST_PAIRED = 10  # columns that are also tried two at a time


@dataclass(frozen=True)
class Stack:
    """Columns whose sets of cells lie on top of each other."""

    columns: tuple[str, ...]
    evidence: Evidence
    certain: bool


@dataclass
class ImageFinder:
    """`cells` has x, y and cell_class, and `frame` the same rows' other columns."""

    cells: pd.DataFrame
    frame: pd.DataFrame
    format: Format = PLAIN
    patient: Sequence[str] = ()
    cell_id: Sequence[str] = ()
    regions: Sequence[str] = ()  # columns that part images only where their cells collide
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Cached methods would make a cycle, and keep the table's copies until it is collected.
        self._column_codes = cache(partial(_numbered, self.frame))
        self._grounds: dict[tuple[str, ...], Ground] = {}  # only the last
        self._named = [
            column
            for rank in self.format.image
            for column in matching(list(self.frame.columns), rank)
            if self._is_filled(column) and column not in self.regions
        ]

    def guess(self, stated: Sequence[str] = ()) -> list[str]:
        """Find the columns unaided, apart from those that the file itself has `stated`."""
        likeliest = next(
            filter(None, (matching(self._named, rank) for rank in self.format.image)), []
        )
        columns = [name for name in self.frame.columns if name not in self.regions]
        always = [*stated, *matching(columns, [*CORE_NAMES, *self.format.planes])]
        chosen = self.complete(self._pruned([*likeliest, *always]))
        tiles: list[str] = []
        for name in matching(chosen, self.format.fields):
            wholes = self._pruned([n for n in (*chosen, *self._named) if n not in (name, *tiles)])
            if name not in always and self._ground(wholes).adjoin(self._codes([name])):
                chosen, tiles = wholes, [*tiles, name]
                self.notes.append(
                    f"The fields in {name!r} adjoin, so they are taken as one tissue. "
                    "Name that column as the images' to keep them apart."
                )
        # A lone image keeps its name.
        return chosen or [name for name in self._named if not self._codes([name]).any()][:1]

    def complete(self, chosen: Sequence[str]) -> list[str]:
        """Add columns until no images lie on top of each other, or ask where that is in doubt."""
        chosen = list(chosen)
        while stack := self.stack(chosen):
            if not stack.certain:
                names = [*chosen, *stack.columns]
                raise InputError(
                    f"{_finding(stack)} If they are separate images, give "
                    f"{_choice(names)}. If not, give {_choice([*chosen, ''])}."
                )
            self.notes.append(f"{_finding(stack)} They are taken as separate images.")
            names = sorted([*chosen, *stack.columns], key=list(self.frame.columns).index)
            chosen = self._pruned(names)
        return chosen

    def refuse_unnamed(self, chosen: Sequence[str]) -> None:
        """Refuse images that follow one another in the rows, but that no column tells apart."""
        if len(self.frame) < _FEWEST_UNNAMED or self._ground(chosen).listed_twice:
            return
        ground, images = self._ground(chosen), pd.Series(self._codes([*self.patient, *chosen]))
        place = (images.groupby(images).cumcount() / images.map(images.value_counts())).to_numpy()
        blocks = (ground.evidence((place * count).astype(int)) for count in _ROW_BLOCKS)
        found = [evidence for evidence in blocks if evidence and evidence.collide]
        if self.cell_id and numbers(self.frame[self.cell_id[-1]].iloc[:100]).notna().all():
            restarts = np.diff(numbers(self.frame[self.cell_id[-1]]), prepend=0) < 0
            runs = ground.evidence(restarts.cumsum()) if 0 < restarts.mean() < 0.1 else None
            found += [runs] if runs and runs.repeat_ids else []
        if found:
            raise InputError(
                f"Blocks of rows {_signs(replace(found[-1], in_blocks=False))}, but no column "
                "tells them apart. If they are separate images, add a column that names them. If "
                f"not, give {_choice([*chosen, ''])}."
            )

    def stack(self, chosen: Sequence[str]) -> Stack | None:
        """Find the columns that best part the cells that still lie on top of each other."""
        images = self._codes([*self.patient, *chosen])
        taken = [
            *chosen,
            *self.patient,
            *matching(list(self.frame.columns), self.format.descriptions),
        ]
        spare = [
            name
            for name in self.frame.columns
            if name not in taken
            and 0 < self._codes([name]).max() < len(images) / 4
            and images.max() < combined(images, self._codes([name])).max() < len(images) / 4
        ]
        if not spare:
            return None
        ground = self._ground(chosen)
        traits = {name for name in spare if describes_cells(self.frame[name])}
        paired = [name for name in spare if name not in traits][:_MOST_PAIRED]
        stacks: list[Stack] = []
        for tried in ([(name,) for name in spare], list(combinations(paired, 2))):
            evidence = {names: ground.evidence(self._codes(names)) for names in tried}
            judged = (
                self._judge(names, found, traits) for names, found in evidence.items() if found
            )
            stacks += filter(None, judged)
            if certain := [stack for stack in stacks if stack.certain]:
                return _best(certain)
        return _best(stacks) if stacks else None

    def _judge(self, names: tuple[str, ...], found: Evidence, traits: set[str]) -> Stack | None:
        physical = found.collide or found.repeat_ids
        if set(names) & set(self.regions) and not found.collide:
            return None
        if names[0] in traits:
            return Stack(names, found, False) if found.collide else None
        if physical or len(names) > 1:
            return Stack(names, found, True) if physical else None
        suggestive = names_images(names[0]) or names_planes(names[0])
        if names[0] in self._named or (suggestive and found.in_blocks and found.wholly_mixed):
            return Stack(names, found, True)
        if found.in_blocks or (suggestive and found.wholly_mixed):
            return Stack(names, found, False)
        return None

    def _ground(self, chosen: Sequence[str]) -> Ground:
        if (key := tuple(chosen)) not in self._grounds:
            self._grounds = {key: self._survey(chosen)}
        return self._grounds[key]

    def _survey(self, chosen: Sequence[str]) -> Ground:
        ids = [name for name in self.frame.columns if name in self.cell_id[-1:] or names_ids(name)]
        return Ground(
            self.cells[["y", "x"]].to_numpy(float),
            self._codes([*self.patient, *chosen]),
            pd.factorize(self.cells["cell_class"])[0] + 1,
            [
                np.where(is_blank(self.frame[name]), -1, self._codes([name]))
                for name in ids
                if self._codes([name]).max() < len(self.frame) - 1
            ],
        )

    def _codes(self, names: Sequence[str]) -> np.ndarray:
        codes = list(map(self._column_codes, names))
        return combined(*codes) if codes else np.zeros(len(self.frame), np.int64)

    def _is_filled(self, name: str) -> bool:
        return not is_blank(texts(self.frame[name].drop_duplicates())).all()

    def _pruned(self, names: Sequence[str]) -> list[str]:
        """Leave out the columns that tell no more images apart than the others do."""
        kept = list(filter(self._is_filled, dict.fromkeys(names)))
        count = self._codes(kept).max()
        for name in reversed(kept.copy()):
            if self._codes([other for other in kept if other != name]).max() == count:
                kept.remove(name)
        return kept


def require_one_image(cells: pd.DataFrame) -> None:
    """Refuse a checked table that did not come through the reader, if it holds several images."""
    for column in ("image", "patient"):
        if column in cells and len(names := cells[column].unique()) > 1:
            raise InputError(
                f"The table holds {len(names):,} {column}s ({listing(names)}), and this takes "
                f"one image. Keep the rows of one {column}."
            )
    if stack := ImageFinder(cells, other_columns(cells)).stack([]):
        raise InputError(
            f"{_finding(stack)} If they are separate images, keep the rows of one. If not, drop "
            "the column."
        )


def other_columns(cells: pd.DataFrame, roles: Sequence[str] = ("cell_id",)) -> pd.DataFrame:
    """Return those of `roles` that a table of cells has, and its spare columns."""
    table = open_table(cells.reset_index(drop=True).assign(x=0.0))  # a blank row would be skipped
    names = [name for name in roles if name in cells]
    names += spare_columns(table, ["x", "y", "cell_class", *names, *cells.attrs.get("kept", ())])
    return table.load(names) if names else pd.DataFrame(index=range(len(cells)))


def _numbered(frame: pd.DataFrame, name: str) -> np.ndarray:
    return pd.factorize(texts(frame[name]))[0]


def _best(stacks: list[Stack]) -> Stack:
    """Of those that part neighbours about equally well, take the fewest sets: not their tiles."""
    least = min(stack.evidence.kinship for stack in stacks)
    good = [stack for stack in stacks if stack.evidence.kinship <= 1.3 * least + 0.002]
    return min(good, key=lambda stack: stack.evidence.count)


def _finding(stack: Stack) -> str:
    return f"By {listing(stack.columns)}, the cells fall in sets that {_signs(stack.evidence)}."


def _signs(evidence: Evidence) -> str:
    signs = {
        "cover the same ground": True,
        "come in blocks of rows": evidence.in_blocks,
        "repeat each other's ids": evidence.repeat_ids,
        "have cells closer than cells can lie": evidence.collide,
    }
    return ", and ".join(sign for sign, shown in signs.items() if shown)


def _choice(names: Sequence[str]) -> Option:
    return Option("image", names[0] if len(names) == 1 else list(names))
