"""Tables of patients."""

import numpy as np
import pandas as pd
import pytest

from readers.tables import notes, text, workbook
from terrazzo.errors import InputError
from terrazzo.io.patients.read import guess_follow_up, read_patients

EXPECTED = pd.DataFrame(
    {
        "patient": ["007", "Zoë", "9"],
        "time": [1.5, 20, np.nan],
        "event": [1, 0, np.nan],
        "stage": ["I", np.nan, "II"],
    }
)
EVENTS = [("1", "0"), ("TRUE", "FALSE"), ("Dead", "alive"), ("yes", "No"), ("1.0", "0.0")]


@pytest.mark.parametrize(("yes", "no"), EVENTS)
@pytest.mark.parametrize(
    ("delimiter", "mark", "encoding"),
    [(",", ".", "utf-8"), (";", ",", "cp1252"), ("\t", ",", "utf-16")],
)
def test_every_way_of_saving_gives_the_same_patients(yes, no, delimiter, mark, encoding):
    content = f"Follow-up\n\nPATIENT ID|Time|EVENT|stage\n007|1.5|{yes}|I\n|||\nZoë|20|{no}|\n"
    content = (content + "9|NA||II\n").replace(".", mark).replace("|", delimiter)
    patients = read_patients(text(content, encoding), event="event", columns=["time"])
    pd.testing.assert_frame_equal(patients, EXPECTED)


@pytest.mark.filterwarnings("error::DeprecationWarning:terrazzo")
def test_workbook():
    rows = [["007", 1.5, True, "I"], ["Zoë", 20, False, None], [9, None, None, "II"]]
    book = workbook({"Patients": [["Follow-up"], list(EXPECTED), *rows, ["Total", 21.5, 1]]})
    pd.testing.assert_frame_equal(read_patients(book, event="event"), EXPECTED)


@pytest.mark.parametrize(
    ("name", "values", "event_value"),
    [("status", [2, 1], 2), ("censored", [0, 1], 0), ("outcome", ["DOD", "NED"], ["dod"])],
)
def test_doubtful_events_are_asked_about(name, values, event_value):
    table = pd.DataFrame({"patient": ["p", "q"], name: values})
    with pytest.raises(InputError, match="event_value="):
        read_patients(table, event=name)
    assert read_patients(table, event=name, event_value=event_value)[name].tolist() == [1, 0]


def test_what_counts_as_censored_is_said():
    table = text("patient,status\np,DOD\nq,NED\nr,unknown\ns,\nt,AWD\n")
    patients = read_patients(table, event="status", event_value="DOD")
    assert "count as censored: 'AWD', 'NED'." in notes(patients)
    assert patients.status.fillna(-1).tolist() == [1, 0, -1, -1, 0]


def test_a_markdown_fence_is_no_patient():
    patients = read_patients(text("```csv\r\npatient,age\r\np,50\r\n```\r\n"))
    assert patients.to_numpy().tolist() == [["p", 50]]
    assert "end early" not in notes(patients)


def test_stray_text_among_numbers_is_pointed_out():
    patients = read_patients(text("patient,age\np,50\nq,61\nr,>89\n"))
    assert "'age' is kept as text, since it holds '>89'" in notes(patients)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("who,time\np,1\n", "patient="),
        ("patient,days\np,1\n", "'time' is not a column"),
        ("patient,time\np,1\np,2\n", "several rows for 'p'"),
        ("patient,time\np,1\n,2\n", "blank in row 2"),
        ('patient,time\np,"1,234"\nq,56\n', "decimal="),
    ],
)
def test_message_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_patients(text(content), columns=["time"])


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("patient_id time_days event age", {"time": "time_days", "event": "event"}),
        ("id Follow-up_(months) Died", {"time": "Follow-up_(months)", "event": "Died"}),
        ("id time status", {}),
        ("id time event relapse", {}),
        ("id time os_months event", {}),
        ("id age_days event", {}),
    ],
)
def test_follow_up_is_guessed_only_without_doubt(columns, expected):
    assert guess_follow_up(columns.split()) == expected


@pytest.mark.parametrize("tick", ["Yes", "1", "x", "Dead"])
def test_an_event_column_that_is_only_ticked(tick):
    source = text(f"patient,status\na,{tick}\nb,\nc,{tick}\nd,Unknown\n")
    with pytest.raises(InputError, match="event_value="):
        read_patients(source, event="status")
    events = read_patients(source, event="status", event_value=tick)["status"]
    assert events.fillna(-1).tolist() == [1, 0, 1, -1]


@pytest.mark.parametrize("name", ["zensiert", "lebt", "rezidivfrei", "vivant", "vivo"])
def test_reversed_names_in_other_languages_are_asked_about(name):
    with pytest.raises(InputError, match="event_value="):
        read_patients(text(f"patient,{name}\na,1\nb,0\n"), event=name)
