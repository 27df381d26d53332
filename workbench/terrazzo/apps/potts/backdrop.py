"""The controls that put a picture of the tissue under the cells."""

from dataclasses import replace
from typing import Any

from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.potts.choice import SIDE, Choice
from terrazzo.apps.potts.picture import read_picture
from terrazzo.apps.widgets.controls import Fold, Number
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser, Source
from terrazzo.errors import require_positive

_SUFFIXES = ".jpg", ".jpeg", ".png", ".tif", ".tiff"


class Backdrop:
    def __init__(self, tasks: Tasks, record: Record[Choice]) -> None:
        self._record = record
        self.chooser = FileChooser(tasks, "Upload an image", self._open, suffixes=_SUFFIXES)
        self.scale, self._name = Number(SIDE), hint()
        self.layout = Fold(
            "Tissue image",
            self.chooser,
            self._name,
            self.scale,
            hint("In the cells' unit. The image's corner goes at the origin."),
        )
        record.bind(self.scale, _with_side)
        record.draw(self._draw)

    def _open(self, source: Source) -> None:
        self._record.edit(
            lambda old: replace(old, picture=read_picture(source)), "Reading the image"
        )

    def _draw(self, now: Choice) -> None:
        self._name.say(now.picture.name if now.picture else "")
        self.scale.value, self.scale.entry.placeholder = now.side, f"{now.usual_side:g}"


def _with_side(old: Choice, side: Any) -> Choice:
    if side is not None:
        require_positive("The side of an image pixel", side)
    return replace(old, side=side)
