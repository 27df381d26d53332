"""How the number of clusters moved."""

import xarray as xr
from bokeh.plotting import figure

from terrazzo.plots.draws import Trace


class CountTrace:
    """Each chain's number of clusters, warm-up included."""

    def __init__(self, *, height: int = 170) -> None:
        self._trace = Trace(label="clusters", height=height)
        self.figure = self._trace.figure
        self.figure.y_range.start, self.figure.yaxis.ticker.min_interval = 0, 1
        self._shade = self.figure.vstrip(
            [0], [0], fill_color="black", fill_alpha=0.05, line_color=None
        )

    def show(self, result: xr.Dataset) -> "CountTrace":
        early = result["warm_up_clusters"].rename(warm_up="iteration")
        counts = xr.concat([early, result["n_clusters"]], "iteration")
        self._trace.show(counts, "Clusters in each chain (grey: warm-up)")
        self._shade.data_source.data = {"x0": [0], "x1": [early.sizes["iteration"]]}
        return self


def cluster_counts(result: xr.Dataset) -> figure:
    """Draw each chain's number of clusters, warm-up included.

    Args:
        result: A mixture's result.
    """
    return CountTrace().show(result).figure
