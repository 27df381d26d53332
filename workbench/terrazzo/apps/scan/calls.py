"""The scan that a record stands for: as a function to call, and as Python to copy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from terrazzo import scan
from terrazzo.apps.frame.keep import call
from terrazzo.apps.scan.choice import Choice
from terrazzo.apps.widgets.files import by_name
from terrazzo.errors import InputError
from terrazzo.run import Run


@dataclass(frozen=True)
class Call:
    start: Callable[..., Run]  # takes the scan's options
    setup: str  # the Python that makes the data
    code: Callable[..., str]  # takes the scan's options, and writes the call


def call_of(choice: Choice) -> Call:
    if choice.kind == "none":
        raise InputError(choice.invitation)
    return {"cells": _cells, "regions": _map, "image": _image}[choice.kind](choice)


def _cells(choice: Choice) -> Call:
    code = choice.code
    if choice.image is not None:
        code += f'\ncells = cells[cells["image"] == {choice.image!r}]'
    own: dict[str, Any] = {"cell_class": choice.cell_class, "spacing": choice.spacing}
    start = partial(scan.start_cells, choice.cells, **own)
    return Call(start, code, partial(call, "tz.scan.cells", "cells", **own))


def _map(choice: Choice) -> Call:
    files = choice.content
    start = partial(scan.start_regions, files.source, **files.options)
    code = partial(call, "tz.scan.regions", "table", **by_name(files.options))
    return Call(start, choice.code, code)


def _image(choice: Choice) -> Call:
    image, code = choice.content if choice.stack else choice.slice, choice.code
    if choice.slices > 1 and not choice.stack:
        code += f"\nimage = image[{choice.plane}]"
    own: dict[str, Any] = {}
    arguments = ["image"]
    if choice.window is not None:
        top, bottom, left, right = choice.window
        name, shape = "within" if choice.nodules else "mask", image.shape[-2:]
        own[name] = np.zeros(shape, bool)
        own[name][top:bottom, left:right] = True
        code = f"import numpy as np\n\n{code}\nregion = np.zeros({shape}, bool)"
        code += f"\nregion[{top}:{bottom}, {left}:{right}] = True"
        arguments.append(f"{name}=region")
    return Call(
        partial(scan.start_nodules if choice.nodules else scan.start_image, image, **own),
        code,
        partial(call, "tz.scan.nodules" if choice.nodules else "tz.scan.image", *arguments),
    )
