"""The folder in which a cohort keeps each fit, under a hash of its cells, settings and sampler."""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.cohort.measure import Record
from terrazzo.errors import InputError, Option
from terrazzo.io.files import DRAFT_PREFIX, Location, writing
from terrazzo.io.results import FITS, FITS_MARKER, is_store, load, packed

_SPACING_TOLERANCE = 1.25
_KEY_LENGTH = 16
_DRAFT_SECONDS = 60  # an older draft belongs to no run that is still going


def file_name(image: str) -> str:
    """A name that is safe on any file system. It may not be unique."""
    return re.sub(r"[^\w+-]+", "_", image)[-50:].strip("_-") or "image"


class Store:
    """Each fit is a result file and, written after it, the record that a rerun reads.

    A fit's `key` is a hash of its cells and settings. Fits with other keys, or by another
    `version` of the sampler, have other names, so a run replaces none that an earlier result uses.
    """

    def __init__(self, out: Location, version: str) -> None:
        self._folder, self._version = Path(out).expanduser() / FITS, version

    def settle_spacing(self, chosen: float, unit: str, digests: Collection[str]) -> float:
        """Keep the spacing of an earlier run on some of these images, while it suits.

        Otherwise one new image would refit them all.
        """
        ours = set(map(_short, digests))
        for run in self._runs():
            near = 1 / _SPACING_TOLERANCE < run["spacing"] / chosen < _SPACING_TOLERANCE
            if near and run["unit"] == unit and ours.intersection(run["images"]):
                return float(run["spacing"])
        return chosen

    def open(self, spacing: float | None, unit: str, digests: Collection[str]) -> None:
        """Claim the folder. `spacing` is one that the cohort chose for itself."""
        runs = self._runs()
        if spacing is not None:
            alike = [run for run in runs if (run["spacing"], run["unit"]) == (spacing, unit)]
            images = set(map(_short, digests)).union(*(run["images"] for run in alike))
            latest = {"spacing": spacing, "unit": unit, "images": sorted(images)}
            runs = [latest, *(run for run in runs if run not in alike)]
        for draft in list(self._folder.rglob(f"{DRAFT_PREFIX}*")):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
                    shutil.rmtree(draft)
        if runs != self._runs() or not is_store(self._folder.parent):
            with writing(self._folder / FITS_MARKER, overwrite=True) as draft:
                draft.write_text(json.dumps({"runs": runs}))

    def get(self, key: str) -> Record | None:
        """The record of a finished fit, if both it and its file are as they were written."""
        return _verified(self._folder, self._label(key))

    def why_missing(self, key: str, image: str, kind: str) -> str | None:
        """Why an earlier fit of an image does not count, or None if there was none."""
        labels = self._labels.get(_short(key), set())
        if self._label(key) in labels:
            return "damaged"
        if labels:
            return "from another version of the sampler"
        return "for other cells or settings" if _stem(image, kind) in self._stems else None

    def put(self, key: str, image: str, kind: str, content: bytes, record: Record) -> Record:
        label = self._label(key)
        path = self._folder / f"{_stem(image, kind)}-{label}.nc"
        with writing(path, overwrite=True) as draft:
            draft.write_bytes(content)
        record = record | {"fit_file": np.array(path.name)}
        checksum = np.array(_checksum(label, record, content))
        with writing(_record_path(self._folder, label), overwrite=True) as draft:
            np.savez_compressed(draft, checksum=checksum, **record)  # type: ignore[arg-type]
        return record

    def has_results(self, measure: str) -> bool:
        return any(self._folder.glob(f"measures/{measure}-*.nc"))

    def get_result(self, measure: str, identity: str) -> xr.Dataset | None:
        """A method's finished result on all the images, if its file is as it was written."""
        for path in self._folder.glob(f"measures/{measure}-{_short(identity)}-*.nc"):
            with suppress(OSError, InputError):
                if path.name == _result_name(measure, identity, path.read_bytes()):
                    return load(path)
        return None

    def put_result(self, measure: str, identity: str, result: xr.Dataset) -> None:
        content = packed(result)
        path = self._folder / "measures" / _result_name(measure, identity, content)
        with writing(path, overwrite=True) as draft:
            draft.write_bytes(content)

    def _label(self, key: str) -> str:
        return f"{_short(key)}_{self._version}"

    def _runs(self) -> list[dict[str, Any]]:
        """The spacings that earlier runs chose, and for which images, from the latest."""
        try:
            return [
                {"spacing": float(run["spacing"]), "unit": run["unit"], "images": [*run["images"]]}
                for run in json.loads((self._folder / FITS_MARKER).read_text())["runs"]
            ]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    @cached_property
    def _labels(self) -> dict[str, set[str]]:
        by_key: dict[str, set[str]] = {}
        for path in self._folder.glob("records/*.npz"):
            by_key.setdefault(_short(path.stem), set()).add(path.stem)
        return by_key

    @cached_property
    def _stems(self) -> set[str]:
        recorded = {label for labels in self._labels.values() for label in labels}
        parts = (path.stem.rpartition("-") for path in self._folder.glob("*.nc"))
        # A fit with no record was cut off. Only the labels of today's form are those of records.
        return {stem for stem, _, label in parts if label in recorded or "_" not in label}


def fit_path(out: Location, name: str) -> Path:
    """Where a fit's file is. One that is damaged, or is another fit's, is refused."""
    if not name:
        raise InputError(
            f"That fit was not saved: the image was skipped, or {Option('out')} was not given."
        )
    path = Path(out).expanduser() / FITS / Path(name).name
    label = path.stem.rpartition("-")[2]
    if _record_path(path.parent, label).exists() and not _verified(path.parent, label, path.name):
        raise InputError(f"{path} is missing or damaged. Run the cohort again to refit it.")
    return path


def _short(digest: str) -> str:
    return digest[:_KEY_LENGTH]


def _result_name(measure: str, identity: str, content: bytes) -> str:
    checksum = hashlib.sha256(identity.encode() + content).hexdigest()
    return f"{measure}-{_short(identity)}-{_short(checksum)}.nc"


def _stem(image: str, kind: str) -> str:
    return f"{file_name(image)}-{kind}"


def _record_path(folder: Path, label: str) -> Path:
    return folder / "records" / f"{label}.npz"


def _verified(folder: Path, label: str, name: str | None = None) -> Record | None:
    """A record, if its checksum holds. Images with equal cells share one: `name` picks a file."""
    try:
        with _record_path(folder, label).open("rb") as stream, np.load(stream) as saved:
            record = dict(saved)
        checksum = str(record.pop("checksum"))
        content = (folder / (name or Path(str(record["fit_file"])).name)).read_bytes()
    except Exception:  # damage to a zip file surfaces as nearly any error
        return None
    return record if checksum == _checksum(label, record, content) else None


def _checksum(label: str, record: Record, content: bytes) -> str:
    """Bind a record to its file and its label, so that neither can pass for another's."""
    total = hashlib.sha256(label.encode())
    for name, values in sorted(record.items()):
        total.update(repr((name, values.dtype.str, values.shape)).encode() + values.tobytes())
    total.update(content)
    return total.hexdigest()
