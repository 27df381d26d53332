"""The command that clusters expression profiles."""

from dataclasses import dataclass
from pathlib import Path

import terrazzo as tz
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running
from terrazzo.cli.printing import print_notes
from terrazzo.errors import InputError, Option, require_count
from terrazzo.io.expression.settings import ExpressionSettings
from terrazzo.mixture.settings import Settings
from terrazzo.settings import REQUIRED, Declared, setting

# With no default, --no-allow-unmatched is a flag too.
_READING = Flags(ExpressionSettings, defaults={"allow_unmatched": None})
# --scale reaches the fit with the data.
_FITTING = Flags(Settings, without=["alpha", "annealing", "split_merge", "scale"])
_SUGGESTED = "suggested"


def _parse_groups(text: str) -> int | str:
    if text != _SUGGESTED and not text.isdecimal():
        raise InputError(f"{Option('k'):name} must be a count, or {_SUGGESTED!r}, not {text!r}.")
    return text if text == _SUGGESTED else int(text)


@dataclass(frozen=True)
class Arguments(Declared):
    file: Path = setting(REQUIRED, "A table of genes by samples, a long table or h5ad.")
    k: int | str | None = setting(
        None, f"Show this many groups: a count, or {_SUGGESTED}.", parse=_parse_groups
    )
    gene_sets: Path | None = setting(None, "A GMT file, whose sets each cluster is tested against.")


@command(Arguments, Running, _READING, _FITTING)
def cluster(
    arguments: Arguments, running: Running, reading: ExpressionSettings, settings: Settings
) -> None:
    """Cluster genes by their replicated profiles, without choosing how many clusters."""
    from terrazzo.io.results import notes
    from terrazzo.mixture.gene_sets import matched_sets
    from terrazzo.mixture.outputs import with_groups
    from terrazzo.mixture.wording import facts, summary_text

    data = tz.read_expression(arguments.file, **reading.changed())
    if isinstance(k := arguments.k, int):
        require_count("k", k, 1, len(data))
    if arguments.gene_sets:  # so that a faulty file costs no fit
        matched_sets(arguments.gene_sets, data["gene"].values.tolist())
    print_notes(data.attrs["notes"])
    folder = Folder(running)
    folder.claim()
    run = tz.mixture.start(data, **settings.changed(), threads=running.threads)
    result = folder.wait(run)
    k = tz.mixture.suggest_groups(result) if isinstance(k, str) else k
    result = with_groups(result, k)
    if arguments.gene_sets:
        result = tz.mixture.add_gene_sets(result, arguments.gene_sets)
    print_notes(notes(result)[len(data.attrs["notes"]) :])
    folder.deliver(
        result,
        facts=facts(result),
        printed=summary_text(result, k),
        findings=tz.mixture.describe(result),
    )
