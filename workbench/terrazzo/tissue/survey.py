"""The first pass over a cohort: its images, their patients, and one spacing and class order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from rich.console import Console

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.cells.classes import recoding_notes, require_classes
from terrazzo.io.content import file_names
from terrazzo.io.results import input_names
from terrazzo.io.tables.table import TableSource
from terrazzo.run import Progress, Status
from terrazzo.tissue.dots import Dots, room_for_each
from terrazzo.tissue.images import Arrays, Coded, Image
from terrazzo.tissue.lattice import choose_spacing
from terrazzo.tissue.sheet import apply_sheet
from terrazzo.tissue.sources import Source

MIN_CELLS = 50  # with a class, for a lattice to be laid over an image
MAX_IMAGES = 20_000
MAX_CLASSES = 512
MAX_IMAGE_PAIRS = 5_000_000  # images x pairs of classes
CHANGED = "Its file changed during the run. Run again to take it in."


@dataclass
class Entry:
    """What is known of an image before it is fitted. It is skipped if it has a fault."""

    name: str
    patient: str
    slide: str
    counts: dict[str, int]
    digest: str
    fault: str  # the template of an InputError
    dots: Dots | None = None
    regions: list[str] = field(default_factory=list)  # its own, if the source has any
    region_digest: str = ""
    region_fault: str = ""  # see `Image`

    @property
    def reason(self) -> str:
        return InputError(self.fault).worded(Option.in_words)


@dataclass(frozen=True)
class Survey:
    entries: list[Entry]  # in the order of their names
    classes: list[str]
    unit: str
    y_down: bool
    spacing: float  # the median of the images' own
    notes: list[str]
    input_names: dict[str, str]  # see `io.results.input_names`

    def revisit(self, source: Source, names: Iterable[str]) -> Iterator[tuple[Entry, Image | None]]:
        """Read some images again. One whose file has changed since the survey is None."""
        wanted = set(names)
        waiting = {entry.name: entry for entry in self.entries if entry.name in wanted}
        for image in source if waiting else ():
            entry = waiting.get(image.name)
            if entry and not image.fault and image.digest == entry.digest:
                yield waiting.pop(image.name), image
        for entry in waiting.values():
            yield entry, None


def digest(cells: pd.DataFrame) -> str:
    return Arrays.of(cells).digest()


def announced(source: Source, progress: Progress) -> Iterator[Image]:
    """A source's images, with word of each as it is read."""
    console = Console(stderr=True, quiet=progress is not True)
    with console.status("Reading", spinner="line") as spinner:
        for count, image in enumerate(source, 1):
            spinner.update(message := f"Reading image {count:,}")
            if callable(progress):
                progress(Status(message))
            yield image


def survey(
    source: Source,
    images: Iterable[Image],
    sheet: TableSource | None,
    spacing: float | None,
    *,
    min_cells: int = MIN_CELLS,
    max_classes: int = MAX_CLASSES,
    allow_unmatched: bool = False,
) -> Survey:
    """Look at each of a source's images once. `sheet` gives the images' patients and slides."""
    entries: list[Entry] = []
    spacings: dict[bool, list[float]] = {}  # by whether the image has cells enough to tell
    units, y_down = {}, True
    for image in images:
        entries.append(_entry(image, min_cells, room_for_each(len(entries) + 1)))
        if len(entries).bit_count() == 1:
            _thin(entries)
        if len(entries) > MAX_IMAGES:
            raise InputError(
                f"There are more than the limit of {MAX_IMAGES:,} images. Check that the right "
                f"column was read, or name it with {Option('image')}."
            )
        if not entries[-1].fault:
            points, labels, _, attrs = image.arrays
            units[str(attrs.get("unit", UNKNOWN_UNIT))] = image.name
            y_down = bool(attrs.get("y_down", True))
            points = points if labels.min() >= 0 else points[labels >= 0]
            own = spacing or choose_spacing(points)
            spacings.setdefault(len(points) >= MIN_CELLS, []).append(own)
    _thin(entries)
    entries.sort(key=lambda entry: entry.name)
    classes = sorted({name for entry in entries for name in entry.counts})
    require_some_image(entries)
    require_classes(source.recode, sorted(source.classes_met))
    _check_size(len(entries), classes, max_classes)
    if len(units) > 1:
        examples = "; ".join(f"{name!r}: {unit}" for unit, name in units.items())
        raise InputError(
            f"The images' units differ ({examples}), so they cannot share a spacing. "
            f"Convert pixels to µm with {Option('pixel_size')}."
        )
    notes = [*_reader_notes(source), *recoding_notes(source.recode)]
    if sheet is not None:
        notes += apply_sheet(entries, sheet, allow_unmatched)
    notes += [*_assign_orphans(entries), *_twins(entries)]
    read = input_names({"files": [*source.files, *file_names(sheet)], "columns": source.columns})
    unit, median = next(iter(units)), float(np.median(spacings[max(spacings)]))
    return Survey(entries, classes, unit, y_down, median, notes, read)


def require_some_image(entries: list[Entry]) -> None:
    if len(entries) == 1 and entries[0].fault:
        raise InputError(entries[0].fault)
    if all(entry.fault for entry in entries):
        reasons = " ".join(f"{entry.name}: {entry.fault}" for entry in entries[:2])
        raise InputError(f"None of the {len(entries):,} images can be fitted. {reasons}")


def _thin(entries: list[Entry]) -> None:
    for entry in entries:
        entry.dots = entry.dots and entry.dots.thinned(room_for_each(len(entries)))


def _entry(image: Image, min_cells: int, most_dots: int) -> Entry:
    if image.fault:
        return Entry(image.name, image.patient, image.slide, {}, "", image.fault)
    points, labels, classes, _ = image.arrays
    counts, fault = Coded(labels, classes).counts(), ""
    if (total := sum(counts.values())) < min_cells:
        fault = f"Only {total} cells have a class; an image needs {min_cells}."
    elif len(counts) == 1:
        fault = f"All cells are of one class, {listing(counts)}."
    elif any(np.ptp(axis[labels >= 0]) == 0 for axis in points.T):
        fault = "The cells lie on one line."
    dots = None if fault else Dots.of(points, labels, most_dots)
    regions = image.regions.names if image.regions else [], image.region_digest, image.region_fault
    return Entry(
        image.name, image.patient, image.slide, counts, image.digest, fault, dots, *regions
    )


def _check_size(n_images: int, classes: list[str], max_classes: int) -> None:
    pairs = len(classes) * (len(classes) - 1) // 2
    if len(classes) > max_classes or n_images * pairs > MAX_IMAGE_PAIRS:
        raise InputError(
            f"There are {len(classes):,} classes ({listing(classes)}) in {n_images:,} images. The "
            f"limits are {max_classes} classes, and {MAX_IMAGE_PAIRS:,} for images × pairs of "
            f"classes. Merge or drop classes with {Option('recode')}."
        )


def _reader_notes(source: Source) -> list[str]:
    """Notes that differ from file to file only in their counts would bury the rest."""
    kinds: dict[str, list[str]] = {}
    for note in source.notes:
        kinds.setdefault("".join(filter(str.isalpha, note)), []).append(note)
    return [
        f"In one of {sum(source.notes[note] for note in alike):,} such files: {alike[0]}"
        if len(alike) > 1
        else alike[0]
        for alike in kinds.values()
    ]


def _assign_orphans(entries: list[Entry]) -> list[str]:
    notes = []
    orphans = [entry for entry in entries if not entry.patient and not entry.fault]
    if orphans and any(entry.patient for entry in entries):
        # As patients of their own, they would pass for independent evidence.
        notes.append(
            f"Images with no patient ({len(orphans):,}) are left out of the patients' figures: "
            f"{listing((entry.name for entry in orphans), 20)}."
        )
    elif orphans:
        unit = "slide" if any(entry.slide for entry in entries) else "image"
        if len(entries) > 1:
            notes.append(
                f"No patients are named, so each {unit} counts as one patient. If some share one, "
                "name the column of patients, or give a table of each image's patient."
            )
        for entry in entries:
            entry.patient = (entry.slide or entry.name) if entry.counts else ""
    return notes


def _twins(entries: list[Entry]) -> list[str]:
    uses = Counter(entry.digest for entry in entries if not entry.fault)
    twins = [entry.name for entry in entries if uses[entry.digest] > 1]
    return [f"Some images hold the very same cells as another: {listing(twins)}."] * bool(twins)
