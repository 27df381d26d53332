import numpy as np
import pandas as pd
import pytest
from bokeh.embed import json_item

import terrazzo as tz
from apps.served import ready_for_mouse
from potts.helpers import quick_fit, shuffled
from terrazzo.plots.maps import outline
from terrazzo.plots.page import numeric_columns
from terrazzo.plots.reports import report_html

HOSTILE = {
    "immune": "<img src=x onerror=alert(1)>",
    "stroma": "</script><script>alert(2)</script>",
    "tumour": "$$x^2$$",
}


@pytest.mark.parametrize("name", ["hidden_classes", "aoi", "theta", "traces", "densities"])
def test_each_plot_draws_data(result, name):
    assert "ColumnDataSource" in str(json_item(getattr(tz.plots, name)(result)))


def test_maps_are_the_right_way_up(cells):
    assert tz.plots.cells(cells).y_range.flipped
    cells.attrs = {"y_down": False, "unit": "µm"}
    plot = tz.plots.cells(cells)
    assert not plot.y_range.flipped
    assert plot.xaxis.axis_label.text == "x (µm)"


def test_the_outline_surrounds_a_pixel():
    mask = np.array([[False, False, False], [False, False, True]])
    lines = outline(mask, np.array([0.0, 2.0]), np.array([10.0, 11.0, 12.0]))
    found = set(zip(*(lines[key] for key in ("x0", "y0", "x1", "y1")), strict=True))
    assert found == {(11.5, 1, 12.5, 1), (11.5, 3, 12.5, 3), (11.5, 1, 11.5, 3), (12.5, 1, 12.5, 3)}


def test_reports_of_unusual_runs(cells):
    assert "no spatial structure" in report_html(quick_fit(shuffled(cells)))
    assert "Not converged" in report_html(quick_fit(cells, iterations=1, chains=1))
    whole = report_html(quick_fit(cells, regions=1, model="published"))
    assert "whole image" in whole
    assert "Enrichment within" in whole


def test_the_report_says_what_the_reader_assumed(cells):
    result = quick_fit(tz.read_cells(cells.replace("stroma", "NA")))
    assert "is kept as a class" in report_html(result)


def test_only_numbers_align_right_and_a_list_of_ids_is_judged_at_once():
    texts = "−1.20 to +0.30", "< 0.001", "1,200", "", "1e-05", ", ".join(["36007"] * 40) + ", …"
    assert numeric_columns(pd.DataFrame([texts])) == [True] * 5 + [False]


def test_a_report_from_the_workbench_links_no_script(result):
    assert tz.apps.PottsPage  # Panel registers scripts with Bokeh as it loads
    assert "<script src=" not in report_html(result)


@pytest.mark.browser
def test_the_report_draws_offline_and_names_stay_text(cells, new_page, tmp_path):
    result = quick_fit(cells.replace(HOSTILE), iterations=600)
    tz.report(result, tmp_path / "report.html")
    page = new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_function("Bokeh.documents.length && Bokeh.documents[0].is_idle")
    assert "An area of interest" in page.inner_text(".findings")
    assert page.locator(".bk-Figure").count() == page.locator(".figures > div").count() >= 7
    for name in HOSTILE.values():
        assert name in page.inner_text("table")

    ready_for_mouse(page)
    hidden_classes = page.locator(".bk-Figure").nth(1)
    hidden_classes.hover()
    tooltip = page.locator(".bk-tooltip-row-value").first.inner_text()
    assert tooltip in HOSTILE.values()
    assert page.locator("img").count() == 0
