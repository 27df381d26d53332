"""The files of a scan. Its view may hold `placing`."""

import json

import xarray as xr

from terrazzo.outputs import Output, Outputs, View
from terrazzo.scan.exports import geojson, label_bytes
from terrazzo.scan.summaries import members, on_grid, summary


def _about_outlines(result: xr.Dataset, _: View) -> str:
    return f"The outlines, for {'QuPath' if on_grid(result) else 'a GIS'}."


def _outlines(result: xr.Dataset, view: View) -> str:
    return json.dumps(geojson(result, **view.get("placing", {})))


outputs = Outputs(
    Output("summary.csv", "One row for each cluster.", lambda result, _: summary(result)),
    Output("members.csv", "What is in each cluster.", lambda result, _: members(result)),
    Output(
        "labels.tif",
        "Each cluster's rank, as an image.",
        lambda result, _: label_bytes(result),
        when=on_grid,
    ),
    Output("clusters.geojson", _about_outlines, _outlines, optional=True),
)
