"""Nodules in three dimensions, from any format, and the right way up."""

import json
from itertools import permutations

import nibabel
import numpy as np
import pytest
import xarray as xr
from nibabel import orientations

import terrazzo as tz
from commands import terrazzo
from scan.test_files import write_dicom
from terrazzo import InputError, scan
from terrazzo.apps.scan import ScanPage
from terrazzo.io.content import Upload
from terrazzo.plots.reports import report_html
from terrazzo.plots.scan.maps import clusters
from terrazzo.scan.solids import Shapes

PIXEL, SPACING = 0.8, 2.5


def chest(spacing=SPACING, depth=40):
    """A lung with a ball of 10 mm, and a thicker, brighter vessel that is round in every slice."""
    z, y, x = (
        np.indices((int(depth / spacing), 90, 100))
        * np.c_[[spacing, PIXEL, PIXEL]][..., None, None]
    )
    across = np.hypot(y - 36, x - 40)
    hu = np.select([across < 28, across < 34], [-850.0, 40], -1000)
    hu[np.hypot(y - 44, x - 30) < 5.5] = 150
    hu[np.sqrt((z - 20) ** 2 + (y - 24) ** 2 + (x - 48) ** 2) < 5] = -50
    return (hu + np.random.default_rng(0).normal(0, 20, hu.shape)).round()


def ranked(source, **options):
    return scan.nodules(source, progress=False, **options)


def nifti(hu, axes="LPS"):
    volume = nibabel.Nifti1Image(hu.T.astype(np.int16), np.diag([-PIXEL, -PIXEL, SPACING, 1]))
    change = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("LPS", axes)))
    return Upload("ct.nii", volume.as_reoriented(change).to_bytes())


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    for index, plane in enumerate(chest()):
        write_dicom(folder / f"{index}.dcm", plane, SPACING * index)
    return folder


@pytest.mark.parametrize("spacing", [0.8, 2.5])
def test_a_ball_is_one_candidate_with_its_volume_and_a_vessel_is_long(spacing):
    table = scan.summary(ranked(chest(spacing), pixel_size=PIXEL, slice_spacing=spacing))
    ball, vessel = table.iloc[0], table.iloc[1]
    assert ball["volume"] == pytest.approx(np.pi / 6 * 10**3, rel=0.15)
    assert ball[["diameter", "length"]].tolist() == pytest.approx([10, 10], abs=1)
    assert ball[["slice", "y", "x"]].tolist() == pytest.approx([20 / spacing, 30.5, 60.5], abs=1)
    assert (np.hypot(table["y"] - 30.5, table["x"] - 60.5) < 8).sum() == 1
    assert vessel["length"] > 40


def test_a_tight_mask_leaves_a_volume_as_it_is():
    hu, sizes = chest(), {"pixel_size": PIXEL, "slice_spacing": SPACING}
    whole = ranked(hu, **sizes)
    tight = ranked(hu, mask=whole["zone"] == 1, **sizes)
    assert tight["volume"].values[0] == pytest.approx(whole["volume"].values[0], rel=0.1)


def test_shapes_match_a_plain_sum():
    rng, voxel = np.random.default_rng(0), np.array([2.0, 0.5, 0.7])
    points, sets = rng.integers(0, 30, (200, 3)), np.arange(200) % 4
    for own, axes in enumerate(Shapes.of(points, sets, voxel).axes):
        spread = np.cov(points[sets == own] * voxel, rowvar=False, ddof=0) + np.diag(voxel**2 / 12)
        np.testing.assert_allclose(axes, 2 * np.sqrt(5 * np.linalg.eigvalsh(spread)))


def test_dicom_and_nifti_give_the_same_candidates(series):
    first, second = ranked(series), ranked(nifti(chest(), "RAS"))
    xr.testing.assert_equal(first, second)
    assert first.attrs["settings"] == second.attrs["settings"]


@pytest.mark.parametrize("sides", ["LPS", "RAS", "LAI"])
def test_nifti_is_upright_however_it_is_stored(sides):
    hu = chest(depth=10)
    for axes in permutations(sides):
        image = scan.read_image(nifti(hu, axes))
        np.testing.assert_array_equal(image, hu)
        assert image.attrs == {"unit": "HU", "pixel_size": 0.8, "slice_spacing": 2.5, "notes": []}
    assert scan.read_image(nifti(hu + 1024)).attrs["unit"] == "grey value"


def test_prone_dicom_is_upright_and_a_missing_slice_is_noted(tmp_path):
    import pydicom

    hu = chest(depth=15)[[0, 1, 2, 3, 5]]
    for index, plane in zip([0, 1, 2, 3, 5], hu, strict=True):
        write_dicom(path := tmp_path / f"{index}.dcm", plane[::-1, ::-1], SPACING * index)
        record = pydicom.dcmread(path)
        record.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
        record.save_as(path)
    image = scan.read_image(tmp_path)
    np.testing.assert_array_equal(image, hu)
    assert image.attrs["slice_spacing"] == SPACING
    assert "from 2.5 to 5 mm apart" in image.attrs["notes"][1]


def test_a_nodule_is_outlined_in_each_of_its_slices(series, tmp_path):
    tz.save(ranked(series, max_clusters=1), tmp_path / "result.nc")
    result = tz.load(tmp_path / "result.nc")
    areas = (result["zone"] == 1).sum(["row", "column"]).values
    planes = [one["geometry"]["plane"]["z"] for one in scan.geojson(result)["features"]]
    assert planes == np.flatnonzero(areas).tolist()
    assert json.dumps(scan.geojson(result), allow_nan=False)
    assert scan.outlines(result)[0].area == areas.max()
    assert scan.outlines(result, plane=planes[0])[0].area == areas[planes[0]]
    for plane, count in (planes[0], 1), (0, 0):
        drawn = clusters(result, plane=plane).select_one({"name": "scan outlines"})
        assert len(drawn.data["xs"]) == count
    assert "Volume (mm³)" in report_html(result)


def test_a_stack_with_no_candidate_has_its_tables():
    result = ranked(np.full((3, 30, 30), -1000.0))
    assert (len(scan.summary(result)), scan.geojson(result)["features"]) == (0, [])
    assert "assume 2.0 mm" in result.attrs["notes"]
    with pytest.raises(InputError, match="slice_spacing"):
        ranked(chest(), slice_spacing=0)


def test_one_slice_is_named(series, tmp_path):
    result = ranked(scan.read_image(series)[8])
    assert set(scan.summary(result)["slice"]) == set(scan.members(result)["slice"]) == {8}
    assert "on slice 8" in scan.describe(result)[0]
    assert scan.geojson(result)["features"][0]["geometry"]["plane"]["z"] == 8
    code, _, _ = terrazzo("scan", series, "--slice", 8, "--replicates", 0, "-o", tmp_path)
    assert (code, tz.load(tmp_path / "result.nc").attrs["slice"]) == (0, 8)
    assert "Clusters, slice 8" in (tmp_path / "report.html").read_text("utf-8")


def test_a_lone_slice_is_searched_however_thick(tmp_path):
    import pydicom

    write_dicom(path := tmp_path / "slab.dcm", chest()[8], 0)
    plain = scan.summary(ranked(path))
    record = pydicom.dcmread(path)
    record.SliceThickness = 80
    record.save_as(path)
    assert len(plain)
    assert scan.summary(ranked(path)).equals(plain)


def test_the_page_searches_a_nifti_ct_whole():
    page = ScanPage(nifti(chest(), "RAS"))
    page.sizes.controls["slice_spacing"].value = 2.4
    page.run()
    first = scan.summary(page.wait()).iloc[0]
    assert page.inputs.plane.value == first["slice"] == 8
    assert first["volume"] == pytest.approx(first["members"] * 2.4 * PIXEL**2)
    assert "slice_spacing=2.4" in page.keep.code
    page.close()
