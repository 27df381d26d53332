"""What every result on many images says of them: their patients, counts and some of their cells."""

import hashlib
import json
import re
from collections import Counter

import numpy as np
import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import notes
from terrazzo.tissue.survey import Survey
from terrazzo_kernels.arrays import Mask

VARIABLES = (
    *("reason", "cells", "cells_hash", "image_patient", "image_slide", "patient"),
    *("dot_x", "dot_y", "dot_label", "dot_count", "dot_origin_x", "dot_origin_y"),
)
ATTRIBUTES = "input_files", "input_columns", "unit", "y_down", "spacing", "notes"
# For a paper, from an image's `reason`. The first that matches counts.
_LEFT_OUT = {
    r"Only \d+ cells have a class; an image needs (\d+)": r"had under \1 classified cells",
    "All cells are of one class": "had cells of only one class",
    "The cells lie on one line": "had all cells on one line",
    ".": "could not be read or measured",
    "": "had not been measured yet",
}


def inventory(survey: Survey, dim: str = "image") -> xr.Dataset:
    """The `VARIABLES`, over the images in the survey's order. A skipped image has a `reason`.

    `dim` is for a result in which `image` names something else.
    """
    entries, classes = survey.entries, survey.classes
    places = {name: place for place, name in enumerate(classes)}
    drawn = [(entry.dots, sorted(entry.counts)) for entry in entries if entry.dots]
    y, x = np.concatenate([dots.points for dots, _ in drawn]).T
    labels = [np.array([*map(places.get, own)], np.int16)[dots.labels] for dots, own in drawn]
    origins = np.array([entry.dots.origin if entry.dots else (0, 0) for entry in entries], float)
    counts = [[entry.counts.get(name, 0) for name in classes] for entry in entries]
    return xr.Dataset(
        {
            "reason": (dim, np.array([entry.reason for entry in entries], object)),
            "cells": ((dim, "cell_class"), counts),
            "cells_hash": (dim, np.array([entry.digest for entry in entries], object)),
            "dot_x": ("dot", x),
            "dot_y": ("dot", y),
            "dot_label": ("dot", np.concatenate(labels)),
            "dot_count": (dim, [len(entry.dots.labels) if entry.dots else 0 for entry in entries]),
            "dot_origin_x": (dim, origins[:, 1]),
            "dot_origin_y": (dim, origins[:, 0]),
        },
        coords={
            dim: [entry.name for entry in entries],
            "image_patient": (dim, [entry.patient for entry in entries]),
            "image_slide": (dim, [entry.slide for entry in entries]),
            "patient": sorted({entry.patient for entry in entries} - {""}),
            "cell_class": classes,
        },
        attrs={
            **survey.input_names,
            "unit": survey.unit,
            "y_down": int(survey.y_down),
            "spacing": survey.spacing,
            "notes": json.dumps(survey.notes),
        },
    )


def census(result: xr.Dataset, used: Mask) -> str:
    """For a methods paragraph: what was analysed, in which unit, and the images not `used`."""
    patients = set(result["image_patient"].values[used]) - {""}
    cells, images = int(result["cells"].values[used].sum()), int(used.sum())
    text = (
        f"The analysis took in {counted(cells, 'classified cell')} of "
        f"{result.sizes['cell_class']} classes, in {counted(images, 'image')}"
    )
    text += f" from {counted(len(patients), 'patient')}." if images > 1 else "."
    if reasons := Counter(map(_why_left_out, result["reason"].values[~used])):
        why = ": " + "; ".join(f"{count:,} {one}" for one, count in reasons.most_common())
        why = why if len(reasons) > 1 else f", which {next(iter(reasons))}"
        text += f" It left out {counted(reasons.total(), 'image')}{why}."
    return " ".join([text, *conversion(result)])


def _why_left_out(reason: str) -> str:
    matches = ((re.match(words, reason), why) for words, why in _LEFT_OUT.items())
    return next(match.expand(why) for match, why in matches if match)


def conversion(result: xr.Dataset) -> list[str]:
    """Any sentence on converted positions. Only the reader's note says that, and by how much."""
    for note in notes(result):
        if size := re.search(r"converted (at \S+ µm a pixel)", note):
            rate = "at each file's own pixel size" if note.startswith("In one of") else size[1]
            return [f"Positions were converted from pixels {rate}."]
    return []


def input_hash(survey: Survey) -> str:
    inputs = json.dumps([(entry.name, entry.patient, entry.digest) for entry in survey.entries])
    return hashlib.sha256(inputs.encode()).hexdigest()
