"""`fit`, `start` and `assign`: the public ways to find niches, and to label new images."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import unit_name
from terrazzo.io.results import require_method, settings_of
from terrazzo.io.tables.table import TableSource
from terrazzo.niches.job import NichesJob
from terrazzo.niches.settings import Settings
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads
from terrazzo.settings import documented
from terrazzo.tissue.sources import CohortSource, Source
from terrazzo.tissue.survey import Survey, survey
from terrazzo.workers import Place


@documented(Settings)
def start(
    cells: CohortSource,
    *,
    k: int | None = Settings.k,
    spacing: float | None = Settings.spacing,
    beta: float = Settings.beta,
    sample: int = Settings.sample,
    seed: int | None = Settings.seed,
    reading: Mapping[str, Any] | None = None,
    recode: Mapping[str, str | None] | None = None,
    images: TableSource | None = None,
    slide: str | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress = True,
) -> Run:
    """Start looking for the niches that some images share, and return the `Run`.

    See docs/niches.md. A seed of None picks one, which the result records.

    Args:
        cells: A table of one image or many, its file, a folder of files, or a list of files.
        {settings}
        reading: Options of `terrazzo.read_cells`, for every file.
        recode: Classes to rename or merge. Those mapped to None are dropped.
        images: A table of each image's patient and slide, where the cells do not say.
        slide: The cells' column of slides. A DataFrame's column `slide` is found by itself.
        threads: How many of this machine's cores to use. By default, all.
        scheduler: A Dask scheduler's address, or a Client, on which to label the images.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: No image can be used, or an option cannot be.
    """
    settings = Settings(k=k, spacing=spacing, beta=beta, sample=sample, seed=choose_seed(seed))
    place = Place(choose_threads(threads), scheduler)
    source, surveyed = _read(cells, reading, recode, images, slide, spacing)
    return Run(NichesJob(source, surveyed, settings, place), progress=progress)


fit = blocking(
    start, name="fit", summary="Find the niches that some images share, and return the Dataset."
)


def assign(
    found: xr.Dataset,
    cells: CohortSource,
    *,
    reading: Mapping[str, Any] | None = None,
    recode: Mapping[str, str | None] | None = None,
    images: TableSource | None = None,
    slide: str | None = None,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    scheduler: Any = None,
    progress: Progress = True,
) -> xr.Dataset:
    """Label new images with a result's niches, in their order and with their names and colours.

    Tissue that is unlike any of them still gets the nearest, and is marked `unlike` in `labels`.

    Args:
        found: A niches result.
        cells, reading, recode, images, slide, seed, threads, scheduler, progress: As for `fit`.

    Returns:
        A niches result of the new images.

    Raises:
        InputError: The new images have another unit, or classes that the niches do not know.
    """
    require_method(found, "niches")
    if found.sizes["iteration"] == 1:
        raise InputError("This run was stopped before it had learned its niches. Let it finish.")
    settings = replace(Settings.among(settings_of(found)), seed=choose_seed(seed))
    place = Place(choose_threads(threads), scheduler)
    source, surveyed = _read(cells, reading, recode, images, slide, found.attrs["spacing"])
    classes = list(map(str, found["cell_class"].values))
    if unknown := [name for name in surveyed.classes if name not in classes]:
        raise InputError(
            f"The new images have classes that the niches do not know: {listing(unknown)}. They "
            f"know {listing(classes, 40)}. Rename or drop the others with {Option('recode')}."
        )
    if surveyed.unit != found.attrs["unit"]:
        raise InputError(
            f"The units differ (the niches: {unit_name(found.attrs['unit'])}; the new images: "
            f"{unit_name(surveyed.unit)}). Read both alike, with the same use of "
            f"{Option('pixel_size')}."
        )
    job = NichesJob(source, replace(surveyed, classes=classes), settings, place, found)
    return Run(job, progress=progress).wait()


def _read(
    cells: CohortSource,
    reading: Mapping[str, Any] | None,
    recode: Mapping[str, str | None] | None,
    images: TableSource | None,
    slide: str | None,
    spacing: float | None,
) -> tuple[Source, Survey]:
    renamed = {str(old): new for old, new in (recode or {}).items()}
    source = Source(cells, dict(reading or {}), renamed, slide, [images])
    unmatched = bool(source.reading.get("allow_unmatched"))
    return source, survey(source, source, images, spacing, allow_unmatched=unmatched)
