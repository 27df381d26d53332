"""`measure` and `start`: the public way to measure neighbours, in one image or many."""

from collections.abc import Mapping, Sequence
from typing import Any

from terrazzo.io.files import Location
from terrazzo.io.tables.table import TableSource
from terrazzo.neighbours.job import NeighboursJob
from terrazzo.neighbours.settings import Radius, Settings
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads
from terrazzo.settings import documented
from terrazzo.tissue.sources import CohortSource, Source
from terrazzo.tissue.survey import announced, survey
from terrazzo.tissue.within import Within, take_regions
from terrazzo.workers import Place


@documented(Settings)
def start(
    cells: CohortSource,
    *,
    radius: Radius | None = Settings.radius,
    within: Within | None = Settings.within,
    reading: Mapping[str, Any] | None = None,
    recode: Mapping[str, str | None] | None = None,
    images: TableSource | None = None,
    slide: str | None = None,
    exclude: Sequence[Location] = (),
    allow_unmatched: bool = False,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress = True,
) -> Run:
    """Look through the images, start measuring them in the background, and return the `Run`.

    See docs/neighbours.md. No measure draws a random number, so the seed is only recorded.

    Args:
        cells: A table of one image or many, its file, a folder of files, or a list of files.
        {settings}
        reading: Options of `terrazzo.read_cells`, for every file.
        recode: Classes to rename or merge. Cells of those mapped to None count as unclassified.
        images: A table of each image's patient and slide, where the cells do not say.
        slide: The cells' column of slides. A DataFrame's column `slide` is found by itself.
        exclude: Files in the folder that hold no cells, such as the table of patients.
        allow_unmatched: Go on although over half find no row in `images`, or in the labels.
        threads: How many of this machine's cores to use. By default, all.
        scheduler: A Dask scheduler's address, or a Client, to run on instead.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: No image can be measured, or an option cannot be used.
    """
    settings = Settings(radius=radius, seed=choose_seed(seed))
    place, options = Place(choose_threads(threads), scheduler), dict(reading or {})
    if allow_unmatched and "labels" in options:
        options["allow_unmatched"] = True
    source = Source(
        cells,
        options,
        {str(old): new for old, new in (recode or {}).items()},
        slide,
        [images, within, *exclude],
        within=None if within is None else take_regions(within),
    )
    seen = announced(source, progress)
    found = survey(source, seen, images, None, min_cells=2, allow_unmatched=allow_unmatched)
    return Run(NeighboursJob(source, found, settings, place), progress=progress)


measure = blocking(
    start,
    name="measure",
    summary="Measure how near each two classes lie, in each image, and return the Dataset.",
)
