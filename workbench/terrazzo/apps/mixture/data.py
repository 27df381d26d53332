"""Choose a gene table and a sample sheet, and say how to read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import entries
from terrazzo.apps.widgets.controls import ENTRY, Fold, column
from terrazzo.apps.widgets.entries import GUESS, Companion, Entry
from terrazzo.apps.widgets.files import Files, WithFiles, by_name
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser
from terrazzo.io.expression.read import read_expression
from terrazzo.io.expression.settings import ExpressionSettings

_EXAMPLE = "Simulated: 400 genes of six classes in 20 conditions, with two noisy replicates."
_SLOT = "table"
_SHEET = "Upload a sample sheet"
_SCALES = {"Shape, for counts": GUESS, "Shape alone": True, "Shape and level": False}
_COUNTS = {"Work it out": GUESS, "Yes: normalise and log": True, "No: use as they are": False}
_HEADERS = {"Work it out": GUESS, "Names the samples": True, "Is a gene": False}
_DUPLICATES = {
    "Stop and name them": "refuse",
    "Average": "mean",
    "Add up": "sum",
    "Keep apart": "separate",
}


@dataclass(frozen=True, eq=False)
class Genes(WithFiles):
    """The page's input. `data` is None while a saved result is shown."""

    data: xr.DataArray | None
    code: str = "data = ...  # the profiles that this page was given"
    about: str = ""

    def has_data_of(self, other: "Genes") -> bool:
        if self.data is None or other.data is None:
            return self.data is other.data
        return self.data.identical(other.data)

    def is_from(self, other: "Genes") -> bool:
        """Whether both are of one uploaded table, however it is read."""
        return _SLOT in self.files and self.files[_SLOT].is_from(other.files.get(_SLOT))


def example() -> Genes:
    data = mixture.simulate(replicates=2).data
    return Genes(data, "data = tz.mixture.simulate(replicates=2).data", _EXAMPLE)


def _read(old: Genes, files: Files) -> Genes:
    data = read_expression(files.source, **files.options)
    code = call("tz.read_expression", files.code, **by_name(files.options))
    return replace(old.using(_SLOT, files), data=data, code=f"data = {code}", about=files.name)


class _Names(Entry):
    """Several names, with commas between them."""

    def __init__(self, name: str, label: str, example: str) -> None:
        super().__init__(name, label, mui.TextInput(label=label, placeholder=example, **ENTRY))

    def changed(self, files: Files, value: Any) -> Files:
        names = [part.strip() for part in value.split(",") if part.strip()]
        return files.given(**{self.name: names or None})

    def _fill(self, files: Files) -> None:
        self.widget.value = ", ".join(files.options.get(self.name, ()))


def _entry(kind: Callable[..., Entry], name: str, *details: Any) -> Entry:
    return kind(name, ExpressionSettings.declared()[name].label, *details)


class DataControls(pn.viewable.Viewer):
    """Every control here is drawn from the record, and a change of one is an edit of it."""

    def __init__(self, tasks: Tasks, record: Record[Genes]) -> None:
        super().__init__()
        self._tasks, self._about = tasks, hint()
        self._folds: list[Fold] = []
        self.slot = Slot(record, _SLOT, form=self._form, adopt=_read)
        self._folds[-1].open()  # of a file that waits: one of these controls settles it
        self.table = FileChooser(tasks, "Upload a gene table", self.slot.take)
        self.samples = FileChooser(tasks, _SHEET, partial(self.slot.attach, "samples"))
        record.draw(lambda now: self._about.say(now.about))

    def _form(self, add: Add) -> list[Any]:
        sheet = Companion(
            "samples", _SHEET, self._tasks, button_here=False, ousts=("condition", "sample")
        )
        usual = (
            sheet,
            _entry(entries.choice, "scale", _SCALES),
            _entry(entries.number, "top", "all"),
        )
        rare = (
            _entry(_Names, "condition", "strain, minute"),
            _entry(_Names, "ignore", "wt_3, ko_1"),
            entries.tick("allow_unmatched", entries.UNMATCHED),
            _entry(entries.tick, "replicates", ExpressionSettings.replicates),
            _entry(entries.choice, "duplicates", _DUPLICATES),
            _entry(entries.choice, "counts", _COUNTS),
            _entry(entries.number, "min_count", f"{ExpressionSettings.min_count:g}"),
            _entry(entries.choice, "header", _HEADERS),
            *(_entry(entries.words, name) for name in ("gene", "sample", "value")),
            entries.decimal_mark(),
            entries.words("sheet", "Workbook sheet", opens=True),
            _entry(entries.words, "layer"),
        )
        self._folds.append(Fold("How to read the files", *map(add, rare)))
        return [*map(add, usual), self._folds[-1]]

    def __panel__(self) -> pn.Column:
        return column(self.table, self.samples, self.slot.waiting, self._about, self.slot.form)
