"""Tell whether a run continues an earlier study. Cells decide, since names such as `1` recur."""

import hashlib
import json

import xarray as xr

from terrazzo.errors import listing


def difference(earlier: xr.Dataset, later: xr.Dataset) -> str:
    """Say why `later` is another study, or return "" if it continues `earlier`.

    It does if it has all the earlier images that could be fitted, most with the very same cells.
    So images may be added, and a few corrected.
    """
    digests = _digests(later)
    if "cells_hash" not in earlier:
        same = _same_input(earlier, digests)
        return "" if same else "this run lacks some of its images, or their cells differ"
    used = earlier.isel(image=earlier["state"].values != "skipped")
    differing = [name for name, digest in _digests(used).items() if digest != digests.get(name)]
    if lost := [name for name in differing if not digests.get(name)]:
        return f"this run lacks {len(lost):,} of its images ({listing(lost, 3)})"
    if 2 * len(differing) >= used.sizes["image"]:
        return (
            f"the cells differ in {len(differing):,} of its {used.sizes['image']:,} images "
            f"({listing(differing, 3)})"
        )
    return ""


def _digests(study: xr.Dataset) -> dict[str, str]:
    return dict(zip(map(str, study["image"].values), study["cells_hash"].values, strict=True))


def _same_input(earlier: xr.Dataset, digests: dict[str, str]) -> bool:
    """Results that have no hash of each image have one of them all."""
    images = zip(earlier["image"].values, earlier["image_patient"].values, strict=True)
    text = json.dumps([(name, patient, digests.get(name)) for name, patient in images])
    return bool(hashlib.sha256(text.encode()).hexdigest() == earlier.attrs["input_hash"])
