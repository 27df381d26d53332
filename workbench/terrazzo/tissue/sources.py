"""The images of a cohort, one at a time: from a table, a file, a folder or a list of files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing, require_count
from terrazzo.io.cells.check import check_cells, refuse_missing_codes
from terrazzo.io.cells.classes import renamed_classes
from terrazzo.io.cells.formats import PLAIN
from terrazzo.io.cells.groups import cell_groups
from terrazzo.io.cells.images import ImageFinder, other_columns
from terrazzo.io.cells.read import read_cells
from terrazzo.io.cells.roles import chosen_names
from terrazzo.io.cells.settings import CellSettings
from terrazzo.io.cells.spare import may_name_regions
from terrazzo.io.content import Upload, file_names
from terrazzo.io.results import is_store
from terrazzo.io.tables.spatial_data import is_spatial_data
from terrazzo.io.tables.table import TableSource
from terrazzo.tissue.fields import MAX_FIELDS, sample_fields
from terrazzo.tissue.images import Image as Image
from terrazzo.tissue.within import Regions

CohortSource = TableSource | Sequence[str | PathLike[str] | Upload]

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".json", ".geojson", ".h5ad")
_MAX_FILES = 20_000
_READY = {"x", "y", "cell_class", "image"}  # a DataFrame with these columns needs no reading


class _Table(NamedTuple):
    cells: pd.DataFrame
    checked: bool  # If not, each image is, so that one bad coordinate costs only its own image.


@dataclass
class Source:
    """Can be gone through more than once. It holds one file in memory at a time."""

    given: CohortSource
    reading: Mapping[str, Any] = field(default_factory=dict)
    recode: Mapping[str, str | None] = field(default_factory=dict)
    slide: str | None = None
    exclude: Sequence[object] = ()  # tables that may lie in the folder, but hold no cells
    fields: Mapping[str, Any] | None = None  # options of `sample_fields`, if images are slides
    within: Regions | None = None
    notes: Counter[str] = field(default_factory=Counter, init=False)
    classes_met: set[str] = field(default_factory=set, init=False)  # by their names before `recode`
    columns: dict[str, list[str]] = field(default_factory=dict, init=False)  # met, for each role

    def __post_init__(self) -> None:
        if unknown := [name for name in self.reading if name not in CellSettings.declared()]:
            raise InputError(f"read_cells has no option {listing(unknown)}.")
        given, self._files, self._table = self.given, {}, _Table(pd.DataFrame(), False)
        self._images: list[Image] = []  # the table's, once it has been gone through
        if is_spatial_data(given):
            self._table = self._read(cast(TableSource, given))
        elif isinstance(given, str | PathLike) and Path(given).expanduser().is_dir():
            folder = Path(given).expanduser()
            others = {
                Path(path).expanduser().resolve()
                for path in (*self.exclude, self.reading.get("labels"))
                if isinstance(path, str | PathLike)
            }
            files = [file for file in folder_files(folder) if file.resolve() not in others]
            self._files = _by_name([file.relative_to(folder).as_posix() for file in files], files)
        elif isinstance(given, str | Upload) or not isinstance(given, Sequence):
            self._table = self._read(given)
        else:
            self._files = _by_name(_short_names(given), given)
        if self.within:
            inner = self._table.cells.get("image", pd.Series(["image"])).unique()
            self.within.expect(list(self._files or map(str, inner)))

    def __iter__(self) -> Iterator[Image]:
        if self._images:
            yield from self._images
        elif not self._files:
            images = []
            for image in self._split(self._table, "", 0):
                images.append(image)
                yield image
            self._images = images
        first_row = 0
        for name, file in self._files.items():
            try:
                table = self._read(file)
            except InputError as error:
                yield Image(name, fault=error.template)
            else:
                yield from self._split(table, name, first_row)
                first_row += len(table.cells)

    @property
    def files(self) -> list[str]:
        if self._files:
            return file_names(*self._files.values(), self.reading.get("labels"))
        return list(self._table.cells.attrs.get("files", ()))

    def _read(self, source: TableSource) -> _Table:
        keep = chosen_names(self.within.column if self.within else None)
        if isinstance(source, pd.DataFrame) and not self.reading and {*_READY, *keep} <= {*source}:
            table, checked = _with_groups(source, keep), False
            with suppress(InputError):
                table, checked = check_cells(table), True
        else:
            table, checked = self._read_keeping(source, keep), True
        self.notes.update(table.attrs.get("notes", ()))
        columns = dict(table.attrs.get("columns", {}))
        if self.slide:
            table["slide"], columns["slide"] = self._slides(source), self.slide
        for role, names in columns.items():
            met = [*self.columns.get(role, ()), *chosen_names(names)]
            self.columns[role] = list(dict.fromkeys(met))
        return _Table(table, checked)

    def _read_keeping(self, source: TableSource, keep: Sequence[str]) -> pd.DataFrame:
        try:
            return read_cells(source, **self.reading, keep=keep or None)
        except InputError as error:
            raise error.renamed(keep="within") from error

    def _slides(self, source: TableSource) -> pd.Series | str:
        """The reader knows no slides, so it takes their column for the patients'."""
        options: dict[str, Any] = {**self.reading, "patient": self.slide}
        try:
            return read_cells(source, **options).get("patient", "")
        except InputError as error:
            raise error.renamed(patient="slide") from error

    def _split(self, read: _Table, file: str, first_row: int) -> Iterator[Image]:
        table, checked = read
        rows: Mapping[Any, Any] = (
            table.groupby("image").indices if "image" in table else {"image": np.arange(len(table))}
        )
        for inner in sorted(rows, key=str):
            part, places = (
                table.take(rows[inner]) if len(rows) > 1 else table,
                first_row + rows[inner],
            )
            name = file if file and len(rows) == 1 else f"{file}/{inner}".removeprefix("/")
            patient, slide = (_only(part, column, name) for column in ("patient", "slide"))
            try:
                if checked:
                    refuse_missing_codes(part["x"].to_numpy(), part["y"].to_numpy())
                cells = self._recode(part if checked else check_cells(part))
            except InputError as error:
                yield Image(name, None, error.template, patient, slide, places, part)
            else:
                yield from self._sample(
                    self._placed(Image(name, cells, "", patient, slide, places))
                )

    def _placed(self, image: Image) -> Image:
        """An image whose regions cannot be told still serves the methods that need none."""
        if self.within is None or image.cells is None:
            return image
        try:
            regions = self.within.of(image.cells, image.name)
            if regions.isna().all():
                raise InputError("None of its cells lies in a region.")
        except InputError as error:
            cells = image.cells.drop(columns="within", errors="ignore")
            return replace(image, cells=cells, region_fault=error.template)
        return replace(image, cells=image.cells.assign(within=regions.array))

    def _sample(self, image: Image) -> Iterator[Image]:
        if self.fields is None or image.cells is None:
            yield image
            return
        try:
            placed = image.cells.assign(image=image.name, input_row=image.rows)
            sampled = sample_fields(placed, **self.fields)
        except InputError as error:
            yield Image(image.name, None, error.template, image.patient, image.name)
            return
        self.notes.update(sampled.attrs["notes"][len(image.cells.attrs.get("notes", ())) :])
        for name, cells in sampled.groupby("image"):
            rows = cells.pop("input_row").to_numpy()
            yield Image(
                str(name), cells, "", image.patient, image.name, rows, None, image.region_fault
            )

    def _recode(self, cells: pd.DataFrame) -> pd.DataFrame:
        met = set(cells["cell_class"].dropna().unique()) if self.recode else set()
        self.classes_met |= met
        return cells if met.isdisjoint(self.recode) else renamed_classes(cells, self.recode)


def field_options(settings: Mapping[str, Any]) -> dict[str, Any] | None:
    """Pick the options of `sample_fields` from a cohort's settings."""
    if settings["fields"] is None:
        return None
    require_count("fields", settings["fields"], 1, MAX_FIELDS)
    return {"count": settings["fields"], "side": settings["field_side"], "seed": settings["seed"]}


def folder_files(folder: Path) -> list[Path]:
    """The tables in a folder and below it, except hidden files and a cohort's own output."""
    files: list[Path] = []
    for path in sorted(folder.iterdir()):
        # Excel's lock files begin with ~$, and inForm's summaries hold totals, not cells.
        if path.name.startswith((".", "~$")) or path.name.endswith("_seg_data_summary.txt"):
            continue
        if path.is_dir() and not (path.is_symlink() or is_store(path)):
            files += folder_files(path)
        elif not path.is_dir() and plain_name(path.name) != path.name:
            files.append(path)
        if len(files) > _MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {_MAX_FILES:,} tables.")
    return files


def plain_name(name: str) -> str:
    """Take a table's suffix off its name."""
    for suffix in (*_SUFFIXES, *(suffix + ".gz" for suffix in _SUFFIXES)):
        if name.lower().endswith(suffix):
            return name[: -len(suffix)]
    return name


def _short_names(files: Sequence[Any]) -> list[str]:
    """Name listed files by as few of their last folders as tell them apart."""
    if not all(isinstance(file, str | PathLike | Upload) for file in files):
        raise InputError("A list must hold files. Join tables into one, with an image column.")
    parts = [(file.name,) if isinstance(file, Upload) else Path(file).parts for file in files]
    depth = next(n for n in range(1, 999) if len({path[-n:] for path in parts}) == len(set(parts)))
    return ["/".join(path[-depth:]) for path in parts]


def _by_name(names: list[str], files: Sequence[Any]) -> dict[str, Any]:
    if not names:
        raise InputError(f"There is no table of cells: no file ends in {', '.join(_SUFFIXES)}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Each file needs a name of its own, but {listing(repeated)} recurs.")
    uses = Counter(map(plain_name, names))
    short = [plain_name(name) if uses[plain_name(name)] == 1 else name for name in names]
    return dict(zip(short, files, strict=True))


def _with_groups(cells: pd.DataFrame, keep: Sequence[str]) -> pd.DataFrame:
    if cells.empty:
        raise InputError("The table has no cells.")
    found = {role: [role] if role in cells else [] for role in ("image", "patient", "cell_id")}
    frame = other_columns(cells, [role for role, names in found.items() if names])
    # A cell with no usable position is refused later, with its image alone.
    located = (
        cells[["x", "y"]]
        .apply(pd.to_numeric, errors="coerce")
        .assign(cell_class=cells["cell_class"].array)
    )
    usable = (located[["x", "y"]].abs() < 1e100).all(axis=1).to_numpy()
    regions = list(filter(may_name_regions, [*keep, *cells.attrs.get("kept", ())]))
    located, judged = (located, frame) if usable.all() else (located[usable], frame[usable])
    finder = ImageFinder(located, judged, PLAIN, found["patient"], found["cell_id"], regions)
    found["image"] = finder.complete(found["image"]) if usable.any() else found["image"]
    notes = [*cells.attrs.get("notes", ()), *finder.notes]
    del located, judged, finder  # each holds a copy of the table
    groups = cell_groups(frame, found, by_patient=True)[0]
    kept = [
        name for name in dict.fromkeys(["x", "y", "cell_class", "slide", *keep]) if name in cells
    ]
    table = cells[kept].assign(**{role: values.array for role, values in groups.items()})
    table.attrs = {**cells.attrs, "notes": notes}
    return table


def _only(cells: pd.DataFrame, column: str, image: str) -> str:
    values = list(pd.factorize(cells[column].to_numpy())[1]) if column in cells else []
    if len(values) > 1:
        raise InputError(
            f"The image {image!r} has cells of several {column}s ({listing(values)}). "
            f"Name the columns that tell the images apart with {Option('image')}."
        )
    return str(values[0]) if len(values) else ""
