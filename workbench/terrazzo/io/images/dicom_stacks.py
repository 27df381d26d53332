"""Sort DICOM frames into stacks, in each of which a place is imaged once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from terrazzo.io.content import File

_SURVEYS = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SCREEN SAVE"}
# What may tell apart two images of one place, in plain files and in enhanced ones.
_REPEATS = {
    "echo": ("EchoNumbers",),
    "echo time": ("EchoTime", "EffectiveEchoTime"),
    "b value": ("DiffusionBValue",),
    "time point": ("TemporalPositionIdentifier", "TemporalPositionIndex"),
    "acquisition": ("AcquisitionNumber", "FrameAcquisitionNumber"),
    "phase": ("NominalPercentageOfCardiacPhase", "TriggerTime"),
    "kernel": ("ConvolutionKernel",),
    "type": ("FrameType", "ImageType"),
}


@dataclass(frozen=True, eq=False)
class Frame:
    file: File
    record: Any  # the file's tags
    index: int

    @cached_property
    def _holders(self) -> list[Any]:
        """Enhanced files keep a frame's tags in nested groups. Plain ones keep them at the top."""
        own = self.record.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        groups = [*own, *self.record.get("SharedFunctionalGroupsSequence", [])]
        parts = [part for group in groups for part in group if part.VR == "SQ" and part.value]
        return [*(part[0] for part in parts if not part.is_private), self.record]

    def holder(self, name: str) -> Any:
        return next((each for each in self._holders if name in each), self.record)

    def tag(self, *names: str) -> Any:
        values = (self.holder(name).get(name) for name in names)
        return next((value for value in values if value not in (None, "")), None)

    @cached_property
    def axes(self) -> np.ndarray:
        """The directions of a row and of a column, or zeros."""
        return np.array(self.tag("ImageOrientationPatient") or [0] * 6, float).reshape(2, 3)

    @cached_property
    def corner(self) -> np.ndarray | None:
        if not ((corner := self.tag("ImagePositionPatient")) and self.axes.any()):
            return None
        # A dose gives one position, and how far along the stack each of its frames lies.
        offsets = np.atleast_1d(self.tag("GridFrameOffsetVector") or 0).astype(float)
        along = offsets[self.index] - offsets[0] if self.index < offsets.size else 0
        return np.asarray(np.array(corner, float) + along * np.cross(*self.axes))

    @cached_property
    def place(self) -> tuple[float, int]:
        """How far along its stack the frame lies. File names are often in another order."""
        if self.corner is None:
            return self.instance, self.index
        shared = self.holder("ImagePositionPatient") is self.record
        return round(float(np.cross(*self.axes) @ self.corner), 2), self.index * shared

    @property
    def instance(self) -> float:
        return float(self.tag("InstanceNumber") or 0)

    @property
    def is_survey(self) -> bool:
        """Whether this is a localiser or a saved screen, as scanners file beside the slices."""
        return not _SURVEYS.isdisjoint(np.atleast_1d(self.tag("ImageType") or "").tolist())


@dataclass(frozen=True)
class Stack:
    label: str
    frames: list[Frame]
    is_survey: bool


def stacks_of(frames: list[Frame]) -> list[Stack]:
    """List the stacks in an order that does not depend on the files' names, the surveys last."""
    frames = sorted(
        frames,
        key=lambda frame: (
            float(frame.tag("SeriesNumber") or 0),
            str(frame.tag("SeriesInstanceUID")),
            frame.instance,
        ),
    )
    planes: list[np.ndarray] = []

    def geometry(frame: Frame) -> tuple[int, ...]:
        same = (at for at, axes in enumerate(planes) if np.abs(axes - frame.axes).max() < 0.02)
        if (plane := next(same, len(planes))) == len(planes):
            planes.append(frame.axes)
        return plane, frame.record.Rows, frame.record.Columns, frame.is_survey

    stacks = []
    for series in _grouped(frames, lambda frame: frame.tag("SeriesInstanceUID")).values():
        groups = _grouped(series, geometry)
        # Not every scanner marks the one picture, in another plane, that shows where slices lie.
        crossed = len(groups) == len({key[0] for key in groups}) == 2 and len(series) > 2
        for alike in groups.values():
            first, lone = alike[0], crossed and len(alike) == 1
            label = str(first.tag("SeriesDescription", "Modality") or "unnamed")
            stacks += [
                Stack(name, sorted(own, key=lambda frame: frame.place), first.is_survey or lone)
                for name, own in _apart(label, alike)
            ]
    return sorted(stacks, key=lambda stack: stack.is_survey)


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Any]) -> dict[Any, list[Frame]]:
    groups: dict[Any, list[Frame]] = {}
    for frame in frames:
        groups.setdefault(key(frame), []).append(frame)
    return groups


def _apart(label: str, frames: list[Frame]) -> list[tuple[str, list[Frame]]]:
    """Separate the acquisitions, phases or echoes that cover the same ground."""
    most = max(Counter(frame.place for frame in frames).values())
    if most == 1 and frames[0].tag("Modality") == "MR":  # whose one stack may be interleaved
        return [(label, frames)]
    for word, names in _REPEATS.items():
        groups = _grouped(frames, lambda frame: str(frame.tag(*names)))  # noqa: B023
        spans = sorted((min(at), max(at)) for at in ([f.place for f in g] for g in groups.values()))
        if not any(second[0] <= first[1] for first, second in pairwise(spans)):
            continue
        # A tag that changes from slice to slice has more values than a place has images.
        if most == 1 or len(groups) <= most:
            return [
                stack
                for value in sorted(groups, key=lambda text: (len(text), text))
                for stack in _apart(f"{label}, {word} {value}", groups[value])
            ]
    if most == 1 or frames[0].corner is None:
        return [(label, frames)]
    places = _grouped(frames, lambda frame: frame.place).values()
    return [
        (f"{label}, repeat {visit + 1}", [own[visit] for own in places if visit < len(own)])
        for visit in range(most)
    ]
