"""Rank bright, round spots in the lungs. They are research candidates, and never a diagnosis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from terrazzo.errors import InputError
from terrazzo.io.images.read import ImageSource
from terrazzo.run import Status
from terrazzo.scan.dataset import Measures, digest, run_attributes, with_candidates
from terrazzo.scan.grids import image_frame
from terrazzo.scan.layout import grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.lungs import bridged, lung_mask
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import MAX_PIXELS, NoduleSettings, Settings
from terrazzo.scan.solids import PASSES, Part, Stack
from terrazzo.scan.summaries import rates
from terrazzo_kernels.arrays import Integers, Mask

CAUTION = "These are research candidates, never a diagnosis. Vessels look much like nodules."
_DENSEST_LUNG_HU, _USUAL_LUNG_HU = -700, -850
_PENALTY = 0.25
_ROUNDNESS_POWER = 4
_DIAMETERS = 1, 1 / 2, 1 / 3  # the caps, as fractions of the largest diameter
_SEARCHED = 15  # zones for each cap, before roundness reorders them


def nodule_frame(
    image: xr.DataArray, mask: ImageSource | None, within: ImageSource | None, notes: list[str]
) -> xr.Dataset:
    if (pixels := image.shape[-1] * image.shape[-2]) > MAX_PIXELS:
        raise InputError(f"A slice has {pixels:,} pixels, past the limit of {MAX_PIXELS:,}.")
    frame = image_frame(image, mask).assign_attrs(kind="nodules", notes="\n".join(notes))
    if within is not None:
        frame["scanned"] &= image_frame(image, within)["scanned"]
    if np.isinf(frame["value"].values).any():
        raise InputError("The image has infinite values. Set them to NaN to leave them out.")
    return frame


def roundness(points: Integers) -> float:
    """1 for a disc of pixels, and less for any other shape."""
    return float(len(points) / (2 * np.pi * (points.var(axis=0).sum() + 1 / 6)))


class Ranking:
    """The job: find the lungs, a slice a step, and then search them."""

    def __init__(self, frame: xr.Dataset, settings: NoduleSettings, *, find_lungs: bool) -> None:
        assert settings.pixel_size is not None
        self._size, self._find_lungs = settings.pixel_size, find_lungs
        self._frame, self._settings, self._hash = frame, settings, digest(frame)
        self._planes = rates(frame).values.reshape(-1, *frame["value"].shape[-2:])
        self._given = frame["scanned"].values.reshape(self._planes.shape)
        self._masks = np.zeros(self._planes.shape, bool)
        self._hounsfield = bool(np.nanmin(self._planes) < -700)
        self._found: list[Measures] = []
        self._steps, self.finished = self._work(), False

    def step(self) -> Status:
        status = next(self._steps, None)
        self.finished = status is None
        return status or Status("Ranked the candidates", len(self._planes), 1.0)

    def _work(self) -> Iterator[Status]:
        count = len(self._planes)
        for at, mask in enumerate(self._masks):
            mask[:] = self._given[at]
            if self._find_lungs and mask.any():
                plane = self._planes[at].astype(float)
                mask[:] &= lung_mask(plane, hounsfield=self._hounsfield, pixel_size=self._size)
            yield Status(f"Lungs: slice {at + 1:,} of {count:,}", at + 1, 0.4 * (at + 1) / count)
        if self._find_lungs and count > 1:
            self._masks = bridged(self._masks, self._settings.slice_spacing or 1) & self._given
        if self._masks.sum() < 2:
            return
        inside = self._planes[self._masks].astype(float)
        data = Likelihood("gaussian", inside, np.ones(inside.size))
        if count == 1:
            self._found = self._search_slice(self._masks[0], data)
        else:
            yield from self._search_stack(data)

    def _search_slice(self, mask: Mask, data: Likelihood) -> list[Measures]:
        box = ndimage.find_objects(mask.astype(np.int8))[0]
        layout, points = grid_layout(mask[box]), np.argwhere(mask[None])
        size, wanted, found = self._size, self._settings.max_clusters, []
        # Under one generous cap, a small nodule would be swallowed by the vessels beside it.
        for fraction in _DIAMETERS:
            largest = np.pi * (fraction * self._settings.max_diameter / size / 2) ** 2
            settings = Settings(max_share=min(largest / layout.count, 0.25), penalty=_PENALTY)
            for zone in Searcher(layout, data, settings, floor=0).zones(max(_SEARCHED, wanted)):
                own = points[zone.members]
                found.append(Part(zone.score * roundness(own) ** _ROUNDNESS_POWER, own))
        return [
            self._measured(part, data)
            | {
                "diameter": 2 * size * np.sqrt(len(part.points) / np.pi),
                "roundness": roundness(part.points),
            }
            for part in _apart(found, self._masks.shape, wanted)
        ]

    def _search_stack(self, data: Likelihood) -> Iterator[Status]:
        box = ndimage.find_objects(self._masks.view(np.int8))[0] or ()
        corner, mask, lung = [side.start for side in box], self._masks[box], data.background[0]
        tissue = float(np.quantile(data.values, 0.999))  # grey values have no scale
        if self._hounsfield:  # where a mask holds little lung, its median is not the lung's
            lung, tissue = lung if lung < _DENSEST_LUNG_HU else _USUAL_LUNG_HU, 0
        excess = np.zeros(mask.shape, np.float32)
        excess[mask] = (data.values - lung) / ((tissue - lung) or np.ptp(data.values) or 1)
        voxel = np.array([self._settings.slice_spacing, self._size, self._size], float)
        stack, wanted = (
            Stack(excess.clip(None, PASSES[0][1]), mask, voxel),
            self._settings.max_clusters,
        )
        found: list[Part] = []
        for done, (blur, ceiling) in enumerate(PASSES, 1):
            found += stack.parts(blur, ceiling, self._settings.max_diameter, 2 * wanted)
            message = f"Searching in three dimensions: pass {done} of {len(PASSES)}"
            yield Status(message, len(self._planes), 0.4 + 0.59 * done / len(PASSES))
        for score, points in _apart(found, mask.shape, wanted):
            shape = stack.shape(points)
            sizes = {name: getattr(shape, name)[0] for name in ("diameter", "roundness", "volume")}
            sizes["length"] = shape.axes.max()
            self._found.append(self._measured(Part(score, points + corner), data) | sizes)

    def _measured(self, part: Part, data: Likelihood) -> dict[str, Any]:
        members = np.zeros_like(self._masks)
        members[*part.points.T] = True
        members = members[self._masks]
        return {
            "points": part.points,
            "members": len(part.points),
            "rate_inside": data.values[members].mean(),
            "llr": data.llr(members, 1.0),
            "score": part.score,
        }

    def result(self, *, stopped: bool) -> xr.Dataset:
        verdict = CAUTION
        if not self.finished:
            verdict = "The search has not come to its end, so there is no candidate yet."
        elif not self._masks.any():
            verdict = "No lung was found, so nothing was searched. Give a mask of where to look."
        settings = vars(self._settings) | {
            "seed": 0,
            "mask": "lungs" if self._find_lungs else "given",
        }
        return with_candidates(self._frame, self._found, self._masks).assign_attrs(
            run_attributes(settings, self._hash, finished=self.finished, stopped=stopped),
            converged=int(self.finished and self._masks.any()),
            verdict=verdict,
            value_name="HU" if self._hounsfield else "grey value",
        )


def _apart(parts: list[Part], shape: tuple[int, ...], count: int) -> list[Part]:
    """The best parts that do not overlap."""
    taken, kept = np.zeros(shape, bool), list[Part]()
    for part in sorted(parts, key=lambda part: -part.score):
        if len(kept) < count and not taken[*part.points.T].any():
            taken[*part.points.T] = True
            kept.append(part)
    return kept
