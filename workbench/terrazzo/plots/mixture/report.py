"""What the report of a mixture says and shows."""

import xarray as xr

from terrazzo.io.results import notes
from terrazzo.mixture import Linkage, describe, suggest_groups
from terrazzo.mixture.gene_sets import FALSE_DISCOVERIES, coverage
from terrazzo.mixture.wording import agreement_text, facts, gene_set_text, summary_text
from terrazzo.plots.mixture import cluster_counts, co_clustering, expression, group_counts, profiles
from terrazzo.plots.mixture.heatmaps import MAX_DRAWN
from terrazzo.plots.page import Page, Section

_MOST_PROFILES = 24
AGREEMENT = (
    "Agreement is the adjusted Rand index between draws: 1 if they are the same, and 0 by chance. "
    "Chains that have mixed agree with the others about as well as with themselves."
)
HOLD = (
    "The groups are formed again with a part of the data left out. Their hold is the overlap of "
    "the weakest with its match: from 0.75 it is firm. Their silhouette is how far the genes lie "
    "from other groups. The suggested number does well on both, and leaves little for one more "
    "group to explain."
)


def page(result: xr.Dataset, linkage: Linkage = "average") -> Page:
    item, k = result.attrs["item"], result.attrs.get("groups")
    label, table = "cluster" if k is None else "group", summary_text(result, k)
    maps = (
        f"A dark square is a set of {item}s that the sampler kept together; a paler one is in "
        f"doubt. The coloured strips mark the {label}s, and the tree is by {linkage} linkage. "
        "Drag to zoom."
    )
    if result.sizes["gene"] > MAX_DRAWN:
        maps += f" The maps show {MAX_DRAWN} evenly spaced {item}s. The workbench zooms in to all."
    bands = f"Each line is a {label}'s mean, and its band holds the middle 80% of its {item}s."
    if len(table) > _MOST_PROFILES:
        bands += f" These are the {_MOST_PROFILES} largest."
    heatmaps = [co_clustering(result, k, linkage=linkage), expression(result, k)]
    suggested = suggest_groups(result)
    leading = k is None and suggested < len(table)
    sections = [
        *(_broad_groups(result, suggested) if leading else ()),
        Section("Which belong together", maps, heatmaps),
        Section("Profiles", bands, profiles(result, k, most=_MOST_PROFILES), table, columns=4),
        *_gene_sets(result, k),
        Section("How sure", AGREEMENT, [cluster_counts(result)], agreement_text(result), columns=1),
    ]
    if suggested > 1:
        sections.insert(-1, Section("How many groups", HOLD, [group_counts(result)], columns=1))
    if done := notes(result):
        sections.append(Section("How the data were read", " ".join(done)))
    return Page(
        title=f"Which {item}s share a profile",
        facts=facts(result),
        findings=describe(result),
        sections=sections,
        source="Mixture model of Medvedovic, Yeung and Bumgarner, Bioinformatics 20:1222 (2004). "
        "Terrazzo adds the moderated variances, split-merge moves and broad groups.",
    )


def _broad_groups(result: xr.Dataset, k: int) -> list[Section]:
    text = "Each merges clusters with like profiles. The sections after these show the clusters."
    plots, table = profiles(result, k), summary_text(result, k)
    return [
        Section(f"The {k} suggested groups", text, plots, table, columns=4),
        *_gene_sets(result, k),
    ]


def _gene_sets(result: xr.Dataset, k: int | None) -> list[Section]:
    if "gene_set" not in result.dims:
        return []
    table, label = gene_set_text(result, k), "cluster" if k is None else "group"
    text = about_gene_sets(result, label, found=not table.empty)
    return [Section(f"What the {label}s mean", text, table=None if table.empty else table)]


def about_gene_sets(result: xr.Dataset, label: str, *, found: bool) -> str:
    listed = f"These are the clearest of each {label}" if found else "No set passes"
    return (
        f"Each {label} is tested against each set, with the clustered genes as the background. "
        f"{listed}, at q < {FALSE_DISCOVERIES}. {coverage(result)}"
    )
