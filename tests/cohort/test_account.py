"""What a study says of itself: its methods paragraph, its warnings and its figures in words."""

import re

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from commands import terrazzo
from terrazzo import cohort
from terrazzo.apps.cohort import CohortPage
from terrazzo.cohort.findings import group_findings
from terrazzo.cohort.text_tables import effect_text, group_text
from terrazzo.cohort.units import design_of, units_of
from terrazzo.io.content import Upload
from terrazzo.neighbours import wording as neighbours
from terrazzo.niches.account import model
from terrazzo.plots.cohort.report import share_sections
from terrazzo.plots.page import table_html
from terrazzo.plots.reports import report_html
from terrazzo.potts.wording import interval_text


@pytest.fixture(scope="module")
def made():
    """Twelve patients, with four images that are too small, and a class of 9 cells in all."""
    cells, patients = cohort.simulate(patients=12, lattice=(10, 10))
    cells = cells.drop(columns="slide").astype({"cell_class": str, "image": str})
    cells.loc[cells.index[:9], "cell_class"] = "rare"
    scraps = [cells[20:count].assign(image=f"scrap{count}") for count in range(40, 44)]
    patients = patients.assign(arm=["a", "b"] * 6, grade=["I", "II", "III"] * 4, died=1)
    return pd.concat([cells, *scraps], ignore_index=True), patients


@pytest.fixture(scope="module")
def study(made):
    options = {"measures": ["shares", "neighbours", "niches"], "k": 2, "progress": False}
    return cohort.fit(made[0], reading={"pixel_size": 0.377}, **options)


def test_the_paragraph_has_the_unit_the_exclusions_and_the_second_tests(made, study):
    grouped = cohort.add_outcomes(study, made[1], group="arm")
    table, text = cohort.compare(grouped), tz.methods(grouped)
    for words in (
        f"{table['p'].count()} were tested by the two-sided Mann-Whitney",
        f"Another {table['p'].isna().sum()} could not be tested, because no two groups each had 3",
        "its posterior mean",
        "two linear regressions",
        "the reported p is the largest",
        "\nHodges JL",
    ):
        assert words in text
    for result in grouped, *(cohort.result_of(study, one) for one in ("neighbours", "niches")):
        said = "It left out 4 images, which had under 50 classified cells. Positions were converted"
        assert f"{said} from pixels at 0.377 µm a pixel." in tz.methods(result)
    report = report_html(grouped)
    assert ("<dt>measures</dt>" in report, "<dt>chains</dt>" in report) == (True, False)


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"group": "grade", "reference": "II"}, "with II as the reference.*Kruskal", "Mann"),
        ({"group": "grade", "order": ["I", "II", "III"]}, "Jonckheere.*Theil-Sen", "Hodges"),
        (
            {"group": "arm", "covariates": ["age"]},
            r"\(5 in a and 6 in b\).*adjusted for age. That leaves out 1 patient.*HC2",
            "Hodges",
        ),
        ({"group": "visit"}, "within each group.*two linear mixed regressions", "Hodges"),
        ({"time": "days", "event": "died"}, "12 patients, with 12 events.*Efron.*Wald", "Firth"),
        (
            {"time": "days", "event": "died", "group": "arm", "covariates": ["age", "arm"]},
            "adjusted for age[.].*11 patients, with 11 events.*for age and arm.*Firth",
            "Wald",
        ),
    ],
)
def test_the_paragraph_names_the_tests_of_its_design(made, study, options, said, unsaid):
    patients = made[1].assign(age=made[1]["age"].mask(made[1].index == 0))
    images = made[0][["image", "patient"]].drop_duplicates("image")
    images["visit"] = np.where(images["image"].str.endswith("1"), "first", "later")
    text = tz.methods(cohort.add_outcomes(study, patients, images=images, **options))
    assert re.search(said, text)
    assert unsaid not in text
    assert "gave no result" not in text  # the words for a note that it does not know


def test_the_paragraph_gives_the_rule_that_stopped_the_count_of_niches(study):
    found = cohort.result_of(study, "niches").assign_attrs(settings='{"k": null, "beta": 1}')
    found = found.drop_dims("k").assign_coords(k=[1, 2, 3])
    found["held_out"] = "k", [-1, -0.5, -0.499]
    rule = "K is 2: further niches each added under 4% of the best held-out gain."
    assert re.search("highest at 3.*at 2.*under 4%", model(found.assign_attrs(k_rule=rule))[1])
    assert "levelled off" in model(found.assign_attrs(k_rule="K is 2, since more …"))[1]


def test_a_niche_that_does_not_hold_is_marked_wherever_it_is_tested(made, study):
    study = cohort.add_outcomes(study, made[1], group="arm", time="days", event="died")
    study["niches_niche_stability"] = "niches_niche", [0.9, 0.5]
    loose = study["niches_niche"].values[1]
    for table in cohort.hazards(study), (groups := cohort.compare(study)):
        assert table["feature"][table["note"].str.contains("not hold across")].tolist() == [loose]
    (section,) = (one for one in share_sections(study, {}) if one.title == "Niches")
    for text in section.text, " ".join(cohort.describe(study)):
        assert f"“{loose}” does not" in text
    assert f"“{loose}” was not" in tz.methods(study)

    row = groups[groups["measure"] == "niche"].tail(1).assign(q=0.001, auc=0.16)
    finding = group_findings(row, "arm", design_of(study, units_of(study, "group")))[-1]
    assert finding.endswith("do not rest a claim on it.")
    assert f"a value in b is above one in a, is {group_text(row)['AUC'][0]}," in finding
    assert re.search('<tr><td class="note" colspan="9">[^<]*not hold', table_html(group_text(row)))


def test_an_end_of_an_interval_keeps_its_side():
    row = {"measure": "enrichment", "p": 0.045, "effect": -0.4, "low": -0.82, "high": -0.0029}
    said = effect_text(row)[1], neighbours.interval(row), interval_text(-0.82, -0.0029)
    assert set(said) == {"−0.82 to −0.0029"}
    assert effect_text(row | {"measure": "share", "high": -2e-6})[1] == "−82.0% to −0.00020%"
    assert effect_text(row | {"hazard_ratio": 2, "low": 1.0029, "high": 4})[1] == "1.0029 to 4.00"
    assert interval_text(0.0, 0.006) == "0.00 to +0.01"


def test_the_page_doubts_cells_as_patients_and_its_python_gives_the_table(
    made, study, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tz, "report", lambda *_, **__: None)
    page = CohortPage()
    page.open(grouped := cohort.add_outcomes(study, made[1], group="arm"))
    page.wait()
    exec(page.keep.code, names := {"result": grouped})
    pd.testing.assert_frame_equal(names["groups"], cohort.compare(grouped))
    assert "enrichment" in capsys.readouterr().out
    page.close()

    page = CohortPage()
    page.patients.take(Upload("cells.csv", made[0].to_csv(index=False).encode()))
    page.wait()
    assert "cells.csv looks like a table of cells" in " ".join(page.remarks)
    page.close()


def test_the_advice_to_overwrite_says_all_that_is_needed(made, study, tmp_path):
    tz.save(study, tmp_path / "result.nc")
    (tmp_path / "niches.csv").touch()
    made[0].to_csv(cells := tmp_path / "cells.csv", index=False)
    refusal = terrazzo("cohort", cells, "--measures", "shares", "--out", tmp_path).err
    assert re.search("another study.*--overwrite.*move or delete niches.csv,", refusal)
