"""Traces and densities of one quantity's (chain, iteration) draws. Both can be redrawn in place."""

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, NumeralTickFormatter
from scipy import ndimage

from terrazzo.plots.style import ACCENT, colours, new_figure

_TRACE_POINTS, _BINS = 400, 120
# A clear line stands in for the draws, since Bokeh warns of axes that have no range.
_NO_DRAWS = {"xs": [[0, 1]], "ys": [[0, 1]], "colour": ["#00000000"]}


class Trace:
    """Each chain's path."""

    def __init__(self, *, label: str, height: int = 130) -> None:
        self.source = ColumnDataSource(dict(_NO_DRAWS), name="trace")
        self.figure = new_figure("", x_label="iteration", y_label=label, frame_height=height)
        self.figure.multi_line("xs", "ys", color="colour", alpha=0.65, source=self.source)
        self.figure.x_range.range_padding = 0
        self.figure.xaxis.formatter = NumeralTickFormatter(format="0,0")

    def show(self, draws: xr.DataArray, title: str) -> "Trace":
        thinned = draws.isel(iteration=slice(None, None, draws.shape[1] // _TRACE_POINTS + 1))
        self.source.data = {
            "xs": [thinned["iteration"].values.astype(np.int32)] * len(thinned),
            "ys": list(thinned.values.astype(np.float32)),
            "colour": colours(len(thinned)),
        }
        self.figure.title.text.text = title
        return self


class Density:
    """The posterior, filled, and each chain's own estimate of it."""

    def __init__(self, *, label: str, height: int = 130) -> None:
        self._pooled = ColumnDataSource({"x": [], "y": []})
        self._chains = ColumnDataSource(dict(_NO_DRAWS))
        self.figure = new_figure("", x_label=label, frame_height=height)
        self.figure.varea("x", 0, "y", source=self._pooled, color=ACCENT, alpha=0.15)
        self.figure.multi_line("xs", "ys", color="colour", alpha=0.8, source=self._chains)
        self.figure.yaxis.visible = self.figure.ygrid.visible = False
        self.figure.y_range.start = 0

    def show(self, draws: xr.DataArray, title: str) -> "Density":
        grid, curves = density_curves(list(draws.values))
        self._pooled.data = {"x": grid, "y": np.mean(curves, axis=0)}
        self._chains.data = {
            "xs": [grid] * len(curves),
            "ys": curves,
            "colour": colours(len(curves)),
        }
        self.figure.title.text.text = title
        return self


def density_curves(samples: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Smooth each sample with one Gaussian kernel, on one grid."""
    pooled = np.concatenate(samples)
    # Draws of a chain are correlated, so the bandwidth stops shrinking at a few hundred.
    width = (pooled.std() or 1e-3) * min(pooled.size, 500) ** -0.2
    edges = np.linspace(pooled.min() - 3 * width, pooled.max() + 3 * width, _BINS + 1)
    counts = [np.histogram(sample, edges, density=True)[0] for sample in samples]
    curves = [ndimage.gaussian_filter1d(row, width / (edges[1] - edges[0])) for row in counts]
    return (edges[1:] + edges[:-1]) / 2, curves
