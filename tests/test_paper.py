"""Figures for print, and the methods paragraph."""

import io
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bokeh.models import LinearColorMapper
from PIL import Image

import terrazzo as tz
from commands import terrazzo
from locations import REPOSITORY
from terrazzo.apps.scan import ScanPage
from terrazzo.plots.maps import cell_map, map_figure
from terrazzo.plots.page import Page, Section
from terrazzo.plots.printing.files import figure_files
from terrazzo.plots.reports import report_html

SAVED = sorted((REPOSITORY / "tests").rglob("format*.nc"))
SVG = "{http://www.w3.org/2000/svg}"


def printed(plot, kind):
    page = Page("", {}, [], [Section("One", "", [plot])], "")
    return next(iter(figure_files(page, kind).values()))


def texts(svg):
    return [one.text for one in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@pytest.mark.slow
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_saved_result_has_its_figures_and_its_paragraph(path, tmp_path):
    result = tz.load(path)
    files = tz.save_figures(result, tmp_path, format="svg")
    listed = pd.read_csv(tmp_path / "captions.csv")
    assert [file.name for file in files] == listed["file"].tolist() != []
    for file, width, title in zip(files, listed["width_mm"], listed["title"], strict=True):
        drawn = float(ElementTree.parse(file).getroot().get("width").removesuffix("pt"))
        assert width in (89, 136, 183)
        assert drawn * 25.4 / 72 == pytest.approx(width)
        assert title in " ".join(texts(file.read_bytes()))
    assert not listed["about"].fillna("").str.contains("Click|Drag").any()
    paragraph, _, *references = [*tz.methods(result).splitlines(), ""]
    assert f"Terrazzo {result.attrs['software_version']}" in paragraph
    assert not re.search(r"None|\bnan\b|[{}]", paragraph)
    years = re.findall(r"\(([A-Z]\w+)[\w .]*, (\d{4})\)", paragraph)
    assert len(set(years)) == len(list(filter(None, references)))


@pytest.mark.parametrize("y_down", [True, False])
def test_a_printed_map_has_its_colours_in_their_places(y_down):
    plot = map_figure("", {"unit": "µm", "y_down": y_down})
    mapper = LinearColorMapper(["#ff0000", "#0000ff"], low=0, high=1)
    plot.image([np.array([[0.0, 1], [1, 1]])], 0, 0, 2000, 1000, color_mapper=mapper)
    picture = Image.open(io.BytesIO(printed(plot, "png")))
    assert picture.width == pytest.approx(600 * 89 / 25.4, abs=1)
    pixels = np.asarray(picture)[..., :3]
    red, blue = (np.argwhere((pixels == ink).all(axis=2)) for ink in ([255, 0, 0], [0, 0, 255]))
    assert len(blue) / len(red) == pytest.approx(3, rel=0.02)
    assert np.ptp(red[:, 1]) / np.ptp(red[:, 0]) == pytest.approx(2, rel=0.02)
    assert (red.mean(axis=0) < blue.mean(axis=0)).tolist() == [y_down, True]
    # The scale bar is the longest dark row.
    bar = (pixels.sum(axis=2) < 150).sum(axis=1).max()
    assert texts(printed(plot, "svg")) == ["200 µm"]
    assert bar / np.ptp(red[:, 1]) == pytest.approx(0.2, abs=0.02)


def test_many_cells_make_a_small_file_whose_names_are_text():
    rng, names = (
        np.random.default_rng(0),
        ["$x^2$", "_under", "<b>&", "a name of " + "many words " * 4],
    )
    cells = pd.DataFrame(rng.random((20_000, 2)), columns=["x", "y"])
    svg = printed(cell_map(cells.assign(cell_class=rng.choice(names, len(cells)))), "svg")
    assert set(names[:3]) <= set(texts(svg))
    assert names[3].strip() in " ".join(texts(svg))  # on two lines
    assert len(list(ElementTree.fromstring(svg).iter())) < 300


def test_the_paragraph_is_of_this_run():
    cells, patients = tz.cohort.simulate(patients=12, images=1, lattice=(10, 10))
    cells = pd.concat([cells, cells[:9].assign(image="scrap")])
    options = {"measures": ["neighbours"], "radius": 2.5, "recode": {"stroma": None}, "seed": 7}
    study = tz.cohort.fit(cells, progress=False, **options)
    study = tz.cohort.add_outcomes(study, patients, group="sex", covariates=["age"])
    text, kept = tz.methods(study), (cells["cell_class"][:-9] != "stroma").sum()
    for words in (
        f"{kept:,} classified cells of 2 classes, in 12 images from 12 patients",
        "left out 1 image",
        "stroma was left out",
        "within 2.5 ",
        f"features, {tz.cohort.compare(study)['p'].count()} were tested",
        "adjusted for age",
        "(seed 7)",
        "\nBenjamini Y",
    ):
        assert words in text
    assert ("Cox" in text, "Potts" in text) == (False, False)
    assert "stroma was left out" in report_html(study)


def test_figures_follow_their_result_and_spare_the_users_own(tmp_path):
    np.save(image := tmp_path / "counts.npy", tz.scan.simulate().counts)
    arguments, folder = ("scan", image, "-o", tmp_path, "--overwrite"), tmp_path / "figures"
    assert terrazzo(*arguments, "--figures", "eps")[0] == 2
    assert terrazzo(*arguments, "--replicates", 19, "--figures", "pdf")[0] == 0
    first, second = sorted(folder.glob("*.pdf"))
    assert b"/FontFile2" in first.read_bytes()  # TrueType, which journals ask for
    (folder / "03-mine.pdf").touch()
    assert terrazzo(*arguments, "--replicates", 0)[0] == 0
    assert (first.exists(), second.exists(), (folder / "03-mine.pdf").exists()) == (
        True,
        False,
        True,
    )
    with pytest.raises(tz.InputError, match="already exists"):
        tz.save_figures(tz.load(tmp_path / "result.nc"), folder)

    page = ScanPage()
    page.open(tz.load(tmp_path / "result.nc"))
    page.wait()
    with zipfile.ZipFile(io.BytesIO(page.keep.figures.content("pdf"))) as zipped:
        assert zipped.read(first.name) == first.read_bytes()
    page.close()


def test_niches_whose_count_was_chosen_print_their_evidence(tmp_path):
    found = tz.niches.fit(tz.niches.simulate(images=1, cells=400).cells, progress=False)
    files = tz.save_figures(found, tmp_path, format="svg")
    (evidence,) = (file for file in files if "held-out" in file.name)
    assert {"K", "1", "2"} <= set(texts(evidence.read_bytes()))


def test_a_cohort_in_microns_prints_true_scale_bars_and_its_own_captions(tmp_path):
    cells, patients = tz.cohort.simulate(patients=8, images=1, lattice=(10, 10))
    cells = tz.read_cells(cells[["x", "y", "cell_class", "image", "patient"]], pixel_size=50)
    study = tz.cohort.fit(cells, measures=["neighbours"], progress=False)
    study = tz.cohort.add_outcomes(study, patients.assign(arm=["a", "b"] * 4), group="arm")
    files = tz.save_figures(study, tmp_path, format="svg")
    assert np.ptp(cells["x"]) == pytest.approx(500, rel=0.15)
    maps = [texts(file.read_bytes()) for file in files if "-image-" in file.name]
    assert [[text for text in own if "µm" in text] for own in maps] == [["100 µm"]] * 3
    (points,) = (file for file in files if file.name.endswith("each-patient.svg"))
    assert "; p " in " ".join(texts(points.read_bytes()))
    assert pd.read_csv(tmp_path / "captions.csv")["about"].str.contains("hatched").sum() == 1


def test_a_fit_says_which_classes_were_merged_and_why_cells_were_left_out():
    cells = tz.potts.simulate(lattice=(10, 10), classes=list("abcd")).cells
    dropped = (cells["cell_class"] == "d").sum()
    cells = tz.recode_classes(cells, {"c": "b", "d": None})
    text = tz.methods(tz.potts.fit(cells, iterations=5, chains=1, progress=False))
    assert "Class 'c' counts as 'b'. Class 'd' is dropped." in text
    assert f"Of the rest, {dropped} had no class, or one that was dropped." in text
