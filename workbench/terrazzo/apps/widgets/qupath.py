"""What an outline for QuPath needs to know of the image, asked for beside its download."""

from typing import Any

import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo.apps.widgets.controls import FIELD, Number, column
from terrazzo.apps.widgets.text import hint
from terrazzo.tissue.frame import lacking_for_pixels

LABELS = {
    "pixel_size": "µm a pixel",
    "magnification": "Slide's magnification",
    "y_down": "y grows downwards",
    "origin": "Top left corner",
    "image_height": "Image height in pixels",
}
_DIRECTIONS = {"Unknown": None, "Yes": True, "No": False}


class ImageScale(pn.viewable.Viewer):
    """Its fields serve only the export, so typing in them leaves the result as it is."""

    def __init__(self) -> None:
        super().__init__()
        sizes = "pixel_size", "magnification", "image_height"
        self.fields = {name: Number(LABELS[name], empty="unknown") for name in sizes}
        self.corner = [Number(f"{LABELS['origin']}, {axis}", empty="unknown") for axis in "xy"]
        self.direction = mui.Select(
            label=LABELS["y_down"], options=list(_DIRECTIONS), value="Unknown", **FIELD
        )
        self._input = ""
        about = hint(
            "The GeoJSON needs this, to land on the image. QuPath has the sizes in its Image tab."
        )
        self.layout = column(
            self.direction, *self.fields.values(), *self.corner, about, max_width=400, visible=False
        )

    def ask(self, result: xr.Dataset, *, outlined: bool) -> None:
        """Show the fields that a result needs. Other cells may be from another image."""
        lacking = lacking_for_pixels(result) if outlined else {}
        kept = lacking if result.attrs["input_hash"] == self._input else {}
        for name, number in [*self.fields.items(), *(("origin", at) for at in self.corner)]:
            number.field.visible = name in lacking
            if name not in kept:
                number.value = None
        self.direction.visible = "y_down" in lacking
        if "y_down" not in kept:
            self.direction.value = "Unknown"
        self._input, self.layout.visible = result.attrs["input_hash"], bool(lacking)

    def options(self) -> dict[str, Any]:
        corner = tuple(number.value for number in self.corner)
        return {name: number.value for name, number in self.fields.items()} | {
            "origin": None if None in corner else corner,
            "y_down": _DIRECTIONS[self.direction.value],
        }

    def __panel__(self) -> pn.Column:
        return self.layout
