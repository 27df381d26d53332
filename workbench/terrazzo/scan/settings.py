"""The options of a scan, and its size limits."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from terrazzo.errors import require_choice, require_count, require_number
from terrazzo.run import choose_seed

Search = Literal["multiscale", "circular", "uls", "tree", "connected-tree"]
Score = Literal["auto", "poisson", "binomial", "bell", "gaussian"]
Null = Literal["auto", "poisson", "binomial", "bell", "gaussian", "permutation", "spectrum"]
Direction = Literal["high", "low"]
Validity = Literal["zhou", "mse", "minimax"]
CHOICES = {
    "search": get_args(Search),
    "score": get_args(Score),
    "null": get_args(Null),
    "direction": get_args(Direction),
    "validity": get_args(Validity),
}

MAX_PIXELS = 2048 * 2048
MAX_EDGES = 2_000_000
MAX_REPLICATES = 99_999
MAX_CLUSTERS = 100
MAX_PARTS = 4096  # choosing among more would take time as their square


def in_words(model: str) -> str:
    """A score's or a null's name, as it is written in a sentence."""
    return model.capitalize() if model in ("poisson", "bell", "gaussian") else model


@dataclass(frozen=True)
class Settings:
    search: Search = "multiscale"
    score: Score = "auto"
    null: Null = "auto"
    direction: Direction = "high"
    max_share: float | None = None
    replicates: int = 999
    max_clusters: int = 10
    penalty: float = 0.1
    validity: Validity = "zhou"
    max_parts: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        if self.max_share is not None:
            require_number("max_share", self.max_share, 1e-7, 0.9)
        if self.max_parts is not None:
            require_count("max_parts", self.max_parts, 2, MAX_PARTS)
        require_count("replicates", self.replicates, 0, MAX_REPLICATES)
        require_count("max_clusters", self.max_clusters, 1, MAX_CLUSTERS)
        require_number("penalty", self.penalty, 0, 100)
        require_count("seed", self.seed, 0, 2**63 - 1)

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Pick the settings out of a public function's arguments."""
        given = {field.name: options[field.name] for field in fields(cls)}
        given["seed"] = choose_seed(given["seed"])
        return cls(**given)

    @property
    def share(self) -> float:
        """The largest share of the population that a cluster may hold."""
        return float(self.max_share or (0.25 if self.search == "multiscale" else 0.5))

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "high" else -1.0
