import time

import pytest

import terrazzo as tz
from apps.served import serving
from terrazzo.io.cells.settings import CellSettings
from terrazzo.io.content import Upload

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"


@pytest.fixture(scope="session")
def simulation():
    return tz.potts.simulate(lattice=(24, 24), classes=[MARKUP, FORMULA, "stroma"])


@pytest.fixture(scope="session")
def fitted(simulation):
    """A short fit. Making it also compiles the sampler, before any server needs it."""
    return tz.potts.fit(simulation.cells, lattice=(24, 24), iterations=300, progress=False)


@pytest.fixture(scope="package")
def server(simulation, fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    simulation.cells.to_csv(folder / "odd names.csv", index=False)
    with serving("--max-runs", 1, "--max-upload", 5, "--folder", folder) as running:
        yield running


def label_of(option):
    """Of an entry in the form of a file of cells."""
    return CellSettings.declared()[option].label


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
