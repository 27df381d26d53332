"""A folder of printed figures. Its table of captions says which files are Terrazzo's."""

import re
from pathlib import Path
from typing import Literal

Format = Literal["pdf", "svg", "png"]
FIGURES, CAPTIONS = "figures", "captions.csv"
_ROW = re.compile(r"^(\d+[a-z0-9-]*\.(?:pdf|svg|png)),", re.MULTILINE)


def listed_figures(folder: Path) -> list[str]:
    """The figures that were last written to a folder."""
    path = folder / CAPTIONS
    return _ROW.findall(path.read_text("utf-8", "replace")) if path.is_file() else []
