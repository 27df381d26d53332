import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from cohort.made_up import SAVED
from terrazzo import cohort, mixture
from terrazzo.apps.cohort.groups import PatientGroups
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.cohort.outcomes import without_outcomes
from terrazzo.plots.reports import report_html


@pytest.fixture
def study():
    return tz.load(SAVED)


def test_images_are_the_replicates(study):
    study["theta"].loc[{"image": ["P01_1", "P01_2", "P02_1"]}] = np.nan
    study["theta"][4:, :, 0] = np.nan
    profiles = mixture.interaction_profiles(study)
    assert profiles.shape == (39, 2, 2)
    assert "'P01'" in profiles.attrs["notes"][0]
    assert "'lymphocyte | stroma'" in profiles.attrs["notes"][1]
    own = profiles.sel(condition="stroma | tumour")
    theta = study["theta"].sel(region="whole")[:, 2]
    np.testing.assert_array_equal(own.sel(gene="P07"), theta.sel(image=["P07_1", "P07_2"]))
    np.testing.assert_array_equal(own.sel(gene="P02"), [theta.sel(image="P02_2"), np.nan])
    with pytest.raises(tz.InputError, match="at least 3 patients"):
        mixture.interaction_profiles(study.assign(theta=study["theta"] * np.nan))


def test_groups_find_the_simulated_effect_without_seeing_outcomes(study):
    result = mixture.group_patients(without_outcomes(study), progress=False)
    table = mixture.patient_groups(study, result, 2)
    assert table.columns.tolist() == ["patient", "group", "cluster", "confidence", "time", "event"]
    np.testing.assert_array_equal(
        table["time"], study["time"].sel(patient=table["patient"].tolist())
    )
    assert cohort.log_rank(table).p < 0.01
    assert "Which patients share a profile" in report_html(result)
    with pytest.raises(tz.InputError, match="lacks 'P01'"):
        mixture.patient_groups(study.isel(patient=slice(1, None)), result)


def test_the_view_keeps_its_groups_until_the_fits_change(study):
    errors, kept = [], []
    tasks = Tasks(on_error=errors.append, on_busy=str, after=str)
    view = PatientGroups(tasks, kept.append)
    view.show(without_outcomes(study))
    view.group()
    tasks.wait()
    view.groups.value = 3
    groups = view.table["group"]
    assert (groups.nunique(), "time" in view.table, any(errors)) == (3, False, False)
    view.show(study)
    pd.testing.assert_series_equal(view.table["group"], groups)
    assert "time" in view.table
    assert list(kept[-1]["patient_group"]) == list(groups)
    view.show(study.assign(theta=study["theta"] + 1))
    assert view.result is None
    tasks.close()
