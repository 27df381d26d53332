"""A messy clinical table gives a clean one's numbers on every route, and joins on the right key."""

import io

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from cohort.made_up import SAVED, mixing, planned
from terrazzo import cohort
from terrazzo.cohort.outputs import outputs
from terrazzo.cohort.wording import facts
from terrazzo.io.content import Upload
from terrazzo.plots import cohort as plots
from terrazzo.plots.cohort.report import outcome_sections
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import survey

SURVIVAL = {"time": "days", "event": "died"}


@pytest.fixture(scope="module")
def study():
    return tz.load(SAVED)


@pytest.fixture(scope="module")
def clean(study):
    table = cohort.patient_table(study)[["patient", "time", "event", "age", "group"]]
    table = table.set_axis(["patient", "days", "died", "age", "sex"], axis=1)
    for row, name in enumerate(["days", "died", "age", "sex"]):
        table.loc[row, name] = np.nan
    return table


@pytest.fixture(scope="module")
def messy(clean):
    sex = clean.sex.mask(clean.index % 5 == 0, clean.sex.str.lower() + " ")
    return clean.assign(
        days=clean.days.fillna(-999).map("{:,.0f}".format).str.replace(",", " "),
        died=clean.died.map({1: "1:DECEASED", 0: "0:LIVING"}).fillna("[Discrepancy]"),
        age=clean.age.fillna(999),
        sex=sex.fillna("Unknown"),
    )


def numbered(study, ids):
    names = dict(zip(study.patient.values, map(str, ids), strict=True))
    owners = [names[name] for name in study.image_patient.values]
    return study.assign_coords(patient=list(names.values()), image_patient=("image", owners))


def test_add_outcomes_reads_a_messy_file_or_frame(study, clean, messy):
    options = {**SURVIVAL, "covariates": ["age", "sex"], "group": "sex"}
    expected = cohort.patient_table(cohort.add_outcomes(study, clean, **options))
    for source in messy, Upload("p.csv", messy.assign(cells="1,234").to_csv().encode()):
        joined = cohort.add_outcomes(study, source, **options)
        pd.testing.assert_frame_equal(cohort.patient_table(joined), expected)
        assert "In 'age', these count as missing: '999" in " ".join(cohort.notes(joined))


def test_survival_and_curves_read_a_messy_frame(clean, messy):
    options = {**SURVIVAL, "terms": ["age", "sex"]}
    expected = cohort.survival(clean, **options)
    assert list(expected.index) == ["age", "sex[M]"]
    for table in messy, messy.astype(str), messy.astype({"sex": "category"}):
        pd.testing.assert_frame_equal(cohort.survival(table, **options), expected)
        pd.testing.assert_frame_equal(
            cohort.kaplan_meier(table, **SURVIVAL, group="sex").drop(columns="event_value"),
            cohort.kaplan_meier(clean, **SURVIVAL, group="sex").drop(columns="event_value"),
        )


def test_a_true_999_is_kept_however_many_images_its_patient_has(clean):
    table = clean.dropna().reset_index(drop=True)
    table.loc[0, "days"] = 999
    rows = pd.concat([table, *[table.head(1)] * 9])
    assert cohort.survival(rows, **SURVIVAL, terms=["age"]).attrs["patients"] == len(table)


def test_every_route_asks_and_takes_the_answer(clean):
    table = clean.assign(event_free=1 - clean.died)
    table["days"] = table.days.map("{:,.0f}".format).str.replace(",", ".")
    columns = {"time": "days", "event": "event_free"}
    for function, options in (
        (cohort.survival, {"terms": "age"}),
        (cohort.log_rank, {"group": "sex"}),
    ):
        with pytest.raises(tz.InputError, match="decimal="):
            function(table, **columns, **options)
        with pytest.raises(tz.InputError, match="event_value="):
            function(table, **columns, **options, decimal=",")
        found = function(table, **columns, **options, decimal=",", event_value=0)
        assert np.array_equal(found, function(clean, **SURVIVAL, **options))


def test_a_time_that_only_the_dead_have_is_refused(study, clean):
    table = clean.assign(days=clean.days.where(clean.died == 1, "'--"))
    with pytest.raises(tz.InputError, match="without an event"):
        cohort.add_outcomes(study, table, **SURVIVAL)
    with pytest.raises(tz.InputError, match="without an event"):
        cohort.kaplan_meier(table, **SURVIVAL, group="sex")


def test_every_output_states_its_events_after_saving(study, clean, messy, tmp_path):
    table = messy.assign(sex=messy.sex.replace("Unknown", "F"))
    tz.save(cohort.add_outcomes(study, table, **SURVIVAL, group="sex"), tmp_path / "study.nc")
    saved, meaning = tz.load(tmp_path / "study.nc"), "died = 1:DECEASED"
    count = int(clean.died[clean.days.notna()].sum())
    for name in "survival.csv", "group_curves.csv":
        written = pd.read_csv(io.StringIO(outputs(saved)[name].make().to_csv()))
        assert (set(written.events_read), set(written.event_value)) == ({count}, {meaning})
    model, test = cohort.hazard_model(saved), cohort.log_rank(cohort.halves(saved))
    assert (model.attrs["events"], model.attrs["event_value"]) == (count, meaning)
    assert f"events={count}, event_value='{meaning}'" in repr(test)
    statement = f"{count} events ({meaning})"
    for words in facts(saved).values(), cohort.describe(saved), [outcome_sections(saved)[0].text]:
        assert statement in " ".join(words)
    for plot in plots.forest(cohort.hazards(saved)), plots.kaplan_meier(cohort.halves(saved)):
        assert plot.below[-1].text.text == statement


def test_a_study_of_the_first_release_states_its_events(study):
    statement = f"{study.event.sum().item():.0f} events (died = 1, yes or dead)"
    assert statement in " ".join(cohort.describe(study))


@pytest.mark.parametrize("spelling", ["{}", "{:.1f}", "{:.2E}", " {:05d}"])
def test_ids_that_a_spreadsheet_changed_match(study, clean, spelling):
    ids = range(81, 121)
    table = clean.assign(patient=list(map(spelling.format, ids)))[::-1]
    joined = cohort.add_outcomes(numbered(study, (f"{n:03d}" for n in ids)), table, **SURVIVAL)
    np.testing.assert_array_equal(joined.time, clean.days)


@pytest.mark.filterwarnings("error::terrazzo.cohort.UnmatchedWarning")
def test_a_join_stops_when_most_imaged_patients_have_no_row(study, clean):
    with pytest.raises(tz.InputError, match=r"21 of 40 imaged patients.*allow_unmatched=True"):
        cohort.add_outcomes(study, clean[:19], group="sex")
    for rows, options in (19, {"allow_unmatched": True}), (20, {}):
        with pytest.warns(cohort.UnmatchedWarning):
            cohort.add_outcomes(study, clean[:rows], group="sex", **options)
    spare = [clean.assign(patient=clean.patient + letter) for letter in "ab"]
    cohort.add_outcomes(study, pd.concat([clean, *spare]), group="sex")


@pytest.mark.parametrize("name", ["Study No", "Nummer"])
def test_a_join_is_not_made_on_row_numbers(study, clean, name):
    study, ids = numbered(study, range(1, 41)), np.arange(1, 41)
    table = clean.drop(columns="patient").assign(**{name: ids})[::-1].assign(id=ids)
    with pytest.raises(tz.InputError, match=f"{name}.*patient_id="):
        cohort.add_outcomes(study, table, **SURVIVAL)
    joined = cohort.add_outcomes(study, table, **SURVIVAL, patient_id=name)
    np.testing.assert_array_equal(joined.time, clean.days)
    alone = table.drop(columns="id").rename(columns={name: "id"})
    np.testing.assert_array_equal(cohort.add_outcomes(study, alone, **SURVIVAL).time, clean.days)


def test_images_that_stand_for_patients_are_not_joined_on_patient_numbers(small):
    cells = small.cells[["x", "y", "cell_class"]].assign(image=pd.factorize(small.cells.image)[0])
    table = pd.DataFrame({"patient": range(6), "core": range(5, -1, -1), "arm": [*"aaabbb"]})
    with pytest.raises(tz.InputError, match=r"'core'.*patient_id="):
        cohort.add_outcomes(planned(cells), table, group="arm")
    indexed = Upload("p.csv", table[["patient", "arm"]][::-1].set_axis(range(6)).to_csv().encode())
    assert list(cohort.add_outcomes(planned(cells), indexed, group="arm").group) == [*"aaabbb"]


def test_of_several_ids_the_cohorts_own_is_used(study, clean):
    table = clean.rename(columns={"patient": "patient_id"})
    table["bcr_patient_barcode"] = "T-" + table.patient_id
    np.testing.assert_array_equal(cohort.add_outcomes(study, table, **SURVIVAL).time, clean.days)


def test_a_table_of_images_joins_likewise(small):
    codes = pd.factorize(small.cells.image)[0]
    cells = small.cells[["x", "y", "cell_class"]].assign(image=[f"{n:03d}" for n in codes])
    sheet = pd.DataFrame({"image": np.arange(8.0), "patient": [*"aabb", "?", "unknown", *"cc"]})
    assert list(planned(cells, images=sheet).image_patient) == [*"aabb", "", ""]
    with pytest.raises(tz.InputError, match=r"4 of 6 images.*allow_unmatched=True"):
        planned(cells, images=sheet[:2])
    source = Source(cells)
    found = survey(source, source, sheet[:2], 1.0, max_classes=3, allow_unmatched=True)
    assert [entry.patient for entry in found.entries] == [*"aa", *[""] * 4]


def grid(rare=0):
    y, x = np.indices((20, 20)).reshape(2, -1) * 6.5
    classes = np.random.default_rng(0).choice(["a", "b"], x.size)
    classes[:rare] = "c"
    return pd.DataFrame({"x": x, "y": y, "cell_class": classes})


def test_mixing_needs_enough_cells_and_neighbours():
    for rare, known in (1, False), (9, False), (10, True):
        scores = mixing(grid(rare), 13)
        assert list(np.isfinite(scores)) == [True, known, known]
    sparse = grid()
    sparse.loc[:3, "x"] = [0, 0.1, 0.2, 0.3]
    assert np.isnan(mixing(sparse, 1)).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 0.1), (0.37, 0.3), (1e-3, 12345.678)])
def test_mixing_does_not_depend_on_rounding_at_ties(scale, shift):
    cells = grid()
    moved = cells.assign(x=cells.x * scale + shift, y=cells.y * scale + 3 * shift)
    assert mixing(moved, 13 * scale) == mixing(cells, 13.1)
