"""Segmentations in JSON, as tables: GeoJSON, HoVer-Net and CellViT."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from terrazzo.errors import InputError, listing

# The kinds of QuPath object that are cells, and not outlines of tissue.
CELL_OBJECTS = frozenset({"cell", "detection"})

# The table, the kind of file as `formats` names it, and notes.
Segmentation = tuple[pd.DataFrame, str, list[str]]
Feature = dict[str, Any]


def read_json(name: str, text: str) -> Segmentation:
    """Return one row for each cell in a JSON document."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON, or is cut short: {error}.") from error
    if isinstance(document, list):
        document = {"features": document}
    elif document.get("type") == "Feature":
        document = {"features": [document]}
    if "nuc" in document:
        nuclei = [{**nucleus, "id": key} for key, nucleus in document["nuc"].items()]
        return _centroid_table(nuclei, {}), "HoVer-Net", []
    if "cells" in document and "type_map" in document:
        return _centroid_table(document["cells"], document["type_map"]), "CellViT", []
    features = document.get("features")
    if features is not None and all("geometry" in feature for feature in features):
        return _geojson(name, features)
    raise InputError(
        f"{name} is JSON, but not GeoJSON or the output of HoVer-Net or CellViT. Save the cells "
        f"as CSV. Its keys are {listing(features[0] if features else document)}."
    )


def _centroid_table(cells: Sequence[dict[str, Any]], type_names: dict[str, str]) -> pd.DataFrame:
    rows = [
        (*cell["centroid"], type_names.get(str(cell.get("type")), cell.get("type")), cell.get("id"))
        for cell in cells
    ]
    return pd.DataFrame(rows, columns=["x", "y", "type", "id"])


def _geojson(name: str, features: Sequence[Feature]) -> Segmentation:
    kinds = [_object_type(feature) for feature in features]
    if not any(kinds):
        return _feature_table(features), "GeoJSON", ["Every feature is taken as a cell."]
    if places := [place for place, kind in enumerate(kinds) if kind in CELL_OBJECTS]:
        cells = _feature_table([features[place] for place in places]).set_axis(places)
        others = len(features) - len(cells)
        notes = [f"{others:,} annotations and other objects are left out."] if others else []
        return cells, "QuPath GeoJSON", notes
    if all((feature["geometry"] or {}).get("type", "").startswith("Multi") for feature in features):
        parts = [
            {
                "properties": feature["properties"],
                "geometry": {"type": feature["geometry"]["type"][5:], "coordinates": part},
            }
            for feature in features
            for part in feature["geometry"]["coordinates"]
        ]
        notes = ["Each part of each annotation is taken as a cell, as CellViT writes them."]
        return _feature_table(parts), "CellViT", notes
    raise InputError(
        f"{name} holds no cells or detections, only {listing(sorted(set(kinds)))} objects. "
        "In QuPath, export the detections too."
    )


def _object_type(feature: Feature) -> str:
    properties = feature.get("properties") or {}
    # Before QuPath 0.3 the id is the type, such as PathCellObject.
    old = str(feature.get("id"))
    oldest = old[4:-6] if old.startswith("Path") and old.endswith("Object") else ""
    return str(properties.get("objectType") or properties.get("object_type") or oldest).lower()


def _feature_table(features: Sequence[Feature]) -> pd.DataFrame:
    from shapely.geometry import shape

    rows = []
    for feature in features:
        properties = feature.get("properties") or {}
        row = {
            key: value for key, value in properties.items() if not isinstance(value, dict | list)
        }
        if isinstance(label := properties.get("classification"), dict):
            row["classification"] = label.get("name") or ": ".join(label.get("names", []))
        elif _object_type(feature):
            row.setdefault("classification", None)
        if "id" in feature and not str(feature["id"]).startswith("Path"):
            row["id"] = feature["id"]
        centre = shape(feature["geometry"]).centroid if feature["geometry"] else None
        x, y = centre.coords[0][:2] if centre else (None, None)
        rows.append({**row, "x": x, "y": y})
    return pd.DataFrame(rows)
