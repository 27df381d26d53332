import time

import pytest

import terrazzo as tz
from terrazzo.io.content import Upload

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"


@pytest.fixture(scope="session")
def simulation():
    return tz.potts.simulate(lattice=(24, 24), classes=[MARKUP, FORMULA, "stroma"])


@pytest.fixture(scope="session")
def fitted(simulation):
    """A short fit. Making it also compiles the sampler, before any server needs it."""
    return tz.potts.fit(simulation.cells, lattice=(24, 24), iterations=300, progress=False)


def as_upload(table, name="cells.csv"):
    return Upload(name, table.to_csv(index=False).encode())


def until(condition, *pages, seconds=300):
    """Wait until something holds, doing the job of any pages' periodic callbacks."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02 if pages else 0.2)
        for page in pages:
            page.tasks.tick()
