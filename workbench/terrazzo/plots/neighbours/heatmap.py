"""The enrichment of every two classes, as a matrix."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.plotting import figure

from terrazzo.errors import counted
from terrazzo.neighbours.averages import overview, units_of
from terrazzo.neighbours.wording import estimate, is_clear, length, ranked
from terrazzo.plots.matrix import class_matrix
from terrazzo_kernels.arrays import Integers

MOST_CLASSES = 32  # that can be read on half a page
_LIMIT = 2.0  # one colour scale for every image


def enrichment(result: xr.Dataset, *, region: str | None = None, title: str = "") -> figure:
    """Draw every pair at the main radius. A dot marks one that clearly differs from chance.

    Args:
        result: From `terrazzo.neighbours.measure`.
        region: One of the regions of `within`. By default they are pooled.
        title: Shown above the plot.
    """
    table = overview(result, region=region)
    title = title or (f"In {region}" if region is not None else "")
    return heatmap(result, table, shown_classes(result, table), title=title)


def shown_classes(result: xr.Dataset, table: pd.DataFrame) -> Integers:
    """Those with a figure in the `overview`: of too many, the clearest pairs' and the commonest."""
    order = ranked(table)
    unlike = order[order["enrichment"].notna() & (order["class_a"] != order["class_b"])]
    leading = unlike.groupby(unlike["enrichment"] > 0).head(MOST_CLASSES // 8).index.to_numpy()
    commonest = np.argsort(-result["cells"].values.sum(axis=0), kind="stable")
    known = table["enrichment"].notna().to_numpy().reshape(commonest.size, -1).any(axis=0)
    commonest = commonest[known[commonest]] if known.any() else commonest
    wanted = np.concatenate([*np.divmod(leading, known.size), commonest])
    return np.sort(pd.unique(wanted)[:MOST_CLASSES])


def heatmap(
    result: xr.Dataset,
    table: pd.DataFrame,
    shown: Integers,
    *,
    title: str = "",
    triangle: bool = False,
) -> figure:
    """Draw some classes' rows of an `overview`."""
    rows = table.iloc[(shown[:, None] * result.sizes["cell_class"] + shown).ravel()]
    units, details = units_of(result), []
    for row in rows.to_dict("records"):
        evidence = f", in {counted(row['units'], units.noun)}"
        details.append(estimate(row) + evidence * bool(units.number > 1 and row["units"]))

    def square(values: Any) -> Any:
        return np.asarray(values).reshape(shown.size, shown.size)

    return class_matrix(
        list(map(str, result["cell_class"].values[shown])),
        square(rows["enrichment"]),
        title=title or f"Enrichment within {length(result.attrs['radius'], result)}",
        scale="Blue is rarer than by chance, red more often",
        limit=_LIMIT,
        marked=square(is_clear(rows)),
        details=square(np.array(details, object)),
        drawn=np.tri(shown.size, dtype=bool) if triangle else None,
    )
