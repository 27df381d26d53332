"""A scan in short steps: find the clusters, choose the null, and then run replicates."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import xarray as xr

from terrazzo.run import STEP_SECONDS, Status
from terrazzo.scan.dataset import Measures, digest, measure, run_attributes, with_clusters
from terrazzo.scan.nulls import NullModel, block_length, choose_null, replicate
from terrazzo.scan.scene import Scene
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import in_words
from terrazzo_kernels.arrays import Doubles

_LEAST_TO_STOP = 100  # replicates that beat the map, for a p-value that is good to a tenth


class Scan:
    def __init__(self, scene: Scene, threads: int) -> None:
        self._scene, self._threads, self._hash = scene, threads, digest(scene.frame)
        self._settings = scene.settings
        self._searcher: Searcher | None = None
        self._clusters: list[Measures] = []
        self._null: NullModel | None = None
        self._blocks: list[Doubles] = []
        self._length = block_length(scene.layout.count)
        self._rounds = 1  # blocks for each thread, in a step

    @property
    def _scores(self) -> Doubles:
        """The replicates' so far, up to the one that leaves no doubt of a large p-value.

        That is Besag and Clifford's rule. Where it stops does not depend on the threads.
        """
        scores = np.concatenate([[], *self._blocks])[: self._settings.replicates]
        if not self._clusters:
            return scores
        enough = max(self._settings.replicates // 10 + 1, _LEAST_TO_STOP)
        beating = np.flatnonzero(scores >= self._clusters[0]["score"])
        return scores[: beating[enough - 1] + 1] if beating.size >= enough else scores

    @property
    def finished(self) -> bool:
        if self._searcher is None:
            return False
        done, drawn = self._scores.size, len(self._blocks) * self._length
        return not self._clusters or done == self._settings.replicates or done < drawn

    def step(self) -> Status:
        if self._searcher is None:
            searcher = Searcher(self._scene.layout, self._scene.data, self._settings)
            zones = searcher.zones(self._settings.max_clusters)
            self._clusters, self._searcher = (
                [measure(self._scene, zone) for zone in zones],
                searcher,
            )
            return Status("Searched the map", 0, float(self.finished))
        if self._null is None:
            self._null = choose_null(self._searcher, self._threads)
            return Status(f"Chose the {in_words(self._null.name)} null")
        searcher, null, wanted = self._searcher, self._null, self._settings.replicates

        def block(index: int) -> Doubles:
            return replicate(searcher, null, (self._settings.seed, 1, index), self._length)

        indices = range(len(self._blocks), -(-wanted // self._length))
        began = time.perf_counter()
        with ThreadPoolExecutor(self._threads) as pool:
            self._blocks += pool.map(block, indices[: self._threads * self._rounds])
        self._rounds *= 2 if time.perf_counter() - began < STEP_SECONDS else 1
        done = self._scores.size
        return Status(f"{done:,} of {wanted:,} replicates", done, max(done / wanted, self.finished))

    def result(self, *, stopped: bool) -> xr.Dataset:
        settings = asdict(self._settings) | {"max_share": self._settings.share}
        return with_clusters(self._scene, self._clusters, self._null, self._scores).assign_attrs(
            run_attributes(settings, self._hash, finished=self.finished, stopped=stopped),
            verdict=self._verdict(stopped),
        )

    def _verdict(self, stopped: bool) -> str:
        done, wanted = self._scores.size, self._settings.replicates
        if not self._clusters:
            return "No zone scores above 0, so there was nothing to test."
        if not wanted:
            return "No replicates were run, so nothing was tested, and every p-value is 1."
        if done < wanted and self.finished:
            return (
                f"Tested against {done:,} replicates, which were enough: p is clearly above 0.05."
            )
        if done < wanted:
            state = "Stopped after" if stopped else "So far,"
            return f"{state} {done:,} of {wanted:,} replicates. The p-values are provisional."
        return f"Tested against {done:,} replicates, so no p-value is below {1 / (done + 1):.2g}."
