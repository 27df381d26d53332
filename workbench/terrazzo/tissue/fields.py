"""Cut square fields from within a whole slide."""

import numpy as np
import pandas as pd
from scipy import ndimage

from terrazzo.errors import InputError, require_count, require_positive
from terrazzo.io.cells.check import check_cells
from terrazzo.run import choose_seed
from terrazzo.tissue.lattice import choose_spacing
from terrazzo.tissue.pieces import MAX_INDEX, pack
from terrazzo.tissue.settings import MAX_SITES

MAX_FIELDS = 10_000
_FIELD_SQUARES = 49  # the paper's lattices have 50 sites a side
_FIELD_BINS, _MIN_COVER = (3, 50), 0.8
_MAX_BINS = 10 * MAX_SITES


def sample_fields(
    cells: pd.DataFrame, *, count: int = 5, side: float | None = None, seed: int | None = 0
) -> pd.DataFrame:
    """Cut square fields at random from within a slide's tissue, as Li et al. (2019) did.

    Fields do not overlap, and cells cover at least 80% of each. Where fewer than `count` fit, a
    note in `attrs` says so. The result has the fields' cells with their own coordinates, and the
    columns image and slide, for `terrazzo.cohort.fit`. A table of slides gives fields of each.

    Args:
        cells: One slide, or several with an image column.
        count: The fields of each slide.
        side: In the cells' unit. By default, enough for about 10,000 cells.
        seed: None picks other fields each time.
    """
    require_count("count", count, 1, MAX_FIELDS)
    if side is not None:
        require_positive("side", side)
    require_count("seed", seed := choose_seed(seed), 0)
    cells = check_cells(cells)
    names = cells["image"].astype(str) if "image" in cells else pd.Series("slide", cells.index)
    slides = {
        str(name): cells.iloc[rows]
        for name, rows in names.groupby(names.to_numpy()).indices.items()
    }
    spacings = {name: choose_spacing(rows[["y", "x"]].to_numpy()) for name, rows in slides.items()}
    side = side or _FIELD_SQUARES * float(np.median(list(spacings.values())))
    if not side:
        raise InputError("All the cells lie at one point.")
    parts, notes = [], [*cells.attrs.get("notes", []), f"Fields have a side of {side:.4g}."]
    for name, slide in slides.items():
        rng = np.random.default_rng([seed, *name.encode()])
        chosen = _place_fields(slide[["y", "x"]].to_numpy(), side, spacings[name], count, rng)
        if len(chosen) < count:
            notes.append(f"Only {len(chosen)} of {count} fields fit within the tissue of {name!r}.")
        for number, rows in enumerate(chosen, 1):
            field = f"{name} field {number:0{len(str(count))}}"
            parts.append(slide.iloc[rows].assign(image=field, slide=name))
    if not parts:
        raise InputError(
            f"No field of side {side:.4g} fits within the tissue. Choose a smaller one."
        )
    sampled: pd.DataFrame = pd.concat(parts)
    if "patient" not in sampled:
        sampled["patient"] = sampled["slide"]
    sampled.attrs = {**cells.attrs, "notes": notes}
    return sampled


def _place_fields(
    points: np.ndarray, side: float, spacing: float, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the rows of each field's points. Corners lie on a grid of small bins."""
    # A bin is twice the spacing wide, so that in tissue it is rarely empty by chance.
    across = int(np.clip(side / (2 * spacing), *_FIELD_BINS))
    steps = np.floor((points - points.min(axis=0)) / (side / across))
    bins, shape = steps.clip(max=MAX_INDEX).astype(np.int64), steps.max(axis=0) + 1
    if np.prod(shape) > _MAX_BINS:
        packing = pack(bins, gap=across, limit=_MAX_BINS) if shape.max() < MAX_INDEX else None
        if packing is None:
            raise InputError(f"A side of {side:.4g} is too small for a slide of this extent.")
        bins = packing.place(bins)
    occupied = np.zeros(bins.max(axis=0) + 1)
    occupied[*bins.T] = 1
    cover = ndimage.uniform_filter(occupied, across, mode="constant", origin=-(across // 2))
    free = cover >= _MIN_COVER - 1e-9
    free[1 - across :] = free[:, 1 - across :] = False
    placed: list[np.ndarray] = []
    while len(placed) < count and free.any():
        corner = np.asarray(rng.choice(np.argwhere(free)))
        placed.append(np.flatnonzero(((bins >= corner) & (bins < corner + across)).all(axis=1)))
        free[*(slice(max(at + 1 - across, 0), at + across) for at in corner)] = False
    return placed
