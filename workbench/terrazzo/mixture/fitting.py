"""`fit` and `start`: the public way to cluster profiles."""

from dataclasses import replace

from terrazzo.mixture.job import Sampler
from terrazzo.mixture.profiles import Profiles, as_profiles
from terrazzo.mixture.scaling import as_clustered
from terrazzo.mixture.settings import Model, Settings
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads


def start(
    data: Profiles,
    *,
    scale: bool | None = None,
    model: Model = "moderated",
    components: int | None = None,
    alpha: float = 1.0,
    min_width: float = 0.0,
    chains: int = 4,
    iterations: int = 1000,
    annealing: bool = True,
    split_merge: bool = True,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start clustering replicated profiles in the background, and return the `Run`.

    The model is that of Medvedovic, Yeung and Bumgarner, Bioinformatics 20:1222 (2004). See
    docs/mixture.md. While the run is going, a snapshot covers at most 600 evenly spaced genes.

    Args:
        data: (gene, condition, replicate) values with NaN where missing, as `read_expression`
            returns. A table of genes by conditions counts as one replicate.
        scale: Cluster by shape alone, with each gene shifted and scaled to mean 0 and SD 1. By
            default counts and other unlogged abundances are, and log ratios are not. Raw counts
            in a plain array are first normalised and logged, unless this is False.
        model: The replicates' variance is one for each gene ("spherical"), one for each gene and
            condition ("elliptical"), the same but drawn towards the gene's own level
            ("moderated"), or ignored ("averaged"). Without replicates it is always "averaged".
        components: Fit a finite mixture with at most this many clusters.
        alpha: The prior's readiness to open a cluster.
        min_width: A floor under each cluster's variance, as a share of the variance between
            genes. More gives fewer, broader clusters.
        chains: How many independent chains to run.
        iterations: The length of each chain. Its first half is warm-up.
        annealing: Whether the warm-up starts with flattened weights.
        split_merge: Whether whole clusters may split and merge.
        seed: The same seed gives the same numbers. None picks one, which the result records.
        threads: By default, one for each chain, up to the number of cores.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The data or an option cannot be used.
    """
    settings = Settings(
        model,
        components,
        alpha,
        min_width,
        chains,
        iterations,
        annealing,
        split_merge,
        choose_seed(seed),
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
