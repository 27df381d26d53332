"""The tutorial runs as it is written, and shows what it says."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from commands import terrazzo
from locations import REPOSITORY

TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.M | re.S)


@pytest.mark.slow
def test_the_tutorial_shows_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    printed, variables = [], {}
    for block in blocks("sh"):
        outcome = terrazzo(*shlex.split(block.replace("\\\n", ""))[1:])
        assert outcome.code == 0, outcome.err
        printed += [outcome.err, outcome.out]
    for block in blocks("py"):
        exec(block, variables)
    said = " ".join([*printed, *capsys.readouterr().out.split()])

    quotations = re.findall(r"(?:^> .*\n)+", TUTORIAL, re.M)
    assert quotations
    for quotation in quotations:
        assert " ".join(line[2:] for line in quotation.splitlines()) in said

    table = pd.read_csv("study/survival.csv", index_col=["measure", "feature"]).sort_index()
    header, _, *rows = (
        re.search(r"^\| measure .*?\n\n", TUTORIAL, re.M | re.S)[0].strip().split("\n")
    )
    for row in rows:
        measure, feature, *numbers = row.replace(r"\|", "|").strip("| ").split(" | ")
        for column, number in zip(header.strip("| ").split(" | ")[2:], numbers, strict=True):
            places = len(number.partition(".")[2])
            assert f"{table.loc[(measure, feature), column]:.{places}f}" == number

    for folder in "study/figures", "enrichment":
        (curves,) = Path(folder).glob("*survival*median*.pdf")
        assert curves.read_bytes().startswith(b"%PDF")
    assert list(Path("biopsy").glob("*.pdf"))
    assert "The analysis took in" in Path("study/report.html").read_text("utf-8")


@pytest.mark.parametrize("idle", [["--niches", 2], ["--classes", 4], ["--density", 2]])
def test_simulated_patients_refuse_the_options_of_other_simulations(idle, tmp_path):
    outcome = terrazzo("simulate", "--patients", 4, *idle, "--out", tmp_path)
    assert f"{idle[0]} has no effect with --patients" in outcome.err
