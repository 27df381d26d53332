"""The Cell map's record of its input, and the edits of it. Each checks that a fit could start."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from terrazzo.apps.frame.record import UnfinishedError
from terrazzo.apps.potts import data as sources
from terrazzo.apps.potts.data import Data
from terrazzo.apps.potts.picture import Picture
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.merges import Change, Merges, changed_merges, surviving
from terrazzo.errors import InputError
from terrazzo.potts.binning import Tissue, prepare
from terrazzo.potts.settings import MAX_CLASSES, Settings
from terrazzo.tissue.within import take_regions

BIOPSY = "Cervix biopsy"
SCENARIOS = {"Simulated: a disc": 1, "Simulated: four squares": 2}
SLOT, SIDE = "cells", "Side of an image pixel"
_SIMULATION = {"classes": 3, "positions": "poisson", "seed": 0}
_MOST_TRIED = 20  # images, in looking for one that can be fitted


@dataclass(frozen=True, eq=False)
class Choice(WithFiles):
    whole: Data  # every image and class
    data: Data  # what Run fits
    example: str | None = None  # None for the visitor's own cells
    simulation: Mapping[str, Any] = field(default_factory=_SIMULATION.copy)
    image: str | None = None  # None unless there are several
    merges: Merges = field(default_factory=dict)
    model: str = "default"
    spacing: float | None = None
    tissue: Tissue | None = None  # None for a saved result, until an edit
    picture: Picture | None = None
    side: float | None = None  # of the picture's pixels

    @property
    def options(self) -> dict[str, Any]:
        """Those of a fit that decide its lattice."""
        lattice = self.data.lattice if self.spacing is None else None
        own = {"lattice": lattice, "within": self.data.within}
        return {"model": self.model, "spacing": self.spacing, **own}

    @property
    def usual_side(self) -> float:
        return float(self.whole.cells.attrs.get("pixel_size") or 1)


def laid(old: Choice, **changes: Any) -> Choice:
    """Change the model or the spacing."""
    new = replace(old, **changes)
    given = None if new.data.within is None else take_regions(new.data.within)
    return replace(new, tissue=prepare(new.data.cells, Settings.among(new.options), given))


def _narrowed(old: Choice, **changes: Any) -> Choice:
    new = replace(old, **changes)
    data = new.whole if new.image is None else new.whole.of_image(new.image)
    return laid(new, data=data.recoded(new.merges))


def at_first_image(new: Choice) -> Choice:
    """Go to the first image that can be fitted."""
    if len(images := new.whole.images) < 2:
        return _narrowed(new, image=None)
    try:
        return _narrowed(new, image=images[0])
    except InputError as error:
        for image in images[1:_MOST_TRIED]:
            with suppress(InputError):
                remark = f"{image} is shown, since {images[0]} cannot be fitted. {error.template}"
                return _narrowed(new, image=image).remarking(InputError(remark))
        raise


def with_image(old: Choice, image: str) -> Choice:
    if image == old.image or image not in old.whole.images:  # other cells came meanwhile
        return old
    try:
        return _narrowed(_without_picture(old), image=image)
    except InputError as error:
        refusal = f"{image} cannot be fitted, so {old.image} stays. {error.template}"
        raise InputError(refusal) from error


def with_change(old: Choice, change: Change | None) -> Choice:
    merges = changed_merges(old.merges, old.whole.classes, change)
    return old if merges == old.merges else _narrowed(old, merges=merges)


def with_example(old: Choice, example: str | None, **changes: Any) -> Choice:
    """`changes` are to the simulation's options."""
    simulation = {**old.simulation, **changes}
    if example in SCENARIOS:
        whole = sources.simulated(scenario=SCENARIOS[example], **simulation)
    elif example == BIOPSY and not changes:
        whole = sources.biopsy()
    else:
        return old
    new = _afresh(old, whole).using(SLOT, None).awaiting(SLOT, None)
    return at_first_image(replace(new, example=example, simulation=simulation))


def with_files(old: Choice, files: Files) -> Choice:
    """Read a file, or the same one in another way."""
    recode = files.options.get("recode", {})  # made while the file waited
    files, cells, code = columns.read_files(files.given(recode=None))
    whole, before = (
        Data(files.name, cells, code, within=files.options.get("keep")),
        old.files.get(SLOT),
    )
    if before is not None and files.is_from(before):
        new = _reread(old, whole, before, files)
    else:
        new = _afresh(old, whole)
    merges = {**new.merges, **surviving(recode, whole.classes)[0]}
    new = replace(new, example=None, merges=merges).using(SLOT, files)
    try:
        return at_first_image(new) if new.image is None else _narrowed(new)
    except InputError as error:
        if len({merges.get(name, name) for name in whole.classes} - {None}) <= MAX_CLASSES:
            raise
        waiting = replace(files, classes=whole.classes).given(recode=merges or None)
        raise UnfinishedError(error.template, old.awaiting(SLOT, waiting)) from error


def _afresh(old: Choice, whole: Data) -> Choice:
    """Other cells have other classes, and may be in another unit."""
    merges, undone = surviving(old.merges, ())
    spacing, reset = columns.carried_length(old.spacing, None, "Spacing")
    new = replace(_without_picture(old), whole=whole, image=None, side=None)
    return replace(new, merges=merges, spacing=spacing).remarking(*undone, *reset)


def _reread(old: Choice, whole: Data, before: Files, files: Files) -> Choice:
    same_classes = columns.same_role("cell_class", before, files)
    merges, undone = surviving(old.merges, whole.classes if same_classes else ())
    stretch = columns.stretch_between(old.whole.cells, whole.cells)
    spacing, respaced = columns.carried_length(old.spacing, stretch, "Spacing")
    side, resized = columns.carried_length(old.side, stretch, SIDE)
    new = replace(old, whole=whole, merges=merges, spacing=spacing, side=side)
    new = new.remarking(*undone, *respaced, *resized)
    if columns.same_role("image", before, files) and old.image in [None, *whole.images]:
        return new
    moved = [f"The images are now others, so {old.image} is no longer chosen."] * bool(old.image)
    return replace(_without_picture(new), image=None).remarking(*moved)


def _without_picture(old: Choice) -> Choice:
    if old.picture is None:
        return old
    remark = f"The picture {old.picture.name} went with the cells that it lay under."
    return replace(old, picture=None).remarking(remark)
