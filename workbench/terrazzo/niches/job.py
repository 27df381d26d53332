"""Learn the niches from a sample of the tissue, then label each image. A step is short."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import xarray as xr

from terrazzo.errors import InputError, Option, counted, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.code_version import code_version
from terrazzo.io.results import provenance
from terrazzo.niches import dataset
from terrazzo.niches.cells import REASONS, Gathered, check_scales, gather
from terrazzo.niches.chains import Labelled, Labelling
from terrazzo.niches.learning import Learner
from terrazzo.niches.levels import at_level
from terrazzo.niches.settings import MAX_CELLS, MIN_NICHE_CELLS, Settings
from terrazzo.niches.tree import mixes_in
from terrazzo.run import Status
from terrazzo.tissue.inventory import input_hash
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import Survey
from terrazzo.workers import Feed, Place, Task

_VERSION = code_version(__name__)
_OTHER_SCALE = 2.0  # times the widest or narrowest gap between cells in the images learned from
_MISSED_SHARE = 0.05  # of the cells learned from. New images that lack such a class get a note.
_UNLIKE_SHARE = 0.1  # of an image's cells, for a note


class NichesJob:
    """The job behind `terrazzo.niches.start`. With a `known` result, it only labels."""

    def __init__(
        self,
        source: Source,
        survey: Survey,
        settings: Settings,
        place: Place,
        known: xr.Dataset | None = None,
    ) -> None:
        self._source, self._survey, self._settings = source, survey, settings
        self._place, self._known = place, known
        self._spacing = settings.spacing or survey.spacing
        n_cells = sum(sum(entry.counts.values()) for entry in survey.entries if not entry.fault)
        if n_cells > MAX_CELLS:
            raise InputError(
                f"There are {n_cells:,} cells, past the limit of {MAX_CELLS:,} for one result. "
                "Find the niches in some of the images, and label the rest in parts with assign."
            )
        self._require_room(n_cells // MIN_NICHE_CELLS, f"{n_cells:,} cells")
        self._labelled: dict[int, Labelled] = {}
        self._learner: Learner | None = None
        self._feed, self._steps, self.finished = Feed(place, self._tasks), self._work(), False

    @property
    def identity(self) -> str:
        settings = {name: value and float(value) for name, value in vars(self._settings).items()}
        parts = [input_hash(self._survey), self._gathered.digest(), _VERSION, float(self._spacing)]
        parts += [settings, int(self._settings.seed), [one.slide for one in self._survey.entries]]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def step(self) -> Status:
        return next(self._steps)

    def result(self, *, stopped: bool) -> xr.Dataset:
        if stopped:
            self._feed.close()
        model, labelled = self._learner.so_far() if self._learner else (self._model, self._labelled)
        status = "completed" if self.finished else "stopped" if stopped else "running"
        found = dataset.with_leaves(self._tissue, model, labelled).assign_attrs(
            provenance("niches", vars(self._settings), input_hash(self._survey)),
            status=status,
            converged=int(self.finished),
            assigned=int(self._known is not None),
        )
        k = model.attrs["fitted_k"] if self._known is None else self._known.sizes["niche"]
        found = at_level(found, k)
        unlike = found["each_image"].values[found["unlike_share"].values > _UNLIKE_SHARE]
        notes = [
            f"In {counted(len(unlike), 'image')}, over {_UNLIKE_SHARE:.0%} of the cells lie in "
            f"tissue that is unlike any niche: {listing(unlike)}."
        ] * bool(len(unlike))
        notes = [*json.loads(found.attrs["notes"]), *notes]
        return found.assign_attrs(verdict=self._verdict(found), notes=json.dumps(notes))

    @cached_property
    def _gathered(self) -> Gathered:
        return gather(self._source, self._survey)

    def _work(self) -> Iterator[Status]:
        self._lay_lattices()
        grounds, learning = self._gathered.grounds, 0.0
        if self._known is None:
            self._learner = Learner(grounds, self._survey.classes, self._settings, self._place)
            learning = self._learner.share_of_work
            for message, fraction in self._learner.steps():
                yield Status(message, 0, learning * fraction)
            self._model, self._learner = self._learner.so_far()[0], None
        else:
            self._model = self._known[list(dataset.MODEL)].drop_attrs()
            self._model.attrs = {key: self._known.attrs[key] for key in dataset.MODEL_ATTRIBUTES}
        while not self.finished:
            for image, value in self._feed.step():
                if isinstance(value, InputError):
                    self._feed.close()
                    raise value
                self._labelled[image] = value
            done = len(self._labelled)
            if done == len(grounds):
                self._feed.close()
                self.finished = True
            message = f"{done:,} of {counted(len(grounds), 'image')} labelled"
            if not self._feed.slots:
                message += "; waiting for a worker to join the cluster"
            yield Status(message, done, learning + (1 - learning) * done / len(grounds))

    def _lay_lattices(self) -> None:
        gathered = self._gathered
        gathered.lay_lattices(self._spacing)
        notes = check_scales(gathered, self._survey)
        if self._known is not None:
            notes += self._compare_with(self._known)
        if not gathered.grounds:
            raise InputError(
                f"No image has tissue to label. {next(filter(None, gathered.faults))} "
                f"Check the cells' unit, or choose a larger {Option('spacing'):name}."
            )
        n_cells = sum(len(ground.rows) for ground in gathered.grounds.values())
        n_sites = sum(len(ground.places) for ground in gathered.grounds.values())
        room = min(n_cells // MIN_NICHE_CELLS, n_sites // 4)
        self._require_room(room, f"{n_cells:,} cells on {n_sites:,} sites")
        isolated = np.count_nonzero(gathered.reasons == REASONS.index("isolated"))
        if isolated > n_cells / 10:
            notes.append(
                f"At a spacing of {self._spacing:.3g}, {isolated:,} cells are isolated and have no "
                "niche. A larger spacing takes more of them in."
            )
        self._tissue = dataset.of_tissue(self._survey, gathered, self._spacing, notes)

    def _require_room(self, most: int, what: str) -> None:
        if self._known is None and (k := self._settings.k or 1) > max(most, 1):
            raise InputError(
                f"{what} cannot hold {k} niches. Give a {Option('k'):name} of at most "
                f"{max(most, 1)}, or leave it to be chosen."
            )

    def _compare_with(self, known: xr.Dataset) -> list[str]:
        """Refuse new images at another scale, and note classes that they lack."""
        old, new = known["image_gap"].values, self._gathered.gaps
        old, new, notes = old[old > 0], new[new > 0], []
        if len(old) and len(new):
            gap = np.median(new)
            if not old.min() / _OTHER_SCALE < gap < old.max() * _OTHER_SCALE:
                notes.append(
                    f"The new images seem to be in another unit: neighbouring cells lie {gap:.3g} "
                    f"apart, against {np.median(old):.3g} in those that the niches came from."
                )
                if self._survey.unit == UNKNOWN_UNIT:
                    raise InputError(
                        f"{notes[0]} Convert them, or read both with {Option('pixel_size')}."
                    )
        met = {name for entry in self._survey.entries for name in entry.counts}
        common = known["node_composition"].values[:, :, 0].mean(axis=(0, 1)) > _MISSED_SHARE
        if missed := sorted(set(np.array(self._survey.classes)[common]) - met):
            notes.append(f"No new image has the class {listing(missed)}, which was common before.")
        return notes

    def _tasks(self) -> tuple[int, Iterator[tuple[int, Task]]]:
        grounds, mixes = self._gathered.grounds, mixes_in(self._model)
        waiting = [image for image in grounds if image not in self._labelled]
        options = mixes, self._settings.beta, self._settings.seed
        return len(waiting), ((image, Labelling(grounds[image], *options)) for image in waiting)

    def _verdict(self, found: xr.Dataset) -> str:
        k, images = found.attrs["fitted_k"], counted(len(self._gathered.grounds), "image")
        state = found.attrs["status"].capitalize()
        if self._learner:
            return f"{state} while learning the niches, so they may still change."
        if not self.finished:
            return f"{state}, with {len(self._labelled):,} of {images} labelled."
        verdict = f"Found {k} niches in {images}" if k > 1 else f"Found no niches in {images}"
        if empty := int((found["niche_cells"] < MIN_NICHE_CELLS).sum()):
            verdict += f", {empty} of them with next to no cells"
        if self._known is not None:
            verdict = f"Labelled {images} with niches that were learned elsewhere"
        elif (learned := found.attrs["learned_cells"]) < found.attrs["cohort_cells"]:
            verdict += (
                f", from a sample of {learned:,} of their {found.attrs['cohort_cells']:,} cells"
            )
        skipped = sum(map(bool, self._gathered.faults))
        return verdict + (f", and skipped {skipped:,}." if skipped else ".")
