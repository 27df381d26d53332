"""Imports run one way: apps and cli, plots, methods and io, kernels."""

import ast
import subprocess
import sys

import pytest

from locations import REPOSITORY

LAYERS = {"cli": 4, "__main__": 4, "apps": 3, "plots": 2}  # all else in the package is 1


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


def test_no_layer_imports_a_higher_one():
    package, faults = REPOSITORY / "workbench/terrazzo", []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = LAYERS.get(path.relative_to(package).with_suffix("").parts[0], 1)
        for top, part, *_ in ([*name, ""] for name in imported(path)):
            if top == "terrazzo" and LAYERS.get(part, 1) > own:
                faults.append((path, part))
            if own < {"bokeh": 2, "panel": 3, "ipywidgets": 3, "typer": 4}.get(top, 0):
                faults.append((path, top))
    assert not faults


@pytest.mark.slow
def test_slow_libraries_wait_until_they_are_used():
    script = "import terrazzo as tz; [getattr(tz, name) for name in dir(tz)]"
    loaded = modules_after(script)
    assert {"terrazzo.potts", "terrazzo.scan", "terrazzo.plots.reports"} <= loaded
    assert not {"anndata", "arviz_stats", "distributed", "panel"} & loaded


def test_the_package_and_the_command_start_without_numpy():
    assert "numpy" not in modules_after("import terrazzo.cli")
