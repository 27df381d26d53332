"""The rows that a study's images are pooled into, and the design that they make."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from terrazzo.cohort.summaries import patient_codes
from terrazzo.io.results import settings_of
from terrazzo.outcomes.groups import Design
from terrazzo.outcomes.levels import Levels
from terrazzo_kernels.arrays import Doubles, Integers


@dataclass(frozen=True)
class Units:
    rows: Integers  # each image's; −1 if it takes no part
    patients: Integers  # each row's
    labels: pd.DataFrame  # each row's patient, and perhaps its image and its group

    def total(self, values: Doubles) -> Doubles:
        """Sum (image, feature) values into (feature, row)."""
        images = np.flatnonzero(self.rows >= 0)
        shape = len(self.patients), len(self.rows)
        members = sparse.csr_array((np.ones(images.size), (self.rows[images], images)), shape)
        return np.ascontiguousarray((members @ values).T)

    def mean(self, values: Doubles, weights: Doubles | float = 1.0) -> Doubles:
        """Average the known (image, feature) values into (feature, row)."""
        known = np.isfinite(values)
        total = self.total(known * weights)
        return self.total(np.where(known, values, 0) * weights) / np.where(total > 0, total, np.nan)


def units_of(study: xr.Dataset, by: str) -> Units:
    """A row for each "image" or "patient". By "group", a patient has one in each group."""
    codes, names = patient_codes(study), study["patient"].values.astype(object)
    rows, patients, labels = codes, np.arange(names.size), {}
    groups = None
    if "group" in study:
        order = pd.Index(levels(study).names)
        groups = order.get_indexer(pd.Index(study["group"].values))
    if by == "image":
        images = np.flatnonzero(codes >= 0)
        rows, patients = np.where(codes >= 0, np.cumsum(codes >= 0) - 1, -1), codes[images]
        labels["image"] = study["image"].values.astype(object)[images]
        groups = None if groups is None else groups[patients]
    if "image_group" in study and by != "patient":
        own = order.get_indexer(pd.Index(study["image_group"].values))
        if by == "image":
            groups = own[images]
        else:
            counts = (codes >= 0) & (own >= 0)
            keys, places = np.unique((codes * len(order) + own)[counts], return_inverse=True)
            rows = np.full(codes.size, -1)
            rows[counts] = places
            patients, groups = np.divmod(keys, len(order))
    table = pd.DataFrame({"patient": names[patients], **labels})
    if groups is not None:
        table["group"] = pd.Categorical.from_codes(groups, order, levels(study).ordered)
    return Units(rows, patients, table)


def levels(study: xr.Dataset) -> Levels:
    """The groups in their order, and which is the reference."""
    if "levels" in study["group"].attrs:
        return Levels(*json.loads(study["group"].attrs["levels"]))
    names = sorted(set(map(str, study["group"].values)) - {""})  # formats 1 and 2
    return Levels(names, names[0] if names else "")


def design_of(study: xr.Dataset, units: Units) -> Design:
    names, reference, ordered = levels(study)
    covariates = np.empty((0, len(units.patients)))
    if "image_covariates" in study:
        covariates = units.mean(study["image_covariates"].values)
    elif "covariates" in study:
        covariates = study["covariates"].values[units.patients].T
    # The column of groups may be a covariate too, for survival's sake.
    group = settings_of(study)["group"]
    own = "group (covariate)" if group == "group" else group
    columns = list(study["covariate"].values) if "covariates" in study else []
    others = [not (name == own or str(name).startswith(f"{own}[")) for name in columns]
    groups = np.asarray(units.labels["group"].cat.codes, np.int64)
    first = names.index(reference) if names else 0
    return Design(units.patients, groups, names, covariates[np.array(others, bool)], first, ordered)
