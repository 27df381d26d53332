"""What a visitor changes of a result with no new fit: the count of niches, names and a margin."""

from dataclasses import dataclass, replace

import panel_material_ui as mui
import xarray as xr

from terrazzo import niches
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.record import Input, Record
from terrazzo.apps.widgets.controls import ENTRY, button, column, many, offer, row, text_entry
from terrazzo.apps.widgets.text import heading, hint
from terrazzo.errors import listing

_LEVEL = "found = tz.niches.at_level("


@dataclass(frozen=True, eq=False)
class Shown(Input):
    found: xr.Dataset | None = None
    steps: tuple[str, ...] = ()  # the Python that made it from the fit
    margin: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [] if self.found is None else list(map(str, self.found["niche"].values))


def with_level(old: Shown, k: int) -> Shown:
    if old.found is None or k == len(old.names):
        return old
    steps = old.steps[:-1] if old.steps and old.steps[-1].startswith(_LEVEL) else old.steps
    new = replace(old, found=niches.at_level(old.found, k), steps=(*steps, f"{_LEVEL}found, {k})"))
    # A part may bear its parent's name, so a niche is the same only if its mix is.
    assert new.found is not None
    mixes = old.found["composition"], new.found["composition"]
    kept = [
        name
        for name in old.margin
        if name in new.names and mixes[0].sel(niche=name).equals(mixes[1].sel(niche=name))
    ]
    if len(kept) == len(old.margin):
        return new
    gone = listing(name for name in old.margin if name not in kept)
    return replace(new, margin=()).remarking(f"{gone} is merged or split, so choose the edge anew.")


def with_name(old: Shown, name: str, new: str) -> Shown:
    if old.found is None:
        return old
    change = {str(name): new.strip()}
    return replace(
        old,
        found=niches.rename(old.found, change),
        steps=(*old.steps, f"found = {call('tz.niches.rename', 'found', repr(change))}"),
        margin=tuple(change.get(one, one) for one in old.margin),
    )


def with_margin(old: Shown, names: list[str]) -> Shown:
    return replace(old, margin=tuple(name for name in names if name in old.names))


class Explore:
    """The controls of a `Shown`. They are out of sight until there is a result."""

    def __init__(self, record: Record[Shown]) -> None:
        self._record = record
        self.level = mui.IntSlider(
            label="Niches shown", start=1, end=2, value=1, size="small", margin=(0, 16)
        )
        self.level.sizing_mode = "stretch_width"
        self.niche = mui.Select(label="Niche to rename", options=[""], **ENTRY)
        self.new_name, self.margin = text_entry("Its new name"), many("Distance to the edge of")
        self._about = hint()
        rename = button("Rename", self.rename, width=84, align="center", margin=(0, 10, 0, 0))
        self.layout = column(
            heading("Explore"),
            self.level,
            self._about,
            self.niche,
            row(self.new_name, rename),
            self.margin,
            hint("For an invasive margin: each cell’s distance goes into cell_niches.csv."),
        )
        record.bind(self.level, with_level)
        record.bind(self.margin, with_margin)
        record.draw(self._draw)

    def rename(self) -> None:
        name, new = self.niche.value, self.new_name.value
        self._record.edit(lambda old: with_name(old, name, new), "Renaming")

    def _draw(self, now: Shown) -> None:
        self.layout.visible = now.found is not None
        if now.found is None:
            return
        fitted, most = int(now.found.attrs["fitted_k"]), niches.levels(now.found)[-1]
        self.level.param.update(
            end=max(most, 2), value=len(now.names), marks=[{"value": fitted}], disabled=most == 1
        )
        self._about.say(f"The fit has {fitted}. Fewer merges them, and more divides them.")
        if (before := list(self.niche.options)) != now.names:
            place = min(before.index(self.niche.value), len(now.names) - 1)
            offer(self.niche, now.names, now.names[place])
            self.new_name.value = ""
            self.margin.value = []
            self.margin.options = now.names
        self.margin.value = list(now.margin)
