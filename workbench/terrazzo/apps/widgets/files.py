"""A visitor's files and how to read them, as a part of a page's record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from terrazzo.apps.frame.record import Input
from terrazzo.apps.widgets.uploads import Source


@dataclass(frozen=True, eq=False)
class Files:
    """`options` are those that the visitor gave, by the reader's names, and never a guess.

    A companion, such as a table's neighbours, is one of the options, so it goes with its table.
    """

    sources: tuple[Any, ...]  # the same tuple for as long as it is the same upload
    name: str
    code: str  # the Python for the reader's first argument
    options: Mapping[str, Any] = field(default_factory=dict)
    # What the form offers.
    columns: tuple[str, ...] = ()
    joined_columns: tuple[str, ...] = ()  # of a table of classes
    classes: Mapping[str, int] = field(default_factory=dict)  # cells of each, before any merging
    guesses: Mapping[str, Any] = field(default_factory=dict)  # by option: a column or several
    idle: frozenset[str] = frozenset()  # options that would change nothing

    @classmethod
    def of(cls, *sources: Source) -> "Files":
        names = [source.name for source in sources]
        if len(names) == 1:
            return cls(sources, names[0], repr(names[0]))
        return cls(sources, f"the upload of {len(names):,} files", repr(names))

    @property
    def source(self) -> Any:
        return self.sources[0] if len(self.sources) == 1 else list(self.sources)

    def given(self, **changes: Any) -> "Files":
        """Change options. None takes one away."""
        options = {**self.options, **changes}
        return replace(self, options={k: v for k, v in options.items() if v is not None})

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.options[name] for name in names if name in self.options}

    def is_from(self, other: "Files | None") -> bool:
        """Whether both are of one upload, however it is read."""
        return other is not None and self.sources is other.sources


def by_name(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as the offered Python gives them, with a file's name in its place."""
    names = {name: value.name for name, value in options.items() if isinstance(value, Source)}
    return {**options, **names}


@dataclass(frozen=True, eq=False)
class WithFiles(Input):
    """A record with files, by the name of their `Slot`. Nothing runs on those that wait."""

    files: Mapping[str, Files] = field(default_factory=dict, kw_only=True)
    waiting: Mapping[str, Files] = field(default_factory=dict, kw_only=True)

    def using(self, slot: str, files: Files | None) -> Self:
        return replace(self, files=_with(self.files, slot, files))

    def awaiting(self, slot: str, files: Files | None) -> Self:
        return replace(self, waiting=_with(self.waiting, slot, files))

    @property
    def unused(self) -> list[str]:
        """What a run should say of the files that wait."""
        return [
            f"This run does not use {files.name}"
            f"{' in the new way' * files.is_from(self.files.get(slot))}: its form is unfinished."
            for slot, files in self.waiting.items()
        ]


def _with(slots: Mapping[str, Files], slot: str, files: Files | None) -> dict[str, Files]:
    others = {name: held for name, held in slots.items() if name != slot}
    return others if files is None else others | {slot: files}
