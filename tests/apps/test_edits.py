"""What an edit keeps, what it lets go, and what it says."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from bokeh.document import Document
from bokeh.models import Div, LinearColorMapper, Title
from PIL import Image

import terrazzo as tz
from apps.conftest import as_upload, label_of
from apps.edits import GENES, cell_table
from cohort.made_up import SAVED
from locations import REPOSITORY
from terrazzo.apps import PottsPage
from terrazzo.apps.cohort import CohortPage
from terrazzo.apps.scan import ScanPage
from terrazzo.io.content import Upload
from terrazzo.plots.reports import report_html

CLINIC = pd.DataFrame({"patient": list("ABC"), "days": [5, 9, 3], "died": [1, 0, 1]})


def said(page):
    page.wait()
    return " ".join([page.error, *page.remarks]).strip()


def cell_map(table):
    page = PottsPage(tz.read_cells(cell_table(images="AB"), image="image"))
    page.picker.columns.take(as_upload(table))
    page.wait()
    return page, page.picker


def merge(editor, *classes):
    editor.classes.value = list(classes)
    editor.merge()


def test_lengths_follow_the_unit_and_merges_their_column():
    page, picker = cell_map(cell_table())
    Image.new("RGB", (50, 100)).save(picture := io.BytesIO(), "PNG")
    page.backdrop.chooser.take(Upload("slide.png", picture.getvalue()))
    merge(picker.editor, "CD4", "CD8")
    page.settings.controls["spacing"].value, page.backdrop.scale.value = 30, 2
    page.wait()
    picker.columns.controls["pixel_size"].value = 0.5
    assert "“Spacing” is now 15" in said(page)
    assert page.backdrop.scale.value == 1
    assert page.overview.maps._picture.data["dw"] == [50]

    picker.columns.controls["cell_class"].value = "kind"  # which has a CD4 too
    assert "'CD4', 'CD8' no longer applies" in said(page)
    assert set(page.cells["cell_class"]) == {"CD4", "B", "NK"}
    picker.image.value = "B"
    assert "slide.png went with" in said(page)
    assert not page.overview.maps._picture.data["image"]


def test_the_axes_can_be_swapped_and_a_guess_is_not_passed_on():
    page, picker = cell_map(table := cell_table())
    assert page.plan().inputs.startswith("cells = tz.read_cells('cells.csv')")
    assert picker.columns.controls["image"].labels[0] == "image (guessed)"
    picker.columns.controls["x"].value = "y"
    assert said(page) == "“y column” is now 'x'."
    assert list(page.cells["y"]) == list(table.query("image == 'A'")["x"])


def test_a_file_of_too_many_classes_waits_until_they_are_merged():
    table = cell_table(images="A", size=400)
    page, picker = cell_map(table.assign(**{"class": [f"type {n % 80}" for n in table.index]}))
    assert "merge classes" in page.error
    page.plan()
    assert "does not use cells.csv" in said(page)
    merge(picker.columns.controls["recode"], *(f"type {n}" for n in range(2, 80)))
    assert not said(page)
    assert page.cells["cell_class"].nunique() == 3


def test_a_first_image_that_cannot_be_fitted_is_passed_over():
    table = cell_table()
    table.loc[table["image"] == "A", "class"] = "tumour"
    page, picker = cell_map(table)
    assert (picker.image.value, set(page.cells["image"])) == ("B", {"B"})
    assert "A cannot be fitted" in said(page)


def test_labels_that_match_poorly_wait_for_leave_and_go_with_their_table():
    page, picker = cell_map(table := cell_table(images="AB"))
    labels = table[["cell_id"]].assign(cell_type=table["kind"])[:60]
    picker.columns.controls["labels"].take(as_upload(labels, "labels.csv"))
    assert f"“{label_of('allow_unmatched')}”" in said(page)
    assert "stroma" in set(page.cells["cell_class"])
    picker.columns.controls["allow_unmatched"].value = True
    assert not said(page)
    assert page.cells["cell_class"].count() == 60
    picker.chooser.take(as_upload(table, "next.csv"))
    assert "labels.csv went with cells.csv" in said(page)
    assert "stroma" in set(page.cells["cell_class"])


def test_going_back_to_a_run_brings_back_its_form():
    page, picker = cell_map(cell_table())
    page.settings.fill({"iterations": 20, "chains": 1})
    picker.columns.controls["pixel_size"].value, picker.image.value = 2, "B"
    page.run()
    first, code = page.wait(), page.keep.code
    picker.chooser.take(as_upload(cell_table(1), "next.csv"))
    page.wait()
    page.earlier.value = page.runs[0].label
    assert (page.result is first, page.keep.code) == (True, code)
    assert (picker.columns.controls["pixel_size"].value, picker.image.value) == (2, "B")


def cohort_page():
    page = CohortPage()
    page.patients.take(as_upload(CLINIC.assign(fate=["gone", "here", "gone"]), "clinic.csv"))
    page.cells.take(as_upload(cell_table(), "first.csv"))
    assert "taken from clinic.csv" in said(page)
    return page


def test_patients_go_with_their_cells_but_not_with_a_wrong_file():
    page = cohort_page()
    held = page.record.value.files
    for slot in page.cells, page.patients:
        for wrong in GENES, as_upload(CLINIC.assign(patient=list("AYZ"))):
            slot.take(wrong)
            assert said(page)
            assert page.record.value.files == held
    page.cells.take(as_upload(cell_table(1), "second.csv"))
    assert "(clinic.csv) went with the earlier cells" in said(page)
    assert "patients" not in page.record.value.files


def test_an_event_column_stays_chosen_until_its_value_is_given():
    page = cohort_page()
    fields = page.patients.controls
    fields["time"].value = "fate"
    assert said(page)
    assert fields["time"].value == "days"
    fields["event"].value = "fate"
    assert "“Value that means the event”" in said(page)
    fields["event_value"].value = "gone"
    assert not said(page)
    fields["event_value"].value = "never"
    assert said(page)
    assert (fields["event"].value, fields["event_value"].value) == ("fate", "gone")
    fields["event"].value = "died"
    assert said(page) == "“Value that means the event” no longer applies, and is cleared."


def test_the_example_cohort_leaves_it_to_the_bar_to_ask_for_run():
    assert "Press Run" not in CohortPage().views.findings.pane.object


def test_neighbours_may_come_first_and_serve_one_table():
    page = ScanPage(np.eye(5))
    page.inputs.source.value = "Your regions"
    table = pd.DataFrame({"id": list("abcd"), "cases": [9, 8, 1, 2], "population": 100})
    page.inputs.neighbours.take(Upload("edges.csv", b"from,to\na,b\nb,c\nc,d\n"))
    page.inputs.choosers["Your regions"].take(as_upload(table, "first.csv"))
    assert not said(page)
    page.inputs.choosers["Your regions"].take(as_upload(table, "second.csv"))
    assert "neither neighbours nor positions" in said(page)
    page.inputs.neighbours.take(Upload("new.csv", b"from,to\na,c\nc,b\nb,d\n"))
    page.wait()
    assert "'second.csv'\nresult = tz.scan.regions(table, edges='new.csv')" in page.plan().inputs


def test_lists_that_are_on_show_can_run_out_of_options():
    page, picker = cell_map(cell_table())
    spots = ScanPage()
    for shown in page, spots:
        shown.__panel__().get_root(Document())
    picker.columns.controls["image"].value = "(none)"
    spots.inputs.source.value = "Your regions"
    assert (said(spots), spots.record.value.kind) == ("", "none")
    assert said(page) == "The images are now others, so A is no longer chosen."


def outline_of(figure):
    return figure.select_one({"name": "aoi outline"}).data["x0"].tolist()


@pytest.mark.parametrize(
    ("rule", "value", "words"),
    [("cut", 0.8, "probability above 0.80"), ("fdr", 0.3, "false discovery rate 0.30")],
)
@pytest.mark.usefixtures("short_runs_agree")
def test_the_report_and_the_figures_have_the_outline_that_is_shown(fitted, rule, value, words):
    page = PottsPage(fitted)
    usual = outline_of(page.overview.maps.aoi.figure)
    page.overview.rule.value = rule
    page.overview.threshold.value = value
    cells, _, area = page.keep._report().sections[0].figures
    for figure in cells, area:
        assert outline_of(figure) == outline_of(page.overview.maps.aoi.figure) != usual
        assert f"Outline: {words}" in [part.text for part in figure.below if type(part) is Title]
    assert set(pd.read_csv(io.BytesIO(page.keep.content("sites.csv")))["outline"]) == {words}
    assert page.keep.code.endswith(f'"report.html", {rule}={value}, overwrite=True)')
    assert json.loads(page.keep.content("aoi.geojson")) == tz.potts.aoi_geojson(
        fitted, **{rule: value}
    )


def test_a_cohort_s_report_has_the_pair_that_is_shown():
    page = CohortPage()
    page.open(study := tz.load(SAVED))
    page.pair.value, page.region.value = "lymphocyte | tumour", "area of interest"
    page.wait()
    report = page.keep._report()
    assert report.facts["Drawn first"] == "lymphocyte | tumour (θ, area of interest)"
    assert "lymphocyte | tumour" in [
        div.text for div in report.sections[0].figures[0].select({"type": Div})
    ]
    with pytest.raises(tz.InputError, match="this result has none"):
        report_html(study, cut=0.9)


def test_a_scan_s_report_has_the_contrast_that_is_shown():
    page = ScanPage(np.eye(5))
    page.open(tz.load(REPOSITORY / "tests/scan/format1_image.nc"))
    page.contrast.value = 8, 12
    report = page.keep._report()
    mapper = report.sections[0].figures[0].select_one({"type": LinearColorMapper})
    assert (mapper.low, mapper.high, report.facts["Contrast"]) == (8, 12, "8 to 12")
