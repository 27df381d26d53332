from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import terrazzo as tz
from commands import file_size_limit
from potts.helpers import quick_fit
from saved import fingerprint
from terrazzo.io.tables.write import write_csv

FORMAT_1 = Path(__file__).with_name("format_1.nc")


def test_format_1_opens_whole(tmp_path):
    result = tz.load(FORMAT_1)
    assert fingerprint(result) == "bf6db8f9ac1fa3d6988e732dc349f23056e4459bc6812aac024c647faf7be6be"
    assert tz.potts.summary(result)["estimable"].any()
    tz.report(result, tmp_path / "report.html")
    assert "Ki67 µ" in (tmp_path / "report.html").read_text("utf-8")


def test_format_2_with_far_apart_pieces_opens_whole(tmp_path):
    result = tz.load(FORMAT_1.with_name("format_2.nc"))
    assert fingerprint(result) == "6d1adf678a19220dd0f03ee15edea9fae02e36d468b5c2a986c2e284b2020e9d"
    assert result["x"].dims == ("row", "column")
    assert tz.potts.cell_table(result)["aoi_probability"].notna().all()
    tz.report(result, tmp_path / "report.html")


def test_format_4_with_given_regions_and_a_curve_opens_whole(tmp_path):
    result = tz.load(FORMAT_1.with_name("format_4.nc"))
    assert fingerprint(result) == "611f31dc85e6226be0a6032f4265ebcea494fd89ab57f4b2fce1cd1ed640f6de"
    assert set(tz.potts.curve(result)["spacing"]) == {1, 1.5}
    tz.report(result, tmp_path / "report.html")
    assert "right é" in (tmp_path / "report.html").read_text("utf-8")


def test_format_6_with_an_image_and_ids_opens_whole(tmp_path):
    result = tz.load(FORMAT_1.with_name("format_6.nc"))
    assert fingerprint(result) == "3fa0b6403258fd00c26095c4864a8f63d88727b8f7cffbb5037773bee1236fc9"
    assert list(tz.potts.cell_table(result)["cell_id"][:2]) == ["0000", "0001"]
    tz.report(result, tmp_path / "report.html")
    assert "<b>Image</b> core é" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("options", [{}, {"model": "published", "regions": 1}, {"iterations": 1}])
def test_round_trip(cells, options, tmp_path):
    result = quick_fit(cells.replace({"immune": "NA", "stroma": "1", "tumour": "é/µ"}), **options)
    tz.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(tz.load(tmp_path / "result.nc"), result)


@pytest.mark.parametrize("write", [tz.save, tz.report])
def test_nothing_is_replaced_unasked(result, write, tmp_path):
    (path := tmp_path / "mine").write_text("precious")
    with pytest.raises(tz.InputError, match="already exists"):
        write(result, path)
    assert path.read_text() == "precious"
    write(result, path, overwrite=True)
    assert path.stat().st_size > 1000


def test_a_failed_write_leaves_the_old_file(result, tmp_path):
    tz.save(result, path := tmp_path / "result.nc")
    with pytest.raises((TypeError, ValueError)):
        tz.save(result.assign(odd=("two", np.array([{}, 1], object))), path, overwrite=True)
    xr.testing.assert_identical(tz.load(path), result)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("room", [0, 5_000, 50_000])
def test_a_full_disk_is_named_and_leaves_the_old_file(result, room, tmp_path):
    (path := tmp_path / "result.nc").write_text("old")
    with pytest.raises(tz.InputError, match=r"Cannot write .*result\.nc"), file_size_limit(room):
        tz.save(result, path, overwrite=True)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_format_is_refused(result, tmp_path):
    tz.save(result.assign_attrs(format_version=99), tmp_path / "new.nc")
    with pytest.raises(tz.InputError, match="Upgrade"):
        tz.load(tmp_path / "new.nc")


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_cut_off_file_is_refused(share, tmp_path):
    whole = FORMAT_1.read_bytes()
    (tmp_path / "cut.nc").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(tz.InputError, match="cut off"):
        tz.load(tmp_path / "cut.nc")


def test_arviz_agrees_with_the_summary(result):
    import arviz_stats

    ess = arviz_stats.ess(tz.to_arviz(result), var_names="theta")["theta"]
    table = tz.potts.summary(result).query("estimable")
    np.testing.assert_allclose(ess.values.ravel()[table.index], table["ess"])


def test_formulas_stay_text_in_spreadsheets(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-1", "CD8+"], "b": -0.5}), tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=a,b", "'=1+1,-0.5", "'@x,-0.5", "-1,-0.5", "CD8+,-0.5"]
