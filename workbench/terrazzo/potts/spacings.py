"""θ as a curve over spacings: after a fit, the same regions are fitted again at each of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.results import require_method
from terrazzo.potts.binning import Tissue, prepare
from terrazzo.potts.estimability import EMPTY_REGION
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Settings
from terrazzo.potts.summaries import cell_regions, estimates, summary
from terrazzo.run import Status

_NUMBERS, _KEYS = ("mean", "sd", "low", "high", "r_hat", "ess"), ["region", "class_a", "class_b"]
_DIMS = "curve_spacing", "region", "pair"


class CurveSampler:
    """The job of a fit with `spacings`. Its result has those that are done."""

    def __init__(self, tissue: Tissue, settings: Settings, threads: int) -> None:
        self._settings, self._threads = settings, threads
        self._sampler = self._main = Sampler(tissue, settings, threads)
        self._cells = tissue.table()[["x", "y", "cell_class"]]
        self._waiting = [
            one for one in settings.spacings or () if np.any(one != tissue.lattice.spacing)
        ]
        self._tables: dict[float, pd.DataFrame] = {}
        self._fitted: xr.Dataset | None = None
        for spacing in self._waiting:  # so that a bad one is refused now
            try:
                prepare(self._cells[tissue.used], self._at(spacing))
            except InputError as error:
                raise InputError(f"{Option('spacings', spacing)}: {error.template}") from error

    @property
    def finished(self) -> bool:
        return self._main.finished and not self._waiting

    def step(self) -> Status:
        if not self._main.finished:
            return self._main.step()
        if self._fitted is None:
            self._fitted = self._main.result(stopped=False)
        spacing = self._waiting[0]
        if self._sampler.finished:
            settings = self._at(spacing)
            tissue = prepare(self._cells, settings, cell_regions(self._fitted))
            self._sampler = Sampler(tissue, settings, self._threads)
        status = self._sampler.step()
        if self._sampler.finished:
            self._tables[self._waiting.pop(0)] = summary(self._sampler.result(stopped=False))
        return replace(status, message=f"Spacing {spacing:g}. {status.message}")

    def result(self, *, stopped: bool) -> xr.Dataset:
        result = self._main.result(stopped=stopped) if self._fitted is None else self._fitted
        if self._main.finished and self._waiting:
            left = f"Stopped with {len(self._waiting)} of the spacings to go."
            verdict = f"{result.attrs['verdict']} {left}" if stopped else "Still running."
            result = result.assign_attrs(
                status="stopped" if stopped else "running", verdict=verdict
            )
        if not self._tables:
            return result
        rows, shape = estimates(result)[_KEYS], (-1, *result["estimable"].shape)
        found = pd.concat(rows.merge(one, how="left", on=_KEYS) for one in self._tables.values())
        notes = found["note"].fillna(EMPTY_REGION).to_numpy(str)
        return result.assign_coords(curve_spacing=list(self._tables)).assign(
            {
                f"curve_{name}": (_DIMS, found[name].to_numpy(float).reshape(shape))
                for name in _NUMBERS
            }
            | {"curve_note": (_DIMS, notes.reshape(shape))}
        )

    def _at(self, spacing: float) -> Settings:
        unset: dict[str, Any] = dict.fromkeys(["lattice", "spacings", "aoi_share", "e", "f"])
        return replace(self._settings, spacing=spacing, within="those of the fit", **unset)


def curve(result: xr.Dataset) -> pd.DataFrame:
    """Tabulate θ by spacing: the rows of `summary`, at the fit's own and at each of its `spacings`.

    Every spacing has the same cells in each region, so only the scale differs.

    Args:
        result: A Potts fit.
    """
    require_method(result, "potts")
    tables = [own := summary(result)]
    for index, spacing in enumerate(
        result["curve_spacing"].values if "curve_mean" in result else ()
    ):
        found = {
            name: result[f"curve_{name}"].values[index].ravel() for name in (*_NUMBERS, "note")
        }
        tables.append(own.assign(**found, estimable=np.isfinite(found["mean"]), spacing=spacing))
    return pd.concat(tables).sort_values("spacing", kind="stable").reset_index(drop=True)
