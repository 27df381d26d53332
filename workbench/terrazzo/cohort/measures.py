"""The methods that a cohort runs. This is the one file of its running that names them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import xarray as xr

from terrazzo.cohort.dataset import NOT_ASKED, with_ending, with_fits, with_measure
from terrazzo.cohort.parts import Standing, by_image
from terrazzo.cohort.settings import Settings
from terrazzo.cohort.stages import ImageFits, MethodJob, WholeRun
from terrazzo.cohort.store import Store
from terrazzo.errors import InputError, Option
from terrazzo.io.results import provenance, require_method, settings_of
from terrazzo.neighbours import settings as neighbours
from terrazzo.neighbours.job import NeighboursJob
from terrazzo.niches import settings as niches
from terrazzo.niches.job import NichesJob
from terrazzo.potts import settings as potts
from terrazzo.potts.measure import Theta
from terrazzo.scan.hot_spots import HotSpotsJob
from terrazzo.scan.settings import HotSpotSettings
from terrazzo.settings import Declared
from terrazzo.tissue import inventory
from terrazzo.tissue.lattice import round_spacing
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import Survey
from terrazzo.workers import Place

MAX_THETA_PAIRS = 2_000_000  # images x pairs of classes
FITS_VERSION = Theta.version
_ON_ALL_IMAGES: dict[str, tuple[type[Declared], Callable[..., MethodJob]]] = {
    "neighbours": (neighbours.Settings, NeighboursJob),
    "niches": (niches.Settings, NichesJob),
    "hot_spots": (HotSpotSettings, HotSpotsJob),
}


def stages(
    source: Source, survey: Survey, settings: Settings, store: Store | None, place: Place
) -> tuple[list[WholeRun], ImageFits]:
    """Set up each measure that is asked for. `settings` have the spacing that was given, if any."""
    spacing = settings.spacing or round_spacing(survey.spacing, survey.unit)
    options = vars(settings) | {"spacing": spacing, "within": None}
    runs = [
        WholeRun(
            name,
            partial(job, source, survey, declaration.among(vars(settings)), place),
            store,
            # The spacing is for all, so one method's trouble with it stops no other.
            set(settings.changed()) & set(declaration.declared()) - {"spacing", "seed"},
        )
        for name, (declaration, job) in _ON_ALL_IMAGES.items()
        if name in settings.chosen
    ]
    reason = NOT_ASKED if "theta" not in settings.chosen else _past_limit(survey)
    if reason not in ("", NOT_ASKED):
        if settings.chosen == ["theta"]:
            raise InputError(reason)
        reason = InputError(reason).worded(Option.in_words)
    return runs, ImageFits(source, survey, _theta(options, reason), store, place, reason)


def as_study(result: xr.Dataset) -> xr.Dataset:
    """Make a neighbours or a niches result a study with that measure and the classes' shares."""
    require_method(result, "cohort", "neighbours", "niches")
    if (name := result.attrs["method"]) == "cohort":
        return result
    if result.attrs["status"] in ("running", "stopped"):
        raise InputError(f"This {name} run was stopped before its end. Let it finish.")
    listed = by_image(result)
    listed = listed.drop_vars(set(listed.variables) - {*inventory.VARIABLES, "image", "cell_class"})
    listed.attrs = {key: result.attrs[key] for key in inventory.ATTRIBUTES if key in result.attrs}
    own = {key: one for key, one in settings_of(result).items() if key in Settings.declared()}
    settings = vars(Settings()) | own | {"measures": ["shares", name]}
    listed.attrs |= provenance("cohort", settings, result.attrs["input_hash"])
    theta, count = _theta({}, NOT_ASKED), listed.sizes["image"]
    study = with_measure(with_fits(listed, theta, [[]] * count, [""] * count, NOT_ASKED), result)
    done = dict.fromkeys(settings["measures"], Standing("done"))
    return with_ending(study, done, theta, stopped=False)


def _theta(options: Mapping[str, Any], reason: str) -> Theta:
    return Theta(potts.Settings(regions=1) if reason else potts.Settings.among(options))


def _past_limit(survey: Survey) -> str:
    n_classes, n_images = len(survey.classes), len(survey.entries)
    if n_classes > Theta.max_classes:
        limit = f"There are {n_classes} classes, and θ's limit is {Theta.max_classes}."
    elif n_images * n_classes * (n_classes - 1) // 2 > MAX_THETA_PAIRS:
        limit = f"Images × pairs of classes are past θ's limit of {MAX_THETA_PAIRS:,}."
    else:
        return ""
    return f"{limit} Merge or drop classes with {Option('recode')}."
