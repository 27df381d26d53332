"""The files of a fit. Its view may hold `cut` or `fdr`, and `placing`."""

import json

import pandas as pd
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.outputs import Output, Outputs, View
from terrazzo.potts.exports import aoi_geojson
from terrazzo.potts.spacings import curve
from terrazzo.potts.summaries import (
    aoi,
    cell_table,
    class_map,
    has_outline,
    region_map,
    summary,
    why_no_outline,
)
from terrazzo.potts.wording import outline_rule


def _has_aoi(result: xr.Dataset) -> bool:
    return "aoi_probability" in result


def _rule(view: View) -> dict[str, float]:
    return {name: view[name] for name in ("cut", "fdr") if name in view}


def _about_cells(result: xr.Dataset, _: View) -> str:
    if _has_aoi(result):
        return "Each cell, with its probability of being in the area of interest."
    return "Each cell, whether it was used, and any region that it lay in."


def _about_sites(result: xr.Dataset, view: View) -> str:
    within = f", and whether it is within the outline ({outline_rule(**_rule(view))})"
    return f"Each site's hidden class{within * has_outline(result)}."


def _by_site(result: xr.Dataset, view: View) -> pd.DataFrame:
    maps = {"hidden_class": class_map(result), "tissue": result["tissue"]}
    if _has_aoi(result):
        maps["aoi_probability"] = result["aoi_probability"]
    if outlined := has_outline(result):
        maps["in_aoi"] = aoi(result, **_rule(view))
    if result.sizes["region"] > 1:
        maps["region"] = result["tissue"].copy(data=result["region"].values[region_map(result)])
    sites = xr.Dataset(maps).to_dataframe()
    table = sites.loc[sites["tissue"], ["x", "y", *(name for name in maps if name != "tissue")]]
    return table.assign(outline=outline_rule(**_rule(view))) if outlined else table


def _about_outline(result: xr.Dataset, view: View) -> str:
    return (
        why_no_outline(result, **_rule(view))
        or f"The outline ({outline_rule(**_rule(view))}), to drag onto the image in QuPath."
    )


def _outline(result: xr.Dataset, view: View) -> str:
    if reason := why_no_outline(result, **_rule(view)):
        raise InputError(reason)
    return json.dumps(aoi_geojson(result, **_rule(view) | view.get("placing", {})))


outputs = Outputs(
    Output("summary.csv", "θ for each region and pair.", lambda result, _: summary(result)),
    Output(
        "spacings.csv",
        "The same, at each spacing.",
        lambda result, _: curve(result),
        when=lambda result: "curve_mean" in result,
    ),
    Output("cell_aoi.csv", _about_cells, lambda result, _: cell_table(result)),
    Output("sites.csv", _about_sites, _by_site),
    Output("aoi.geojson", _about_outline, _outline, when=_has_aoi, optional=True),
)
