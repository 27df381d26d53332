"""The first pass over a cohort: its images, their patients, and one spacing and class order."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from terrazzo.cohort.sources import Image, Source, plain_name
from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.content import file_names
from terrazzo.io.patients.ids import PATIENT_ID_NAMES
from terrazzo.io.patients.missing import is_unknown
from terrazzo.io.results import input_names
from terrazzo.io.tables.columns import columns_found, guessed_column
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import identifiers, is_missing
from terrazzo.tissue.lattice import choose_spacing

MIN_CELLS = 50
MAX_IMAGES = 20_000
MAX_IMAGE_PAIRS = 2_000_000  # images x pairs of classes
_SHEET_NAMES = {
    "image": (("image", "image_id", "image_name"), ("file", "file_name", "filename")),
    "patient": PATIENT_ID_NAMES,
    "slide": (("slide", "slide_id"),),
}


@dataclass
class Entry:
    """What is known of an image before it is fitted. It is skipped if it has a fault."""

    name: str
    patient: str
    slide: str
    counts: dict[str, int]
    digest: str
    fault: str  # the template of an InputError

    @property
    def reason(self) -> str:
        return InputError(self.fault).worded(Option.in_words)


@dataclass(frozen=True)
class Survey:
    entries: list[Entry]
    classes: list[str]
    unit: str
    y_down: bool
    spacing: float  # the median of the images' own
    notes: list[str]
    input_names: dict[str, str]  # see `io.results.input_names`


def digest(cells: pd.DataFrame) -> str:
    """Hash all that a fit takes from an image's cells."""
    labels, names = pd.factorize(cells["cell_class"], sort=True)
    frame = cells.attrs.get("unit", UNKNOWN_UNIT), cells.attrs.get("y_down", True)
    text = repr([list(map(str, names)), *map(str, frame), cells.attrs.get("pixel_size")])
    parts = cells[["y", "x"]].to_numpy("<f8").tobytes(), labels.astype("<i8").tobytes()
    return hashlib.sha256(b"".join([*parts, text.encode()])).hexdigest()


def survey(
    source: Source,
    images: Iterable[Image],
    sheet: TableSource | None,
    spacing: float | None,
    *,
    max_classes: int,
    allow_unmatched: bool = False,
) -> Survey:
    """Look at each of a source's images once. `sheet` gives the images' patients and slides."""
    entries: list[Entry] = []
    spacings, units, y_down = [], {}, True
    for image in images:
        entries.append(_entry(image))
        if len(entries) > MAX_IMAGES:
            raise InputError(
                f"There are more than the limit of {MAX_IMAGES:,} images. Check that the right "
                f"column was read, or name it with {Option('image')}."
            )
        if image.cells is not None and not entries[-1].fault:
            units[str(image.cells.attrs.get("unit", UNKNOWN_UNIT))] = image.name
            y_down = bool(image.cells.attrs.get("y_down", True))
            points = image.cells.dropna(subset="cell_class")[["y", "x"]].to_numpy()
            spacings.append(spacing or choose_spacing(points))
    classes = sorted({name for entry in entries for name in entry.counts})
    require_some_image(entries)
    if absent := [name for name in source.recode if name not in source.recoded]:
        raise InputError(f"No cell has the class {listing(absent)}. There are {listing(classes)}.")
    _check_size(len(entries), classes, max_classes)
    if len(units) > 1:
        examples = "; ".join(f"{name!r}: {unit}" for unit, name in units.items())
        raise InputError(
            f"The images' units differ ({examples}), so they cannot share a spacing. "
            f"Convert pixels to µm with {Option('pixel_size')}."
        )
    notes = _reader_notes(source)
    if sheet is not None:
        notes += _apply_sheet(entries, sheet, allow_unmatched)
    notes += [*_assign_orphans(entries), *_twins(entries)]
    read = input_names({"files": [*source.files, *file_names(sheet)], "columns": source.columns})
    unit, median = next(iter(units)), float(np.median(spacings))
    return Survey(entries, classes, unit, y_down, median, notes, read)


def require_some_image(entries: list[Entry]) -> None:
    if all(entry.fault for entry in entries):
        reasons = " ".join(f"{entry.name}: {entry.fault}" for entry in entries[:2])
        raise InputError(f"None of the {len(entries):,} images can be fitted. {reasons}")


def _entry(image: Image) -> Entry:
    if image.cells is None:
        return Entry(image.name, image.patient, image.slide, {}, "", image.fault)
    counts = {str(name): int(n) for name, n in image.cells["cell_class"].value_counts().items()}
    fault = ""
    if (total := sum(counts.values())) < MIN_CELLS:
        fault = f"Only {total} cells have a class; an image needs {MIN_CELLS}."
    elif len(counts) == 1:
        fault = f"All cells are of one class, {listing(counts)}."
    elif np.ptp(image.cells.dropna(subset="cell_class")[["y", "x"]].to_numpy(), axis=0).min() == 0:
        fault = "The cells lie on one line."
    return Entry(image.name, image.patient, image.slide, counts, digest(image.cells), fault)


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
        notes.append(
            f"No patients are named, so each {unit} counts as one patient. If some share one, "
            "name the column of patients, or give a table of each image's patient."
        )
        for entry in entries:
            entry.patient = (entry.slide or entry.name) if entry.counts else ""
    return notes


def _apply_sheet(entries: list[Entry], sheet: TableSource, allow_unmatched: bool) -> list[str]:
    name, rows = _read_sheet(sheet)
    # A row may name a whole slide, and then holds for all its fields.
    by_name = {entry.name: [entry] for entry in entries}
    for entry in entries:
        if entry.slide and entry.name.startswith(f"{entry.slide} field "):
            by_name.setdefault(entry.slide, []).append(entry)
    names = pd.Series(list(by_name))
    places = match_ids(rows["image"], names)
    places = np.where(places < 0, match_ids(rows["image"].map(plain_name), names), places)
    rows["image"] = rows["image"].where(places < 0, names.to_numpy()[places])
    rows = rows.drop_duplicates()
    if (repeated := rows["image"].duplicated()).any():
        raise InputError(f"{name} has rows that disagree on {listing(rows['image'][repeated])}.")
    known = rows["image"].isin(by_name)
    if not known.any():
        raise InputError(
            f"No image of {name} ({listing(rows['image'], 3) or 'all are blank'}) is in the "
            f"cohort ({listing(by_name, 3)})."
        )
    listed = {entry.name for image in rows["image"][known] for entry in by_name[image]}
    images = pd.Series([entry.name for entry in entries if entry.counts])
    require_most_matched(
        np.where(images.isin(listed), 0, -1),
        images,
        rows["image"],
        what="images",
        table=name,
        advice="Give each image a row, under the name that it has here.",
        allow_unmatched=allow_unmatched,
    )
    for row in rows[known].to_dict("records"):
        for entry in by_name[row["image"]]:
            entry.patient = row.get("patient") or entry.patient
            entry.slide = row.get("slide") or entry.slide
    strays = rows["image"][~known]
    note = f"Images of {name} that are not in the cohort ({len(strays):,}): {listing(strays, 20)}."
    return [note] if len(strays) else []


def _read_sheet(sheet: TableSource) -> tuple[str, pd.DataFrame]:
    """Return a table's name, and its images with their patients or slides, blank if unknown."""
    wanted = [name for ranks in _SHEET_NAMES.values() for rank in ranks for name in rank]
    try:
        table = open_table(sheet, wanted=wanted)
        found = {
            role: guessed_column(table.columns, ranks, role) for role, ranks in _SHEET_NAMES.items()
        }
    except InputError as error:
        # The options that the reader offers would apply to the cells.
        mended = error.worded(lambda _: "a table of images that has no other")
        raise InputError(mended) from error
    columns = {role: name for role, name in found.items() if name}
    if "image" not in columns or len(columns) < 2:
        raise InputError(
            f"{table.name} needs a column named image, and one named patient or slide. "
            f"{columns_found(table.columns)}"
        )
    frame = table.load(columns.values())
    rows = pd.DataFrame({role: identifiers(frame[name]) for role, name in columns.items()})
    for role in columns:
        # Or else all the images of unknown patients would be pooled as one patient's.
        rows[role] = rows[role].mask(is_missing if role == "image" else is_unknown, "")
    return table.name, rows[rows["image"] != ""].copy()


def _twins(entries: list[Entry]) -> list[str]:
    uses = Counter(entry.digest for entry in entries if not entry.fault)
    twins = [entry.name for entry in entries if uses[entry.digest] > 1]
    return [f"Some images hold the very same cells as another: {listing(twins)}."] * bool(twins)
