"""The served workbench in a browser. `new_page` fails on script errors and outside requests."""

import json
import re
import zipfile

import pandas as pd
import psutil
import pytest
from PIL import Image

import terrazzo as tz
from apps.conftest import FORMULA, MARKUP, until
from apps.edits import cell_table
from apps.served import (
    choose,
    download,
    heatmap_changes,
    open_tab,
    press,
    ready_for_mouse,
    run_without_end,
    see,
    source,
    upload,
    visible,
    visit,
)
from locations import SHARED, needs_shared

pytestmark = [pytest.mark.browser, pytest.mark.slow]
RUNNING = re.compile(r"^Iteration \d")


def test_run_stop_continue_download_and_reopen(server, new_page, tmp_path):
    tab = visit(new_page(), server)
    assert source(tab, "lattice", "image")
    tab.set_viewport_size({"width": 1920, "height": 1080})
    tab.wait_for_function(
        "() => [...Bokeh.index.all_views()].some((view) => view.frame?.bbox.height > 500)"
    )
    tab.set_viewport_size({"width": 1366, "height": 768})
    open_tab(tab, "Keep")
    see(tab, "its files are here")
    assert not visible(tab.get_by_text("The Python that repeats this run")).count()
    open_tab(tab, "Maps")
    run_without_end(tab)
    heatmap_changes(tab)
    press(tab, "Stop")
    see(tab, "Stopped")
    first = tz.load(download(tab, "result.nc", tmp_path / "first"))
    open_tab(tab, "Maps")
    press(tab, "Continue")
    heatmap_changes(tab)
    press(tab, "Stop")
    see(tab, "Stopped")
    assert tz.load(download(tab, "result.nc", tmp_path)).attrs["iterations"] > first.iterations

    (tmp_path / "notes.nc").write_text("not a result")
    upload(tab, "Open a result", tmp_path / "notes.nc")
    see(tab, "notes.nc is not a Terrazzo result")
    open_tab(tab, "Maps")
    upload(tab, "Open a result", tmp_path / "first/result.nc")
    see(tab, first.attrs["verdict"])
    see(tab, re.compile("^result.nc"))
    saved = pytest.approx(float(first["aoi_probability"].sum()), rel=1e-4)
    until(lambda: pd.Series(source(tab, "aoi probability", "image"), dtype=float).sum() == saved)


def test_odd_names_bad_uploads_and_a_saved_result(server, new_page, simulation, tmp_path):
    # A short fit would have no outline.
    fitted = tz.potts.fit(simulation.cells, lattice=(24, 24), progress=False)
    tz.save(fitted, tmp_path / "odd.nc")
    tab = visit(new_page(), server)
    upload(tab, "Open a result", tmp_path / "odd.nc")
    see(tab, MARKUP)
    see(tab, "Outline: probability above 0.50")
    visible(tab.get_by_role("slider")).last.press("Home")
    see(tab, "Outline: probability above 0.01")
    open_tab(tab, "Interactions")
    see(tab, re.compile(r"^θ .*; R-hat.* enrichment .* times chance"))
    see(tab, "Enrichment need not have θ's sign")
    ready_for_mouse(tab)
    square = visible(tab.locator(".bk-Figure")).first.locator(".bk-CartesianFrame")
    square.hover(position={"x": 30, "y": 20}, force=True)
    tab.locator(".bk-tooltip-content", has_text=f"{MARKUP} | {FORMULA}").wait_for()
    square.click(position={"x": 30, "y": 20}, force=True)
    see(tab, f"{MARKUP} | {FORMULA}, background")

    (tmp_path / "large.csv").write_bytes(b"0" * 6_000_000)
    upload(tab, "Upload a cell table", tmp_path / "large.csv")
    see(tab, "'large.csv' is too large. The limit is 5 MB")
    (tmp_path / "genes.csv").write_text(f"gene,{MARKUP}\na,1\n")
    upload(tab, "Upload a cell table", tmp_path / "genes.csv")
    see(tab, f"'gene', '{MARKUP}'")
    table = pd.read_csv(download(tab, "summary.csv", tmp_path))
    assert set(table["class_a"]) == {MARKUP, f"'{FORMULA}"}
    assert tab.locator("img[src=x]").count() == 0

    with zipfile.ZipFile(download(tab, "figures.zip", tmp_path)) as figures:
        assert "03-area-of-interest.png" in figures.namelist()
        for name in set(figures.namelist()) - {"captions.csv"}:
            picture = Image.open(figures.open(name))
            assert picture.width > 1200
            assert len(picture.getcolors(2**24)) > 100

    shapes = json.loads(download(tab, "aoi.geojson", tmp_path).read_text())
    assert shapes == tz.potts.aoi_geojson(fitted, cut=0.01) != tz.potts.aoi_geojson(fitted)
    report = download(tab, "report.html", tmp_path)
    words = report.read_text("utf-8")
    assert words.count("probability above 0.01") == 3  # among the facts, and under two maps
    assert "probability above 0.50" not in words
    tab.goto(report.as_uri())
    tab.locator("canvas").first.wait_for()
    see(tab, MARKUP)


def test_no_upload_is_lost_soon_after_another(server, new_page, tmp_path):
    tab, path = visit(new_page(), server), tmp_path / "cells.csv"
    entry = visible(tab.locator("label", has_text="Upload a cell table")).locator("input")
    for size in 40, 50:
        cell_table(images="A", size=size).to_csv(path, index=False)
        entry.set_input_files(path)
        # A browser reports no change if an input is given the file that it holds.
        assert entry.input_value() == ""
        see(tab, f"{size} in 3 classes")

    # The first has several chunks, so it is still on its way when the second is chosen.
    tables = cell_table(images="A", size=60).assign(note="-" * 70_000), cell_table(size=70)
    entry.evaluate(
        """(entry, texts) => texts.forEach((text, index) => {
            const chosen = new DataTransfer()
            chosen.items.add(new File([text], `number ${index + 1}.csv`))
            entry.files = chosen.files
            entry.dispatchEvent(new Event("change"))
        })""",
        [table.to_csv(index=False) for table in tables],
    )
    see(tab, "70 in 4 classes")
    see(tab, "number 2.csv")


def test_visitors_are_apart_wait_their_turn_and_leave_no_run(server, new_page):
    first, second = visit(new_page(), server), visit(new_page(), server)
    run_without_end(first)
    see(first, RUNNING)
    choose(second, "Or a shared file", "odd names.csv")
    see(second, MARKUP)
    run_without_end(second)
    see(second, "number 1 in line")
    assert not source(second, "aoi probability", "image")
    assert first.get_by_text(MARKUP).count() == 0
    first.close()
    see(second, RUNNING)
    second.close()

    until(lambda: psutil.Process(server.pid).cpu_percent(interval=1) < 5)


@needs_shared
def test_a_real_lung_image_is_uploaded_and_fitted(server, new_page):
    tab = visit(new_page(), server)
    upload(tab, "Upload a cell table", SHARED / "cells/nlst_lung.txt")
    see(tab, re.compile(r"10,5\d\d in 3 classes"))
    run_without_end(tab)
    heatmap_changes(tab)
    press(tab, "Stop")
    see(tab, "Stopped")
