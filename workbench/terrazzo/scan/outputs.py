"""The files of a scan. Its view may hold `placing`, and `on_image` to insist that it is enough."""

import json

import xarray as xr

from terrazzo.outputs import Output, Outputs, View
from terrazzo.scan.exports import geojson
from terrazzo.scan.label_images import label_bytes, why_unplaced
from terrazzo.scan.summaries import members, on_grid, summary
from terrazzo.tissue.frame import lacking_for_pixels
from terrazzo.tissue.settings import Placement


def _about_outlines(result: xr.Dataset, _: View) -> str:
    return f"The outlines, for {'QuPath' if on_grid(result) else 'a GIS'}."


def _outlines(result: xr.Dataset, view: View) -> str:
    return json.dumps(geojson(result, **view.get("placing", {})))


def _about_labels(result: xr.Dataset, _: View) -> str:
    if why_unplaced(result, Placement()) and not lacking_for_pixels(result):
        return "Each cluster's rank, a pixel a square: the positions are not an image's pixels."
    return "Each cluster's rank, in the image's pixels."


def _labels(result: xr.Dataset, view: View) -> bytes:
    placement = Placement(**view.get("placing", {}))
    if (
        view.get("on_image")
        and (fault := why_unplaced(result, placement))
        and lacking_for_pixels(result)
    ):
        raise fault
    return label_bytes(result, placement)


outputs = Outputs(
    Output("summary.csv", "One row for each cluster.", lambda result, _: summary(result)),
    Output("members.csv", "What is in each cluster.", lambda result, _: members(result)),
    Output("labels.tif", _about_labels, _labels, when=on_grid, optional=True),
    Output("clusters.geojson", _about_outlines, _outlines, optional=True),
)
