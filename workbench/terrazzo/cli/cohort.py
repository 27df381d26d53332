"""The command on many images."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import terrazzo as tz
from terrazzo.cli import options as given
from terrazzo.cli.command import COMMANDS
from terrazzo.cli.options import modelling, reading, sampling, taken_by
from terrazzo.cli.output import (
    INTERRUPTED,
    ON_FAILURE,
    Out,
    Overwrite,
    Seed,
    Threads,
    console,
    finish,
    holds_finished_result,
    print_notes,
    put_right,
)
from terrazzo.cli.study_folder import check_folder
from terrazzo.errors import InputError
from terrazzo.io.folders import Maker, require_writable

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
    allow_unmatched: given.AllowUnmatched = False,
    origin: given.Origin = None,
    image_height: given.ImageHeight = None,
    magnification: given.Magnification = None,
    geojson_pixel_size: given.GeojsonPixelSize = None,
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
    from terrazzo.cohort.exports import AOI, write_aoi
    from terrazzo.cohort.outcomes import join_outcomes

    options = locals() | {"recode": _recoding(recode or [])}
    cell_reading = taken_by(tz.read_cells, options)
    joining = taken_by(tz.cohort.add_outcomes, options)
    if patients is None and (stray := set(joining) - {"level", "allow_unmatched"}):
        flag = min(stray).replace("covariates", "covariate").replace("_", "-")
        raise InputError(f"--{flag} needs a table of patients: give it with --patients.")
    if export_aoi and regions == 1:
        raise InputError("--export-aoi needs --regions 2.")
    if (placing := given.placement(options)) and not export_aoi:
        flag = min(placing).replace("pixel", "geojson_pixel").replace("_", "-")
        raise InputError(f"--{flag} places the GeoJSON, which needs --export-aoi.")
    source = cells[0] if len(cells) == 1 else cells

    def joined(study: "xr.Dataset") -> "xr.Dataset":
        return study if patients is None else join_outcomes(study, patients, **joining)

    def check_files(study: "xr.Dataset") -> list[str]:
        return check_folder(out, study, overwrite=overwrite, export_aoi=export_aoi)

    def check(planned: "xr.Dataset") -> None:
        check_files(planned := joined(planned))
        print_notes(tz.cohort.notes(planned))
        require_writable(out)
        ON_FAILURE[out] += " The finished images are saved: run again to resume."

    put_right(out)
    options |= {"reading": cell_reading, "check": check, "exclude": [patients] if patients else []}
    run = tz.cohort.start(source, **taken_by(tz.cohort.start, options))
    study = joined(run.wait())
    console.print(f"{run.status.message}.")
    _print_skipped(study)
    stopped = study.attrs["status"] == "stopped"
    if stopped and holds_finished_result(out):
        console.print(f"The finished result in {out} is left as it was. Run this again to resume.")
        raise typer.Exit(INTERRUPTED)

    def make_aoi(path: Path) -> None:
        for fault in write_aoi(study, source, path, out=out, reading=cell_reading, placing=placing):
            print_notes([given.placement_wording(fault, study.attrs["unit"], placing)])

    # The folder is checked again, since it may have changed in the hours of the run.
    _write(study, out, {AOI: make_aoi} if export_aoi and not stopped else {}, check_files(study))


def _recoding(rules: list[str]) -> dict[str, str | None]:
    if faulty := [rule for rule in rules if "=" not in rule]:
        raise InputError(f"--recode takes OLD=NEW, or OLD= to drop a class, not {faulty[0]!r}.")
    parts = (rule.rpartition("=") for rule in rules)
    return {old.strip(): new.strip() or None for old, _, new in parts}


def _write(study: "xr.Dataset", out: Path, files: dict[str, Maker], outdated: list[str]) -> None:
    from terrazzo.cohort.exports import table_makers
    from terrazzo.cohort.wording import facts, group_text, hazard_text, interaction_text
    from terrazzo.potts.wording import SIGN

    tables = {name: make() for name, (_, make) in table_makers(study).items()}
    shown: str = next((name for name in ("survival.csv", "groups.csv") if name in tables), "")
    if shown == "survival.csv":
        printed = hazard_text(tables[shown]).drop(columns=["PH p", "Patients"])
    elif shown == "groups.csv":
        printed = group_text(tables[shown])
    else:
        # No table has these medians: summary.csv has a row for each image.
        printed, shown = interaction_text(study), "report.html"
    finish(
        study,
        out,
        tables=tables,
        files=files,
        outdated=outdated,
        facts=facts(study),
        printed=printed,
        printed_from=shown,
        reading=[SIGN, *tz.cohort.describe(study)],
        overwrite=True,
    )


def _print_skipped(study: "xr.Dataset") -> None:
    from terrazzo.cohort.wording import skipped_text

    skipped = skipped_text(study)
    for name, reason in skipped[["Image", "Reason"]].head(_PRINTED_SKIPS).to_numpy():
        print_notes([f"Skipped {name}: {reason}"])
    if len(skipped) > _PRINTED_SKIPS:
        print_notes([f"{len(skipped) - _PRINTED_SKIPS:,} more skipped images are in by_image.csv."])


COMMANDS["cohort"] = cohort
