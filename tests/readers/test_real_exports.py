"""Files that other programs wrote, against values worked out apart from this reader."""

import json

import numpy as np
import pandas as pd
import pytest

from locations import SHARED, needs_shared
from readers.tables import notes
from terrazzo.errors import InputError
from terrazzo.io.cells.classes import recode_classes
from terrazzo.io.cells.read import read_cells
from terrazzo.io.content import Upload
from terrazzo.io.patients.read import read_patients
from terrazzo.io.read import list_columns

pytestmark = needs_shared

EXPORTS = SHARED / "exports"
ANSWERS = json.loads((EXPORTS / "answers.json").read_text("utf-8")) if EXPORTS.is_dir() else {}
FORMATS = {
    "anndata": "AnnData",
    "cosmx": "CosMx",
    "halo": "HALO",
    "hovernet": "HoVer-Net",
    "inform": "inForm",
    "mcmicro": "MCMICRO",
    "qupath_cells": "QuPath GeoJSON",
    "qupath_detections_tabs": "QuPath",
    "xenium": "Xenium",
}
# The id column of each file that has no classes.
CLASSLESS = {
    "cosmx_metadata_file.csv": ["fov", "cell_ID"],
    "halo_object_data.csv": ["Object Id"],
    "mcmicro_unmicst_cell.csv": ["CellID"],
    "xenium_cells.csv.gz": ["cell_id"],
    "xenium_cells.parquet": ["cell_id"],
}


def read_with_what_it_asks_for(name):
    path = EXPORTS / name
    if name in CLASSLESS:
        with pytest.raises(InputError, match=r"cell classes.*cell_class=.*labels=.*markers="):
            read_cells(path)
        table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
        return read_cells(path, labels=table[CLASSLESS[name]].assign(kind="labelled"))
    if "no_centroid" in name:
        with pytest.raises(InputError, match=r"x= and y=.*'Atlas_X'"):
            read_cells(path)
        return read_cells(path, x="Atlas_X", y="Atlas_Y")
    return read_cells(path)


def test_every_export_has_an_answer():
    assert {path.name for path in EXPORTS.iterdir()} - set(ANSWERS) == {"answers.json"}


@pytest.mark.parametrize("name", ANSWERS)
def test_export_gives_its_answer(name):
    answer, cells = ANSWERS[name], read_with_what_it_asks_for(name)
    assert len(cells) == answer["cells"]
    counts = cells["cell_class"].fillna("").value_counts().to_dict()
    assert counts == (answer["classes"] or {"labelled": len(cells)})
    for axis in "xy":
        assert [cells[axis].min(), cells[axis].max()] == pytest.approx(answer[axis], abs=1e-3)
    if isinstance(images := answer.get("images"), dict):
        assert cells["image"].value_counts().to_dict() == images
    else:
        assert "image" not in cells or cells["image"].nunique() == 1
    # Plain tables are in pixels too, but nothing in them says so.
    stated = "" if name.startswith("..") else answer["units"][:2]
    assert cells.attrs["unit"] == {"um": "µm", "px": "px"}.get(stated, "unknown")
    known = [FORMATS[start] for start in FORMATS if name.startswith(start)]
    assert [cells.attrs["format"]] == (known or ["table"])


@pytest.mark.parametrize(
    "name", ["anndata_scimap.h5ad", "qupath_cells.geojson", "inform_merge_cell_seg_data.txt"]
)
def test_upload_equals_file(name):
    upload = Upload("no suffix", (EXPORTS / name).read_bytes())
    pd.testing.assert_frame_equal(read_cells(upload), read_cells(EXPORTS / name))


def test_halo_markers_give_the_positive_counts():
    path = EXPORTS / "halo_object_data.csv"
    expected = ANSWERS[path.name]["positive"]
    markers = [name for name, role in list_columns(path).items() if role == "markers"]
    assert markers == list(expected)
    cells = read_cells(path, markers=markers)
    for column, count in expected.items():
        assert cells["cell_class"].str.contains(column.removesuffix(" Positive")).sum() == count


def test_intensity_is_refused_as_a_class_and_as_a_marker():
    path = EXPORTS / "mcmicro_unmicst_cell.csv"
    with pytest.raises(InputError, match="looks like a measurement"):
        read_cells(path, cell_class="CD45")
    with pytest.raises(InputError, match="threshold"):
        read_cells(path, markers=["CD45"])


def test_inform_with_decimal_commas_matches_its_twin():
    # Its positions are whole numbers, so columns with decimals are read as well.
    mean = "Nucleus {} Mean (Normalized Counts, Total Weighting)"
    for options in ({}, {"x": mean.format("DAPI"), "y": mean.format("Cy3")}):
        comma = read_cells(EXPORTS / "inform_comma_cell_seg_data.txt", image="", **options)
        point = read_cells(EXPORTS / "inform_cell_seg_data.txt", image="", **options)
        pd.testing.assert_frame_equal(comma, point)


def test_many_classes_can_be_merged_and_dropped():
    cells = read_cells(EXPORTS / "anndata_old_layout.h5ad")
    counts = cells["cell_class"].value_counts()
    tumours = {name: "tumour" for name in counts.index if name.startswith("Tumor")}
    rare = dict.fromkeys(counts.index[counts <= 5])
    recoded = recode_classes(cells, tumours | rare)
    assert (len(counts), len(rare), recoded["cell_class"].nunique()) == (25, 5, 18)
    assert recoded["cell_class"].isna().sum() == counts[list(rare)].sum()
    assert recoded.index.equals(cells.index)


@pytest.mark.parametrize(
    ("cohort", "size", "images", "patients", "deaths", "unclassified"),
    [("lung", 285_412, 247, 50, 33, 2_716), ("breast", 170_171, 33, 33, 13, 0)],
)
def test_cohort(cohort, size, images, patients, deaths, unclassified):
    cells = read_cells(SHARED / "cohorts" / cohort / "cells.csv.gz")
    outcomes = read_patients(SHARED / "cohorts" / cohort / "patients.csv", event="event")
    assert (len(cells), cells["image"].nunique()) == (size, images)
    assert cells["cell_class"].isna().sum() == unclassified
    assert f"{images} images" in notes(cells)
    assert set(cells["patient"]) == set(outcomes["patient"])
    assert (len(outcomes), outcomes["event"].sum()) == (patients, deaths)


def test_cells_sit_on_the_nuclei_of_their_image():
    from PIL import Image

    cells = read_cells(SHARED / "cells" / "ovary_nest.csv")
    with Image.open(SHARED / "cells" / "ovary_nest.jpg") as image:
        brightness = np.asarray(image.convert("L"))
    rows, columns = cells["y"].to_numpy(int), cells["x"].to_numpy(int)
    assert cells.attrs["y_down"]
    assert brightness[rows, columns].mean() < brightness[::-1][rows, columns].mean() - 30
