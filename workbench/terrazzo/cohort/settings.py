"""The options of a cohort's fit, and of its outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from terrazzo.errors import InputError, Option, require_choice
from terrazzo.io.cells.settings import reading_setting
from terrazzo.potts import settings as potts
from terrazzo.settings import Setting, setting

MEASURES = "shares", "neighbours", "niches", "theta"  # from the quickest


def _for_cohorts(name: str, **changes: Any) -> Any:
    """An option of the Potts fit, with a cohort's own default or help."""
    declared = replace(potts.Settings.declared()[name], **changes)
    return field(default=declared.default, metadata={Setting: declared})


@dataclass(frozen=True)
class Settings(potts.Settings):
    """Everything, besides the cells, that decides a cohort's numbers."""

    measures: list[str] | None = setting(
        None, f"What to measure: any of {', '.join(MEASURES)}. By default, all, in that order."
    )
    regions: int = _for_cohorts(
        "regions",
        help="2 fits each image twice: with a background and an area of interest, and as a whole. "
        "1 fits it only as a whole, which is much quicker.",
    )
    spacing: float | None = _for_cohorts(
        "spacing", help="The side of a lattice square. By default, the median of the images' own."
    )
    lattice: None = _for_cohorts("lattice", help="Not for a cohort, whose images share a spacing.")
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
        if self.field_side is not None and self.fields is None:
            raise InputError(
                f"{Option('field_side')} needs {Option('fields')}, the count of fields of each "
                "slide."
            )

    @property
    def chosen(self) -> list[str]:
        return list(self.measures or MEASURES)
