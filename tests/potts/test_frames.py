"""Outlines land on the image for each program's file, or the export asks for what it lacks."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import shapely

import terrazzo as tz
from locations import SHARED, needs_shared
from potts.helpers import quick_fit
from terrazzo.apps.widgets.qupath import ImageScale
from terrazzo.tissue.frame import for_image

pytestmark = pytest.mark.usefixtures("short_runs_agree")

# In the image's pixels. It is 1,000 high, so a wrong direction of y shows.
X, Y = np.random.default_rng(0).uniform((40, 20), (640, 320), (400, 2)).T
CLASSES = np.where(X < 300, "a", "b")
BOUNDS = X.min(), Y.min(), X.max(), Y.max()


def table(x_name, y_name, x=X, y=Y, **others):
    return pd.DataFrame({x_name: x, y_name: y, "cell_type": CLASSES, **others})


def inform(x, y, unit):
    return table("Cell X Position", "Cell Y Position", x, y, **{f"Nucleus Area ({unit})": 20})


def hover_net(mag, scale):
    cells = zip(scale * X, scale * Y, CLASSES, strict=True)
    nuclei = {n: {"centroid": [x, y], "type": 1 + (c == "a")} for n, (x, y, c) in enumerate(cells)}
    return {"mag": mag, "nuc": nuclei}


def cosmx(axes, x, y):
    return table(f"CenterX_{axes}_px", f"CenterY_{axes}_px", x, y, fov=1)


INFORM_SLIDE = inform(15_700 + X / 2, 55_500 + Y / 2, "square microns")
COSMX_GLOBAL, COSMX_UP = cosmx("global", 4256 + X, 9000 - Y), cosmx("local", X, 1000 - Y)
# By program: its file, the options of reading, and those that the export must ask for.
PROGRAMS = {
    "plain": (table("x", "y"), {}, {}),
    "plain, converted": (table("x", "y"), {"pixel_size": 0.3}, {}),
    "plain, y up": (table("x", "y", y=1000 - Y), {"y_down": False}, {"image_height": 1000}),
    "QuPath px": (table("Centroid X px", "Centroid Y px"), {}, {}),
    "QuPath µm": (table("Centroid X µm", "Centroid Y µm", X / 4, Y / 4), {}, {"pixel_size": 0.25}),
    "inForm px": (inform(X, Y, "pixels"), {}, {}),
    "inForm px, converted": (inform(X, Y, "pixels"), {"pixel_size": 20}, {}),
    "inForm µm, field": (inform(X / 2, Y / 2, "square microns"), {}, {"pixel_size": 0.5}),
    "inForm µm, slide": (INFORM_SLIDE, {}, {"pixel_size": 0.5, "origin": (15_700, 55_500)}),
    "inForm µm, sized": (INFORM_SLIDE, {"pixel_size": 0.5}, {"origin": (15_700, 55_500)}),
    "HALO": (table("XMin", "YMin", X - 3, Y - 3, XMax=X + 3, YMax=Y + 3), {}, {}),
    "HoVer-Net tile": (hover_net(None, 1), {}, {}),
    "HoVer-Net slide": (hover_net(40, 2), {}, {"magnification": 20}),
    "HoVer-Net, converted": (hover_net(40, 2), {"pixel_size": 0.25}, {"magnification": 20}),
    "Xenium": (
        table("x_centroid", "y_centroid", 0.2125 * X, 0.2125 * Y, transcript_counts=9),
        {},
        {"pixel_size": 0.2125},
    ),
    "CosMx global": (COSMX_GLOBAL, {}, {"y_down": False, "origin": (4256, 9000)}),
    "CosMx, converted": (
        COSMX_GLOBAL,
        {"pixel_size": 0.12, "y_down": False},
        {"origin": (4256, 9000)},
    ),
    "CosMx local, down": (cosmx("local", X, Y), {}, {"y_down": True}),
    "CosMx local, said": (cosmx("local", X, Y), {"y_down": True}, {}),
    "CosMx local, up": (COSMX_UP, {}, {"image_height": 1000}),
    "MERSCOPE": (
        table(
            "center_x", "center_y", X / 10 - 50, Y / 10 + 70, EntityID=range(400), volume=5, fov=0
        ),
        {},
        {"pixel_size": 0.1, "origin": (-50, 70)},
    ),
    "MCMICRO": (table("X_centroid", "Y_centroid", Solidity=1), {}, {}),
    "steinbock": (table("centroid-1", "centroid-0", Object=range(400)), {}, {}),
    "CellProfiler": (
        table("Location_Center_X", "Location_Center_Y", ObjectNumber=range(400)),
        {},
        {},
    ),
    "CODEX": (table("X:X", "Y:Y"), {}, {}),
}


def read(program, folder):
    content, reading, _ = PROGRAMS[program]
    if isinstance(content, dict):
        (path := folder / "cells.json").write_text(json.dumps(content))
    else:
        content.to_csv(path := folder / "cells.csv", index=False)
    return tz.read_cells(path, **reading)


def all_inside(cells):
    """A fit whose outline runs round all the cells."""
    result = quick_fit(cells, iterations=2, chains=1)
    return result.assign(aoi_probability=result["tissue"].astype(float))


def bounds(collection):
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]]
    return tuple(shapely.total_bounds(shapes))


@pytest.mark.parametrize("program", PROGRAMS)
def test_outlines_land_on_the_image_or_ask(program, tmp_path):
    cells, needed = read(program, tmp_path), PROGRAMS[program][2]
    tz.save(all_inside(tz.read_cells(cells[cells["x"] < np.inf].iloc[::-1])), tmp_path / "fit.nc")
    result = tz.load(tmp_path / "fit.nc")
    assert bounds(tz.potts.aoi_geojson(result, **needed)) == pytest.approx(BOUNDS)
    for option in needed:
        with pytest.raises(tz.InputError, match=f"{option}="):
            tz.potts.aoi_geojson(result, **{**needed, option: None})
    again = all_inside(tz.potts.cell_table(result))
    assert bounds(tz.potts.aoi_geojson(again, **needed)) == pytest.approx(BOUNDS)


@pytest.mark.parametrize("program", ["inForm µm, slide", "HoVer-Net slide", "CosMx global"])
def test_scans_and_cohorts_keep_the_frame(program, tmp_path):
    cells, needed = read(program, tmp_path), PROGRAMS[program][2]
    spots = tz.scan.cells(
        cells, cell_class=cells["cell_class"][X.argmin()], replicates=0, progress=False
    )
    assert bounds(tz.scan.geojson(spots, **needed)) == pytest.approx((40, 20, 300, 320), abs=70)
    with pytest.raises(tz.InputError, match=f"{next(iter(needed))}="):
        tz.scan.geojson(spots)

    options = {"iterations": 2, "chains": 1, "progress": False}
    study = tz.cohort.fit(cells.assign(image="one"), out=tmp_path / "study", **options)
    result = tz.cohort.load_image(study, "one", out=tmp_path / "study")
    result["aoi_probability"] = result["tissue"].astype(float)
    assert bounds(tz.potts.aoi_geojson(result, **needed)) == pytest.approx(BOUNDS)
    with pytest.raises(tz.InputError, match=f"{list(needed)[-1]}="):
        tz.potts.aoi_geojson(result)


def test_anndata_has_no_unit_so_the_export_asks():
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"cell_type": CLASSES}, index=map(str, range(400)))
    adata = anndata.AnnData(obs=obs, obsm={"spatial": 0.2125 * np.column_stack([X, Y])})
    result = all_inside(tz.read_cells(adata))
    assert bounds(tz.potts.aoi_geojson(result, pixel_size=0.2125)) == pytest.approx(BOUNDS)
    with pytest.raises(tz.InputError, match="pixel_size="):
        tz.potts.aoi_geojson(result)


def test_options_take_effect_on_a_plain_table():
    result = all_inside(pd.DataFrame({"x": X / 4 + 7, "y": 90 - Y / 4, "cell_class": CLASSES}))
    shapes = tz.potts.aoi_geojson(result, pixel_size=0.25, origin=(7, 90), y_down=False)
    assert bounds(shapes) == pytest.approx(BOUNDS)


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        ("QuPath px", {"pixel_size": 0.5}, "leave out pixel_size="),
        ("HALO", {"pixel_size": 0.5}, "leave out pixel_size="),
        ("HoVer-Net tile", {"magnification": 20}, "leave out magnification="),
        ("plain", {"image_height": 1000}, "y_down=False"),
        ("plain, y up", {"image_height": 1000, "origin": (0, 1000)}, "Give one"),
        ("CosMx global", {"y_down": True}, "origin="),
        ("CosMx local, up", {"y_down": False}, "image_height="),
        ("plain", {"origin": (1, np.nan)}, "two numbers"),
        ("plain", {"origin": "12"}, "two numbers"),
        ("plain", {"y_down": "no"}, "True or False"),
    ],
)
def test_no_option_is_ignored(program, options, message, tmp_path):
    with pytest.raises(tz.InputError, match=re.escape(message)):
        tz.potts.aoi_geojson(all_inside(read(program, tmp_path)), **options)


def test_results_from_before_formats_were_recorded_still_export(tmp_path):
    result = all_inside(read("CosMx local, down", tmp_path))
    for key in "format", "source_unit", "y_down_given":
        del result.attrs[key]
    assert bounds(tz.potts.aoi_geojson(result)) == pytest.approx(BOUNDS)


def test_each_image_can_have_its_own_options():
    options = {"pixel_size": 0.5, "origin": {1: (3, 4), "slide": (5, 6)}}
    assert for_image(options, "1", "slide") == {"pixel_size": 0.5, "origin": (3, 4)}
    assert for_image(options, "slide field 2", "slide")["origin"] == (5, 6)
    assert for_image(options, "other")["origin"] is None


def test_the_page_asks_too_and_forgets_for_other_cells(tmp_path):
    scale, result = ImageScale(), all_inside(read("CosMx global", tmp_path))
    scale.ask(result, outlined=True)
    assert scale.direction.visible
    assert [number.entry.visible for number in scale.corner] == [True, True]
    scale.direction.value, scale.corner[0].value, scale.corner[1].value = "No", 4256, 9000
    assert bounds(tz.potts.aoi_geojson(result, **scale.options())) == pytest.approx(BOUNDS)
    scale.ask(result.assign_attrs(input_hash="other"), outlined=True)
    assert scale.options() == {}


@needs_shared
@pytest.mark.parametrize(
    ("name", "option"), [("inform_slide_origin.txt", "origin="), ("hovernet_mag40.json", "magnif")]
)
def test_the_shared_cases_ask(name, option):
    with pytest.raises(tz.InputError, match=option):
        tz.potts.aoi_geojson(all_inside(tz.read_cells(SHARED / "cases/cells" / name)))
