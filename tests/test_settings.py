"""One declaration gives an option's checks, help and flag, and errors name it as data."""

import inspect
import pickle
from dataclasses import dataclass
from typing import Literal

import pytest

import terrazzo as tz
from terrazzo.cli.command import as_flag
from terrazzo.errors import InputError, Option
from terrazzo.io.cells.settings import CellSettings
from terrazzo.potts.settings import Settings
from terrazzo.settings import Declared, documented, setting


@dataclass(frozen=True)
class Example(Declared):
    kind: Literal["a", "b"] = setting("a", "Which.")
    max_count: int | None = setting(None, "How many.", within=(1, 9))
    size: float = setting(1.0, "How large.", positive=True)


@pytest.mark.parametrize(
    "wrong", [{"kind": "c"}, {"max_count": 1.5}, {"max_count": 10}, {"size": None}]
)
def test_limits_are_checked_and_the_error_knows_its_option(wrong):
    with pytest.raises(InputError) as raised:
        Example(**wrong)
    assert [option.name for option in raised.value.options] == list(wrong)


def test_changed_settings_repeat_a_run():
    settings = Example.among({"max_count": 3, "size": None, "kind": "a", "other": 1})
    assert settings.changed() == {"max_count": 3}
    assert Example(**settings.changed()) == settings


def test_help_reaches_the_docstring():
    @documented(Example, without=["size"])
    def call():
        """Args:
        {settings}
        """

    assert "max_count: How many." in call.__doc__
    assert 'kind: Which. One of "a", "b".' in call.__doc__
    assert "size" not in call.__doc__


def test_calls_take_the_declared_options_with_their_defaults():
    for function, declaration in ((tz.potts.fit, Settings), (tz.read_cells, CellSettings)):
        taken = inspect.signature(function).parameters
        assert {name: taken[name].default for name in declaration.declared()} == vars(declaration())


@pytest.mark.parametrize(
    ("option", "python", "flag"),
    [
        (Option("cell_class"), "cell_class=", "--cell-class"),
        (Option("max_share", bare=True), "max_share", "--max-share"),
        (Option("scale", False), "scale=False", "--no-scale"),
        (Option("overwrite", True), "overwrite=True", "--overwrite"),
        (
            Option("image", ["TMA core", ""]),
            "image=['TMA core', '']",
            "--image 'TMA core' --image ''",
        ),
    ],
)
def test_each_front_spells_an_option_its_own_way(option, python, flag):
    error = pickle.loads(pickle.dumps(InputError(f"In 'time=0', give {option}.")))
    assert str(error) == f"In 'time=0', give {python}."
    assert error.worded(as_flag) == f"In 'time=0', give {flag}."


def test_an_error_keeps_its_options_when_quoted_or_renamed():
    inner = InputError(f"Give {Option('patient', 'id')}.")
    outer = InputError(f"In t.csv: {inner.template}").renamed(patient="patient_id")
    assert str(outer) == "In t.csv: Give patient_id='id'."
