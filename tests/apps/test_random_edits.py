"""After any edits, what Run would use is what a fresh read with the shown controls gives."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from apps.conftest import as_upload
from apps.edits import GENES, NOT_A_TABLE, cell_files, edit_a_form, pick, shown_options, wander
from terrazzo.apps import PottsPage
from terrazzo.apps.cohort import CohortPage
from terrazzo.apps.cohort.patients import outcome_options
from terrazzo.apps.scan import ScanPage
from terrazzo.apps.widgets.files import by_name
from terrazzo.io.content import Upload

TABLES, LABELS = cell_files()
TEXTS = {
    "pixel_size": ["0.5", "2", "0,5", "-1"],
    "negative": ["other"],
    "event_value": ["1", "gone", "never"],
}
SPACINGS = ["", "20", "35", "1,5", "1e-5"]


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr("terrazzo.apps.frame.tasks._TICK_MILLISECONDS", 1)


def on_disk(folder, monkeypatch, *uploads):
    monkeypatch.chdir(folder)
    for upload in uploads:
        (folder / upload.name).write_bytes(upload.content)


# Most edits are refused or come back to an earlier state, so each way of reading is tried once.
@cache
def cells_made_by(code):
    exec(code, names := {"tz": tz})
    return names["cells"]


_READ = {}


def cells_read(file, options):
    key = file.name, repr(by_name(options))
    if key not in _READ:
        _READ[key] = tz.read_cells(file, **options)
    return _READ[key]


def named_in(text, uploads):
    return next((upload for upload in uploads if upload.name in text.pane.object), None)


def typing(number, texts):
    return lambda draw: setattr(number.entry, "value", draw.choice(texts))


def recoding(editor):
    def act(draw):
        names = editor.classes.values
        editor.classes.value = draw.sample(names, min(draw.randrange(1, 3), len(names)))
        draw.choice([editor.merge, editor.drop, editor.drop, editor.undo])()

    return act


def shown_merges(editor):
    lines = editor._made.pane.object.replace("</p>", "<p>").split("<p>")[1:-1:2]
    pairs = (line.removesuffix(" is dropped.").partition(" → ") for line in lines)
    return {old: new or None for old, _, new in pairs}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_cell_map(seed, tmp_path, monkeypatch):
    on_disk(tmp_path, monkeypatch, *TABLES, *LABELS)
    page = PottsPage(tz.read_cells(TABLES[0]))
    picker, spacing = page.picker, page.settings.controls["spacing"]
    picker.chooser.take(TABLES[0])
    page.wait()

    def check():
        file = next(table for table in TABLES if table.name == picker.example.labels[0])
        cells = cells_read(file, shown_options(picker.columns, LABELS))
        if picker.image.visible:
            cells = cells[cells["image"] == picker.image.value]
        merges = shown_merges(picker.editor)
        present = {old: new for old, new in merges.items() if old in set(cells["cell_class"])}
        cells = tz.recode_classes(cells, present) if present else cells
        plan = page.plan()
        for used in plan.start.args[0], cells_made_by(plan.inputs):
            pd.testing.assert_frame_equal(used, cells)
            assert used.attrs["unit"] == cells.attrs["unit"]
            assert used.attrs["y_down"] == cells.attrs["y_down"]
        assert plan.start.keywords.get("spacing") == spacing.value
        assert page._mapped.cells is plan.start.args[0]

    actions = [
        lambda draw: picker.columns.take(draw.choice(TABLES)),
        *[lambda draw: edit_a_form(draw, picker.columns, TEXTS, {"labels": LABELS})] * 4,
        typing(picker.columns.controls["pixel_size"], TEXTS["pixel_size"]),
        lambda draw: pick(draw, picker.image),
        *[recoding(picker.editor)] * 2,
        typing(spacing, SPACINGS),
    ]
    wander(page, seed, actions, check)


def patient_files():
    table = pd.DataFrame({"patient": list("ABCDEF"), "days": [5, 9, 3, 8, 4, 7]})
    table = table.assign(died=[1, 0] * 3, fate=["gone", "here"] * 3, arm=list("aaabbb"))
    strangers = table.assign(patient=list("AUVWXY"))
    return [as_upload(table, "clinic.csv"), as_upload(strangers, "others.csv"), GENES, NOT_A_TABLE]


@pytest.mark.parametrize("seed", range(2))
def test_the_cohort(seed):
    sheet = pd.DataFrame({"image": list("ABC"), "patient": list("AAB")})
    companions = {"labels": LABELS, "images": [as_upload(sheet, "slides.csv"), GENES]}
    page, patients = CohortPage(), patient_files()
    cells, table = page.cells, page.patients
    editor = cells.controls["recode"]
    cells.take(TABLES[0])
    page.wait()

    def check():
        shown = shown_options(cells, [*LABELS, *companions["images"]])
        start = page.plan().start
        assert start.args == (named_in(page.cells.about, TABLES),)
        used = start.keywords.get("reading", {}) | {
            name: start.keywords[name]
            for name in ("slide", "images", "allow_unmatched")
            if name in start.keywords
        }
        assert used == shown
        assert start.keywords.get("recode", {}) == shown_merges(editor)
        joined = page.record.value.files.get("patients")
        assert (joined and joined.source) is named_in(page.patients.about, patients)
        if joined is not None:
            assert joined.options == shown_options(table, [])
            pair = [joined.options.get(side) for side in ("class_a", "class_b")]
            assert (outcome_options(joined) or {}).items() <= (
                joined.options | {"pair": pair}
            ).items()

    actions = [
        lambda draw: cells.take(draw.choice(TABLES)),
        *[lambda draw: edit_a_form(draw, cells, TEXTS, companions)] * 3,
        recoding(editor),
        *[lambda draw: table.take(draw.choice(patients))] * 2,
        *[lambda draw: edit_a_form(draw, table, TEXTS, {})] * 4,
    ]
    wander(page, seed, actions, check)


def map_files():
    table = pd.DataFrame({"id": list("abcdef"), "cases": [9, 8, 1, 2, 1, 2], "population": 100})
    placed = table.assign(x=range(6), y=[0, 1] * 3, ill=table["cases"][::-1].to_numpy())
    edges = pd.DataFrame({"from": list("abcde"), "to": list("bcdef")})
    tables = [as_upload(table, "bare.csv"), as_upload(placed, "placed.csv"), GENES, NOT_A_TABLE]
    return tables, [as_upload(edges, "edges.csv"), GENES]


def image_files():
    uploads = [NOT_A_TABLE]
    for name, shape in {"flat.npy": (12, 9), "stack.npy": (3, 8, 10)}.items():
        np.save(file := io.BytesIO(), np.random.default_rng(0).poisson(5, shape))
        uploads.append(Upload(name, file.getvalue()))
    return uploads


@pytest.mark.parametrize("source", ["Your regions", "Your cells", "Your image"])
def test_the_hot_spots(source, tmp_path, monkeypatch):
    maps, edges = map_files()
    uploads = {"Your regions": maps, "Your cells": TABLES, "Your image": image_files()}[source]
    on_disk(tmp_path, monkeypatch, *uploads, *edges, *LABELS)
    page = ScanPage(np.eye(5))
    inputs, slot = page.inputs, page.inputs.slots[source]
    inputs.source.value = source
    slot.take(uploads[1])
    page.wait()

    def check():
        file, start = named_in(inputs._note, uploads), page.plan().start
        shown, own = shown_options(slot, [*edges, *LABELS]), dict(start.keywords)
        del own["progress"]
        if source == "Your regions":
            assert (start.args, own) == ((file,), shown)
        elif source == "Your cells":
            cells = cells_read(file, shown)
            if inputs.picture.visible:
                cells = cells[cells["image"] == inputs.picture.value]
            pd.testing.assert_frame_equal(start.args[0], cells)
            setup = page.plan().inputs.partition("result =")[0]
            pd.testing.assert_frame_equal(cells_made_by(setup), cells)
            assert own == {"cell_class": inputs.cell_class.value, "spacing": inputs.spacing.value}
        else:
            image = tz.scan.read_image(file, **shown)
            if inputs.plane.visible and not inputs.stack.value:
                image = image[inputs.plane.value]
            xr.testing.assert_equal(start.args[0], image)
            mask = np.zeros(image.shape[-2:], bool)
            mask[slice(*inputs.down.value), slice(*inputs.across.value)] = True
            assert (own.get("mask", True) == mask).all()

    def slide(draw):
        slider = draw.choice([inputs.down, inputs.across])
        slider.value = tuple(sorted(draw.choices(range(slider.end + 1), k=2)))

    def form(draw):
        edit_a_form(draw, slot, TEXTS, {"labels": LABELS, "edges": edges})

    actions = {
        "Your regions": [form, form, lambda draw: inputs.neighbours.take(draw.choice(edges))],
        "Your cells": [
            *[form] * 3,
            lambda draw: pick(draw, draw.choice([inputs.picture, inputs.cell_class])),
            typing(inputs.spacing, SPACINGS),
        ],
        "Your image": [
            slide,
            lambda draw: setattr(inputs.plane, "value", draw.randrange(inputs.plane.end + 1)),
            lambda draw: (
                inputs.stack.visible and inputs.stack.param.update(value=draw.random() < 0.5)
            ),
        ],
    }[source]
    wander(page, 0, [*actions, lambda draw: slot.take(draw.choice(uploads))], check)
