"""The controls that choose what to scan: an example, or a visitor's image, regions or cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import examples, scan
from terrazzo.apps.columns import ColumnForm
from terrazzo.apps.controls import FIELD, Edits, Number, checkbox, column, relist
from terrazzo.apps.keep import call
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source
from terrazzo.errors import InputError
from terrazzo.examples.counties import CREDIT
from terrazzo.io.images.read import as_image
from terrazzo.io.maps.neighbours import polygons_in
from terrazzo.io.maps.regions import USUAL_NAMES, read_regions
from terrazzo.io.tables.table import open_table
from terrazzo.run import Run
from terrazzo.scan.areas import region_scene
from terrazzo.scan.grids import image_frame, tissue_scene
from terrazzo.scan.settings import Settings

BIOPSY, COUNTIES, RING = "Cervix biopsy", "North Carolina", "Simulated ring"
IMAGE, REGIONS, CELLS = "Your image", "Your regions", "Your cells"
_SOURCES = [BIOPSY, COUNTIES, RING, IMAGE, REGIONS, CELLS]
_WANTED = {IMAGE: "an image", REGIONS: "a table", CELLS: "cells"}
_SAVED = "Saved result"
SLIDER: dict[str, Any] = FIELD | {"margin": (0, 18)}
_GUESS, _NONE = "(guess)", "(none)"


@dataclass(frozen=True)
class Data:
    kind: str  # "image", "regions", "cells", or "none" while there is nothing to scan
    content: Any
    code: str  # the Python that makes it
    note: str = ""
    columns: tuple[str, ...] = ()  # of regions


@dataclass(frozen=True)
class Choice:
    """What the controls held at one moment, so that another thread can use it."""

    start: Callable[..., Run]  # takes the scan's options
    preview: Callable[[], xr.Dataset]
    setup: str  # the Python that makes the data
    code: Callable[..., str]  # takes the scan's options, and writes the call
    nodules: bool = False


def _example(name: str) -> Data:
    if name == BIOPSY:
        code = "cells = tz.examples.cervix_biopsy()"
        return Data("cells", examples.cervix_biopsy(), code, examples.CERVIX_CREDIT)
    if name == COUNTIES:
        return _regions(scan.north_carolina(), "table = tz.scan.north_carolina()", CREDIT)
    counts = as_image(scan.simulate(shape="ring", inside=18, side=40).counts, "image")
    code = 'image = tz.scan.simulate(shape="ring", inside=18, side=40).counts'
    return Data("image", counts, code, "Poisson counts: 18 on a ring, and 10 elsewhere.")


def _regions(source: Source, code: str, note: str) -> Data:
    polygons = polygons_in(source)
    table = open_table(polygons.properties if polygons else source, wanted=USUAL_NAMES)
    return Data("regions", source, code, note, tuple(table.columns))


def _read(name: str, source: Source) -> Data:
    if name == REGIONS:
        return _regions(source, f"table = {source.name!r}", source.name)
    code = f"image = tz.scan.read_image({source.name!r})"
    return Data("image", scan.read_image(source), code, source.name)


class Inputs(pn.viewable.Viewer):
    """Calls `changed` whenever there is something else to scan, and `framed` for a new region."""

    def __init__(
        self, tasks: Tasks, changed: Callable[[], None], framed: Callable[[], None], image: Any
    ) -> None:
        super().__init__()
        self._tasks, self._changed, self._edits = tasks, changed, Edits()
        self._edges: Source | None = None
        self.source = mui.Select(label="Data", options=_SOURCES, **FIELD)
        self.cell_columns = ColumnForm(tasks, self._use_cells)
        self.choosers = {
            name: FileChooser(tasks, f"Upload {what}", partial(self._upload, name))
            for name, what in _WANTED.items()
        }
        self.neighbours = FileChooser(tasks, "Upload neighbours", self._use_edges)
        self._uploads = {
            IMAGE: column(
                self.choosers[IMAGE], hint("PNG, TIFF, DICOM, a zipped series or NIfTI.")
            ),
            REGIONS: column(
                self.choosers[REGIONS],
                self.neighbours,
                hint("Neighbours are an edge list, a GAL file or GeoJSON polygons."),
            ),
            CELLS: column(self.choosers[CELLS], self.cell_columns.fold),
        }
        self._note = hint()
        self.cell_class = mui.Select(label="Class", **FIELD)
        self.picture = mui.Select(label="Image", **FIELD)
        self.spacing = Number("Spacing")
        self.columns = {
            role: mui.Select(label=label, **FIELD)
            for role, label in (("cases", "Cases"), ("population", "Population"), ("region", "Ids"))
        }
        self.plane = mui.IntSlider(label="Slice", start=0, end=1, visible=False, **SLIDER)
        self.across = mui.IntRangeSlider(
            label="Region in x", start=0, end=1, value=(0, 1), **SLIDER
        )
        self.down = mui.IntRangeSlider(label="Region in y", start=0, end=1, value=(0, 1), **SLIDER)
        self.nodules, self.stack = (
            checkbox("Rank lung nodule candidates"),
            checkbox("Scan every slice"),
        )
        about = hint("The side of a square. Left empty, it suits the density of the cells.")
        self._own = {
            "cells": column(self.picture, self.cell_class, self.spacing, about),
            "regions": column(*self.columns.values()),
            "image": column(self.across, self.down, self.nodules, self.stack),
        }
        self._layout = column(self.source, *self._uploads.values(), self._note, *self._own.values())
        if image is None:
            self._fill(_example(BIOPSY))
        else:
            self.source.value = IMAGE
            self._fill(Data("image", as_image(image, "image"), "# image is the page's array."))
        self._show_uploads()
        self._edits.watch(self._choose_source, self.source)
        self._edits.watch(changed, self.cell_class, self.picture, self.spacing)
        self._edits.watch(changed, *self.columns.values())
        self._edits.watch(framed, self.across, self.down)

    def _show_uploads(self) -> None:
        for name, controls in self._uploads.items():
            controls.visible = name == self.source.value

    @property
    def invitation(self) -> str:
        """What the visitor should do while there is nothing to scan."""
        if self.source.value in _WANTED:
            return f"Upload {_WANTED[self.source.value]} to scan, and then press Run."
        return "Choose the data to scan, and then press Run."

    def set_aside(self, note: str) -> None:
        """Make way for a saved result, without calling `changed`."""
        with self._edits.muted():
            relist(self.source, [_SAVED, *_SOURCES], _SAVED)
        self._empty(note)

    def _empty(self, note: str = "") -> None:
        self._edges = None
        self.cell_columns.close()
        self._show_uploads()
        with self._edits.muted():
            self._fill(Data("none", None, "", note))

    def _choose_source(self) -> None:
        name = self.source.value
        with self._edits.muted():
            self.source.options = _SOURCES
        self._empty()
        self._changed()
        if name not in _WANTED:
            self._tasks.submit(
                "Reading the data", partial(_example, name), partial(self._use, name)
            )

    def _upload(self, name: str, source: Source) -> None:
        if name == CELLS:
            self.cell_columns.open(source)
        else:
            read = partial(_read, name, source)
            self._tasks.submit("Reading the data", read, partial(self._use, name))

    def _use_cells(self, name: str, cells: pd.DataFrame, code: str) -> None:
        self._use(CELLS, Data("cells", cells, code, name))

    def _use_edges(self, source: Source) -> None:
        self._edges = source
        if self.data.kind == "regions":
            self._changed()

    def _use(self, name: str, data: Data) -> None:
        if name != self.source.value:  # something else was chosen meanwhile
            return
        with self._edits.muted():
            self._fill(data)
        self._changed()

    def _fill(self, data: Data) -> None:
        self.data = data
        self._note.say(data.note)
        for kind, controls in self._own.items():
            controls.visible = kind == data.kind
        if data.kind == "cells":
            classes = sorted(data.content["cell_class"].dropna().unique())
            first = "inflammatory" if "inflammatory" in classes else next(iter(classes), None)
            self.cell_class.param.update(options=classes, value=first)
            names = list(data.content.get("image", pd.Series([""])).unique())
            self.picture.param.update(options=names, value=names[0], visible=len(names) > 1)
            self.spacing.value = None
        elif data.kind == "regions":
            for role, select in self.columns.items():
                options = [_GUESS, *[_NONE] * (role == "population"), *data.columns]
                select.param.update(options=options, value=_GUESS)
        elif data.kind == "image":
            for slider, side in zip((self.down, self.across), data.content.shape[-2:], strict=True):
                slider.param.update(end=side, value=(0, side))
            self.nodules.value = data.content.attrs.get("unit") == "HU"
        slices = self.slices
        self.stack.param.update(value=False, visible=slices > 1)
        self.plane.param.update(end=max(slices - 1, 1), value=slices // 2, visible=slices > 1)

    @property
    def slices(self) -> int:
        return int(self.data.content.sizes.get("slice", 1)) if self.data.kind == "image" else 1

    @property
    def window(self) -> tuple[int, int, int, int] | None:
        """The chosen part of an image, as top, bottom, left and right. None for the whole."""
        (top, bottom), (left, right) = map(int, self.down.value), map(int, self.across.value)
        if (
            self.data.kind != "image"
            or (bottom - top, right - left) == self.data.content.shape[-2:]
        ):
            return None
        return top, bottom, left, right

    def choice(self) -> Choice:
        if self.data.kind == "none":
            raise InputError(self.invitation)
        return {"cells": self._cells, "regions": self._map, "image": self._image}[self.data.kind]()

    def _cells(self) -> Choice:
        cells, code = self.data.content, self.data.code
        if self.picture.visible:
            cells = cells[cells["image"] == self.picture.value]
            code += f'\ncells = cells[cells["image"] == {self.picture.value!r}]'
        own = {"cell_class": self.cell_class.value, "spacing": self.spacing.value}
        return Choice(
            partial(scan.start_cells, cells, **own),
            lambda: tissue_scene(cells, own["cell_class"], own["spacing"], Settings()).frame,
            code,
            partial(call, "tz.scan.cells", "cells", **own),
        )

    def _map(self) -> Choice:
        table, edges = self.data.content, self._edges
        own: dict[str, Any] = {
            role: {_GUESS: None, _NONE: ""}.get(select.value, select.value)
            for role, select in self.columns.items()
        }
        chosen = own | {"x": None, "y": None}
        return Choice(
            partial(scan.start_regions, table, edges, **own),
            lambda: region_scene(read_regions(table, edges, chosen), Settings()).frame,
            self.data.code,
            partial(call, "tz.scan.regions", "table", *[repr(edges.name)] if edges else [], **own),
        )

    def _image(self) -> Choice:
        whole, code, nodules = self.data.content, self.data.code, self.nodules.value
        plane = min(self.plane.value, self.slices - 1)
        image = shown = whole.isel(slice=plane, missing_dims="ignore")
        if self.stack.value:
            image = whole
        elif whole.ndim == 3:
            code += f"\nimage = image[{plane}]"
        own: dict[str, Any] = {}
        arguments = ["image"]
        if self.window is not None:
            top, bottom, left, right = self.window
            if top == bottom or left == right:
                raise InputError("The region is empty. Widen it.")
            name = "within" if nodules else "mask"
            own[name] = np.zeros(shown.shape, bool)
            own[name][top:bottom, left:right] = True
            code = f"import numpy as np\n\n{code}\nregion = np.zeros({shown.shape}, bool)"
            code += f"\nregion[{top}:{bottom}, {left}:{right}] = True"
            arguments.append(f"{name}=region")
        return Choice(
            partial(scan.start_nodules if nodules else scan.start_image, image, **own),
            partial(image_frame, shown, None),
            code,
            partial(call, "tz.scan.nodules" if nodules else "tz.scan.image", *arguments),
            nodules,
        )

    def __panel__(self) -> pn.Column:
        return self._layout
