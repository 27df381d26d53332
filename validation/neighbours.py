"""Print docs/validation/neighbours.md.

    python validation/neighbours.py [--quick] [--data FOLDER]

Parts that need the real data are left out where it is absent. benchmarks/neighbours.py compares
the counts of pairs with squidpy's.
"""

import numpy as np
import pandas as pd
import xarray as xr

import tables
from terrazzo import neighbours

COLUMNS = {"image_id": "image", "cell_type_fine": "cell_class"}
MIXES = {
    "3 common": {},
    "5, some rare": {
        "inside": 0.25,
        "classes": {
            "a": (0.7, 0),
            "b": (0.1, 0.01),
            "c": (0.17, 0.9),
            "d": (0, 0.06),
            "e": (0.03, 0.03),
        },
    },
}


def real_cells(data, cohort, quick):
    cells = pd.read_csv(data / f"cohorts/{cohort}/cells.csv.gz").rename(columns=COLUMNS)
    cells = cells[["image", "x", "y", "cell_class"]]
    return cells[cells.image.isin(cells.image.unique()[:12])] if quick else cells


def shuffled(cells, rng):
    cells = cells.sort_values("image", kind="stable")
    order = np.lexsort((rng.random(len(cells)), pd.factorize(cells.image)[0]))
    return cells.assign(cell_class=cells.cell_class.to_numpy()[order])


def well_counted(near):
    """Each unordered pair with 10 cells of both classes, whether or not it has an estimate."""
    a, b = (near.cells.sel(cell_class=near[side]).values for side in ("class_a", "class_b"))
    once = near.class_a.values <= near.class_b.values
    return xr.DataArray((np.minimum(a, b) >= 10) & once, dims=("image", "pair"))


def holds(near, truth):
    return (near.enrichment_low <= truth) & (truth <= near.enrichment_high)


def percent(share):
    return f"{float(share):.1%}"


def shuffles(data, quick):
    rows = []
    for cohort in ["colon"] if quick else ["breast", "colon", "lung", "pancreas"]:
        cells = shuffled(real_cells(data, cohort, quick), np.random.default_rng(0))
        near = neighbours.measure(cells, progress=False)
        counted = well_counted(near)
        held = holds(near, 0).where(counted)
        every, large = (
            one.mean(["image", "pair"]) for one in (held, held.where(near.expected >= 20))
        )
        main = {"radius": near.attrs["radius"]}
        rows.append(
            {
                "Cohort": cohort,
                "Pairs": int(counted.sum()),
                "Hold 0": percent(every.sel(main)),
                "Where 20 are expected": percent(large.sel(main)),
                "Hold 0, lowest of any radius": percent(every.min()),
                "Where 20 are expected, highest": percent(large.max()),
                "Mean log(nearest / shuffled)": float(nearness(near).where(counted).mean()),
            }
        )
    text = (
        "Classes are shuffled within each image, holes and all. Every pair with 10 cells of each "
        "class counts, and a blank is a miss. The main radius must have at least 93%, and at "
        "most 97% where 20 pairs are expected."
    )
    tables.show("Shuffled real images", text, rows, level=2)


def nearness(near):
    return np.log(near.nearest / near.nearest_shuffled)


def patches(quick):
    count, rows = 40 if quick else 200, []
    cases = [(2000, 30)] if quick else [(500, 15), (2000, 10), (2000, 30), (2000, 60), (8000, 60)]
    for size, patch in cases:
        for name, mix in MIXES.items():
            made = [
                neighbours.simulate(cells=size, patch=patch, seed=seed, **mix)
                for seed in range(count // (1 + size // 5000))
            ]
            cells = pd.concat(one.cells.assign(image=at) for at, one in enumerate(made))
            cells = cells.drop(columns="compartment")
            near = neighbours.measure(cells, radius=[20, 10, 40, 80], progress=False)
            order = {"index": near.cell_class.values, "columns": near.cell_class.values}
            truth = [
                made[0].enrichment(r).reindex(**order).values.ravel() for r in near.radius.values
            ]
            held = holds(near, xr.DataArray(truth, dims=("radius", "pair")))
            held = held.isel(pair=near.class_a.values <= near.class_b.values).mean("image")
            main = near.sel(radius=20)
            width = (main.enrichment_high - main.enrichment_low).median("image")
            rows.append(
                {
                    "Cells": size,
                    "Patch (µm)": patch,
                    "Classes": name,
                    **{f"{r} µm": percent(held.sel(radius=r).mean()) for r in (20, 10, 40, 80)},
                    "Worst pair": percent(held.sel(radius=20).min()),
                    "Width": float((width / 3.92 / main.enrichment.std("image")).median()),
                }
            )
    text = (
        "How often the 95% interval holds the process's own value, by radius, in images from "
        "`neighbours.simulate`. The goal is 90%, and a blank is a miss. 2,000 cells span 450 µm, "
        "and patches are about three times as wide as their length here. The last two columns are "
        "at 20 µm, the spacing. Width is over that of an interval from the true sd."
    )
    tables.show("Patchy tissue", text, rows, level=2)


def thinning(data, quick):
    rows = []
    for cohort in ["colon"] if quick else ["breast", "colon", "pancreas"]:
        cells = real_cells(data, cohort, quick)
        lost = np.random.default_rng(0).random(len(cells)) < 0.75
        before = neighbours.measure(cells, progress=False)
        before = before.sel(radius=[radius := before.attrs["radius"]])
        commonest = cells.cell_class == cells.cell_class.mode()[0]
        for name, dropped in {"every class": lost, "the commonest": lost & commonest}.items():
            after = neighbours.measure(cells[~dropped], radius=[radius], progress=False)
            if after.sizes["pair"] != before.sizes["pair"]:
                kept = np.isin([before.class_a, before.class_b], after.cell_class).all(axis=0)
                both = before.isel(pair=kept), after
            else:
                both = before, after
            measures = {
                "Enrichment": [near.enrichment for near in both],
                "With crowding": [near.enrichment + near.crowding for near in both],
                "log(nearest / shuffled)": list(map(nearness, both)),
            }
            shifts = {title: typical_shift(*values) for title, values in measures.items()}
            moved = float((after.crowding - before.crowding).mean())
            rows.append({"Cohort": cohort, "Thinned": name, **shifts, "Crowding moves by": moved})
    text = (
        "Three quarters of some cells are dropped. Each figure but the last is the median "
        "pair's mean shift, in sds between images. Thinning every class should not move crowding."
    )
    tables.show("Thinned real images", text, rows, level=2)


def typical_shift(before, after):
    change = after - before
    common = (change.count("image") >= change.sizes["image"] / 2).values.ravel()
    shift = change.isel(pair=common).mean("image") / before.isel(pair=common).std("image")
    return float(abs(shift).median())


def main():
    given = tables.options(__doc__)
    print("# Validation of neighbours\n\n`python validation/neighbours.py` prints this page.")
    for part in (shuffles, thinning) if given.data.is_dir() else ():
        part(given.data, given.quick)
    patches(given.quick)


if __name__ == "__main__":
    main()
