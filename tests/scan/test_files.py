"""Images and regions as people save them, and the command."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from scipy import sparse

import terrazzo as tz
from commands import terrazzo
from scan.test_results import COUNTS, QUICK, phantom
from terrazzo import InputError, scan
from terrazzo.io.content import Upload
from terrazzo.io.results import settings_of
from terrazzo.scan.settings import Settings

PLANE = COUNTS[:, :17].astype(np.uint16)
STACK = np.stack([PLANE, PLANE + 1, PLANE + 2])
IDS = ["01", "02", "03", "04", "05", "06"]
TABLE = pd.DataFrame({"id": IDS, "cases": [9, 8, 1, 2, 1, 0], "population": 100})
EDGES = [[0, 1], [1, 2], [2, 3], [3, 4]]


def write_dicom(path, hu, height, series="1.2.3"):
    import pydicom

    record = pydicom.Dataset()
    record.set_pixel_data(np.round(2 * (hu + 1200.0)).astype(np.uint16), "MONOCHROME2", 16)
    record.SOPClassUID, record.SeriesInstanceUID = pydicom.uid.CTImageStorage, series
    record.Modality, record.PatientName, record.PixelSpacing = "CT", "Private^Name", [0.8, 0.8]
    record.RescaleSlope, record.RescaleIntercept = 0.5, -1200
    record.ImageOrientationPatient, record.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, height]
    record.save_as(path, enforce_file_format=True)


def test_pictures(tmp_path):
    import nibabel
    import tifffile

    Image.fromarray(PLANE * 300).save(tmp_path / "deep.png")
    Image.fromarray(PLANE.astype(np.uint8)).convert("RGBA").save(tmp_path / "grey.png")
    pages = [Image.fromarray(page) for page in STACK]
    pages[0].save(
        tmp_path / "lzw.tif", save_all=True, append_images=pages[1:], compression="tiff_lzw"
    )
    tifffile.imwrite(tmp_path / "big.tif", STACK, byteorder=">", photometric="minisblack")
    nibabel.save(nibabel.Nifti1Image(STACK.T, np.diag([-0.5, -0.5, 2, 1])), tmp_path / "a.nii.gz")
    np.save(tmp_path / "a.npy", PLANE)
    expected = {"deep.png": PLANE * 300, "grey.png": PLANE, "a.npy": PLANE}
    for path in tmp_path.iterdir():
        image = scan.read_image(Upload("no suffix", path.read_bytes()))
        np.testing.assert_array_equal(image, expected.get(path.name, STACK), path.name)
        with pytest.raises(InputError):
            scan.read_image(Upload("cut", path.read_bytes()[:150]))
    assert scan.read_image(tmp_path / "a.nii.gz").attrs["pixel_size"] == 0.5
    assert '"score": "gaussian"' in scan.image(tmp_path / "grey.png", **QUICK).attrs["settings"]


def test_pictures_that_show_other_than_they_store(tmp_path):
    plane = PLANE.astype(np.uint8)
    picture = Image.fromarray(plane)
    picture.convert("CMYK").save(tmp_path / "inks.tif")
    np.testing.assert_array_equal(scan.read_image(tmp_path / "inks.tif"), plane)
    for packing in ("raw", "tiff_lzw"):  # Pillow stores 255 − value where 0 is white.
        picture.save(tmp_path / "inverted.tif", compression=packing, tiffinfo={262: 0})
        np.testing.assert_array_equal(scan.read_image(tmp_path / "inverted.tif"), 255 - plane)
    picture.putalpha(Image.fromarray(plane > 10))
    picture.save(tmp_path / "cut out.png")
    result = scan.image(tmp_path / "cut out.png", **QUICK)
    np.testing.assert_array_equal(result["scanned"], plane > 10)


def test_a_dicom_series_is_in_hounsfield_units_and_in_order(tmp_path):
    folder, hu = tmp_path / "series", STACK - 900.0
    folder.mkdir()
    (folder / "readme.txt").write_text("not an image")
    for name, index in zip("abc", (2, 0, 1), strict=True):
        write_dicom(folder / name, hu[index], 2.5 * index)
    with zipfile.ZipFile(tmp_path / "series.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, path.name)
    for source in (folder, tmp_path / "series.zip", sorted(folder.glob("?"))):
        image = scan.read_image(source)
        np.testing.assert_array_equal(image, hu)
        assert image.attrs == {"unit": "HU", "pixel_size": 0.8, "slice_spacing": 2.5, "notes": []}
    write_dicom(folder / "d", hu[0], 0, series="1.2.4")
    with pytest.raises(InputError, match="2 series"):
        scan.read_image(folder)


def polygons(order, **columns):
    features = [
        {
            "type": "Feature",
            "properties": {name: values[at] for name, values in columns.items()},
            "geometry": shapely.box(at + (at == 5), 0, at + 1 + (at == 5), 1).__geo_interface__,
        }
        for at in order
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize(
    "text",
    [
        "from,to\n01,02\n03,02\n03,04\n04,05\n05,04\n",
        "1 2\n2 3\n3 4\n4 5\n",
        ",focal,neighbor,weight\n0,1,2,1\n1,2,3,1\n2,3,4,1\n3,4,5,1\n",
        "0 6 shapes id\r\n01 1\r\n02\r\n06 0\r\n\r\n02 2\r\n01 03\r\n03 1\n04\n04 1\n05\n05 0\n",
        "6\n01 1\n02\n02 2\n01 03\n03 1\n04\n04 1\n05\n05 0\n\n06 0\n",
        polygons([3, 1, 5, 0, 2, 4], GEOID=IDS),
    ],
)
def test_neighbours_in_any_form(text):
    result = scan.regions(TABLE, Upload("file", text.encode()), **QUICK)
    assert result["edges"].values.tolist() == EDGES
    assert result["region"].values.tolist() == IDS


def test_matrices_and_polygons_with_their_own_counts():
    matrix = sparse.csr_array((np.ones(4), np.transpose(EDGES)), (6, 6))
    own = Upload("map", polygons(range(6), **TABLE.to_dict("list")).encode())
    for arguments in ((TABLE, matrix), (TABLE, matrix.toarray()), (own,)):
        assert scan.regions(*arguments, **QUICK)["edges"].values.tolist() == EDGES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n01,02\n02,03\n03,77\n", "unknown region ids .*'77'"),
        ("6\n01 1\n02\n02 2\n01", "not a whole GAL file"),
        ("6\n01 1\n02\n", "lists 1 regions"),
        (polygons(range(5), id=IDS), "No polygon has the region ids '06'"),
        ("a,b,c\n1,2,3\n", "two columns of region ids"),
    ],
)
def test_bad_neighbours(text, message):
    with pytest.raises(InputError, match=message):
        scan.regions(TABLE, Upload("file", text.encode()))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gal", "", "a.gal is empty"),
        ("a.geojson", "// map\n{}", "Line 1 of a.geojson is not JSON"),
    ],
)
def test_neighbours_that_belie_their_suffix(name, text, message):
    with pytest.raises(InputError, match=message):
        scan.regions(TABLE, Upload(name, text.encode()))


def test_accents_match_however_stored_and_a_blank_name_is_the_id():
    table = TABLE.assign(id=["\u00c5re", *IDS[1:]], name=["Are", None, *"cdef"])
    result = scan.regions(table, [("A\u030are", "02")], max_share=0.5, **QUICK)
    assert scan.summary(result)["regions"][0] == "Are, 02"


def test_longitudes_are_measured_on_the_sphere():
    # At 80° north, 2° of longitude are nearer than 1° of latitude.
    table = TABLE.assign(lon=[0, 2, 0, 2, 0, 2], lat=[80, 80, 81, 81, 79, 79])
    options = {"search": "circular", **QUICK}
    assert scan.summary(scan.regions(table, **options))["regions"][0] == "01, 02"
    assert scan.summary(scan.regions(table, degrees=False, **options))["regions"][0] != "01, 02"


@pytest.fixture
def command(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(words):
        code, out, err = terrazzo("scan", *words.split())
        return code, out + err

    return run


def test_the_help_lists_every_choice(command):
    said = command("--help")[1]
    for one in Settings.declared().values():
        assert all(choice in said for choice in one.choices)


def test_each_call_passes_on_every_setting():
    options = {"search": "tree", "score": "bell", "null": "poisson", "direction": "low"}
    options |= {"max_share": 0.4, "replicates": 0, "max_clusters": 2, "penalty": 0.3}
    options |= {"validity": "mse", "max_parts": 3, "seed": 7}
    assert options.keys() == Settings.declared().keys()
    cells = tz.examples.cervix_biopsy()[::8]
    for result in (
        scan.image(scan.simulate().counts, **options),
        scan.regions(scan.north_carolina(), **options),
        scan.cells(cells, cell_class="inflammatory", **options),
    ):
        assert settings_of(result) == options


@pytest.mark.parametrize("flag", ["--replicates 999", "--search multiscale", "--class-column a"])
def test_a_flag_that_does_not_apply_is_refused_even_at_its_default(command, flag):
    code, said = command(f"ct.dcm --nodules {flag}")
    assert (code, f"{flag.split()[0]} does not apply to nodules" in said) == (2, True)


def test_the_command_writes_no_outlines_in_microns(command, tmp_path):
    cells = tz.examples.cervix_biopsy()[::8]
    cells.rename(columns={"x": "Centroid X µm", "y": "Centroid Y µm"}).to_csv("cells.csv")
    words = "cells.csv --cell-class inflammatory --replicates 9"
    code, said = command(f"{words} -o bare")
    assert (code, "--pixel-size" in said) == (0, True), said
    assert command(f"{words} --pixel-size 0.5 --no-y-down --image-height 30000 -o sized")[0] == 0
    bare, sized = ({path.name for path in (tmp_path / out).iterdir()} for out in ("bare", "sized"))
    assert sized - bare == {"clusters.geojson"}
    assert command(f"{words} -o sized --overwrite")[0] == 0
    assert {path.name for path in (tmp_path / "sized").iterdir()} == bare


def test_the_command_joins_cells_to_their_labels(command):
    cells = tz.examples.cervix_biopsy()[::8]
    cells = pd.concat([cells, cells], ignore_index=True).rename_axis("cell_id")
    cells[["x", "y"]].to_csv("cells.csv")
    cells["cell_class"].to_csv("labels.csv")
    words = "cells.csv --cell-class inflammatory --replicates 9"
    assert "--class-column" in command(words)[1]
    assert "--cell-class" in command("cells.csv")[1]
    said = command(f"{words} --labels labels.csv")[1]
    assert "2,400 repeated rows" in said
    assert "too few replicates" in said


@pytest.mark.slow
def test_the_command(command, tmp_path):
    write_dicom("ct.dcm", phantom(), 0)
    assert "never a diagnosis" in command("ct.dcm --nodules -o ct")[1]
    np.testing.assert_array_equal(scan.read_image("ct/labels.tif"), tz.load("ct/result.nc")["zone"])
    assert not any(b"Private^" in path.read_bytes() for path in (tmp_path / "ct").iterdir())

    TABLE.to_csv("map.csv", sep=";", index=False)
    (tmp_path / "map.geojson").write_text(polygons(range(6), id=IDS))
    assert command("map.csv --edges map.geojson --max-share 0.5 -o map")[0] == 0
    assert pd.read_csv("map/summary.csv")["regions"][0] == "01, 02"
    assert tz.load("map/result.nc").attrs["input_files"] == '["map.csv", "map.geojson"]'
    assert "input_files" not in tz.load("ct/result.nc").attrs
    placed = TABLE.assign(year=2000, x=range(0, 600, 100), y=0)
    for suffix, columns in {
        "cas": "id cases",
        "pop": "id year population",
        "geo": "id x y",
    }.items():
        placed[columns.split()].to_csv(f"map.{suffix}", sep=" ", index=False, header=False)
    words = "map.cas --search circular --null poisson --study-period 2000 2000/6 -o circles"
    assert "from 2000 to 2000/6" in command(words)[1]
    assert pd.read_csv("circles/summary.csv")["regions"][0] == "01, 02"

    tz.examples.cervix_biopsy()[::8].to_csv("cells.csv", index=False)
    assert "inflammatory cells" in command("cells.csv --cell-class inflammatory --replicates 19")[1]
    for words, message in [
        ("ct.dcm --nodules -o ct", "already exists"),
        ("ct.dcm --slice 3", "no slice 3"),
        ("map.csv --mask ct.dcm", "--mask does not apply to regions"),
        ("map.csv -o other", "--edges"),
    ]:
        code, said = command(words)
        assert (code, message in said) == (2, True), said
