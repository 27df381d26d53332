"""A version of the code that decides a fit's numbers, which follows from that code itself.

It is a hash of the module that runs a fit, and of every module of ours that this imports, in turn.
Comments, docstrings, blank lines and line endings do not count, so they cost no one a refit.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import terrazzo
import terrazzo_kernels

_PACKAGES = {
    package.__name__: Path(package.__path__[0]) for package in (terrazzo, terrazzo_kernels)
}
# What the readers make of a file is in the hash of its cells. These others decide no number.
_LEFT_OUT = tuple(f"terrazzo.{name}." for name in ("io", "errors", "run", "settings", "outputs"))
_CHOOSES_CELLS = "terrazzo.io.cells.check"


def code_version(module: str) -> str:
    """Call it on import, since an upgrade may later change the files under a running worker."""
    return hashlib.sha256(repr(sorted(counted_code(module).items())).encode()).hexdigest()[:12]


def counted_code(module: str) -> dict[str, str]:
    """The code of each module that counts, by name."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        counts = name == _CHOOSES_CELLS or not f"{name}.".startswith(_LEFT_OUT)
        if counts and name not in sources and (file := _file(name)):
            sources[name], imported = _parsed(file.read_text("utf-8"), name)
            waiting += imported
    return sources


@cache  # the methods share many modules
def _parsed(text: str, module: str) -> tuple[str, list[str]]:
    tree = ast.parse(text)
    return _code(text, tree), list(_imports(tree, module))


def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package not in _PACKAGES or not parts:
        return None
    path = _PACKAGES[package].joinpath(*parts)
    # A lazy package's imports are in its stub.
    files = path.with_suffix(".py"), path / "__init__.pyi", path / "__init__.py"
    return next(filter(Path.is_file, files), None)


def _imports(tree: ast.Module, importer: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # Only stubs have relative imports.
            yield (module := resolve_name("." * node.level + (node.module or ""), importer))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _code(text: str, tree: ast.Module) -> str:
    """Lines, and not the tree itself, which differs between versions of Python."""
    lines = text.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            for number in range(node.lineno - 1, node.end_lineno or node.lineno):
                lines[number] = ""
    kept = (line.partition("  # ")[0].rstrip() for line in lines)
    return "\n".join(line for line in kept if line and not line.lstrip().startswith("#"))
