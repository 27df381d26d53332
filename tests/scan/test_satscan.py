"""SaTScan's files: their ids, dates and covariates."""

import pytest

from terrazzo import InputError, scan
from terrazzo.io.content import Upload


def satscan(cases, population, places="A 500 1\nB 2 2\n", **options):
    files = (Upload("file", text.encode()) for text in (cases, population, places))
    return scan.read_satscan(*files, **options)


def growing(times, cases, **options):
    """A's population, which is 100, 1,100 and 3,100 at the three censuses."""
    rows = zip(times.split(), (100, 1100, 3100), strict=True)
    people = "".join(f"A {time} {size}\nB {time} 50\n" for time, size in rows)
    dated = "".join(f"A 1 {time}\n" for time in cases.split()) or "A 1\n"
    return satscan(dated, people, **options)["population"][0]


def test_cases_are_summed_and_populations_are_those_of_their_years():
    table = satscan("A 2 2001\nA 3 2002\n", "A 2000 100\nA 2001 100\nA 2004 400\nB 2000 50\n")
    assert table.to_numpy().tolist() == [["A", 5, pytest.approx(150), 500, 1], ["B", 0, 50, 2, 2]]


@pytest.mark.parametrize(
    ("times", "cases", "expected"),
    [
        ("1990 2000 2010", "2000", 1100),
        ("1990 2000 2010", "2020", 3100),
        ("1990 2000 2010", "1980 1985", 100),
        ("1990 2000 2010", "2005/1/1 2005/12/31", 2100),
        ("1990 2000 2010", "1/2005 12/2005", 2100),
        ("1990.0 2000.0 2010.0", "1995", 600),
        ("90 00 10", "1995", 600),
        ("90 0 10", "05", 2100),
        ("1990 2000 2010", "95", 600),
        ("90/7/1 00/7/1 10/7/1", "2005", 2100),
        ("7/1/90 7/1/00 7/1/10", "2005", 2100),
        ("7/1/1990 7/1/2000 7/1/2010", "2005", 2100),
        ("30.06.1990 30.06.2000 30.06.2010", "2005", 2100),
        ("1990-01-01 2000-01-01 2010-01-01", "2005", 2200),
        ("1990/1 2000/1 2010/1", "2005/1", 2100),
        ("0 200 400", "100", 600),
        ("1 11 21", "6", 600),
    ],
)
def test_dates(times, cases, expected):
    assert growing(times, cases) == pytest.approx(expected, abs=1)


def test_a_study_period():
    # Half a year level, and half a year rising by 100 a year.
    assert growing("1990 2000 2010", "", study_period=(1990, 1990)) == pytest.approx(112.5)
    table = satscan("A 2 2001\nA 3 2002/5\n", "A 2000 9\nB 2000 9\n", study_period=(2002, "2002/6"))
    assert table["cases"].tolist() == [3, 0]


@pytest.mark.parametrize(
    ("times", "cases", "options", "message"),
    [
        ("1990 2000 2010", "", {}, "study_period="),
        ("1990 2000 2010", "2000", {"study_period": (2005, 2001)}, "ends before"),
        ("1990 2000 2010", "2000", {"study_period": (2005, 2006)}, "No case"),
        ("1990 2000 2010", "2000", {"study_period": "20"}, "a first and a last"),
        ("1990 2000 2010", "36708", {}, "Some times are dates"),
        ("1990 2000 2010", "2000/2/30", {}, "'2000/2/30' is not"),
        ("01/01/01 01/01/11 01/01/21", "2005", {}, "four digits"),
    ],
)
def test_dates_that_leave_the_period_open(times, cases, options, message):
    with pytest.raises(InputError, match=message):
        growing(times, cases, **options)


def test_covariates():
    # The old have nine times the risk, which explains all of the difference.
    people = "A 1 100 young\nA 1 300 old\nB 1 300 young\nB 1 100 old\n"
    for cases in (
        "A 1 young\nA 27 old\nB 3 young\nB 9 old\n",
        "A 1 1 YOUNG\nA 27 1 Old\nB 3 1 young\nB 9 1 old\n",
    ):
        table = satscan(cases, people)
        assert (table["cases"] / table["population"]).tolist() == pytest.approx([0.05, 0.05])


def test_ids_that_a_spreadsheet_changed_and_spare_places():
    places = "01001 500 1\n01003 2 2\n01005 3 3\n"
    table = satscan("1001 2\n01001 1\n1003.0 4\n", "1003 1 10\n1001 1 20\n", places)
    assert table.to_numpy()[:, :3].tolist() == [["01001", 3, 20], ["01003", 4, 10]]
    with pytest.raises(InputError, match="unknown location ids: '7'"):
        satscan("7 1\n", "07 1 5\n007 1 5\n", "07 500 1\n007 2 2\n")


def test_what_is_refused():
    plain = "A 1\n", "A 1 5\nB 1 5\n", "A 40 -70\nB 41 -71\n"
    assert satscan(*plain, degrees=True)["longitude"].tolist() == [-70, -71]
    assert satscan("A 1\nC 1\n", plain[1], allow_unmatched=True)["cases"].tolist() == [1, 0]
    for files, message in [
        (plain, "degrees=True or degrees=False"),
        (("C 1\n", plain[1]), "unknown location ids: 'C'"),
        (("A 1\nC 1\n", plain[1]), "allow_unmatched=True"),
        (("B 1\n", "A 1 5\n"), "lacks the locations 'B'"),
        (("A 1\nB one\n", plain[1]), "Line 2"),
    ]:
        with pytest.raises(InputError, match=message):
            satscan(*files)
