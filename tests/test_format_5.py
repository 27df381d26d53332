"""Files of format 5 open whole, and their tables and reports can be made."""

import pytest

import terrazzo as tz
from locations import REPOSITORY
from saved import fingerprint
from terrazzo.outputs import outputs_of
from terrazzo.plots.reports import report_html

FINGERPRINTS = {
    "scan": "ec713bae7f91fd74910d46f5328af404dbb00a1bc81e85ea37f8f35f553c9101",
    "mixture": "ca7e4ef9e1c5e9ae0a32369ea8b7e21cbe0659d0184c63a8b688e8f967746a5a",
    "cohort": "bd94078f386dea27d0cb4239154507f0119f00b26c1e84a8befb3ea7ca974d9b",
}
NEW = {
    "scan": ("summary.csv", "volume"),
    "mixture": ("gene_sets.csv", "overlap"),
    "cohort": ("hot_spots.csv", "count"),
}


@pytest.mark.parametrize("method", FINGERPRINTS)
def test_it_opens_whole(method):
    result = tz.load(REPOSITORY / "tests" / method / "format_5.nc")
    assert fingerprint(result) == FINGERPRINTS[method]
    file, column = NEW[method]
    assert outputs_of(method)(result)[file].make()[column].count() > 0
    assert report_html(result)
