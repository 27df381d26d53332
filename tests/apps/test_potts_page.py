"""The cell map page, driven without a browser."""

import io
import json

import numpy as np
import pandas as pd
import panel as pn
import pytest
import xarray as xr
from bokeh.models import WheelZoomTool
from PIL import Image

import terrazzo as tz
from apps.conftest import FORMULA, MARKUP, as_upload, label_of, until
from locations import SHARED, needs_shared
from terrazzo.apps import PottsPage
from terrazzo.apps.frame.page import Plan
from terrazzo.apps.widgets.tabs import Tabs
from terrazzo.errors import InputError, Option
from terrazzo.io.content import Upload
from terrazzo.io.results import settings_of
from terrazzo.plots.potts.interactions import squares_of
from terrazzo.potts.settings import Settings

ENDLESS = 10**8


@pytest.fixture
def page(simulation, fitted):
    page = PottsPage(*simulation, iterations=60, chains=2)
    yield page
    page.close()


def give(page, upload):
    page.picker.chooser.take(upload)
    page.wait()


def fit(page):
    page.run()
    result = page.wait()
    assert not page.error
    return result


def drawn(page, name):
    figures = page.overview.maps.figures
    return next(found.data for plot in figures for found in plot.select({"name": name}))


def repeated(page):
    """Run the page's Python."""
    names = {}
    exec(page.keep.code.rpartition("table = ")[0], names)
    return names["result"]


def test_the_page_gives_the_numbers_of_a_script(page, simulation):
    direct = tz.potts.fit(
        simulation.cells, lattice=(24, 24), iterations=60, chains=2, progress=False
    )
    xr.testing.assert_identical(fit(page), direct)
    np.testing.assert_allclose(drawn(page, "aoi probability")["image"][0], direct.aoi_probability)


def stop_after(page, iterations):
    until(lambda: page.result is not None and page.result.iterations > iterations, page)
    page.runner.stop()
    return page.wait()


def test_a_continued_run_has_the_numbers_of_an_unbroken_one(page):
    page.settings.fill({"iterations": ENDLESS})
    page.run()
    stopped = stop_after(page, 0)
    assert stopped.attrs["status"] == "stopped"
    page.runner.resume()
    continued = stop_after(page, stopped.iterations)
    assert [run.result is continued for run in page.runs] == [True]
    page.settings.fill({"iterations": int(continued.iterations)})
    xr.testing.assert_equal(continued["theta"], fit(page)["theta"])


def test_run_waits_for_a_file_that_is_being_read(page, simulation):
    page.picker.chooser.take(as_upload(simulation.cells.query("x < 12")))
    result = fit(page)
    assert result.sizes["cell"] == len(page.cells) < len(simulation.cells)

    page.picker.chooser.take(Upload("wrong.csv", b"gene,level\na,1\n"))
    page.run()
    assert page.wait() is result
    assert "'gene', 'level'" in page.error


def test_the_python_repeats_a_stopped_run_on_merged_classes(
    page, simulation, tmp_path, monkeypatch
):
    table = simulation.cells.rename(columns={"cell_class": "odd name"})
    table.loc[::7, "odd name"] = "it's rare"
    monkeypatch.chdir(tmp_path)
    table.to_csv("cells.csv", index=False)
    give(page, as_upload(table))
    assert "“Class column”" in page.error
    page.picker.columns.controls["cell_class"].value = "odd name"
    page.wait()
    page.picker.editor.classes.value = ["it's rare", "stroma"]
    page.picker.editor.merge()
    page.wait()
    assert set(page.cells["cell_class"]) == {MARKUP, FORMULA, "it's rare + stroma"}

    page.settings.fill({"iterations": ENDLESS, "spacing": 1.5})
    page.run()
    stopped = stop_after(page, 0)
    xr.testing.assert_equal(repeated(page)["theta"], stopped["theta"])


def test_dropping_a_class_and_undoing_it(page):
    page.picker.editor.classes.value = ["stroma"]
    page.picker.editor.drop()
    page.wait()
    assert list(fit(page)["cell_class"].values) == [MARKUP, FORMULA]
    page.picker.editor.undo()
    page.wait()
    assert page.cells["cell_class"].nunique() == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff\xd8\xff\xe0\0\0\0\1", "is not text"),
        (b"gene,level\na,1\nb,2\n", "'gene', 'level'"),
        (b"x,y,class\n" + b"".join(b"%d,%d,a\n" % divmod(n, 7) for n in range(49)), "one class"),
    ],
)
def test_a_wrong_file_names_its_cause_and_keeps_the_result(page, fitted, content, cause):
    page.open(fitted)
    give(page, Upload("wrong.csv", content))
    assert cause in page.error
    assert page.result is fitted
    assert len(page.cells) == fitted.sizes["cell"]


def test_a_bad_setting_names_its_cause_and_keeps_the_result(page, fitted):
    page.open(fitted)
    page.settings.fill({"chains": 0})
    page.run()
    assert "“Chains” must be" in page.error
    for typed, cause in ("1e-5", "spacing"), ("1,5", "“Spacing” must be a number"):
        page.settings.controls["spacing"].entry.value = typed
        assert page.wait() is fitted
        assert cause.lower() in page.error.lower()


def test_an_option_is_named_by_its_control_or_else_in_words(page):
    options = Option("tau"), Option("image", ""), Option("decimal", ","), Option("tau_radius", 2)
    page.remark(InputError(" | ".join(map(format, options)) + " | a column named x="))
    assert page.remarks[0].split(" | ") == [
        "“τ”",
        "“Image column” set to none",
        "“Decimal mark” set to ','",
        "the option “tau radius” set to 2",
        "a column named x=",
    ]


def test_the_controls_follow_the_declaration_and_a_saved_result(fitted):
    form = PottsPage().settings
    assert form.read() == Settings()
    form.fill(settings_of(fitted))
    assert form.read().changed() == {"iterations": 300}
    form.controls["chains"].entry.value = ""
    assert form.read().chains == Settings.chains


def test_each_image_of_a_table_is_fitted_alone(page, simulation):
    cells = simulation.cells
    give(page, as_upload(cells.assign(image=np.where(cells["x"] < 10, "left", "right"))))
    assert page.cells["x"].max() < 10
    page.picker.image.value = "right"
    page.wait()
    assert page.cells["x"].min() >= 10


def test_classes_join_from_a_second_file(page, simulation):
    cells = simulation.cells.assign(cell_id=[f"c{n}" for n in simulation.cells.index])
    give(page, as_upload(cells.drop(columns="cell_class")))
    page.picker.columns.controls["labels"].take(
        as_upload(cells[["cell_id", "cell_class"]][::-1], "types.csv")
    )
    page.wait()
    assert not page.error
    assert list(page.cells["cell_class"]) == list(cells["cell_class"])


def test_a_saved_result_reopens_and_can_be_repeated(page, fitted, tmp_path, monkeypatch):
    page.open(fitted)
    content = page.keep.content("result.nc")
    other = PottsPage()
    other.reopener.take(Upload("../saved.nc", content))
    xr.testing.assert_identical(other.wait(), fitted)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved.nc").write_bytes(content)
    xr.testing.assert_equal(repeated(other)["theta"], fitted["theta"])
    xr.testing.assert_equal(fit(other)["theta"], fitted["theta"])


@pytest.mark.usefixtures("short_runs_agree")
def test_tables_hold_no_formula_and_follow_the_threshold(page, fitted):
    page.open(fitted)
    page.overview.rule.value = "fdr"
    page.overview.threshold.value = 0.2
    tables = {
        name: pd.read_csv(io.BytesIO(page.keep.content(name)))
        for name in ("summary.csv", "cell_aoi.csv", "sites.csv")
    }
    for table in tables.values():
        assert (table == f"'{FORMULA}").any(axis=None)
        assert not (table == FORMULA).any(axis=None)
    assert tables["sites.csv"]["in_aoi"].sum() == tz.potts.aoi(fitted, fdr=0.2).sum() > 0
    assert (
        page.keep.content("aoi.geojson")
        == json.dumps(tz.potts.aoi_geojson(fitted, fdr=0.2)).encode()
    )


@pytest.mark.usefixtures("short_runs_agree")
def test_the_outline_of_cells_in_microns_needs_no_second_fit(page, simulation):
    give(page, as_upload(simulation.cells.rename(columns={"x": "x (µm)", "y": "y (µm)"})))
    assert not page.picker.columns.controls["pixel_size"].entry.visible
    result, size = fit(page), page.keep.scale.controls["pixel_size"]
    with pytest.raises(tz.InputError, match="microns a pixel"):
        page.keep.content("aoi.geojson")
    assert page.keep.scale.layout.visible
    size.value = 0.5
    assert page.wait() is result
    expected = tz.potts.aoi_geojson(result, pixel_size=0.5)
    assert json.loads(page.keep.content("aoi.geojson")) == expected

    page.picker.editor.classes.value = ["stroma"]
    page.picker.editor.drop()
    fit(page)
    assert size.value is None
    page.earlier.value = page.runs[0].label
    assert page.keep.scale.layout.visible


def test_a_result_given_as_cells_is_sent_to_its_own_button(page, fitted):
    page.open(fitted)
    give(page, Upload("result.nc", page.keep.content("result.nc")))
    assert page.error == "result.nc is a saved result. Give it to “Open a result”."


@pytest.mark.usefixtures("short_runs_agree")
def test_the_threshold_and_the_player_redraw_the_maps(page, fitted):
    page.open(fitted)
    usual = drawn(page, "aoi outline")["x0"].tolist()
    page.overview.threshold.value = 0.95
    assert drawn(page, "aoi outline")["x0"].tolist() != usual
    page.overview.player.value = 1
    shown, tissue = drawn(page, "hidden classes")["image"][0], fitted["tissue"].values
    np.testing.assert_array_equal(shown[tissue], fitted["spins"].values[0, 1][tissue])


def test_the_wheel_zooms_with_a_key(page):
    for figure in page.overview.maps.figures:
        assert figure.select_one(WheelZoomTool).modifiers == {"ctrl": True}


def test_choosing_a_square_shows_that_pair(page, fitted):
    page.open(fitted)
    page.tabs.active = "Interactions"
    squares_of(page.interactions.matrices[1]).selected.indices = [2]
    chain = page.interactions.trace.source.data["ys"][0]
    np.testing.assert_allclose(chain, fitted["theta"].values[0, :, 1, 2], rtol=1e-6)


def test_the_enrichment_needs_no_fit_and_follows_the_spacing(page, fitted):
    page.tabs.active = "Interactions"
    page.settings.fill({"spacing": 2.0})
    page.wait()
    expected = tz.neighbours.measure(page.cells, radius=[2.0], progress=False)["enrichment"]
    np.testing.assert_array_equal(page.interactions.beside.result["enrichment"], expected)
    page.open(fitted)
    page.wait()
    spacing = np.sqrt(fitted.attrs["spacing_x"] * fitted.attrs["spacing_y"])
    assert page.interactions.beside.result.attrs["radius"] == pytest.approx(spacing)


def test_runs_are_compared_scored_and_gone_back_to(page, simulation):
    first = fit(page)
    page.tabs.active = "Truth"
    auc = tz.potts.recovery(first, simulation.truth)["auc"]
    assert f"AUC</b> {auc:.2f}" in page.truth.scores.pane.object
    page.settings.fill({"spacing": 2.0, "regions": 1})
    assert page.wait() is None
    fit(page)
    page.tabs.active = "Compare"
    assert "θ depends on the spacing" in page.compare.remarks.pane.object
    page.earlier.value = page.runs[0].label
    assert page.result is first
    assert page.settings.controls["regions"].value == 2


@pytest.mark.parametrize("y_down", [True, False])
def test_the_top_of_a_picture_is_at_the_top_of_the_map(simulation, y_down):
    cells = simulation.cells.copy()
    cells.attrs = {"y_down": y_down, "pixel_size": 0.5}
    pixels, file = np.zeros((50, 40), np.uint16), io.BytesIO()
    pixels[:10] = 4000
    Image.fromarray(pixels).save(file, "TIFF")
    page = PottsPage(cells)
    page.backdrop.chooser.take(Upload("slide.tif", file.getvalue()))
    page.wait()
    picture = drawn(page, "tissue image")
    assert (picture["dw"], picture["dh"]) == ([20], [25])
    # Bokeh puts an image's first row at the least y.
    assert picture["image"][0][0 if y_down else -1, 0] == 0xFFFFFFFF
    assert picture["image"][0][-1 if y_down else 0, 0] == 0xFF000000


@needs_shared
def test_a_table_of_markers_asks_for_classes_and_takes_them(page):
    give(page, Upload("halo.csv", (SHARED / "exports/halo_object_data.csv").read_bytes()))
    assert f"“{label_of('markers')}”" in page.error
    markers = page.picker.columns.controls["markers"]
    markers.value = [name for name in markers.options if name.endswith(" Positive")][1:3]
    page.picker.columns.controls["negative"].value = "other"
    page.wait()
    assert not page.error
    assert page.cells["cell_class"].nunique() > 1


def test_two_clicks_on_a_busy_page_end_at_the_second(monkeypatch):
    tabs, queued = Tabs({"Maps": "", "Truth": "", "Keep": ""}), []
    monkeypatch.setattr(type(pn.state), "execute", lambda _, call, schedule: queued.append(call))
    tabs.menu.active = 1
    tabs.menu.active = 2
    for _ in range(2):
        queued.pop(0)()
    assert (tabs.active, queued) == ("Keep", [])


def test_a_failed_run_leaves_the_stopped_one_its_own_python(page, monkeypatch):
    page.settings.fill({"iterations": ENDLESS})
    page.run()
    stopped = stop_after(page, 0)
    monkeypatch.setattr(page, "plan", lambda: Plan(lambda: tz.potts.start(None), "other cells"))
    page.run()
    page.wait()
    assert page.error
    page.runner.resume()
    stop_after(page, stopped.iterations)
    assert "other cells" not in page.keep.code


def test_a_tab_can_be_added_before_the_open_one():
    tabs = Tabs({"Maps": "", "Truth": "", "Keep": ""})
    tabs.offer("Truth", False)
    tabs.active = "Keep"
    for offered in True, False:
        tabs.offer("Truth", offered)
        assert tabs.active == tabs.menu.items[tabs.menu.active] == "Keep"
        assert ("Truth" in tabs.menu.items) == offered
