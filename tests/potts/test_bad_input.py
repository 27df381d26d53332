import numpy as np
import pytest

import terrazzo as tz

FAULTS = {
    "no cells": lambda cells: cells.head(0),
    "one class": lambda cells: cells.assign(cell_class="tumour"),
    "No cell has a class": lambda cells: cells.assign(cell_class=""),
    "x coordinate of cell 8 is missing": lambda cells: cells.assign(x=cells["x"].drop(7)),
    "y coordinate of cell 1 is infinite": lambda cells: cells.assign(y=np.inf),
    "not a number": lambda cells: cells.assign(y="left"),
    "on one line": lambda cells: cells.assign(y=2 * cells["x"] + 1),
    "lie on one line": lambda cells: cells.assign(x=3.0),
    "limit of 64": lambda cells: cells.assign(cell_class=cells.index % 65),
    "column named 'cell_class'": lambda cells: cells.drop(columns="cell_class"),
    "holds 2 images": lambda cells: cells.assign(image=cells.index % 2),
    "Only 6 cells": lambda cells: cells.groupby("cell_class").head(2),
    "must be a DataFrame": lambda cells: "cells.csv",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_cells(cells, cause):
    with pytest.raises(tz.InputError, match=cause):
        tz.potts.fit(FAULTS[cause](cells))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lattice": (10**5, 10**5)}, "past the limit"),
        ({"spacing": 1e-4, "model": "published"}, "past the limit"),
        ({"spacing": 1e-4}, "larger spacing"),
        ({"lattice": (1, 50)}, "side of the lattice"),
        ({"lattice": 50}, "rows, columns"),
        ({"lattice": (9, 9), "spacing": 1}, "not both"),
        ({"spacing": float("nan")}, "spacing"),
        ({"model": "best"}, "model"),
        ({"regions": 3}, "regions"),
        ({"chains": 0}, "chains"),
        ({"iterations": 2.5}, "iterations"),
        ({"d": 1}, "published model"),
        ({"aoi_share": 0.9}, "aoi_share"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_options(cells, options, cause):
    with pytest.raises(tz.InputError, match=cause):
        tz.potts.fit(cells, **options)
