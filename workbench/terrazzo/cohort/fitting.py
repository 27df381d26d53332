"""`fit` and `start`: the public way to fit many images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr
from rich.console import Console

from terrazzo.cohort.job import CohortJob
from terrazzo.cohort.sources import CohortSource, Image, Source, field_options
from terrazzo.cohort.store import Store
from terrazzo.cohort.survey import survey
from terrazzo.cohort.workers import Cluster, Cores, Workers
from terrazzo.errors import InputError
from terrazzo.io.files import Location
from terrazzo.io.tables.table import TableSource
from terrazzo.potts.settings import Model, Settings
from terrazzo.run import Progress, Run, Status, blocking, choose_seed, choose_threads

MAX_ITERATIONS = 10_000


def start(
    cells: CohortSource,
    *,
    out: Location | None = None,
    reading: Mapping[str, Any] | None = None,
    recode: Mapping[str, str | None] | None = None,
    images: TableSource | None = None,
    slide: str | None = None,
    fields: int | None = None,
    field_side: float | None = None,
    exclude: Sequence[Location] = (),
    allow_unmatched: bool = False,
    model: Model = "default",
    regions: int = 2,
    spacing: float | None = None,
    chains: int = 4,
    iterations: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
    target_r_hat: float = 1.05,
    target_ess: float = 100,
    aoi_share: float | None = None,
    e: float | None = None,
    f: float | None = None,
    d: float | None = None,
    tau: float | None = None,
    tau_radius: float | None = None,
    auxiliary_sweeps: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    scheduler: Any = None,
    check: Callable[[xr.Dataset], object] | None = None,
    progress: Progress = True,
) -> Run:
    """Look through a cohort, start fitting its images in the background, and return the `Run`.

    Options that are not described here are those of `terrazzo.potts.fit`. See docs/cohort.md.

    Args:
        cells: A table with an image column, its file, a folder of files, or a list of files.
        out: The folder in which each fit is saved as it finishes. A rerun resumes from it, and
            refits only what changed in data, settings or sampler. None keeps only the result.
        reading: Options of `terrazzo.read_cells`, for every file.
        recode: Classes to rename or merge. Those mapped to None are dropped.
        images: A table of each image's patient and slide, where the cells do not say.
        slide: The cells' column of slides. A DataFrame's column `slide` is found by itself.
        fields: Take each image as a whole slide, and fit this many square fields of it.
        field_side: In the cells' unit. By default, enough for about 10,000 cells.
        exclude: Files in the folder that hold no cells, such as the table of patients.
        allow_unmatched: Go on although over half find no row in `images`, or in the labels.
        regions: 2 fits each image twice: with a background and an area of interest, and as a
            whole. 1 fits it only as a whole, which is much quicker.
        spacing: The side of a lattice square. By default, the median of the images' own.
        threads: How many of this machine's cores to use. By default, all.
        scheduler: A Dask scheduler's address, or a Client, to run on instead.
        check: Is given the result before any image is fitted, and can raise to call the run off.

    Raises:
        InputError: No image can be fitted, or an option cannot be used.
    """
    seed, cores = choose_seed(seed), choose_threads(threads)
    given = dict(locals())
    settings = Settings.among(given)
    if out is not None and isinstance(cells, str | PathLike) and _same(cells, out):
        raise InputError("The results would mix with the cells. Choose another folder with out=.")
    changes = {str(old): new for old, new in (recode or {}).items()}
    reading = dict(reading or {})
    if allow_unmatched and "labels" in reading:
        reading["allow_unmatched"] = True
    source = Source(cells, reading, changes, slide, [images, *exclude], field_options(given))
    announced = _announced(source, progress)
    found = survey(source, announced, images, spacing, allow_unmatched=allow_unmatched)

    store, shared = None if out is None else Store(out), found.spacing
    digests = [entry.digest for entry in found.entries if not entry.reason]
    if store and spacing is None:
        shared = store.settle_spacing(found.spacing, found.unit, digests)
        if shared != found.spacing:
            found.notes.append(
                f"The spacing stays at the earlier run's {shared:.4g}, so that its fits still "
                f"count. A fresh start would choose {found.spacing:.4g}."
            )
    settings = replace(settings, spacing=shared)
    whole = replace(settings, regions=1, aoi_share=None, e=None, f=None)
    fits = [settings, whole] if regions == 2 else [whole]

    def connect() -> Workers:
        n_fits = len(fits) * sum(not entry.reason for entry in found.entries)
        return Cores(cores, n_fits) if scheduler is None else Cluster(scheduler)

    options = vars(settings) | {
        "recode": changes or None,
        "fields": fields,
        "field_side": field_side,
    }
    job = CohortJob(source, found, fits, options, store, connect)
    if check:
        check(job.result(stopped=False))
    if store:
        store.open(shared if spacing is None else None, found.unit, digests)
    if job.refits and callable(progress):
        progress(Status(job.refits))
    elif job.refits and progress:
        Console(stderr=True).print(job.refits, highlight=False)
    return Run(job, progress=progress)


fit = blocking(
    start,
    name="fit",
    summary="Fit every image of a cohort, and return its Dataset. Ctrl-C keeps those finished.",
)


def _same(first: Location, second: Location) -> bool:
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()


def _announced(source: Source, progress: Progress) -> Iterator[Image]:
    console = Console(stderr=True, quiet=progress is not True)
    with console.status("Reading", spinner="line") as spinner:
        for count, image in enumerate(source, 1):
            spinner.update(message := f"Reading image {count:,}")
            if callable(progress):
                progress(Status(message))
            yield image
