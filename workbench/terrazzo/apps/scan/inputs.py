"""The controls that choose what to scan: an example, or a visitor's image, map or cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as mui

from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.scan import choice, districts
from terrazzo.apps.scan.choice import CELLS, IMAGE, REGIONS, SAVED, WANTED, Choice
from terrazzo.apps.widgets import columns, entries
from terrazzo.apps.widgets.controls import ENTRY, Number, checkbox, column, offer
from terrazzo.apps.widgets.merges import ClassEditor
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser

SLIDER: dict[str, Any] = ENTRY | {"margin": (0, 18)}
_SOURCES = [choice.BIOPSY, choice.COUNTIES, choice.RING, *WANTED]


def _image_form(add: Add) -> list[Any]:
    return [
        add(entries.words("channel", "Channel")),
        add(entries.words("series", "Series")),
        hint("For a file with several channels, or several series or acquisitions: which, from 0."),
    ]


class Inputs(pn.viewable.Viewer):
    def __init__(self, tasks: Tasks, record: Record[Choice]) -> None:
        super().__init__()
        self.source = mui.Select(label="Data", options=_SOURCES, **ENTRY)
        self.slots = {
            IMAGE: Slot(
                record,
                IMAGE,
                form=_image_form,
                adopt=choice.with_image_file,
                title="Channel and series",
            ),
            REGIONS: Slot(
                record,
                REGIONS,
                form=partial(districts.map_form, tasks),
                inspect=districts.with_map_columns,
                adopt=choice.with_map,
            ),
            CELLS: Slot(
                record,
                CELLS,
                form=partial(columns.cell_form, tasks),
                inspect=columns.with_columns,
                adopt=choice.with_cell_file,
                title=columns.TITLE,
            ),
        }
        self.choosers = {
            name: FileChooser(tasks, f"Upload {what}", self.slots[name].take)
            for name, what in WANTED.items()
        }
        attach = partial(self.slots[REGIONS].attach, "edges")
        self.neighbours = FileChooser(tasks, districts.NEIGHBOURS, attach)
        self._uploads = {
            IMAGE: column(
                self.choosers[IMAGE], hint("PNG, TIFF, DICOM, a zipped series or NIfTI.")
            ),
            REGIONS: column(
                self.choosers[REGIONS],
                self.neighbours,
                hint("Neighbours are an edge list, a GAL file or GeoJSON polygons."),
            ),
            CELLS: column(self.choosers[CELLS]),
        }
        self._note = hint()
        self.cell_class = mui.Select(label="Class", **ENTRY)
        self.picture = mui.Select(label="Image", **ENTRY)
        self.spacing = Number("Spacing")
        self.plane = mui.IntSlider(label="Slice", start=0, end=1, visible=False, **SLIDER)
        self.across, self.down = (
            mui.IntRangeSlider(label=f"Region in {axis}", start=0, end=1, value=(0, 1), **SLIDER)
            for axis in "xy"
        )
        self.nodules = checkbox("Rank lung nodule candidates")
        self.stack = checkbox("Scan every slice")
        about = hint("The side of a square. Left empty, it suits the density of the cells.")
        self.editor = ClassEditor(
            lambda change: record.edit(lambda old: choice.with_change(old, change))
        )
        self._own = {
            "cells": column(self.picture, self.cell_class, self.spacing, about, self.editor.layout),
            "image": column(self.across, self.down, self.nodules, self.stack),
        }
        self._layout = column(
            self.source,
            *self._uploads.values(),
            *(slot.waiting for slot in self.slots.values()),
            self._note,
            *(slot.form for slot in self.slots.values()),
            *self._own.values(),
        )

        def bind(edit: Callable[..., Choice], name: str, control: Any, cast: Any = None) -> None:
            record.bind(control, lambda old, new: edit(old, **{name: cast(new) if cast else new}))

        record.bind(self.source, lambda _, source: choice.with_source(source))
        bind(choice.with_cells, "image", self.picture)
        bind(choice.with_cells, "cell_class", self.cell_class)
        bind(choice.with_cells, "spacing", self.spacing)
        bind(choice.with_part, "plane", self.plane, int)
        bind(choice.with_part, "across", self.across, _span)
        bind(choice.with_part, "down", self.down, _span)
        bind(choice.with_part, "nodules", self.nodules)
        bind(choice.with_part, "stack", self.stack)
        record.draw(self._draw)

    def _draw(self, now: Choice) -> None:
        offer(self.source, [SAVED] * (now.source == SAVED) + _SOURCES, now.source)
        self._note.say(now.note)
        for name, controls in self._uploads.items():
            controls.visible = name == now.source
        for kind, controls in self._own.items():
            controls.visible = kind == now.kind
        offer(self.cell_class, list(now.classes), now.cell_class)
        self.editor.show(now.counts, now.merges)
        offer(self.picture, list(now.images), now.image)
        self.picture.visible, self.spacing.value = bool(now.images), now.spacing
        if now.kind == "image":
            self.down.param.update(end=now.content.shape[-2], value=now.down)
            self.across.param.update(end=now.content.shape[-1], value=now.across)
        self.nodules.value = now.nodules
        self.stack.param.update(value=now.stack, visible=now.slices > 1)
        self.plane.param.update(end=max(now.slices - 1, 1), value=now.plane, visible=now.slices > 1)

    def __panel__(self) -> pn.Column:
        return self._layout


def _span(ends: tuple[float, float]) -> tuple[int, int]:
    return int(ends[0]), int(ends[1])
