"""Files of format 3 open whole, and their tables and reports can be made."""

import pytest
import xarray as xr

import terrazzo as tz
from locations import REPOSITORY
from saved import fingerprint

FINGERPRINTS = {
    "cohort": "3a848e69cfcaba17fb83cca3a9ce26c790f9cbff12d58784bc1c1dd6cfebeda9",
    "niches": "a9b1d921fc3442f6c7589da8d638a83e273bfa56a2fd5f8e875da5e15336b135",
    "neighbours": "69832d6bccea55671fc59167c9fb59edec60abf7b8354db040797a65fdbac852",
}


def saved(method):
    return tz.load(REPOSITORY / "tests" / method / "format_3.nc")


@pytest.mark.parametrize("method", FINGERPRINTS)
def test_it_opens_whole(method, tmp_path):
    result = saved(method)
    assert fingerprint(result) == FINGERPRINTS[method]
    tz.save(result, tmp_path / "again.nc")
    xr.testing.assert_identical(tz.load(tmp_path / "again.nc"), result)
    tz.report(result, tmp_path / "report.html")
    assert "class 2" in (tmp_path / "report.html").read_text("utf-8")


def test_saved_niches_label_their_own_cells_again():
    found = saved("niches")
    table = tz.niches.labels(found)
    again = tz.niches.assign(found, table[["image", "x", "y", "cell_class"]], progress=False)
    assert (tz.niches.labels(again)["niche"] == table["niche"]).mean() > 0.9


def test_a_saved_study_is_tested_on_every_measure():
    measures = tz.cohort.compare(saved("cohort"))["measure"].unique()
    assert list(measures) == ["share", "enrichment", "nearest", "niche", "theta"]
