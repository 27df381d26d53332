"""Workbooks, Parquet, AnnData and DataFrames, and the limits on their size."""

import gzip
import io
from types import SimpleNamespace
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest

from readers.tables import classes, text, workbook
from terrazzo.errors import InputError
from terrazzo.io import content
from terrazzo.io.cells.read import read_cells
from terrazzo.io.content import Upload
from terrazzo.io.tables.delimited import DelimitedText
from terrazzo.io.tables.table import open_table

ROWS = [["x", "y", "class"], [1.5, 2, "NA"], [3, 4, 1]]
FRAME = pd.DataFrame({"x": [1.5, 3], "y": [2, 4], "class": ["NA", "1"]})
CSV = FRAME.to_csv(index=False)


def h5ad(change=lambda root: None):
    with h5py.File(buffer := io.BytesIO(), "w") as root:
        root["obs/_index"] = ["p", "q"]
        root["obs/phenotype/categories"] = ["é"]
        root["obs/phenotype/codes"] = [0, -1]
        root["obs/patient/values"] = [7, 7]
        root["obs/patient/mask"] = [False, False]
        root["obs"].attrs.update({"_index": "_index", "column-order": ["phenotype", "patient"]})
        root["obsm/spatial"] = [[1.0, 2.0], [3.0, 4.0]]
        change(root)
    return Upload("cells.h5ad", buffer.getvalue())


def h5ad_with_positions(**dataset):
    def change(root):
        del root["obsm/spatial"]
        root.create_dataset("obsm/spatial", dtype=float, **dataset)

    return h5ad(change)


CONTAINERS = {
    "gzip": Upload("cells.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
    "parquet": Upload("cells.parquet", FRAME.to_parquet()),
    "xlsx": workbook({"About": [["A study"]], "Cells": [["Slide 7"], [], *ROWS[:2], [], ROWS[2]]}),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_content_tells_the_kind_of_file(kind, tmp_path):
    path = tmp_path / "misnamed.txt"
    path.write_bytes(CONTAINERS[kind].content)
    for source in (path, str(path), CONTAINERS[kind], FRAME):
        pd.testing.assert_frame_equal(read_cells(source), read_cells(text(CSV)))


@pytest.mark.parametrize("kind", [*CONTAINERS, "h5ad"])
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_file_cut_short_is_refused(kind, share):
    whole = CONTAINERS.get(kind) or h5ad()
    with pytest.raises(InputError, match=whole.name):
        read_cells(Upload(whole.name, whole.content[: int(share * len(whole.content))]))


def test_rival_sheets_are_asked_about():
    book = workbook({"One": ROWS, "Two": ROWS[:2]})
    with pytest.raises(InputError, match=r"'One', 'Two'.*sheet="):
        read_cells(book)
    assert len(read_cells(book, sheet="Two")) == 1
    with pytest.raises(InputError, match="no sheet 'Three'"):
        read_cells(book, sheet="Three")


def test_anndata_file_and_object_agree():
    obs = pd.DataFrame({"phenotype": pd.Categorical(["é", None]), "patient": 7}, index=["p", "q"])
    cells = read_cells(SimpleNamespace(obs=obs, obsm={"spatial": np.array([[1, 2], [3, 4]])}))
    pd.testing.assert_frame_equal(cells, read_cells(h5ad()))
    assert classes(cells) == ["é", ""]
    assert obs.assign(back=cells["y"][::-1])["back"].to_dict() == {"p": 2, "q": 4}


def test_what_the_anndata_package_writes(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"leiden": ["0", "0", "1"], "n": pd.array([1, None, 3])}, index=list("pqr"))
    data = anndata.AnnData(obs=obs, obsm={"spatial": np.arange(6.0).reshape(3, 2)})
    data.write_h5ad(tmp_path / "cells.h5ad")
    pd.testing.assert_frame_equal(read_cells(tmp_path / "cells.h5ad"), read_cells(data))
    assert read_cells(data[1:])["x"].to_dict() == {"q": 2, "r": 4}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 3]),
        pd.Index([0, 0]),
        pd.Index(["p", "q"], name="cell_id"),
        pd.MultiIndex.from_tuples([("i", 1), ("j", 1)], names=["image", "id"]),
    ],
)
def test_dataframe_keeps_its_index_and_is_left_alone(index):
    source = FRAME.set_axis(index)
    cells = read_cells(source, pixel_size=2)
    assert source.assign(back=cells["x"])["back"].tolist() == [3, 6]
    assert not set(cells.index.names) & set(cells.columns)
    pd.testing.assert_frame_equal(source, FRAME.set_axis(index))


def test_what_is_no_table_is_refused(tmp_path):
    for source, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "absent.csv", "There is no file"),
        (b"x,y", "Upload"),
        (Upload("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))), "not text"),
        (h5ad(lambda root: root.pop("obs")), "no obs table"),
    ]:
        with pytest.raises(InputError, match=message):
            read_cells(source)


def test_h5ad_may_not_point_to_other_files(tmp_path):
    (tmp_path / "other").write_bytes(bytes(32))
    with pytest.raises(InputError, match="other files"):
        read_cells(h5ad_with_positions(shape=(2, 2), external=[(tmp_path / "other", 0, 32)]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Upload("bomb.gz", gzip.compress(bytes(10**7)) * 200), "too large"),
        (lambda: text("x,y,class" + "\n" * (content.MAX_ROWS + 2)), "rows"),
        (lambda: text("x,y," + "a," * content.MAX_COLUMNS), "columns"),
        (lambda: text("word" * 300_000), "characters"),
        (lambda: workbook({"S": [[1] * 16_000, *[[]] * 5_000, [1]]}), "spans over"),
        (lambda: h5ad_with_positions(shape=(10**9, 2), chunks=True), "rows"),
        (lambda: h5ad_with_positions(shape=(2, 10**9), chunks=True), "limit of 1 GB"),
    ],
)
def test_input_past_a_limit_is_refused(make, message):
    source = make()
    with pytest.raises(InputError, match=message):
        read_cells(source)


@pytest.mark.parametrize(("limit", "kind"), [("MAX_BYTES", "xlsx"), ("MAX_ROWS", "parquet")])
def test_containers_have_limits_too(monkeypatch, limit, kind):
    monkeypatch.setattr(content, limit, 1)
    with pytest.raises(InputError, match="limit"):
        read_cells(CONTAINERS[kind])


def test_table_of_other_things_than_cells():
    table = open_table(text("Log ratios\ngene;t0;t1\n007;0,5;NA\nNA;-1;2\n"), wanted=["gene"])
    frame = table.load()
    assert frame.pop("gene").tolist() == ["007", "NA"]
    np.testing.assert_array_equal(
        table.numbers(frame, allow_missing=True), [[0.5, np.nan], [-1, 2]]
    )
    with pytest.raises(InputError, match="'t1' in data row 1"):
        table.numbers(frame)


def test_text_past_the_limit_for_whole_files_is_read_by_its_columns(monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 1000)
    markers = pd.DataFrame(np.random.default_rng(0).random((3000, 40))).add_prefix("marker")
    source = text(markers.assign(x=range(3000), y=2, cell_type="a").to_csv(index=False))
    with mock.patch.object(
        DelimitedText, "load", autospec=True, side_effect=DelimitedText.load
    ) as load:
        assert read_cells(source)["x"].tolist() == list(range(3000))
    assert [names for _, names, rows in (c.args for c in load.call_args_list) if rows is None] == [
        ["x", "y", "cell_type"]
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("block", [64, 66, 68])
def test_a_letter_late_in_a_long_file_keeps_its_encoding(monkeypatch, encoding, block):
    monkeypatch.setattr(content, "_BLOCK", block)
    names = ["a"] * 50 + ["éééµ"] * 50
    source = text("x,y,class\n" + "".join(f"1,2,{name}\n" for name in names), encoding)
    assert classes(read_cells(source)) == names
