"""Every public function describes its arguments."""

import inspect
import re

import terrazzo as tz


def public_functions(module, path="tz"):
    """Those of `__all__`, or else those that the module itself defines."""
    listed = getattr(module, "__all__", None)
    for name in listed or [name for name in vars(module) if not name.startswith("_")]:
        value = getattr(module, name)
        if listed and inspect.ismodule(value):
            yield from public_functions(value, f"{path}.{name}")
        elif inspect.isfunction(value) and (listed or value.__module__ == module.__name__):
            yield f"{path}.{name}", value


def described(function):
    """The names under Args, which has entries such as `cut, fdr: As for ...`."""
    section = (inspect.getdoc(function) or "").partition("\nArgs:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^    (\w[\w, ]*): \S", section, re.M)
    return {name for entry in entries for name in entry.split(", ")}


def test_public_functions_describe_their_arguments_and_no_others():
    functions = dict(public_functions(tz))
    assert {"tz.load", "tz.scan.bell.pmf", "tz.plots.cohort.forest"} <= set(functions)
    assert [name for name, function in functions.items() if not function.__doc__] == []
    wrong = {
        name: described(function) ^ set(inspect.signature(function).parameters)
        for name, function in functions.items()
    }
    assert {name: arguments for name, arguments in wrong.items() if arguments} == {}
