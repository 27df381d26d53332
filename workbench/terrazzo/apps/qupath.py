"""What an outline for QuPath needs to know of the image, asked for beside its download."""

from typing import Any

import panel as pn
import xarray as xr

from terrazzo.apps.controls import Number, column
from terrazzo.apps.text import hint
from terrazzo.potts.exports import lacking_for_pixels

LABELS = {"pixel_size": "µm a pixel", "image_height": "Image height in pixels"}


class ImageScale(pn.viewable.Viewer):
    """Its fields serve only the export, so typing in them leaves the result as it is."""

    def __init__(self) -> None:
        super().__init__()
        self.fields = {name: Number(label, empty="unknown") for name, label in LABELS.items()}
        self._input = ""
        about = hint("The GeoJSON needs this. QuPath has it in its Image tab.")
        self.layout = column(*self.fields.values(), about, max_width=400, visible=False)

    def ask(self, result: xr.Dataset, *, outlined: bool) -> None:
        """Show the fields that a result needs. Other cells may be from another image."""
        lacking = lacking_for_pixels(result) if outlined else []
        for name, number in self.fields.items():
            number.field.visible = name in lacking
            if name not in lacking or result.attrs["input_hash"] != self._input:
                number.value = None
        self._input, self.layout.visible = result.attrs["input_hash"], bool(lacking)

    def options(self) -> dict[str, Any]:
        return {name: number.value for name, number in self.fields.items()}

    def __panel__(self) -> pn.Column:
        return self.layout
