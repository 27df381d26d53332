"""A real Dask cluster on loopback: a scheduler and two workers, each a process of its own."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import xarray as xr

import terrazzo as tz
from cohort.made_up import QUICK, same_numbers, saved_fits
from terrazzo import cohort

distributed = pytest.importorskip("distributed")
WORKERS = "import terrazzo.workers as w"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def launch(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        notice = tmp_path / "scheduler.json"
        scheduler = launch("scheduler", "--port", "0", "--scheduler-file", notice)
        wait_until(lambda: notice.exists() and notice.read_text().rstrip().endswith("}"))
        address = json.loads(notice.read_text())["address"]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = {name: launch("worker", address, "--name", name, *options) for name in "ab"}
        yield address, scheduler, workers


@pytest.mark.slow
def test_a_cluster_gives_the_local_numbers_though_a_worker_dies(
    cluster, small, small_study, tmp_path
):
    address, scheduler, workers = cluster
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        killed = []

        def kill_a_busy_worker(status):
            if status.iteration and not killed:
                tasks = client.processing()
                busiest = max(tasks, key=lambda worker: len(tasks[worker]))
                killed.append(client.scheduler_info()["workers"][busiest]["name"])
                workers[killed[0]].kill()

        options = QUICK | {"progress": kill_a_busy_worker}
        study = cohort.fit(small.cells, scheduler=address, out=tmp_path / "out", **options)
        same_numbers(study, small_study)
        wait_until(lambda: len(client.nthreads()) == 1)
        assert len(saved_fits(tmp_path / "out")) == 12

        one = small.cells[small.cells.image == "P1_1"]
        same_numbers(cohort.fit(one, scheduler=client, **QUICK), cohort.fit(one, **QUICK))
        both = (
            tz.niches.fit(small.cells, k=3, scheduler=at, progress=False) for at in (client, None)
        )
        xr.testing.assert_equal(*both)
        assert client.status == "running"

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("terrazzo.potts.measure.Theta.version", "another")
            with pytest.raises(tz.InputError, match=r"A worker has version \w+ of the sampler"):
                cohort.fit(one, scheduler=client, out=tmp_path / "other", **QUICK)
        assert not saved_fits(tmp_path / "other")

        # A worker of an earlier release has no such check.
        client.run(exec, f"{WORKERS}; w.held = vars(w).pop('fit_on_worker')")
        with pytest.raises(tz.InputError, match="install the same version"):
            cohort.fit(one, scheduler=client, **QUICK)
        client.run(exec, f"{WORKERS}; w.fit_on_worker = w.held")

    options = QUICK | {"progress": lambda status: status.iteration and scheduler.kill()}
    with pytest.raises(tz.InputError, match="run again to resume"):
        cohort.start(small.cells, scheduler=address, **options).wait(timeout=600)


def test_a_missing_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr("terrazzo.workers._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(tz.InputError, match="Cannot reach a Dask scheduler"):
            cohort.fit(small.cells, scheduler=address, **QUICK)
