import json
import shutil

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from cohort.made_up import (
    MEASURES,
    QUICK,
    SHORT_CHAINS,
    WHOLE,
    mixing,
    planned,
    same_numbers,
    saved_fits,
)
from stopping import start_held
from terrazzo import cohort
from terrazzo.io.content import Upload
from terrazzo.plots.reports import report_html

NUMBERS = ["mean", "sd", "low", "high"]


def write_folder(cells, folder, columns=("x", "y", "cell_class", "patient", "slide")):
    folder.mkdir()
    for name, rows in cells.groupby("image"):
        rows[list(columns)].to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def three(small):
    cells = small.cells[small.cells.image.str.endswith("_1")]
    return cells.assign(x=cells.x.round(3), y=cells.y.round(3))


@pytest.fixture(scope="module")
def finished(three, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    return cohort.fit(three, out=out, **WHOLE), out


def test_an_image_gets_the_numbers_of_its_own_fit(small, small_study):
    cells = small.cells[small.cells.image == "P2_1"]
    options = {"spacing": small_study.attrs["spacing"], "target_ess": 100, "target_r_hat": 1.05}
    alone = [tz.potts.fit(cells, regions=count, **options, **SHORT_CHAINS) for count in (2, 1)]
    expected = pd.concat(map(tz.potts.summary, alone), ignore_index=True)
    rows = cohort.summary(small_study).query("image == 'P2_1'").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False)
    assert rows["estimable"].any()
    assert set(rows.patient) == {"P2"}
    row = cohort.image_table(small_study).set_index("image").loc["P2_1"]
    assert row["aoi_share"] == pytest.approx(
        float(alone[0].aoi_size.mean() / alone[0].tissue.sum())
    )
    assert row["share[stroma]"] == pytest.approx((cells.cell_class == "stroma").mean())


def test_rows_names_threads_and_shifts_change_nothing(three, finished):
    names = {"lymphocyte": "z", "stroma": "NA", "tumour": "1"}
    other = three.sample(frac=1, random_state=0)
    other = other.assign(cell_class=other.cell_class.map(names), x=other.x * 4 + 512, y=other.y * 4)
    found = cohort.image_table(cohort.fit(other, threads=1, **WHOLE))
    expected = cohort.image_table(finished[0])
    assert list(found["whole[1|NA]"]) == pytest.approx(list(expected["whole[stroma|tumour]"]))
    assert list(found["mixing[NA|z]"]) == pytest.approx(list(expected["mixing[lymphocyte|stroma]"]))


def test_a_folder_is_the_same_as_a_table(three, finished, tmp_path):
    folder = write_folder(three, tmp_path / "cells")
    (folder / "readme.pdf").write_text("not a table")
    (folder / "._P1_1.csv").write_text("hidden")
    options = {"slide": "slide", "reading": {"image": ""}, "out": folder / "out", **WHOLE}
    cohort.fit(folder, **options)
    (folder / "out" / "summary.csv").write_text("x,y\n1,2\n")
    pd.testing.assert_frame_equal(
        cohort.summary(cohort.fit(folder, **options)), cohort.summary(finished[0])
    )
    with pytest.raises(tz.InputError, match="mix with the cells"):
        cohort.fit(folder, out=folder)


def test_a_rerun_refits_only_what_changed(three, finished, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "out")
    before = saved_fits(out)
    same_numbers(cohort.fit(three, out=out, target_ess=100, **WHOLE), finished[0])
    cohort.fit(three, out=out, target_ess=100.0, **WHOLE)
    assert saved_fits(out) == before

    fewer = three.drop(three[three.image == "P2_1"].index[::9])
    fewer = fewer.drop(fewer[fewer.image == "P1_1"].index[::9])
    study = cohort.fit(fewer, out=out, **WHOLE)
    assert {name[:4] for name in saved_fits(out).keys() - before.keys()} == {"P1_1", "P2_1"}
    assert before.items() <= saved_fits(out).items()
    assert study.attrs["spacing"] == finished[0].attrs["spacing"]
    assert "spacing stays" in cohort.notes(study)[-1]

    reseeded = cohort.fit(three, out=out, seed=1, **WHOLE)
    assert len(saved_fits(out)) == 8
    assert not (reseeded.theta == finished[0].theta).any()


def test_damaged_files_are_fitted_again(three, finished, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "out")
    for path in next((out / "images").glob("P1*.nc")), next((out / "images/records").iterdir()):
        path.write_bytes(path.read_bytes()[:300])
    study = cohort.fit(three, out=out, **WHOLE)
    same_numbers(study, finished[0])
    full = cohort.load_image(study, "P1_1", out=out)
    assert list(tz.potts.summary(full)["mean"]) == pytest.approx(study.theta.values[0, 0])


def test_stopping_keeps_what_is_finished_and_resuming_changes_nothing(small, small_study):
    run = start_held(
        cohort.start, small.cells, threads=1, iterations=60, chains=2, measures=MEASURES
    )
    partial = run.stop()
    assert partial.attrs["status"] == "stopped"
    assert set(partial.state.values) == {"fitted", "waiting"}
    assert "provisional" in cohort.describe(partial)[-1]
    run.resume()
    same_numbers(run.wait(), small_study)


def test_bad_images_are_skipped_with_their_reasons(three):
    good = three[three.image == "P1_1"]
    images = {
        "good": good,
        "tiny": good.head(49),
        "one class": good.assign(cell_class="tumour"),
        "line": good.assign(y=good.x),
        "no position": good.assign(x=good.x.mask(good.index == 3)),
        "no stroma": good[good.cell_class != "stroma"],
    }
    cells = pd.concat(rows.assign(image=name) for name, rows in images.items())
    study = cohort.fit(cells, **WHOLE)
    reasons = cohort.image_table(study).set_index("image").reason
    assert reasons["good"] == reasons["no stroma"] == ""
    for name, words in {"tiny": "49", "one class": "one class", "line": "one line"}.items():
        assert words in reasons[name]
    assert "missing" in reasons["no position"]
    rows = cohort.summary(study).set_index("image")
    assert list(rows.note["no stroma"] == "stroma is missing from the image") == [True, False, True]
    assert rows.note["tiny"].str.startswith("skipped: Only 49").all()
    assert rows.loc["tiny", NUMBERS].isna().all(axis=None)
    with pytest.raises(tz.InputError, match="Only 49 cells"):
        cohort.fit(images["tiny"])


def test_patients_come_from_a_sheet_and_strays_are_named(three, tmp_path):
    folder = write_folder(three, tmp_path / "cells", ["x", "y", "cell_class"])
    (folder / "broken.csv").write_text("a,b\n1,2\n")
    alone = planned(folder)
    assert list(alone.patient) == ["P1_1", "P2_1", "P3_1"]
    assert "counts as one patient" in cohort.notes(alone)[-1]
    assert "columns found" in alone.reason.sel(image="broken").item()

    (folder / "sheet.csv").write_text("File;Patient ID\nP2_1.csv;007\nP1_1;007\nlost;8\n")
    study = planned(folder, images=folder / "sheet.csv")
    assert list(study.image_patient) == ["007", "007", "", ""]
    assert "'lost'" in cohort.notes(study)[-2]
    assert "no patient" in cohort.notes(study)[-1]


@pytest.mark.parametrize(
    "rows",
    [
        "Zoë 1,7\nb,8\nc,\n",
        "Zoe\N{COMBINING DIAERESIS}\N{NO-BREAK SPACE}1,7.0\nb,8.0\nc,n/a\n",
        ",9\nZoë 1,7\nb,8\n,\nc,-\n```\n",
    ],
)
def test_a_sheet_is_read_as_people_write_it(three, rows):
    names = {"P1_1": "Zoë 1", "P2_1": "b", "P3_1": "c"}
    cells = three.replace({"image": names}).drop(columns="patient")
    study = planned(cells, images=Upload("sheet.csv", f"image,patient\n{rows}".encode()))
    assert list(study.image_patient) == ["7", "8", ""]
    assert "not in the cohort" not in " ".join(cohort.notes(study))


def test_slides_go_with_labels_whose_ids_restart_in_each_image(three):
    cells = three.assign(cell_id=three.groupby("image").cumcount())
    labels = cells[["image", "cell_id", "cell_class"]]
    cells = cells.drop(columns="cell_class").rename(columns={"slide": "glass"})
    study = planned(cells, slide="glass", reading={"labels": labels})
    assert list(study.image_slide) == ["P1_S1", "P2_S1", "P3_S1"]
    with pytest.raises(tz.InputError, match="slide='plastic' is not a column"):
        planned(three, slide="plastic")


def test_a_result_names_its_files_but_no_folder(three, small, tmp_path):
    folder = write_folder(three, tmp_path / "private", ["x", "y", "cell_class"])
    sheet = Upload("private\\<b>.csv", b"image,patient\nP1_1,P1\nP2_1,P2\n")
    small.patients.to_csv(tmp_path / "clinic.csv")
    study = cohort.fit(folder, images=sheet, out=tmp_path / "out", **WHOLE)
    study = cohort.add_outcomes(study, tmp_path / "clinic.csv", time="days", event="died")
    names = ["P1_1.csv", "P2_1.csv", "P3_1.csv", "<b>.csv"]
    assert json.loads(study.attrs["input_files"]) == names
    assert json.loads(study.attrs["input_columns"])["x"] == ["x"]
    assert "private" not in str(study.attrs)
    html = report_html(study)
    assert "P3_1.csv, &lt;b&gt;.csv" in html
    assert "<b>Outcomes</b> clinic.csv" in html
    assert "input_files" not in cohort.load_image(study, "P1_1", out=tmp_path / "out").attrs


def test_image_names_that_recur_are_kept_apart(three, tmp_path):
    assert list(planned(three.assign(image="a")).image) == ["P1_a", "P2_a", "P3_a"]
    for name in "ab":
        (tmp_path / name).mkdir()
        three.to_csv(tmp_path / name / "cells.csv", index=False)
    study = planned(sorted(tmp_path.glob("*/*.csv")))
    assert list(study.image.values[[0, 3]]) == ["a/cells/P1_1", "b/cells/P1_1"]
    assert "very same cells" in cohort.notes(study)[-1]


@pytest.mark.usefixtures("short_runs_agree")
def test_names_never_leave_the_folder(three, tmp_path):
    cells = three[three.image != "P3_1"].replace({"image": {"P1_1": "../../a", "P2_1": "A"}})
    study = cohort.fit(cells, out=tmp_path / "deep/out", **QUICK)
    cohort.export_aoi(study, cells, out=tmp_path / "deep/out")
    assert [path.name for path in tmp_path.glob("*/*")] == ["out"]
    shapes = sorted((tmp_path / "deep/out/aoi").glob("*.geojson"))
    assert len({path.name.lower() for path in shapes}) == 2
    assert json.loads(shapes[0].read_text())["type"] == "FeatureCollection"
    assert sum(len(pd.read_csv(path.with_suffix(".csv"))) for path in shapes) == len(cells)


def test_classes_can_be_merged_and_dropped(three):
    study = planned(three, recode={"stroma": "tumour"})
    assert list(study.cell_class) == ["lymphocyte", "tumour"]
    assert study.cells.sum() == len(three)
    assert (
        planned(three, recode={"stroma": None}).cells.sum() == (three.cell_class != "stroma").sum()
    )


def test_units_must_agree(three):
    text = three[three.image == "P1_1"][["x", "y", "cell_class"]].to_csv(index=False, header=False)
    files = [
        Upload(f"{unit}.csv", f"Centroid X {unit},Centroid Y {unit},Class\n{text}".encode())
        for unit in ("µm", "px")
    ]
    with pytest.raises(tz.InputError, match="units differ"):
        cohort.fit(files)
    assert planned(files, reading={"pixel_size": 0.5}).attrs["unit"] == "µm"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 0}, "chains"),
        ({"spacing": -1}, "spacing"),
        ({"spacing": 1e-3, "measures": ["theta"]}, "None of the 3 images"),
        ({"reading": {"colour": 1}}, "no option 'colour'"),
        ({"recode": {"Tumor": None}}, "No cell has the class 'Tumor'"),
        ({"scheduler": 3}, "address or a Dask Client"),
        ({"measures": ["theta", "zeta"]}, "not 'zeta'"),
        ({"measures": []}, "must be one of"),
        ({"k": 3}, "needs niches among measures"),
        ({"field_side": 3}, "needs fields="),
    ],
)
def test_bad_options_are_refused(three, options, message):
    with pytest.raises(tz.InputError, match=message):
        cohort.fit(three, **WHOLE | options)


def test_a_cap_warns(three):
    with pytest.warns(tz.ConvergenceWarning, match="3 had not converged after 30"):
        cohort.fit(three, max_iterations=30, regions=1, measures=["theta"], progress=False)


def test_mixing_score_counts_neighbours():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.random((600, 2)), columns=["x", "y"])
    cells["cell_class"] = np.where(cells.x > 0.6, "c", rng.choice(["a", "b"], 600, p=[0.8, 0.2]))
    scores = mixing(cells, 0.08)
    assert scores[0] == pytest.approx(1, abs=0.05)
    both = cells[cells.cell_class != "b"]
    first, second = np.triu_indices(len(both), 1)
    points, labels = both[["x", "y"]].to_numpy(), both.cell_class.to_numpy()
    near = np.hypot(*(points[first] - points[second]).T) <= 0.08
    unlike = labels[first] != labels[second]
    assert scores[1] == pytest.approx(unlike[near].mean() / unlike.mean())
