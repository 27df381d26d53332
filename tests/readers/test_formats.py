"""What each program's layout means, on tables made for the purpose."""

from types import SimpleNamespace

import pandas as pd
import pytest

from readers.tables import classes, document, notes, text
from terrazzo.errors import InputError
from terrazzo.io.cells.read import read_cells
from terrazzo.io.read import list_columns

SQUARE = [[[0, 0], [2, 0], [4, 0], [4, 2], [0, 2], [0, 0]]]  # its corners' mean is off centre


def feature(properties, kind="Polygon", coordinates=SQUARE, **more):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties, **more}


def test_qupath_geojson_keeps_cells_and_their_places():
    features = [
        feature({"objectType": "annotation", "classification": {"name": "Tumor"}}),
        feature({"objectType": "cell", "classification": {"names": ["Ki67", "CD20"]}}),
        feature({"object_type": "detection", "classification": {"name": "B"}}),
        feature({}, id="PathCellObject"),
    ]
    for content in (features, {"type": "FeatureCollection", "features": features}):
        cells = read_cells(document(content))
        assert classes(cells) == ["Ki67: CD20", "B", ""]
        assert cells.index.tolist() == [1, 2, 3]
        assert cells.loc[1, ["x", "y"]].tolist() == [2, 1]
        assert cells.attrs["unit"] == "px"
    with pytest.raises(InputError, match="export the detections"):
        read_cells(document(features[:1]))


def test_qupath_table_leaves_out_annotations():
    header = "Object type\tClassification\tROI\tCentroid X px\tCentroid Y px\n"
    annotation = "Annotation\tTumor\tRectangle\t9\t9\n"
    cells = read_cells(text(header + annotation + "Cell\tB\tPolygon\t1\t2\n"))
    assert cells.to_dict("index") == {1: {"x": 1, "y": 2, "cell_class": "B"}}
    with pytest.raises(InputError, match="only 'Annotation'"):
        read_cells(text(header + annotation))


def test_cellvit():
    listed = {"type_map": {"1": "Dead"}, "cells": [{"centroid": [2, 1], "type": 1}] * 2}
    properties = {"objectType": "annotation", "classification": {"name": "Dead"}}
    points = [feature(properties, "MultiPoint", [[2, 1]] * 2)]
    outlines = [feature(properties, "MultiPolygon", [SQUARE] * 2)]
    for content in (listed, points, outlines):
        cells = read_cells(document(content))
        assert cells.to_numpy().tolist() == [[2, 1, "Dead"]] * 2
        assert cells.attrs["format"] == "CellViT"


def test_hovernet():
    cells = read_cells(document({"mag": 40, "nuc": {"7": {"centroid": [3, 4], "type": 0}}}))
    assert cells.to_numpy().tolist() == [[3, 4, "0", "7"]]


def test_plain_geojson_takes_classes_from_a_property():
    cells = read_cells(document([feature({"class_name": "a"}, "Point", [1, 2])]))
    assert (classes(cells), cells.attrs["unit"]) == (["a"], "unknown")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}', "keys are 'a'"),
        ('{"nuc": {', "cut short"),
        ('{"nuc": 3}', "damaged"),
        ("[]", ""),
    ],
)
def test_other_json_is_refused(content, message):
    with pytest.raises(InputError, match=message or "has no"):
        read_cells(text(content))


@pytest.mark.parametrize(("fields", "images"), [("fg", ["f", "g"]), (["#N/A"] * 2, ["s", "s"])])
def test_inform_field_is_the_annotation_where_there_is_one(fields, images):
    columns = {"Cell X Position": 1, "Cell Y Position": 2, "Phenotype": ["NA", "B"]}
    cells = read_cells(pd.DataFrame({**columns, "Sample Name": "s", "Annotation ID": list(fields)}))
    assert cells["image"].tolist() == images
    assert classes(cells) == ["", "B"]


def test_halo_takes_the_middle_of_the_box():
    content = "Image Location,XMin,XMax,YMin,YMax,CD8 Positive Classification\n,1,4,10,20,1\n"
    cells = read_cells(text(content), markers=["CD8"])
    assert cells.to_numpy().tolist() == [[2.5, 15, "CD8+"]]
    assert "image" not in cells.attrs["columns"]


def test_cosmx_fields_are_images_only_for_local_positions():
    table = pd.DataFrame({"fov": [1, 2], "cell_ID": 1, "cell_type": "a"})
    for axis in "XY":
        table[f"Center{axis}_local_px"], table[f"Center{axis}_global_px"] = 5, [5, 105]
    whole = read_cells(table)
    assert "image" not in whole
    assert (whole["x"].tolist(), whole["cell_id"].tolist()) == ([5, 105], ["1_1", "2_1"])
    local = read_cells(table, x="CenterX_local_px", y="CenterY_local_px")
    assert local["image"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("header", "unit", "scaled"),
    [("x,y", "unknown", 5), ("x_px,y_px", "px", 5), ("X (µm),Y (µm)", "µm", 10)],
)
def test_pixel_size_converts_all_but_microns(header, unit, scaled):
    source = text(f"{header},class\n10,20,a\n")
    assert read_cells(source).attrs["unit"] == unit
    cells = read_cells(source, pixel_size=0.5, y_down=False)
    for table in (cells, read_cells(cells), read_cells(cells, pixel_size=0.5)):
        assert table["x"].item() == scaled
        assert [table.attrs[name] for name in ("unit", "pixel_size", "y_down")] == [
            "µm",
            0.5,
            False,
        ]


def test_scaling_positions_and_pixel_size_together_changes_nothing():
    coarse = read_cells(text("x,y,class\n10,20,a\n"), pixel_size=0.5)
    fine = read_cells(text("x,y,class\n40,80,a\n"), pixel_size=0.125)
    pd.testing.assert_frame_equal(coarse, fine)


def test_patients_never_share_an_image():
    table = pd.DataFrame({"x": 1, "y": 2, "class": "a", "patient": ["007", "8"]})
    assert read_cells(table)["image"].tolist() == ["007", "8"]
    assert read_cells(table.assign(roi=1))["image"].tolist() == ["007_1", "8_1"]
    assert "image" not in read_cells(table, image="")


def test_repeated_ids_hint_at_stacked_images():
    table = pd.DataFrame({"x": 1, "y": 2, "class": "a", "id": 1, "scan": ["s", "t"]})
    assert "repeat the id" in notes(read_cells(table))
    assert "repeat the id" not in notes(read_cells(table, image="scan"))


def test_list_columns_leaves_doubtful_roles_open():
    assert list_columns(text("X,Y,class,phenotype,CD8 Positive,ImageID\n1,2,a,b,1,i\n")) == {
        "X": "x",
        "Y": "y",
        "class": None,
        "phenotype": None,
        "CD8 Positive": "markers",
        "ImageID": "image",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "east"}, "x='east' is not a column.*'class'"),
        ({"x": "y"}, "same column"),
        ({"pixel_size": 0}, "pixel_size"),
        ({"decimal": ";"}, "decimal must be"),
        ({"markers": ["class"], "cell_class": "class"}, "leave out"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        read_cells(text("x,y,class\n1,2,a\n"), **options)


@pytest.mark.parametrize(
    ("header", "row", "program"),
    [
        ("Object,centroid-0,centroid-1", "1,20,10", "steinbock"),
        ("centroid-0,centroid-1,centroid-2", "5,20,10", "steinbock"),
        ("X.X,Y.Y", "10,20", "CODEX"),
        ("x:x,y:y", "10,20", "CODEX"),
        ("ObjectNumber,Location_Center_X,Location_Center_Y", "1,10,20", "CellProfiler"),
        ("EntityID,center_x,center_y", "1,10,20", "MERSCOPE"),
    ],
)
def test_axes_of_more_programs(header, row, program):
    cells = read_cells(text(f"{header},cell_type\n{row},a\n"))
    assert (cells["x"].item(), cells["y"].item(), cells.attrs["format"]) == (10, 20, program)


@pytest.mark.parametrize(
    "axes", [["y", "x"], ["z", "y", "x"], ["imagerow", "imagecol"], ["Y_centroid", "X_centroid"]]
)
def test_axes_of_obsm_go_by_their_names(axes):
    spatial = pd.DataFrame([[5, 20, 10][-len(axes) :]], columns=axes)
    cells = read_cells(
        SimpleNamespace(obs=pd.DataFrame({"class": ["a"]}), obsm={"spatial": spatial})
    )
    assert (cells["x"].item(), cells["y"].item()) == (10, 20)


def test_qupath_spots_within_cells_are_left_out():
    header = "Object type\tClassification\tParent\tCentroid X px\tCentroid Y px\n"
    rows = [
        "Cell\tTumor\tAnnotation\t1\t2\n",
        "Detection\tSubcellular spot: Channel 2 object\tTumor\t1\t2\n",
        "Detection\tRenamed spot\tTumor\t1\t2\n",
        "Detection\tNucleus\tAnnotation\t9\t9\n",
    ]
    assert classes(read_cells(text(header + "".join(rows)))) == ["Tumor", "Nucleus"]
    features = [
        feature({"objectType": kind, "classification": {"name": name}}, *geometry)
        for kind, name, geometry in [
            ("cell", "Tumor", ()),
            ("detection", "spot", ("Point", [2.5, 1])),
            ("detection", "Nucleus", ("Point", [9, 9])),
        ]
    ]
    assert classes(read_cells(document(features))) == ["Tumor", "Nucleus"]


def test_derived_classes_of_older_qupath_keep_their_parents():
    label = {"name": "1+", "parentClass": {"name": "Positive", "parentClass": {"name": "Tumor"}}}
    cells = read_cells(document([feature({"object_type": "cell", "classification": label})]))
    assert classes(cells) == ["Tumor: Positive: 1+"]


def test_outlines_of_tissue_in_several_parts_are_no_cells():
    large = [[[500 * x, 500 * y] for x, y in SQUARE[0]]]
    outline = feature({"objectType": "annotation"}, "MultiPolygon", [large, *[SQUARE] * 50])
    with pytest.raises(InputError, match="only 'annotation'"):
        read_cells(document([outline]))
