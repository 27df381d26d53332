"""The command that clusters expression profiles."""

from dataclasses import dataclass
from pathlib import Path

import terrazzo as tz
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running
from terrazzo.cli.printing import print_notes
from terrazzo.errors import require_count
from terrazzo.io.expression.settings import ExpressionSettings
from terrazzo.mixture.settings import Settings
from terrazzo.settings import REQUIRED, Declared, setting

# With no default, --no-allow-unmatched is a flag too.
_READING = Flags(ExpressionSettings, defaults={"allow_unmatched": None})
# --scale reaches the fit with the data.
_FITTING = Flags(Settings, without=["alpha", "annealing", "split_merge", "scale"])


@dataclass(frozen=True)
class Arguments(Declared):
    file: Path = setting(REQUIRED, "A table of genes by samples, a long table or h5ad.")
    k: int | None = setting(None, "Show this many groups.")


@command(Arguments, Running, _READING, _FITTING)
def cluster(
    arguments: Arguments, running: Running, reading: ExpressionSettings, settings: Settings
) -> None:
    """Cluster genes by their replicated profiles, without choosing how many clusters."""
    from terrazzo.io.results import notes
    from terrazzo.mixture.outputs import with_groups
    from terrazzo.mixture.wording import facts, summary_text

    data = tz.read_expression(arguments.file, **reading.changed())
    if arguments.k is not None:
        require_count("k", arguments.k, 1, len(data))
    print_notes(data.attrs["notes"])
    folder = Folder(running)
    folder.claim()
    run = tz.mixture.start(data, **settings.changed(), threads=running.threads)
    result = with_groups(folder.wait(run), arguments.k)
    print_notes(notes(result)[len(data.attrs["notes"]) :])
    folder.deliver(
        result,
        facts=facts(result),
        printed=summary_text(result, arguments.k),
        findings=tz.mixture.describe(result),
    )
