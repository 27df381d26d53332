"""The Potts mixture as a cohort runs it: each image's fits, and what the study keeps of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from terrazzo.io.code_version import code_version
from terrazzo.io.results import packed
from terrazzo.potts.binning import prepare
from terrazzo.potts.dataset import THETA_DESCRIPTION
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import MAX_CLASSES, Settings
from terrazzo.potts.summaries import summary, thumbnail, thumbnail_frame

Record = dict[str, NDArray[Any]]

# The columns of a fit's summary, and the study's variables that hold them.
_STATISTICS = "mean", "sd", "low", "high", "r_hat", "ess"
_VARIABLES = "theta", "theta_sd", "theta_low", "theta_high", "r_hat", "ess"
_BY_THETA, _BY_SITE = ("image", "region", "pair"), ("image", "map_row", "map_column")
MAP_SIDE = 64  # the most sites a side in an image's small maps
_PACKING = threading.Lock()


@dataclass(frozen=True)
class Theta:
    """A cohort's `Measure`. With two regions, it fits each image as a whole too."""

    settings: Settings
    version: ClassVar[str] = code_version(__name__)
    max_classes: ClassVar[int] = MAX_CLASSES

    @property
    def fits(self) -> dict[str, Settings]:
        whole = {"whole": replace(self.settings, regions=1, aoi_share=None, e=None, f=None)}
        return {"aoi": self.settings, **whole} if self.settings.regions == 2 else whole

    @property
    def iterations(self) -> tuple[int, bool]:
        fixed = self.settings.iterations
        return fixed or self.settings.max_iterations, fixed is None

    def fit(
        self, cells: pd.DataFrame, kind: str, *, keep: bool, threads: int, halt: threading.Event
    ) -> tuple[Record, bytes] | None:
        """Fit one image, just as `terrazzo.potts.fit` would."""
        settings = self.fits[kind]
        # A fit is reused while positions and classes stay, so ids in it could go stale.
        tissue = prepare(cells.drop(columns="cell_id", errors="ignore"), settings)
        sampler = Sampler(tissue, settings, threads)
        while not sampler.finished:
            if halt.is_set():
                return None
            sampler.step()
        result, content = sampler.result(stopped=False), b""
        if keep:
            # Packing a file is slow enough to hold up a cluster, if one process did it for all.
            with _PACKING:
                content = packed(result)
        return _record(result), content

    def variables(
        self, records: Sequence[Sequence[Record]], why: Sequence[str], classes: list[str]
    ) -> xr.Dataset:
        regions = ["background", "aoi", "whole"] if self.settings.regions == 2 else ["whole"]
        first, second = np.array(classes)[np.array(np.triu_indices(len(classes), 1))]
        shares = [(found or [{}])[0].get("aoi_share", np.nan) for found in records]
        found = xr.Dataset(
            {
                **_interactions(records, why, classes, len(regions)),
                **_maps(records, classes),
                "aoi_share": ("image", shares),
            },
            coords={
                "region": regions,
                "class_a": ("pair", first),
                "class_b": ("pair", second),
                "fit": [settings.regions for settings in self.fits.values()],
            },
        )
        found["theta"].attrs["description"] = THETA_DESCRIPTION
        if self.settings.spacing:
            found["theta"].attrs["spacing"] = self.settings.spacing
        return found


def _record(result: xr.Dataset) -> Record:
    table, shape = summary(result), result["estimable"].shape

    def small(values: NDArray[Any]) -> NDArray[np.int8]:
        return thumbnail(result, values, MAP_SIDE)

    record = {
        "classes": result["cell_class"].values.astype(str),
        "theta": table[list(_STATISTICS)].to_numpy(float).reshape(*shape, -1),
        "note": table["note"].to_numpy(str).reshape(shape),
        "converged": np.array(bool(result.attrs["converged"])),
        "class_map": small(np.nan_to_num(result["class_probability"].values).argmax(axis=-1)),
        "map_frame": thumbnail_frame(result, MAP_SIDE),
    }
    if "aoi_probability" not in result:
        return record
    return record | {
        "aoi_share": np.array(result["aoi_size"].values.mean() / result["tissue"].values.sum()),
        "aoi_map": small(np.rint(100 * np.nan_to_num(result["aoi_probability"].values))),
    }


def _interactions(
    fits: Sequence[Sequence[Record]], why: Sequence[str], classes: list[str], n_regions: int
) -> dict[str, Any]:
    first, second = np.triu_indices(len(classes), 1)
    shape = len(fits), n_regions, first.size
    theta = np.full((*shape, len(_STATISTICS)), np.nan)
    # Notes repeat, so each is kept once. A note's code is its place in `texts`.
    codes, texts = np.zeros(shape, np.int32), {"": 0}

    def code(text: str) -> int:
        return texts.setdefault(text, len(texts))

    for index, found in enumerate(fits):
        if not found:
            codes[index] = code(why[index])
            continue
        present = np.isin(classes, found[0]["classes"])
        for absent in np.flatnonzero(~present):
            missing = f"{classes[absent]} is missing from the image"
            codes[index][:, (first == absent) | (second == absent)] = code(missing)
        # Both lists of classes are sorted, so an image's pairs are in the cohort's order.
        pairs = present[first] & present[second]
        theta[index][:, pairs] = np.concatenate([fit["theta"] for fit in found])
        notes = np.concatenate([fit["note"] for fit in found]).tolist()
        codes[index][:, pairs] = [list(map(code, row)) for row in notes]
    return {
        **{name: (_BY_THETA, theta[..., at]) for at, name in enumerate(_VARIABLES)},
        "estimable": (_BY_THETA, np.isfinite(theta[..., 0])),
        "note_code": (_BY_THETA, codes),
        "note_text": ("note", np.array(list(texts), object)),
    }


def _maps(fits: Sequence[Sequence[Record]], classes: list[str]) -> dict[str, Any]:
    shape = np.max([(2, 2), *(found[0]["class_map"].shape for found in fits if found)], axis=0)
    class_map, aoi_map = np.full((2, len(fits), *shape), -1, np.int8)
    frames = np.full((len(fits), 3), np.nan)
    for index, found in enumerate(fits):
        if found:
            fit = found[0]
            place = index, *map(slice, fit["class_map"].shape)
            labels = np.array([*map(classes.index, fit["classes"].tolist()), -1])
            class_map[place], aoi_map[place] = labels[fit["class_map"]], fit.get("aoi_map", -1)
            frames[index] = fit["map_frame"]
    return {
        "class_map": (_BY_SITE, class_map),
        "aoi_map": (_BY_SITE, aoi_map),
        **{
            name: ("image", frames[:, at]) for at, name in enumerate(("map_y", "map_x", "map_step"))
        },
    }
