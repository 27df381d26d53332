"""Score squidpy's `calculate_niche` against the drawn regions, for validation/niches.py.

    python validation/niches_squidpy.py > validation/niches_squidpy.csv

It needs squidpy and leidenalg, and not Terrazzo, so it can run in an environment of its own.
"""

import sys
from contextlib import redirect_stdout

import anndata
import pandas as pd
import squidpy
from sklearn.metrics import adjusted_rand_score

import tables

# The counts of nearest cells, and Leiden's resolutions. The spleen takes minutes for each.
GRIDS = {
    "prefrontal_cortex": ([10, 20, 50], [0.02, 0.05, 0.1, 0.2, 0.5]),
    "spleen": ([50], [0.02, 0.1]),
}


def scores(cells, nearest, resolutions):
    obs = cells[["image", "cell_class"]].astype("category").rename(index=str)
    data = anndata.AnnData(obs=obs, obsm={"spatial": cells[["x", "y"]].to_numpy(float)})
    with redirect_stdout(sys.stderr):  # its log
        squidpy.gr.spatial_neighbors(
            data, library_key="image", coord_type="generic", n_neighs=nearest
        )
    squidpy.gr.calculate_niche(
        data, "neighborhood", groups="cell_class", n_neighbors=15, resolutions=resolutions
    )
    drawn = cells["truth_region"].notna().to_numpy()
    for resolution in resolutions:
        niches = data.obs[f"nhood_niche_res={resolution}"].to_numpy()
        index = adjusted_rand_score(cells["truth_region"][drawn], niches[drawn])
        yield resolution, len(set(niches)), round(index, 4)


if __name__ == "__main__":
    folder = tables.options(__doc__).data / "regions"
    print("version,tissue,nearest,resolution,niches,ari")
    for tissue, (counts, resolutions) in GRIDS.items():
        cells = pd.read_csv(folder / f"{tissue}.csv.gz")
        for nearest in counts:
            for row in scores(cells, nearest, resolutions):
                print(squidpy.__version__, tissue, nearest, *row, sep=",", flush=True)
