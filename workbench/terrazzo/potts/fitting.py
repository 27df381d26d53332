"""`fit` and `start`: the public way to fit one image."""

import pandas as pd

from terrazzo.potts.sampler import Sampler
from terrazzo.potts.settings import MAX_ITERATIONS, Model, Settings
from terrazzo.potts.tissue import prepare
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads


def start(
    cells: pd.DataFrame,
    *,
    model: Model = "default",
    regions: int = 2,
    spacing: float | None = None,
    lattice: tuple[int, int] | None = None,
    chains: int = 4,
    iterations: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
    target_r_hat: float = 1.02,
    target_ess: float = 400,
    aoi_share: float | None = None,
    e: float | None = None,
    f: float | None = None,
    d: float | None = None,
    tau: float = 0.0,
    tau_radius: float = 3.0,
    auxiliary_sweeps: int = 4,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start fitting a hidden Potts mixture in the background, and return its `Run`.

    The model is that of Li et al., Biostatistics 20:565 (2019). See docs/potts.md.

    Args:
        cells: One image, with columns x, y and cell_class.
        model: "default", or "published" for the paper's model as it stands.
        regions: 2 for a background and an area of interest (AOI); 1 for one θ everywhere.
        spacing: The side of a lattice square, in the cells' unit. By default, such that an
            occupied square holds four cells. θ depends on it: compare images at one spacing.
        lattice: (rows, columns) of sites, stretched over the cells, instead of a spacing.
        chains: How many independent chains to run.
        iterations: The length of each chain, warm-up included. None runs until they converge.
        max_iterations: The cap on a run to convergence.
        target_r_hat: Convergence needs every estimable θ's R-hat at or below this,
        target_ess: and its bulk effective sample size at or above this.
        aoi_share: The AOI's expected share of the tissue, 0.01 to 0.4, which sets e and f.
        e: The prior log-odds that a site with no neighbour in the AOI is in it.
        f: What each neighbour in the AOI adds to those log-odds. The default model learns e
            and f, unless one of these three options is given.
        d: Published model: fix how closely cells follow their corner spins. None samples it.
        tau: Published model: how fast a class fades with the distance to its nearest spin.
        tau_radius: The bound on that distance, in squares.
        auxiliary_sweeps: Gibbs sweeps in each exchange step. More are slower and more exact.
        seed: The same seed gives the same numbers. None picks one, which the result records.
        threads: By default, every core. Chains get one each, and on a large lattice the rest.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The cells or an option cannot be used.
    """
    settings = Settings(
        model=model,
        regions=regions,
        spacing=spacing,
        lattice=lattice,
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
    return Run(Sampler(prepare(cells, settings), settings, threads), progress=progress)


fit = blocking(
    start,
    name="fit",
    summary="Fit a hidden Potts mixture, and return its Dataset. Ctrl-C keeps the draws so far.",
)
