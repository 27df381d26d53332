"""What the report of a mixture says and shows."""

import xarray as xr

from terrazzo.io.results import notes
from terrazzo.mixture import describe
from terrazzo.mixture.wording import agreement_text, facts, summary_text
from terrazzo.plots.mixture import cluster_counts, co_clustering, expression, profiles
from terrazzo.plots.mixture.heatmaps import MAX_DRAWN
from terrazzo.plots.page import Page, Section

_MOST_PROFILES = 24
AGREEMENT = (
    "Agreement is the adjusted Rand index between draws: 1 if they are the same, and 0 by chance. "
    "Chains that have mixed agree with the others about as well as with themselves."
)


def page(result: xr.Dataset) -> Page:
    item, k = result.attrs["item"], result.attrs.get("groups")
    label, table = "cluster" if k is None else "group", summary_text(result, k)
    maps = (
        f"A dark square is a set of {item}s that the sampler kept together; a paler one is in "
        f"doubt. The coloured strips mark the {label}s. Drag to zoom."
    )
    if result.sizes["gene"] > MAX_DRAWN:
        maps += f" The maps show {MAX_DRAWN} evenly spaced {item}s. The workbench zooms in to all."
    bands = f"Each line is a {label}'s mean, and its band holds the middle 80% of its {item}s."
    if len(table) > _MOST_PROFILES:
        bands += f" These are the {_MOST_PROFILES} largest."
    sections = [
        Section("Which belong together", maps, [co_clustering(result, k), expression(result, k)]),
        Section("Profiles", bands, profiles(result, k, most=_MOST_PROFILES), table, columns=4),
        Section("How sure", AGREEMENT, [cluster_counts(result)], agreement_text(result), columns=1),
    ]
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
