import io
import random
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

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
from terrazzo.apps.widgets.entries import GUESS
from terrazzo.io.content import Upload
from terrazzo.io.expression.read import read_expression
from terrazzo.plots.mixture import co_clustering, heatmaps

MARKUP = "<img src=x onerror=alert(1)>$$x$$"


@pytest.fixture
def page():
    page = MixturePage()
    page.settings.controls["iterations"].value = 200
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
    assert not other.settings.layout.visible
    assert "Simulated" not in other.data._about.pane.object
    other.run()
    assert "Upload a gene table" in other.error
    other.data.table.take(uploaded(files / "genes.csv"))
    assert other.wait() is None
    assert other.settings.layout.visible
    other.close()


def test_a_bad_table_is_explained_and_waits_for_its_form(page):
    before = page.record.value.data
    page.data.table.take(Upload("genes.csv", b"gene,a,b\nx,1,2\nx,2,5\ny,4,1\n"))
    page.wait()
    assert "'x'" in page.error
    assert "“Duplicate ids”" in page.error
    assert page.record.value.data is before
    page.data.slot.controls["duplicates"].value = "mean"
    page.wait()
    assert not page.error
    assert page.record.value.data.shape == (2, 2, 1)


def test_a_refused_edit_changes_nothing(page, files):
    page.data.table.take(uploaded(files / "genes.csv"))
    page.data.samples.take(uploaded(files / "samples.csv"))
    page.wait()
    page.data.slot.controls["top"].value = 30
    page.run()
    result, before = page.wait(), page.record.value
    page.data.slot.controls["top"].value = "0,5"
    page.data.table.take(Upload("photo.png", b"\x89PNG\0\0"))
    assert page.wait() is result
    assert page.error
    assert page.record.value is before
    assert page.data.slot.controls["top"].value == result.sizes["gene"] == 30


def counts_text(genes, seed):
    values = np.random.default_rng(seed).poisson(300, (genes, 6))
    return pd.DataFrame(values, columns=SAMPLES).rename("g{}".format).to_csv().encode()


SAMPLES = ["a_1", "a_2", "b_1", "b_2", "c_1", "c_2"]
TABLES = {
    "one.csv": counts_text(12, 1),
    "two.csv": counts_text(15, 2),
    "twice.csv": counts_text(12, 3) + b"g0,1,2,3,4,5,600\n",
    "photo.png": b"\x89PNG\0\0",
}
SHEETS = {
    "sheet.csv": b"sample,group\na_1,x\na_2,x\nb_1,x\nb_2,y\nc_1,y\nc_2,y\n",
    "timed.csv": b"sample,group,time\na_1,x,0\na_2,x,0\nb_1,x,1\nb_2,y,0\nc_1,y,1\nc_2,y,1\n",
    "short.csv": b"sample,group\na_1,x\nb_1,y\n",
}
CHOICES = {
    "top": [None, 5, 8, 1, "0,5"],
    "scale": [GUESS, True, False],
    "counts": [GUESS, False],
    "condition": ["", "group", "group, time", "nothing"],
    "ignore": ["", "a_1", "z_9"],
    "duplicates": ["refuse", "sum"],
    "allow_unmatched": [True, False],
}


@pytest.mark.parametrize("seed", range(3))
def test_run_is_what_the_controls_show_after_any_edits(page, seed):
    rng, slot, seen = random.Random(seed), page.data.slot, set()
    page.data.table.take(Upload("one.csv", TABLES["one.csv"]))
    page.wait()
    for _ in range(20):
        for _ in range(rng.choice([1, 1, 3])):  # some come before the last is done
            if (act := rng.choice(["table", "sheet", "discard", *CHOICES])) == "table":
                page.data.table.take(Upload(*rng.choice(list(TABLES.items()))))
            elif act == "sheet":
                page.data.samples.take(Upload(*rng.choice(list(SHEETS.items()))))
            elif act == "discard":
                slot.discard()
            else:
                slot.controls[act].value = rng.choice(CHOICES[act])
        page.wait()

        shown = {field.name: field for field in slot.used_entries}
        options = {name: shown[name].widget.value for name in CHOICES}
        options = {name: None if value == GUESS else value for name, value in options.items()}
        for name in ("condition", "ignore"):
            options[name] = options[name].replace(",", " ").split()
        table = next(name for name in TABLES if name in page.data._about.pane.object)
        named = shown["samples"]._name.pane.object
        sheet = next((Upload(*item) for item in SHEETS.items() if item[0] in named), None)
        expected = read_expression(Upload(table, TABLES[table]), samples=sheet, **options)
        plan = page.plan()
        xr.testing.assert_identical(plan.start.args[0], expected)
        assert table in plan.inputs
        seen.add(plan.inputs)
    assert len(seen) > 3


def test_zooming_fills_in_a_large_heatmap(fitted, monkeypatch):
    monkeypatch.setattr(heatmaps, "MAX_DRAWN", 20)
    drawn = heatmaps.CoClustering().show(fitted, mixture.clusters(fitted))
    images = drawn.plot.select_one({"name": "similarity"})
    assert images.data["image"][0].shape == (20, 20)
    drawn.draw((5.2 / 60, 14.5 / 60), (11.9 / 60, 0))
    assert (images.data["x"], images.data["dw"], images.data["dh"]) == ([5 / 60], [1 / 6], [0.2])
    assert images.data["image"][0].sum() == 100 * (10 * 5 + 2 * 5)  # clusters have ten genes


def test_choices_outlast_edits_that_do_not_touch_them(page, files):
    page.data.samples.take(uploaded(files / "samples.csv"))
    page.data.table.take(uploaded(files / "genes.csv"))
    page.wait()
    page.run()
    genes = page.wait()["gene"].values
    page.gene_sets.take(Upload("sets.gmt", "\t".join(["first", "", *genes[:30]]).encode()))
    result = page.wait()
    page.data.slot.controls["duplicates"].value = "mean"  # there are none
    assert page.wait() is result

    page.data.slot.controls["top"].value = 50
    assert page.wait() is None
    page.run()
    result = page.wait()
    assert list(result["gene_set"]) == ["first"]
    page.search.value = gone = min(set(genes) - set(result["gene"].values))
    assert f"{gone} was left out, among the rows outside the 50 most" in page.found.line.pane.object

    page.linkage.value = "complete"
    drawn = page.keep._report().sections
    tree = next(one for one in drawn if one.title == "Which belong together").figures[0]
    heights = (
        np.concatenate(plot.select_one({"name": "tree"}).data["ys"])
        for plot in (tree, co_clustering(result, linkage="complete"))
    )
    np.testing.assert_array_equal(*heights)
    assert b"complete linkage" in page.keep.content("report.html")

    names = "summary.csv", "clusters.csv", "gene_lists.csv", "gene_sets.csv"
    tables = {name: page.keep.content(name) for name in names}
    page.reopen(Upload("fit.nc", page.keep.content("result.nc")))
    page.wait()
    assert "result = tz.load('fit.nc')" in page.keep.code
    assert "sets.gmt" not in page.keep.code  # the file holds them
    assert f"{gone} was left out" in page.found.line.pane.object
    assert {name: page.keep.content(name) for name in names} == tables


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
    (tmp_path / "twice.csv").write_text("gene,a,b\nx,1,2\nx,2,5\ny,4,1\n")
    upload(tab, "Upload a gene table", tmp_path / "twice.csv")
    see(tab, re.compile("^Duplicate ids$"))  # the control that settles it
    press(tab, "Discard")
    see(tab, "How to read the files")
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
