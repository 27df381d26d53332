"""The default spacing, and θ as a curve over spacings."""

import numpy as np
import pytest

import terrazzo as tz
from potts.helpers import quick_fit
from terrazzo.potts.wording import summary_text


def in_microns(cells, scale):
    scaled = cells.assign(x=scale * cells["x"], y=scale * cells["y"])
    scaled.attrs["unit"] = "µm"
    return scaled


@pytest.mark.parametrize(("own", "chosen"), [(9, 10), (17, 25), (24, 25), (34, 25), (45, 50)])
def test_like_tissue_in_microns_gets_one_spacing(cells, own, chosen):
    table = tz.potts.summary(quick_fit(in_microns(cells, own), iterations=10))
    assert set(table["spacing"]) == {chosen}
    assert f"θ at {chosen} µm" in summary_text(table, "µm")


def test_a_cohort_rounds_the_spacing_of_theta_as_one_fit_does(cells):
    scaled, options = in_microns(cells, 20).assign(image="one"), {"regions": 1, "iterations": 30}
    study = tz.cohort.fit(scaled, measures=["theta"], progress=False, **options)
    alone = tz.potts.summary(quick_fit(scaled, chains=4, **options))
    np.testing.assert_array_equal(
        tz.cohort.summary(study)[["mean", "spacing"]], alone[["mean", "spacing"]]
    )


def test_the_curve_holds_fits_at_each_spacing(cells):
    curve = tz.potts.curve(quick_fit(cells, regions=1, spacing=1, spacings=[2, 1]))
    for spacing, rows in curve.groupby("spacing"):
        alone = tz.potts.summary(quick_fit(cells, regions=1, spacing=spacing))
        np.testing.assert_array_equal(rows[["mean", "ess"]], alone[["mean", "ess"]])
    assert len(curve) == 6


@pytest.mark.parametrize("spacings", [[0], "wide", [], [1e-5], range(1, 14)])
def test_bad_spacings_are_refused_at_once(cells, spacings):
    with pytest.raises(tz.InputError, match="spacings"):
        tz.potts.start(cells, spacings=spacings)
