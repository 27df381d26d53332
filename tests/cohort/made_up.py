"""Short chains, and results that need no fit."""

import numpy as np
import pytest
import xarray as xr

from locations import REPOSITORY
from terrazzo import cohort

MEASURES = ["shares", "neighbours", "theta"]
SHORT_CHAINS = {"iterations": 60, "chains": 2, "progress": False}
QUICK = {**SHORT_CHAINS, "measures": MEASURES}
WHOLE = {**QUICK, "regions": 1}
# cohort.simulate(patients=40, effect=-4.0), with its outcomes, saved in result format 1.
SAVED = REPOSITORY / "tests" / "cohort" / "study_v1.nc"


def same_numbers(first, second):
    """Compare two results, whether or not their fits were saved."""
    xr.testing.assert_identical(first.drop_vars("fit_file"), second.drop_vars("fit_file"))


def mixing(cells, spacing):
    """One image's mixing scores, by pair."""
    study = cohort.fit(cells, measures=["neighbours"], spacing=spacing, progress=False)
    return cohort.summary(study)["mixing"].to_numpy()


def saved_fits(folder):
    """Each saved fit, with what would change if it were written again."""
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in (folder / "images").glob("*.nc")
    }


def with_aoi(result, inside):
    """Give a Potts result a known area of interest, as a function of the sites' x and y."""
    x, y = np.meshgrid(result["x"], result["y"])
    probability = np.where(result["tissue"], 0.05 + 0.9 * inside(x, y), np.nan)
    return result.assign(aoi_probability=(("row", "column"), probability))


def planned(cells, **options):
    """The result before any fit."""

    def call_off(study):
        raise LookupError(study)

    with pytest.raises(LookupError) as caught:
        cohort.start(cells, check=call_off, progress=False, **options)
    return caught.value.args[0]
