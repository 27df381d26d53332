"""Neighbours and polygons join on the right key, and longitudes go round the globe."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely

from terrazzo import InputError, scan
from terrazzo.io.content import Upload
from terrazzo.plots.scan.maps import clusters, view_of
from terrazzo.scan.layout import grid_layout

ROWS = np.arange(49)
EDGES = grid_layout(np.ones((7, 7), bool)).edges
MIXED, OTHER = (np.random.default_rng(seed).permutation(49) + 1 for seed in (1, 2))
FIPS = np.array([f"0{1001 + 2 * row}" for row in ROWS])
PLACED = {"x": ROWS % 7, "y": ROWS // 7}


def table(**columns):
    return pd.DataFrame({"cases": ROWS % 5, "population": 100} | columns)


def regions(*sources, **options):
    return scan.regions(*sources, replicates=0, progress=False, **options)


def gal(ids, header="49"):
    lines = [header]
    for row, own in enumerate(ids):
        others = ids[EDGES[:, ::-1][row == EDGES]]
        lines += [f"{own} {len(others)}", " ".join(map(str, others))]
    return Upload("map.gal", "\n".join(lines).encode())


def edge_list(ids, header="from,to\n", edges=EDGES):
    return Upload("edges.csv", (header + "".join(f"{a},{b}\n" for a, b in ids[edges])).encode())


def geojson(shapes, **columns):
    features = [
        {"type": "Feature", "properties": row, "geometry": shape.__geo_interface__}
        for shape, row in zip(shapes, pd.DataFrame(columns).to_dict("records"), strict=True)
    ]
    return Upload("map.geojson", json.dumps({"features": features}).encode())


def squares(**columns):
    """The grid's polygons, in another order than the table's."""
    x, y = PLACED["x"][OTHER - 1], PLACED["y"][OTHER - 1]
    shuffled = {name: values[OTHER - 1] for name, values in columns.items()}
    return geojson(shapely.box(x, y, x + 1, y + 1), row=ROWS, **shuffled)


@pytest.mark.parametrize(
    ("columns", "neighbours", "options"),
    [
        ({"id": OTHER, "tract": MIXED}, gal(MIXED, '0 49 "my map" TRACT'), {}),
        ({"name": FIPS, "tract": MIXED}, gal(MIXED, "0 49 map tract"), {"region": "name"}),
        ({"rank": OTHER, "POLYID": ROWS + 1}, gal(ROWS + 1), {}),
        ({"rank": OTHER, "tract": MIXED, **PLACED}, gal(MIXED), {}),
        ({"rank": OTHER, "tract": MIXED}, gal(MIXED), {"region": "tract"}),
        ({"tract_id": MIXED}, gal(MIXED, "0 49 Unknown Unknown"), {}),
        ({"fips": FIPS}, gal(ROWS + 1), {}),
        ({"fips": FIPS}, gal(FIPS, "0 49 map GEOID"), {}),
        ({"id": ROWS}, gal(ROWS + 1), {}),
        ({"id": ROWS + 1}, edge_list(ROWS), {}),
        ({"id": MIXED}, edge_list(MIXED), {}),
        ({"id": MIXED}, edge_list(ROWS + 1), {"region": ""}),
        ({}, edge_list(ROWS, ""), {}),
        ({}, edge_list(ROWS + 1, ""), {}),
        ({"fips": [f"{int(code)}.0" for code in FIPS]}, edge_list(FIPS), {}),
        ({"fips": FIPS}, edge_list(FIPS.astype(float)), {}),
        ({"fips": FIPS}, np.column_stack([FIPS[EDGES[:, 0]], FIPS.astype(float)[EDGES[:, 1]]]), {}),
    ],
)
def test_the_right_key(columns, neighbours, options):
    np.testing.assert_array_equal(regions(table(**columns), neighbours, **options)["edges"], EDGES)


@pytest.mark.parametrize(
    ("columns", "neighbours", "message"),
    [
        ({"rank": OTHER, "tract": MIXED}, gal(MIXED), "'rank', or 'tract'.*region="),
        ({"rank": OTHER, **PLACED}, gal(ROWS + 1, "0 49 map POLYID"), "lacks 'POLYID'"),
        ({"id": MIXED}, edge_list(ROWS), "region=''"),
        ({"id": MIXED, **PLACED}, gal(ROWS + 1), "region=''"),
        ({"id": ROWS + 1, **PLACED}, gal(MIXED), "far apart"),
        ({}, edge_list(ROWS, edges=EDGES[2:-2]), "from 0, or its row numbers from 1"),
        ({"fips": FIPS}, edge_list(FIPS, edges=EDGES[:9]), "allow_unmatched=True"),
        ({"fips": FIPS}, edge_list(FIPS, "01001,99999\n"), "unknown region ids .*'99999'"),
    ],
)
def test_a_key_in_doubt(columns, neighbours, message):
    with pytest.raises(InputError, match=message):
        regions(table(**columns), neighbours)


def test_neighbours_of_a_larger_map():
    part = EDGES[EDGES.max(axis=1) < 14]
    for neighbours in gal(FIPS), edge_list(FIPS):
        np.testing.assert_array_equal(regions(table(fips=FIPS)[:14], neighbours)["edges"], part)
    # Row numbers would fit any map.
    numbered = table(id=ROWS)[:14], gal(ROWS)
    with pytest.raises(InputError, match="allow_unmatched=True"):
        regions(*numbered)
    np.testing.assert_array_equal(regions(*numbered, allow_unmatched=True)["edges"], part)


def test_polygons_join_on_codes_before_row_numbers():
    for codes in FIPS, FIPS.astype(float):
        result = regions(table(row=ROWS, county=codes), squares(GEOID=FIPS))
        np.testing.assert_allclose(result["x"], PLACED["x"] + 0.5)
    with pytest.raises(InputError, match="No polygon has the region ids 'typo'"):
        regions(table(row=ROWS, county=["typo", *FIPS[1:]]), squares(GEOID=FIPS))
    with pytest.raises(InputError, match="by chance"):
        regions(table(rank=MIXED - 1), squares(GEOID=FIPS))


SPLIT = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 1)])
UNSPLIT = shapely.Polygon([(179, 0), (-179, 0), (-179, 1), (179, 1)])


@pytest.mark.parametrize(
    ("middle", "east", "centre"),
    [(SPLIT, -179, 180), (UNSPLIT, -179, 180), (shapely.box(179, 0, 180, 1), -180, 179.5)],
)
def test_outlines_across_the_antimeridian(middle, east, centre):
    shapes = [shapely.box(177, 0, 179, 1), middle, shapely.box(east, 0, -177, 1)]
    result = regions(geojson(shapes, cases=[1, 30, 1], population=100), max_share=0.5)
    assert result["x"].values[1] == centre
    assert result["edges"].values.tolist() == [[0, 1], [1, 2]]
    assert scan.outlines(result)[0].area == 360 + east - 179
    assert view_of(result, cropped=False)[:, 0].tolist() == [177, 183]
    drawn = np.concatenate(clusters(result).select_one({"name": "scan outlines"}).data["xs"])
    assert [drawn.min(), drawn.max()] == [179, 360 + east]


def test_points_round_the_globe():
    result = regions(table(lon=(ROWS % 7 + 357) % 360 - 180, lat=ROWS // 7))
    assert {*map(tuple, EDGES)} <= {*map(tuple, result["edges"].values)}
    assert np.ptp(view_of(result, cropped=False)[:, 0]) < 7
    # The corners of an octahedron: each touches all but the one opposite.
    world = pd.DataFrame({"lon": [0, 180, 90, -90, 0, 0], "lat": [0, 0, 0, 0, 90, -90]})
    edges = regions(world.assign(cases=1, population=9))["edges"].values
    assert (len(edges), (edges[:, 0] // 2 == edges[:, 1] // 2).any()) == (12, False)


def test_degrees_is_honoured_for_polygons():
    own = squares(fips=FIPS, cases=ROWS, population=ROWS + 100)
    for sources in (own,), (table(fips=FIPS), own), (own, gal(FIPS)):
        assert regions(*sources).attrs["unit"] == "degrees"
        assert regions(*sources, degrees=False).attrs["unit"] != "degrees"
    with pytest.raises(InputError, match="degrees=False"):
        regions(geojson([shapely.box(0, 500, 1, 501)] * 2, cases=[1, 2], pop=9), degrees=True)
