"""Read tables of patients or of images, and find in them those who were imaged."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.read import read_clinical
from terrazzo.io.tables.columns import matching
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.outcomes.follow_up import coded, follow_up, require_one_role, require_times_of_both
from terrazzo.outcomes.image_rows import IMAGE_NAMES, has_stand_ins, image_column, image_rows
from terrazzo.outcomes.levels import Levels, grouping
from terrazzo.outcomes.settings import Settings

# The reader's own options have other names here, where the cells have them too.
READER_OPTIONS = {"patient": "patient_id", "decimal": "patient_decimal", "sheet": "patient_sheet"}


@dataclass
class Joined:
    """The columns of both tables are among time, event, group and the covariates, as numbers."""

    owners: pd.Series  # each image's patient, whom a table of images may have named
    by_patient: pd.DataFrame = field(default_factory=pd.DataFrame)  # in order of their names
    by_image: pd.DataFrame = field(default_factory=pd.DataFrame)
    levels: Levels | None = None
    event_value: str = ""  # what meant an event
    notes: list[str] = field(default_factory=list)
    warning: str = ""  # if some imaged patients have no row


def join(
    imaged: pd.DataFrame,
    patients: TableSource | None,
    settings: Settings,
    images: TableSource | None = None,
) -> Joined:
    """Join tables to the `imaged`, which has the columns image, patient and slide.

    `patients` has a row a patient, or a row an image. What it lacks is looked for in `images`.
    """
    require_roles(settings)
    if patients is None and images is not None:
        return _join(imaged, None, images, settings, _named(settings))
    if patients is None:
        raise InputError(f"Give a table of patients with {Option('patients')}.")
    table = _open(patients, settings, settings.patient_sheet)
    if images is not None:
        columns = _open(images, settings, None).columns
        lacking = [name for name in _named(settings) if not matching(table.columns, [name])]
        if elsewhere := [name for name in lacking if matching(columns, [name])]:
            return _join(imaged, patients, images, settings, elsewhere)
    by_image = image_column(table, imaged) is not None
    if not (by_image and has_stand_ins(imaged)):
        try:
            return _join(imaged, patients, None, settings, [])
        except InputError:
            if not by_image:
                raise
    return _join(imaged, None, patients, settings, _named(settings), settings.patient_sheet)


def _named(settings: Settings) -> list[str]:
    names = settings.time, settings.event, settings.group, *settings.covariates
    return [name for name in names if name]


def require_roles(settings: Settings) -> None:
    """Check what needs no table: that the columns make an outcome, each in a role of its own."""
    time, event = settings.time, settings.event
    if bool(time) != bool(event) or not (time or settings.group):
        raise InputError(
            f"Name the patients' columns: {Option('time')} and {Option('event')} for survival, "
            f"{Option('group')} to compare groups."
        )
    reserved = time, event, "patient", "time", "event"
    if taken := [name for name in settings.covariates if name in reserved]:
        raise InputError(f"{listing(taken)} cannot be a covariate.")
    require_one_role(
        patient_id=settings.patient_id,
        time=time,
        event=event,
        group=settings.group,
        # Survival may be adjusted for the groups. Their own tests then leave that term out.
        covariates=[name for name in settings.covariates if not (time and name == settings.group)],
    )
    for option in ("reference", "order"):
        if getattr(settings, option) and not settings.group:
            raise InputError(f"{Option(option)} needs {Option('group')}, the column of groups.")


def _open(source: TableSource, settings: Settings, sheet: str | None) -> Table:
    wanted = ["patient", "patient_id", *IMAGE_NAMES, *_named(settings)]
    try:
        return open_table(source, wanted=wanted, sheet=sheet)
    except InputError as error:
        raise InputError(error.worded(_as_joining)) from error


def _only(settings: Settings, names: list[str], *, survival: bool, **changes: Any) -> Settings:
    """The settings that read just these columns, and perhaps the time and the event."""
    return replace(
        settings,
        time=settings.time if survival else None,
        event=settings.event if survival else None,
        group=settings.group if settings.group in names else None,
        covariates=[name for name in settings.covariates if name in names],
        **changes,
    )


def _join(
    imaged: pd.DataFrame,
    patients: TableSource | None,
    images: TableSource | None,
    settings: Settings,
    from_images: list[str],
    sheet: str | None = None,
) -> Joined:
    joined = Joined(imaged.set_index("image")["patient"])
    survival_by_image, follow_ups = settings.time in from_images, None
    in_memory = {"patient_id": "patient", "patient_sheet": None, "allow_unmatched": True}
    if images is not None:
        own = settings if patients is None else replace(settings, patient_id=None)
        found = image_rows(_open(images, settings, sheet), imaged, own)
        rows, joined.owners, joined.notes, joined.warning = found
        rows.attrs = images.attrs if isinstance(images, pd.DataFrame) else {}
        own = _only(settings, from_images, survival=False, **in_memory)
        read = _read(rows.assign(patient=rows.index).reset_index(drop=True), imaged["image"], own)
        joined.by_image = read.reindex(imaged["image"])
        joined.notes += read.attrs["notes"]
        follow_ups = rows.assign(patient=joined.owners[rows.index].to_numpy()).query(
            "patient != ''"
        )
    names = pd.Series(sorted(set(joined.owners) - {""}), dtype=object)
    names.name = "image" if names.isin(imaged["image"]).all() else "patient"
    joined.by_patient = pd.DataFrame(index=pd.Index(names))
    if survival_by_image and follow_ups is not None:
        own = _only(settings, [], survival=True, **in_memory)
        _add_patients(joined, follow_ups.reset_index(drop=True), names, own)
    rest = [name for name in _named(settings) if name not in from_images]
    if patients is not None and rest:
        _add_patients(
            joined, patients, names, _only(settings, rest, survival=not survival_by_image)
        )
    if settings.group:
        table = joined.by_image if "group" in joined.by_image else joined.by_patient
        owners = joined.owners if table is joined.by_image else table.index.to_series()
        source = images if table is joined.by_image else patients
        table["group"], joined.levels = grouping(table["group"], owners, source, settings)
    joined.by_image, joined.by_patient = map(_coded, (joined.by_image, joined.by_patient))
    return joined


def _add_patients(
    joined: Joined, source: TableSource, names: pd.Series, settings: Settings
) -> None:
    table = _read(source, names, settings)
    read, listed = table.attrs, table.index.to_series()
    places = match_ids(names, listed)
    _require_match(places, names, listed, read["id"], settings.allow_unmatched)
    unmatched = _unmatched(places, names, listed)
    joined.notes += [*read["notes"], *unmatched]
    table = table.reset_index(drop=True).reindex(places).set_axis(joined.by_patient.index)
    if lacking := list(names[table.isna().any(axis=1).to_numpy() & (places >= 0)]):
        joined.notes.append(
            f"{len(lacking):,} patients have missing values, and are left out of the tests that "
            f"need them: {listing(lacking, 50)}."
        )
    joined.by_patient = joined.by_patient.join(table)
    joined.event_value = read.get("event_value", joined.event_value)
    if (places < 0).any():
        joined.warning = " ".join([joined.warning, *unmatched]).strip()


def _coded(table: pd.DataFrame) -> pd.DataFrame:
    outcomes = table.filter(["time", "event", "group"])
    return pd.concat([outcomes, coded(table.drop(columns=outcomes.columns))], axis=1)


def _read(source: TableSource, imaged: pd.Series, settings: Settings) -> pd.DataFrame:
    """Read and check a table of patients: by id, its time, event, group and covariates."""
    time, event, group = settings.time, settings.event, settings.group
    covariates = list(settings.covariates)
    try:
        table = read_clinical(
            source,
            settings.patient_id,
            event,
            settings.event_value,
            [name for name in (time, *covariates, group) if name],
            settings.patient_decimal,
            settings.patient_sheet,
            imaged,
        )
    except InputError as error:
        raise InputError(error.worded(_as_joining)) from error
    read = {"notes": table.attrs["notes"], "id": table.attrs["columns"]["patient"]}
    result = table[["patient"]]
    if time and event:
        table.attrs["checked"] = True
        result = follow_up(table, time, event, "patient")[0]
        require_times_of_both(result, time)
        read["event_value"] = result.attrs["event_value"]
    # A covariate may itself be called group.
    named = table[covariates].rename(columns={"group": "group (covariate)"})
    result = pd.concat([result, named], axis=1)
    if group:
        result = result.assign(group=table[group])
    result = result.set_index("patient")
    result.attrs = dict(read.items())
    return result


def _as_joining(option: Option) -> str:
    if option.name == "columns":  # several options here fill that one
        return repr(option.value)
    return f"{replace(option, name=READER_OPTIONS.get(option.name, option.name))}"


def _require_match(
    places: np.ndarray, imaged: pd.Series, listed: pd.Series, column: str, allow_unmatched: bool
) -> None:
    advice = (
        f"Name the table's column of ids with {Option('patient_id')}, or give each image's "
        f"patient with {Option('images')}."
    )
    if (places < 0).all():
        raise InputError(
            f"No patient of the table ({column!r}: {listing(listed[:4], 3)}) is in the cohort "
            f"({listing(imaged, 3)}). {advice}"
        )
    require_most_matched(
        places,
        imaged,
        listed,
        what="imaged patients",
        table=f"the table's {column!r}",
        advice=advice,
        allow_unmatched=allow_unmatched,
    )


def _unmatched(places: np.ndarray, imaged: pd.Series, listed: pd.Series) -> list[str]:
    spare = listed[~np.isin(np.arange(len(listed)), places)]
    sides = [
        ("have images but no row in the table of patients", imaged[places < 0], len(imaged)),
        ("have a row in the table of patients but no image", spare, 50),
    ]
    return [
        f"{len(ids):,} patients {fault}: {listing(ids, limit)}."
        for fault, ids, limit in sides
        if len(ids)
    ]
