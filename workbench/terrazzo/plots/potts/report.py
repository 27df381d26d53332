"""What the report of a Potts fit says and shows."""

import pandas as pd
import xarray as xr
from bokeh.models import Title
from bokeh.plotting import figure

from terrazzo.io.results import notes, settings_of
from terrazzo.plots.draws import Density, Trace
from terrazzo.plots.maps import cell_map
from terrazzo.plots.neighbours.beside import Beside
from terrazzo.plots.page import Page, Section
from terrazzo.plots.potts import spacings
from terrazzo.plots.potts.chains import slowest, theta_draws
from terrazzo.plots.potts.check import neighbours
from terrazzo.plots.potts.hidden import AoiMap, ClassMap, given_regions
from terrazzo.plots.potts.interactions import matrix
from terrazzo.plots.style import FONT, MUTED
from terrazzo.potts import aoi, cell_table, describe, summary
from terrazzo.potts.checks import neighbour_check
from terrazzo.potts.estimability import lack_of_structure
from terrazzo.potts.summaries import has_outline
from terrazzo.potts.wording import SIGN, facts, outline_rule, summary_text

_TRACES = 4
_OF_THE_AREA = " It learns the area's prior, and measures θ within smoothed regions."


def page(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> Page:
    smoothing = "The model smooths the cells into one hidden class for each site of a lattice. "
    outlined, about_maps = {}, "" if lack_of_structure(result) else smoothing
    if has_outline(result):
        share = float(aoi(result, cut=cut, fdr=fdr).sum() / result["tissue"].sum())
        outlined = {"Outline": f"{outline_rule(cut, fdr)}, {share:.0%} of the tissue"}
        about_maps += "The outline's value changes neither θ nor the sentences above. "
    table, names = summary(result), [str(name) for name in result["cell_class"].values]
    regions = [rows for _, rows in table.groupby("region", sort=False) if rows["estimable"].any()]
    chains: list[figure] = []
    for row in slowest(table, _TRACES):
        draws, title = theta_draws(result, row)
        chains += [Trace(label="θ").show(draws, title).figure]
        chains += [Density(label="θ: its posterior, by chain").show(draws, title).figure]
    beside = Beside.of(_cells(result), (result.attrs["spacing_y"], result.attrs["spacing_x"]))
    sections = [
        Section(
            "Where",
            f"{about_maps}Drag a map to pan, and hold Ctrl and scroll to zoom.",
            _maps(result, names, cut, fdr),
            columns=3,
        ),
        Section(
            "Which classes mix",
            f"{SIGN} θ depends on the spacing, so compare images only at one spacing.",
            [matrix(rows, names, result.attrs["unit"]) for rows in regions],
            table=summary_text(table, result.attrs["unit"]),
        ),
    ]
    if "curve_mean" in result:
        sections.append(Section("θ by spacing", spacings.ABOUT, spacings.curves(result)))
    counted = " ".join([beside.text, *beside.differences(table)])
    sections.append(Section("Which classes are neighbours", counted, beside.figures()))
    if chains:
        advice = (
            "Each colour is an independent chain, after its warm-up. Chains that agree overlap, "
            "and show no drift. These are the θ with the fewest effective samples."
        )
        sections.append(Section("How sure", advice, chains))
    if regions:
        advice = (
            "Images were simulated from the fit, and neighbours were counted in each: a cell's "
            "six nearest. A dot far outside its band marks a pair whose θ is only a rough summary, "
            "often because the classes are arranged on a finer scale than the lattice."
        )
        sections.append(
            Section("Does the model fit?", advice, [neighbours(neighbour_check(result))])
        )
    if assumed := notes(result):
        sections.append(Section("What was assumed", "", table=pd.DataFrame({"Note": assumed})))
    return Page(
        title="Which cell classes mix, and where",
        facts=facts(result) | outlined,
        findings=describe(result),
        sections=sections,
        source="Hidden Potts mixture of Li et al., Biostatistics 20:565 (2019). Terrazzo's "
        "default model adds class abundance with slow trends, and a corner-copy cell model."
        + _OF_THE_AREA
        * ("aoi_probability" in result),
    )


def _cells(result: xr.Dataset) -> pd.DataFrame:
    cells = cell_table(result)[["x", "y", "cell_class"]]
    return cells[~result["cell_outside"].values] if "cell_outside" in result else cells


def _maps(
    result: xr.Dataset, names: list[str], cut: float | None, fdr: float | None
) -> list[figure]:
    cells = cell_map(_cells(result), classes=names)
    if lack_of_structure(result):
        return [cells]
    maps = [cells, ClassMap(result, like=cells).figure]
    if "aoi_probability" in result:
        area = AoiMap(result, like=cells)
        area.show(result, cut=cut, fdr=fdr)
        area.outline_on(cells)
        maps.append(area.figure)
        # Within the figure, since it may be saved and shown alone.
        for plot in (cells, area.figure) if has_outline(result) else ():
            caption = Title(text=f"Outline: {outline_rule(cut, fdr)}", text_font_size="12px")
            caption.update(text_font=FONT, text_font_style="normal", text_color=MUTED)
            plot.add_layout(caption, "below")
    elif settings_of(result).get("within"):
        maps.append(given_regions(result, like=cells))
    return maps
