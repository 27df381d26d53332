"""A small real map for the scan. Its licence is in the file beside it."""

from pathlib import Path

CREDIT = "Sudden infant deaths in North Carolina (Cressie 1993), from libpysal, BSD-3-Clause."


def north_carolina() -> Path:
    """Return the path of a GeoJSON file: 100 counties, with their infant deaths and births.

    The data are Cressie's (1993), by way of libpysal, under the BSD-3-Clause licence.
    """
    return Path(__file__).with_name("north_carolina.geojson.gz")
