import pytest

from cohort.made_up import QUICK
from terrazzo import cohort


@pytest.fixture(scope="session")
def small():
    """Three patients with two images each."""
    return cohort.simulate(patients=3, lattice=(14, 14), seed=1)


@pytest.fixture(scope="session")
def small_study(small):
    return cohort.fit(small.cells, **QUICK)
