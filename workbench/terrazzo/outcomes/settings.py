"""The options with which a table of patients is joined to a study, and tested."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from terrazzo.settings import Declared, setting

Level = Literal["patient", "image"]

patients_setting = partial(setting, section="Patients")


@dataclass(frozen=True)
class Settings(Declared):
    time: str | None = patients_setting(
        None, "The column of follow-up times.", label="Follow-up time"
    )
    event: str | None = patients_setting(
        None, "The column of events: 0/1, TRUE/FALSE or dead/alive."
    )
    covariates: list[str] = patients_setting((), "The columns to adjust for.", label="Adjust for")
    group: str | None = patients_setting(
        None, "A column of groups to compare.", label="Groups to compare"
    )
    reference: str | None = patients_setting(
        None,
        "The group that the others are compared with. By default, the first.",
        label="Reference group",
    )
    order: list[str] = patients_setting(
        (), "The groups from the lowest, to test for a trend.", label="Order of the groups"
    )
    patient_id: str | None = patients_setting(None, "The column of ids, where the guess fails.")
    event_value: str | None = patients_setting(
        None,
        "The value that means the event, in any other coding.",
        label="Value that means the event",
    )
    patient_decimal: str | None = patients_setting(
        None, "The table's decimal mark, where the numbers leave it open.", label="Decimal mark"
    )
    patient_sheet: str | None = patients_setting(
        None, "The table's sheet, in a workbook of several.", label="Sheet"
    )
    level: Level = patients_setting(
        "patient",
        "Pool the images by patient, or keep their rows and cluster them by patient.",
        label="Rows of the regression",
    )
    allow_unmatched: bool = patients_setting(
        False, "Go on although over half of the imaged patients have no row."
    )
