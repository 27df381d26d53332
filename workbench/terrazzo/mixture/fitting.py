"""`fit` and `start`: the public way to cluster profiles."""

from dataclasses import replace

from terrazzo.mixture.job import Sampler
from terrazzo.mixture.profiles import Profiles, as_profiles
from terrazzo.mixture.scaling import as_clustered
from terrazzo.mixture.settings import Model, Settings
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads
from terrazzo.settings import documented


@documented(Settings)
def start(
    data: Profiles,
    *,
    scale: bool | None = Settings.scale,
    model: Model = Settings.model,
    components: int | None = Settings.components,
    alpha: float = Settings.alpha,
    min_width: float = Settings.min_width,
    chains: int = Settings.chains,
    iterations: int = Settings.iterations,
    annealing: bool = Settings.annealing,
    split_merge: bool = Settings.split_merge,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start clustering replicated profiles in the background, and return the `Run`.

    The model is that of Medvedovic, Yeung and Bumgarner, Bioinformatics 20:1222 (2004). See
    docs/mixture.md. While the run is going, a snapshot covers at most 600 evenly spaced genes.
    A seed of None picks one, which the result records.

    Args:
        data: (gene, condition, replicate) values with NaN where missing, as `read_expression`
            returns. A table of genes by conditions counts as one replicate.
        {settings}
        threads: By default, one for each chain, up to the number of cores.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The data or an option cannot be used.
    """
    settings = Settings(
        model=model,
        components=components,
        alpha=alpha,
        min_width=min_width,
        chains=chains,
        iterations=iterations,
        annealing=annealing,
        split_merge=split_merge,
        seed=choose_seed(seed),
    )
    profiles, scaled = as_clustered(as_profiles(data), scale)
    settings = replace(settings, scale=scaled)
    if profiles.count("replicate").max() < 2:
        settings = replace(settings, model="averaged")
    return Run(Sampler(profiles, settings, min(choose_threads(threads), chains)), progress=progress)


fit = blocking(
    start,
    name="fit",
    summary="Cluster replicated profiles, and return the Dataset. Ctrl-C keeps the draws so far.",
)
