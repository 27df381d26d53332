"""Rank bright, round spots in the lungs. They are research candidates, and never a diagnosis."""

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
from terrazzo.scan.lungs import lung_mask
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import MAX_PIXELS, NoduleSettings, Settings
from terrazzo.scan.summaries import rates
from terrazzo_kernels.arrays import Doubles, Integers, Mask

CAUTION = "These are research candidates, never a diagnosis. Vessels look much like nodules."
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
    """The job: one slice a step."""

    def __init__(self, frame: xr.Dataset, settings: NoduleSettings, *, find_lungs: bool) -> None:
        assert settings.pixel_size is not None
        self._size, self._find_lungs = settings.pixel_size, find_lungs
        self._frame, self._settings, self._hash = frame, settings, digest(frame)
        self._planes = rates(frame).values.reshape(-1, *frame["value"].shape[-2:])
        self._given = frame["scanned"].values.reshape(self._planes.shape)
        self._masks = np.zeros(self._planes.shape, bool)
        self._hounsfield = bool(np.nanmin(self._planes) < -700)
        self._found: list[Measures] = []
        self._done = 0

    @property
    def finished(self) -> bool:
        return self._done == len(self._planes)

    def step(self) -> Status:
        plane, mask = self._planes[self._done].astype(float), self._given[self._done]
        if self._find_lungs and mask.any():
            mask = mask & lung_mask(plane, hounsfield=self._hounsfield, pixel_size=self._size)
        if mask.sum() > 1:
            self._found += self._search(plane, mask)
        self._masks[self._done] = mask
        self._done += 1
        count = len(self._planes)
        return Status(f"Slice {self._done:,} of {count:,}", self._done, self._done / count)

    def _search(self, plane: Doubles, mask: Mask) -> list[Measures]:
        box = ndimage.find_objects(mask.astype(np.int8))[0]
        layout, points = grid_layout(mask[box]), np.argwhere(mask)
        size, wanted = self._size, self._settings.max_clusters
        data, found = Likelihood("gaussian", plane[mask], np.ones(layout.count)), []
        # Under one generous cap, a small nodule would be swallowed by the vessels beside it.
        for fraction in _DIAMETERS:
            largest = np.pi * (fraction * self._settings.max_diameter / size / 2) ** 2
            settings = Settings(max_share=min(largest / layout.count, 0.25), penalty=_PENALTY)
            for zone in Searcher(layout, data, settings, floor=0).zones(max(_SEARCHED, wanted)):
                shape = roundness(points[zone.members])
                found.append((zone.score * shape**_ROUNDNESS_POWER, shape, zone.members))
        taken = np.zeros(layout.count, bool)
        kept: list[Measures] = []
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
        verdict = CAUTION
        if not self.finished:
            verdict = f"Only {self._done:,} of {len(self._planes):,} slices are searched. {CAUTION}"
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
