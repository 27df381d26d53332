"""In a browser, the Cohort page draws and gives out what was chosen, and keeps what still holds."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import terrazzo as tz
from apps.conftest import label_of
from apps.served import (
    choose,
    download,
    open_tab,
    press,
    ready_for_mouse,
    see,
    source,
    type_in,
    upload,
    visible,
    visit,
)
from cohort.made_up import SAVED
from terrazzo import cohort

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PAIR = {"pair": ("lymphocyte", "stroma"), "region": "background"}  # it leads in no region
_TILES = """[...Bokeh.index.all_views()].find((view) => view.model.name == "images"
    && view.model.glyph.type == "Rect"
    && view.parent.el.checkVisibility({visibilityProperty: true}))"""


@pytest.fixture(scope="module")
def study():
    """Three classes, with θ in three regions, groups and survival."""
    return tz.load(SAVED)


def control(tab, label):
    return visible(tab.get_by_role("combobox", name=re.compile(f"^{label}")))


def draws_patients(tab, values):
    """Wait until these are the patients' points, which have half precision."""
    tab.wait_for_function(
        """(values) => window.Bokeh?.documents[0]?.roots().flatMap((root) => [...root.references()])
            .findLast((model) => model.name == "patients")?.data.value
            .every((value, at) => !(Math.abs(value - values[at]) > 0.002))""",
        arg=list(values),
    )


def draws_curves(tab, curves):
    times = source(tab, "halves", "time")
    for half, name in ("lower", "lower θ"), ("upper", "higher θ"):
        own = curves[curves["group"] == name]
        drawn = pd.Series(source(tab, "halves", half), times)[own["time"]]
        np.testing.assert_allclose(drawn, own["survival"], atol=0.001)


def click_tile(tab, study, image):
    ready_for_mouse(tab)
    tab.mouse.click(
        *tab.evaluate(
            f"""(image) => {{
                const {{parent}} = {_TILES}
                parent.el.scrollIntoView({{block: "center"}})
                const box = parent.el.getBoundingClientRect(), {{x_scale, y_scale}} = parent.frame
                return [box.left + x_scale.compute(image), box.top + y_scale.compute(0)]
            }}""",
            image,
        )
    )
    tab.wait_for_function(
        "x => Bokeh.documents[0].get_model_by_name('shown image').data.x[0] == x",
        arg=float(study.map_x[image] - study.map_step[image] / 2),
    )


def another_region_changes_the_leading_pair_s_plots(tab, background):
    leading = source(tab, "patients", "value")
    choose(tab, "θ in the", "background")
    see(tab, re.compile("^Median .* patients"))  # that region is not tested
    expect(control(tab, "Classes")).to_have_text("The leading pair")
    headline = visible(tab.locator(".bk-Div").get_by_text(re.compile(r"^\w+ \| \w+$")))
    draws_patients(tab, background[headline.inner_text().replace(" ", "")])
    assert source(tab, "patients", "value") != leading


def tables_hold_the_plotted_numbers(tab, study, folder):
    curves = pd.read_csv(download(tab, "pair_curves.csv", folder))
    expected = cohort.kaplan_meier(cohort.halves(study, **PAIR))
    np.testing.assert_allclose(curves["survival"], expected["survival"])
    draws_curves(tab, curves)
    draws_patients(tab, pd.read_csv(download(tab, "pair_patients.csv", folder))["value"])


def figures_and_python_have_the_pair(tab, folder, monkeypatch):
    choose(tab, "The report's figures", "SVG")
    with zipfile.ZipFile(download(tab, "figures.zip", folder)) as figures:
        (name,) = (name for name in figures.namelist() if "split-at-the-median" in name)
        assert "lymphocyte | stroma" in figures.read(name).decode()
        assert figures.namelist()[0] == "01-theta-background.svg"
    asked = []
    monkeypatch.chdir(SAVED.parent)
    monkeypatch.setattr(tz, "report", lambda study, path, show, overwrite: asked.append(show))
    exec(visible(tab.locator("pre")).inner_text(), {})
    assert asked[0].items() >= PAIR.items()


def groups_of_patients_are_given_out_and_saved(tab, folder):
    open_tab(tab, "Patient groups")
    press(tab, "Group the patients")
    see(tab, "The groups shown, 2 in all")
    groups = pd.read_csv(download(tab, "patient_groups.csv", folder))
    curves = pd.read_csv(download(tab, "patient_curves.csv", folder))
    np.testing.assert_allclose(curves["survival"], cohort.kaplan_meier(groups)["survival"])
    saved = download(tab, "result.nc", folder)
    assert list(tz.load(saved)["patient_group"]) == list(groups["group"])


def an_image_can_be_clicked_again(tab, study):
    first, second = ("lymphocyte | stroma", 5), ("stroma | tumour", 9)
    for pair, image in first, second, first:
        tab.locator(".bk-tab", has_text=pair).click()
        click_tile(tab, study, image)


def test_plots_and_files_follow_the_choices(server, new_page, study, tmp_path, monkeypatch):
    tab = visit(new_page(), server, "Cohort")
    upload(tab, "Open a result", SAVED)
    see(tab, "stroma and tumour goes with longer survival")
    background = cohort.features(study, "theta", region="background")
    another_region_changes_the_leading_pair_s_plots(tab, background)
    choose(tab, "Classes", "lymphocyte | stroma")
    draws_patients(tab, background["lymphocyte|stroma"])
    tables_hold_the_plotted_numbers(tab, study, tmp_path)
    figures_and_python_have_the_pair(tab, tmp_path, monkeypatch)
    report = download(tab, "report.html", tmp_path)
    groups_of_patients_are_given_out_and_saved(tab, tmp_path)

    tab.goto(report.as_uri())
    draws_patients(tab, background["lymphocyte|stroma"])
    draws_curves(tab, pd.read_csv(tmp_path / "pair_curves.csv"))
    an_image_can_be_clicked_again(tab, study)


def test_an_edit_clears_only_what_depends_on_it(server, new_page, tmp_path):
    cells, patients = cohort.simulate(patients=12, images=1, lattice=(10, 10))
    cells.to_csv(tmp_path / "cells.csv", index=False)
    patients.drop(columns="sex").to_csv(tmp_path / "clinic.csv", index=False)
    patients.to_csv(tmp_path / "fuller.csv", index=False)
    tab = visit(new_page(), server, "Cohort")
    upload(tab, "Upload a table of many images", tmp_path / "cells.csv")
    see(tab, "12 of 12 can be measured")
    upload(tab, "Upload a table of patients", tmp_path / "clinic.csv")
    see(tab, "In use: clinic.csv")
    choose(tab, "Adjust for", "age")
    tab.mouse.click(1300, 20)  # to close that list
    type_in(tab, "Radius", "2")
    for measure in "Niches", "θ, which is the slowest":
        visible(tab.get_by_role("checkbox", name=measure)).uncheck()
    press(tab, "Run")
    see(tab, adjusted := "The tests are adjusted for age.")

    for column, message in ("patient", "holds the patients' ids"), ("died", "both “Event” and"):
        choose(tab, "Groups to compare", column)
        see(tab, message)
        expect(control(tab, "Groups to compare")).to_have_text("(none)", timeout=60_000)
        see(tab, adjusted)

    upload(tab, "Upload a table of patients", tmp_path / "fuller.csv")
    see(tab, "In use: fuller.csv")
    press(tab, "Columns and units")
    choose(tab, "Slide", "slide")
    choose(tab, "Groups to compare", "sex")
    see(tab, "By sex (patients:")
    see(tab, adjusted)
    kept = tz.load(download(tab, "result.nc", tmp_path))
    assert set(kept["image_slide"].values) == set(cells["slide"])
    assert (kept["covariates"].values.ravel() == patients["age"]).all()

    type_in(tab, label_of("pixel_size"), "0.5")
    see(tab, "“Radius” is now 1: the same length as 2 was")
    see(tab, "12 of 12 can be measured")
    expect(visible(tab.get_by_label("Radius", exact=True))).to_have_value("1", timeout=60_000)
    see(tab, re.compile("^age$"))
