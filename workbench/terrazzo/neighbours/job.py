"""Measure each image of a survey, on threads or on a cluster."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from terrazzo.errors import InputError, Option, counted
from terrazzo.neighbours.dataset import region_names, to_dataset
from terrazzo.neighbours.image import ImageTask, Record
from terrazzo.neighbours.settings import MAX_IMAGE_VALUES, MAX_VALUES, Settings
from terrazzo.run import Status
from terrazzo.tissue.inventory import input_hash
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import CHANGED, Survey
from terrazzo.workers import Feed, Place, Task


class NeighboursJob:
    """The job behind `terrazzo.neighbours.start`, and a cohort's. Regions are the source's."""

    def __init__(self, source: Source, survey: Survey, settings: Settings, place: Place) -> None:
        self._source, self._survey = source, survey
        self._settings = replace(
            settings, within=source.within.description if source.within else None
        )
        self._main, self._radii = settings.radii(survey.spacing)
        self._records: dict[str, Record] = {}
        usable = [entry for entry in survey.entries if not entry.fault]
        self._faults = {e.name: InputError(e.region_fault) for e in usable if e.region_fault}
        self._waiting = {entry.name for entry in usable} - set(self._faults)
        self._feed = Feed(place, lambda: (len(self._waiting), self._tasks()))
        self._require_some_image()
        self._require_room()

    @property
    def identity(self) -> str:
        entries, survey = self._survey.entries, self._survey
        images = [(one.slide, one.fault, one.region_digest, one.region_fault) for one in entries]
        choices = vars(self._settings), self._radii, survey.spacing
        text = json.dumps([ImageTask.version, input_hash(survey), images, choices], default=int)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def finished(self) -> bool:
        return not self._waiting

    def step(self) -> Status:
        for name, value in [] if self.finished else self._feed.step():
            self._settle(name, value)
        if self.finished:
            self._feed.close()
            self._require_some_image()
        done, wanted = len(self._records), len(self._records) + len(self._waiting)
        message = f"{done:,} of {counted(wanted, 'image')} measured"
        if not self._feed.slots:
            message += "; waiting for a worker to join the cluster"
        return Status(message, done, done / wanted)

    def result(self, *, stopped: bool) -> xr.Dataset:
        if stopped:
            self._feed.close()
        return to_dataset(
            self._survey, self._settings, self._records, self._faults, stopped=stopped
        )

    def _tasks(self) -> Iterator[tuple[str, Task]]:
        for entry, image in self._survey.revisit(self._source, self._waiting):
            if image is None or image.region_digest != entry.region_digest:
                self._settle(entry.name, InputError(CHANGED))
                continue
            cells, regions = image.arrays, image.regions and image.regions.codes
            lengths = np.array(self._radii), self._main, self._survey.spacing
            yield entry.name, ImageTask(cells.points, cells.labels, regions, *lengths)

    def _settle(self, name: str, value: Record | InputError) -> None:
        self._waiting.discard(name)
        if isinstance(value, InputError):
            self._faults[name] = value
        else:
            self._records[name] = value

    def _require_some_image(self) -> None:
        if not (self._waiting or self._records):
            name = min(self._faults)
            opening = f"No image can be measured. {name}: " * (len(self._survey.entries) > 1)
            raise InputError(opening + self._faults[name].template)

    def _require_room(self) -> None:
        n_images, n_classes = len(self._survey.entries), len(self._survey.classes)
        n_radii, n_regions = len(self._radii), len(region_names(self._survey))
        if (
            n_radii * n_classes**2 > MAX_IMAGE_VALUES
            or n_images * (n_radii + 2 * n_regions) * n_classes**2 > MAX_VALUES
        ):
            regions = f" and {counted(n_regions, 'region')}" * bool(n_regions)
            raise InputError(
                f"{n_classes:,} classes in {counted(n_images, 'image')}, with {n_radii} radii"
                f"{regions}, would make too large a result. Merge classes with {Option('recode')}, "
                f"or list fewer distances in {Option('radius')}."
            )
