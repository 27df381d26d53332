"""Tissue in three upright bands, whose areas, borders and distances are known."""

from functools import cache

import numpy as np
import pandas as pd

import terrazzo as tz

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
CLASSES = MARKUP, FORMULA, "stroma"  # of the bands, from the left
WIDTH, HEIGHT, EDGES = 300, 200, (80, 180)
CORNERS = {"a/1": (0, 0), "b": (5000, -700)}


def bands(corners=CORNERS, seed=0, size=1500):
    """Nine tenths of a band's cells have its class. The images' rows are shuffled together."""
    rng, parts = np.random.default_rng(seed), []
    for image, (left, top) in corners.items():
        x, y = rng.uniform(0, (WIDTH, HEIGHT), (size, 2)).round(2).T
        kinds = np.where(rng.random(size) < 0.9, np.digitize(x, EDGES), rng.integers(3, size=size))
        columns = {"x": (x + left).round(2), "y": (y + top).round(2), "image": image}
        parts.append(pd.DataFrame(columns | {"cell_class": np.array(CLASSES)[kinds]}))
    return pd.concat(parts).sample(frac=1, random_state=seed).reset_index(drop=True)


def across(cells):
    """Each cell's distance from its image's left side."""
    return cells["x"] - cells["image"].map({name: x for name, (x, _) in CORNERS.items()})


def named_by_band(found):
    """Give each niche the name of its commonest class, whatever the fit called it."""
    mixes = found["composition"].mean(["chain", "iteration"]).to_pandas()
    return tz.niches.rename(found, mixes.idxmax(axis=1).to_dict())


@cache
def fitted():
    return named_by_band(tz.niches.fit(bands(), k=3, progress=False))
