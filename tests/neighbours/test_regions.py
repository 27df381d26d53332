"""With `within`, only cells of one region pair up, and labels are shuffled inside each."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from neighbours import twins
from neighbours.twins import measure, scattered, square
from terrazzo.errors import InputError


@pytest.fixture(scope="module")
def cells():
    """a and b share the left, c has most of the right, and a band lies in no region."""
    left, right = scattered(300, "aabbc"), scattered(300, "abcccccc", seed=1)
    right = right.assign(x=right["x"] + 200, part=np.where(right["y"] < 180, "right", None))
    return pd.concat([left.assign(part="left"), right], ignore_index=True)


@pytest.fixture(scope="module")
def near(cells):
    return measure(cells, within="part", radius=[25, 50])


def test_sharing_a_compartment_is_told_from_contact(cells, near):
    whole = measure(cells.drop(columns="part"), radius=[25])
    assert square(whole, "enrichment_low")[0, 1] > 0
    assert square(near, "enrichment_low")[0, 1] < 0 < square(near, "enrichment_high")[0, 1]


def test_each_region_is_measured_as_an_image_and_the_regions_are_pooled(cells, near):
    alone = {name: measure(own, radius=[25]) for name, own in cells.groupby("part")}
    columns = ["enrichment", "low", "high", "nearest", "near_share", "near_share_shuffled"]
    for name, own in alone.items():
        found, plain = tz.neighbours.summary(near, region=name), tz.neighbours.summary(own)
        np.testing.assert_allclose(found[columns], plain[columns], atol=0.03)
        np.testing.assert_allclose(found["nearest_shuffled"], plain["nearest_shuffled"], rtol=0.02)
    for name in "observed", "expected":
        total = sum(square(own, name) for own in alone.values())
        np.testing.assert_allclose(square(near, name), total, rtol=1e-6)
    assert near["cells_used"].sum() == cells["part"].count() < near["cells"].sum()


def test_a_cell_looks_for_the_nearest_only_in_its_region(cells, near):
    inside = cells.dropna()
    (apart, labels), parts = twins.arrays(inside), pd.factorize(inside["part"])[0]
    apart[parts[:, None] != parts] = np.inf
    median, share = twins.nearest_measures(apart, labels, 3, 25)
    np.testing.assert_allclose(square(near, "nearest"), median, rtol=1e-6)
    np.testing.assert_allclose(square(near, "near_share"), share, rtol=1e-6)
    # Labels are at random inside each region.
    np.testing.assert_allclose(square(near, "nearest_shuffled"), median, rtol=0.25)


def test_annotations_give_what_their_column_gives(cells, near):
    def drawn(name, left, right, bottom):
        ring = [[left, 0], [right, 0], [right, bottom], [left, bottom], [left, 0]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "geometry": geometry, "properties": {"name": name}}

    outlines = [drawn("left", 0, 200, 200), drawn("right", 200, 400, 180)]
    found = measure(cells.drop(columns="part"), within=outlines, radius=[25, 50])
    xr.testing.assert_equal(found, near)


def test_niches_give_what_their_labels_give(cells):
    plain = cells.drop(columns="part")
    niches = tz.niches.fit(plain, k=2, seed=0, progress=False)
    labelled = plain.assign(part=tz.niches.labels(niches)["niche"].to_numpy())
    found, expected = measure(plain, within=niches), measure(labelled, within="part")
    assert found.sizes["region"] == 2
    xr.testing.assert_equal(found, expected)


def test_classes_that_share_no_region_and_tiny_regions_get_reasons(cells):
    parts = cells["cell_class"].replace({"b": "a"}).mask(cells.index == 0, "one cell")
    near = measure(cells.assign(part=parts), within="part")
    rows = tz.neighbours.summary(near).set_index(["class_a", "class_b"])
    assert rows["estimable"]["a", "b"]
    assert "no neighbours in a shared region" in rows["note"]["a", "c"]
    assert "shuffling cannot change" in rows["note"]["c", "c"]
    tiny = tz.neighbours.summary(near, region="one cell")
    assert not tiny["estimable"].any()
    assert tiny["note"].str.contains("the region").all()


def test_an_image_with_no_regions_is_skipped_alone(cells):
    bare = scattered().assign(image="bare", part=None)
    near = measure(pd.concat([cells.assign(image="drawn"), bare]), within="part")
    assert near["measured"].values.tolist() == [False, True]
    assert "names no region" in near["reason"].values[0]


def test_a_region_that_cannot_be_given_is_refused(cells, near):
    with pytest.raises(InputError, match=r"no region 'top'.*left"):
        tz.neighbours.summary(near, region="top")
    with pytest.raises(InputError, match="kept at the main radius"):
        tz.neighbours.summary(near, region="left", radius=50)
    with pytest.raises(InputError, match="absent"):
        measure(cells, within="absent")
