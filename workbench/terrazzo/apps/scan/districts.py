"""Read a table of districts and their neighbours, with the form that corrects how."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import xarray as xr

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import entries
from terrazzo.apps.widgets.controls import Fold
from terrazzo.apps.widgets.entries import GUESS, Column, Companion
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.slot import Add
from terrazzo.errors import InputError
from terrazzo.io.maps.districts import USUAL_NAMES, read_districts
from terrazzo.io.maps.neighbours import polygons_in
from terrazzo.io.maps.settings import MapSettings
from terrazzo.io.tables.table import open_table
from terrazzo.scan.districts import district_scene
from terrazzo.scan.settings import Settings

NEIGHBOURS = "Upload neighbours"


def map_form(tasks: Tasks, add: Add) -> list[Any]:
    degrees = {"guess": GUESS, "longitude and latitude": True, "in a plane": False}
    return [
        add(Companion("edges", NEIGHBOURS, tasks, button_here=False, ousts=("allow_unmatched",))),
        add(Column("cases", "Cases")),
        add(Column("population", "Population", none="(none)")),
        add(Column("region", "Ids", reported=False)),
        add(entries.tick("allow_unmatched", entries.UNMATCHED, needs=("edges",))),
        Fold(
            "Positions and format",
            add(Column("x", "x column", partner="y", opens=True)),
            add(Column("y", "y column", partner="x", opens=True)),
            add(entries.choice("degrees", "Positions are", degrees)),
            add(entries.decimal_mark()),
            add(entries.words("sheet", "Sheet", opens=True)),
        ),
    ]


def with_map_columns(files: Files) -> Files:
    polygons = polygons_in(files.source)
    source = polygons.properties if polygons else files.source
    table = open_table(source, wanted=USUAL_NAMES, sheet=files.options.get("sheet"))
    return replace(files, columns=tuple(table.columns))


def read_map(files: Files) -> tuple[Files, xr.Dataset]:
    """Return the files with the columns that were taken, and the map to draw."""
    reading = MapSettings.among(files.options)
    districts = read_districts(files.source, files.options.get("edges"), reading)
    files = replace(files, guesses=json.loads(districts.input_names["input_columns"]))
    try:
        return files, district_scene(districts, Settings()).frame
    except InputError:
        with suppress(InputError):  # measurements, whose score is chosen once they are shown
            return files, district_scene(districts, Settings(score="gaussian")).frame
        raise
