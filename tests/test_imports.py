"""The layout's rules: imports run one way, methods stand alone, and each has the same files."""

import ast
import re
import subprocess
import sys

import pytest

from locations import REPOSITORY

PACKAGE = REPOSITORY / "workbench/terrazzo"
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})
METHODS = sorted({path.parent.name for path in PACKAGE.glob("*/outputs.py")} - {"cohort"})
# From the bottom. A part may import those of lower layers, and none other of its own.
LAYERS = [
    {"errors", "digits"},
    {"settings", "run", "draws"},
    {"io"},
    {"outputs", "examples", "tissue", "workers"},
    {*METHODS, "outcomes", "teaching"},
    {"cohort", "accounts"},
    {"plots"},
    {"apps"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
LIBRARIES = {
    "bokeh": "plots",
    "matplotlib": "plots",
    "panel": "apps",
    "ipywidgets": "apps",
    "typer": "cli",
}
METHOD_FILES = {
    "settings",
    "fitting",
    "job",
    "dataset",
    "summaries",
    "wording",
    "account",
    "outputs",
    "simulation",
}


def part_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts[0]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def modules_after(script):
    command = sys.executable, "-c", f"{script}; import sys; print(*sys.modules)"
    return set(subprocess.check_output(command, text=True).split())


def test_kernels_import_only_numpy_and_numba():
    paths = (REPOSITORY / "kernels").rglob("*.py")
    packages = {name[0] for path in paths for name in imported(path)} - sys.stdlib_module_names
    assert packages == {"numba", "numpy", "terrazzo_kernels"}


def test_each_part_imports_only_lower_layers():
    faults = []
    for path in SOURCES:
        own = part_of(path)
        for top, part, *_ in ([*name, ""] for name in imported(path)):
            if top == "terrazzo" and part not in ("", own) and HEIGHT[part] >= HEIGHT[own]:
                faults.append((path, part))
            if top in LIBRARIES and HEIGHT[own] < HEIGHT[LIBRARIES[top]]:
                faults.append((path, top))
    assert not faults


def test_the_running_of_a_cohort_knows_no_method():
    for name in ("store", "stages", "job", "dataset", "parts"):
        parts = {name[1] for name in imported(PACKAGE / f"cohort/{name}.py") if len(name) > 1}
        assert not parts.intersection(METHODS), name


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_the_same_files(method):
    assert {path.stem for path in (PACKAGE / method).glob("*.py")} >= METHOD_FILES


def test_options_are_never_found_by_reflection():
    calls = (
        (path.name, ast.unparse(node.func))
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
    )
    assert not [call for call in calls if call[1] in ("locals", "signature", "inspect.signature")]


def test_no_error_spells_an_option_by_hand():
    faults = [
        (path.name, text.value)
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "InputError"
        for text in ast.walk(node)
        if isinstance(text, ast.Constant) and re.search(r"\b[a-z_]+=|--[a-z]", str(text.value))
    ]
    assert not faults


@pytest.mark.slow
def test_slow_libraries_wait_until_they_are_used():
    script = "import terrazzo as tz; [getattr(tz, name) for name in dir(tz)]"
    loaded = modules_after(script)
    assert {"terrazzo.potts", "terrazzo.scan", "terrazzo.plots.reports"} <= loaded
    assert not {"anndata", "arviz_stats", "distributed", "matplotlib", "panel"} & loaded


def test_the_package_and_the_command_start_without_numpy():
    assert "numpy" not in modules_after("import terrazzo.cli")
