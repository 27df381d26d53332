import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from apps.conftest import as_upload, until
from apps.served import (  # noqa: F401
    download,
    press,
    ready_for_mouse,
    see,
    server,
    source,
    type_in,
    upload,
    visit,
)
from niches.bands import CLASSES, FORMULA, MARKUP, bands, fitted
from terrazzo.apps.niches import NichesPage
from terrazzo.io.content import Upload
from terrazzo.niches.job import NichesJob


@pytest.fixture
def page():
    page = NichesPage(bands(size=600))
    page.settings.controls["k"].value = 3
    yield page
    page.close()


def table(page, name):
    return pd.read_csv(io.BytesIO(page.keep.content(name)))


def rename(page, old, new):
    page.explore.niche.value, page.explore.new_name.value = old, new
    page.explore.rename()
    return page.wait()


def test_the_offered_python_repeats_a_run_with_all_its_edits(page, tmp_path, monkeypatch):
    cells = bands(size=600).assign(cell_id=lambda own: [f"c{n}" for n in own.index])
    cells.loc[::20, "cell_class"] = "debris"
    page.data.take(as_upload(cells))
    page.wait()
    editor = page.data.controls["recode"]
    editor.classes.value = ["debris"]
    editor.drop()
    page.run()
    assert set(page.wait()["cell_class"].values) == set(CLASSES)
    page.explore.level.value = 2
    rename(page, page.wait()["niche"].values[0], "tumour")
    page.explore.margin.value = ["tumour"]
    page.wait()
    assert not page.error

    shown = table(page, "cell_niches.csv")
    assert shown["cell_id"].equals(cells["cell_id"])
    assert shown["niche"].nunique() == 2
    with zipfile.ZipFile(io.BytesIO(page.keep.content("niches.geojson.zip"))) as archive:
        features = json.loads(archive.read("b.geojson"))["features"]
    assert features[0]["properties"]["name"] == "tumour"
    monkeypatch.chdir(tmp_path)
    cells.to_csv("cells.csv", index=False)
    exec(page.keep.code, names := {})
    assert ((names["labels"]["niche"] == "tumour") == (shown["niche"] == "tumour")).all()
    np.testing.assert_allclose(names["labels"]["edge_distance"], shown["edge_distance"], atol=0.01)


def test_an_edit_keeps_the_niches_and_lengths_that_it_does_not_touch(page):
    cells = bands(size=600).assign(tag=lambda own: [f"c{n}" for n in own.index], case="one")
    page.data.take(as_upload(cells))
    page.run()
    rename(page, page.wait()["niche"].values[0], "tumour")
    page.data.controls["cell_id"].value = "tag"
    assert "tumour" in page.wait()["niche"]
    assert table(page, "cell_niches.csv")["cell_id"].equals(cells["tag"])
    assert "reading={'cell_id': 'tag'}" in page.keep.code

    page.settings.controls["spacing"].value = 5
    page.data.controls["image"].value = "case"
    assert page.wait() is None
    assert (page.error, page.settings.controls["spacing"].value) == ("", 5)


def test_a_run_is_drawn_as_it_goes_and_continues_after_stop(page, monkeypatch):
    step, unbroken = NichesJob.step, tz.niches.fit(bands(size=600), k=3, progress=False)
    first = []

    def held(job):
        first[:] = first or [step(job)]
        return first[0]

    with monkeypatch.context() as patch:
        patch.setattr(NichesJob, "step", held)
        page.run()
        until(lambda: page.result is not None, page)
        assert page.result.attrs["status"] == "running"
        assert len(page.views.live.source.data["image"]) == 2
        page.runner.stop()
        assert page.wait().attrs["status"] == "stopped"
    assert len(table(page, "cell_niches.csv")) == 1200
    page.runner.resume()
    assert page.wait()["cell_niche"].equals(unbroken["cell_niche"])


def test_a_saved_result_is_explored_and_refused_edits_keep_it(page, tmp_path):
    tz.save(fitted(), tmp_path / "result.nc")
    page.reopen(Upload("result.nc", (tmp_path / "result.nc").read_bytes()))
    found = page.wait()
    assert page.explore.level.value == 3
    assert rename(page, "stroma", FORMULA) is found
    assert "a name of its own" in page.error
    page.run()
    assert "upload cells" in page.error
    page.data.take(as_upload(bands().assign(cell_class="stroma")))
    assert page.wait() is found
    assert "class" in page.error

    page.explore.margin.value = list(CLASSES)
    page.explore.level.value = 2
    assert page.wait().sizes["niche"] == 2
    assert "choose the edge anew" in page.remarks[0]
    page.data.example.value = "A cervix biopsy"
    assert page.wait() is None
    assert not page.explore.layout.visible


_PALETTE = """() => [...Bokeh.index.all_views()].findLast(
    (view) => view.model.type == "GlyphRenderer" && view.model.data_source.name == "gallery"
        && view.model.glyph.color_mapper && view.parent.el.checkVisibility()
).model.glyph.color_mapper.palette"""
_FIRST_ROW = """() => {
    const view = [...Bokeh.index.all_views()].findLast((view) => view.model.type == "Figure"
        && view.model.renderers.some((one) => one.data_source.name == "composition"))
    view.el.scrollIntoView()
    const {left, top} = view.el.getBoundingClientRect()
    return [left + view.frame.x_scale.compute(0), top + view.frame.y_scale.compute(0)]
}"""


@pytest.mark.browser
@pytest.mark.slow
def test_in_a_browser(server, new_page, tmp_path):  # noqa: F811
    colours = fitted()["niche_colour"].size  # this compiles for the server too
    bands().to_csv(tmp_path / "cells.csv", index=False)
    tab = visit(new_page(), server, "Niches")
    see(tab, "neoplastic")
    upload(tab, "Upload a cell table", tmp_path / "cells.csv")
    see(tab, "In use: cells.csv")
    type_in(tab, "Niches", "3")
    press(tab, "Run")
    see(tab, "The 2 images hold 3 niches")
    see(tab, MARKUP)

    ready_for_mouse(tab)
    before = tab.evaluate(_PALETTE)
    assert len(set(before)) == colours
    tab.mouse.click(*tab.evaluate(_FIRST_ROW))
    tab.wait_for_function(f"new Set(({_PALETTE})()).size == 2")
    assert tab.evaluate(_PALETTE)[0] == before[0]

    tab.get_by_role("slider").filter(visible=True).press("ArrowLeft")
    see(tab, "3 are merged into 2")
    type_in(tab, "Its new name", "tumour")
    press(tab, "Rename")
    see(tab, "“tumour”")
    assert pd.read_csv(download(tab, "niches.csv", tmp_path))["niche"][0] == "tumour"
