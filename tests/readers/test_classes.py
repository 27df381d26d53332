"""Classes from a column, from markers and from a second table."""

import numpy as np
import pandas as pd
import pytest

from readers.tables import classes, notes, text
from terrazzo.errors import InputError
from terrazzo.io.cells.classes import recode_classes
from terrazzo.io.cells.read import read_cells


def table(**columns):
    return pd.DataFrame(columns).assign(x=1.0, y=2.0)


def test_odd_names_survive_and_unclassified_cells_are_counted():
    kept = ["NA", "1", "01", "CD8+", "Ki67: CD20", "Unknown", "0", "None"]
    none = ["", "#N/A", "unlabelled", "Unlabeled", "UNCLASSIFIED"]
    cells = read_cells(text(table(cell_type=kept + none).to_csv(index=False)))
    assert classes(cells) == kept + [""] * 5
    assert "5 of 13 cells are unclassified" in notes(cells)


def test_whole_numbers_lose_their_decimals_but_subclusters_keep_them():
    numbered = table(cluster=[1, np.nan, 2])
    assert classes(read_cells(numbered)) == classes(read_cells(text(numbered.to_csv())))
    assert classes(read_cells(numbered)) == ["1", "", "2"]
    assert classes(read_cells(table(k=["2,0", "2,1"]), cell_class="k")) == ["2,0", "2,1"]


def test_classes_that_differ_in_case_are_pointed_out():
    assert "'Tumor', 'tumor' differ only" in notes(read_cells(table(type=["tumor", "Tumor"])))


@pytest.mark.parametrize("columns", [{"label": range(9)}, {"type": [0.5, 0.7]}, {"CD8": [0, 1]}])
def test_numbers_are_not_taken_unasked(columns):
    with pytest.raises(InputError, match="cell_class="):
        read_cells(table(**columns))


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("FALSE", "TRUE"), ("M-", "M+"), ("0,0", "1,0")])
def test_markers(no, yes):
    source = table(cd8=[yes, yes, no, no, None], PD1=[yes, no, yes, no, no])
    listed = read_cells(source, markers=["CD8", "PD1"])
    assert classes(listed) == ["CD8+ PD1+", "CD8+", "PD1+", "", ""]
    ranked = read_cells(source, markers={"PD1": "spent", "CD8": "T"}, negative="other")
    assert classes(ranked) == ["spent", "T", "spent", "other", ""]


@pytest.mark.parametrize("seed", range(10))
def test_labels_join_by_id_in_any_order(seed):
    rng = np.random.default_rng(seed)
    ids = rng.permutation(100)
    labelled = [*rng.permutation(ids[:80]), 500, 501]
    labels = pd.DataFrame({"Barcode": labelled, "Cluster": [key % 3 for key in labelled]})
    cells = read_cells(table(cell_id=ids), labels=text(labels.to_csv(index=False)))
    assert classes(cells) == [str(key % 3) for key in ids[:80]] + [""] * 20
    assert "20 of 100 cells have no label, and 2 of 82 labels match no cell" in notes(cells)


def test_labels_join_within_images_where_ids_restart():
    labels = pd.DataFrame({"image": ["j", "i"], "id": 1, "kind": ["b", "a"]})
    assert classes(read_cells(table(id=[1, 1], image=["i", "j"]), labels=labels)) == ["a", "b"]


def test_labels_of_one_image_do_not_reach_another():
    labels = pd.DataFrame({"image": ["j", "i", "j"], "id": [1, 1, 2], "kind": ["b", "a", "b"]})
    assert classes(read_cells(table(id=[1, 2], image="i"), labels=labels)) == ["a", ""]


def test_ids_written_as_floats_still_join():
    cells = read_cells(text("id,x,y\n1.0,1,2\n10.0,3,4\n"), labels=text("id,class\n10,b\n1,a\n"))
    assert classes(cells) == ["a", "b"]


def test_labels_may_be_indexed_by_id():
    labels = pd.DataFrame({"kind": ["b", "a"]}, index=["q", "p"])
    assert classes(read_cells(table(id=["p", "q"]), labels=labels)) == ["a", "b"]


@pytest.mark.parametrize(
    ("ids", "labels", "message"),
    [
        ({"area": [1, 2]}, "id,class\n1,a\n", "cell_id="),
        ({"id": [1, 1]}, "id,class\n1,a\n", "Several cells have the id '1'"),
        ({"id": [1, 2]}, "key,class\n1,a\n", "label_id="),
        ({"id": [1, 2]}, ",class\n1,a\n2,b\n", "row numbers"),
        ({"id": [1, 2]}, "id,class\n1,a\n1,b\n", "more than one class"),
        ({"id": [1, 2]}, "id,class\n8,a\n", "2 of 2 cells .* have no match"),
        ({"id": [1, 2]}, "id,coarse,fine\n1,a,b\n", "cell_class="),
    ],
)
def test_doubtful_joins_are_refused(ids, labels, message):
    with pytest.raises(InputError, match=message):
        read_cells(table(**ids), labels=text(labels))


def test_recode_merges_swaps_and_drops_in_a_copy():
    cells = read_cells(table(type=list("abcd")), pixel_size=2)
    recoded = recode_classes(cells, {"a": "b", "b": "a", "c": "a", "d": None})
    assert classes(recoded) == ["b", "a", "a", ""]
    assert recoded.attrs["pixel_size"] == 2
    assert "'d' is dropped" in notes(recoded)
    assert classes(cells) == list("abcd")
    assert "dropped" not in notes(cells)
    with pytest.raises(InputError, match="No cell has the class 'e'"):
        recode_classes(cells, {"e": None})


@pytest.mark.parametrize("word", ["N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "#REF!"])
def test_codes_for_a_missing_class(word):
    assert classes(read_cells(text(f"x,y,class\n1,2,NA\n3,4,{word}\n"))) == ["NA", ""]


def test_many_numbered_clusters_are_classes_but_many_numbered_cells_are_not():
    numbers = np.arange(600) % 55
    assert read_cells(table(Cluster=numbers))["cell_class"].nunique() == 55
    with pytest.raises(InputError, match="measurement"):
        read_cells(table(label=numbers))


def test_a_join_that_misses_most_cells_stops():
    cells, labels = table(id=range(10)), pd.DataFrame({"id": range(4), "class": "a"})
    with pytest.raises(InputError, match=r"6 of 10 cells.*allow_unmatched=True"):
        read_cells(cells, labels=labels)
    assert classes(read_cells(cells, labels=labels, allow_unmatched=True)) == ["a"] * 4 + [""] * 6
    assert classes(read_cells(cells[:2], labels=labels)) == ["a", "a"]


def test_ids_that_a_spreadsheet_changed_still_join():
    cells = text("image,id,x,y\n01,007,1,2\n02,007,3,4\n02,1000,5,6\n")
    labels = text("image,id,class\n2,1.00E+03,c\n2,7,b\n1,7,a\n")
    assert classes(read_cells(cells, labels=labels)) == ["a", "b", "c"]


def test_long_ids_stay_exact_and_rounded_ones_are_named():
    ids = [f"39000000000011000{n:02}" for n in range(3)]
    cells = text(pd.DataFrame({"EntityID": ids, "center_x": 1, "center_y": 2}).to_csv(index=False))
    labels = pd.DataFrame({"EntityID": list(map(int, ids[::-1])), "cell_type": list("cba")})
    joined = read_cells(cells, labels=labels)
    assert (classes(joined), joined.attrs["unit"]) == (list("abc"), "µm")
    with pytest.raises(InputError, match="spreadsheet may have rounded"):
        read_cells(cells, labels=text(labels.assign(EntityID="3.9E+18").to_csv(index=False)))


@pytest.mark.parametrize(
    "keys", [["fov", "cell_ID"], ["cell_id"], ["cell"], ["slide_ID", "fov", "cell_ID"]]
)
def test_cosmx_labels_join_on_either_of_its_ids(keys):
    cells = pd.DataFrame({"fov": [1, 1, 2, 2], "cell_ID": [1, 2, 1, 2], "slide_ID": 1})
    cells["cell_id"] = cells["cell"] = [f"c_1_{f}_{c}" for f, c in cells[["fov", "cell_ID"]].values]
    cells = cells.assign(CenterX_global_px=range(4), CenterY_global_px=1)
    labels = cells[keys].assign(cell_type=list("abcd"))[::-1]
    assert classes(read_cells(cells, labels=labels)) == list("abcd")


@pytest.mark.parametrize("scope", ["ImageNumber", "patient", "Metadata_Well", "q"])
def test_labels_join_within_whatever_makes_ids_unique(scope):
    cells = table(**{scope: np.repeat([1, 2], 3), "ObjectNumber": [1, 2, 3] * 2})
    labels = cells[[scope, "ObjectNumber"]].assign(cell_type=list("abcdef"))[::-1]
    assert classes(read_cells(cells, labels=labels)) == list("abcdef")


def test_labels_do_not_join_on_row_numbers_that_happen_to_fit():
    cells = table(barcode=list("pqr"), id=[1, 2, 3])
    labels = pd.DataFrame({"id": [1, 2, 3], "barcode": list("rqp"), "class": list("cba")})
    with pytest.raises(InputError, match="cell_id= and label_id="):
        read_cells(cells, labels=labels)
    assert classes(read_cells(cells, labels=labels, cell_id="barcode")) == list("abc")
    assert classes(read_cells(cells.drop(columns="id"), labels=labels)) == list("abc")


def test_ids_from_0_do_not_join_ids_from_1():
    labels = pd.DataFrame({"id": range(9), "class": list("abcabcabc")})
    with pytest.raises(InputError, match=r"count from 1 .* from 0"):
        read_cells(table(id=range(1, 10)), labels=labels)


def test_xenium_explorer_groups():
    labels = text("cell_id,group,color\nq,T,#00ff00\np,B,#ff0000\n")
    assert classes(read_cells(table(cell_id=["p", "q"]), labels=labels)) == ["B", "T"]


def test_spaces_and_accents_that_look_alike_make_one_class():
    names = ["T é", "T\N{NO-BREAK SPACE}é", "T e\N{COMBINING ACUTE ACCENT}"]
    assert classes(read_cells(table(type=names))) == ["T é"] * 3


def test_labels_that_r_wrote_with_row_names():
    labels = text("cell_type\nq\tT\np\tB\nr\tB\n")
    assert classes(read_cells(table(cell_id=list("pqr")), labels=labels)) == list("BTB")
