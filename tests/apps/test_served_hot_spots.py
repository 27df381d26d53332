"""In a browser, the Hot spots page keeps what an edit does not touch, and its files say so."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import tifffile
from playwright.sync_api import expect

from apps.conftest import label_of, until
from apps.served import (
    choose,
    download,
    open_tab,
    press,
    see,
    source,
    type_in,
    upload,
    visible,
    visit,
)
from scan.test_labels import CORNER, far_tissue, in_spot

pytestmark = [pytest.mark.browser, pytest.mark.slow]

_KEY = """(words) => Bokeh.documents.flatMap((document) => document.roots())
    .flatMap((root) => [...root.references()])
    .some((model) => model.type == "LegendItem" && model.label.value == words)"""


def test_cells_and_then_slices(server, new_page, tmp_path):
    tab = visit(new_page(), server, "Hot spots")
    a_class_outlives_a_pixel_size_and_its_files_lie_on_the_image(tab, tmp_path)
    open_tab(tab, "Map")
    one_slices_result_stays_as_the_slider_moves(tab, tmp_path)


def a_class_outlives_a_pixel_size_and_its_files_lie_on_the_image(tab, tmp_path):
    (cells := far_tissue()).to_csv(tmp_path / "cells.csv", index=False)
    choose(tab, "Data", "Your cells")
    upload(tab, "Upload cells", tmp_path / "cells.csv")
    see(tab, re.compile("^cells.csv$"))
    choose(tab, "Class", "T: CD8")
    type_in(tab, "Spacing", "40")
    press(tab, "Columns and units")
    type_in(tab, label_of("pixel_size"), "0.5")
    see(tab, "“Spacing” is now 20")
    chosen = visible(tab.get_by_role("combobox", name=re.compile("^Class(?! col|es)")))
    expect(chosen).to_have_text("T: CD8", timeout=60_000)
    press(tab, "Run")
    see(tab, "Tested against")
    see(tab, "T: CD8 cells observed")

    names = "summary.csv", "clusters.geojson", "labels.tif"
    files = {name: download(tab, name, tmp_path).read_bytes() for name in names}
    see(tab, "cell_class='T: CD8'")
    assert set(pd.read_csv(io.BytesIO(files["summary.csv"]))["cell_class"]) == {"T: CD8"}
    first = json.loads(files["clusters.geojson"])["features"][0]["properties"]
    assert first["classification"]["name"] == "T; CD8 hot spot"
    labels = tifffile.imread(io.BytesIO(files["labels.tif"]))
    assert labels.shape == (CORNER[1] + 400, CORNER[0] + 480)
    np.testing.assert_array_equal(labels[cells["y"], cells["x"]] == 1, in_spot(cells))


def one_slices_result_stays_as_the_slider_moves(tab, tmp_path):
    stack = np.random.default_rng(0).poisson(10, (3, 12, 12))
    stack[1, 3:7, 3:7] += 30
    np.save(tmp_path / "stack.npy", stack)
    choose(tab, "Data", "Your image")
    upload(tab, "Upload an image", tmp_path / "stack.npy")
    see(tab, re.compile("^stack.npy$"))
    press(tab, "Run")
    see(tab, "The most likely cluster has 16 pixels")
    see(tab, "Tested against 999 replicates")
    slider = visible(tab.locator(".MuiSlider-root input")).nth(4)

    for key, plane in ("ArrowRight", 2), ("ArrowLeft", 1):
        slider.press(key)
        shows(tab, stack[plane], outlined=plane == 1)
        see(tab, "The most likely cluster has 16 pixels")

    visible(tab.get_by_label("Rank lung nodule candidates")).check()
    see(tab, "Nodules, in mm")
    tab.wait_for_function(_KEY, arg="first three", polling=200)
    assert not tab.evaluate(_KEY, "p ≤ 0.05")


def shows(tab, plane, *, outlined):
    until(lambda: source(tab, "scan image", "image") == plane.ravel().tolist())
    until(lambda: bool(source(tab, "scan outlines", "xs")) == outlined)
