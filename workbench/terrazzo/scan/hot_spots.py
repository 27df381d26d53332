"""Scan each image of a survey for the hot spots of some classes: a cohort's measure."""

import hashlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, counted, listing
from terrazzo.io.code_version import code_version
from terrazzo.io.results import provenance
from terrazzo.run import Status
from terrazzo.scan.grids import scan_spacing, tissue_scene
from terrazzo.scan.job import Scan
from terrazzo.scan.labelling import significant_squares
from terrazzo.scan.settings import LEVEL, MAX_CLUSTERS, HotSpotSettings, Settings
from terrazzo.tissue.inventory import input_hash, inventory
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import CHANGED, Survey
from terrazzo.workers import Feed, Place, Task
from terrazzo_kernels.arrays import Doubles, Integers


class Tally(NamedTuple):
    """Of one class in one image."""

    spots: int
    scanned: int  # squares
    p_value: float  # the best
    centres: Doubles  # (x, y) of the squares in its hot spots


@dataclass(frozen=True)
class ImageTask:
    points: Doubles  # (cell, y and x)
    labels: Integers  # from 0, or −1 for a cell with no class
    scanned: tuple[int, ...]  # the labels to scan
    spacing: float
    seed: int
    version: ClassVar[str] = code_version(__name__)

    def run(self, threads: int, halt: threading.Event) -> list[Tally] | None:
        names = pd.Series(self.labels.astype(str)).mask(self.labels < 0)
        cells = pd.DataFrame({"x": self.points[:, 1], "y": self.points[:, 0], "cell_class": names})
        settings, tallies = Settings(max_clusters=MAX_CLUSTERS, seed=self.seed), []
        for label in self.scanned:
            # A class that the image lacks has no hot spot, in the squares that any class has.
            present = label in self.labels
            name = str(label if present else self.labels.max())
            scene = tissue_scene(cells, name, self.spacing, settings)
            scan = Scan(scene, threads)
            while present and not scan.finished:
                if halt.is_set():
                    return None
                scan.step()
            found = scan.result(stopped=False)
            chances, centres = found["p_value"].values, significant_squares(found)
            count = int((chances <= LEVEL).sum())
            tallies.append(Tally(count, scene.layout.count, chances.min(initial=1), centres))
        return tallies


class HotSpotsJob:
    def __init__(
        self, source: Source, survey: Survey, settings: HotSpotSettings, place: Place
    ) -> None:
        self._source, self._survey, self._settings = source, survey, settings
        self._classes, self._spacing = settings.hot_spots or [], scan_spacing(survey.spacing)
        if unknown := [name for name in self._classes if name not in survey.classes]:
            raise InputError(
                f"{Option('hot_spots'):name} names {listing(unknown)}, but the classes are "
                f"{listing(survey.classes, 40)}."
            )
        self._found: dict[str, list[Tally] | InputError] = {}
        self._waiting = {entry.name for entry in survey.entries if not entry.fault}
        self._feed = Feed(place, lambda: (len(self._waiting), self._tasks()))

    @property
    def identity(self) -> str:
        faults = [entry.fault for entry in self._survey.entries]
        inputs = input_hash(self._survey), faults, vars(self._settings), self._spacing
        text = json.dumps([ImageTask.version, *inputs], default=int)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def finished(self) -> bool:
        return not self._waiting

    def step(self) -> Status:
        for name, value in self._feed.step():
            self._settle(name, value)
        if self.finished:
            self._feed.close()
        done, wanted = len(self._found), len(self._found) + len(self._waiting)
        return Status(f"{done:,} of {counted(wanted, 'image')} scanned", done, done / wanted)

    def result(self, *, stopped: bool) -> xr.Dataset:
        entries = self._survey.entries
        tallies = np.full((len(entries), len(self._classes), 4), np.nan)
        reasons = np.array([entry.reason for entry in entries], object)
        squares: list[tuple[int, int, float, float]] = []
        for row, entry in enumerate(entries):
            if isinstance(found := self._found.get(entry.name), InputError):
                reasons[row] = found.worded(Option.in_words)
            elif found is not None:
                for place, own in enumerate(found):
                    tallies[row, place] = own.spots, len(own.centres), own.scanned, own.p_value
                    squares += [(row, place, x, y) for x, y in own.centres]
        count, hot, scanned, chance = np.moveaxis(tallies, 2, 0)
        images, classes, x, y = np.reshape(squares, (-1, 4)).T
        dims, square = ("image", "scanned_class"), self._spacing**2
        result = inventory(self._survey).assign_coords(scanned_class=self._classes)
        return result.assign(
            reason=("image", reasons),
            count=(dims, count),
            area=(dims, square * hot),
            scanned_area=(dims, square * scanned),
            p_value=(dims, chance),
            square_image=("square", images.astype(np.int32)),
            square_class=("square", classes.astype(np.int32)),
            square_x=("square", x),
            square_y=("square", y),
        ).assign_attrs(
            provenance("hot_spots", vars(self._settings), input_hash(self._survey)),
            spacing=self._spacing,
        )

    def _tasks(self) -> Iterator[tuple[str, Task]]:
        for entry, image in self._survey.revisit(self._source, self._waiting):
            if image is None:
                self._settle(entry.name, InputError(CHANGED))
                continue
            cells, own = image.arrays, list(image.arrays.classes)
            labels = tuple(own.index(name) if name in own else len(own) for name in self._classes)
            options = self._spacing, self._settings.seed
            yield entry.name, ImageTask(cells.points, cells.labels, labels, *options)

    def _settle(self, name: str, value: list[Tally] | InputError) -> None:
        self._waiting.discard(name)
        self._found[name] = value


def table(result: xr.Dataset) -> pd.DataFrame:
    """One row for each image and scanned class. Areas are in the square of the cells' unit."""
    measures = ["count", "area", "scanned_area", "p_value", "reason"]
    rows = result[measures].to_dataframe(["image", "scanned_class"]).reset_index()
    rows = rows.rename(columns={"image_patient": "patient", "scanned_class": "cell_class"})
    return rows[["image", "patient", "cell_class", *measures]].astype({"count": "Int64"})
