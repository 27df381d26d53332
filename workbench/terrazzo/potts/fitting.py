"""`fit` and `start`: the public way to fit one image."""

from collections.abc import Sequence

import pandas as pd

from terrazzo.potts.binning import prepare
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Model, Settings
from terrazzo.potts.spacings import CurveSampler
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads
from terrazzo.settings import documented
from terrazzo.tissue.within import Within, take_regions


@documented(Settings)
def start(
    cells: pd.DataFrame,
    *,
    model: Model = Settings.model,
    regions: int = Settings.regions,
    spacing: float | None = Settings.spacing,
    lattice: tuple[int, int] | None = Settings.lattice,
    within: Within | None = Settings.within,
    spacings: Sequence[float] | None = Settings.spacings,
    chains: int = Settings.chains,
    iterations: int | None = Settings.iterations,
    max_iterations: int = Settings.max_iterations,
    target_r_hat: float = Settings.target_r_hat,
    target_ess: float = Settings.target_ess,
    aoi_share: float | None = Settings.aoi_share,
    e: float | None = Settings.e,
    f: float | None = Settings.f,
    d: float | None = Settings.d,
    tau: float = Settings.tau,
    tau_radius: float = Settings.tau_radius,
    auxiliary_sweeps: int = Settings.auxiliary_sweeps,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start fitting a hidden Potts mixture in the background, and return its `Run`.

    The model is that of Li et al., Biostatistics 20:565 (2019). See docs/potts.md. A seed of
    None picks one, which the result records.

    Args:
        cells: One image, with columns x, y and cell_class.
        {settings}
        threads: By default, every core. Chains get one each, and on a large lattice the rest.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The cells or an option cannot be used.
    """
    given = None if within is None else take_regions(within)
    settings = Settings(
        model=model,
        regions=regions,
        spacing=spacing,
        lattice=lattice,
        within=given.description if given else None,
        spacings=spacings,
        chains=chains,
        iterations=iterations,
        max_iterations=max_iterations,
        target_r_hat=target_r_hat,
        target_ess=target_ess,
        aoi_share=aoi_share,
        e=e,
        f=f,
        d=d,
        tau=tau,
        tau_radius=tau_radius,
        auxiliary_sweeps=auxiliary_sweeps,
        seed=choose_seed(seed),
    )
    threads = choose_threads(threads)
    job = CurveSampler if settings.spacings else Sampler
    return Run(job(prepare(cells, settings, given), settings, threads), progress=progress)


fit = blocking(
    start,
    name="fit",
    summary="Fit a hidden Potts mixture, and return its Dataset. Ctrl-C keeps the draws so far.",
)
