"""The tables of a neighbours result."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.neighbours.averages import overview
from terrazzo.neighbours.summaries import curves, summary
from terrazzo.outputs import Output, Outputs, View


def _curves(result: xr.Dataset, _: View) -> pd.DataFrame:
    """Without blanks and mirrored pairs, which would be most of a cohort's rows."""
    count = result.sizes["cell_class"]
    table = curves(result.isel(pair=np.flatnonzero(np.tri(count).T)))
    return table[table["estimable"]].drop(columns="estimable")


def _by_region(result: xr.Dataset, _: View) -> pd.DataFrame:
    tables = {name: summary(result, region=name) for name in result["region"].values}
    table: pd.DataFrame = pd.concat(tables, names=["region"]).reset_index("region")
    return table[table["expected"] > 0]


outputs = Outputs(
    Output("summary.csv", "Each image and pair, at the main radius.", lambda it, _: summary(it)),
    Output("overview.csv", "Each pair, over all the images.", lambda it, _: overview(it)),
    Output("curves.csv", "Each measurable pair's enrichment at every radius.", _curves),
    Output(
        "regions.csv",
        "Each region's own figures, for the pairs that it has.",
        _by_region,
        when=lambda result: "region" in result.dims,
    ),
)
