"""Outlines of tissue, from GeoJSON as QuPath exports it."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from terrazzo.errors import InputError
from terrazzo.io.content import MAX_JSON_BYTES, Text, Upload, as_file, reading
from terrazzo.io.tables.segmentations import class_name, object_kind

AnnotationSource = str | PathLike[str] | Upload | Mapping[str, Any] | Sequence[Mapping[str, Any]]

UNNAMED = "Unnamed"
_IGNORED = "Ignore*"  # QuPath's class for folds, dirt and the like


class Outline(NamedTuple):
    name: str | None  # None for what is to be left out
    polygon: Any  # of shapely, in the image's pixels


def read_outlines(source: AnnotationSource) -> list[Outline]:
    """Return each polygon of each annotation, the largest first, so that inner ones come later."""
    import shapely

    name, annotations = _annotations(source)
    outlines, planes = [], set()
    with reading(name):
        for feature in annotations:
            shape = shapely.make_valid(shapely.geometry.shape(feature["geometry"]))
            # Mending a freehand outline may give a collection that holds multipolygons.
            parts = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
            outlines += [Outline(_name(feature.get("properties") or {}), part) for part in parts]
            if parts:
                plane = feature["geometry"].get("plane") or {}
                planes.add((plane.get("z", 0), plane.get("t", 0)))
    if not outlines:
        raise InputError(
            f"{name} holds no annotation with an area. Cells, points and lines are no regions. In "
            "QuPath, export the annotations as GeoJSON."
        )
    if len(planes) > 1:
        raise InputError(
            f"The annotations of {name} lie on {len(planes)} planes of a stack. Export those of "
            "the cells' plane."
        )
    return sorted(outlines, key=lambda one: (-one.polygon.area, one.name is None, one.name or ""))


def _annotations(source: AnnotationSource) -> tuple[str, list[dict[str, Any]]]:
    """The source's name, and its annotations at any depth. Detections are dropped as they come."""
    found = []

    def sift(entry: dict[str, Any]) -> dict[str, Any] | None:
        if not isinstance(entry.get("geometry"), dict):
            return entry
        if object_kind(entry) in ("annotation", ""):
            found.append(entry)
        return None

    file = as_file(source) if isinstance(source, str | PathLike | Upload) else None
    name = file.name if file else "The GeoJSON"
    with reading(name):
        text = Text(file).read(MAX_JSON_BYTES) if file else json.dumps(source)
        try:
            document = json.loads(text, object_hook=sift)
        except json.JSONDecodeError as error:
            raise InputError(f"{name} is not GeoJSON, or is cut short: {error}.") from error
    if isinstance(document, dict) and "coordinates" in document:
        found.append({"geometry": document})
    return name, found


def _name(properties: Mapping[str, Any]) -> str | None:
    label = properties.get("classification")
    names = class_name(label) if isinstance(label, dict) else label, properties.get("name")
    name = next((str(one).strip() for one in names if one not in (None, "")), UNNAMED)
    return None if name == _IGNORED else name
