"""The options of a cohort's fit, and of its outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from terrazzo.errors import InputError, Option, require_choice
from terrazzo.io.cells.settings import reading_setting
from terrazzo.neighbours import settings as neighbours
from terrazzo.niches import settings as niches
from terrazzo.potts import settings as potts
from terrazzo.scan import settings as scan
from terrazzo.settings import Declared, Setting, setting

MEASURES = "shares", "neighbours", "niches", "hot_spots", "theta"  # from the quickest
_OWN_OPTIONS = {"radius": "neighbours", "within": "neighbours", "k": "niches"}


def _for_cohorts(name: str, method: type[Declared] = potts.Settings, **changes: Any) -> Any:
    """An option of a method, with a cohort's own default or help."""
    declared = replace(method.declared()[name], **changes)
    return field(default=declared.default, metadata={Setting: declared})


@dataclass(frozen=True)
class Settings(potts.Settings):
    """Everything, besides the cells, that decides a cohort's numbers."""

    measures: list[str] | None = setting(
        None,
        f"What to measure: any of {', '.join(MEASURES)}. By default, all, in that order; hot "
        "spots only of the classes that are named.",
    )
    radius: neighbours.Radius | None = _for_cohorts("radius", neighbours.Settings)
    within: str | None = _for_cohorts(
        "within",
        neighbours.Settings,
        help="For neighbours, regions to shuffle within: a column of the cells, annotations as "
        "GeoJSON, or a niches result.",
    )
    k: int | None = _for_cohorts("k", niches.Settings, section="")
    hot_spots: list[str] | None = _for_cohorts("hot_spots", scan.HotSpotSettings)
    regions: int = _for_cohorts(
        "regions",
        help="2 fits each image twice: with a background and an area of interest, and as a whole. "
        "1 fits it only as a whole, which is much quicker.",
    )
    spacing: float | None = _for_cohorts(
        "spacing",
        help="The side of a lattice square. By default, the median of the images' own. For θ, one "
        "in µm is rounded.",
    )
    lattice: None = _for_cohorts("lattice", help="Not for a cohort, whose images share a spacing.")
    spacings: None = _for_cohorts("spacings", help="Not for a cohort: run it at each spacing.")
    max_iterations: int = _for_cohorts("max_iterations", default=10_000)
    target_r_hat: float = _for_cohorts("target_r_hat", default=1.05)
    target_ess: float = _for_cohorts("target_ess", default=100)
    recode: Mapping[str, str | None] | None = reading_setting(
        None, "Classes to rename or merge. Those mapped to None are dropped."
    )
    fields: int | None = reading_setting(
        None, "Take each image as a whole slide, and fit this many square fields of it."
    )
    field_side: float | None = reading_setting(
        None, "In the cells' unit. By default, about 10,000 cells fit.", positive=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measures is not None:
            given = [self.measures] if isinstance(self.measures, str) else self.measures
            names = [name.strip() for names in given for name in str(names).split(",")]
            for name in names or [""]:
                require_choice("measures", name, MEASURES)
            object.__setattr__(self, "measures", [name for name in MEASURES if name in names])
        named = [self.hot_spots] if isinstance(self.hot_spots, str) else self.hot_spots
        classes = [] if named is None else list(dict.fromkeys(map(str, named)))
        object.__setattr__(self, "hot_spots", classes or None)
        if "hot_spots" in (self.measures or ()) and not classes:
            raise InputError(f"Name the classes to scan for hot spots with {Option('hot_spots')}.")
        object.__setattr__(self, "radius", neighbours.Settings(radius=self.radius).radius)
        for name, measure in _OWN_OPTIONS.items():
            if getattr(self, name) is not None and measure not in self.chosen:
                raise InputError(f"{Option(name)} needs {measure} among {Option('measures'):name}.")
        if self.field_side is not None and self.fields is None:
            raise InputError(
                f"{Option('field_side')} needs {Option('fields')}, the count of fields of each "
                "slide."
            )

    @property
    def finds_aoi(self) -> bool:
        return self.regions == 2  # `within` is for neighbours

    @property
    def chosen(self) -> list[str]:
        asked = {*(self.measures or MEASURES)} - {"hot_spots"}
        asked |= {"hot_spots"} if self.hot_spots else set()
        return [name for name in MEASURES if name in asked]
