import numpy as np
import pytest

import terrazzo as tz
from apps.served import choose, press, ready_for_mouse, see, server, source, upload, visit  # noqa: F401
from cohort.made_up import SAVED
from terrazzo import cohort
from terrazzo.apps.cohort import CohortPage
from terrazzo.cohort.overview import Shown, settled
from terrazzo.cohort.overview import tests_of as all_tests
from terrazzo.io.content import Upload
from terrazzo.io.results import packed
from terrazzo.plots import cohort as plots
from terrazzo.plots.cohort.pairs import PairExplorer

HOSTILE = "</script><img src=x onerror=alert(1)>$$a$$"
NEAR = "Nearest distance"


def click_square(tab, row, column):
    ready_for_mouse(tab)
    x, y = tab.evaluate(
        """([row, column]) => {
            const view = [...Bokeh.index.all_views()].find(
                (view) => view.model.data_source?.name == "squares")
            view.parent.el.scrollIntoView({block: "center"})
            const box = view.parent.el.getBoundingClientRect(), {frame} = view.parent
            return [box.left + frame.x_scale.compute(column), box.top + frame.y_scale.compute(row)]
        }""",
        [row, column],
    )
    tab.mouse.click(x, y)
    tab.wait_for_function(
        """([row, column]) => {
            const {data} = Bokeh.documents[0].get_model_by_name("choice")
            return data.row[0] == row && data.column[0] == column
        }""",
        arg=[row, column],
        timeout=30_000,
    )


@pytest.fixture(scope="module")
def study():
    return tz.load(SAVED)


def test_boxes_are_sorted_by_median_and_tiles_share_one_scale(study):
    data = plots.boxes(study, by="slide", pair=("stroma", "tumour")).select_one({"name": "images"})
    medians = data.data_source.to_df().groupby("x").theta.median()
    assert len(medians) == 40
    assert medians.is_monotonic_increasing
    tiles = [plots.tiles(study, pair=pair).select_one({"name": "images"}) for pair in range(3)]
    scales = {
        (one.glyph.fill_color.transform.low, one.glyph.fill_color.transform.high) for one in tiles
    }
    assert scales == {(-2, 2)}


def test_curves_take_any_grouping(study):
    table = cohort.patient_table(study).assign(kind=np.arange(40) % 3)
    plot = plots.kaplan_meier(table, group="kind")
    assert f"{cohort.log_rank(table, group='kind').p:.2f}" in plot.title.text.text
    assert [item.label.value for item in plot.legend[0].items] == ["0 (14)", "1 (13)", "2 (13)"]


@pytest.mark.browser
def test_a_click_in_the_report_shows_that_image(study, new_page, tmp_path):
    names = study.image.values.astype(object)
    names[0] = HOSTILE
    renamed = study.assign_coords(image=names, class_a=("pair", [HOSTILE, HOSTILE, "stroma"]))
    renamed = renamed.assign_coords(cell_class=[HOSTILE, "stroma", "tumour"])
    tz.report(renamed, tmp_path / "report.html")
    tab = new_page()
    tab.goto((tmp_path / "report.html").as_uri())
    for tile in (5, 0):
        ready_for_mouse(tab)
        x, y = tab.evaluate(
            """(tile) => {
                const view = [...Bokeh.index.all_views()].find(
                    (view) => view.model.name == "images" && view.model.glyph.type == "Rect")
                view.parent.el.scrollIntoView({block: "center"})
                const box = view.parent.el.getBoundingClientRect(), {frame} = view.parent
                return [box.left + frame.x_scale.compute(tile), box.top + frame.y_scale.compute(0)]
            }""",
            tile,
        )
        tab.mouse.click(x, y)
        tab.wait_for_function(
            "x => Bokeh.documents[0].get_model_by_name('shown image').data.x[0] == x",
            arg=float(study.map_x[tile] - study.map_step[tile] / 2),
        )
        drawn = np.array(source(tab, "shown image", "classes"))
        expected = study.class_map.values[tile]
        assert list(drawn[drawn >= 0]) == list(expected[expected >= 0])


@pytest.mark.browser
def test_a_click_on_a_pair_draws_what_python_draws(new_page, tmp_path):
    study = tz.load(SAVED.with_name("format_3.nc"))
    tz.report(study, tmp_path / "report.html")
    tab = new_page()
    tab.goto((tmp_path / "report.html").as_uri())
    explorer = PairExplorer(study, tests := all_tests(study), settled(study, tests, Shown()))
    for title, measure, row, column in ("Enrichment", "enrichment", 2, 0), (NEAR, "nearest", 0, 1):
        press(tab, title)
        click_square(tab, row, column)
        pair = explorer.classes[row], explorer.classes[column]
        explorer.choose(Shown(pair, measure, "whole", "groups"))
        for name in "lowest image", "highest image":
            expected = explorer.layout.select_one({"name": name}).data["x"]
            assert source(tab, name, "x") == list(expected)
        see(tab, explorer._verdict.text)


@pytest.mark.slow
def test_the_page_fits_uploads_and_its_python_repeats_the_run(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("terrazzo.apps.cohort.fit.QUICK", {"iterations": 40, "chains": 1})
    for name, rows in small.cells.groupby("patient"):
        rows.rename(columns={"cell_class": "odd"}).head(300).to_csv(f"{name}.csv", index=False)
    files = [Upload(path.name, path.read_bytes()) for path in sorted(tmp_path.iterdir())]
    small.patients.to_csv("patients.csv", index=False)

    page = CohortPage()
    page.tabs.active = "Outcomes"
    page.cells.take(*files)
    page.wait()
    assert "“Class column”" in page.error
    page.cells.controls["cell_class"].value = "odd"
    page.wait()
    assert not page.error
    assert page.tabs.active == "Findings"
    assert f"Cells</b> {300 * len(files):,}" in page.views.facts.pane.object
    assert page.fit.length.value == "converged"
    page.fit.length.value, page.fit.find_aoi.value = "quick", False
    page.run()
    assert "time" not in page.wait()  # the example's patients have the same ids

    page.patients.take(Upload("patients.csv", (tmp_path / "patients.csv").read_bytes()))
    result = page.wait()
    assert b"hazard_ratio" in page.keep.content("survival.csv")
    names = {}
    exec(page.keep.code, names)
    assert cohort.patient_table(names["study"]).equals(cohort.patient_table(result))

    page.patients.controls["event"].value = "(none)"
    page.wait()
    assert "choose “Event” for" in page.views.outcomes[0].object
    page.patients.controls["event"].value = "age"
    assert "time" not in page.wait()
    assert "“Value that means the event”" in page.error


def test_a_reopened_result_keeps_its_own_outcomes(study):
    page = CohortPage()
    page.open(study.assign(time=study.time + 1))
    page.pair.value, page.region.value = "lymphocyte | tumour", "area of interest"
    page.wait()
    assert not page.error
    assert (page.result.time == study.time + 1).all()


def test_a_reopened_result_stands_beside_its_own_settings(study, small):
    page = CohortPage(small.cells, small.patients)
    page.patients.controls["group"].value = "sex"
    patients = cohort.patient_table(study)[["patient", "time", "event"]]
    page.open(saved := cohort.add_outcomes(study, patients, time="time", event="event"))
    assert page.result is saved
    assert not page.patients.form.visible
    assert not page.fit.layout.visible
    assert "Adjusted for: no other column" in page.patients.about.pane.object
    page.run()
    assert "Upload them" in page.error
    page.cells.take(Upload("cells.csv", small.cells.to_csv().encode()))
    assert page.wait() is None
    assert page.fit.layout.visible
    assert not page.patients.about.pane.object


@pytest.mark.slow
def test_the_page_groups_its_patients(study):
    page = CohortPage()
    page.open(study)
    page.patient_groups.group()
    page.wait()
    assert not page.error
    assert list(page.patient_groups.table.patient) == list(study.patient.values)
    two = page.result
    page.patient_groups.groups.value = 3
    assert set(page.result["patient_group"].values) == {1, 2, 3}
    assert "add_patient_groups(study, k=3)" in page.keep.code

    page.reopen(Upload("two.nc", packed(two)))
    assert page.wait()["patient_group"].identical(two["patient_group"])
    assert "The groups shown, 2 in all" in page.patient_groups._findings.pane.object


@pytest.mark.browser
def test_the_served_page(server, new_page, small, tmp_path):  # noqa: F811
    for name, rows in small.cells.query("patient == 'P1'").groupby("image"):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    tab = visit(new_page(), server, "Cohort")
    upload(tab, "Open a result", SAVED)
    see(tab, "stroma and tumour goes with longer survival")
    upload(tab, "Upload several image tables", sorted(tmp_path.glob("*.csv")))
    see(tab, "2 of 2 can be measured")
    choose(tab, "Length of each fit", "A quick look")
    press(tab, "Run")
    see(tab, "Fitted 2 of 2 images")
    see(tab, "the median patient's θ")
