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
    for entry in slot.used_entries:
        if isinstance(entry, Companion):
            if words := entry._name.pane.object:
                options[entry.name] = next(file for file in uploads if file.name in words)
        elif isinstance(entry, Recode):
            continue
        elif isinstance(entry, FurtherColumns):
            if entry.widget.value:
                options[entry.name] = [options[entry.name], *entry.widget.value]
        elif (value := entry.widget.value) not in (entry._blank, []):
            assert entry.view.visible
            options[entry.name] = "" if value == NONE else value
    return options


def edit_a_form(draw, slot, texts, companions):
    """Change one control in sight, of the file in use or of the one that waits."""
    forms = [(slot.used_entries, slot.form), (slot.waiting_entries, slot.waiting)]
    entries = [entry for form, layout in forms if layout.visible for entry in form]
    if not (entries := [f for f in entries if f.view.visible and not isinstance(f, Recode)]):
        return
    entry = draw.choice(entries)
    widget = entry.widget
    if isinstance(entry, Companion):
        entry._send(draw.choice([*companions[entry.name], None]))
    elif isinstance(entry, Columns | FurtherColumns):
        widget.value = draw.sample(
            list(widget.options), min(draw.randrange(2), len(widget.options))
        )
    elif isinstance(entry, Column) or hasattr(widget, "options"):
        pick(draw, widget)
    elif isinstance(widget.value, bool):
        widget.value = not widget.value
    else:
        getattr(widget, "entry", widget).value = draw.choice(["", *texts.get(entry.name, ())])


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
