"""What methods on cells share, apart from any fit."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.tissue.cells import saved_cells, take_image
from terrazzo.tissue.outlines import outline_patches
from terrazzo.tissue.settings import Placement


def test_cells_come_back_from_a_result_with_any_number_of_classes():
    table = pd.DataFrame({"x": np.arange(200.0), "y": 1.0, "cell_class": np.arange(200)})
    cells = take_image(pd.concat([table, table.head(2), table.head(1).assign(cell_class=None)]))
    again = saved_cells(xr.Dataset(cells.variables(), {"cell_class": cells.classes}))
    assert again.digest() == cells.digest()
    assert again.describe() == "200 in 200 classes (left out: 1 unclassified and 2 listed twice)"


def test_each_patch_is_outlined_among_the_cells():
    cells = take_image(pd.DataFrame({"x": [0, 4], "y": [0, 2], "cell_class": "a"}))
    axes = {"y": ("row", np.arange(3.0)), "x": ("column", np.arange(5.0))}
    result = xr.Dataset(cells.variables(), axes, cells.attributes())
    inside = np.array([[1, 0, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]], bool)
    corner, middle = outline_patches(result, inside, Placement(pixel_size=0.5))
    assert corner.shape.bounds == (0, 0, 1, 1)
    assert middle.shape.bounds == (3, 1, 7, 3)
    assert np.array_equal(middle.sites, [[1, 1], [2, 3]])
