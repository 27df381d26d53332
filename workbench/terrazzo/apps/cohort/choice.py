"""The Cohort page's record of its input, and the edits of its cells."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from terrazzo.apps.frame.tasks import Message
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.surveys import owners, same_cells, surveyed
from terrazzo.cohort import parts
from terrazzo.cohort.outcomes import without_outcomes
from terrazzo.io.tables.table import TableSource
from terrazzo.tissue.inventory import input_hash
from terrazzo.tissue.sources import CohortSource, Image, Source
from terrazzo.tissue.survey import Survey

CELLS, PATIENTS = "cells", "patients"  # the slots
_NOT_FOR_READER = "slide", "images", "recode", "allow_unmatched"


@dataclass(frozen=True, eq=False)
class Choice(WithFiles):
    """With no files of cells, there are the `given` ones, a `saved` result, or the example."""

    given: CohortSource | None = None
    saved: Mapping[str, Any] | None = None  # the result's settings
    survey: Survey | None = None  # of the files
    first: Image | None = None  # of the files, to tell how an edit moved the cells
    example_patients: Files | None = None
    fault: Message = ""  # what the patients' options must still settle

    @property
    def is_example(self) -> bool:
        return self.given is None and self.saved is None and CELLS not in self.files

    @property
    def sheet(self) -> TableSource | None:
        """The table of the images' patients, whose other columns may be outcomes too."""
        return self.files[CELLS].options.get("images") if CELLS in self.files else None

    @property
    def own_patients(self) -> Files | None:
        files = self.files.get(PATIENTS)
        return None if files is None or files.is_from(self.example_patients) else files


def start_options(files: Files) -> dict[str, Any]:
    """The options of `cohort.start` that say how to read the files."""
    own = files.pick(_NOT_FOR_READER)
    reading = {name: value for name, value in files.options.items() if name not in own}
    return own | ({"reading": reading} if reading else {})


def with_cells(old: Choice, files: Files) -> Choice:
    """Look through files of cells, or through the same ones in another way."""
    options = start_options(files)
    reading = options.get("reading", {})
    if "labels" in reading:
        reading = reading | files.pick(["allow_unmatched"])
    source = Source(files.source, reading, slide=options.get("slide"))
    seen = surveyed(old, CELLS, files, source)
    new = old if files.is_from(old.files.get(CELLS)) else _for_other_cells(old)
    new = replace(new.using(CELLS, seen.files), given=None, saved=None)
    return replace(new, survey=seen.survey, first=seen.first).remarking(*seen.remarks)


def _for_other_cells(old: Choice) -> Choice:
    """Ids such as P1 recur among studies, so a table of patients goes with its cells."""
    own = old.own_patients
    if own is not None and old.is_example:  # it was uploaded ahead of its cells
        return old.remarking(f"The patients of these cells are taken from {own.name}.")
    new = replace(old, fault="").using(PATIENTS, None)
    if own is None:
        return new
    return new.remarking(
        f"The patients ({own.name}) went with the earlier cells. Upload them again if they hold "
        "for these."
    )


def relabelled(study: xr.Dataset | None, old: Survey | None, new: Survey) -> xr.Dataset | None:
    """Keep a study of the `old` survey, if the new has the same cells under other patients."""
    if study is None or old is None or not same_cells(old, new):
        return None
    before, now = owners(old), owners(new)
    patients, slides = map(list, zip(*now, strict=True))
    study = without_outcomes(study).assign_attrs(new.input_names)
    if before == now:
        return study
    standings = parts.standings(study)
    if "niches" in standings:  # they are judged by how they recur among patients and slides
        standings["niches"] = parts.Standing("skipped", "The patients have changed. Run again.")
    stale = [name for name in study.variables if str(name).startswith(("niches_", "patient"))]
    study = study.drop_vars(stale).assign_coords(
        image_patient=("image", patients),
        image_slide=("image", slides),
        patient=sorted(set(patients) - {""}),
    )
    return study.assign_attrs(
        input_hash=input_hash(new), measures=json.dumps(standings), notes=json.dumps(new.notes)
    )
