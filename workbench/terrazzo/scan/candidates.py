"""Rank bright, round spots in the lungs. They are research candidates, and never a diagnosis."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from terrazzo.errors import InputError, require_count, require_number
from terrazzo.io.images.read import ImageSource, as_image
from terrazzo.io.results import provenance
from terrazzo.run import Progress, Run, Status, blocking
from terrazzo.scan.grids import image_frame
from terrazzo.scan.layout import grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.lungs import lung_mask
from terrazzo.scan.scene import digest
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import MAX_CLUSTERS, MAX_PIXELS, Settings
from terrazzo.scan.summaries import rates
from terrazzo_kernels.arrays import Doubles, Integers, Mask

CAUTION = "These are research candidates, never a diagnosis. Vessels look much like nodules."
USUAL_PIXEL_MM = 0.7
_PENALTY = 0.25
_ROUNDNESS_POWER = 4
_DIAMETERS = 1, 1 / 2, 1 / 3  # the caps, as fractions of the largest diameter
_SEARCHED = 15  # zones for each cap, before roundness reorders them
_COLUMNS = "members", "diameter", "roundness", "rate_inside", "llr", "score"


def start_nodules(
    array: ImageSource,
    *,
    mask: ImageSource | None = None,
    within: ImageSource | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    pixel_size: float | None = None,
    max_diameter: float = 30.0,
    max_clusters: int = 10,
    progress: Progress = True,
) -> Run:
    """Start ranking nodule candidates in lung CT in the background, and return its `Run`.

    They are for research, and never a diagnosis. They have no p-value: vessels are clusters too.

    Args:
        array: A slice, or a stack that is searched slice by slice: an array or a file, in
            Hounsfield units or grey values.
        mask: Where to search. By default, the lungs are found.
        within: Search only the part of the lungs, or of the mask, that lies in this one.
        channel: Which of a file's channels, by its number from 0 or its name.
        series: Which of the files' series, acquisitions, echoes or volumes, from 0.
        pixel_size: Millimetres a pixel. By default the file's, or else 0.7.
        max_diameter: Of a candidate, in millimetres.
        max_clusters: The most candidates in each slice.
        progress: True for a bar, False for silence, or a function that takes each `Status`.
    """
    image = as_image(array, "image", channel=channel, series=series)
    if (pixels := image.shape[-1] * image.shape[-2]) > MAX_PIXELS:
        raise InputError(f"A slice has {pixels:,} pixels, past the limit of {MAX_PIXELS:,}.")
    notes = list(image.attrs.get("notes", ()))
    if pixel_size is None and (pixel_size := image.attrs.get("pixel_size")) is None:
        pixel_size = USUAL_PIXEL_MM
        notes.append(f"No pixel size was given, so sizes assume {pixel_size} mm a pixel.")
    require_number("pixel_size", pixel_size, 0.05, 5)
    require_number("max_diameter", max_diameter, 1, 200)
    require_count("max_clusters", max_clusters, 1, MAX_CLUSTERS)
    frame = image_frame(image, mask).assign_attrs(kind="nodules", notes="\n".join(notes))
    if within is not None:
        frame["scanned"] &= image_frame(image, within)["scanned"]
    if np.isinf(frame["value"].values).any():
        raise InputError("The image has infinite values. Set them to NaN to leave them out.")
    settings = {"pixel_size": pixel_size, "max_diameter": max_diameter, "seed": 0}
    settings |= {"max_clusters": max_clusters, "mask": "lungs" if mask is None else "given"}
    return Run(_Candidates(frame, settings), progress=progress)


nodules = blocking(start_nodules, name="nodules", summary="Rank nodule candidates in lung CT.")


def roundness(points: Integers) -> float:
    """1 for a disc of pixels, and less for any other shape."""
    return float(len(points) / (2 * np.pi * (points.var(axis=0).sum() + 1 / 6)))


class _Candidates:
    """The job: one slice a step."""

    def __init__(self, frame: xr.Dataset, settings: dict[str, Any]) -> None:
        self._frame, self._settings, self._hash = frame, settings, digest(frame)
        self._planes = rates(frame).values.reshape(-1, *frame["value"].shape[-2:])
        self._given = frame["scanned"].values.reshape(self._planes.shape)
        self._masks = np.zeros(self._planes.shape, bool)
        self._hounsfield = bool(np.nanmin(self._planes) < -700)
        self._found: list[dict[str, Any]] = []
        self._done = 0

    @property
    def finished(self) -> bool:
        return self._done == len(self._planes)

    def step(self) -> Status:
        plane, mask = self._planes[self._done].astype(float), self._given[self._done]
        if self._settings["mask"] == "lungs" and mask.any():
            size = self._settings["pixel_size"]
            mask = mask & lung_mask(plane, hounsfield=self._hounsfield, pixel_size=size)
        if mask.sum() > 1:
            self._found += self._search(plane, mask)
        self._masks[self._done] = mask
        self._done += 1
        count = len(self._planes)
        return Status(f"Slice {self._done:,} of {count:,}", self._done, self._done / count)

    def _search(self, plane: Doubles, mask: Mask) -> list[dict[str, Any]]:
        box = ndimage.find_objects(mask.astype(np.int8))[0]
        layout, points = grid_layout(mask[box]), np.argwhere(mask)
        size, wanted = self._settings["pixel_size"], self._settings["max_clusters"]
        data, found = Likelihood("gaussian", plane[mask], np.ones(layout.count)), []
        # Under one generous cap, a small nodule would be swallowed by the vessels beside it.
        for fraction in _DIAMETERS:
            largest = np.pi * (fraction * self._settings["max_diameter"] / size / 2) ** 2
            settings = Settings(max_share=min(largest / layout.count, 0.25), penalty=_PENALTY)
            for zone in Searcher(layout, data, settings, floor=0).zones(max(_SEARCHED, wanted)):
                shape = roundness(points[zone.members])
                found.append((zone.score * shape**_ROUNDNESS_POWER, shape, zone.members))
        taken = np.zeros(layout.count, bool)
        kept: list[dict[str, Any]] = []
        for score, shape, members in sorted(found, key=lambda zone: -zone[0]):
            if len(kept) < wanted and not taken[members].any():
                taken |= members
                kept.append(
                    {
                        "slice": self._done,
                        "points": points[members],
                        "members": members.sum(),
                        "diameter": 2 * size * np.sqrt(members.sum() / np.pi),
                        "roundness": shape,
                        "rate_inside": data.values[members].mean(),
                        "llr": data.llr(members, 1.0),
                        "score": score,
                    }
                )
        return kept

    def result(self, *, stopped: bool) -> xr.Dataset:
        ranked = sorted(self._found, key=lambda candidate: -candidate["score"])
        zone, value = np.zeros(self._planes.shape, np.int32), self._frame["value"]
        for rank, candidate in enumerate(ranked, 1):
            zone[candidate["slice"], *candidate["points"].T] = rank
        table = pd.DataFrame(ranked, columns=_COLUMNS, dtype=float).astype({"members": np.int64})
        verdict = CAUTION
        if not self.finished:
            verdict = f"Only {self._done:,} of {len(self._planes):,} slices are searched. {CAUTION}"
        elif not self._masks.any():
            verdict = "No lung was found, so nothing was searched. Give a mask of where to look."
        return (
            self._frame.assign({name: ("cluster", table[name].to_numpy()) for name in _COLUMNS})
            .assign(
                zone=(value.dims, zone.reshape(value.shape)),
                scanned=(value.dims, self._masks.reshape(value.shape).copy()),
            )
            .assign_coords(cluster=np.arange(1, len(ranked) + 1))
            .assign_attrs(
                provenance("scan", self._settings, self._hash),
                status="completed" if self.finished else "stopped" if stopped else "running",
                converged=int(self.finished and self._masks.any()),
                verdict=verdict,
                value_name="HU" if self._hounsfield else "grey value",
            )
        )
