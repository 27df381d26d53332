"""Whatever cannot be measured gets a reason or a clear error."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from neighbours.twins import measure, scattered
from terrazzo.errors import InputError
from terrazzo.neighbours import counting


def rows_of(cells, **options):
    rows = tz.neighbours.summary(measure(cells, **options))
    assert not np.isinf(rows.select_dtypes(float)).any(axis=None)
    assert (rows["estimable"] == rows[["enrichment", "low", "high"]].notna().all(axis=1)).all()
    assert (rows["note"][~rows["estimable"] | rows["nearest"].isna()] != "").all()
    return rows.set_index(["image", "class_a", "class_b"])


def test_every_image_keeps_every_pair_with_a_reason_for_each_blank():
    cells = scattered(classes="ab")
    images = {
        "whole": scattered(),
        "absent": cells,
        "nine": cells.assign(cell_class=cells["cell_class"].mask(cells.index < 9, "c")),
        "ten": cells.assign(cell_class=cells["cell_class"].mask(cells.index < 10, "c")),
        "one class": scattered(classes="a"),
        "no class": cells.assign(cell_class=None),
        "one cell": cells[:1],
        "two cells": cells[:2].assign(cell_class=["a", "c"]),
        "a line": scattered().assign(y=0.0),
        "a gap": cells.assign(x=cells["x"].mask(cells.index == 5)),
    }
    rows = rows_of(pd.concat(own.assign(image=name) for name, own in images.items()))
    assert len(rows) == 9 * len(images)
    pair = rows.xs(("a", "c"), level=["class_a", "class_b"])
    assert set(pair.index[pair["estimable"]]) == {"whole", "ten"}
    for image, words in {
        "absent": "c is missing from the image",
        "nine": "c has only 9 cells",
        "one class": "All cells are of one class",
        "no class": "Only 0 cells have a class",
        "two cells": "a has only 1 cell",
        "a line": "on one line",
        "a gap": "cell 6 is missing",
    }.items():
        assert words in pair["note"][image]
    assert rows["estimable"]["nine", "a", "b"]


def test_a_code_for_a_missing_position_is_judged_within_its_image():
    small, large = scattered().assign(image="small"), scattered(side=20_000).assign(image="large")
    small.loc[0, "x"] = 9999
    near = measure(pd.concat([small, large]))
    assert near["measured"].values.tolist() == [True, False]
    assert "a code for a missing value" in near["reason"].values[1]


@pytest.mark.parametrize("count", [3, 4, 5, 9, 21])
def test_tiny_images(count):
    rows = rows_of(scattered(count).assign(cell_class=np.arange(count) % 2))
    assert rows["estimable"].all() == rows["estimable"].any() == (count > 20)


def test_cells_heaped_on_two_spots():
    cells = scattered().assign(x=np.arange(400) % 2, y=np.arange(400) % 2)
    assert len(rows_of(cells)) == 9


def test_a_lone_image_of_one_class_is_refused():
    with pytest.raises(InputError, match=r"^All cells are of one class, 'a'"):
        measure(scattered(classes="a"))


@pytest.mark.parametrize(
    ("radius", "words"), [(1e3, "takes in the whole"), (1e90, "whole"), (1e-9, "no two cells")]
)
def test_a_radius_that_tells_nothing_leaves_the_distances(radius, words):
    rows = rows_of(scattered(), radius=radius)
    assert not rows["estimable"].any()
    assert rows["note"].str.contains(words).all()
    assert rows["nearest"].notna().all()


def test_no_pair_where_many_were_expected_is_a_finding_with_one_bound():
    cells = scattered(classes="ab")
    cells["x"] += 300 * (cells["cell_class"] == "b")
    row = rows_of(cells, radius=20).loc["image", "a", "b"]
    assert (row["observed"], row["estimable"]) == (0, True)
    assert row["low"] <= row["enrichment"] < row["high"] < -1
    assert "only the upper bound" in row["note"]


@pytest.mark.parametrize("radius", [0, -1, np.nan, np.inf, True, "far", [], [5, 0], range(1, 99)])
def test_a_radius_that_is_no_distance_is_refused(radius):
    with pytest.raises(InputError, match="radius"):
        measure(scattered(), radius=radius)


def test_a_radius_with_too_many_pairs_is_refused_before_they_are_counted(monkeypatch):
    monkeypatch.setattr(counting, "MAX_PAIRS", 50_000)
    assert measure(scattered(), radius=[20])["measured"].all()
    with pytest.raises(InputError, match=r"about 399 neighbours.*smaller radius"):
        measure(scattered(), radius=[1000])


def test_asking_for_what_was_not_measured():
    near = measure(scattered(), radius=[20, 40])
    with pytest.raises(InputError, match="radii 20, 40, and not 30"):
        tz.neighbours.summary(near, radius=30)
    with pytest.raises(InputError, match="no regions"):
        tz.neighbours.summary(near, region="left")
    with pytest.raises(InputError, match="two of 'a', 'b'"):
        tz.neighbours.curves(near, pair=("a", "z"))
