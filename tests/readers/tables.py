"""Small tables, and ways to write them."""

import io
import json
from collections.abc import Mapping, Sequence

import pandas as pd
from openpyxl import Workbook

from terrazzo.io.content import Upload

Rows = Sequence[Sequence[object]]


def text(content: str, encoding: str = "utf-8") -> Upload:
    return Upload("cells.csv", content.encode(encoding))


def document(content: object) -> Upload:
    return Upload("cells.json", json.dumps(content).encode())


def workbook(sheets: Mapping[str, Rows]) -> Upload:
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(buffer := io.BytesIO())
    return Upload("cells.xlsx", buffer.getvalue())


def classes(cells: pd.DataFrame) -> list[str]:
    """Return each cell's class, empty where it has none."""
    return cells["cell_class"].fillna("").tolist()


def notes(table: pd.DataFrame) -> str:
    return " ".join(table.attrs["notes"])
