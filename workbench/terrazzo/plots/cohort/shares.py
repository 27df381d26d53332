"""The patients' shares of each class or niche, and their hot spots."""

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, Range1d
from bokeh.plotting import figure

from terrazzo.cohort.feature_tables import measured
from terrazzo.cohort.overview import quartiles
from terrazzo.cohort.text_tables import feature_text
from terrazzo.cohort.units import units_of
from terrazzo.plots.cohort.outcomes import row_figure
from terrazzo.plots.cohort.panels import groups_of, jitter
from terrazzo.plots.maps import naming
from terrazzo.plots.style import INK, add_key

_TICKS = 0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1
_HOT_TICKS = 0, 1, 2, 5, 10, 20, 50, 100, 200


def shares(study: xr.Dataset, measure: str, names: list[str]) -> figure:
    """Draw a row for each of these features, with a point for each patient."""
    units = units_of(study, "group")
    found, (codes, groups, inks) = measured(study, measure, units, ["whole"]), groups_of(units)
    places = {name: place for place, name in enumerate(found.names["feature"])}
    values = found.values[[places[name] for name in names]]
    plot = _axes(measure, names, np.nan_to_num(values).max(initial=0.01))
    lane = 0.76 / len(groups)
    lanes = lane * (np.arange(len(groups)) - (len(groups) - 1) / 2)
    marks = []
    for group, ink in enumerate(inks):
        own = np.flatnonzero(codes == group)
        row, patient = np.indices((len(names), own.size)).reshape(2, -1)
        y = row + lanes[group] + 0.25 * lane * jitter(patient)
        share = values[:, own].ravel()
        data = {"x": np.sqrt(share), "y": y, "share": share, "patient": own[patient]}
        source = ColumnDataSource({name: one.astype(np.float32) for name, one in data.items()})
        marks.append(plot.scatter("x", "y", source=source, size=4, color=ink, alpha=0.6))
        median, y = np.sqrt(quartiles(values[:, own])[1]), np.arange(len(names)) + lanes[group]
        plot.segment(median, y - lane / 2, median, y + lane / 2, color=INK, width=2)
    tooltips = [("patient", "@patient{name}"), ("share", "@share{0.00%}")]
    if measure == "hot_spots":
        tooltips[1] = "value", "@share{0.00}"
    formatters = {"@patient": naming(units.labels["patient"].tolist())}
    plot.add_tools(HoverTool(renderers=marks, tooltips=tooltips, formatters=formatters, limit=3))
    if len(groups) > 1:
        add_key(plot, groups, inks)
    return plot


def _axes(measure: str, names: list[str], most: float) -> figure:
    """On a scale of square roots, the rare and the common can both be read."""
    ticks: tuple[float, ...] = _TICKS
    # A niche is named after its classes, so a figure that stands alone must say which it has.
    what = "niche shares" if measure == "niche" else "class shares"
    label, form = "share of the cells", "{:.0%}"
    if measure == "hot_spots":
        names = [feature_text({"measure": measure, "feature": name}) for name in names]
        what, label, form = "hot spots", "count or area", "{}"
        ticks, most = _HOT_TICKS, max(most, 1)
    plot = row_figure(
        f"Each patient's {what}, and the median",
        names,
        x_label=f"{label} (square-root scale)",
        x_range=Range1d(-0.03 * np.sqrt(most), 1.04 * np.sqrt(most)),
    )
    labels = {float(np.sqrt(tick)): form.format(tick) for tick in ticks}
    plot.xaxis.update(ticker=list(labels), major_label_overrides=labels)
    plot.xgrid.ticker = plot.xaxis[0].ticker
    return plot
