"""The scan that a record stands for: as a function to call, and as Python to copy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from terrazzo import scan
from terrazzo.apps.frame.keep import call
from terrazzo.apps.scan.choice import Choice
from terrazzo.apps.widgets.files import by_name
from terrazzo.errors import InputError
from terrazzo.run import Run

Call = tuple[Callable[..., Run], str]


def call_of(choice: Choice, options: dict[str, Any]) -> Call:
    """The function takes further options, or others in place of these."""
    if choice.kind == "none":
        raise InputError(choice.invitation)
    start, code = {"cells": _cells, "regions": _map, "image": _image}[choice.kind](choice, options)
    return partial(start, progress=False, **options), code


def _cells(choice: Choice, options: dict[str, Any]) -> Call:
    cells, code = choice.cells
    own: dict[str, Any] = {"cell_class": choice.cell_class, "spacing": choice.spacing}
    code += f"\nresult = {call('tz.scan.cells', 'cells', **own, **options)}"
    return partial(scan.start_cells, cells, **own), code


def _map(choice: Choice, options: dict[str, Any]) -> Call:
    source, own = choice.content.source, choice.content.options
    code = f"{choice.code}\nresult = {call('tz.scan.regions', 'table', **by_name(own), **options)}"
    return partial(scan.start_regions, source, **own), code


def _image(choice: Choice, options: dict[str, Any]) -> Call:
    image, code = choice.content if choice.stack else choice.slice, choice.code
    if choice.slices > 1 and not choice.stack:
        code += f"\nimage = image[{choice.plane}]"
    own: dict[str, Any] = {}
    if choice.window is not None:
        top, bottom, left, right = choice.window
        name, shape = "within" if choice.nodules else "mask", image.shape[-2:]
        own[name] = np.zeros(shape, bool)
        own[name][top:bottom, left:right] = True
        code = f"import numpy as np\n\n{code}\nregion = np.zeros({shape}, bool)"
        code += f"\nregion[{top}:{bottom}, {left}:{right}] = True"
    function = "tz.scan.nodules" if choice.nodules else "tz.scan.image"
    code += f"\nresult = {call(function, 'image', *(f'{name}=region' for name in own), **options)}"
    return partial(scan.start_nodules if choice.nodules else scan.start_image, image, **own), code
