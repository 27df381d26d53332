"""A cell scan's label image lies on the cells' own image. It is read by other than its writer."""

import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import terrazzo as tz
from commands import terrazzo, without_reports
from terrazzo import InputError, scan
from terrazzo.scan import label_images

CORNER = 3000, 1800  # of the tissue, in the image's pixels
MICRONS = {"x": "Centroid X µm", "y": "Centroid Y µm"}


def far_tissue():
    """A cell every 8 pixels, of which those in an L are all T cells."""
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(0, 480, 8), np.arange(0, 400, 8)))
    cells = pd.DataFrame({"x": x + CORNER[0], "y": y + CORNER[1]})
    others = np.resize(["B", "stroma", "tumour", "stroma", "T: CD8"], len(cells))
    return cells.assign(cell_class=np.where(in_spot(cells), "T: CD8", others))


def in_spot(cells):
    across, down = (cells["x"] - CORNER[0]) // 40, (cells["y"] - CORNER[1]) // 40
    return across.between(1, 5) & down.between(1, 4) & ~((across > 2) & (down > 2))


def scanned(table, spacing=40, **reading):
    cells = tz.read_cells(table, **reading)
    return scan.cells(cells, cell_class="T: CD8", spacing=spacing, replicates=19, progress=False)


CELLS = far_tissue()


def in_microns(left=0, top=0):
    return CELLS.assign(x=CELLS["x"] / 4 + left, y=CELLS["y"] / 4 + top).rename(columns=MICRONS)


def assert_on_the_spot(labels, rows=CELLS["y"]):
    np.testing.assert_array_equal(labels[rows, CELLS["x"]] == 1, in_spot(CELLS))
    assert (labels == 1).sum() == 14 * 40**2


@pytest.mark.parametrize(
    ("table", "spacing", "reading", "placing", "microns"),
    [
        (CELLS, 40, {}, {}, None),
        (CELLS, 20, {"pixel_size": 0.5}, {}, 0.5),
        (in_microns(), 10, {}, {"pixel_size": 0.25}, 0.25),
        (in_microns(9e4, -7e4), 10, {}, {"pixel_size": 0.25, "origin": (9e4, -7e4)}, 0.25),
    ],
)
def test_the_labelled_pixels_are_the_spots(table, spacing, reading, placing, microns, tmp_path):
    scan.write_labels(scanned(table, spacing, **reading), tmp_path / "labels.tif", **placing)
    with tifffile.TiffFile(tmp_path / "labels.tif") as tiff:
        assert_on_the_spot(tiff.asarray())
        assert not tiff.pages[0].is_tiled  # which ImageJ could not open
        if microns:
            assert tiff.pages[0].get_resolution("micrometer") == pytest.approx([1 / microns] * 2)


def test_y_that_grows_upwards(tmp_path):
    result = scanned(CELLS, y_down=False)
    scan.write_labels(result, tmp_path / "labels.tif", image_height=2500)
    assert_on_the_spot(tifffile.imread(tmp_path / "labels.tif"), rows=2499 - CELLS["y"])


def test_tiles_hold_the_same_image(tmp_path, monkeypatch):
    monkeypatch.setattr(label_images, "MOST_PLAIN_PIXELS", 0)
    scan.write_labels(scanned(in_microns(), 10), tmp_path / "labels.tif", pixel_size=0.25)
    with Image.open(tmp_path / "labels.tif") as image:  # by libtiff
        assert_on_the_spot(labels := np.asarray(image))
    with tifffile.TiffFile(tmp_path / "labels.tif") as tiff:
        assert 'PhysicalSizeX="0.25"' in tiff.ome_metadata
        np.testing.assert_array_equal(tiff.series[0].levels[1].asarray(), labels[::4, ::4])


def test_a_whole_slide_takes_megabytes(tmp_path):
    far = CELLS.assign(x=CELLS["x"] + 97_000, y=CELLS["y"] + 78_000)
    result = scanned(pd.concat([far, CELLS.assign(cell_class="stroma")]))
    tracemalloc.start()
    scan.write_labels(result, path := tmp_path / "labels.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    content = path.read_bytes()
    assert len(content) < 15e6
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        assert page.shape == (80_200, 100_480)
        side, per_row = page.tilewidth, page.chunked[1]
        starts, lengths = page.dataoffsets, page.databytecounts
    for (row, column), cells in far.groupby([far["y"] // side, far["x"] // side]):
        at = row * per_row + column
        tile = np.frombuffer(zlib.decompress(content[starts[at] :][: lengths[at]]), np.uint8)
        found = tile.reshape(side, side)[cells["y"] % side, cells["x"] % side]
        np.testing.assert_array_equal(found == 1, in_spot(CELLS)[cells.index])


@pytest.mark.parametrize(
    ("table", "spacing", "why"),
    [
        (in_microns(), 10, "give pixel_size="),
        (CELLS.assign(x=CELLS["x"] - 3200), 40, "check origin="),
        (CELLS.assign(x=CELLS["x"] / 4000, y=CELLS["y"] / 4000), 0.01, "0.01 pixels wide"),
    ],
)
def test_without_the_images_pixels_it_states_its_own_frame(table, spacing, why, tmp_path):
    with pytest.warns(UserWarning, match=f"{why}.*does not lie on the image"):
        scan.write_labels(scanned(table, spacing), tmp_path / "labels.tif")
    with tifffile.TiffFile(tmp_path / "labels.tif") as tiff:
        labels, frame, scale = tiff.asarray(), tiff.imagej_metadata, tiff.pages[0].resolution[0]
    x, y = (table.iloc[:, at] * scale + frame[f"{axis}origin"] for at, axis in enumerate("xy"))
    found = labels[(y + 0.01).astype(int), (x + 0.01).astype(int)]
    np.testing.assert_array_equal(found == 1, in_spot(CELLS))


def test_a_placement_that_is_wrong_is_refused(tmp_path):
    with pytest.raises(InputError, match="cells lie beyond"):
        scan.write_labels(scanned(CELLS), tmp_path / "labels.tif", origin=(5000, 0))
    image = scan.image(np.eye(5), replicates=0, progress=False)
    with pytest.raises(InputError, match="only to a scan of cells"):
        scan.write_labels(image, tmp_path / "labels.tif", origin=(1, 1))
    assert not list(tmp_path.iterdir())


def test_the_command_names_the_class_and_places_the_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_microns().to_csv("cells.csv", index=False)
    given = "scan", "cells.csv", "--cell-class", "T: CD8", "--spacing", 10, "--replicates", 19
    with without_reports():
        unplaced = terrazzo(*given, "--out", "unplaced")
        placed = terrazzo(*given, "--pixel-size", 0.25, "--out", "out")
    assert "does not lie on the image" in unplaced.out + unplaced.err
    assert "does not lie" not in placed.out + placed.err
    assert "Class: T: CD8" in placed.out
    assert_on_the_spot(tifffile.imread("out/labels.tif"))
    for name in "summary.csv", "members.csv":
        assert set(pd.read_csv(f"out/{name}")["cell_class"]) == {"T: CD8"}
    assert '"cell_class": "T: CD8"' in (tmp_path / "out" / "clusters.geojson").read_text()
