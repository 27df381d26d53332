"""What the served Cell map says of a run, and keeps of it, as a visitor goes back and forth."""

import re

import numpy as np
import pandas as pd
import psutil
import pytest

import terrazzo as tz
from apps.served import (
    choose,
    download,
    open_tab,
    press,
    run_without_end,
    see,
    serving,
    type_in,
    upload,
    visible,
    visit,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]
RUNNING = re.compile(r"^Iteration \d")


@pytest.fixture
def two_images(simulation, tmp_path):
    """Image "left" has 3 unclassified cells, and "right" has 7."""
    parts = []
    for image, blank in ("left", 3), ("right", 7):
        part = simulation.cells.assign(image=image)
        part.loc[part.index[:blank], "cell_class"] = None
        parts.append(part.assign(cell_id=[f"{n:05}{image[0]}" for n in range(len(part))]))
    pd.concat(parts).to_csv(tmp_path / "slide 1.csv", index=False)
    return tmp_path / "slide 1.csv"


def offered_python(tab):
    open_tab(tab, "Keep")
    return visible(tab.locator("pre")).inner_text()


def test_one_image_of_a_file_keeps_its_name_counts_and_ids(
    server, new_page, simulation, two_images, tmp_path, monkeypatch, capsys
):
    tab, count = visit(new_page(), server), len(simulation.cells)
    upload(tab, "Upload a cell table", two_images)
    see(tab, "left out: 3 unclassified")
    choose(tab, "Image", "right")
    see(tab, "left out: 7 unclassified")
    press(tab, "Run")
    see(tab, "Converged after")
    report = download(tab, "report.html", tmp_path / "page").read_text("utf-8")
    assert "The image right had" in report
    assert re.search(r">Image</\w+>\s*(<\w+>)?right<", report)
    assert f"7 of {count:,} cells are unclassified" in report
    assert f"{2 * count:,}" not in report

    monkeypatch.chdir(tmp_path)
    code, saved = offered_python(tab), download(tab, "result.nc", tmp_path).rename("it's mine.nc")
    theta = tz.potts.summary(tz.load(saved)).query("estimable").iloc[0]
    with pd.option_context("display.width", 80, "display.max_columns", 0):
        monkeypatch.setenv("COLUMNS", "80")
        for _ in range(2):
            exec(code, {})
            numbers = " +".join(f"{theta[name]:.2f}" for name in ("mean", "low", "high"))
            assert re.search(numbers, capsys.readouterr().out)

    upload(tab, "Open a result", saved)
    see(tab, """tz.load("it's mine.nc")""")
    cells = pd.read_csv(download(tab, "cell_aoi.csv", tmp_path))
    assert list(cells["cell_id"]) == [f"{n:05}r" for n in range(count)]
    open_tab(tab, "Compare")
    see(tab, re.compile(r"^Run 2: .*, it's mine\.nc$"))


def test_the_other_model_and_the_way_back_to_a_stopped_run(server, new_page, two_images, tmp_path):
    tab = visit(new_page(), server)
    upload(tab, "Upload a cell table", two_images)
    see(tab, "left out: 3 unclassified")
    images = visible(tab.get_by_role("combobox", name=re.compile("^Image(?! column)")))
    images.wait_for()
    run_without_end(tab)
    see(tab, RUNNING)
    press(tab, "Stop")
    see(tab, "Stopped")
    stopped = tz.load(download(tab, "result.nc", tmp_path))

    choose(tab, "Model", "Published (Li et al. 2019)")
    see(tab, "Press Run")
    press(tab, "Advanced")
    type_in(tab, "Iterations", "30")
    open_tab(tab, "Compare")
    press(tab, "Run the other model")
    see(tab, re.compile("^Run 2: published"))

    choose(tab, "Cells", "Cervix biopsy")
    images.wait_for(state="hidden")
    spacing = f"{stopped.attrs['spacing_x']:.3g}"
    choose(tab, "Back to a run", f"Run 1: default, spacing {spacing}, slide 1.csv, left")
    see(tab, stopped.attrs["verdict"])
    images.filter(has_text="left").wait_for()
    visible(tab.get_by_role("button", name=re.compile("^Columns"))).wait_for()
    press(tab, "Continue")
    see(tab, RUNNING)
    press(tab, "Stop")
    see(tab, re.compile("^Stopped"))
    continued = tz.load(download(tab, "result.nc", tmp_path))
    assert continued.attrs["iterations"] > stopped.attrs["iterations"]
    assert continued.attrs["input_hash"] == stopped.attrs["input_hash"]


def test_tissue_with_no_area_or_no_structure_says_so(server, new_page, tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 24, (2, 2300))
    stripes = pd.DataFrame({"x": x, "y": y, "cell_class": np.where(x // 6 % 2, "a", "b")})
    shuffled = stripes.assign(cell_class=rng.permutation(stripes["cell_class"]))
    tab = visit(new_page(), server)
    for cells, look, reason in (
        (stripes, "good", "No area of interest was found"),
        (shuffled, "doubt", "no spatial structure at this spacing, so there is no area"),
    ):
        result = tz.potts.fit(cells, lattice=(24, 24), progress=False)
        tz.save(result, tmp_path / f"{look}.nc")
        upload(tab, "Open a result", tmp_path / f"{look}.nc")
        visible(tab.locator(f".{look}", has_text=result.attrs["verdict"])).wait_for()
        open_tab(tab, "Keep")
        see(tab, reason)
        press(tab, "aoi.geojson")
        visible(tab.get_by_role("alert").filter(has_text=reason)).wait_for()
    assert result.attrs["verdict"].startswith("No θ is estimable")


def test_a_page_says_when_its_server_has_ended(new_page, fitted):
    with serving() as own:
        tab = visit(new_page(), own)
        run_without_end(tab)
        see(tab, RUNNING)
        assert not tab.get_by_text("The connection to the server is lost").count()
        psutil.Process(own.pid).kill()
        see(tab, "The connection to the server is lost")
        assert not visible(tab.get_by_text(RUNNING)).count()
        assert not visible(tab.get_by_role("button", name="Stop")).count()
