"""Choose a gene table and a sample sheet, and say how to read them."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.controls import FIELD, Edits, Fold, Number, button, checkbox, column
from terrazzo.apps.keep import call
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source
from terrazzo.io.expression.read import read_expression

_EXAMPLE = "Simulated: 400 genes of six classes in 20 conditions, with two noisy replicates."
_LISTS = "condition", "ignore"


class DataControls(pn.viewable.Viewer):
    """`data` is None while files are being read, or if they could not be."""

    def __init__(
        self, tasks: Tasks, data: xr.DataArray | None, on_change: Callable[[], None]
    ) -> None:
        super().__init__()
        self._tasks, self._on_change = tasks, on_change
        self._files: dict[str, Source] = {}
        self.data: xr.DataArray | None = data
        self.code = "data = ...  # the profiles that this page was given"
        self._about = hint()
        if data is None:
            self.data, self.code = (
                mixture.simulate(replicates=2).data,
                "data = tz.mixture.simulate(replicates=2).data",
            )
            self._about.say(_EXAMPLE)
        self.table = FileChooser(tasks, "Upload a gene table", partial(self._choose, "table"))
        self.samples = FileChooser(tasks, "Upload a sample sheet", partial(self._choose, "samples"))
        self._forget = button(
            "Do without the sample sheet", self._drop_sheet, variant="text", visible=False
        )
        duplicates = {
            "Stop and name them": "refuse",
            "Average": "mean",
            "Add up": "sum",
            "Keep apart": "separate",
        }
        counts = {"Work it out": "", "Yes: normalise and log": "yes", "No: use as they are": "no"}
        self.options = {
            "scale": checkbox("Scale each gene"),
            "top": Number("Most responsive genes", empty="all"),
            "condition": mui.TextInput(
                label="Condition columns", placeholder="strain, minute", **FIELD
            ),
            "ignore": mui.TextInput(
                label="Samples to leave out", placeholder="wt_3, ko_1", **FIELD
            ),
            "replicates": checkbox("Find replicates in names", True),
            "duplicates": mui.Select(
                label="Duplicate ids", options=duplicates, value="refuse", **FIELD
            ),
            "counts": mui.Select(label="Raw counts", options=counts, value="", **FIELD),
            "min_count": mui.FloatInput(label="Least count", value=5.0, start=0, **FIELD),
            "gene": mui.TextInput(label="Gene column", **FIELD),
            "sample": mui.TextInput(label="Sample column", **FIELD),
            "value": mui.TextInput(label="Value column", **FIELD),
            "decimal": mui.TextInput(label="Decimal mark", **FIELD),
            "sheet": mui.TextInput(label="Workbook sheet", **FIELD),
            "layer": mui.TextInput(label="AnnData layer", **FIELD),
        }
        self._blank = {name: widget.value for name, widget in self.options.items()}
        self._edits = Edits()
        self._edits.watch(self._read, *self.options.values())
        scale, top, *rest = self.options.values()
        self._reading = column(scale, top, Fold("How to read the files", *rest), visible=False)

    @property
    def labels(self) -> dict[str, str]:
        """What the page calls each option of `read_expression`."""
        named = {name: widget.label for name, widget in self.options.items()}
        return named | {"samples": "Upload a sample sheet"}

    def set_aside(self, about: str) -> None:
        """Forget the data and the files, without calling `on_change`."""
        self.data, self._files = None, {}
        self._forget.visible = self._reading.visible = False
        self._about.say(about)
        with self._edits.muted():
            for name, widget in self.options.items():
                widget.value = self._blank[name]

    def _choose(self, role: str, source: Source) -> None:
        if role == "table" and role in self._files:
            with self._edits.muted():  # names of columns belong to one file
                for name in ("gene", "value", "ignore", "decimal", "sheet", "layer"):
                    self.options[name].value = ""
        self._files[role] = source
        self._read()

    def _drop_sheet(self) -> None:
        self._files.pop("samples", None)
        with self._edits.muted():
            self.options["condition"].value = ""
        self._read()

    def _chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        given = {name: widget.value for name, widget in self.options.items()}
        given |= {
            name: [part.strip() for part in given[name].split(",") if part.strip()]
            for name in _LISTS
        }
        given["counts"] = {"yes": True, "no": False}.get(given["counts"])
        usual = signature(read_expression).parameters
        return {
            name: value
            for name, value in given.items()
            if value not in ("", [], None, usual[name].default)
        }

    def _read(self) -> None:
        table, samples = self._files.get("table"), self._files.get("samples")
        self._about.say(" with ".join(source.name for source in (table, samples) if source))
        self._forget.visible, self._reading.visible = samples is not None, table is not None
        self.data = None
        self._on_change()
        if table is None:
            return
        options = self._chosen()
        code = call(
            "tz.read_expression", repr(table.name), samples=samples and samples.name, **options
        )

        def adopt(data: xr.DataArray) -> None:
            self.data, self.code = data, f"data = {code}"
            self._on_change()

        self._tasks.submit(
            "Reading the table", partial(read_expression, table, samples=samples, **options), adopt
        )

    def __panel__(self) -> pn.Column:
        return column(self.table, self.samples, self._about, self._forget, self._reading)
