"""Drive the chains of one fit: in short steps, on threads, until they converge or reach the cap."""

import time
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import xarray as xr

from terrazzo.potts.binning import Tissue
from terrazzo.potts.chain import FLAG_PRIOR_START, FLAGS_START, Chain
from terrazzo.potts.convergence import Convergence, assess, verdict
from terrazzo.potts.dataset import to_dataset
from terrazzo.potts.history import History, Window
from terrazzo.potts.regions import divide, has_moved
from terrazzo.potts.settings import Settings
from terrazzo.run import STEP_SECONDS, Status
from terrazzo_kernels.arrays import Bytes
from terrazzo_kernels.potts.layout import make_layout

# Chains are tuned, renamed and judged only at checkpoints. These are fixed iterations, so the
# speed of the machine and the number of threads change no number.
_FIRST_CHECKPOINTS = (5, 10, 15, FLAGS_START, 25, 31, FLAG_PRIOR_START)
_CHECKPOINT_GROWTH = 1.25
_MIN_ITERATIONS = 800  # before which agreement between chains is not trusted
# After this, regions follow only a large move of the AOI. Small patches come and go for ever, and θ
# cannot converge while it follows them.
_SETTLED = 1200


class Sampler:
    """The job behind `terrazzo.potts.start`."""

    def __init__(self, tissue: Tissue, settings: Settings, threads: int) -> None:
        self._tissue, self._settings, self._threads = tissue, settings, threads
        layout = make_layout(tissue.present)
        streams = np.random.default_rng(settings.seed).spawn(settings.chains)
        self._chains = [Chain(tissue, layout, settings, rng) for rng in streams]
        self._finding = settings.model == "default" and self._chains[0].has_flags
        self._history = History(self._chains, tissue.present)
        self._regions: Bytes | None = None  # in which θ is measured, if they were drawn
        self._limit = settings.iterations or settings.max_iterations
        self._checkpoint = _FIRST_CHECKPOINTS[0]
        self._batch = 1
        self._convergence: Convergence | None = None

    @property
    def finished(self) -> bool:
        return self._converged or self._history.iteration >= self._limit

    @property
    def _converged(self) -> bool:
        return self._convergence is not None and self._convergence.reached

    def step(self) -> Status:
        deadline = time.perf_counter() + STEP_SECONDS
        with ThreadPoolExecutor(self._threads, "terrazzo chain") as pool:
            self._advance(pool)
            while not self.finished and time.perf_counter() < deadline:
                self._advance(pool)
        return self._status()

    def result(self, *, stopped: bool) -> xr.Dataset:
        result = to_dataset(self._window(), self._regions, self._tissue, self._settings)
        if not (stopped or self.finished):
            return result.assign_attrs(status="running", converged=0, verdict="Still running.")
        judged = self._convergence if self._converged else None
        convergence = judged or assess(result, self._settings)
        reached = convergence.reached and self._history.iteration >= _MIN_ITERATIONS
        if not self.finished:
            status = "stopped"
        elif self._settings.iterations:
            status = "completed"
        else:
            status = "converged" if reached else "capped"
        sentence = verdict(result, convergence._replace(reached=reached), status)
        return result.assign_attrs(status=status, converged=int(reached), verdict=sentence)

    def _advance(self, pool: Executor) -> None:
        history, began = self._history, time.perf_counter()
        pause = min(self._checkpoint, history.next_snapshot, self._limit)
        count = min(self._batch, pause - history.iteration)
        each = self._threads // len(self._chains)
        draws = pool.map(lambda chain: chain.advance(count, each), self._chains)
        history.record(np.array(list(draws)))
        self._batch = max(1, int(count * STEP_SECONDS / max(time.perf_counter() - began, 1e-4)))
        if history.iteration == self._checkpoint:
            self._pass_checkpoint()

    def _pass_checkpoint(self) -> None:
        iteration = self._checkpoint
        later = (first for first in _FIRST_CHECKPOINTS if first > iteration)
        self._checkpoint = next(later, round(iteration * _CHECKPOINT_GROWTH))
        self._history.checkpoint()
        window = self._window(rename_chains=True)
        moved = (
            self._finding and FLAG_PRIOR_START <= iteration < self._limit and self._divide(window)
        )
        if self._settings.iterations is None and iteration >= _MIN_ITERATIONS and not moved:
            result = to_dataset(window, self._regions, self._tissue, self._settings)
            self._convergence = assess(result, self._settings, thorough=False)

    def _divide(self, window: Window) -> bool:
        """Draw the regions in which θ is measured. Return whether the AOI has moved far."""
        divisions = divide(window.aoi_probability.mean(axis=0), self._tissue.present)
        moved = self._regions is None or has_moved(self._regions, divisions[0].regions)
        if moved or window.last <= _SETTLED:
            self._regions = divisions[0].regions
            for chain in self._chains:
                chain.measure_in(divisions)
        return moved

    def _window(self, *, rename_chains: bool = False) -> Window:
        window = self._history.window()
        if self._finding and window.last > FLAGS_START:
            misnamed = window.misnamed()
            window.swap_names(misnamed)
            if rename_chains:
                # The two regions' priors differ, so a chain must itself use the right names.
                for chain, swapped in zip(self._chains, misnamed, strict=True):
                    chain.set_swapped(bool(swapped))
        return window

    def _status(self) -> Status:
        iteration, known = self._history.iteration, self._convergence
        if self.finished or self._settings.iterations:
            fraction = 1.0 if self.finished else iteration / self._limit
            return Status(f"Iteration {iteration:,}", iteration, fraction)
        if known is None:
            fraction = 0.1 * iteration / _MIN_ITERATIONS
            return Status(f"Iteration {iteration:,}: warming up", iteration, fraction)
        gained = np.nan_to_num(known.ess) / self._settings.target_ess
        fraction = float(np.clip(max(gained, iteration / self._limit), 0.1, 0.95))
        aim = f"aiming for {self._settings.target_r_hat:g} and {self._settings.target_ess:,.0f}"
        return Status(f"Iteration {iteration:,}: {known.describe()} ({aim})", iteration, fraction)
