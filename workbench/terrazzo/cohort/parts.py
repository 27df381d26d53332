"""A study holds each method's own result, under names that begin with the measure's."""

import json
from collections.abc import Hashable
from typing import NamedTuple

import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.results import require_method
from terrazzo.tissue import inventory

NOUNS = {
    "shares": "shares",
    "neighbours": "neighbours",
    "niches": "niches",
    "hot_spots": "hot spots",
    "theta": "θ",
}
# A niches result has `image` for each site, and so lists its images under another name.
_IN_STUDY = {"niches": {"image": "site_image", "each_image": "image"}}
_OWN = "reason"  # a method may skip an image that the others take
_SHARED = {*inventory.VARIABLES, "dot", "image", "cell_class"} - {_OWN}
_SHARED_ATTRIBUTES = "input_files", "input_columns", "input_hash"


class Standing(NamedTuple):
    state: str  # done, waiting or skipped
    reason: str = ""


def standings(study: xr.Dataset) -> dict[str, Standing]:
    """How each measure that was asked for stands, from the quickest."""
    if "measures" not in study.attrs:  # formats 1 and 2
        theta = "waiting" if (study["state"] == "waiting").any() else "done"
        return {"shares": Standing("done"), "theta": Standing(theta)}
    return {name: Standing(*one) for name, one in json.loads(study.attrs["measures"]).items()}


def has(study: xr.Dataset, measure: str) -> bool:
    """Whether a measure has numbers to show. θ has, as soon as one image is fitted."""
    if (standing := standings(study).get(measure)) is None or standing.state == "skipped":
        return False
    if measure == "theta":
        return bool((study["state"] == "fitted").any())
    return standing.state == "done"


def require(study: xr.Dataset, measure: str) -> None:
    require_method(study, "cohort")
    if has(study, measure):
        return
    standing = standings(study).get(measure)
    why = f"Run it with {Option('measures', [measure])}."
    if measure == "hot_spots":
        why = f"Name the classes to scan with {Option('hot_spots')}."
    if standing:
        why = standing.reason or "The run has not come so far."
    raise InputError(f"This study has no {NOUNS.get(measure, measure)}. {why}")


def result_of(study: xr.Dataset, measure: str) -> xr.Dataset:
    """Return one of a study's measures, as that method's own functions take it.

    Args:
        study: A cohort's result.
        measure: "neighbours", "niches" or "hot_spots". The last has the variables of
            `hot_spot_table`, and the squares that the hot spots cover.
    """
    require(study, measure)
    if f"{measure}_attributes" not in study.attrs:
        raise InputError(f"Only neighbours, niches and hot spots have a result, not {measure}.")
    prefix = f"{measure}_"
    own = [name for name in study.variables if str(name).startswith(prefix)]
    result = study.drop_vars(set(study.variables) - {*own, *_SHARED})
    result = result.rename({name: str(name).removeprefix(prefix) for name in _names(result)})
    for name, stored in reversed(_IN_STUDY.get(measure, {}).items()):
        result = result.rename({stored: name})
    shared = {name: study.attrs[name] for name in _SHARED_ATTRIBUTES if name in study.attrs}
    result.attrs = json.loads(study.attrs[f"{measure}_attributes"]) | shared
    return result


def with_result(study: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """Put in a method's result on the study's own images, in place of any that it has."""
    measure = result.attrs["method"]
    own = by_image(result)
    own = own.drop_vars(_SHARED, errors="ignore")
    own = own.rename({name: f"{measure}_{name}" for name in _names(own) - _SHARED})
    attributes = {key: one for key, one in result.attrs.items() if key not in _SHARED_ATTRIBUTES}
    earlier = [name for name in study.variables if str(name).startswith(f"{measure}_")]
    return (
        study.drop_vars(earlier)
        .assign_coords(own.coords)
        .assign(own.data_vars)
        .assign_attrs({f"{measure}_attributes": json.dumps(attributes, default=lambda a: a.item())})
    )


def by_image(result: xr.Dataset) -> xr.Dataset:
    """A method's result, with its list of images called `image`."""
    for name, stored in _IN_STUDY.get(result.attrs["method"], {}).items():
        result = result.rename({name: stored})
    return result


def _names(result: xr.Dataset) -> set[Hashable]:
    return {*result.variables, *result.dims}
