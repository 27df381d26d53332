"""What a result's report says and draws."""

from functools import cache

import numpy as np
import pytest
from bokeh.models import LinearColorMapper

import terrazzo as tz
from niches.bands import CLASSES, CORNERS, EDGES, MARKUP, WIDTH, bands, fitted
from terrazzo.plots.niches.sheet import lay_out
from terrazzo.plots.reports import report_page


@cache
def shuffled():
    cells = bands({"only": (0, 0)})
    classes = np.random.default_rng(0).permutation(cells["cell_class"])
    return tz.niches.fit(cells.assign(cell_class=classes), progress=False)


def test_the_report_keeps_names_as_text(tmp_path):
    tz.report(fitted(), tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "The 2 images hold 3 niches" in html
    assert "&lt;img src=x" in html
    assert MARKUP not in html


def test_no_niches_is_an_answer_with_its_evidence():
    page = report_page(shuffled())
    assert page.findings[0].startswith("There are no niches")
    assert page.sections[0].title == "How many niches"
    gains = page.sections[0].figures[0].renderers[0].data_source.data["gain"]
    assert len(gains) > 1
    assert max(gains) < 0.02


def test_doubts_are_named():
    found = fitted()
    first, second, _ = found["niche"].values
    doubted = found.assign(
        niche_stability=("niche", [0.4, 0.9, 1.0]),
        niche_flag=("niche", ["", "Mostly one patient: 91% lies in P7", ""]),
    )
    words = " ".join(tz.niches.describe(doubted))
    assert f"2 of 3 niches hold across starts. “{first}” does not" in words
    assert f"“{second}” is mostly one patient: 91% lies in P7." in words


@pytest.mark.parametrize("y_down", [1, 0])
def test_the_gallery_draws_each_image_the_right_way_up(y_down):
    found = fitted()
    sheet = lay_out(found.assign_attrs(y_down=y_down), width=800, height=400)
    assert sorted(sheet.tiles["name"]) == sorted(CORNERS)
    for pixels in sheet.tiles["image"]:
        x = (np.arange(pixels.shape[1]) + 0.5) / pixels.shape[1] * WIDTH
        names = found["niche"].values[pixels]
        assert (names == np.array(CLASSES)[np.digitize(x, EDGES)])[pixels >= 0].mean() > 0.9

    # Bokeh draws an image's first row at the bottom.
    first_rows = found["row"] < found["row"].min() + 4
    marked = found.assign(niche_probability=found["niche_probability"].where(~first_rows, 1.0))
    pixels = lay_out(marked.assign_attrs(y_down=y_down), width=800, height=400).tiles["image"][0]
    assert set(pixels[-1 if y_down else 0]) <= {-1, 0}
    assert {1, 2} <= set(pixels[0 if y_down else -1])


def test_a_niche_has_one_colour_in_every_figure():
    found, plots = fitted(), tz.plots.niches
    colours = list(found["niche_colour"].values)
    for figure in plots.gallery(found), plots.shares(found):
        assert [list(one.palette) for one in figure.select(LinearColorMapper)] == [colours]
    assert plots.heatmap(found).select_one({"name": "niches"}).data["colour"] == colours
    assert tz.niches.overview(found)["colour"].tolist() == colours
