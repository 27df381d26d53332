"""Small inputs, and a visitor who edits a page at random and reads only what its controls show."""

import random

import numpy as np
import pandas as pd

from apps.conftest import as_upload
from terrazzo.apps.widgets.entries import GUESS, NONE, Column, Columns, Companion, FurtherColumns
from terrazzo.apps.widgets.merges import Recode
from terrazzo.io.content import Upload

NOT_A_TABLE = Upload("photo.csv", b"\xff\xd8\xff\xe0\0\0\0\1")
GENES = Upload("genes.csv", b"gene,level\na,1\nb,2\n")


def cell_table(seed=0, images=("A", "B", "C"), size=90):
    """The last image has only tumour and T cells. `kind` is another classing, of like names."""
    draw, parts = np.random.default_rng(seed), []
    for image in images:
        classes = ["tumour", "CD4", "CD8", *["stroma"] * (image != images[-1])]
        x, y = draw.uniform(0, 100, (2, size)).round(2)
        columns = {"x": x, "y": 2 * y, "class": draw.choice(classes, size), "image": image}
        parts.append(pd.DataFrame(columns | {"kind": draw.choice(["CD4", "B", "NK"], size)}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(cell_id=[f"c{seed}-{n}" for n in table.index])


def cell_files():
    """Good tables, one whose columns need naming, wrong files; and tables of classes."""
    first, second = cell_table(0), cell_table(1, ("A", "D"))
    odd = cell_table(2, ("E", "F")).rename(columns={"class": "odd"}).drop(columns="kind")
    tables = [as_upload(first, "first.csv"), as_upload(second, "second.csv")]
    labels = first[["cell_id"]].assign(cell_type=first["kind"].str.lower())
    return [*tables, as_upload(odd, "odd.csv"), GENES, NOT_A_TABLE], [
        as_upload(labels, "labels.csv"),
        GENES,
    ]


def shown_options(slot, uploads):
    """The options that the form of the file in use shows."""
    options = {}
    for field in slot.used_fields:
        if isinstance(field, Companion):
            if words := field._name.pane.object:
                options[field.name] = next(file for file in uploads if file.name in words)
        elif isinstance(field, Recode):
            continue
        elif isinstance(field, FurtherColumns):
            if field.widget.value:
                options[field.name] = [options[field.name], *field.widget.value]
        elif (value := field.widget.value) not in (field._blank, []):
            assert field.view.visible
            options[field.name] = "" if value == NONE else value
    return options


def edit_a_form(draw, slot, texts, companions):
    """Change one control in sight, of the file in use or of the one that waits."""
    forms = [(slot.used_fields, slot.form), (slot.waiting_fields, slot.waiting)]
    fields = [field for form, layout in forms if layout.visible for field in form]
    if not (fields := [f for f in fields if f.view.visible and not isinstance(f, Recode)]):
        return
    field = draw.choice(fields)
    widget = field.widget
    if isinstance(field, Companion):
        field._send(draw.choice([*companions[field.name], None]))
    elif isinstance(field, Columns | FurtherColumns):
        widget.value = draw.sample(
            list(widget.options), min(draw.randrange(2), len(widget.options))
        )
    elif isinstance(field, Column) or hasattr(widget, "options"):
        pick(draw, widget)
    elif isinstance(widget.value, bool):
        widget.value = not widget.value
    else:
        getattr(widget, "field", widget).value = draw.choice(["", *texts.get(field.name, ())])


def pick(draw, select):
    if select.visible and select.values:
        select.value = draw.choice([*select.values, *[GUESS] * (GUESS in select.values)])


def wander(page, seed, actions, check, steps=40):
    """Act at random, at times faster than the page. A refusal must leave all that is in use."""
    draw, refusals, changes = random.Random(seed), 0, 0
    for _ in range(steps):
        before, count = page.record.value, draw.choice([1, 1, 1, 3])
        page.complain()
        for _ in range(count):
            draw.choice(actions)(draw)
        page.tasks.wait()
        assert "That failed" not in page.error
        now = page.record.value
        if page.error and count == 1 and not getattr(now, "fault", ""):
            changed = [name for name, part in vars(now).items() if part is not vars(before)[name]]
            assert set(changed) <= {"waiting"}
        refusals, changes = refusals + bool(page.error), changes + (now is not before)
        check()
    assert refusals > 1
    assert changes > steps / 4
