"""Look through the files of many images, with the merges of classes that still apply."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from terrazzo.apps.frame.record import UnfinishedError
from terrazzo.apps.widgets.columns import class_counts, stretch_between
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.merges import surviving
from terrazzo.errors import InputError
from terrazzo.tissue.sources import Image, Source
from terrazzo.tissue.survey import MAX_CLASSES, Survey, survey


class Surveyed(NamedTuple):
    files: Files  # with their classes, and the columns that were guessed
    survey: Survey
    first: Image  # that has cells
    remarks: list[str]


def surveyed(old: WithFiles, slot: str, files: Files, source: Source) -> Surveyed:
    """`source` reads `files` with no merges. Files of too many classes wait in the `slot`."""
    classes: Counter[str] = Counter()
    first: list[Image] = []

    def looked_at(images: Source, counts: Counter[str]) -> Iterator[Image]:
        first.clear()
        for image in images:
            if image.cells is not None:
                counts.update(class_counts(image.cells))
                first[:] = first or [image]
            yield image

    images, remarks = looked_at(source, classes), list[str]()
    if "recode" in files.options:  # which merges still apply is known only after one reading
        for _ in images:
            pass
        merges, remarks = surviving(files.options["recode"], classes)
        files, source = files.given(recode=merges or None), replace(source, recode=merges)
        images = looked_at(source, Counter())
    sheet, lenient = files.options.get("images"), files.options.get("allow_unmatched", False)
    try:
        found = survey(source, images, sheet, 1.0, allow_unmatched=lenient)
    except InputError as error:
        if len({source.recode.get(name, name) for name in classes} - {None}) <= MAX_CLASSES:
            raise
        # Merging some classes can settle it, so the form must list them.
        waiting = old.awaiting(slot, replace(files, classes=classes))
        raise UnfinishedError(error.template, waiting) from error
    guesses = json.loads(found.input_names.get("input_columns", "{}"))
    return Surveyed(replace(files, classes=classes, guesses=guesses), found, first[0], remarks)


def same_cells(old: Survey, new: Survey) -> bool:
    """Whether a fit of one would be a fit of the other, but for who the images belong to."""
    before, now = ([(e.name, e.digest, e.fault) for e in one.entries] for one in (old, new))
    return before == now


def owners(found: Survey) -> list[tuple[str, str]]:
    return [(entry.patient, entry.slide) for entry in found.entries]


def stretch_of(old: Files, old_first: Image, new: Files, new_first: Image) -> float | None:
    """The factor by which an edit grew the positions, or None if they are other positions."""
    placing = "x", "y", "pixel_size", "decimal", "sheet"
    if new.is_from(old) and old.pick(placing) == new.pick(placing):
        return 1.0  # though the first image may now be another
    assert old_first.cells is not None
    assert new_first.cells is not None
    return stretch_between(old_first.cells, new_first.cells)
