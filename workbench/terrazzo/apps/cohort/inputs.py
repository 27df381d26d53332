"""The controls of the cohort page's two inputs: files of cells, and a table of patients."""

from collections.abc import Callable
from typing import Any

import xarray as xr

from terrazzo.apps.cohort import patients
from terrazzo.apps.cohort.choice import CELLS, PATIENTS, Choice, with_cells
from terrazzo.apps.frame.page import SAVED
from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.controls import column
from terrazzo.apps.widgets.entries import Column, Companion
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.merges import Recode
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser, UploadButton
from terrazzo.cohort.simulation import CLASSES

_OUTCOMES = "time", "event", "group"


def _with_cells_and_sheet(old: Choice, files: Files) -> Choice:
    """A table of images that has more columns serves as the patients', until there is another."""
    new, named = patients.with_known_pair(with_cells(old, files)), files.options.get("images")
    if named is old.sheet and files.is_from(old.files.get(CELLS)):
        return new
    if (table := new.files.get(PATIENTS)) is not None:
        return new.using(PATIENTS, patients.with_patient_columns(table, named))
    table = named and patients.with_patient_columns(Files.of(named), None)
    if table and {name.lower() for name in table.columns} - {"image", "patient", "slide"}:
        return new.using(PATIENTS, table)
    return new


class CellFiles(Slot[Choice]):
    def __init__(self, tasks: Tasks, record: Record[Choice]) -> None:
        def form(add: Add) -> list[Any]:
            sheet = Companion(
                "images", "Upload the images’ patients", tasks, ousts=("allow_unmatched",)
            )
            groups = [
                add(Column("patient", "Patient", none="none")),
                add(Column("slide", "Slide", guessed=False)),
                hint("If the cells do not say: a table with the columns image and patient."),
                add(sheet),
            ]
            return [add(Recode()), *columns.cell_form(tasks, add, groups)]

        super().__init__(
            record,
            CELLS,
            form=form,
            inspect=columns.with_columns,
            adopt=_with_cells_and_sheet,
            title=columns.TITLE,
        )
        self.about = hint()
        self.layout = column(
            FileChooser(tasks, "Upload a table of many images", self.take),
            UploadButton(tasks, "Upload several image tables", self.take, multiple=True),
            self.waiting,
            self.about,
            self.form,
        )
        record.draw(self._describe)

    def _describe(self, now: Choice) -> None:
        if CELLS in now.files:
            self.about.say(f"In use: {now.files[CELLS].name}")
        elif now.saved is not None:
            self.about.say(SAVED)
        else:
            self.about.say(f"In use: {'a simulated cohort' if now.is_example else 'your cells'}")


class PatientTable(Slot[Choice]):
    """`shown()` gives the result that the page shows."""

    def __init__(
        self, tasks: Tasks, record: Record[Choice], shown: Callable[[], xr.Dataset | None]
    ) -> None:
        def classes() -> list[str]:
            if (found := record.value.survey) is not None:
                return found.classes
            if (study := shown()) is not None:
                return list(map(str, study["cell_class"].values))
            return list(CLASSES) * record.value.is_example

        super().__init__(
            record,
            PATIENTS,
            form=lambda add: patients.patient_form(add, classes),
            inspect=lambda files: patients.inspected(files, record.value),
            adopt=lambda old, files: patients.with_patients(old, files, shown()),
        )
        self.about = hint()
        chooser = FileChooser(tasks, "Upload a table of patients", self.take)
        rows = hint("A row a patient; or a row an image, for groups such as core and margin.")
        self.layout = column(chooser, rows, self.waiting, self.about, self.form)
        record.draw(self._describe)

    def _describe(self, now: Choice) -> None:
        if (files := now.files.get(PATIENTS)) is not None:
            unused = patients.outcome_options(files) is None
            advice = "Choose its groups, or its time and event, to have them tested." * unused
            self.about.say(f"In use: {files.name}", advice)
        elif (saved := now.saved) is not None and "tested" in saved:
            used = {patients.LABELS[name]: saved[name] for name in _OUTCOMES if saved[name]}
            if saved["time"]:
                used["Adjusted for"] = ", ".join(saved["covariates"]) or "no other column"
            self.about.say("As saved:", *(f"{label}: {name}" for label, name in used.items()))
        else:
            self.about.say()
