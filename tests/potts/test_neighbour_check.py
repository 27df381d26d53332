import numpy as np
import pytest
from scipy.spatial import distance

import terrazzo as tz
from potts.helpers import quick_fit


def test_observed_links_match_a_plain_count(cells):
    cells = cells[(cells["x"] < 12) & (cells["y"] < 12)]
    check = tz.potts.neighbour_check(quick_fit(cells), replicates=2)
    nearest = distance.squareform(distance.pdist(cells[["x", "y"]])).argsort(axis=1)[:, 1:7]
    names = cells["cell_class"].to_numpy()
    links = [{names[cell], names[near]} for cell, row in enumerate(nearest) for near in row]
    for row in check.itertuples():
        assert row.observed == links.count({row.class_a, row.class_b})


def test_cells_from_the_model_pass(result):
    check = tz.potts.neighbour_check(result)
    assert check["observed"].between(check["low"], check["high"]).all()
    assert (check["high"] < 1.4 * check["expected"]).all()


@pytest.mark.parametrize("model", ["default", "published"])
def test_twin_cells_are_structure_that_the_model_lacks(cells, model):
    twins = cells.loc[cells.index.repeat(4)]
    twins = twins.assign(x=twins["x"] + np.linspace(0, 1e-3, len(twins)))
    check = tz.potts.neighbour_check(quick_fit(twins, model=model, spacing=1), replicates=20)
    assert (check["observed"] < check["low"]).all()
