"""Segmentations in JSON, as tables: GeoJSON, HoVer-Net and CellViT."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing

# The kinds of QuPath object that are cells, and not outlines of tissue.
CELL_OBJECTS = frozenset({"cell", "detection"})
_LARGEST_CELL = 10_000  # square pixels: 28 µm across, at 40×


class Segmentation(NamedTuple):
    table: pd.DataFrame
    kind: str  # as `cells.formats` names it
    notes: Sequence[str] = ()
    stated: dict[str, Any] | None = None


class Feature(NamedTuple):
    """What is kept of a GeoJSON feature. A slide's outlines and measurements would fill memory."""

    kind: str
    row: dict[str, Any]
    area: float
    parts: np.ndarray | None  # x, y and area, if it is an annotation in several parts


def read_json(name: str, text: str) -> Segmentation:
    """Return one row for each cell in a JSON document."""
    try:
        document = json.loads(text, object_hook=_reduced)
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON, or is cut short: {error}.") from error
    if not isinstance(document, dict):
        document = {"features": [document] if isinstance(document, Feature) else document}
    if "nuc" in document:
        nuclei = [{**nucleus, "id": key} for key, nucleus in document["nuc"].items()]
        stated = {"magnification": document.get("mag")}
        return Segmentation(_centroid_table(nuclei, {}), "HoVer-Net", (), stated)
    if "cells" in document and "type_map" in document:
        return Segmentation(_centroid_table(document["cells"], document["type_map"]), "CellViT")
    features = document.get("features")
    if features is not None and all(isinstance(feature, Feature) for feature in features):
        return _geojson(name, features)
    raise InputError(
        f"{name} is JSON, but not GeoJSON or the output of HoVer-Net or CellViT. Save the cells "
        f"as CSV. Its keys are {listing(features[0] if features else document)}."
    )


def _reduced(entry: dict[str, Any]) -> dict[str, Any] | Feature:
    if "centroid" in entry:
        entry.pop("contour", None)
    return _feature(entry) if isinstance(entry.get("geometry", ""), dict | None) else entry


def _centroid_table(cells: Sequence[dict[str, Any]], type_names: dict[str, str]) -> pd.DataFrame:
    rows = [
        (*cell["centroid"], type_names.get(str(cell.get("type")), cell.get("type")), cell.get("id"))
        for cell in cells
    ]
    return pd.DataFrame(rows, columns=["x", "y", "type", "id"])


def _geojson(name: str, features: Sequence[Feature]) -> Segmentation:
    kinds = [feature.kind for feature in features]
    if not any(kinds):
        table = pd.DataFrame([feature.row for feature in features])
        return Segmentation(table, "GeoJSON", ["Every feature is taken as a cell."])
    if cells := {place: one for place, one in enumerate(features) if one.kind in CELL_OBJECTS}:
        table = pd.DataFrame([cell.row for cell in cells.values()], index=list(cells))
        table = table[~_within_cells(table, list(cells.values()))]
        for axis in ("Z-slice", "Timepoint"):  # QuPath leaves out the first plane
            if axis in table:
                table = table.fillna({axis: 0})
        others = len(features) - len(table)
        notes = [f"{others:,} annotations and other objects are left out."] if others else []
        return Segmentation(table, "QuPath GeoJSON", notes)
    parts = [feature.parts for feature in features if feature.parts is not None]
    if len(parts) == len(features):
        x, y, area = np.concatenate(parts).T
        if area[area > _LARGEST_CELL].sum() <= area.sum() / 2:
            rows = pd.DataFrame([feature.row for feature in features])
            rows = rows.loc[rows.index.repeat(list(map(len, parts)))].reset_index(drop=True)
            notes = ["Each part of each annotation is taken as a cell, as CellViT writes them."]
            table = rows.drop(columns="id", errors="ignore").assign(x=x, y=y)
            return Segmentation(table, "CellViT", notes)
    raise InputError(
        f"{name} holds no cells or detections, only {listing(sorted(set(kinds)))} objects. "
        "In QuPath, export the detections too."
    )


def _within_cells(table: pd.DataFrame, features: Sequence[Feature]) -> np.ndarray:
    """Mark the detections that are spots inside a cell."""
    from scipy.spatial import KDTree

    points = table[["x", "y"]].to_numpy(float)
    areas = np.array([feature.area for feature in features])
    is_cell = np.array([feature.kind == "cell" for feature in features])
    placed = np.isfinite(points).all(axis=1)
    cells, spots = np.flatnonzero(is_cell & placed), np.flatnonzero(~is_cell & placed)
    within = np.zeros(len(features), bool)
    if cells.size and spots.size:
        distance, nearest = KDTree(points[cells]).query(points[spots])
        host = areas[cells[nearest]]
        within[spots] = (np.pi * distance**2 < host) & (2 * areas[spots] < host)
    return within


def _feature(feature: dict[str, Any]) -> Feature:
    import shapely

    properties, geometry = feature.get("properties") or {}, feature["geometry"]
    kind = object_kind(feature)
    row = {key: value for key, value in properties.items() if not isinstance(value, dict | list)}
    if isinstance(label := properties.get("classification"), dict):
        row["classification"] = class_name(label)
    elif kind:
        row.setdefault("classification", None)
    if "id" in feature and not _kind_in_id(feature):
        row["id"] = feature["id"]
    if not geometry:
        return Feature(kind, {**row, "x": None, "y": None}, 0, None)
    if plane := geometry.get("plane"):
        row |= {"Z-slice": plane.get("z", 0), "Timepoint": plane.get("t", 0)}
    shape, parts = shapely.geometry.shape(geometry), None
    if kind not in CELL_OBJECTS and geometry["type"].startswith("Multi"):
        pieces = shapely.get_parts(shape)
        pieces = pieces[~shapely.is_empty(pieces)]
        parts = np.c_[shapely.get_coordinates(shapely.centroid(pieces)), shapely.area(pieces)]
    x, y = (None, None) if shape.is_empty else shape.centroid.coords[0][:2]
    return Feature(kind, {**row, "x": x, "y": y}, shape.area, parts)


def object_kind(feature: dict[str, Any]) -> str:
    """QuPath's type of a feature, such as cell or annotation. Other programs give none."""
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or _kind_in_id(feature)
    return str(kind).lower()


def _kind_in_id(feature: dict[str, Any]) -> str:
    """Before QuPath 0.3 the id is the type, such as PathCellObject."""
    old = str(feature.get("id"))
    return old[4:-6] if old.startswith("Path") and old.endswith("Object") else ""


def class_name(label: dict[str, Any]) -> str:
    """A derived class is a list of names, or in older files a name with its parent."""
    name = str(label.get("name") or ": ".join(label.get("names", [])))
    parent = class_name(label["parentClass"]) if label.get("parentClass") else ""
    return f"{parent}: {name}" if parent and not name.startswith(f"{parent}: ") else name
