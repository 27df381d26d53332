"""Small real data sets. Each one's licence and credit are in the file beside it."""

from pathlib import Path

import pandas as pd

from terrazzo.io.cells.read import read_cells

FOLDER = Path(__file__).parent
CERVIX_CREDIT = (
    "Cervix biopsy from Histolytics (Lehtonen et al., Comput Struct Biotechnol J 27:5135, 2025), "
    "BSD-3-Clause."
)


def cervix_biopsy() -> pd.DataFrame:
    """Return the 19,197 nuclei of a cervical biopsy, in five classes. Coordinates are pixels.

    The data are from Histolytics (Lehtonen et al. 2025), under the BSD-3-Clause licence.
    """
    cells = read_cells(FOLDER / "cervix_biopsy.csv.gz")
    cells.attrs |= {"unit": "px", "notes": [CERVIX_CREDIT]}
    return cells
