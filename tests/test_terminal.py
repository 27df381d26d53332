"""What the command prints, in any encoding and at 80 columns."""

import pandas as pd
import pytest

from commands import terrazzo
from terrazzo.cli.command import COMMANDS
from terrazzo.cli.printing import console, print_table

LONG = "CD68+CD163+ tumour-associated macrophages | CD4+CD45RO+ memory T cells"


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_help_and_errors_survive_any_encoding(encoding):
    for command in [], *([name] for name in COMMANDS):
        assert terrazzo(*command, "--help", encoding=encoding).code == 0
    assert "one theta." in terrazzo("fit", "--help", encoding=encoding).out.replace(" | | ", " ")
    run = terrazzo("fit", "γδ−細.csv", encoding=encoding)
    assert run.code == 2
    assert "-\\u7d30.csv" in run.err
    assert "gamma" in run.err


def printed(table, capsys, monkeypatch):
    monkeypatch.setattr(console, "width", 80)
    print_table(pd.DataFrame(table), "groups.csv")
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    return [line.strip() for line in lines if line.strip()]


def test_long_names_get_a_line_of_their_own(capsys, monkeypatch):
    numbers = {"θ": "+0.10", "95% interval": "-1.20 to +1.40", "R-hat": "1.01", "ESS": "1,200"}
    table = {"Region": "background", "Classes": [LONG] * 62, **numbers, "Reading": "keep apart"}
    lines = printed(table, capsys, monkeypatch)
    assert lines.count(LONG) == 60
    assert lines.count("background  +0.10  -1.20 to +1.40   1.01  1,200  keep apart") == 60
    assert lines[-1] == "2 more rows are in groups.csv."


def test_a_table_that_fits_has_a_line_a_row(capsys, monkeypatch):
    lines = printed({"Classes": ["a | b", "a | c"], "p": "0.5", "Note": ""}, capsys, monkeypatch)
    assert [lines[0], *lines[2:]] == ["Classes    p", "a | b    0.5", "a | c    0.5"]


def test_no_number_is_lost_among_many_columns(capsys, monkeypatch):
    table = {f"group{number}": [f"{number}.125"] for number in range(20)}
    assert printed(table, capsys, monkeypatch) == [f"{name}: {it}" for name, [it] in table.items()]
