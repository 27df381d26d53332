"""A version of the code that decides a fit's numbers, which follows from that code itself.

It is a hash of the module that runs a fit, and of every module of ours that this imports, in turn.
Comments, docstrings, blank lines and line endings do not count, so they cost no one a refit.
"""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path

import terrazzo
import terrazzo_kernels

_START = "terrazzo.cohort.records"
_PACKAGES = {
    package.__name__: Path(package.__path__[0]) for package in (terrazzo, terrazzo_kernels)
}
# What the readers make of a file is in the hash of its cells. These others decide no number.
_LEFT_OUT = "terrazzo.io.", "terrazzo.errors.", "terrazzo.run."
_CHOOSES_CELLS = "terrazzo.io.cells.check"


def sampler_sources() -> dict[str, str]:
    """The code of each module that counts, by name."""
    sources: dict[str, str] = {}
    waiting = [_START]
    while waiting:
        name = waiting.pop()
        counts = name == _CHOOSES_CELLS or not f"{name}.".startswith(_LEFT_OUT)
        if counts and name not in sources and (file := _file(name)):
            text = file.read_text("utf-8")
            tree = ast.parse(text)
            sources[name] = _code(text, tree)
            waiting += _imports(tree)
    return sources


def sampler_version() -> str:
    return hashlib.sha256(repr(sorted(sampler_sources().items())).encode()).hexdigest()[:12]


def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package not in _PACKAGES or not parts:
        return None
    path = _PACKAGES[package].joinpath(*parts)
    return next(filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")), None)


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield str(node.module)
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _code(text: str, tree: ast.Module) -> str:
    """Lines, and not the tree itself, which differs between versions of Python."""
    lines = text.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            for number in range(node.lineno - 1, node.end_lineno or node.lineno):
                lines[number] = ""
    kept = (line.partition("  # ")[0].rstrip() for line in lines)
    return "\n".join(line for line in kept if line and not line.lstrip().startswith("#"))


# Read on import, since an upgrade may later change the files under a running worker.
SAMPLER_VERSION = sampler_version()
