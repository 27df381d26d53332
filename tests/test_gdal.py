"""Each kind of GeoJSON that we write, as GDAL reads it, and by the rules of QuPath's reader."""

import json

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import terrazzo as tz
from niches.bands import CLASSES, CORNERS, EDGES, HEIGHT, WIDTH, across, bands, fitted
from scan.test_labels import CELLS, in_microns, in_spot, scanned
from scan.test_nodules import SPACING, chest
from terrazzo import scan
from terrazzo.io.content import Upload

QUICK = {"replicates": 19, "progress": False}
EQUAL = {"population": "", "search": "uls", "null": "poisson", **QUICK}  # of districts


def read(path):
    """A row for each feature: its properties, its `shape`, and GDAL's own `area`."""
    about, _, shapes, columns = pyogrio.raw.read(
        path, sql=f'SELECT *, OGR_GEOM_AREA AS area FROM "{path.stem}"'
    )
    table = pd.DataFrame(dict(zip(about["fields"], columns, strict=True)))
    for name in {"classification", "measurements"} & set(table):
        table[name] = table[name].map(json.loads)
    table["shape"] = shapely.from_wkb(shapes)
    assert shapely.is_valid(table["shape"]).all()
    json.loads(path.read_text(), parse_constant=pytest.fail)  # GDAL would let NaN pass
    return table


def annotations(path):
    """QuPath takes measurements as numbers and a colour as three, and rounds to 0.01 pixels."""
    table = read(path)
    assert set(table["objectType"]) == {"annotation"}
    assert {shape.geom_type for shape in table["shape"]} <= {"Polygon", "MultiPolygon"}
    assert {type(value) for own in table["measurements"] for value in own.values()} <= {int, float}
    for kind in table.get("classification", ()):
        assert ":" not in kind["name"]  # which would make it a derived class
        assert len(bytes(kind["color"])) == 3
    rounded = shapely.transform(table["shape"].to_numpy(), lambda points: points.round(2))
    assert shapely.is_valid(rounded).all()
    return table


def holes(shape):
    return shapely.get_num_interior_rings(shapely.get_parts(shape)).sum()


def holds(shape, x, y):
    return shapely.intersects_xy(shape, np.asarray(x, float), np.asarray(y, float))


@pytest.mark.usefixtures("short_runs_agree")
def test_an_area_of_interest(tmp_path):
    cells = tz.potts.simulate(lattice=(24, 24)).cells
    cells[["x", "y"]] = cells[["x", "y"]] / cells[["x", "y"]].max() * 230 + [5000, 700]
    result = tz.potts.fit(cells, lattice=(24, 24), iterations=20, chains=1, progress=False)
    # A ring, whose hole touches the outside at one corner, and an island.
    drawn = np.zeros(result["aoi_probability"].shape)
    drawn[3:13, 3:13], drawn[4:10, 4:10], drawn[3, 3], drawn[17:20, 15:21] = 0.9, 0, 0, 0.7
    result["aoi_probability"].values = drawn
    tz.potts.save_geojson(result, tmp_path / "aoi.geojson", pixel_size=0.5)

    table = annotations(tmp_path / "aoi.geojson")
    site = 4 * result.attrs["spacing_x"] * result.attrs["spacing_y"]
    assert list(table["area"] / site) == pytest.approx([63, 18])
    assert [holes(shape) for shape in table["shape"]] == [1, 0]
    assert [own["AOI probability"] for own in table["measurements"]] == [0.9, 0.7]
    assert {kind["name"] for kind in table["classification"]} == {"Area of interest"}
    at = {axis: abs(cells[[axis]].to_numpy() - result[axis].values).argmin(1) for axis in "xy"}
    for shape, level in zip(table["shape"], (0.9, 0.7), strict=True):
        inside = holds(shape, 2 * cells["x"], 2 * cells["y"])
        np.testing.assert_array_equal(inside, drawn[at["y"], at["x"]] == level)


def test_niches(tmp_path):
    tz.niches.save_geojson(fitted(), tmp_path / "b.geojson", image="b", origin=CORNERS["b"])
    table = annotations(tmp_path / "b.geojson").set_index("name").loc[list(CLASSES)]
    assert [kind["name"] for kind in table["classification"]] == list(CLASSES)
    stated = [own["Niche area"] for own in table["measurements"]]
    assert list(table["area"]) == pytest.approx(stated)
    widths = np.diff([0, *EDGES, WIDTH])
    assert list(table["area"] / HEIGHT) == pytest.approx(widths, abs=fitted().attrs["spacing"] / 2)
    assert shapely.union_all(table["shape"]).area == pytest.approx(table["area"].sum())  # apart

    cells = bands().query("image == 'b'")
    x, y = across(cells), cells["y"] - CORNERS["b"][1]
    inside = np.array([holds(shape, x, y) for shape in table["shape"]])
    clear = abs(x.to_numpy()[:, None] - EDGES).min(axis=1) > 15
    assert inside.any(axis=0).mean() > 0.98
    assert inside[np.digitize(x, EDGES), np.arange(len(x))][clear].mean() > 0.97


def test_hot_spots_in_tissue(tmp_path):
    result = scanned(in_microns(), 10)
    scan.write_geojson(result, tmp_path / "spots.geojson", pixel_size=0.25)
    best = annotations(tmp_path / "spots.geojson").iloc[0]
    assert (best["name"], best["cell_class"], best["area"]) == ("Cluster 1", "T: CD8", 14 * 40**2)
    assert best["classification"]["name"] == "T; CD8 hot spot"
    assert best["observed"] == best["measurements"]["observed"] == in_spot(CELLS).sum()
    inside = holds(best["shape"], CELLS["x"] + 0.5, CELLS["y"] + 0.5)
    np.testing.assert_array_equal(inside, in_spot(CELLS))

    untested = scan.cells(CELLS, cell_class="B", direction="low", replicates=0, progress=False)
    scan.write_geojson(untested, tmp_path / "cold.geojson")
    kinds = annotations(tmp_path / "cold.geojson")["classification"]
    assert {kind["name"] for kind in kinds} == {"B cold spot, not significant"}


def test_a_ring_in_an_image_with_no_count_outside(tmp_path):
    counts = np.zeros((30, 40), int)
    counts[5:15, 20:32], counts[8:12, 23:29] = 30, 0
    scan.write_geojson(scan.image(counts, **QUICK), tmp_path / "ring.geojson")
    ring = annotations(tmp_path / "ring.geojson").iloc[0]
    assert (ring["area"], ring["members"], holes(ring["shape"])) == (96, 96, 1)
    rows, columns = np.indices(counts.shape) + 0.5
    np.testing.assert_array_equal(holds(ring["shape"], columns, rows), counts > 0)


def test_a_nodule_has_an_outline_on_each_of_its_slices(tmp_path):
    result = scan.nodules(chest(), slice_spacing=SPACING, max_clusters=1, progress=False)
    scan.write_geojson(result, path := tmp_path / "nodules.geojson")
    table, areas = annotations(path), (result["zone"] == 1).sum(["row", "column"]).to_series()
    assert table.set_index("slice")["area"].to_dict() == areas[areas > 0].to_dict()
    planes = [one["geometry"]["plane"]["z"] for one in json.loads(path.read_text())["features"]]
    assert planes == list(table["slice"])


def test_counties_lie_on_the_globe(tmp_path):
    result = scan.regions(scan.north_carolina(), search="circular", null="poisson", **QUICK)
    scan.write_geojson(result, path := tmp_path / "clusters.geojson")
    table = read(path)
    assert pyogrio.read_info(path)["crs"] == "EPSG:4326"
    assert list(table["regions"]) == list(scan.summary(result)["regions"])
    counties = shapely.from_wkt(result["outline"].values)
    x, y = shapely.get_coordinates(shapely.point_on_surface(counties)).T
    for row in table.itertuples():
        own = result["zone"].values == row.cluster
        np.testing.assert_array_equal(holds(row.shape, x, y), own)
        assert row.area == pytest.approx(shapely.area(counties[own]).sum())


def test_districts_keep_their_projection_and_their_holes(tmp_path):
    places = pd.DataFrame(np.argwhere(np.ones((7, 7))) * 1000 + (530_000, 180_000), None, [*"xy"])
    ring = (places - [532_000, 182_000]).abs().max(axis=1) == 1000
    squares = shapely.box(*places.T.to_numpy(), *places.T.to_numpy() + 1000)
    # One has a spike of no width, as maps traced by hand do.
    first, corner = ring.idxmax(), squares[ring.idxmax()].exterior.coords[0]
    squares[first] = shapely.Polygon(
        [*squares[first].exterior.coords, np.add(corner, -300), corner]
    )
    features = [
        {"geometry": shape.__geo_interface__, "properties": {"id": f"é{at}", "cases": 1 + 50 * hot}}
        for at, (shape, hot) in enumerate(zip(squares, ring, strict=True))
    ]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::27700"}}
    wards = Upload("wards.geojson", json.dumps({"features": features, "crs": crs}).encode())
    tz.save(scan.regions(wards, **EQUAL), tmp_path / "result.nc")
    scan.write_geojson(tz.load(tmp_path / "result.nc"), path := tmp_path / "clusters.geojson")
    best = read(path).iloc[0]
    assert pyogrio.read_info(path)["crs"] == "EPSG:27700"
    assert (best["shape"].geom_type, best["area"], holes(best["shape"])) == ("Polygon", 8e6, 1)
    assert set(best["regions"].split(", ")) == {f"é{at}" for at in places.index[ring]}


@pytest.mark.filterwarnings("ignore:OGR_G_Area")  # of points
def test_districts_with_no_outline_are_points_or_have_no_geometry(tmp_path):
    table = pd.DataFrame({"id": [*"abcdefgh"], "cases": [50, 50, 1, 1, 1, 1, 1, 1]})
    placed = scan.regions(table.assign(x=range(8), y=5), **EQUAL)
    scan.write_geojson(placed, tmp_path / "points.geojson")
    assert read(tmp_path / "points.geojson")["shape"][0].equals(
        shapely.MultiPoint([(0, 5), (1, 5)])
    )
    listed = scan.regions(table, list(zip("abcdefg", "bcdefgh", strict=True)), **EQUAL)
    scan.write_geojson(listed, tmp_path / "bare.geojson")
    _, _, shapes, columns = pyogrio.raw.read(tmp_path / "bare.geojson", columns=["regions"])
    assert (shapes[0], columns[0][0]) == (None, "a, b")
