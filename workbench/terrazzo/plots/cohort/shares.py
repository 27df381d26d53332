"""The patients' shares of each class, or of each niche."""

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, CustomJSTickFormatter, HoverTool, Range1d
from bokeh.plotting import figure

from terrazzo.cohort.feature_tables import measured
from terrazzo.cohort.overview import quartiles
from terrazzo.cohort.units import units_of
from terrazzo.plots.cohort.outcomes import row_figure
from terrazzo.plots.cohort.panels import groups_of, jitter
from terrazzo.plots.maps import naming
from terrazzo.plots.style import INK, add_key

_TICKS = 0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1


def shares(study: xr.Dataset, measure: str, names: list[str]) -> figure:
    """Draw a row for each of these classes or niches, with a point for each patient."""
    units = units_of(study, "group")
    found, (codes, groups, inks) = measured(study, measure, units, ["whole"]), groups_of(units)
    places = {name: place for place, name in enumerate(found.names["feature"])}
    values = found.values[[places[name] for name in names]]
    # On a scale of square roots, rare and common classes can both be read.
    plot = row_figure(
        "Each patient's share, and the median",
        names,
        x_label="share of the cells (square-root scale)",
        x_range=Range1d(-0.02, np.sqrt(np.nan_to_num(values).max(initial=0.01)) + 0.03),
    )
    plot.xaxis.ticker = np.sqrt(_TICKS).tolist()
    plot.xgrid.ticker = plot.xaxis[0].ticker
    plot.xaxis.formatter = CustomJSTickFormatter(code="return `${Math.round(100 * tick ** 2)}%`")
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
    formatters = {"@patient": naming(units.labels["patient"].tolist())}
    plot.add_tools(HoverTool(renderers=marks, tooltips=tooltips, formatters=formatters, limit=3))
    if len(groups) > 1:
        add_key(plot, groups, inks)
    return plot
