import pytest

import terrazzo as tz
from potts.helpers import quick_fit


@pytest.fixture(scope="session")
def simulation():
    return tz.potts.simulate(classes=["immune", "stroma", "tumour"], lattice=(30, 30), seed=3)


@pytest.fixture
def cells(simulation):
    return simulation.cells.copy()


@pytest.fixture(scope="session")
def result(simulation):
    return quick_fit(simulation.cells, lattice=(30, 30), iterations=2500)
