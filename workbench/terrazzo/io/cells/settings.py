"""The options of `read_cells`, as the command and the pages offer them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from terrazzo.settings import Declared, setting

READING = "Reading the file"
reading_setting = partial(setting, section=READING)


@dataclass(frozen=True)
class TableSettings(Declared):
    """What any table may leave open."""

    decimal: str | None = reading_setting(
        None, "The decimal mark, where the numbers leave it open.", label="Decimal mark"
    )
    sheet: str | None = reading_setting(None, "The sheet of a workbook, where several could fit.")
    allow_unmatched: bool = reading_setting(
        False,
        "Go on although over half find no match in a join.",
        label="Allow a poor match of ids",
    )


@dataclass(frozen=True)
class CellSettings(TableSettings):
    x: str | None = reading_setting(None, "The column of x.", label="x")
    y: str | None = reading_setting(None, "The column of y.", label="y")
    cell_class: str | None = reading_setting(None, "The column of classes.", label="Class")
    image: list[str] | None = reading_setting(
        None, 'The column of images, or several to join. "" means that there is no other.'
    )
    patient: str | None = reading_setting(None, 'The column of patients; "" for none.')
    cell_id: str | None = reading_setting(None, "The column of cell ids.")
    pixel_size: float | None = reading_setting(
        None,
        "Microns a pixel, to convert positions that are not in µm.",
        label="µm a pixel",
        positive=True,
    )
    y_down: bool | None = reading_setting(
        None, "Whether y grows downwards, as in an image.", label="y grows downwards"
    )
    labels: Path | None = reading_setting(
        None, "A second table with the classes, joined by id.", label="Upload a table of classes"
    )
    label_id: str | None = reading_setting(
        None, "The column of ids in that table.", label="That table’s id"
    )
    markers: list[str] | None = reading_setting(
        None, "Positive/negative columns to make classes from.", label="Marker columns"
    )
    negative: str | None = reading_setting(
        None, "The class of cells with no positive marker.", label="Class of cells with no marker"
    )
