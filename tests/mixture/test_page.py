import io
import re

import pandas as pd
import pytest

from apps.served import (  # noqa: F401
    download,
    open_tab,
    press,
    ready_for_mouse,
    see,
    server,
    source,
    type_in,
    upload,
    visit,
)
from terrazzo import mixture
from terrazzo.apps.mixture import MixturePage
from terrazzo.io.content import Upload
from terrazzo.plots.mixture import heatmaps

MARKUP = "<img src=x onerror=alert(1)>$$x$$"


@pytest.fixture
def page():
    page = MixturePage()
    page.settings["iterations"].value = 200
    yield page
    page.close()


def uploaded(path):
    return Upload(path.name, path.read_bytes())


def test_from_files_to_gene_lists(page, files, small, monkeypatch):
    page.data.samples.take(uploaded(files / "samples.csv"))
    page.data.table.take(uploaded(files / "genes.csv"))
    page.wait()
    page.run()
    result = page.wait()
    assert not page.error
    assert mixture.adjusted_rand_index(result["cluster"], small.classes.to_numpy()) == 1
    assert page.groups.value == 6

    page.groups.value = 2
    page.wait()
    assert pd.read_csv(io.BytesIO(page.keep.content("gene_lists.csv"))).count().sum() == 60
    assert b"groups shown, 2 in all" in page.keep.content("report.html")
    monkeypatch.chdir(files)
    names = {}
    exec(page.keep.code, names)
    assert names["labels"].equals(mixture.clusters(result, 2))

    other = MixturePage()
    other.reopen(Upload("result.nc", page.keep.content("result.nc")))
    other.wait()
    assert other.groups.value == 2
    assert not other._model.visible
    assert "Simulated" not in other.data._about.pane.object
    other.run()
    assert "Upload a gene table" in other.error
    other.data.table.take(uploaded(files / "genes.csv"))
    assert other.wait() is None
    assert other._model.visible
    other.close()


def test_a_bad_table_is_explained_and_cannot_be_run(page):
    page.data.table.take(Upload("genes.csv", b"gene,a,b\nx,1,2\nx,2,5\ny,4,1\n"))
    page.wait()
    assert "'x'" in page.error
    assert "“Duplicate ids”" in page.error
    page.run()
    assert page.wait() is None
    page.data.options["duplicates"].value = "mean"
    page.wait()
    assert not page.error
    assert page.data.data.shape == (2, 2, 1)


def test_zooming_fills_in_a_large_heatmap(fitted, monkeypatch):
    monkeypatch.setattr(heatmaps, "MAX_DRAWN", 20)
    drawn = heatmaps.CoClustering().show(fitted, mixture.clusters(fitted))
    images = drawn.plot.select_one({"name": "similarity"})
    assert images.data["image"][0].shape == (20, 20)
    drawn.draw((5.2 / 60, 14.5 / 60), (11.9 / 60, 0))
    assert (images.data["x"], images.data["dw"], images.data["dh"]) == ([5 / 60], [1 / 6], [0.2])
    assert images.data["image"][0].sum() == 100 * (10 * 5 + 2 * 5)  # clusters have ten genes


@pytest.mark.browser
@pytest.mark.slow
def test_in_a_browser(server, new_page, files, tmp_path):  # noqa: F811
    tab = visit(new_page(), server, "Clusters")
    table = tmp_path / "genes.csv"
    table.write_text((files / "genes.csv").read_text().replace("gene07", MARKUP))
    upload(tab, "Upload a gene table", table)
    see(tab, "show no replicates")
    upload(tab, "Upload a sample sheet", files / "samples.csv")
    see(tab, "with 3 replicates")
    press(tab, "Run")
    see(tab, "The 60 genes form 6 clusters")
    assert len(source(tab, "similarity", "image")) == 60 * 60
    assert len(source(tab, "tree", "xs")) == 4 * 59

    type_in(tab, "Find", "onerror")
    see(tab, f"{MARKUP} is in cluster")
    tab.get_by_role("slider").filter(visible=True).press("ArrowLeft")
    see(tab, f"{MARKUP} is in group")

    ready_for_mouse(tab)
    facts = tab.locator(".facts").filter(visible=True).bounding_box()  # the maps are below it
    tab.mouse.move(facts["x"] + 100, facts["y"] + 200)
    see(tab, re.compile(r"^gene\d\d$"))
    tab.mouse.down()
    tab.mouse.move(facts["x"] + 220, facts["y"] + 300, steps=3)
    tab.mouse.up()
    tab.wait_for_function("Bokeh.documents[0].get_model_by_name('similarity').data.dw[0] < 0.6")

    open_tab(tab, "Table")
    see(tab, "Surest genes")
    lists = pd.read_csv(download(tab, "gene_lists.csv", tmp_path))
    assert lists.columns.tolist() == [f"group {number}" for number in range(1, 6)]
    assert MARKUP in lists.to_numpy()

    report = new_page()
    report.goto(download(tab, "report.html", tmp_path).as_uri())
    report.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    assert len(source(report, "expression", "image")) == 60 * 20
