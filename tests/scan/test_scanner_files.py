"""DICOM as scanners and archives write it: the files that come with pydicom."""

import io
import re
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom.encaps import encapsulate

from terrazzo import InputError, scan
from terrazzo.io.content import Upload

# Not by pydicom's `get_testdata_file`, which downloads what it lacks.
FILES = Path(pydicom.__file__).parent / "data" / "test_files"
DISC = FILES / "dicomdirtests"
# pydicom warns of the faults that these files were chosen for.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NO_IMAGE, NO_PIXELS = "with no image in it", "cut short, or was saved without its pixels"
REFUSED = {
    "ExplVR_BigEndNoMeta": f"{NO_IMAGE}: RT Ion Plan",
    "ExplVR_LitEndNoMeta": f"{NO_IMAGE}: RT Ion Plan",
    "JPEG2000-embedded-sequence-delimiter": "JPEG 2000.*its pixels are damaged",
    "MR_truncated": "cut short.*less than expected",
    "UN_sequence": NO_PIXELS,
    "badVR": "damaged.*'1A'",
    "empty_charset_LEI": NO_IMAGE,
    "meta_missing_tsyntax": NO_IMAGE,
    "nested_priv_SQ": NO_IMAGE,
    "no_meta": "is not a .*DICOM",  # a stray byte comes before its first tag
    "no_meta_group_length": NO_PIXELS,
    "priv_SQ": NO_PIXELS,
    "reportsi": f"{NO_IMAGE}: Basic Text SR",
    "reportsi_with_empty_number_tags": f"{NO_IMAGE}: Basic Text SR",
    "rtplan": f"{NO_IMAGE}: RT Plan",
    "rtplan_truncated": f"{NO_IMAGE}: RT Plan",
    "rtstruct": f"{NO_IMAGE}: RT Structure Set",
    "test-SR": f"{NO_IMAGE}: Comprehensive SR",
    "waveform_ecg": f"{NO_IMAGE}: 12-lead ECG",
}
# Of the ten bands of pydicom's colour chart, out of 255.
BANDS = [(255, 0, 0), (255, 128, 128), (0, 255, 0), (128, 255, 128), (0, 0, 255), (128, 128, 255)]
BANDS += [(level,) * 3 for level in (0, 64, 192, 255)]


def read(name, **options):
    return scan.read_image(FILES / name, **options)


def stored(path, kind="<i2"):
    """A plain file's values, without pydicom's decoders."""
    record = pydicom.dcmread(FILES / path)
    return np.frombuffer(record.PixelData, kind).reshape(-1, record.Rows, record.Columns).squeeze()


def written(record, **options):
    pydicom.dcmwrite(content := io.BytesIO(), record, **options)
    return Upload("made.dcm", content.getvalue())


@pytest.mark.parametrize("path", sorted(FILES.glob("*.dcm")), ids=lambda path: path.stem)
def test_every_file_gives_its_image_or_says_why_not(path):
    if path.stem in REFUSED:
        with pytest.raises(InputError, match=f"^{path.name} .*{REFUSED[path.stem]}"):
            scan.read_image(path)
        return
    image, tags = scan.read_image(path), pydicom.dcmread(path)
    assert image.shape[-2:] == (tags.Rows, tags.Columns)
    assert image.sizes.get("slice", 1) == (tags.get("NumberOfFrames") or 1)
    assert image.max() > image.min()
    assert (image.attrs["unit"] == "HU") == (tags.get("Modality") == "CT")
    if "PixelSpacing" in tags:
        assert image.attrs["pixel_size"] == pytest.approx(tags.PixelSpacing[0], rel=1e-4)


@pytest.mark.parametrize("name", [*sorted(p.name for p in FILES.glob("MR_small*")), "zipMR.gz"])
def test_one_slice_is_the_same_however_it_is_packed(name):
    np.testing.assert_array_equal(read(name), stored("MR_small.dcm"))


def test_ct_is_in_hounsfield_units_with_or_without_a_preamble():
    whole, hu = (FILES / "CT_small.dcm").read_bytes(), stored("CT_small.dcm") - 1024
    for content in whole, whole[132:], (FILES / "no_meta.dcm").read_bytes()[1:]:
        image = scan.read_image(Upload("ct", content))
        assert image.attrs["pixel_size"] == 0.66147
        np.testing.assert_array_equal(image, hu)


def test_big_endian_without_a_header():
    whole = (FILES / "MR_small_bigendian.dcm").read_bytes()
    bare = whole[whole.index(b"\x00\x08\x00\x08CS") :]
    np.testing.assert_array_equal(scan.read_image(Upload("mr", bare)), stored("MR_small.dcm"))


@pytest.mark.parametrize(
    ("syntax", "pack"),
    [
        (pydicom.uid.JPEGLosslessSV1, lambda raw: imagecodecs.ljpeg_encode(raw, bitspersample=12)),
        (pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    ],
)
def test_compressed_ct_keeps_the_sign_of_its_twelve_bits(syntax, pack):
    record, hu = pydicom.dcmread(FILES / "CT_small.dcm"), stored("CT_small.dcm") - 1024
    record.BitsStored, record.HighBit, record.RescaleIntercept = 12, 11, 0
    record.PixelData = encapsulate([bytes(pack(hu.view(np.uint16) & 0xFFF))])
    record["PixelData"].VR, record.file_meta.TransferSyntaxUID = "OB", syntax
    np.testing.assert_array_equal(scan.read_image(written(record)), hu)
    record.file_meta.TransferSyntaxUID = pydicom.uid.MPEG2MPML
    with pytest.raises(InputError, match=r"MPEG2.*Export it uncompressed"):
        scan.read_image(written(record))


@pytest.mark.parametrize("name", ["693_J2KI.dcm", "J2K_pixelrep_mismatch.dcm"])
def test_the_padding_of_compressed_ct_is_left_out(name):
    image = read(name).values
    radius = np.hypot(*(np.indices(image.shape) - 255.5))
    assert np.isnan(image[radius > 260]).all()
    assert not np.isnan(image[radius < 245]).any()
    assert np.median(image[(radius > 235) & (radius < 245)]) == pytest.approx(-1000, abs=30)


@pytest.mark.parametrize(
    "name",
    sorted(
        path.name for path in FILES.glob("SC_*") if re.search("dcmtk|gdcm|jls|rle|ybr", path.name)
    ),
)
def test_the_colour_chart(name):
    top = 2 ** pydicom.dcmread(FILES / name).BitsStored - 1
    channels = [read(name, channel=colour).values for colour in ("red", "green", "blue")]
    bands = np.stack(channels, -1).reshape(-1, 100, 100, 3)[0, 5::10, 50] * (255 / top)
    np.testing.assert_allclose(bands, BANDS, atol=6)
    grey = read(name).values.reshape(-1, 100, 100)[0, 5::10, 50] * (255 / top)
    np.testing.assert_allclose(grey, np.dot(BANDS, [0.299, 0.587, 0.114]), atol=3)


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("SC_rgb_small_odd_big_endian", "SC_rgb_small_odd"),
        ("liver_expb_1frame", "liver_1frame"),
        ("SC_rgb_jpeg", "SC_rgb_jpeg_dcmd"),
        ("JPEG-lossy", "JPGExtended"),
    ],
)
def test_twins_agree(name, twin):
    np.testing.assert_allclose(read(f"{name}.dcm"), read(f"{twin}.dcm"), atol=1)


def test_twelve_bit_jpeg_shows_the_scan_that_jpeg_2000_does():
    pair = [read(name).values.ravel() for name in ("JPGExtended.dcm", "JPEG2000.dcm")]
    assert np.corrcoef(pair)[0, 1] > 0.95


def test_a_palette_gives_its_colours():
    table = pydicom.dcmread(FILES / "examples_palette.dcm").GreenPaletteColorLookupTableData
    green = np.frombuffer(table, "<u2")[stored("examples_palette.dcm", "u1")]
    np.testing.assert_array_equal(read("examples_palette.dcm", channel="green"), green)


@pytest.mark.parametrize("name", ["rtdose", "rtdose_expb", "rtdose_rle"])
def test_a_dose_has_its_scale_and_its_frames_spacing(name):
    dose = read(f"{name}.dcm")
    np.testing.assert_allclose(dose, 1e-6 * stored("rtdose.dcm", "<u4"), rtol=1e-6)
    assert dose.attrs["slice_spacing"] == 5


def test_a_radiograph_that_stores_bright_as_low_is_turned_over():
    path = DISC / "77654033" / "CR1" / "6154"
    np.testing.assert_allclose(read(path), 200 + 0.684 * (4095 - stored(path)), rtol=1e-5)


@pytest.mark.parametrize("name", ["CT_small", "MR_small_RLE", "MR_small_jpeg_ls_lossless"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_file_that_is_cut_short_says_so(name, share):
    whole = (FILES / f"{name}.dcm").read_bytes()
    with pytest.raises(InputError, match="cut short"):
        scan.read_image(Upload("ct", whole[: int(share * len(whole))]))


def test_a_disc_is_read_by_its_index(tmp_path):
    paths = sorted(
        (DISC / "98892001" / "CT5N").iterdir(),
        key=lambda path: pydicom.dcmread(path).ImagePositionPatient[2],
    )
    hu = np.stack([stored(path) for path in paths]) - 1024
    np.testing.assert_array_equal(read(DISC / "98892001"), hu)  # without its two scouts
    for index in "DICOMDIR", "DICOMDIR-bigEnd", "DICOMDIR-implicit":
        with pytest.raises(InputError, match=r"\(SmartScore - Gated 0.5 sec: 5 slices\)"):
            read(DISC / index)
    # A disc may be mounted with small letters.
    for path in DISC.glob("[0-9]*/*/*"):
        copy = tmp_path / str(path.relative_to(DISC)).lower()
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    index = shutil.copy(DISC / "DICOMDIR", tmp_path)
    series = read(index, series="SmartScore - Gated 0.5 sec: 5 slices")
    np.testing.assert_array_equal(series, hu)
    assert series.attrs["slice_spacing"] == 2.5

    shutil.rmtree(tmp_path / "77654033")
    with pytest.raises(InputError, match=r"lists files that are not beside it \(7\)"):
        read(index)
    with pytest.raises(InputError, match="only the index of other DICOM files"):
        scan.read_image(Upload("DICOMDIR", (DISC / "DICOMDIR").read_bytes()))
