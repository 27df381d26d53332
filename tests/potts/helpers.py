import numpy as np

import terrazzo as tz


def quick_fit(cells, **options):
    return tz.potts.fit(cells, **{"iterations": 120, "chains": 2, "progress": False} | options)


def shuffled(cells):
    return cells.assign(cell_class=np.random.default_rng(0).permutation(cells["cell_class"]))
