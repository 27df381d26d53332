"""Classes are merged and dropped alike by every command and page on cells."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from commands import terrazzo, without_reports
from terrazzo.io.content import Upload
from terrazzo.io.results import notes

COMMANDS = {
    "cohort": ["--measures", "shares"],
    "fit": ["--iterations", 20, "--chains", 1],
    "neighbours": [],
    "niches": ["--k", 2],
    "scan": ["--cell-class", "T", "--replicates", 9],
}


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, 500))
    kinds = rng.choice(["CD4", "CD8=hi", "debris", "tumour"], 500)
    pd.DataFrame({"x": x, "y": y, "odd": kinds}).to_csv(tmp_path / "cells.csv", index=False)
    return tmp_path / "cells.csv"


def run(command, file, *rules):
    flags = [word for rule in rules for word in ("--recode", rule)]
    options = *COMMANDS[command], "--class-column", "odd", "--out", file.parent / "out"
    with without_reports():
        return terrazzo(command, file, *options, *flags)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_result_has_the_new_classes_and_says_so(command, file):
    said = run(command, file, "CD4=T", "CD8=hi=T", "debris=")
    result, kinds = tz.load(file.parent / "out/result.nc"), pd.read_csv(file)["odd"]
    for note in ("Class 'CD8=hi' counts as 'T'.", "Class 'debris' is dropped."):
        assert note in notes(result)
        assert said.out.count(note) == 1
    if command == "scan":
        assert result["value"].sum() == kinds.str.startswith("CD").sum()
        assert result["population"].sum() == (kinds != "debris").sum()
    else:
        assert list(result["cell_class"].values) == ["T", "tumour"]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_rules_are_refused_before_any_work(command, file):
    for rules, message in [
        (["CD4"], "--recode takes OLD=NEW"),
        (["CD4=T", "CD4="], "'CD4' in two ways"),
        (["CD3=T"], "No cell has the class 'CD3'"),
    ]:
        assert message in run(command, file, *rules).err
    assert not list(file.parent.glob("out/*"))


def cell_map():
    page = tz.apps.PottsPage()
    return page, page.picker.columns, page.picker.editor


def cohort():
    page = tz.apps.CohortPage()
    return page, page.cells, page.cells.controls["recode"]


def niches():
    page = tz.apps.NichesPage()
    return page, page.data, page.data.controls["recode"]


def hot_spots():
    page = tz.apps.ScanPage(np.eye(5))
    page.inputs.source.value = "Your cells"
    return page, page.inputs.slots["Your cells"], page.inputs.editor


def planned_classes(page):
    """The classes of the cells that a press of Run would hand on."""
    page.wait()
    start = page.plan().start
    cells = start.args[0]
    if not isinstance(cells, pd.DataFrame):
        cells = tz.read_cells(cells, **start.keywords.get("reading", {}))
    return set(tz.recode_classes(cells, start.keywords.get("recode", {}))["cell_class"].dropna())


@pytest.mark.parametrize("opened", [cell_map, cohort, niches, hot_spots])
def test_a_page_merges_drops_undoes_and_takes_another_column(opened, file):
    table = pd.read_csv(file).rename(columns={"odd": "class"})
    table["side"] = np.where(table["x"] < 50, "CD4", "right")
    page, form, editor = opened()
    form.take(Upload("cells.csv", table.to_csv(index=False).encode()))
    page.wait()
    editor.classes.value, editor.new_name.value = ["CD4", "CD8=hi"], "T"
    editor.merge()
    assert planned_classes(page) == {"T", "debris", "tumour"}
    editor.undo()
    assert planned_classes(page) == set(table["class"])
    editor.classes.value = ["CD4"]
    editor.drop()
    assert planned_classes(page) == {"CD8=hi", "debris", "tumour"}
    form.controls["cell_class"].value = "side"  # whose CD4 is another class
    assert planned_classes(page) == {"CD4", "right"}
