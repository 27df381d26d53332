"""What a cohort needs of a method, to run it on each image. `potts.measure` has an example."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

import pandas as pd
import xarray as xr
from numpy.typing import NDArray

# The few numbers that a cohort keeps of one fit. One of them is `converged`.
Record = dict[str, NDArray[Any]]


class Measure(Protocol):
    """A method with its settings. It is pickled for a cluster's workers."""

    version: ClassVar[str]  # see `io.code_version`
    max_classes: ClassVar[int]

    @property
    def fits(self) -> Mapping[str, Any]:
        """The settings of each fit of an image, by the word in the name of its file."""

    @property
    def iterations(self) -> tuple[int, bool]:
        """The most that a fit runs for, and whether it ends sooner if it converges."""

    def fit(
        self, cells: pd.DataFrame, kind: str, *, keep: bool, threads: int, halt: threading.Event
    ) -> tuple[Record, bytes] | None:
        """Make one of the `fits`: its record and, to `keep`, its result file. None if halted."""

    def variables(
        self, records: Sequence[Sequence[Record]], why: Sequence[str], classes: list[str]
    ) -> xr.Dataset:
        """What the study gains from each image's records: one for each of the `fits`, or none.

        `why` says of each image why it would have none. The dimension `fit` has the `fits` in
        their order.
        """
