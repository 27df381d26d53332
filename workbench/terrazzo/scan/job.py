"""A scan in short steps: find the clusters, choose the null, and then run replicates."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import xarray as xr

from terrazzo.io.results import provenance
from terrazzo.run import STEP_SECONDS, Status
from terrazzo.scan.nulls import NullModel, block_length, choose_null, replicate
from terrazzo.scan.scene import Scene, digest
from terrazzo.scan.search import Searcher, Zone
from terrazzo.scan.settings import in_words
from terrazzo_kernels.arrays import Doubles, Mask


def p_values(scores: Doubles, null_scores: Doubles) -> Doubles:
    """Compare each cluster with the replicates' best scores. None beats one found before it."""
    beaten = np.searchsorted(np.sort(null_scores), scores * (1 - 1e-9))
    return np.maximum.accumulate((1 + null_scores.size - beaten) / (1 + null_scores.size))


class Scan:
    def __init__(self, scene: Scene, threads: int) -> None:
        self._scene, self._threads, self._hash = scene, threads, digest(scene.frame)
        self._settings = scene.settings
        self._searcher: Searcher | None = None
        self._zones: list[Zone] = []
        self._measures: list[dict[str, float]] = []
        self._null: NullModel | None = None
        self._blocks: list[Doubles] = []
        self._length = block_length(scene.layout.count)
        self._rounds = 1  # blocks for each thread, in a step

    @property
    def _done(self) -> int:
        return min(len(self._blocks) * self._length, self._settings.replicates)

    @property
    def finished(self) -> bool:
        if self._searcher is None:
            return False
        return not self._zones or self._done == self._settings.replicates

    def step(self) -> Status:
        if self._searcher is None:
            searcher = Searcher(self._scene.layout, self._scene.data, self._settings)
            self._zones, self._searcher = searcher.zones(self._settings.max_clusters), searcher
            self._measures = [self._measure(zone) for zone in self._zones]
            return Status("Searched the map", 0, float(self.finished))
        if self._null is None:
            self._null = choose_null(self._searcher)
            return Status(f"Chose the {in_words(self._null.name)} null")
        searcher, null, wanted = self._searcher, self._null, self._settings.replicates

        def block(index: int) -> Doubles:
            return replicate(searcher, null, (self._settings.seed, 1, index), self._length)

        indices = range(len(self._blocks), -(-wanted // self._length))
        began = time.perf_counter()
        with ThreadPoolExecutor(self._threads) as pool:
            self._blocks += pool.map(block, indices[: self._threads * self._rounds])
        self._rounds *= 2 if time.perf_counter() - began < STEP_SECONDS else 1
        return Status(f"{self._done:,} of {wanted:,} replicates", self._done, self._done / wanted)

    def _measure(self, zone: Zone) -> dict[str, float]:
        data, members = self._scene.data, zone.members

        def rate(part: Mask) -> float:
            return float(data.values[part].sum() / data.population[part].sum())

        return {
            "members": int(members.sum()),
            "observed": data.values[members].sum(),
            "expected": rate(members | ~members) * data.population[members].sum(),
            "rate_inside": rate(members),
            "rate_outside": rate(~members),
            "llr": data.llr(members, self._settings.sign),
            "score": zone.score,
        }

    def result(self, *, stopped: bool) -> xr.Dataset:
        frame = self._scene.frame
        null_scores = np.concatenate([[], *self._blocks])[: self._done]
        chances = p_values(np.array([zone.score for zone in self._zones]), null_scores)
        # A further cluster that every replicate beats is not worth a row.
        count = min(max(int((chances < 1).sum()), 1), chances.size) if self._done else chances.size
        ranks, zone = np.zeros(self._scene.layout.count), np.zeros(frame["value"].shape, np.int32)
        for rank, found in enumerate(self._zones[:count], 1):
            ranks[found.members] = rank
        zone[frame["scanned"].values] = ranks
        names = "members", "observed", "expected", "rate_inside", "rate_outside", "llr", "score"
        columns = {name: np.array([row[name] for row in self._measures[:count]]) for name in names}
        columns |= {"members": columns["members"].astype(np.int64), "p_value": chances[:count]}
        if self._scene.data.values.min() >= 0:
            with np.errstate(divide="ignore"):
                columns["relative_risk"] = columns["rate_inside"] / columns["rate_outside"]

        result = frame.assign(
            {name: ("cluster", column) for name, column in columns.items()}
            | {"zone": (frame["value"].dims, zone), "null_score": ("replicate", null_scores)}
        ).assign_coords(cluster=np.arange(1, count + 1))
        status = "completed" if self.finished else "stopped" if stopped else "running"
        null, settings = self._null, asdict(self._settings) | {"max_share": self._settings.share}
        return result.assign_attrs(
            provenance("scan", settings, self._hash),
            status=status,
            converged=int(self.finished),
            verdict=self._verdict(stopped),
            null=null.name if null else "none",
            null_description=null.description if null else "",
            dispersion=null.dispersion if null else 1.0,
            correlation=null.correlation if null else 0.0,
        )

    def _verdict(self, stopped: bool) -> str:
        done, wanted = self._done, self._settings.replicates
        if not self._zones:
            return "No zone scores above 0, so there was nothing to test."
        if not wanted:
            return "No replicates were run, so nothing was tested, and every p-value is 1."
        if done < wanted:
            state = "Stopped after" if stopped else "So far,"
            return f"{state} {done:,} of {wanted:,} replicates. The p-values are provisional."
        return f"Tested against {done:,} replicates, so no p-value is below {1 / (done + 1):.2g}."
