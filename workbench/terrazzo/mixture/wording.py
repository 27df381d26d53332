"""A result in words."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import settings_of
from terrazzo.mixture.gene_sets import FALSE_DISCOVERIES, over_representation
from terrazzo.mixture.groups import FIRM, group_support, parts_left_out
from terrazzo.mixture.settings import MAX_CLUSTERS
from terrazzo.mixture.summaries import agreement, clusters, summary

SURE = 0.8  # a confidence
_MAX_GAP = 0.1  # between the agreement within chains and between them
_MIN_FIRM = 0.5  # the index between a chain's own draws, below which they differ widely
_MIN_KEPT = 50
_LISTED_SETS = 3  # of each cluster


def verdict(result: xr.Dataset) -> tuple[bool, str]:
    """Say whether the chains agree, and how the run ended."""
    status, iterations = result.attrs["status"], result.attrs["iterations"]
    if status == "running":
        return False, "Still running."
    length = f"{counted(iterations, 'iteration')} of {counted(result.sizes['chain'], 'chain')}"
    opening = f"{'Stopped' if status == 'stopped' else 'Finished'} after {length}"
    if iterations <= settings_of(result)["iterations"] // 2:
        return False, f"{opening}, in the warm-up. These clusters are not yet an estimate."
    if result.sizes["iteration"] < _MIN_KEPT or result.sizes["chain"] < 2:
        return False, f"{opening}: too few to check that chains agree."
    if result["n_clusters"].max() >= MAX_CLUSTERS:
        return False, f"{opening}, at the limit of {MAX_CLUSTERS} clusters. Set a minimum width."
    within, between = agreement(result)[["within", "between"]].mean()
    figures = f"adjusted Rand index {between:.2f} between chains, {within:.2f} within"
    if within - between <= _MAX_GAP:
        doubt = " that the borders between clusters are uncertain" * bool(within < _MIN_FIRM)
        return True, f"{opening}, which agree{doubt} ({figures})."
    return False, (
        f"{opening}, which settled on partly different clusters ({figures}). The probabilities "
        "pool them, and so are rough. Broad groups, more chains or a minimum width are steadier."
    )


def facts(result: xr.Dataset) -> dict[str, str]:
    """What was fitted, in a few words each."""
    settings, counts = settings_of(result), result["expression"].count("replicate").values
    size = f"at most {settings['components']} clusters" if settings["components"] else "infinite"
    return {
        f"{result.attrs['item'].capitalize()}s": f"{result.attrs['genes']:,}",
        "Conditions": f"{result.sizes['condition']:,}",
        "Replicates": _span(counts.min(), counts.max()),
        "Values": result.attrs["quantity"],
        "Model": f"{settings['model']}, {size}",
    }


def describe(result: xr.Dataset) -> list[str]:
    """The findings, as sentences.

    Args:
        result: A mixture's result.
    """
    item, sizes = result.attrs["item"], np.bincount(result["cluster"].values)[1:].tolist()
    low, high = np.quantile(result["n_clusters"].values, [0.025, 0.975], method="nearest")
    sure = float((result["confidence"] >= SURE).mean())
    sentences = [
        *_suggestion(result),
        f"The {counted(sum(sizes), item)} form {counted(len(sizes), 'cluster')} of "
        f"{_span(min(sizes), max(sizes))} each. In 95% of its draws the sampler had "
        f"{_span(low, high)} clusters.",
        f"{sure:.0%} of the {item}s have a confidence of {SURE} or more. Confidence is the mean "
        f"probability that a {item} shares a cluster with the others listed in its own.",
    ]
    if len(sizes) == 1:
        sentences = [f"The {counted(sizes[0], item)} do not fall into distinct clusters."]
    if (k := result.attrs.get("groups")) and k != len(sizes):
        made = (
            "merge clusters with like profiles"
            if k < len(sizes)
            else "are cut finer than the data show, so their borders are not natural gaps"
        )
        sentences.append(f"The groups shown, {k:,} in all, {made}.")
    if "gene_set" in result.dims:
        sentences.append(_meaning(result))
    if result["expression"].count("replicate").max() < 2:
        sentences.append(
            "There are no replicates, so noise cannot be told from real differences. Noisy "
            f"{item}s tend to form clusters of their own."
        )
    return sentences


def _suggestion(result: xr.Dataset) -> list[str]:
    """None if there is one cluster."""
    sentences, parts = [], parts_left_out(result)
    for best in group_support(result).query("suggested").to_dict("records"):
        count, sizes = best["groups"], clusters(result, best["groups"]).value_counts()
        holds = "hold" if best["hold"] >= FIRM else "hold only loosely, so their borders are soft,"
        opening = f"{count} broad groups are suggested, of {_span(sizes.min(), sizes.max())} "
        opening += f"{result.attrs['item']}s each."
        if count == result["cluster"].max():
            opening = f"No broader grouping is suggested than the {count} clusters themselves."
        sentences.append(
            f"{opening} They explain {best['explained']:.0%} of the variance, and {holds} when "
            f"{parts} are left out (Jaccard index {best['hold']:.2f} for the weakest)."
        )
    return sentences


def _meaning(result: xr.Dataset) -> str:
    table = over_representation(result, result.attrs.get("groups"))
    label, found = str(table.columns[0]), table[table["q"] < FALSE_DISCOVERIES]
    if found.empty:
        return f"No gene set is over-represented in any {label}, at q < {FALSE_DISCOVERIES}."
    best = found.nsmallest(1, "p").iloc[0]
    return (
        f"Gene sets are over-represented in {counted(found[label].nunique(), label)}, at q < "
        f"{FALSE_DISCOVERIES}. The clearest is {best['gene_set']}, in {label} {best[label]}: "
        f"{best['overlap']:,} of its {best['size']:,} genes, where {best['expected']:.1f} are "
        f"expected (q = {best['q']:.2g})."
    )


def gene_set_text(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """The clearest over-represented sets of each cluster or group, formatted for people."""
    table = over_representation(result, k)
    label = str(table.columns[0])
    table = table[table["q"] < FALSE_DISCOVERIES].groupby(label).head(_LISTED_SETS)
    columns = {
        label.capitalize(): table[label],
        "Gene set": table["gene_set"],
        "Shared": table["overlap"].map("{:,}".format),
        f"In the {label}": table["size"].map("{:,}".format),
        "In the set": table["set_size"].map("{:,}".format),
        "Fold": table["fold"].map("{:.1f}".format),
        "q": table["q"].map("{:.2g}".format),
    }
    return pd.DataFrame(columns)


def summary_text(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """The summary, formatted for people."""
    table = summary(result, k)
    table = table.assign(
        size=table["size"].map("{:,}".format), confidence=table["confidence"].map("{:.2f}".format)
    )
    items = f"{result.attrs['item']}s"
    names = {"size": items, "surest": f"surest {items}"}
    return table.rename(
        columns=lambda name: str(names.get(name, name)).replace("_", " ").capitalize()
    )


def agreement_text(result: xr.Dataset) -> pd.DataFrame:
    """The chains' agreement, formatted for people."""
    table = agreement(result)
    indexes = table[["within", "between"]].map("{:.2f}".format).replace("nan", "")
    columns = {
        "Chain": table["chain"] + 1,
        "Clusters": list(map(_span, table["fewest"], table["most"])),
        "Agreement with itself": indexes["within"],
        "With the others": indexes["between"],
    }
    return pd.DataFrame(columns)


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
