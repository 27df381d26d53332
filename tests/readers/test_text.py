"""Delimited text, as people and spreadsheets save it."""

import csv
import gzip
import io
from itertools import product

import numpy as np
import pandas as pd
import pytest

from readers.tables import classes, notes, text
from terrazzo.errors import InputError
from terrazzo.io.cells.read import read_cells
from terrazzo.io.content import Upload

CLASSES = [
    "NA",
    "1",
    "CD8+",
    "Ki67: CD20",
    "épithélial",
    'so-called "B"',
    "a,b",
    "a;b",
    "0",
    "None",
]
HEADERS = [
    ("x", "y", "cell_type"),
    ("Centroid X µm", "Centroid Y µm", "Classification"),
    ("X Position", "Y Position", "Cell Type"),
]
TITLES = [[], [["Export of slide 7"]], [["Cells; x, y and class"], [], ["Operator", "Zoë"]]]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(300))
def test_every_way_of_saving_gives_the_same_cells(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    points = (rng.normal(size=(size, 2)) * 10.0 ** rng.integers(6)).round(pick(rng, [1, 2, 4, 9]))
    kinds = [pick(rng, CLASSES) for _ in range(size)]
    delimiter, mark = pick(rng, ",;\t| "), pick(rng, ".,")
    spell = pick(rng, [str, str.upper, str.lower, lambda name: name.replace(" ", ".")])
    header = [spell(name).replace("\u039c", "U") for name in pick(rng, HEADERS)]
    table = [[*header, "area"]]
    for point, kind in zip(points.tolist(), kinds, strict=True):
        table.append([*(repr(value).replace(".", mark) for value in point), kind, "12"])
    order = rng.permutation(4)
    rows = list(pick(rng, TITLES))
    for row in table:
        rows.append([row[place] for place in order])
        if rng.random() < 0.1:
            rows.append(pick(rng, [[], [""] * 4]))
    csv.writer(
        buffer := io.StringIO(),
        delimiter=delimiter,
        lineterminator=pick(rng, ["\n", "\r\n", "\r"]),
        quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    raw = buffer.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    cells = read_cells(Upload("cells", pick(rng, [bytes, gzip.compress])(raw)))

    np.testing.assert_array_equal(cells[["x", "y"]], points)
    assert classes(cells) == kinds
    assert cells.index.tolist() == list(range(size))


@pytest.mark.parametrize("seed", range(200))
def test_damaged_text_is_read_or_refused_with_a_message(seed):
    rng = np.random.default_rng(seed)
    raw = bytearray(b'id,x,y,class,image\n1,1.5,2,"a",i\n2,3,4.25,b,i\n3,5,6,a,j\n')
    for _ in range(rng.integers(1, 5)):
        raw[rng.integers(len(raw))] = pick(rng, b'\0\xff\n\r",; \t.e-x{[')
    try:
        cells = read_cells(Upload("cells.csv", bytes(raw)))
    except InputError:
        return
    assert np.isfinite(cells[["x", "y"]]).all(axis=None)


@pytest.mark.parametrize(
    "content",
    [
        "x y class\n  1.5    2 a\n3   4   b  \n",
        '"x" "y" "class"\n"1" 1.5 2 "a"\n"2" 3 4 "b"\n',
        '"","x","y","class"\n"1",1.5,2,"a"\n"2",3,4,"b"\n',
        "X,x,y,class\n1,1.5,2,a\n2,3,4,b\n",
        "sep=;\nx;y;class;;\n1,5;2;a;;\n;;;;\n3;4;b;;",
        "x, y, class\n1.5, 2, a\n3 , 4e0, b \n",
        "class,x,y\na,1.5,2\nb,3,4\nTotal:,4.5,6\n",
        "x y z\n1.5 2 a\n3 4 b\n",
    ],
)
def test_layouts(content):
    expected = read_cells(text("x,y,class\n1.5,2,a\n3,4,b\n"))
    pd.testing.assert_frame_equal(read_cells(text(content)), expected)


@pytest.mark.parametrize(
    "header", ["Cell.X.Position,Cell.Y.Position", "cell x position,cell y position"]
)
def test_header_spelling(header):
    assert read_cells(text(f"{header},phenotype\n1,2,a\n")).attrs["format"] == "inForm"


@pytest.mark.parametrize(
    ("value", "number"), [("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5), ("−2", -2)]
)
def test_numbers_as_spreadsheets_show_them(value, number):
    assert read_cells(text(f"x\ty\tclass\n{value}\t7\ta\n"))["x"].item() == number


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        ("x\ty\tclass\n1,234\t7\ta\n", 1234, 1.234),
        ("x\ty\tclass\n1,234\t5,678\ta\n", 1234, 1.234),
        ("x;y;class\n1.234;5.678;a\n", 1.234, 1234),
    ],
)
def test_decimals_or_thousands_are_asked_about(content, as_point, as_comma):
    with pytest.raises(InputError, match=r"'1[.,]234'.*decimal="):
        read_cells(text(content))
    assert read_cells(text(content), decimal=".")["x"].item() == as_point
    assert read_cells(text(content), decimal=",")["x"].item() == as_comma


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *product(["\u03b1SMA", "\u03b3δ T", "肿瘤", "Größe"], ["utf-8", "utf-8-sig", "utf-16"]),
        *product(["épithélial", "é", "µm²", "***"], ["utf-8", "cp1252"]),
    ],
)
def test_letters_survive_their_encoding(name, encoding, rows):
    source = text(f"{name},x,y\n" + f"{name},1,2\n" * rows, encoding)
    assert classes(read_cells(source, cell_class=name)) == [name] * rows


def test_assumptions_are_noted():
    said = notes(read_cells(text("Slide 7\nx;y;class\n1,5;2;a\n3;4\n")))
    for part in ("line 2", "decimal marks", "end early", "unit", "downwards", "1 of 2 cells"):
        assert part in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y,class\n", "no rows"),
        ("1,2,a\n3,4,b\n", "lack a header"),
        ("east,north,class\n1,2,a\n", "x= and y=.*'east', 'north', 'class'"),
        ("x,y,class\n1,2,a\n,4,b\n", "'x' in data row 2 is missing"),
        ("x,y,class\n1,inf,a\n", "not a finite number"),
        ("x,y,class\n1_0,2,a\n", "'1_0'"),
        ("x,y,class\n1,5,2,5,a\n", "Line 2 .* has 5 values"),
        ('x,y,class\n1,2,"a\n3,4,b\n', "Line 2 .* stray quote"),
        ("x;y;class\n1.5;2,5;a\n", "both decimal points"),
        ("x,y,x,class\n1,2,3,a\n", "Choose one with x="),
        ("x,y,class,phenotype\n1,2,a,b\n", "Choose one with cell_class="),
        ("x,y,class\n1,2,a\n-999,4,b\n", "cell 2 is -999, a code for a missing value"),
        ("x y z\n1 2 260\n3 4 -140\n", "depth.*cell_class="),
        ("x y z\n1 2 0\n3 4 5\n5 6 10\n", "depth.*cell_class="),
        ("x,y,class,image\n1,2,a,i\n3,4,b,\n", "blank.*row 2.*image=''"),
    ],
)
def test_message_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_cells(text(content))


def test_a_byte_order_mark_before_a_comment():
    assert classes(read_cells(text("#1.2\r\nx\ty\tclass\r\n3\t4\tµ\r\n", "utf-8-sig"))) == ["µ"]


def test_points_between_thousands_beside_whole_numbers_are_asked_about():
    source = text("x,y,class\n487,1,a\n1.091,2,a\n912,3,a\n")
    with pytest.raises(InputError, match=r"'1\.091'.*decimal="):
        read_cells(source)
    assert read_cells(source, decimal=",")["x"].tolist() == [487, 1091, 912]
