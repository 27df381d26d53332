"""The files that a result gives. The command, the pages and the check for overwriting use them.

Each method declares its own in `terrazzo.METHOD.outputs`:

    outputs = Outputs(Output("summary.csv", "A row a cluster.", lambda result, _: summary(result)))
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.resources import files
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo.io.tables.write import csv_bytes

Content = pd.DataFrame | str | bytes
# What the user chose after the run, or what a result does not hold: a cut, the cells' ids.
View = Mapping[str, Any]


@dataclass(frozen=True)
class Output:
    """A kind of file. An `optional` one may raise InputError, to ask for more than the rest do."""

    name: str
    about: str | Callable[[xr.Dataset, View], str]
    make: Callable[[xr.Dataset, View], Content]
    when: Callable[[xr.Dataset], bool] = lambda _: True
    optional: bool = False


@dataclass(frozen=True)
class File:
    """One file of one result, not yet made."""

    about: str
    make: Callable[[], Content]
    optional: bool = False

    def content(self) -> bytes:
        made = self.make()
        if isinstance(made, pd.DataFrame):
            return csv_bytes(made)
        return made.encode() if isinstance(made, str) else made


class Outputs:
    """Call it for the files of a result, by name. Nothing is made until a file is asked for.

    `folders` are those that the method's command may write beside them.
    """

    def __init__(self, *kinds: Output, folders: Sequence[str] = ()) -> None:
        self._kinds = kinds
        self.names = [*(kind.name for kind in kinds), *folders]

    def __call__(self, result: xr.Dataset, **view: Any) -> dict[str, File]:
        return {
            kind.name: File(
                kind.about if isinstance(kind.about, str) else kind.about(result, view),
                partial(kind.make, result, view),
                kind.optional,
            )
            for kind in self._kinds
            if kind.when(result)
        }


def methods_with_outputs() -> list[str]:
    return sorted(
        part.name for part in files("terrazzo").iterdir() if (part / "outputs.py").is_file()
    )


def outputs_of(method: str) -> Outputs:
    outputs: Outputs = import_module(f"terrazzo.{method}.outputs").outputs
    return outputs
