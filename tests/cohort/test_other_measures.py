"""The running of a cohort does not need the Potts mixture."""

from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from terrazzo.cohort.job import CohortJob
from terrazzo.cohort.stages import ImageFits
from terrazzo.cohort.store import Store
from terrazzo.errors import InputError, Option
from terrazzo.run import Run
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import survey
from terrazzo.workers import Place


class Width:
    version, max_classes, iterations = "1", 3, (1, False)

    def __init__(self):
        self.fits, self.calls = {"width": SimpleNamespace(seed=0)}, 0

    def fit(self, cells, kind, **_):
        self.calls += 1
        return {"width": np.array(np.ptp(cells.x)), "converged": np.array(True)}, b"a file"

    def variables(self, records, skipped, classes):
        widths = [float(found[0]["width"]) if found else np.nan for found in records]
        return xr.Dataset({"width": ("image", widths)}, {"fit": ["width"]})


def run(measure, cells, out):
    source = Source(cells)
    found = survey(source, source, None, 1.0, max_classes=measure.max_classes)
    fits = ImageFits(source, found, measure, Store(out, measure.version), Place(1))
    job = CohortJob(found, [], fits, {"seed": 0, "measures": ["theta"]})
    return Run(job, progress=False).wait()


def test_any_measure_is_run_and_resumed(small, tmp_path):
    measure = Width()
    for _ in range(2):
        study = run(measure, small.cells, tmp_path)
        assert list(study.width) == list(small.cells.groupby("image").x.agg(np.ptp))
        assert measure.calls == 6


def test_a_refused_fit_keeps_its_options(small, tmp_path):
    def refuse(*_, **__):
        raise InputError(f"Change {Option('spacing')}.")

    measure = Width()
    measure.fit = refuse
    with pytest.raises(InputError, match="None of the 6 images") as caught:
        run(measure, small.cells, tmp_path)
    assert set(caught.value.options) == {Option("spacing")}
