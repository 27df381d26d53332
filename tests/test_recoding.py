"""Classes are merged and dropped alike by every command on cells."""

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from commands import terrazzo, without_reports
from terrazzo.io.results import notes

COMMANDS = {
    "fit": ["--iterations", 20, "--chains", 1],
    "neighbours": [],
    "scan": ["--cell-class", "T", "--replicates", 9],
}


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, 500))
    kinds = rng.choice(["CD4", "CD8=hi", "debris", "tumour"], 500)
    pd.DataFrame({"x": x, "y": y, "odd": kinds}).to_csv(tmp_path / "cells.csv", index=False)
    return tmp_path / "cells.csv"


def run(command, file, *rules):
    flags = [word for rule in rules for word in ("--recode", rule)]
    options = *COMMANDS[command], "--class-column", "odd", "--out", file.parent / "out"
    with without_reports():
        return terrazzo(command, file, *options, *flags)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_result_has_the_new_classes_and_says_so(command, file):
    said = run(command, file, "CD4=T", "CD8=hi=T", "debris=")
    result, kinds = tz.load(file.parent / "out/result.nc"), pd.read_csv(file)["odd"]
    for note in ("Class 'CD8=hi' counts as 'T'.", "Class 'debris' is dropped."):
        assert note in notes(result)
        assert said.out.count(note) == 1
    if command == "scan":
        assert result["value"].sum() == kinds.str.startswith("CD").sum()
        assert result["population"].sum() == (kinds != "debris").sum()
    else:
        assert list(result["cell_class"].values) == ["T", "tumour"]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_rules_are_refused_before_any_work(command, file):
    for rules, message in [
        (["CD4"], "--recode takes OLD=NEW"),
        (["CD4=T", "CD4="], "'CD4' in two ways"),
        (["CD3=T"], "No cell has the class 'CD3'"),
    ]:
        assert message in run(command, file, *rules).err
    assert not (file.parent / "out").exists()
