"""The options of a mixture fit, and the size limits."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from terrazzo.settings import Declared, seed_setting, setting

Model = Literal["moderated", "elliptical", "spherical", "averaged"]
Linkage = Literal["average", "complete"]

MAX_GENES = 20_000
MAX_CONDITIONS = 1_000
MAX_GENE_CONDITIONS = 2_000_000  # genes x conditions
MAX_CLUSTERS = 500

_model, _sampler = partial(setting, section="Model"), partial(setting, section="Sampler")


@dataclass(frozen=True)
class Settings(Declared):
    """Everything, besides the profiles, that decides a fit's numbers."""

    model: Model = _model(
        "moderated",
        "The replicates' variance is one for each gene (spherical), one for each gene and "
        "condition (elliptical), the same but drawn towards the gene's own level (moderated), or "
        "ignored (averaged). Without replicates it is always averaged.",
        label="Replicate variances",
    )
    components: int | None = _model(
        None, "Fit a finite mixture with at most this many clusters.", within=(1, MAX_CLUSTERS)
    )
    alpha: float = _model(1.0, "The prior's readiness to open a cluster.", within=(1e-6, 1e3))
    min_width: float = _model(
        0.0,
        "A floor under each cluster's variance, as a share of the variance between genes. More "
        "gives fewer, broader clusters; try 0.3.",
        label="Minimum width",
        within=(0, 10),
    )
    chains: int = _sampler(4, "How many independent chains to run.", within=(1, 16))
    iterations: int = _sampler(1000, "Of each chain. Half are warm-up.", within=(2, 1_000_000))
    annealing: bool = _sampler(True, "Whether the warm-up starts with flattened weights.")
    split_merge: bool = _sampler(True, "Whether whole clusters may split and merge.")
    seed: int = seed_setting()
    # A result records what was done, whoever decided it.
    scale: bool | None = _model(
        None,
        "Cluster by shape alone, with each gene shifted and scaled to mean 0 and SD 1. By default "
        "counts and other unlogged abundances are, and log ratios are not. Raw counts in a plain "
        "array are first normalised and logged, unless this is off.",
        label="Cluster by",
    )

    @property
    def warm_up(self) -> int:
        return self.iterations // 2
