"""`fit` and `start`: the public way to fit many images."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import xarray as xr
from rich.console import Console

from terrazzo.cohort.job import CohortJob
from terrazzo.cohort.measures import FITS_VERSION, stages
from terrazzo.cohort.parts import NOUNS
from terrazzo.cohort.settings import Settings
from terrazzo.cohort.store import Store
from terrazzo.errors import InputError, Option
from terrazzo.io.files import Location
from terrazzo.io.tables.table import TableSource
from terrazzo.neighbours.settings import Radius
from terrazzo.potts import settings as potts
from terrazzo.run import Progress, Run, Status, blocking, choose_seed, choose_threads
from terrazzo.settings import documented
from terrazzo.tissue.sources import CohortSource, Source, field_options
from terrazzo.tissue.survey import announced, survey
from terrazzo.tissue.within import Within, take_regions
from terrazzo.workers import Place


@documented(Settings, without=["lattice", "spacings"])
def start(
    cells: CohortSource,
    *,
    out: Location | None = None,
    measures: Sequence[str] | None = Settings.measures,
    radius: Radius | None = Settings.radius,
    within: Within | None = Settings.within,
    k: int | None = Settings.k,
    hot_spots: Sequence[str] | None = Settings.hot_spots,
    reading: Mapping[str, Any] | None = None,
    recode: Mapping[str, str | None] | None = Settings.recode,
    images: TableSource | None = None,
    slide: str | None = None,
    fields: int | None = Settings.fields,
    field_side: float | None = Settings.field_side,
    exclude: Sequence[Location] = (),
    allow_unmatched: bool = False,
    model: potts.Model = Settings.model,
    regions: int = Settings.regions,
    spacing: float | None = Settings.spacing,
    chains: int = Settings.chains,
    iterations: int | None = Settings.iterations,
    max_iterations: int = Settings.max_iterations,
    target_r_hat: float = Settings.target_r_hat,
    target_ess: float = Settings.target_ess,
    aoi_share: float | None = Settings.aoi_share,
    e: float | None = Settings.e,
    f: float | None = Settings.f,
    d: float | None = Settings.d,
    tau: float | None = Settings.tau,
    tau_radius: float | None = Settings.tau_radius,
    auxiliary_sweeps: int | None = Settings.auxiliary_sweeps,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    scheduler: Any = None,
    check: Callable[[xr.Dataset], object] | None = None,
    early: Callable[[xr.Dataset], object] | None = None,
    progress: Progress = True,
) -> Run:
    """Look through a cohort, start measuring it in the background, and return the `Run`.

    See docs/cohort.md. A seed of None picks one, which the result records.

    Args:
        cells: A table with an image column, its file, a folder of files, or a list of files.
        out: The folder in which each fit is saved as it finishes. A rerun resumes from it, and
            refits only what changed in data, settings or sampler. None keeps only the result.
        reading: Options of `terrazzo.read_cells`, for every file.
        images: A table of each image's patient and slide, where the cells do not say.
        slide: The cells' column of slides. A DataFrame's column `slide` is found by itself.
        exclude: Files in the folder that hold no cells, such as the table of patients.
        allow_unmatched: Go on although over half find no row in `images`, or in the labels.
        {settings}
        threads: How many of this machine's cores to use. By default, all.
        scheduler: A Dask scheduler's address, or a Client, to run on instead.
        check: Is given the result before any image is fitted, and can raise to call the run off.
        early: Is given the result so far, on the run's thread, as each quick measure is done.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: No image can be fitted, or an option cannot be used.
    """
    regions_given = None if within is None else take_regions(within)
    settings = Settings(
        measures=cast(list[str] | None, measures),
        radius=radius,
        within=regions_given.description if regions_given else None,
        k=k,
        hot_spots=cast(list[str] | None, hot_spots),
        model=model,
        regions=regions,
        spacing=spacing,
        chains=chains,
        iterations=iterations,
        max_iterations=max_iterations,
        target_r_hat=target_r_hat,
        target_ess=target_ess,
        aoi_share=aoi_share,
        e=e,
        f=f,
        d=d,
        tau=Settings.tau if tau is None else tau,
        tau_radius=Settings.tau_radius if tau_radius is None else tau_radius,
        auxiliary_sweeps=Settings.auxiliary_sweeps
        if auxiliary_sweeps is None
        else auxiliary_sweeps,
        seed=choose_seed(seed),
        recode={str(old): new for old, new in (recode or {}).items()} or None,
        fields=fields,
        field_side=field_side,
    )
    cores = choose_threads(threads)
    if out is not None and isinstance(cells, str | PathLike) and _same(cells, out):
        raise InputError(
            f"The results would mix with the cells. Choose another folder with {Option('out')}."
        )
    reading = dict(reading or {})
    if allow_unmatched and "labels" in reading:
        reading["allow_unmatched"] = True
    sampling = field_options(vars(settings))
    others = [images, within, *exclude]
    source = Source(cells, reading, settings.recode or {}, slide, others, sampling, regions_given)
    found = survey(
        source,
        announced(source, progress),
        images,
        spacing,
        allow_unmatched=allow_unmatched,
    )

    store, shared = None if out is None else Store(out, FITS_VERSION), found.spacing
    digests = [entry.digest for entry in found.entries if not entry.fault]
    if store and spacing is None:
        shared = store.settle_spacing(found.spacing, found.unit, digests)
        if shared != found.spacing:
            found.notes.append(
                f"The spacing stays at the earlier run's {shared:.4g}, so that its fits still "
                f"count. A fresh start would choose {found.spacing:.4g}."
            )
    found = replace(found, spacing=shared)
    runs, fits = stages(source, found, settings, store, Place(cores, scheduler))
    saved = vars(replace(settings, spacing=shared, measures=settings.chosen))
    job = CohortJob(found, runs, fits, saved, early)
    if check:
        check(job.result(stopped=False))
    if store:
        store.open(shared if spacing is None else None, found.unit, digests)
    reused = " and ".join(NOUNS[run.name] for run in runs if run.result is not None)
    said = (f"Reusing the saved {reused}. " * bool(reused) + fits.refits).strip()
    if fits.refits and callable(progress):
        progress(Status(fits.refits))
    elif said and progress is True:
        Console(stderr=True).print(said, highlight=False)
    return Run(job, progress=progress)


fit = blocking(
    start,
    name="fit",
    summary="Measure every image of a cohort, and return its Dataset. Ctrl-C keeps what is done.",
)


def _same(first: Location, second: Location) -> bool:
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
