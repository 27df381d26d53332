"""A clustering's methods, as a paper states them."""

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import notes, settings_of
from terrazzo.mixture.gene_sets import coverage
from terrazzo.mixture.groups import parts_left_out, suggest_groups
from terrazzo.mixture.wording import facts

_VARIANCES = {
    "moderated": "a replicate variance for each {} and condition, drawn towards its own level",
    "elliptical": "a replicate variance for each {} and condition",
    "spherical": "a replicate variance for each {}",
    "averaged": "one mean for each {} and condition",
}


def account(result: xr.Dataset) -> list[str]:
    settings, item, found = settings_of(result), result.attrs["item"], int(result["cluster"].max())
    size = "an infinite Gaussian mixture"
    if settings["components"]:
        size = f"a Gaussian mixture of at most {settings['components']} components"
    width = f", and a minimum width of {settings['min_width']:g}" * bool(settings["min_width"])
    sentences = [
        *notes(result),
        f"The profiles of {counted(result.attrs['genes'], item)} in "
        f"{counted(result.sizes['condition'], 'condition')} (replicates: "
        f"{facts(result)['Replicates']}; values: {result.attrs['quantity']}) were clustered with "
        f"{size} (Medvedovic et al., 2004), with {_VARIANCES[settings['model']].format(item)}, "
        f"α = {settings['alpha']:g}{width}.",
        f"It was sampled by Markov chain Monte Carlo, and the first "
        f"{counted(result.sizes['warm_up'], 'iteration')} of each chain were discarded. "
        f"{result.attrs['verdict']}",
        f"The tree of the probabilities that two {item}s share a cluster was cut where the "
        f"expected loss was least, which gave {counted(found, 'cluster')}.",
    ]
    suggested = suggest_groups(result)
    if (k := result.attrs.get("groups", suggested)) != found:
        how = "merged by Ward's method" if k < found else "divided"
        parts = parts_left_out(result)
        why = f"suggested by their separation, and their stability with {parts} left out"
        sentences.append(
            f"These were {how} into {counted(k, 'group')}, a number "
            f"{why if k == suggested else 'chosen by the analyst'}."
        )
    if "gene_set" in result.dims:
        sentences.append(
            "Gene sets were tested for over-representation by the hypergeometric test, against the "
            "clustered genes, with the false discovery rate controlled over all pairs of a set and "
            f"a cluster or group (Benjamini and Hochberg, 1995). {coverage(result)}"
        )
    return sentences
