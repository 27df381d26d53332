"""Decide which θ the data can speak to, and give the reason for each of the others."""

import numpy as np
import xarray as xr

from terrazzo.potts.binning import MIN_CLUMPING

MIN_STRUCTURE = 0.1
MIN_REGION_SITES = 25
MIN_CLASS_COUNT = 10  # of cells in the image, and of sites in the region
MAX_POSTERIOR_SD = 0.7  # the prior's is 1

NO_STRUCTURE = "no spatial structure at this spacing"
EMPTY_REGION = "the region is practically empty"


def has_structure(result: xr.Dataset) -> bool:
    """Whether neighbouring cells share a class more often than shuffled classes would."""
    copying = float(result["structure"].mean()) if "structure" in result else 1.0
    return bool(result.attrs["clumping"] >= MIN_CLUMPING and copying >= MIN_STRUCTURE)


def reasons(result: xr.Dataset) -> list[list[str]]:
    """By region and pair, why θ is not estimable; or an empty text where it is."""
    n_regions, n_pairs = result.sizes["region"], result.sizes["pair"]
    if not has_structure(result):
        return [[NO_STRUCTURE] * n_pairs] * n_regions
    names, tissue = result["cell_class"].values, result["tissue"].values
    used = result["cell_label"].values[result["cell_used"].values]
    cells = np.bincount(used, minlength=names.size).tolist()
    # Within chains, so that chains that disagree read as unconverged, and not as uninformed.
    spread = np.sqrt(result["theta"].values.var(axis=1).mean(axis=0))
    masks = [tissue]
    if n_regions == 2:
        aoi = result["aoi_probability"].values > 0.5
        masks = [tissue & ~aoi, aoi]

    def about_class(name: str, n_cells: int, n_sites: float) -> str:
        if n_cells == 0:
            return f"{name} is missing from the image"
        if n_cells < MIN_CLASS_COUNT:
            return f"{name} has only {n_cells} cell{'s' * int(n_cells > 1)}"
        return f"{name} is too rare in the region" if n_sites < MIN_CLASS_COUNT else ""

    notes = []
    for mask, sds in zip(masks, spread, strict=True):
        sites = result["class_probability"].values[mask].sum(axis=0)
        faults = [about_class(*facts) for facts in zip(names, cells, sites, strict=True)]
        notes.append(
            [
                EMPTY_REGION * int(mask.sum() < MIN_REGION_SITES)
                or faults[first]
                or faults[second]
                or "the data hardly narrow the prior" * int(sd > MAX_POSTERIOR_SD)
                for first, second, sd in zip(*np.triu_indices(names.size, 1), sds, strict=True)
            ]
        )
    return notes
