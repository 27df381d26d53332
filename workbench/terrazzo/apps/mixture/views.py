"""The tabs of the clusters page."""

from typing import NamedTuple

import pandas as pd
import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.widgets.controls import column, plot, row
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.mixture.lookup import find_genes
from terrazzo.mixture.summaries import gene_means
from terrazzo.mixture.wording import agreement_text, facts, gene_set_text, summary_text
from terrazzo.plots.mixture.chains import CountTrace
from terrazzo.plots.mixture.heatmaps import CoClustering, Expression
from terrazzo.plots.mixture.profiles import Profile
from terrazzo.plots.mixture.report import AGREEMENT, about_gene_sets

_ROWS, _COLUMNS = 3, 3  # of profiles on a page
_COMPANIONS = 10


class Grouping(NamedTuple):
    """What the views need of a result, at one number of groups."""

    result: xr.Dataset
    labels: pd.Series
    bands: xr.Dataset
    table: pd.DataFrame
    suggested: int
    sentences: list[str]
    gene_sets: pd.DataFrame | None


def grouping(result: xr.Dataset) -> Grouping:
    k = result.attrs.get("groups")
    return Grouping(
        result,
        mixture.clusters(result, k),
        mixture.cluster_profiles(result, k),
        summary_text(result, k),
        mixture.suggest_groups(result),
        mixture.describe(result),
        gene_set_text(result, k) if "gene_set" in result.dims else None,
    )


class Maps(pn.viewable.Viewer):
    """Both heatmaps, live, with the findings under them."""

    def __init__(self) -> None:
        super().__init__()
        self.together, self.values = CoClustering(height=330), Expression(height=365)
        self.together.follow_zoom()
        self.values.follow_zoom()
        self._facts, self._findings = Text(), Text()
        self._maps = row(plot(self.together.figure), plot(self.values.figure), visible=False)

    def wait(self, *paragraphs: str) -> None:
        """Show words in place of a result."""
        self._maps.visible = False
        self._facts.say()
        self._findings.say(*paragraphs)

    def show(
        self, result: xr.Dataset, labels: pd.Series, linkage: mixture.Linkage, *findings: str
    ) -> None:
        self.together.show(result, labels, linkage)
        self.values.show(result, labels)
        self._maps.visible = True
        self._facts.facts(facts(result))
        if findings:
            self._findings.say(*findings, "Drag on a map to zoom in.")
        elif len(labels) < result.attrs["genes"]:
            self._findings.say(f"While the chains run, the maps follow {len(labels)} of the genes.")
        else:
            self._findings.say()

    def __panel__(self) -> pn.Column:
        return column(self._facts, self._maps, self._findings)


class Profiles(pn.viewable.Viewer):
    """The clusters' profiles, a page at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._bands = xr.Dataset()
        self._plots = [Profile(height=95) for _ in range(_ROWS * _COLUMNS)]
        self.pager = mui.Pagination(count=1, value=0, size="small", visible=False)
        self.pager.param.watch(lambda _: self._draw(), "value")
        panes = [column(plot(profile.figure), min_width=200) for profile in self._plots]
        self._grid = [row(*panes[at : at + _COLUMNS]) for at in range(0, len(panes), _COLUMNS)]

    def show(self, bands: xr.Dataset) -> None:
        self._bands, pages = bands, (bands.sizes["cluster"] - 1) // len(self._plots) + 1
        self.pager.param.update(
            value=min(self.pager.value, pages - 1), count=pages, visible=pages > 1
        )
        self._draw()

    def _draw(self) -> None:
        for label, profile in enumerate(self._plots, self.pager.value * len(self._plots) + 1):
            profile.figure.visible = label <= self._bands.sizes["cluster"]
            if profile.figure.visible:
                profile.show(self._bands, label)

    def __panel__(self) -> pn.Column:
        about = hint("Each line is a mean, and its band holds the middle 80% of the members.")
        return column(row(about, self.pager), *self._grid)


class Found(pn.viewable.Viewer):
    """One gene, over its cluster's profile, and its likeliest companions."""

    def __init__(self) -> None:
        super().__init__()
        self.line = hint()  # stands under the search box
        self._profile = Profile(height=260, ticks=30)
        self._about, self._companions = Text(), Text(max_width=330)
        self._details = row(plot(self._profile.figure), self._companions, visible=False)

    def show(self, shown: Grouping, text: str) -> str | None:
        """Look for a gene, and return its name if it was clustered."""
        found = find_genes(shown.result, text) if text.strip() else []
        self._details.visible = bool(found) and not found[0].left_out
        if not found:
            self.line.say(text.strip() and f"No name holds {text.strip()!r}.")
            self._about.say("Type a name, or a part of one, under Find, and press Enter.")
            return None
        (gene, is_whole, left_out), names = found[0], [match.name for match in found]
        caveat = f"No name is exactly {text.strip()!r}. " * (not is_whole)
        others = names[1:] and f"Also: {', '.join(names[1:4])}{', …' * (len(names) > 4)}"
        if left_out:
            words = f"{caveat}{gene} was left out, among the rows {left_out}."
            self.line.say(words, others or "")
            self._about.say(words)
            return None
        own = shown.result.sel(gene=gene)
        label, words = int(shown.labels[gene]), f"cluster {int(own['cluster'])}"
        words += f", with confidence {float(own['confidence']):.2f}"
        words = f"{gene} is in {f'group {label}: ' * ('groups' in shown.result.attrs)}{words}."
        self.line.say(caveat + words, others or "")
        self._about.say(f"{caveat}{words} The dashed line is its own profile.")
        self._profile.show(shown.bands, label, gene_means(shown.result).T[gene])
        nearest = mixture.companions(shown.result, gene).head(_COMPANIONS)
        table = {
            "Most often with": nearest.index,
            "Probability": nearest.map("{:.2f}".format).array,
        }
        self._companions.table(pd.DataFrame(table))
        return gene

    def __panel__(self) -> pn.Column:
        return column(self._about, self._details)


class Meaning(pn.viewable.Viewer):
    """The gene sets that each cluster or group holds more of than chance would give."""

    def __init__(self) -> None:
        super().__init__()
        self._about, self._table = Text(), Text()

    def show(self, shown: Grouping) -> None:
        self._table.say()
        if (table := shown.gene_sets) is None:
            self._about.say("To learn what the clusters mean, upload gene sets under Explore.")
            return
        label = str(table.columns[0]).lower()
        self._about.say(about_gene_sets(shown.result, label, found=not table.empty))
        if not table.empty:
            self._table.table(table)

    def __panel__(self) -> pn.Column:
        return column(self._about, self._table)


class Chains(pn.viewable.Viewer):
    def __init__(self) -> None:
        super().__init__()
        self._trace, self._table = CountTrace(height=200), Text()

    def show(self, result: xr.Dataset) -> None:
        self._trace.show(result)
        self._table.table(agreement_text(result))

    def __panel__(self) -> pn.Column:
        return column(plot(self._trace.figure), self._table, hint(AGREEMENT))
