"""What every format's reader does: choose a series and a channel, and check the pixels."""

import gzip
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.content import File

MAX_VOXELS = 512**3
GREY = "grey value"
COLOURS = "red", "green", "blue"
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_DIMS = "slice", "row", "column"
_BELOW_AIR_HU = -1200
_LISTED = 60
_MOST_CHANNELS = 64


@dataclass(frozen=True)
class Reading:
    """One image as it is being read: the parts that the user chose, and what to say of it."""

    name: str
    channel: int | str | None = None
    series: int | str | None = None
    role: str = "image"  # or a mask or the like, whose channel and series cannot be chosen
    notes: list[str] = field(default_factory=list)

    def choose(self, option: str, labels: Sequence[str], default: int | None = None) -> int:
        """Find the channel or the series that was asked for, by its number or its label."""
        wanted = getattr(self, option)
        if wanted is None and (default is not None or len(labels) == 1):
            return default or 0
        text = str(wanted).strip().casefold()
        names = [str(at) if text.isdecimal() else own.casefold() for at, own in enumerate(labels)]
        if wanted is None or names.count(text) != 1:
            listed = [f"{at} ({own[:80]})" if own else str(at) for at, own in enumerate(labels)]
            kind = "channels" if option == "channel" and len(labels) > 1 else option
            raise InputError(
                f"{Option(option, wanted)} does not name one {option}. " * (wanted is not None)
                + f"{self.name} has {len(labels):,} {kind}: {', '.join(listed[:_LISTED])}"
                + f"{', …' * (len(labels) > _LISTED)}. {self.advice(option, 'by its number')}"
            )
        if len(labels) > 1:
            self.note(f"This is {option} {names.index(text)} of {len(labels):,}, counted from 0.")
        return names.index(text)

    def advice(self, option: str, how: str) -> str:
        """What to do about several channels or series, for an InputError."""
        if self.role == "image":
            return f"Choose one with {Option(option)}, {how}."
        return f"Give a {self.role} that holds only one."

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def grey(self, values: np.ndarray) -> np.ndarray:
        """Take one value a pixel from a last axis of grey, or of red, green and blue."""
        if values.shape[-1] == 1 or self.channel is not None:
            return values[..., self.choose("channel", COLOURS if values.shape[-1] > 1 else [""])]
        if (values == values[..., :1]).all():
            return values[..., 0]
        self.note("The colour image is read as its brightness.")
        return np.asarray(values @ _LUMINANCE)

    def without(self, values: np.ndarray, missing: np.ndarray, what: str) -> np.ndarray:
        """Put NaN in the pixels that hold no measurement."""
        if not missing.any():
            return values
        self.note(f"{what} pixels are left out.")
        return np.where(missing, np.float32(np.nan), values)

    def image(self, values: np.ndarray, /, **attrs: Any) -> xr.DataArray:
        """Check rows and columns, or a stack of those, and name their axes."""
        if values.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} must hold real numbers, not values of type {values.dtype}."
            )
        while values.ndim > 2 and len(values) == 1:
            values = values[0]
        if values.ndim not in (2, 3) or not values.size:
            raise InputError(
                f"{self.name} has shape {values.shape}. It must be rows and columns, or a stack "
                "of those."
            )
        require_voxels(self.name, values.shape)
        # Result files hold neither half floats nor another byte order.
        kind = np.promote_types(values.dtype, np.uint8).newbyteorder("=")
        values = values.astype(np.float32 if kind == np.float16 else kind, copy=False)
        attrs["notes"] = [*attrs.get("notes", ()), *self.notes]
        # Numbered, so that a slice that is taken from the stack still knows which it is.
        numbers = {"slice": np.arange(len(values))} if values.ndim == 3 else {}
        return xr.DataArray(values, numbers, _DIMS[-values.ndim :], attrs=attrs)


def channels_last(shape: Sequence[int]) -> bool:
    """Whether unnamed axes are rows, columns and channels: no stack is so deep and so narrow."""
    return len(shape) == 3 and shape[2] <= min(_MOST_CHANNELS, shape[0] / 4, shape[1] / 4)


def ct_padding(hu: np.ndarray) -> np.ndarray:
    """Mark what a scanner put around its field of view: one value, far below that of air."""
    rim = np.concatenate([hu[..., [0, -1], :].ravel(), hu[..., [0, -1]].ravel()])
    least = np.fmin.reduce(rim)
    # A corner is in the rim twice, and noise does not repeat itself.
    return np.asarray((hu == least) & (least < _BELOW_AIR_HU) & ((rim == least).sum() > 2))


def edge_below_air(hu: np.ndarray) -> np.ndarray:
    """Mark the parts of a slice that are far below air, and reach its edge."""
    from scipy import ndimage

    low = hu < _BELOW_AIR_HU
    reached = ndimage.binary_propagation(np.zeros_like(low), mask=low, border_value=1)
    return np.asarray(reached)


def voxel_sizes(between: float, down: float, across: float) -> dict[str, float]:
    """An image's attributes, for the sizes that are known. Formats differ in their last digits."""
    sizes = {"pixel_size": math.sqrt(down * across), "slice_spacing": between}
    return {name: float(f"{size:.5g}") for name, size in sizes.items() if size > 0}


def is_gzip(file: File) -> bool:
    return file.first_bytes().startswith(b"\x1f\x8b")


def unzipped(file: File) -> Any:
    """Open a file, through gzip if it is packed so."""
    if not is_gzip(file):
        return file.open()
    with file.open() as stream:
        return gzip.GzipFile(fileobj=io.BytesIO(stream.read()))


def imaging(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This file needs {module}. In a clone of Terrazzo, run: pip install ".[imaging]"'
        ) from error


def require_voxels(name: str, shape: Sequence[int]) -> None:
    if (count := math.prod(map(int, shape))) > MAX_VOXELS:
        raise InputError(f"{name} has {count:,} values, past the limit of {MAX_VOXELS:,}. Crop it.")
