"""What an outline for QuPath needs to know of the image, asked for beside its download."""

from typing import Any

import panel as pn
import xarray as xr

from terrazzo.apps.widgets.controls import Number, column, select
from terrazzo.apps.widgets.text import hint
from terrazzo.tissue.frame import lacking_for_pixels
from terrazzo.tissue.settings import Placement

_UNKNOWN = "Unknown"
_DIRECTIONS = {_UNKNOWN: None, "Yes": True, "No": False}


class ImageScale(pn.viewable.Viewer):
    """The form of a `Placement`. It serves only the export, so it leaves the result as it is."""

    def __init__(self) -> None:
        super().__init__()
        declared = Placement.declared()
        self.labels = labels = {name: setting.label for name, setting in declared.items()}
        sizes = "pixel_size", "magnification", "image_height"
        self.controls = {name: Number(labels[name], empty="unknown") for name in sizes}
        self.corner = [Number(f"{labels['origin']}, {axis}", empty="unknown") for axis in "xy"]
        self.direction = select(labels["y_down"], {it: it for it in _DIRECTIONS}, _UNKNOWN)
        self._input = ""
        self._asked: dict[str, list[Any]] = {
            "y_down": [self.direction],
            **{name: [number.entry] for name, number in self.controls.items()},
            "origin": [number.entry for number in self.corner],
        }
        self._helps = {name: hint(setting.help) for name, setting in declared.items()}
        about = hint(
            "The GeoJSON needs this, to land on the image. QuPath has the sizes in its Image tab."
        )
        parts = [part for name, own in self._asked.items() for part in (*own, self._helps[name])]
        self.layout = column(about, *parts, max_width=400, visible=False)

    def ask(self, result: xr.Dataset, *, outlined: bool) -> None:
        """Show the entries that a result needs. Other cells may be from another image."""
        lacking = lacking_for_pixels(result) if outlined else {}
        kept = lacking if result.attrs["input_hash"] == self._input else {}
        for name, entries in self._asked.items():
            for entry in entries:
                entry.visible = self._helps[name].pane.visible = name in lacking
                if name not in kept:
                    entry.value = _UNKNOWN if entry is self.direction else ""
        self._input, self.layout.visible = result.attrs["input_hash"], bool(lacking)

    def options(self) -> dict[str, Any]:
        """Those that are given. The export checks them, so that a bad one stops no other file."""
        corner = tuple(number.value for number in self.corner)
        values = {name: number.value for name, number in self.controls.items()} | {
            "origin": None if None in corner else corner,
            "y_down": _DIRECTIONS[self.direction.value],
        }
        return {name: value for name, value in values.items() if value is not None}

    def __panel__(self) -> pn.Column:
        return self.layout
