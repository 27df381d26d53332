"""The options of a cohort's outcomes. The command imports them, so they import nothing slow."""

from dataclasses import dataclass

from terrazzo.outcomes.settings import Settings, patients_setting


@dataclass(frozen=True)
class OutcomeSettings(Settings):
    pair: list[str] = patients_setting(
        (),
        "Two classes named beforehand, which are tested alone. Distances run from the first to "
        "the second.",
        label="Pair named beforehand",
    )
    tested: list[str] = patients_setting(
        ("whole",),
        "The regions whose θ are tested: whole (the default), aoi or background. Each one adds to "
        "the correction.",
    )
