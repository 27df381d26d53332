"""The controls of the model and the sampler."""

from collections.abc import Mapping
from dataclasses import fields
from inspect import signature
from typing import Any

import panel_material_ui as mui

from terrazzo import potts
from terrazzo.apps.widgets.controls import FIELD, Fold, Number, column
from terrazzo.apps.widgets.text import hint
from terrazzo.potts.settings import Settings

DEFAULTS = {name: option.default for name, option in signature(potts.start).parameters.items()}
# By option: its label and its explanation.
_ADVANCED = {
    "chains": ("Chains", "Independent runs, whose agreement shows convergence."),
    "iterations": ("Iterations", "Of each chain. Empty runs until they converge."),
    "max_iterations": ("Most iterations", "The cap on a run to convergence."),
    "target_ess": ("Effective samples", "More give steadier intervals."),
    "target_r_hat": ("Largest R-hat", "How closely the chains must agree."),
    "auxiliary_sweeps": ("Auxiliary sweeps", "More are slower and more exact."),
    "seed": ("Seed", "The same seed gives the same numbers."),
    "aoi_share": ("Expected AOI share", "From 0.01 to 0.4. It sets e and f."),
    "e": ("e", "A lone site's prior log-odds of being in the area."),
    "f": ("f", "What each neighbour in the area adds to e."),
    "d": ("d", "Published model: how closely cells follow sites."),
    "tau": ("τ", "Published model: how fast a class fades with distance."),
}
_MODELS = {"Default": "default", "Published (Li et al. 2019)": "published"}
_REGIONS = {"Background and area of interest": 2, "One for the whole image": 1}


class SettingsForm:
    """`fields` has a control for each option of `terrazzo.potts.fit` that the page offers."""

    def __init__(self) -> None:
        self.fields = {
            "model": mui.Select(label="Model", options=_MODELS, **FIELD),
            "spacing": Number("Spacing"),
            "regions": mui.Select(label="Regions", options=_REGIONS, **FIELD),
        }
        advanced = [self.fields["regions"], hint("Each region has interactions of its own.")]
        for name, (label, explanation) in _ADVANCED.items():
            self.fields[name] = Number(label, DEFAULTS[name], empty="default")
            advanced += [self.fields[name], hint(explanation)]
        self.layout = column(
            self.fields["model"],
            self.fields["spacing"],
            hint("The side of a lattice square. Left empty, a square holds about four cells."),
            Fold("Advanced", *advanced),
        )

    def options(self, **recorded: Any) -> dict[str, Any]:
        """The options that differ from the defaults, with those that the page's record holds."""
        return changed({name: field.value for name, field in self.fields.items()} | recorded)

    def fill(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            if name in self.fields:
                self.fields[name].value = value


def changed(options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options of `terrazzo.potts.fit` that are set, and not to their defaults."""
    return {
        name: options[name] for name in DEFAULTS if options.get(name) not in (None, DEFAULTS[name])
    }


def as_settings(options: Mapping[str, Any]) -> Settings:
    return Settings(
        **{field.name: (DEFAULTS | dict(options))[field.name] for field in fields(Settings)}
    )
