"""A neighbours result over all its images: in words, in the report and from the command."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

import terrazzo as tz
from apps.served import ready_for_mouse
from commands import terrazzo, without_reports
from terrazzo.errors import InputError
from terrazzo.io.results import notes
from terrazzo.neighbours.averages import _mean_ratio, _p_of_interval, agreement
from terrazzo.plots.matrix import squares_of
from terrazzo.plots.reports import report_html

HOSTILE = {"immune": "<img src=x onerror=alert(1)>", "stroma": "</script>|@x", "tumour": "$$x^2$$"}


def measure(cells, **options):
    return tz.neighbours.measure(cells, progress=False, **options)


def words(result):
    return " ".join(tz.neighbours.describe(result))


@pytest.fixture(scope="module")
def cells():
    return tz.neighbours.simulate().cells


def test_one_image_is_its_own_overview(cells):
    near = measure(cells, radius=20)
    columns = ["class_a", "class_b", "enrichment", "low", "high", "nearest", "near_share"]
    table, own = tz.neighbours.overview(near), tz.neighbours.summary(near)
    pd.testing.assert_frame_equal(table[columns], own[columns], check_dtype=False)
    assert "Within 20 µm" in words(near)
    _, together, apart, *_ = tz.neighbours.describe(near)
    assert together.startswith("Together: immune with stroma")
    assert apart.startswith("Apart")
    assert apart.count("with tumour") == 2
    assert "none of the 3 pairs" in words(measure(cells, within="compartment"))


def test_a_second_image_of_a_patient_is_no_second_patient():
    images = [
        tz.neighbours.simulate(cells=500, seed=n).cells.assign(image=f"{n}", patient=f"P{n // 2}")
        for n in range(6)
    ]
    near = measure(pd.concat(images), radius=[20])
    own = tz.neighbours.summary(near).query("class_a == 'stroma' and class_b == 'tumour'")
    sums = own.groupby("patient")[["observed", "expected"]].sum()
    row = tz.neighbours.overview(near).set_index(["class_a", "class_b"]).loc["stroma", "tumour"]
    assert row["units"] == 3
    ratio = (sums["observed"] / sums["expected"]).mean()
    assert row["enrichment"] == pytest.approx(np.log(ratio), abs=0.01)
    assert row["nearest"] == pytest.approx(own.groupby("patient")["nearest"].mean().median())
    assert "over 3 patients" in words(near)


@pytest.mark.parametrize("patients", [4, 30])
@pytest.mark.parametrize("typical", [0.5, 5, 500])
def test_the_mean_over_patients_covers_chance_even_where_pairs_are_few(patients, typical):
    rng = np.random.default_rng(0)
    expected = typical * rng.lognormal(0, 1, (patients, 2000))
    found = _mean_ratio(rng.poisson(expected * rng.gamma(5, 0.2, expected.shape)), expected)
    assert ((found.low <= 0) & (found.high >= 0)).mean() > 0.93
    assert (found.p < 0.005).mean() < 0.012


@pytest.mark.parametrize(("observed", "expected"), [(5, 0.3), (3, 15), (60, 30), (400, 480)])
def test_an_images_p_is_that_of_its_count_far_into_the_tail(observed, expected):
    rate = gamma(observed + 0.5)
    estimate = np.log(np.array([observed, *rate.interval(0.95)]) / expected)
    exact = 2 * min(rate.cdf(expected), rate.sf(expected))
    assert np.log(_p_of_interval(*estimate)) == pytest.approx(np.log(exact), rel=0.1)


def test_two_patients_are_also_read_image_by_image(cells):
    swapped = cells.replace({"stroma": "tumour", "tumour": "stroma"})
    near = measure(pd.concat([cells.assign(image="a"), swapped.assign(image="b")]), radius=[20])
    q = agreement(near).set_index(["class_a", "class_b"])["q"]
    assert q["stroma", "tumour"] < 0.05
    assert q["immune", "tumour"] == 1  # apart in one image, and together in the other
    assert "Apart in every image: stroma with tumour" in words(near)
    assert "Image by image" in report_html(near)


def test_reports_of_unusual_results(cells):
    assert "takes in the whole image" in report_html(measure(cells, radius=5000))
    assert "no two cells lie within" in report_html(measure(cells, radius=[1e-6]))
    rare = cells.assign(cell_class=["rare"] * 3 + ["common"] * (len(cells) - 3))
    assert "no pair of different classes can be" in report_html(measure(rare))


def test_a_lone_image_is_not_spoken_of_as_a_cohort(cells):
    assert not any("patient" in note for note in notes(measure(cells, radius=[20])))
    with pytest.raises(InputError, match=r"^All cells are of one class"):
        measure(cells.assign(cell_class="a"))


def test_of_256_classes_the_clearest_pair_is_drawn():
    rng = np.random.default_rng(0)
    many = pd.DataFrame(rng.uniform(0, 800, (6350, 2)), columns=["x", "y"])
    many["cell_class"] = np.repeat([f"c{n}" for n in range(254)], 25)
    points = pd.DataFrame(rng.uniform(0, 800, (20, 2)), columns=["x", "y"])
    twins = points.assign(cell_class="y"), (points + 0.5).assign(cell_class="z")
    near = measure(pd.concat([many, *twins]), radius=[5])
    squares = squares_of(tz.plots.neighbours.enrichment(near)).data
    assert len(squares["pair"]) == 32**2
    assert squares["mark"][squares["pair"].index("y | z")]
    assert "Of 256 classes, 32 are drawn" in report_html(near)


def test_the_command_takes_a_folder_of_annotations(cells, tmp_path):
    table = cells[["x", "y", "cell_class"]].set_axis(["x_um", "y_um", "cell_class"], axis=1)
    box = [[[0, 0], [400, 0], [400, 900], [0, 900], [0, 0]]]
    feature = {"geometry": {"type": "Polygon", "coordinates": box}, "properties": {"name": "T"}}
    for folder in "cells", "drawn":
        (tmp_path / folder).mkdir()
    for name in "abc":
        table.to_csv(tmp_path / f"cells/{name}.csv", index=False)
    for name in "ab":
        (tmp_path / f"drawn/{name}.geojson").write_text(json.dumps(feature))
    out = tmp_path / "out"
    command = "neighbours", tmp_path / "cells", "--x", "x_um", "--y", "y_um", "--out", out
    within = "--within", tmp_path / "drawn"
    assert "cannot serve several" in terrazzo(*command, within[0], within[1] / "a.geojson").err
    assert "give --geojson-pixel-size" in terrazzo(*command, *within).err
    assert "places annotations" in terrazzo(*command, "--image-height", 5).err
    with without_reports():
        said = terrazzo(*command, *within, "--geojson-pixel-size", 0.5, "--radius", "20,10")
    assert "Skipped c: No annotations" in said.out
    used = tz.load(out / "result.nc")["cells_used"].sel(image="a").sum()
    assert used == (cells["x"] <= 200).sum()
    assert len(pd.read_csv(out / "curves.csv")) == 2 * 2 * 6
    assert set(pd.read_csv(out / "regions.csv")["region"]) == {"T"}


@pytest.mark.browser
def test_a_click_on_the_report_gives_that_pair(cells, new_page, tmp_path):
    near = measure(cells.replace(HOSTILE))
    tz.report(near, tmp_path / "report.html")
    page = new_page()
    page.goto((tmp_path / "report.html").as_uri())
    ready_for_mouse(page)
    frame = page.locator(".bk-Figure").first.locator(".bk-CartesianFrame")
    frame.click(position={"x": 20, "y": 20}, force=True)
    find = "Bokeh.documents[0].get_model_by_name"
    title = f"{HOSTILE['tumour']} | {HOSTILE['tumour']}"
    page.wait_for_function(f"(title) => {find}('curve').title.text.text == title", arg=title)
    drawn = page.evaluate(
        f"""() => {{
            const {{view, data_source}} = {find}('curve points')
            return [...view.indices].map((row) => data_source.data.value[row])
        }}"""
    )
    curve = tz.neighbours.curves(near, pair=(HOSTILE["tumour"],) * 2)
    assert drawn == pytest.approx(list(curve["enrichment"]))
    assert page.locator("img").count() == 0
