"""The folder in which a cohort keeps each fit, under a hash of its cells and settings."""

import json
import re
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from terrazzo.cohort.records import Record
from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing

FITS = "images"
_MARKER = "cohort.json"
_SPACING_TOLERANCE = 1.25


def is_store(folder: Path) -> bool:
    return (folder / FITS / _MARKER).is_file()


def file_name(image: str) -> str:
    """A name that is safe on any file system. It may not be unique."""
    return re.sub(r"[^\w+-]+", "_", image)[-50:].strip("_-") or "image"


class Store:
    """Each fit is a Potts result file and, written after it, the record that a rerun reads."""

    def __init__(self, out: Location) -> None:
        self._folder = Path(out).expanduser() / FITS

    def settle_spacing(self, chosen: float, unit: str) -> float:
        """Keep an earlier run's spacing while it suits, or one new image would refit them all."""
        try:
            earlier = json.loads((self._folder / _MARKER).read_text())
            spacing = float(earlier["spacing"])
            near = 1 / _SPACING_TOLERANCE < spacing / chosen < _SPACING_TOLERANCE
            return spacing if near and earlier["unit"] == unit else chosen
        except (OSError, ValueError, KeyError, TypeError):
            return chosen

    def open(self, spacing: float | None, unit: str) -> None:
        """Claim the folder. `spacing` is one that the cohort chose for itself."""
        if spacing is not None or not is_store(self._folder.parent):
            with writing(self._folder / _MARKER, overwrite=True) as draft:
                draft.write_text(json.dumps({"spacing": spacing, "unit": unit}))

    def get(self, key: str) -> Record | None:
        """The record of a finished fit. A missing or damaged one is simply fitted again."""
        try:
            with self._record(key).open("rb") as stream, np.load(stream) as saved:
                record = dict(saved)
            whole = (self._folder / str(record["fit_file"])).stat().st_size == record["bytes"]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return None
        return record if whole else None

    def put(self, key: str, image: str, content: bytes, record: Record) -> Record:
        kind = "aoi" if "aoi_map" in record else "whole"
        path = self._folder / f"{file_name(image)}-{kind}-{key[:12]}.nc"
        with writing(path, overwrite=True) as draft:
            draft.write_bytes(content)
        record = record | {"fit_file": np.array(path.name), "bytes": np.array(len(content))}
        with writing(self._record(key), overwrite=True) as draft:
            np.savez_compressed(draft, **record)  # type: ignore[arg-type]
        return record

    def _record(self, key: str) -> Path:
        return self._folder / "records" / f"{key[:32]}.npz"


def fit_path(out: Location, name: str) -> Path:
    if not name:
        raise InputError("That fit was not saved: the image was skipped, or out= was not given.")
    return Path(out).expanduser() / FITS / Path(name).name
