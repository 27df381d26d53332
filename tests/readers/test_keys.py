import numpy as np
import pandas as pd
import pytest

from terrazzo import InputError
from terrazzo.io.tables.keys import match_ids, require_most_matched


@pytest.mark.parametrize(
    ("ids", "known", "places"),
    [
        (["007", "012", "3"], ["12", "7"], [1, 0, -1]),
        (["101", "1001", "2500"], ["1001.0", "1.01E+02", "2,500"], [1, 0, 2]),
        (["P7", "é 1"], ["e\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}1", "p7"], [1, 0]),
        (["007", "07"], ["7"], [-1, -1]),
        (["7"], ["07", "007"], [-1]),
        (["7", "07"], ["07", "7"], [1, 0]),
        (["1.10", "1.1"], ["1.1"], [-1, 0]),
        (["10", "100"], ["1", "1.0"], [-1, -1]),
        (["3900000000001100001"], ["3900000000001100000", "3.9E+18"], [-1]),
        (["", "a", "a"], ["", "a", "a"], [-1, 1, 1]),
        (["a"], [], [-1]),
    ],
)
def test_ids_match_only_where_that_is_unambiguous(ids, known, places):
    assert list(match_ids(pd.Series(ids), pd.Series(known, dtype=object))) == places


def test_columns_make_one_id_without_running_together():
    ids = pd.DataFrame({"image": ["1_1", "1", "02", "2"], "cell": ["1", "1_1", "5", "9"]})
    known = pd.DataFrame({"a": ["1", "02", "1_1"], "b": ["1_1", 5.0, "1"]})
    assert list(match_ids(ids, known)) == [2, 0, 1, -1]


def test_a_join_stops_past_half():
    ids = pd.Series(list("abcd"))

    def check(places, allow=False):
        words = {"what": "cells", "table": "t.csv", "advice": ""}
        require_most_matched(np.array(places), ids, ids, allow_unmatched=allow, **words)

    check([0, 1, -1, -1])
    check([0, -1, -1, -1], allow=True)
    with pytest.raises(InputError, match=r"3 of 4 cells.*allow_unmatched=True"):
        check([0, -1, -1, -1])
    with pytest.raises(InputError, match="4 of 4 cells"):
        check([-1] * 4, allow=True)
