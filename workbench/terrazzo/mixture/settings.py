"""The options of a mixture fit, checked."""

from dataclasses import dataclass
from typing import Literal

from terrazzo.errors import require_choice, require_count, require_number

Model = Literal["moderated", "elliptical", "spherical", "averaged"]
Linkage = Literal["average", "complete"]

MAX_GENES = 20_000
MAX_CONDITIONS = 1_000
MAX_CELLS = 2_000_000  # genes times conditions
MAX_CLUSTERS = 500
MAX_CHAINS = 16
MAX_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """See `terrazzo.mixture.start`."""

    model: Model = "moderated"
    components: int | None = None
    alpha: float = 1.0
    min_width: float = 0.0
    chains: int = 4
    iterations: int = 1000
    annealing: bool = True
    split_merge: bool = True
    seed: int = 0
    scale: bool = False  # what was done, whoever decided it

    def __post_init__(self) -> None:
        require_choice("model", self.model, Model)
        if self.components is not None:
            require_count("components", self.components, 1, MAX_CLUSTERS)
        require_number("alpha", self.alpha, 1e-6, 1e3)
        require_number("min_width", self.min_width, 0, 10)
        require_count("chains", self.chains, 1, MAX_CHAINS)
        require_count("iterations", self.iterations, 2, MAX_ITERATIONS)
        require_count("seed", self.seed, 0, 2**63 - 1)

    @property
    def warm_up(self) -> int:
        return self.iterations // 2
