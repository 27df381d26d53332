"""The command on many images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import terrazzo as tz
from terrazzo.cli.cells import PLACING, Recoding
from terrazzo.cli.command import INTERRUPTED, Flags, as_flag, command
from terrazzo.cli.folder import ON_FAILURE, Folder, Running, outline_request
from terrazzo.cli.printing import console, print_notes
from terrazzo.cli.study_folder import check_folder
from terrazzo.cohort.outcome_settings import OutcomeSettings
from terrazzo.cohort.settings import Settings
from terrazzo.errors import InputError, Option
from terrazzo.io.cells.settings import CellSettings, reading_setting
from terrazzo.io.folders import Maker, require_writable
from terrazzo.outcomes.settings import patients_setting
from terrazzo.settings import REQUIRED, Declared, setting
from terrazzo.tissue.settings import Placement

if TYPE_CHECKING:
    import xarray as xr

_PRINTED_SKIPS = 10
_RESUMABLE = " The finished images are saved: run again to resume."
_PYTHON_ONLY = "lattice", "spacings", "e", "f", "d", "tau", "tau_radius", "auxiliary_sweeps"
_OUTCOMES = Flags(OutcomeSettings, renamed={"covariates": "covariate"}, defaults={"tested": ()})


@dataclass(frozen=True)
class Arguments(Declared):
    cells: list[Path] = setting(REQUIRED, "A folder, files, or a table of many images.")
    export_aoi: bool = setting(False, "Write each image's GeoJSON and cell table too.")
    scheduler: str | None = setting(None, "A Dask scheduler to run on.")
    patients: Path | None = patients_setting(None, "A table with one row a patient.")
    patient_groups: int | None = patients_setting(
        None, "Cluster the patients into this many groups by their θ.", within=(2, 20)
    )
    images: Path | None = reading_setting(None, "A table of each image's patient and slide.")
    slide: str | None = reading_setting(None, "The column of slides.")


@command(
    Flags(Running, defaults={"out": Path("terrazzo-cohort")}),
    Arguments,
    CellSettings,
    Recoding,
    _OUTCOMES,
    PLACING,
    Flags(Settings, without=[*_PYTHON_ONLY, "recode"]),
)
def cohort(
    running: Running,
    arguments: Arguments,
    reading: CellSettings,
    recoding: Recoding,
    outcomes: OutcomeSettings,
    placing: Placement,
    settings: Settings,
) -> None:
    """Measure many images, and test them against groups or survival. Run it again to resume."""
    from terrazzo.cohort.exports import AOI, write_aoi
    from terrazzo.cohort.outcomes import join_outcomes
    from terrazzo.cohort.patient_groups import with_blank_groups

    settings = replace(settings, recode=recoding.mapping)
    _refuse_strays(arguments, outcomes, placing, settings)
    source = arguments.cells[0] if len(arguments.cells) == 1 else arguments.cells
    folder, patients = Folder(running), arguments.patients

    def joined(study: "xr.Dataset") -> "xr.Dataset":
        if patients is not None or outcomes.group:
            study = join_outcomes(study, patients, outcomes, images=arguments.images)
        return with_blank_groups(study) if arguments.patient_groups else study

    def check(planned: "xr.Dataset") -> None:
        check_folder(folder, planned := joined(planned), export_aoi=arguments.export_aoi)
        print_notes(tz.cohort.notes(planned))
        require_writable(folder.path)
        ON_FAILURE[folder.path] += _RESUMABLE

    def early(partial: "xr.Dataset") -> None:
        partial = joined(partial)
        if folder.holds_finished_result:
            print_notes([f"The finished result in {folder.path} stays until this run ends."])
        else:
            check_folder(folder, partial, export_aoi=arguments.export_aoi)
            Folder(replace(running, overwrite=True, figures=None)).write(partial)
            ON_FAILURE[folder.path] = f"An early result is whole in {folder.path}.{_RESUMABLE}"
            console.print(f"An early report is in {folder.path / 'report.html'}.", soft_wrap=True)
        for sentence in tz.cohort.describe(partial):
            console.print(sentence, end="\n\n")

    run = tz.cohort.start(
        source,
        out=folder.path,
        reading=reading.changed(),
        images=arguments.images,
        slide=arguments.slide,
        exclude=[patients] if patients else [],
        allow_unmatched=reading.allow_unmatched,
        threads=running.threads,
        scheduler=arguments.scheduler,
        check=check,
        early=early,
        **settings.changed(),
    )
    study = joined(run.wait())
    console.print(f"{run.status.message}.")
    _print_skipped(study)
    stopped = study.attrs["status"] == "stopped"
    if stopped and folder.holds_finished_result:
        console.print(
            f"The finished result in {folder.path} is left as it was. Run this again to resume."
        )
        raise typer.Exit(INTERRUPTED)
    if arguments.patient_groups and not stopped:
        study = _grouped(study, arguments.patient_groups)

    def make_aoi(path: Path) -> None:
        placed, unit = placing.changed(), study.attrs["unit"]
        faults = write_aoi(
            study, source, path, out=folder.path, reading=reading.changed(), placing=placed
        )
        print_notes(outline_request(fault, unit, placed) for fault in faults)

    # The folder is checked again, since it may have changed in the hours of the run.
    outdated = check_folder(folder, study, export_aoi=arguments.export_aoi)
    folder.overwrite = True  # what is there has passed that check
    _deliver(
        study, folder, {AOI: make_aoi} if arguments.export_aoi and not stopped else {}, outdated
    )


def _refuse_strays(
    arguments: Arguments, outcomes: OutcomeSettings, placing: Placement, settings: Settings
) -> None:
    """Refuse options that would do nothing without another, or that clash."""
    from terrazzo.outcomes.joining import require_roles

    named = {name for name, value in outcomes.changed().items() if value}
    has_table = arguments.patients or (arguments.images and outcomes.group)
    if not has_table and (stray := named - {"level", "allow_unmatched"}):
        raise InputError(
            f"{Option(min(stray))} needs a table of patients: give it with {Option('patients')}."
        ).renamed(**_OUTCOMES.renamed)
    if has_table:
        try:
            require_roles(outcomes)
        except InputError as error:
            raise error.renamed(**_OUTCOMES.renamed) from None
    for name in "export_aoi", "patient_groups":
        if getattr(arguments, name) and "theta" not in settings.chosen:
            raise InputError(f"{Option(name)} needs {Option('measures', 'theta')}.")
    if arguments.export_aoi and settings.regions == 1:
        raise InputError(f"{Option('export_aoi')} needs {Option('regions', 2)}.")
    if placing.changed() and not arguments.export_aoi:
        raise InputError(
            f"{Option(min(placing.changed()))} places the GeoJSON, which needs "
            f"{Option('export_aoi')}."
        ).renamed(**PLACING.renamed)


def _grouped(study: "xr.Dataset", count: int) -> "xr.Dataset":
    """Only the fits tell whether the patients can be grouped, and the rest is worth having."""
    try:
        return tz.cohort.add_patient_groups(study, count, seed=study.attrs["seed"])
    except InputError as error:
        why = error.renamed(k="patient_groups").worded(as_flag)
        print_notes([f"The patients are not grouped. {why}"])
        return study


def _deliver(
    study: "xr.Dataset", folder: Folder, more: dict[str, Maker], outdated: list[str]
) -> None:
    from terrazzo.cohort.parts import has
    from terrazzo.cohort.wording import facts, group_text, hazard_text, interaction_text
    from terrazzo.potts.wording import SIGN

    if "time" in study:
        printed = hazard_text(tz.cohort.hazards(study), brief=True)
        printed_from = "survival.csv"
    elif "group" in study:
        printed, printed_from = group_text(tz.cohort.compare(study), brief=True), "groups.csv"
    else:
        # No table has these medians: summary.csv has a row for each image.
        printed, printed_from = interaction_text(study), "report.html"
    folder.deliver(
        study,
        more=more,
        outdated=outdated,
        facts=facts(study),
        printed=printed,
        printed_from=printed_from,
        findings=[*tz.cohort.describe(study), *[SIGN] * has(study, "theta")],
    )


def _print_skipped(study: "xr.Dataset") -> None:
    from terrazzo.cohort.wording import skipped_text

    skipped = skipped_text(study)
    for name, reason in skipped[["Image", "Reason"]].head(_PRINTED_SKIPS).to_numpy():
        print_notes([f"Skipped {name}: {reason}"])
    if len(skipped) > _PRINTED_SKIPS:
        print_notes([f"{len(skipped) - _PRINTED_SKIPS:,} more skipped images are in by_image.csv."])
