"""Drive the chains of one fit, in short steps and on threads."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import xarray as xr

from terrazzo.draws import Thinned
from terrazzo.io.results import input_names, provenance
from terrazzo.mixture.chain import Chain
from terrazzo.mixture.dataset import Draws, to_dataset
from terrazzo.mixture.profiles import input_hash, standardise
from terrazzo.mixture.settings import Settings
from terrazzo.mixture.wording import verdict
from terrazzo.run import STEP_SECONDS, Status

KEPT_DRAWS = 1024  # at most, over all chains
PREVIEW_GENES = 600  # in the snapshot of a run that is still going


class Sampler:
    """The job behind `terrazzo.mixture.start`."""

    def __init__(self, profiles: xr.DataArray, settings: Settings, threads: int) -> None:
        self._profiles, self._settings, self._threads = profiles, settings, threads
        # In the order of their names, so that rearranging a table changes no number.
        genes, conditions = (np.argsort(profiles[name].values) for name in ("gene", "condition"))
        data = standardise(profiles.values[np.ix_(genes, conditions)])
        self._ranks = np.argsort(genes)
        streams = np.random.default_rng(settings.seed).spawn(settings.chains)
        self._chains = [Chain(data, settings, rng) for rng in streams]
        self._attributes = provenance("mixture", asdict(settings), input_hash(profiles)) | {
            **input_names(profiles.attrs),
            "item": profiles.attrs.get("item", "gene"),
            "quantity": profiles.attrs.get("quantity", "expression"),
            "notes": json.dumps(list(profiles.attrs.get("notes", []))),
            "left_out": profiles.attrs.get("left_out", "{}"),
        }
        self._kept = Thinned(KEPT_DRAWS // settings.chains)
        self._counts = np.zeros((settings.chains, settings.iterations), np.int64)
        self._iteration, self._batch = 0, 1
        self._final: xr.Dataset | None = None

    @property
    def finished(self) -> bool:
        return self._final is not None

    def step(self) -> Status:
        total, warm_up = self._settings.iterations, self._settings.warm_up
        if self._iteration == total:
            self._final = self._summarise("completed")
            return Status("Done", total, 1.0)
        self._advance(
            min(self._batch, (warm_up if self._iteration < warm_up else total) - self._iteration)
        )
        done = self._iteration
        if done == total:
            return Status("Comparing every pair", done, 0.99)
        phase = "warming up" if done <= warm_up else "sampling"
        return Status(f"Iteration {done:,} of {total:,}: {phase}", done, 0.99 * done / total)

    def result(self, *, stopped: bool) -> xr.Dataset:
        if self._final is not None:
            return self._final.copy()
        return self._summarise("stopped" if stopped else "running")

    def _advance(self, count: int) -> None:
        began = time.perf_counter()
        with ThreadPoolExecutor(self._threads, "terrazzo chain") as pool:
            labels = np.array(
                list(pool.map(lambda chain: chain.advance(count), self._chains)), np.int16
            )
        self._counts[:, self._iteration : self._iteration + count] = labels.max(axis=2) + 1
        self._iteration += count
        self._latest = labels[:, -1:]
        if self._iteration > self._settings.warm_up:
            self._kept.add(self._iteration - self._settings.warm_up, labels)
        self._batch = max(1, int(count * STEP_SECONDS / max(time.perf_counter() - began, 1e-4)))

    def _summarise(self, status: str) -> xr.Dataset:
        last, shown = self._iteration, slice(None)
        warm_up = min(self._settings.warm_up, last - 1)
        if last > self._settings.warm_up:
            snapshots, labels = self._kept.between(0, last - warm_up)
        else:
            snapshots, labels = np.array([1]), self._latest
        if status == "running":
            shown = slice(None, None, (len(self._ranks) - 1) // PREVIEW_GENES + 1)
        counts = self._counts[:, :last].copy()
        draws = Draws(labels[..., self._ranks[shown]], snapshots + warm_up, counts, warm_up)
        result = to_dataset(self._profiles[shown], draws)
        result.attrs = self._attributes | {
            "iterations": last,
            "genes": len(self._ranks),
            "status": status,
        }
        converged, sentence = verdict(result)
        return result.assign_attrs(converged=int(converged), verdict=sentence)
