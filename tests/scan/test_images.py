"""Series, channels, palettes and missing pixels."""

import io

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

import terrazzo as tz
from commands import terrazzo
from scan.test_results import QUICK, phantom
from terrazzo import InputError, scan
from terrazzo.io.content import Upload
from terrazzo.plots.scan.maps import clusters

PLANE = np.random.default_rng(0).integers(1, 200, (32, 48)).astype(np.uint8)
CHANNELS = np.stack([PLANE + at for at in range(5)])
GAP = PLANE < 30
CORONAL = [1, 0, 0, 0, 0, -1]


def dataset(**tags):
    record = pydicom.Dataset()
    record.update(tags)
    return record


def dicom(stored, height=0, model="MONOCHROME2", **tags):
    record = dataset(Modality="CT", SeriesInstanceUID="1.2", RescaleSlope=1, RescaleIntercept=0)
    record.set_pixel_data(np.resize(stored, np.shape(stored) or (8, 8)).astype(np.int16), model, 16)
    record.SOPClassUID = pydicom.uid.CTImageStorage
    record.ImageOrientationPatient, record.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, height]
    record.update(tags)
    record.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return Upload("slice.dcm", stream.getvalue())


def tiff(*pages, file=None, **options):
    """Each page is an array, or an array with options of its own."""
    with tifffile.TiffWriter(stream := io.BytesIO(), **file or {}) as writer:
        for page in pages:
            values, own = page if isinstance(page, tuple) else (page, {})
            writer.write(values, **{"photometric": "minisblack"} | options | own)
    return Upload("image.tif", stream.getvalue())


def levels(source, **options):
    return scan.read_image(source, **options).values[:, 0, 0].tolist()


@pytest.mark.parametrize(
    "extra",
    [
        dicom(9, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        dicom(9, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], SeriesInstanceUID="1.1"),
        dicom(9, ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"], SeriesInstanceUID="1.3"),
        dicom(9, ImageOrientationPatient=CORONAL),
        None,
    ],
)
def test_localisers_and_copies_are_left_out(extra):
    # A scanner that steps numbers each step as an acquisition.
    slices = [dicom(at, at, AcquisitionNumber=at // 2) for at in range(4)]
    assert levels([extra or slices[2], *slices[::-1]]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("tag", "shift"),
    [
        *[(tag, 0) for tag in ("EchoTime", "TemporalPositionIdentifier", "InstanceNumber")],
        *[("AcquisitionNumber", shift) for shift in (0, 0.3, 1)],
        ("SeriesInstanceUID", 0),
    ],
)
def test_places_that_are_imaged_twice(tag, shift):
    files = [
        dicom(10 * visit + at, at + shift * visit, **{tag: str(visit + 1)})
        for at in range(3)
        for visit in (1, 0)
    ]
    with pytest.raises(InputError, match=r"2 series.*3 slices.*series="):
        scan.image(files)
    assert [levels(files, series=at) for at in (0, 1)] == [[0, 1, 2], [10, 11, 12]]


def test_the_frames_of_an_enhanced_file():
    frames = [(2, 1), (0, 2), (0, 1), (2, 2)]
    groups = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, height])],
            FrameContentSequence=[dataset(TemporalPositionIndex=time)],
            PixelValueTransformationSequence=[dataset(RescaleSlope=1, RescaleIntercept=10 * time)],
        )
        for height, time in frames
    ]
    stored = np.array([np.full((8, 8), height) for height, _ in frames])
    assert levels(dicom(stored, PerFrameFunctionalGroupsSequence=groups), series=1) == [20, 22]
    assert levels(dicom(stored)) == [2, 0, 0, 2]


def png(picture, **options):
    picture.save(stream := io.BytesIO(), "PNG", **options)
    return Upload("image.png", stream.getvalue())


def with_gap(filler, kind=np.int16):
    return np.where(GAP, filler, PLANE.astype(kind)).astype(kind)


def no_data(text):
    return {"extratags": [(42113, "s", 0, text)]}


@pytest.mark.parametrize(
    "source",
    [
        dicom(with_gap(-5), PixelPaddingValue=-5),
        dicom(with_gap(-PLANE.astype(int)), PixelPaddingValue=-1, PixelPaddingRangeLimit=-40),
        dicom(with_gap(-2048)),
        tiff(with_gap(-9999), **no_data("-9999.0")),
        tiff(with_gap(0, np.uint8), **no_data("0")),
        tiff(with_gap(-0.1, np.float32), **no_data("-0.1")),
        tiff(with_gap(np.finfo("f").min, np.float32), **no_data("-3.40282e+38")),
        tiff(with_gap(np.nan, np.float32), **no_data("nan")),
        tiff(np.dstack([PLANE, ~GAP]), extrasamples=["unassalpha"]),
        tiff(np.dstack([PLANE] * 3 + [~GAP]), photometric="rgb"),
        tiff(PLANE, (~GAP, {"photometric": "mask", "subfiletype": 4}), metadata=None),
        png(Image.fromarray(with_gap(0, np.uint8)), transparency=0),
        png(Image.fromarray(np.dstack([PLANE, ~GAP]))),
    ],
)
def test_missing_pixels(source):
    np.testing.assert_array_equal(scan.read_image(source), np.where(GAP, np.nan, PLANE))


def test_missing_pixels_are_neither_scanned_nor_drawn(tmp_path):
    result = scan.image(dicom(with_gap(-2048)), direction="low", **QUICK)
    tz.save(result, tmp_path / "result.nc")
    np.testing.assert_array_equal(result["scanned"], ~GAP)
    drawn = clusters(tz.load(tmp_path / "result.nc")).select_one({"name": "scan image"})
    np.testing.assert_array_equal(np.isnan(drawn.data["image"][0]), GAP)


def test_padding_leaves_the_lungs_as_they_are():
    hu, distance = np.pad(phantom(), 20, "edge").round(), np.hypot(*np.indices((160, 160)) - 80)
    options = {"pixel_size": 1.2, "progress": False}
    plain = scan.nodules(hu, **options)
    padded = np.where(distance > 79, -3024, hu)
    volume = nibabel.Nifti1Image(padded.T.astype(np.int16), np.diag([-0.7, -0.7, 1, 1]))
    for source in dicom(padded), Upload("ct.nii", volume.to_bytes()):
        result = scan.nodules(source, **options)
        np.testing.assert_array_equal(result["missing"], distance > 79)
        np.testing.assert_array_equal(result["scanned"], plain["scanned"])
    cut_out = scan.nodules(np.where(distance < 40, hu, np.nan), **options)
    np.testing.assert_array_equal(cut_out["zone"] == 1, plain["zone"] == 1)


def test_pictures_are_read_as_they_are_shown():
    palette = {
        "photometric": "palette",
        "colormap": np.tile(257 * np.arange(255, -1, -1, "H"), (3, 1)),
    }
    np.testing.assert_array_equal(scan.read_image(tiff(PLANE, **palette)), 255 - PLANE)
    tinted = tiff(PLANE, file={"imagej": True}, **palette)
    np.testing.assert_array_equal(scan.read_image(tinted), PLANE)
    film = scan.read_image(dicom(PLANE, model="MONOCHROME1", Modality="CR"))
    np.testing.assert_array_equal(film, -1.0 - PLANE)
    np.testing.assert_array_equal(scan.read_image(dicom(PLANE, model="MONOCHROME1")), PLANE)


NAMES = ["DAPI", "CD3", "CD8", "CK", "Ki67"]
OME = {"axes": "CYX", "Channel": {"Name": NAMES}}


@pytest.mark.parametrize(
    ("source", "channel"),
    [
        (tiff(np.dstack(CHANNELS), planarconfig="contig"), 2),
        (tiff(np.dstack(CHANNELS[:3]), planarconfig="contig"), "2"),
        (tiff(np.dstack(CHANNELS)), 2),
        (tiff(CHANNELS[:4], planarconfig="separate"), 2),
        (tiff(CHANNELS, file={"ome": True}, metadata=OME), "cd8"),
        (tiff(CHANNELS, file={"imagej": True}, metadata={"axes": "CYX", "Labels": NAMES}), "CD8"),
    ],
)
def test_channels(source, channel):
    for wrong in None, 5, "CD4":
        with pytest.raises(InputError, match="Choose one with channel="):
            scan.image(source, channel=wrong)
    np.testing.assert_array_equal(scan.read_image(source, channel=channel), PLANE + 2)
    with pytest.raises(InputError, match="Give a mask that holds only one"):
        scan.image(PLANE, mask=source)


def test_volumes_and_images_of_one_file():
    movie = np.arange(24, dtype=np.uint8).reshape(2, 3, 4, 1, 1) + 0 * PLANE
    for kind in "imagej", "ome":
        source = tiff(movie, file={kind: True}, metadata={"axes": "TZCYX"})
        assert levels(source, series=1, channel=2) == [14, 18, 22]
    volumes = nibabel.Nifti1Image(movie[:, :, 0].T, np.eye(4)).to_bytes()
    assert levels(Upload("a.nii", volumes), series=1) == [12, 16, 20]
    for source in tiff(PLANE, PLANE + 1, file={"ome": True}), tiff(PLANE[:9], PLANE + 1):
        with pytest.raises(InputError, match="series="):
            scan.read_image(source)
        np.testing.assert_array_equal(scan.read_image(source, series=1), PLANE + 1)
    assert levels(tiff(*movie[0, :, 0])) == levels(tiff(*movie[0, :, :1])) == [0, 4, 8]


@pytest.mark.parametrize(
    "source",
    [
        tiff(PLANE, PLANE[::4, ::4], compression="lzw"),
        tiff((PLANE[:5, :5], {"subfiletype": 1}), PLANE, metadata=None),
        tiff((PLANE, {"subifds": 1}), (PLANE[::2, ::2], {"subfiletype": 1}), tile=(16, 16)),
        tiff(PLANE.astype(np.float32), compression="zlib", predictor=3),
        tiff(PLANE[..., None], compression="zstd"),
        tiff(
            np.dstack([PLANE] * 3),
            photometric="rgb",
            compression="jpeg",
            compressionargs={"level": 100},
        ),
    ],
)
def test_compressions_and_thumbnails(source):
    np.testing.assert_allclose(scan.read_image(source), PLANE, atol=1)


def test_the_command_chooses_a_channel(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(CHANNELS, file={"ome": True}, metadata=OME).content)
    words = "scan", str(tmp_path / "a.tif"), "--replicates", "0", "-o", str(tmp_path / "out")
    code, _, said = terrazzo(*words)
    assert (code, "2 (CD8)" in said, "--channel" in said) == (2, True, True)
    assert terrazzo(*words, "--channel", "CD8", "--series", "0")[0] == 0
    np.testing.assert_array_equal(tz.load(tmp_path / "out/result.nc")["value"], PLANE + 2)


def test_pages_that_are_named_for_markers_are_channels(tmp_path):
    def pages(*names):
        with tifffile.TiffWriter(tmp_path / "pages.tif") as tiff:
            for value, name in enumerate(names):
                tiff.write(np.full((9, 9), value, "u2"), extratags=[(285, "s", 0, name, False)])
        return tmp_path / "pages.tif"

    with pytest.raises(InputError, match="channel="):
        scan.read_image(pages("CD4", "CD8"))
    assert (scan.read_image(pages("dsDNA", "CD4", "CD8"), channel="CD8") == 2).all()
    assert scan.read_image(pages("Slice 1", "Slice 2")).shape == (2, 9, 9)
