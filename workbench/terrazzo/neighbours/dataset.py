"""The Dataset that is a neighbours result. It has the survey's `inventory`, and these.

`pair` is every ordered pair of classes, a class with itself too: pair a × classes + b has the
coordinates `class_a` and `class_b`. `radius` rises, and `attrs["radius"]` is the main one.
Distances are in `attrs["unit"]`. An image that is skipped (see its `reason`) or waiting is all NaN.

(image, radius, pair), the same for (a, b) and (b, a)
    observed, expected    Ordered pairs within the radius, and their mean as labels are shuffled.
                          So two cells of one class count twice. Both are given for rare classes
                          too, and are 0 for an absent one.
    enrichment            log(observed / expected), with half a pair added to the first. Where
                          there is no pair, it is added to both.
    enrichment_low, enrichment_high, enrichment_sd    Its 95% interval, and the sd behind that.
(image, radius)
    crowding              The log of all pairs, over those of cells spread evenly on the tissue.
    pair_share            The share of all pairs of cells that lie within the radius.
(image, pair)
    nearest, nearest_shuffled          The median distance from a cell of a to the nearest other b.
    near_share, near_share_shuffled    The share of a with a b within the main radius.
    mixing                The mixing score, at `attrs["spacing"]` and in the whole image.
(image, cell_class)
    cells_used            `cells`, less those listed twice or in no region.
(image)
    measured              False for an image that is skipped or waiting.

With `within`, only two cells of one region make a pair, and labels are shuffled inside each region.
The variables above then pool the regions. Each but `mixing` and `measured` has a twin, such as
`region_enrichment`, that is at the main radius and has `region` after `image`. `region` is the
regions' names, in all images.

Estimates are finite or NaN, and `summaries` gives the reason for each NaN.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.errors import InputError, Option, counted
from terrazzo.io.results import provenance
from terrazzo.neighbours.image import ESTIMATES, NEAREST, Record
from terrazzo.neighbours.settings import Settings
from terrazzo.tissue.inventory import input_hash, inventory
from terrazzo.tissue.survey import Entry, Survey

_DIMENSIONS = {
    **dict.fromkeys((*ESTIMATES, "observed", "expected"), ("radius", "pair")),
    **dict.fromkeys(("crowding", "pair_share"), ("radius",)),
    **dict.fromkeys((*NEAREST, "mixing"), ("pair",)),
    "cells_used": ("cell_class",),
}
_COUNTS = "observed", "expected", "cells_used"


def to_dataset(
    survey: Survey,
    settings: Settings,
    records: Mapping[str, Record],
    faults: Mapping[str, InputError],
    *,
    stopped: bool,
) -> xr.Dataset:
    """`records` and `faults` are by image."""
    main, radii = settings.radii(survey.spacing)
    first, second = np.array(survey.classes)[np.indices((len(survey.classes),) * 2).reshape(2, -1)]
    coords = {"radius": radii, "class_a": ("pair", first), "class_b": ("pair", second)}
    layout = {name: ("image", *dims) for name, dims in _DIMENSIONS.items()}
    if regions := region_names(survey):
        coords["region"] = regions
        layout |= {
            f"region_{name}": ("image", "region", *(dim for dim in dims if dim != "radius"))
            for name, dims in _DIMENSIONS.items()
            if name != "mixing"
        }
    result = inventory(survey).assign_coords(coords)
    found = [records.get(entry.name) for entry in survey.entries]
    places = [_places(entry, survey.classes, regions) for entry in survey.entries]
    reasons = [
        faults[entry.name].worded(Option.in_words) if entry.name in faults else entry.reason
        for entry in survey.entries
    ]
    result = result.assign(
        {
            name: (dims, _gathered(name, {dim: result.sizes[dim] for dim in dims}, found, places))
            for name, dims in layout.items()
        }
    ).assign(
        reason=("image", np.array(reasons, object)),
        measured=("image", [record is not None for record in found]),
    )
    return result.assign_attrs(
        provenance("neighbours", asdict(settings), input_hash(survey)),
        radius=main,
        converged=int(len(records) + sum(map(bool, reasons)) == len(reasons)),
        **_ending(len(records), reasons, stopped=stopped),
    )


def region_names(survey: Survey) -> list[str]:
    return sorted({name for entry in survey.entries if not entry.fault for name in entry.regions})


def _places(entry: Entry, classes: list[str], regions: list[str]) -> dict[str, Any]:
    """Where an image's own classes, pairs and regions lie among those of all images."""
    own = np.array([at for at, name in enumerate(classes) if name in entry.counts], int)
    return {
        "cell_class": own,
        "pair": (own[:, None] * len(classes) + own).ravel(),
        "region": np.array([at for at, name in enumerate(regions) if name in entry.regions], int),
    }


def _gathered(
    name: str,
    sizes: Mapping[str, int],
    records: Sequence[Record | None],
    places: Sequence[Mapping[str, Any]],
) -> Any:
    kind = np.result_type(np.float32, *{record[name].dtype for record in records if record})
    values, dims = np.full(tuple(sizes.values()), np.nan, kind), list(sizes)[1:]
    for own, record, place in zip(values, records, places, strict=True):
        if record:
            if name.endswith(_COUNTS):
                own[:] = 0
            indexes = [place[dim] if dim in place else np.arange(sizes[dim]) for dim in dims]
            rows = indexes[0][:, None] if len(dims) > 1 else ...
            own[rows, indexes[-1]] = record[name].reshape([index.size for index in indexes])
    return values


def _ending(measured: int, reasons: Sequence[str], *, stopped: bool) -> dict[str, str]:
    skipped = sum(map(bool, reasons))
    verdict = f"Measured {measured:,} of {counted(len(reasons), 'image')}"
    verdict += f", and skipped {skipped:,}." if skipped else "."
    if measured + skipped == len(reasons):
        return {"status": "finished", "verdict": verdict}
    if stopped:
        return {"status": "stopped", "verdict": f"{verdict} Stopped before the rest."}
    return {"status": "running", "verdict": f"{verdict} Still running."}
