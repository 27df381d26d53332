import pytest

from terrazzo import mixture


@pytest.fixture(scope="session")
def small():
    return mixture.simulate(genes=60, noise="low", replicates=3, seed=1)


@pytest.fixture(scope="session")
def fitted(small):
    return mixture.fit(small.data, iterations=200, progress=False)
