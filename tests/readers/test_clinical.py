"""Clinical tables as cBioPortal, TCGA and hospitals write them."""

import numpy as np
import pandas as pd
import pytest

from locations import SHARED, needs_shared
from readers.tables import notes, text
from terrazzo.errors import InputError
from terrazzo.io.patients.read import read_patients

NAN = np.nan


def table(name, values, delimiter="\t"):
    rows = [f"p{number}{delimiter}{value}" for number, value in enumerate(values.split("|"))]
    return text("\n".join([f"patient{delimiter}{name}", *rows]))


def same(column, expected):
    assert column.tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "name",
    [
        *("event_free", "DiseaseFree", "disease_free_status", "progression-free survival"),
        *("alive", "is_alive", "survived", "Survivor", "survival", "5y_survival", "vital_status"),
        *("censored", "CNSR", "no_relapse", "noRecurrence", "not dead", "in_remission", "NED"),
    ],
)
@pytest.mark.parametrize("values", ["1|0", "yes|no", "1:Yes|0:No"])
def test_a_name_that_clouds_the_direction_is_asked_about(name, values):
    with pytest.raises(InputError, match=r"by its name.*event_value="):
        read_patients(table(name, values), event=name)
    patients = read_patients(table(name, values), event=name, event_value=values.split("|")[1])
    same(patients[name], [0, 1])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[(name, "1|0") for name in ("OS", "PFI", "DFS_STATUS", "survival_status", "relapse")],
        ("progression_free_survival_event", "1|0"),
        ("Event-free survival status", "1|0"),
        ("adeno_recurrence", "y|n"),
        ("died_yes_no", "Yes|No"),
        ("vital_status", "Dead|Alive"),
        ("alive", "dead|alive"),
        ("Disease Free Status", "1:Recurred/Progressed|0:DiseaseFree"),
        ("DFS_STATUS", "Recurred/Progressed|DiseaseFree"),
        ("PFS_STATUS", "1:PROGRESSION|0:CENSORED"),
        ("RFS_STATUS", "1:Recurred|0:Not Recurred"),
        ("DSS_STATUS", "1:DEAD WITH TUMOR|0:ALIVE OR DEAD TUMOR FREE"),
    ],
)
def test_a_plain_direction_is_read_and_stated(name, values):
    patients = read_patients(table(name, values + "|[Not Available]|-99|9"), event=name)
    same(patients[name], [1, 0, NAN, NAN, NAN])
    assert patients.attrs["event"]["meaning"] == f"{name} = {values.split('|')[0]}"


@pytest.mark.parametrize(
    "values", ["1:Alive|0:Dead", "1|2", "0|1|2", "1|-1", "alive|relapse|dead", "1:Dead|2:Lost"]
)
def test_values_that_leave_the_direction_open_are_asked_about(values):
    with pytest.raises(InputError, match="event_value="):
        read_patients(table("status", values), event="status")


def test_a_column_that_was_turned_round_is_not_turned_again():
    options = {"event": "event_free", "event_value": 0}
    once = read_patients(table("event_free", "1|0|0"), **options)
    same(read_patients(once, **options).event_free, [0, 1, 1])
    same(read_patients(once, event="event_free").event_free, [0, 1, 1])


@pytest.mark.parametrize(
    "word",
    [
        *("[Not Available]", "[Not Applicable]", "[Discrepancy]", "[Unknown]", "'--", "--", "#N/A"),
        *("not reported", "Unknown", "UNK", "?", "n.a.", "#VALUE!", "—", "-999", "-99", "9999"),
    ],
)
def test_words_and_codes_for_unknown_are_missing(word):
    same(read_patients(table("age", f"50|{word}|61.5")).age, [50, NAN, 61.5])
    stage = read_patients(table("stage", f"I|{word}|II")).stage
    assert stage.isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("name", "values", "missing"),
    [
        ("age", "50|999|61|999.0", 2),
        ("age", "50|-1|61|n.d.", 2),
        ("age", "50|99|61", 0),
        ("months", "50|999|120", 1),
        ("days", "50|999|320", 0),
        ("time", "50|999|2000", 0),
        ("days", "50|999|2000|999|999", 3),
        ("days", "50|9999|4000|-999", 2),
        ("grade", "1|2|3|99", 1),
        ("nodes", "0|1|3|9", 0),
        ("change", "-120|-99|40|-9|-1", 0),
        ("score", "-1.2|-999|0.4", 1),
        ("therapy", "None|chemo|ND|NR", 0),
        ("ER", "+|-|++|NA", 1),
    ],
)
def test_a_number_is_a_code_only_where_it_cannot_be_a_measurement(name, values, missing):
    assert read_patients(table(name, values))[name].isna().sum() == missing


def test_case_and_spaces_make_no_level():
    patients = read_patients(
        table("stage", "Stage I|stage  i|Stage\xa0I|Stage II|STAGE II|Stage II")
    )
    assert patients.stage.tolist() == ["Stage I"] * 3 + ["Stage II"] * 3
    assert "'STAGE II'" in notes(patients)
    assert read_patients(table("sex", "f|f|F|M")).sex.tolist() == ["F", "F", "F", "M"]


@pytest.mark.parametrize("name", ["days", "time"])
@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
@pytest.mark.parametrize("delimiter", "\t;")
def test_thousands_are_asked_about_whatever_the_other_columns_hold(name, mark, other, delimiter):
    content = f"patient|{name}|dose\np|850|0.5\nq|1.060|2\nr|2.429|1\n"
    content = content.replace(".", mark).replace("|", delimiter)
    with pytest.raises(InputError, match=f"'1{mark}060' may be 1.06 or 1060.*decimal="):
        read_patients(text(content))
    patients = read_patients(text(content), decimal=other)
    same(patients[name], [850, 1060, 2429])
    same(patients.dose, [0.5, 2, 1])
    same(read_patients(text(content), decimal=mark)[name], [850, 1.06, 2.429])


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("days", "850|1 060|2'429", [850, 1060, 2429]),
        ("days", "850.5|1,060", [850.5, 1060]),
        ("days", "1.5|30|200", [1.5, 30, 200]),
        ("OS_MONTHS", "12.345|60|1.060", [12.345, 60, 1.06]),
        ("years", "2,345|6|1,060", [2.345, 6, 1.06]),
        ("time", "12.345|1.060|0", [12.345, 1.06, 0]),
        ("time", "0.345|1.060|40", [0.345, 1.06, 40]),
    ],
)
def test_numbers_that_leave_no_doubt_are_read(name, values, expected):
    same(read_patients(table(name, values))[name], expected)


def test_thousands_that_pandas_read_as_decimals_are_asked_about():
    frame = pd.DataFrame({"patient": list("pqrs"), "days": [850, 1.06, 2.429, NAN]})
    with pytest.raises(InputError, match="decimal="):
        read_patients(frame)
    same(read_patients(frame, decimal=",").days, [850, 1060, 2429, NAN])


@pytest.mark.parametrize(
    "content",
    [
        "#Patient Identifier|Age|Sex|Stage|Status\n#Id|Years|Sex|Stage|Dead\n"
        "#STRING|NUMBER|STRING|STRING|STRING\n#1|1|1|1|1\nPATIENT_ID|AGE|GENDER|AJCC|OS\n"
        "T-1|50|F|I|1:DECEASED\nT-2|60|M|II|0:LIVING\n",
        "bcr_patient_uuid|bcr_patient_barcode|patient_id|age|OS\n"
        "bcr_patient_uuid|bcr_patient_barcode|patient_id|age_at_diagnosis|OS\n"
        "CDE_ID:|CDE_ID:1|CDE_ID:|CDE_ID:2|CDE_ID:3\nab|T-1|1|50|Dead\ncd|T-2|2|60|Alive\n",
        "case_id|case_submitter_id|age|OS|treatment\nab|T-1|50|Dead|drug\nab|T-1|50|Dead|rays\n"
        "cd|T-2|60|Alive|drug\ncd|T-2|60|Alive|'--\n",
    ],
    ids=["cBioPortal", "biotab", "GDC"],
)
def test_the_portals_layouts_give_the_same_patients(content):
    patients = read_patients(text(content.replace("|", "\t")), event="OS", columns=["age"])
    assert patients[["patient", "age", "OS"]].to_numpy().tolist() == [
        ["T-1", 50, 1],
        ["T-2", 60, 0],
    ]


def test_row_numbers_are_not_taken_for_ids_that_stand_beside_them():
    with pytest.raises(InputError, match=r"'Study No'.*patient="):
        read_patients(text("id,Study No,age\n1,3,50\n2,1,60\n3,2,70\n"))
    assert read_patients(text("id,age\n1,50\n2,60\n")).patient.tolist() == ["1", "2"]


@needs_shared
def test_a_cbioportal_file():
    file = SHARED / "cases/patients/cbio_clinical.txt"
    patients = read_patients(file, event="DFS_STATUS")
    assert patients.DFS_STATUS.fillna(-1).value_counts().to_dict() == {1: 10, 0: 10, -1: 4}
    assert read_patients(file, event="PFS_STATUS").PFS_STATUS.tolist().count(1) == 12
    assert (patients.STAGE.nunique(), patients.STAGE.isna().sum()) == (2, 5)
    assert (patients.AGE.dtype, patients.AGE.isna().sum()) == (float, 1)
