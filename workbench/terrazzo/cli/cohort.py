"""The command on many images."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import terrazzo as tz
from terrazzo.cli import options as given
from terrazzo.cli.options import modelling, reading, sampling, taken_by
from terrazzo.cli.output import (
    INTERRUPTED,
    RESULT_FILES,
    Out,
    Overwrite,
    Seed,
    Threads,
    console,
    finish,
    print_notes,
    refuse_stale,
)
from terrazzo.errors import InputError
from terrazzo.io.files import refuse_existing

if TYPE_CHECKING:
    import xarray as xr

_PRINTED_SKIPS = 10


class Level(StrEnum):
    PATIENT = "patient"
    IMAGE = "image"


def outcomes(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Patients")


def cohort(
    cells: Annotated[
        list[Path], typer.Argument(help="A folder, files, or a table of many images.")
    ],
    out: Out = Path("terrazzo-cohort"),
    overwrite: Overwrite = False,
    export_aoi: Annotated[
        bool, typer.Option("--export-aoi", help="Write each image's GeoJSON and cell table too.")
    ] = False,
    patients: Annotated[Path | None, outcomes("A table with one row a patient.")] = None,
    time: Annotated[str | None, outcomes("Its column of follow-up times.")] = None,
    event: Annotated[str | None, outcomes("Its column of events.")] = None,
    event_value: Annotated[str | None, outcomes("The value that means the event.")] = None,
    covariates: Annotated[
        list[str] | None, outcomes("A column to adjust for; repeat it.", "--covariate")
    ] = None,
    group: Annotated[str | None, outcomes("A column of groups to compare.")] = None,
    patient_id: Annotated[str | None, outcomes("Its column of ids.")] = None,
    patient_decimal: Annotated[str | None, outcomes("Its decimal mark, if in doubt.")] = None,
    patient_sheet: Annotated[str | None, outcomes("Its sheet, in a workbook.")] = None,
    level: Annotated[Level, outcomes("Pool images by patient, or cluster them.")] = Level.PATIENT,
    tested: Annotated[
        list[str] | None, outcomes("A θ to test: whole (the default), aoi or background.")
    ] = None,
    images: Annotated[Path | None, reading("A table of each image's patient and slide.")] = None,
    slide: Annotated[str | None, reading("The column of slides.")] = None,
    recode: Annotated[list[str] | None, reading("OLD=NEW merges a class; OLD= drops it.")] = None,
    fields: Annotated[int | None, reading("Fit this many square fields of each slide.")] = None,
    field_side: Annotated[float | None, reading("By default, about 10,000 cells fit.")] = None,
    x: given.X = None,
    y: given.Y = None,
    cell_class: given.CellClass = None,
    image: given.Image = None,
    patient: given.Patient = None,
    cell_id: given.CellId = None,
    pixel_size: given.PixelSize = None,
    y_down: given.YDown = None,
    labels: given.Labels = None,
    label_id: given.LabelId = None,
    markers: given.Markers = None,
    negative: given.Negative = None,
    decimal: given.Decimal = None,
    sheet: given.Sheet = None,
    model: given.Model = given.ModelName.DEFAULT,
    regions: Annotated[int, modelling("1 fits whole images only, which is quicker.")] = 2,
    spacing: given.Spacing = None,
    aoi_share: Annotated[float | None, modelling("The area's expected share, up to 0.4.")] = None,
    chains: given.Chains = 4,
    iterations: given.Iterations = None,
    max_iterations: Annotated[int | None, sampling("The cap on each fit.")] = None,
    target_ess: Annotated[float | None, sampling("The effective samples to reach.")] = None,
    target_r_hat: Annotated[float | None, sampling("The R-hat to reach.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler to run on.")] = None,
) -> None:
    """Fit many images, and relate them to survival. Run it again to resume."""
    from terrazzo.cohort.outcomes import join_outcomes

    options = locals() | {"recode": _recoding(recode or [])}
    cell_reading = taken_by(tz.read_cells, options)
    joining = taken_by(tz.cohort.add_outcomes, options)
    if patients is None and (stray := set(joining) - {"level"}):
        flag = min(stray).replace("covariates", "covariate").replace("_", "-")
        raise InputError(f"--{flag} needs a table of patients: give it with --patients.")
    if export_aoi and regions == 1:
        raise InputError("--export-aoi needs --regions 2.")
    source = cells[0] if len(cells) == 1 else cells

    def joined(study: "xr.Dataset") -> "xr.Dataset":
        return study if patients is None else join_outcomes(study, patients, **joining)

    def check(planned: "xr.Dataset") -> None:
        planned = joined(planned)
        _check_folder(out, planned, overwrite=overwrite, export_aoi=export_aoi)
        print_notes(tz.cohort.notes(planned))

    options |= {"reading": cell_reading, "check": check, "exclude": [patients] if patients else []}
    run = tz.cohort.start(source, **taken_by(tz.cohort.start, options))
    study = joined(run.wait())
    console.print(f"{run.status.message}.")
    _print_skipped(study)
    if study.attrs["status"] == "stopped" and not overwrite and _holds_whole_study(out):
        console.print(f"The finished study in {out} is left as it was. Run this again to resume.")
        raise typer.Exit(INTERRUPTED)
    _write(study, out)
    if export_aoi:
        print_notes(
            tz.cohort.export_aoi(study, source, out=out, reading=cell_reading, overwrite=True)
        )


def _recoding(rules: list[str]) -> dict[str, str | None]:
    if faulty := [rule for rule in rules if "=" not in rule]:
        raise InputError(f"--recode takes OLD=NEW, or OLD= to drop a class, not {faulty[0]!r}.")
    parts = (rule.rpartition("=") for rule in rules)
    return {old.strip(): new.strip() or None for old, _, new in parts}


def _check_folder(out: Path, planned: "xr.Dataset", *, overwrite: bool, export_aoi: bool) -> None:
    """Find out before a long run, and not after it, that its files cannot be written.

    A run on the same images resumes the earlier one, and so may replace its files.
    """
    from terrazzo.cohort.exports import TABLE_FILES, table_makers

    earlier = earlier_result(out)
    if earlier is None and not overwrite and (out / "result.nc").exists():
        raise InputError(
            f"{out / 'result.nc'} is damaged, or is not a result. Replace it with --overwrite; "
            "the images' fits are kept."
        )
    names = [*RESULT_FILES, *table_makers(planned), *["aoi"] * export_aoi]
    replaceable, unaffected = names if overwrite else [], []
    if (
        earlier is not None
        and earlier.attrs["method"] == "cohort"
        and set(earlier["image"].values) & set(planned["image"].values)
    ):
        if not overwrite and {"time", "group"} & set(earlier) - set(planned):
            raise InputError(
                f"The study in {out} has outcomes that this run would drop. Give them again with "
                "--patients, or delete their tables and give --overwrite."
            )
        replaceable = [*replaceable, *RESULT_FILES, *table_makers(earlier), "aoi"]
        # A table that the earlier run did not make is the user's own.
        unaffected = [name for name in TABLE_FILES if name not in table_makers(earlier)]
        unaffected += ["aoi"] * (_fitted_from(earlier) == _fitted_from(planned))
    for name in names:
        if name not in replaceable:
            refuse_existing(out / name)
    refuse_stale(out, [*names, *unaffected])


def earlier_result(folder: Path) -> "xr.Dataset | None":
    try:
        return tz.load(folder / "result.nc")
    except InputError:
        return None


def _holds_whole_study(out: Path) -> bool:
    earlier = earlier_result(out)
    return earlier is not None and earlier.attrs["status"] != "stopped"


def _fitted_from(study: "xr.Dataset") -> tuple[str, dict[str, Any]]:
    from terrazzo.cohort.outcomes import without_outcomes
    from terrazzo.io.results import settings_of

    return study.attrs["input_hash"], settings_of(without_outcomes(study))


def _write(study: "xr.Dataset", out: Path) -> None:
    from terrazzo.cohort.exports import table_makers
    from terrazzo.cohort.reading import facts, group_text, hazard_text, interaction_text
    from terrazzo.potts.reading import SIGN

    tables = {name: make() for name, (_, make) in table_makers(study).items()}
    if "survival.csv" in tables:
        printed = hazard_text(tables["survival.csv"]).drop(columns=["PH p", "Patients"])
    elif "groups.csv" in tables:
        printed = group_text(tables["groups.csv"])
    else:
        printed = interaction_text(study)
    finish(
        study,
        out,
        tables=tables,
        facts=facts(study),
        printed=printed,
        reading=[SIGN, *tz.cohort.describe(study)],
        overwrite=True,
    )


def _print_skipped(study: "xr.Dataset") -> None:
    from terrazzo.cohort.reading import skipped_text

    skipped = skipped_text(study)
    for name, reason in skipped[["Image", "Reason"]].head(_PRINTED_SKIPS).to_numpy():
        print_notes([f"Skipped {name}: {reason}"])
    if len(skipped) > _PRINTED_SKIPS:
        print_notes([f"{len(skipped) - _PRINTED_SKIPS:,} more skipped images are in by_image.csv."])


COMMANDS = (cohort,)
