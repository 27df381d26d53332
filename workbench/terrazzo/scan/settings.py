"""The options of a scan, and its size limits."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from terrazzo.io.images.settings import image_setting
from terrazzo.settings import Declared, seed_setting, setting

Search = Literal["multiscale", "circular", "uls", "tree", "connected-tree"]
Score = Literal["auto", "poisson", "binomial", "bell", "gaussian"]
Null = Literal["auto", "poisson", "binomial", "bell", "gaussian", "permutation", "spectrum"]
Direction = Literal["high", "low"]
Validity = Literal["zhou", "mse", "minimax"]

MAX_PIXELS = 2048 * 2048
MAX_EDGES = 2_000_000
MAX_REPLICATES = 99_999
MAX_CLUSTERS = 100
MAX_PARTS = 4096  # choosing among more would take time as their square
USUAL_PIXEL_MM, USUAL_SLICE_MM = 0.7, 2.0
LEVEL = 0.05  # of significance

_model, _cells = partial(setting, section="Model"), partial(setting, section="Cells")


def in_words(model: str) -> str:
    """A score's or a null's name, as it is written in a sentence."""
    return model.capitalize() if model in ("poisson", "bell", "gaussian") else model


def _max_clusters(help: str) -> Any:
    return _model(10, help, label="Most clusters", within=(1, MAX_CLUSTERS))


@dataclass(frozen=True)
class Settings(Declared):
    """How any map is searched and tested. The public calls give these by position."""

    search: Search = _model("multiscale", "Which zones to try.")
    score: Score = _model(
        "auto", "How to score a zone. The automatic choice tells counts from grey values."
    )
    null: Null = _model(
        "auto", "What to test against. The automatic one fits the dispersion and the correlation."
    )
    direction: Direction = _model("high", "High rates, or low ones.", label="Look for")
    max_share: float | None = _model(
        None,
        "The most of the population that a cluster may hold. By default 0.25 for the multiscale "
        "search, and 0.5 for the others.",
        label="Largest share",
        within=(1e-7, 0.9),
    )
    replicates: int = _model(
        999,
        "Maps to draw from the null. Each is searched in full. 0 skips the test.",
        within=(0, MAX_REPLICATES),
    )
    max_clusters: int = _max_clusters("The most clusters to report. They do not overlap.")
    penalty: float = _model(
        0.1,
        "Multiscale search: what each edge on a cluster's boundary takes off its score.",
        within=(0, 100),
    )
    validity: Validity = _model(
        "zhou", "Tree searches: the index that chooses the cut.", label="Validity index (trees)"
    )
    max_parts: int | None = _model(
        None,
        "Tree searches: the most parts. By default one for every four sites, up to 4,096.",
        within=(2, MAX_PARTS),
    )
    seed: int = seed_setting()

    @property
    def share(self) -> float:
        """The largest share of the population that a cluster may hold."""
        return float(self.max_share or (0.25 if self.search == "multiscale" else 0.5))

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "high" else -1.0


@dataclass(frozen=True)
class TissueSettings(Declared):
    """How cells become a map."""

    cell_class: list[str] | None = _cells(
        None, "The class, or several, whose share of each square's cells is scanned.", label="Class"
    )
    spacing: float | None = _cells(
        None,
        "The side of a square, in the cells' unit. By default, about 20 cells fit in one.",
        positive=True,
    )


@dataclass(frozen=True)
class HotSpotSettings(Declared):
    """Which classes are scanned in each image of a cohort."""

    hot_spots: list[str] | None = setting(
        None, "A class whose hot spots are counted in each image. Give it once for each class."
    )
    seed: int = seed_setting()


@dataclass(frozen=True)
class NoduleSettings(Declared):
    pixel_size: float | None = image_setting(
        None,
        f"Millimetres a pixel. By default the file's, or else {USUAL_PIXEL_MM}.",
        within=(0.05, 5),
    )
    slice_spacing: float | None = image_setting(
        None,
        f"Millimetres from one slice to the next. By default the file's, or else {USUAL_SLICE_MM}.",
        within=(0.05, 50),
    )
    max_diameter: float = image_setting(30.0, "Of a nodule, in millimetres.", within=(1, 200))
    max_clusters: int = _max_clusters("The most candidates to report.")
