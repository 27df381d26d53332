"""What the site takes from the rest of the repository: its root's pages, options and docstrings."""

import inspect
import re
from itertools import groupby
from typing import Any

from sphinx.application import Sphinx
from typer.main import get_command

from terrazzo.cli import app as command_line

ROOT_PAGES = {"index": "README.md", "changelog": "CHANGELOG.md"}


def add_root_page(app: Sphinx, page: str, source: list[str]) -> None:
    if page in ROOT_PAGES:
        text = (app.srcdir.parent / ROOT_PAGES[page]).read_text("utf-8")
        text = re.sub(r"\]\((?!\w+:|#)", "](../", text).replace("](../docs/", "](")
        source[0] = f"{text}\n{source[0]}"
    for name, file in ROOT_PAGES.items():
        source[0] = source[0].replace(f"](../{file}", f"]({name}.md")


def add_options(_: Sphinx, page: str, source: list[str]) -> None:
    if page == "commands":
        commands = get_command(command_line).commands
        names = sorted(commands)
        source[0] += "\n" + " · ".join(f"[{name}](#{name})" for name in names) + "\n"
        source[0] += "".join(_command(name, commands[name]) for name in names)


def _command(name: str, command: Any) -> str:
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    usage = " ".join(["terrazzo", name, *map(_spelling, arguments), "[OPTIONS]"])
    lines = ["", f"## {name}", "", f"```text\n{usage}\n```", "", _escaped(command.help)]
    sections = list(dict.fromkeys([None, *map(_section, command.params)]))
    in_order = sorted(command.params, key=lambda one: sections.index(_section(one)))
    for section, options in groupby(in_order, _section):
        lines += ["", "{.options}", f"| {section or 'General'} | |", "|---|---|"]
        lines += [f"| `{_spelling(one)}` | {_meaning(one)} |" for one in options]
    return "\n".join(lines) + "\n"


def _section(option: Any) -> str | None:
    return option.rich_help_panel


def _spelling(option: Any) -> str:
    if option.param_type_name == "argument":
        return option.name.upper() + "..." * (option.nargs < 0)
    return "`, `".join([*option.opts, *option.secondary_opts])


def _meaning(option: Any) -> str:
    text = _escaped(option.help or "")
    if option.multiple:
        text += " Can be repeated."
    if option.default is True:
        text += " On by default."
    elif option.default is not None and option.default is not False:
        text += f" Default: `{option.default}`."
    return text


def _escaped(text: str) -> str:
    return re.sub(r"--\w[\w-]*", r"`\g<0>`", re.sub(r"([|*_<\[])", r"\\\1", text))


def link_docstring(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, lines: list[str]
) -> None:
    short = name.rpartition(".")[2]
    if kind == "module" and hasattr(thing, "__all__"):
        functions = [one for one in thing.__all__ if inspect.isfunction(getattr(thing, one))]
        lines[:] = [" · ".join(f":py:obj:`{one}`" for one in functions), ""]
    elif short.startswith("start"):  # its twin, which waits, has the long list of arguments
        twin = short.partition("_")[2] or ("measure" if "neighbours" in name else "fit")
        lines[1:] = ["", f"As for `{twin}`, which waits for the result."]
    text = "\n".join(lines)
    text = re.sub(r"\bdocs/([\w-]+)\.md", r":doc:`/\1`", text)
    text = re.sub(r"(\b[Aa]s\s+for\s+|(?=`terrazzo\.))(`[\w.]+`)", r"\1:py:obj:\2", text)
    text = re.sub(r"`(Run|Status)`", r":py:class:`~terrazzo.run.\1`", text)
    # Napoleon would take what comes before a colon for the type that is returned.
    text = re.sub(r"^Returns:$", ":returns:", text, flags=re.M)
    lines[:] = text.split("\n")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_root_page)
    app.connect("source-read", add_options)
    app.connect("autodoc-process-docstring", link_docstring, priority=400)  # before Napoleon
