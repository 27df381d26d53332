import pytest

from terrazzo import mixture


@pytest.fixture(scope="session")
def small():
    return mixture.simulate(genes=60, noise="low", replicates=3, seed=1)


@pytest.fixture(scope="session")
def fitted(small):
    return mixture.fit(small.data, iterations=200, progress=False)


@pytest.fixture(scope="session")
def files(small, tmp_path_factory):
    """A folder with `small` as genes.csv and samples.csv. The samples' names tell nothing."""
    folder = tmp_path_factory.mktemp("expression")
    table = small.data.stack(sample=["condition", "replicate"]).to_pandas()
    sheet = table.columns.to_frame(index=False)
    sheet["sample"] = table.columns = [f"S{number}" for number in range(len(sheet))]
    table.to_csv(folder / "genes.csv")
    sheet[::-1].to_csv(folder / "samples.csv", index=False)
    return folder
