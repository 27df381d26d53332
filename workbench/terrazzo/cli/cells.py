"""What the commands on tables of cells share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import terrazzo as tz
from terrazzo.cli.command import Flags
from terrazzo.cli.printing import print_notes
from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.settings import CellSettings, reading_setting
from terrazzo.settings import Declared
from terrazzo.tissue.settings import Placement

if TYPE_CHECKING:
    import pandas as pd

    from terrazzo.tissue.within import Regions

# --pixel-size and --y-down reach the outline with the cells.
PLACING = Flags(Placement, renamed={"pixel_size": "geojson_pixel_size"}, without=["y_down"])


@dataclass(frozen=True)
class OneImage(Declared):
    only: str | None = reading_setting(None, "The one image to take, of several.")


@dataclass(frozen=True)
class Recoding(Declared):
    """A command lists this, and hands `mapping` to `recode=` or to `recode_classes`."""

    recode: list[str] | None = reading_setting(
        None, "OLD=NEW renames or merges a class; OLD= drops it. Repeat it for each class."
    )

    @property
    def mapping(self) -> dict[str, str | None]:
        changes: dict[str, str | None] = {}
        for rule in self.recode or ():
            old, _, new = map(str.strip, rule.rpartition("="))
            if not old:
                raise InputError(
                    f"{Option('recode')} takes OLD=NEW, or OLD= to drop a class, not {rule!r}."
                )
            if changes.setdefault(old, new or None) != (new or None):
                raise InputError(f"{Option('recode')} changes {old!r} in two ways. Keep one.")
        return changes


def regions_of(within: str | None, placing: Placement) -> "Regions | None":
    """What --within names. Annotations are placed by the flags that place an exported outline."""
    from terrazzo.tissue.within import take_regions

    return None if within is None else take_regions(within, placing.changed(), PLACING.renamed)


def read_image_of_cells(
    file: Path, reading: CellSettings, one: OneImage, recoding: Recoding, keep: str | None = None
) -> "pd.DataFrame":
    from terrazzo.io.cells.notes import notes_of

    changes = recoding.mapping
    try:
        cells = tz.read_cells(file, **reading.changed(), keep=keep)
    except InputError as error:
        raise error.renamed(keep="within") from error
    cells = tz.recode_classes(cells, changes) if changes else cells
    names = list(cells["image"].unique()) if "image" in cells else []
    if one.only is None and len(names) > 1:
        raise InputError(
            f"The file holds {len(names):,} images ({listing(names)}). Choose one with "
            f"{Option('only')}. `terrazzo cohort` fits the Potts mixture to them all."
        )
    if one.only is not None and one.only not in names:
        raise InputError(
            f"There is no image {one.only!r}. The file has {listing(names) or 'no names'}."
        )
    cells = cells if one.only is None else cells[cells["image"] == one.only]
    print_notes(notes_of(cells))
    return cells
