"""The background handle, and how a run ends."""

import _thread

import pytest
import xarray as xr

import terrazzo as tz
from potts.helpers import quick_fit
from stopping import start_held

ENDLESS = 10**9


def test_stop_keeps_the_draws_so_far(cells):
    run = tz.potts.start(cells, iterations=ENDLESS, progress=False)
    early = run.snapshot()
    assert early.attrs["status"] == "running"
    with pytest.raises(TimeoutError):
        run.wait(0.2)
    result = run.stop()
    assert run.done
    assert result.attrs["status"] == "stopped"
    assert result.attrs["iterations"] >= early.attrs["iterations"] >= 1
    assert len(tz.potts.summary(result)) == 6


def test_a_continued_run_ends_as_if_never_stopped(cells):
    options = {"iterations": 5000, "chains": 2}
    run = start_held(tz.potts.start, cells, **options)
    assert run.stop().attrs["iterations"] < 5000
    run.resume()
    run.snapshot()
    xr.testing.assert_identical(run.wait(), tz.potts.fit(cells, **options, progress=False))


def test_ctrl_c_returns_the_draws_so_far(cells, monkeypatch):
    run = tz.potts.start(cells, iterations=ENDLESS, progress=False)
    run.snapshot()
    # The key is pressed as `wait` first draws its bar.
    monkeypatch.setattr("rich.progress.Progress.update", lambda *_, **__: _thread.interrupt_main())
    assert run.wait().attrs["status"] == "stopped"


def test_progress_is_reported(cells):
    seen = []
    quick_fit(cells, progress=seen.append)
    assert (seen[-1].iteration, seen[-1].fraction) == (120, 1)


def test_reaching_the_cap_is_said(cells):
    with pytest.warns(tz.ConvergenceWarning, match="cap of 100 iterations"):
        result = quick_fit(cells, iterations=None, max_iterations=100)
    assert (result.attrs["status"], result.attrs["converged"]) == ("capped", 0)
    assert set(tz.potts.summary(result).query("estimable")["note"]) == {
        "not converged: the chains disagree"
    }
    assert "Run longer" in tz.potts.describe(result)[0]


def test_a_run_goes_on_until_it_converges(cells):
    result = tz.potts.fit(cells, regions=1, spacing=2, target_ess=150, progress=False)
    table = tz.potts.summary(result)
    assert result.attrs["status"] == "converged"
    assert result.sizes["chain"] == 4
    assert table["ess"].min() >= 150
    assert table["r_hat"].max() <= 1.02


def test_a_long_run_keeps_bounded_records(cells):
    result = quick_fit(cells, lattice=(6, 6), chains=1, iterations=30_000)
    assert 2000 < result.sizes["iteration"] <= 8000
    assert 10 < result.sizes["snapshot"] <= 73
    assert result["snapshot"][-1] == 30_000
