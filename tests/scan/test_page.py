"""The workbench's page, driven from Python and in a browser."""

import json

import numpy as np
import pytest
import xarray as xr

import terrazzo as tz
from apps.conftest import as_upload, until
from apps.served import choose, download, open_tab, press, see, server, source, upload, visit  # noqa: F401
from locations import REPOSITORY
from scan.test_files import IDS, TABLE, polygons, write_dicom
from scan.test_labels import far_tissue, in_microns
from scan.test_results import phantom
from terrazzo import scan
from terrazzo.apps.scan import ScanPage
from terrazzo.io.content import Upload
from terrazzo.plots.scan import clusters
from terrazzo.plots.style import print_notes
from terrazzo.scan.outputs import outputs as scan_outputs


def finish(page):
    page.wait()
    page.run()
    result = page.wait()
    assert not page.error
    return result


def repeated(page, **names):
    """Run the Python that the page offers."""
    exec(page.keep.code, names)
    return names["result"]


@pytest.mark.slow
def test_a_slice_and_a_region_of_a_stack():
    stack = np.stack([scan.simulate(inside=inside).counts for inside in (10, 10, 40)])
    page = ScanPage(stack)
    page.inputs.plane.value, page.inputs.down.value = 2, (0, 12)
    page.settings.controls["replicates"].value = 19
    result = finish(page)
    assert (result["zone"] == 1).sum() == 16
    xr.testing.assert_identical(repeated(page, image=stack).assign_attrs(slice=2), result)
    for plane, outlined in (1, False), (2, True):
        page.inputs.plane.value = plane
        assert page.wait() is result
        assert bool(page._map.figure.select_one({"name": "scan outlines"}).data["xs"]) == outlined
    page.inputs.stack.value, page.inputs.plane.value = True, 0
    assert finish(page).sizes["slice"] == 3
    assert page.inputs.plane.value == 2

    page.contrast.value = 5, 20
    assert (page._map.mapper.low, page._map.mapper.high) == (5, 20)
    page.searches.compare()
    page.wait()
    assert len(page.searches.results) == 4  # a stack has no circles
    page.open(scan.nodules(phantom(), progress=False))
    assert page.keep.content("labels.tif").startswith(b"II")


@pytest.mark.slow
def test_uploaded_regions():
    page = ScanPage(np.eye(5))
    page.inputs.source.value = "Your regions"
    table = TABLE.rename(columns={"cases": "ill"}).to_csv(index=False)
    page.inputs.choosers["Your regions"].take(Upload("map.csv", table.encode()))
    page.wait()
    assert "“Cases”" in page.error
    page.inputs.slots["Your regions"].controls["cases"].value = "ill"
    page.inputs.neighbours.take(Upload("map.json", polygons(range(6), id=IDS).encode()))
    page.settings.controls["max_share"].value = 0.5
    assert scan.summary(finish(page))["regions"][0] == "01, 02"


@pytest.mark.parametrize("name", ["Your image", "Your regions", "Your cells"])
def test_your_data_is_empty_until_it_is_uploaded(name):
    page = ScanPage()
    page.inputs.source.value = "Simulated ring"  # still being read
    page.inputs.source.value = name
    page.wait()
    assert page._pane.object is None
    assert "Upload" in page.runner.status.pane.object
    page.run()
    assert page.wait() is None
    assert page.error.startswith("Upload")


@pytest.mark.slow
def test_cells_in_microns_with_an_odd_class_column():
    names = {"x": "Centroid X µm", "y": "Centroid Y µm", "cell_class": "odd"}
    page = ScanPage(np.eye(5))
    page.inputs.source.value, page.settings.controls["replicates"].value = "Your cells", 19
    cells = tz.examples.cervix_biopsy()[::8].rename(columns=names)
    page.inputs.choosers["Your cells"].take(as_upload(cells))
    page.wait()
    assert "“Class column”" in page.error
    assert "=" not in page.error
    page.inputs.slots["Your cells"].controls["cell_class"].value = "odd"
    result = finish(page)
    with pytest.raises(tz.InputError, match="microns a pixel"):
        page.keep.content("clusters.geojson")
    page.keep.scale.controls["pixel_size"].value = 0.5
    assert json.loads(page.keep.content("clusters.geojson")) == scan.geojson(result, pixel_size=0.5)
    page.inputs.source.value = "Your regions"
    assert page.wait() is None


@pytest.mark.slow
def test_the_scanned_class_follows_a_merge():
    page = ScanPage()
    page.settings.controls["replicates"].value = 9
    editor, merged = page.inputs.editor, page.inputs.cell_class.values[:2]
    page.inputs.cell_class.value = merged[0]
    editor.classes.value, editor.new_name.value = merged, "both"
    editor.merge()
    result = finish(page)
    assert result["value"].sum() == tz.examples.cervix_biopsy()["cell_class"].isin(merged).sum()
    assert f"Class {merged[0]!r} counts as 'both'." in result.attrs["notes"]
    xr.testing.assert_identical(repeated(page), result)
    editor.undo()
    page.wait()
    assert page.inputs.cell_class.value in merged


@pytest.mark.parametrize("name", ["image", "points", "nodules"])
def test_a_saved_result_stands_beside_no_other_data(name):
    page = ScanPage(np.eye(5))
    page.open(saved := tz.load(REPOSITORY / f"tests/scan/format1_{name}.nc"))
    assert page.inputs.source.value == "Saved result"
    assert not page._testing.visible
    page.run()
    assert page.wait() is saved
    assert "Choose the data" in page.error
    page.inputs.source.value = "Simulated ring"
    assert page.wait() is None
    assert page._testing.visible
    assert not page.error


def scanning_cells(table):
    page = ScanPage(np.eye(5))
    page.inputs.source.value, page.settings.controls["replicates"].value = "Your cells", 19
    page.inputs.choosers["Your cells"].take(as_upload(table))
    page.wait()
    page.inputs.cell_class.value = "T: CD8"
    return page


def test_only_an_edit_that_changes_the_numbers_clears_the_result():
    page = scanning_cells(far_tissue())
    result, editor = finish(page), page.inputs.editor
    editor.classes.value, editor.new_name.value = ["B", "stroma"], "others"
    editor.merge()
    assert page.wait() is result
    assert "others" in page.inputs.cell_class.values
    page.inputs.cell_class.value = "others"
    assert page.wait() is None


def test_a_run_goes_on_as_the_slider_moves():
    page = ScanPage(np.stack([scan.simulate(inside=inside).counts for inside in (10, 40, 10)]))
    page.settings.controls["null"].value, page.settings.controls["replicates"].value = (
        "poisson",
        99_999,
    )
    page.run()
    until(lambda: page.result is not None and page.result.sizes["cluster"], page)
    page.inputs.plane.value = 2
    until(lambda: page.record.value.plane == 2, page)
    assert page.runner.active
    page.runner.stop()
    assert page.wait().attrs["slice"] == 1
    assert not page._map.figure.select_one({"name": "scan outlines"}).data["xs"]
    page.inputs.plane.value = 1
    page.wait()
    assert page._map.figure.select_one({"name": "scan outlines"}).data["xs"]


def test_an_opened_result_gives_the_same_files():
    page, names = scanning_cells(in_microns()), scan_outputs.names
    finish(page)
    with pytest.raises(tz.InputError, match=r"label image.*microns a pixel"):
        page.keep.content("labels.tif")
    page.keep.scale.controls["pixel_size"].value = 0.25
    files = {name: page.keep.content(name) for name in names}
    page.reopen(Upload("biopsy.nc", page.keep.content("result.nc")))
    page.wait()
    assert "result = tz.load('biopsy.nc')\n" in page.keep.code
    assert {name: page.keep.content(name) for name in names} == files


def test_a_nodules_map_has_a_scale_only_if_its_pixels_size_is_known():
    def has_scale(result):
        return "scale" in print_notes(clusters(result))

    assert has_scale(scan.nodules(phantom(), pixel_size=0.7, progress=False))
    assert not has_scale(scan.nodules(phantom(), progress=False).assign_attrs(notes=""))
    assert has_scale(tz.load(REPOSITORY / "tests/scan/format_5.nc"))
    assert not has_scale(tz.load(REPOSITORY / "tests/scan/format1_nodules.nc"))


@pytest.mark.browser
def test_in_a_browser(server, new_page, tmp_path):  # noqa: F811
    tab = visit(new_page(), server, "Hot spots")
    choose(tab, "Data", "Simulated ring")
    see(tab, "18 on a ring")
    press(tab, "Run")
    see(tab, "Tested against 999 replicates")
    see(tab, "1 high cluster is significant")
    tab.wait_for_function(
        """() => Bokeh.documents.flatMap((document) => [...document.all_models])
            .some((model) => model.name == "scan labels" && model.data.text.includes("1"))"""
    )
    open_tab(tab, "Null distribution")
    tab.get_by_text("Each replicate is a map").wait_for()
    tab.wait_for_function(
        "() => Bokeh.documents.some((document) => document.get_model_by_name('scan null'))"
    )
    assert sum(source(tab, "scan null", "top")) == 999
    open_tab(tab, "Searches")
    press(tab, "Compare searches")
    see(tab, "Connected tree")

    write_dicom(tmp_path / "ct.dcm", phantom(), 0)
    open_tab(tab, "Map")
    choose(tab, "Data", "Your image")
    upload(tab, "Upload an image", tmp_path / "ct.dcm")
    tab.get_by_text("ct.dcm", exact=True).first.wait_for()
    press(tab, "Run")
    see(tab, "never a diagnosis")
    assert scan.read_image(download(tab, "labels.tif", tmp_path))[45, 70] == 1
