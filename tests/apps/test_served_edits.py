"""In a browser, a page runs and gives out what its controls show."""

import re

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import terrazzo as tz
from apps.conftest import label_of
from apps.edits import cell_table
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

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def shows(tab, label, text):
    box = visible(tab.get_by_role("combobox", name=re.compile(rf"^{label}(?! col)"))).first
    expect(box).to_have_text(text, timeout=60_000)


def recode(tab, action, *classes):
    visible(tab.get_by_role("combobox", name=re.compile("^Classes to change"))).click()
    for name in classes:
        visible(tab.locator("li").get_by_text(re.compile(rf"^{name} \("))).click()
    # A chosen item leaves the list and takes the focus with it, so Escape may not close that.
    tab.mouse.click(1300, 20)
    press(tab, action)


def fitted_cells(tab, folder):
    press(tab, "Run")
    see(tab, re.compile("converged", re.IGNORECASE))
    result = tz.load(download(tab, "result.nc", folder))
    open_tab(tab, "Maps")
    return tz.potts.cell_table(result)


def test_refused_edits_and_wrong_files_leave_the_cell_map_as_it_was(server, new_page, tmp_path):
    (table := cell_table()).to_csv(tmp_path / "good.csv", index=False)
    (tmp_path / "genes.csv").write_text("gene,level\na,1\nb,2\n")
    Image.new("RGB", (100, 200), "pink").save(tmp_path / "slide.png")
    tab = visit(new_page(), server)
    press(tab, "Advanced")
    type_in(tab, "Iterations", "20")
    press(tab, "Advanced")
    upload(tab, "Upload a cell table", tmp_path / "good.csv")
    shows(tab, "Image", "A")
    press(tab, "Merge or drop classes")
    recode(tab, "Drop", "CD4", "CD8")
    see(tab, "CD8 is dropped.")
    choose(tab, "Image", "C")
    see(tab, "C cannot be fitted, so A stays. All cells are of one class")
    shows(tab, "Image", "A")
    press(tab, "Columns and units")
    type_in(tab, label_of("pixel_size"), "0,5")
    see(tab, "'0,5'")
    expect(visible(tab.get_by_label(label_of("pixel_size"), exact=True))).to_have_value("")
    cells = fitted_cells(tab, tmp_path)
    assert list(cells["x"]) == list(table.query("image == 'A'")["x"])

    press(tab, "Undo all")
    see(tab, "90 in 4 classes")
    recode(tab, "Merge", "CD4", "CD8")
    see(tab, "CD8 → CD4 + CD8")
    press(tab, "Columns and units")
    expect(visible(tab.get_by_role("combobox", name=re.compile("^Image")))).to_have_count(1)
    choose(tab, "Image", "B")
    press(tab, "Tissue image")
    upload(tab, "Upload an image", tmp_path / "slide.png")
    see(tab, re.compile("^slide.png$"))
    press(tab, "Columns and units")
    type_in(tab, label_of("pixel_size"), "0.5")
    see(tab, "Spacing (µm)")
    upload(tab, "Upload a cell table", tmp_path / "genes.csv")
    see(tab, "Not in use yet: genes.csv")
    see(tab, "How to read good.csv")
    press(tab, "Discard")
    shows(tab, "Image", "B")
    cells = fitted_cells(tab, tmp_path)
    assert list(cells["x"]) == list(table.query("image == 'B'")["x"] / 2)
    assert set(cells["cell_class"]) == {"CD4 + CD8", "stroma", "tumour"}
    assert source(tab, "tissue image", "dw") == [50]


def test_neighbours_do_not_pass_to_the_next_table(server, new_page, tmp_path):
    table = pd.DataFrame({"id": list("abcdef"), "cases": [9, 1, 1, 2, 1, 9], "population": 100})
    table.to_csv(tmp_path / "first.csv", index=False)
    table.assign(x=range(6), y=0).to_csv(tmp_path / "second.csv", index=False)
    (tmp_path / "edges.csv").write_text("from,to\na,f\nb,c\nc,d\nd,e\n")
    tab = visit(new_page(), server, "Hot spots")
    choose(tab, "Data", "Your regions")
    upload(tab, "Upload a table", tmp_path / "first.csv")
    see(tab, "Not in use yet: first.csv")
    upload(tab, "Upload neighbours", tmp_path / "edges.csv")
    see(tab, "With edges.csv")
    upload(tab, "Upload a table", tmp_path / "second.csv")
    see(tab, "edges.csv went with first.csv")
    press(tab, "Run")
    see(tab, "Tested against")
    edges = tz.load(download(tab, "result.nc", tmp_path))["edges"].values.tolist()
    assert sorted(edges) == [[n, n + 1] for n in range(5)]
