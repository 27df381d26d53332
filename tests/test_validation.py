"""The scripts behind the published tables still run."""

import re
import subprocess
import sys

import pytest

from locations import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        *(f"validation/{name}" for name in ("potts", "cohort", "mixture", "scan")),
        "benchmarks/iteration",
    ],
)
def test_the_quick_version_prints_tables(script):
    command = sys.executable, REPOSITORY / f"{script}.py", "--quick"
    printed = subprocess.check_output(command, encoding="utf-8")
    assert re.search(r"^\|.* -?\d\.\d+ \|", printed, re.M)
