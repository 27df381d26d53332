"""The controls that say what to measure in a cohort, and how."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from terrazzo.apps.widgets.columns import carried_length
from terrazzo.apps.widgets.controls import Number, checkbox, column, many, offer, select, text_entry
from terrazzo.apps.widgets.entries import NONE
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.text import heading, hint
from terrazzo.cohort.settings import Settings
from terrazzo.errors import InputError
from terrazzo.neighbours.settings import parse_radius

QUICK = {"iterations": 300, "chains": 2}
_LENGTHS = {"Until converged": "converged", "A quick look": "quick"}
_TITLES = {"neighbours": "Neighbours", "niches": "Niches", "theta": "θ, which is the slowest"}
_MAX_LISTED = 2000


class FitControls:
    """The classes' shares cost nothing, and so are always measured."""

    def __init__(self, *, quick: bool) -> None:
        self.measures = {name: checkbox(title, True) for name, title in _TITLES.items()}
        self.radius = text_entry("Radius")
        self.radius.placeholder = "automatic"
        self.within = select("Within the regions of", {NONE: NONE}, NONE)
        self.k = Number("Number of niches")
        self.hot_spots = many("Hot spots of")
        self.length = select("Length of each fit", _LENGTHS, "quick" if quick else "converged")
        self.find_aoi = checkbox("Look for areas of interest", True)
        self._settings = SettingsForm(Settings, folded=["spacing", "seed"])
        self.labels = self._settings.labels | {
            "measures": "Measures",
            **{name: getattr(self, name).label for name in ("radius", "within", "k", "hot_spots")},
        }
        about = hint("In the cells' unit. By default, about two cells' widths.")
        own = {
            "neighbours": column(self.radius, about, self.within),
            "niches": column(self.k),
            "theta": column(self.length, self.find_aoi),
        }
        self.layout = column(heading("Measures"))
        for name, box in self.measures.items():
            box.link(own[name], value="visible")
            self.layout.extend([box, own[name]])
        self.layout.extend([self.hot_spots, self._settings.layout])
        self.offer_columns(())
        self.offer_classes(())

    def offer_columns(self, columns: Sequence[str]) -> None:
        """Those of the cells that might name regions."""
        kept = self.within.value if self.within.value in columns else NONE
        offer(self.within, {name: name for name in (NONE, *columns[:_MAX_LISTED])}, kept)
        self.within.visible = bool(columns)

    def offer_classes(self, classes: Sequence[str]) -> None:
        """Those that can be scanned for hot spots."""
        kept = [name for name in self.hot_spots.value if name in classes]
        self.hot_spots.param.update(options=list(classes), value=kept, visible=bool(classes))

    def carry_lengths(self, stretch: float | None) -> list[str]:
        """Keep typed lengths the same on the tissue, and say what became of them."""
        spacing, said = self._settings.controls["spacing"], list[str]()
        if isinstance(spacing.value, int | float):
            spacing.value, said = carried_length(spacing.value, stretch, spacing.label)
        try:
            radii = np.atleast_1d(parse_radius(self.radius.value)).tolist()
        except InputError:  # Run will say so
            return said
        carried = [carried_length(radius, stretch, self.radius.label) for radius in radii]
        self.radius.value = ", ".join(f"{new:g}" for new, _ in carried if new is not None)
        return [*said, *(remark for _, remarks in carried for remark in remarks)]

    def read(self) -> Settings:
        chosen = ["shares", *(name for name, box in self.measures.items() if box.value)]
        options: dict[str, Any] = {"measures": None if len(chosen) > len(_TITLES) else chosen}
        options["hot_spots"] = self.hot_spots.value
        if "neighbours" in chosen:
            options["radius"] = parse_radius(text) if (text := self.radius.value.strip()) else None
            options["within"] = None if self.within.value == NONE else self.within.value
        if "niches" in chosen:
            options["k"] = self.k.value
        if "theta" in chosen:
            options["regions"] = 1 + self.find_aoi.value
            options |= QUICK if self.length.value == "quick" else {}
        return self._settings.read(**options)
