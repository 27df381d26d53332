"""Input past a limit is refused before it takes much memory."""

import subprocess
import sys

import pytest

SCRIPT = """
import gzip, resource
import numpy as np, pandas as pd, xarray as xr
import terrazzo as tz

with open("huge.csv", "wb") as file:
    file.write(b"x,y,cell_class\\n" + b"1,2,a\\n" * 100_000)
    file.truncate(60 * 10**9)  # sparse, so it takes no room
with open("bomb.csv.gz", "wb") as file:
    file.write(gzip.compress(b"x,y,cell_class\\n") + gzip.compress(b"1,2,a\\n" * 10**7) * 50)
rng = np.random.default_rng(0)
cells = pd.DataFrame(rng.random((3000, 2)), columns=["x", "y"])
cells["cell_class"] = cells.index % 30
genes = xr.DataArray(rng.random((20_001, 3, 2)), dims=["gene", "condition", "replicate"])

used = next(line for line in open("/proc/self/status") if line.startswith("VmData")).split()[1]
cap = 1024 * int(used) + 600 * 10**6
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for attempt in [
    lambda: tz.read_cells("huge.csv"),
    lambda: tz.read_cells("bomb.csv.gz"),
    lambda: tz.potts.fit(cells, lattice=(30_000, 30_000)),
    lambda: tz.potts.fit(cells, lattice=(900, 900), model="published"),
    lambda: tz.potts.fit(cells.assign(cell_class=cells.index)),
    lambda: tz.potts.simulate(lattice=(30_000, 30_000)),
    lambda: tz.mixture.fit(genes),
    lambda: tz.scan.image(np.broadcast_to(np.uint8(1), (50_000, 50_000))),
    lambda: tz.scan.nodules(np.broadcast_to(np.int16(1), (9000, 512, 512))),
    lambda: tz.scan.image(rng.poisson(9, (300, 300)), search="circular"),
    lambda: tz.scan.cells(cells, cell_class="1", spacing=1e-6),
]:
    try:
        attempt()
        print("accepted")
    except tz.InputError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_refusals_under_a_memory_cap(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    assert ["limit" in line for line in printed.splitlines()] == [True] * 11, printed
