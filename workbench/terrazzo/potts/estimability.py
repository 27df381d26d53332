"""Decide which θ the data can speak to, and give the reason for each of the others."""

import numpy as np
import xarray as xr

from terrazzo.io.results import settings_of
from terrazzo.potts.clumping import MIN_CLUMPING, MIN_LOCAL_CLUMPING
from terrazzo.potts.prior import BORROWING_CLASSES, PAIR_SD

MIN_STRUCTURE = 0.1
MIN_REGION_SITES = 25
MIN_CLASS_COUNT = 10  # of cells in the image, and of sites in the region
MAX_POSTERIOR_SD = 0.7  # the prior's is 1
# Past this, a pair's own edges have hardly narrowed what its classes leave open.
_BORROWED_SD = 0.9 * PAIR_SD

NO_STRUCTURE = "no spatial structure at this spacing"
ONLY_TREND = "no spatial structure beyond a smooth change in abundance"
BORROWED = "rests on its classes' other pairs"
TOO_RARE = "is too rare in the region"
EMPTY_REGION = "the region is practically empty"


def lack_of_structure(result: xr.Dataset) -> str:
    """Why an image has nothing to fit; or an empty text where it has."""
    copying = float(result["structure"].mean()) if "structure" in result else 1.0
    if result.attrs["clumping"] < MIN_CLUMPING:
        return NO_STRUCTURE
    if float(np.max(result.get("local_clumping", np.inf))) < MIN_LOCAL_CLUMPING:
        return NO_STRUCTURE if settings_of(result).get("within") else ONLY_TREND
    return NO_STRUCTURE if copying < MIN_STRUCTURE else ""


def judge(result: xr.Dataset) -> dict[str, tuple[tuple[str, str], np.ndarray]]:
    """By region and pair: whether θ is `estimable`, and a `note` if it is not, or is borrowed."""
    # Within chains, so that chains that disagree read as unconverged, and not as uninformed.
    spread = np.sqrt(np.mean([chain.var(axis=0) for chain in result["theta"].values], axis=0))
    lack = lack_of_structure(result)
    reasons = np.full(spread.shape, lack) if lack else np.array(_reasons(result, spread))
    borrows = "abundance" in result and result.sizes["cell_class"] >= BORROWING_CLASSES
    borrowed = (reasons == "") & (spread > _BORROWED_SD) & borrows
    found = {"estimable": reasons == "", "note": np.where(borrowed, BORROWED, reasons)}
    return {name: (("region", "pair"), values) for name, values in found.items()}


def _reasons(result: xr.Dataset, spread: np.ndarray) -> list[list[str]]:
    names = result["cell_class"].values
    used = result["cell_label"].values[result["cell_used"].values]
    cells = np.bincount(used, minlength=names.size).tolist()

    def about_class(name: str, n_cells: int, n_sites: float) -> str:
        if n_cells == 0:
            return f"{name} is missing from the image"
        if n_cells < MIN_CLASS_COUNT:
            return f"{name} has only {n_cells} cell{'s' * int(n_cells > 1)}"
        return f"{name} {TOO_RARE}" if n_sites < MIN_CLASS_COUNT else ""

    notes = []
    for region, (sds, clumping) in enumerate(
        zip(spread, result["local_clumping"].values, strict=True)
    ):
        mask = result["site_region"].values == region
        whole = EMPTY_REGION * int(mask.sum() < MIN_REGION_SITES)
        whole = whole or NO_STRUCTURE * int(clumping < MIN_LOCAL_CLUMPING)
        sites = result["class_probability"].values[mask].sum(axis=0)
        faults = [about_class(*facts) for facts in zip(names, cells, sites, strict=True)]
        notes.append(
            [
                whole
                or faults[first]
                or faults[second]
                or "the data hardly narrow the prior" * int(sd > MAX_POSTERIOR_SD)
                for first, second, sd in zip(*np.triu_indices(names.size, 1), sds, strict=True)
            ]
        )
    return notes
