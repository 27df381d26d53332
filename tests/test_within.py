"""Regions to work within: from a column, from annotations and from niches."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from terrazzo.errors import InputError
from terrazzo.io.content import Upload
from terrazzo.io.results import provenance
from terrazzo.tissue.cells import take_image
from terrazzo.tissue.within import take_regions


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, 600))
    table = pd.DataFrame({"x": x, "y": y, "cell_class": rng.choice(["a", "b"], 600)})
    return table.set_axis(np.arange(600)[::-1])


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def drawn(*polygons, kind="annotation", **properties):
    geometry = {"type": "MultiPolygon", "coordinates": list(polygons)}
    properties["objectType"] = kind
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def left_half(name="Tumor", scale=1):
    return drawn([ring(0, 0, 50 * scale, 100 * scale)], classification={"name": name})


def inside(cells, left, top, right, bottom):
    return cells["x"].between(left, right) & cells["y"].between(top, bottom)


@pytest.mark.parametrize("step", [1, -1])
def test_the_innermost_annotation_wins_and_detections_are_none(cells, step):
    features = [
        drawn([ring(0, 0, 60, 60), ring(40, 40, 55, 55)], classification={"name": "T"}, name="1"),
        # Larger in all than the annotation that its first part lies in.
        drawn([ring(10, 10, 30, 30)], [ring(60, 0, 100, 100)], name="<b>|"),
        drawn([ring(0, 50, 20, 60)], classification={"name": "Ignore*"}),
        drawn([ring(0, 70, 20, 90)]),
        drawn([ring(0, 0, 9, 9)], kind="cell", classification={"name": "a"}),
        {"geometry": {"type": "LineString", "coordinates": [[0, 0], [99, 99]]}},
    ]
    expected = pd.Series("", cells.index)
    for box, name in [
        ((0, 0, 60, 60), "T"),
        ((40, 40, 55, 55), ""),
        ((10, 10, 30, 30), "<b>|"),
        ((60, 0, 100, 100), "<b>|"),
        ((0, 50, 20, 60), ""),
        ((0, 70, 20, 90), "Unnamed"),
    ]:
        expected[inside(cells, *box)] = name
    found = take_regions({"features": features[::step]}).of(cells, "image")
    assert found.fillna("").to_dict() == expected.to_dict()


def test_a_file_an_upload_and_a_list_agree(cells, tmp_path):
    text = json.dumps([left_half("Épi")], ensure_ascii=False)
    (path := tmp_path / "a.geojson").write_text(text, "utf-8-sig")
    for given in (path, str(path), Upload("a", text.encode()), json.loads(text), left_half("Épi")):
        assert take_regions(given).of(cells, "").eq("Épi").equals(cells["x"] <= 50)
    assert take_regions(path).description == "the annotations in a.geojson"


def test_cells_in_microns_need_the_pixel_size(cells):
    table, annotation = cells.rename(columns={"x": "x_um", "y": "y_um"}), left_half(scale=4)
    cells.attrs["unit"] = "µm"
    with pytest.raises(InputError, match="pixel_size"):
        take_regions(annotation).of(cells, "")
    found = take_regions(tz.read_annotations(annotation, pixel_size=0.25)).of(cells, "")
    read = tz.read_cells(table, x="x_um", y="y_um", pixel_size=0.25)
    assert found.notna().equals(cells["x"] <= 50)
    assert found.equals(take_regions(annotation).of(read, ""))


def test_annotations_that_miss_the_cells_are_refused_but_a_small_one_is_not(cells):
    with pytest.raises(InputError, match="cells lie in an annotation"):
        take_regions(drawn([ring(96, 0, 900, 900)])).of(cells, "")
    assert 10 <= take_regions(drawn([ring(96, 0, 100, 100)])).of(cells, "").count() < 30


def test_a_cohort_has_a_file_for_each_image(cells, tmp_path):
    for name in ("007", "b.svs", "c"):
        (tmp_path / f"{name}.geojson").write_text(json.dumps(left_half(name)))
    regions = take_regions(str(tmp_path))
    for image, name in {"7": "007", "B": "b.svs", "c.ome.tif": "c", "c field 2": "c"}.items():
        assert set(regions.of(cells.assign(slide="c"), image).dropna()) == {name}
    with pytest.raises(InputError, match="No annotations go by the name of 'd'"):
        regions.of(cells, "d")
    with pytest.raises(InputError, match="cannot serve several"):
        take_regions(tmp_path / "c.geojson").expect(["c", "d"])
    before = regions.digest()
    (tmp_path / "c.geojson").write_text(json.dumps(left_half("other")))
    assert regions.digest() != before
    assert take_regions({7: left_half()}).of(cells, "7").count() == (cells["x"] <= 50).sum()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (3, "takes the name of a column"),
        ("absent", "is not a column"),
        ("absent.geojson", "There is no file"),
        ("number", "ids or measurements"),
        (Upload("a.geojson", b'{"features": ['), "cut short"),
        (drawn([ring(0, 0, 9, 9)], kind="detection"), "no annotation with an area"),
        ({"geometry": {"type": "Polygon", "coordinates": [[1]]}}, "unknown way"),
    ],
)
def test_bad_regions_get_a_reason(cells, given, message):
    with pytest.raises(InputError, match=message):
        take_regions(given).of(cells.assign(number=range(600)), "")


def test_niches_are_found_by_position(cells, tmp_path):
    niche = np.select([cells["x"] < 40, cells["x"] < 90], [0, 1], -1)
    columns = {"x": cells["x"], "y": cells["y"], "image": np.ones(600, int), "niche": niche}
    result = xr.Dataset(
        {f"cell_{name}": ("cell", np.asarray(values)) for name, values in columns.items()},
        {"each_image": ["other", "own"], "niche": ["N1", "N2"]},
        provenance("niches", {"seed": 0}, ""),
    )
    tz.save(result, tmp_path / "result.nc")
    expected = pd.Series(np.array(["N1", "N2", ""])[niche], cells.index)
    for given, name in ((result, "own"), (str(tmp_path / "result.nc"), "image")):
        found = take_regions(given).of(cells.sample(frac=0.5, random_state=0), name)
        assert (found.fillna("") == expected[found.index]).all()
    for table, name in ((cells.assign(x=cells["x"] + 1), "own"), (cells, "other")):
        with pytest.raises(InputError, match="other cells"):
            take_regions(result).of(table, name)


@pytest.mark.parametrize("column", ["Region", "ROI", "core", "zone"])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_kept_column_neither_splits_nor_stops_the_reading(cells, column, mixed):
    names = np.repeat([1, 2, np.nan], 200)
    table = (cells if mixed else cells.sort_values("x")).assign(**{column: names})
    read = tz.read_cells(Upload("a.csv", table.to_csv(index=False).encode()), keep=[column.lower()])
    assert list(read.columns) == ["x", "y", "cell_class", column.lower()]
    found = take_regions(column).of(read, "")
    assert found.fillna("").tolist() == ["1"] * 200 + ["2"] * 200 + [""] * 200
    assert take_image(read).used.all()


def test_a_kept_column_of_images_still_parts_them(cells):
    read = tz.read_cells(cells.assign(ImageID=np.repeat([1, 2], 300)), keep="ImageID")
    assert read["image"].equals(read["ImageID"])
