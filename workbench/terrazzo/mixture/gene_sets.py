"""What a cluster means: the gene sets that it holds more of than chance would give."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, counted, listing
from terrazzo.io.content import file_names
from terrazzo.io.expression.gene_sets import GmtSource, read_gmt
from terrazzo.io.results import require_method
from terrazzo.mixture.summaries import clusters

GeneSets = GmtSource | Mapping[str, Iterable[str]]
FEWEST_GENES = 2  # of a set, among those that are clustered
FALSE_DISCOVERIES = 0.05
_VERSION = re.compile(r"(?<=^ens)([a-z]*\d{11})\.\d+$")


def add_gene_sets(result: xr.Dataset, sets: GeneSets) -> xr.Dataset:
    """Keep gene sets with a result, in place of any that it has, for its report and its tables.

    Args:
        result: A mixture's.
        sets: A GMT file, or each set's genes by its name. Genes are matched by their names; failing
            that, in any letter case and without an Ensembl id's version.

    Returns:
        A copy of the result, with the sets.

    Raises:
        InputError: The file cannot be read, or no set has two of the clustered genes.
    """
    require_method(result, "mixture")
    places, listed = matched_sets(sets, result["gene"].values.tolist())
    earlier = ["gene_set", "gene_set_size", "gene_set_member"]
    return (
        result.drop_vars(earlier, errors="ignore")
        .assign(
            gene_set=np.array(list(places), object),
            gene_set_size=("gene_set", [len(own) for own in places.values()]),
            gene_set_member=("membership", np.concatenate(list(places.values())).astype(np.int32)),
        )
        .assign_attrs(gene_sets=json.dumps({"files": file_names(sets), "listed": listed}))
    )


def matched_sets(sets: GeneSets, genes: list[str]) -> tuple[dict[str, list[int]], int]:
    """The places among `genes` of each set that can be tested, and how many sets there were."""
    exact, loose = {name: [place] for place, name in enumerate(genes)}, defaultdict(list)
    for place, name in enumerate(genes):
        loose[_plain(name)].append(place)
    if not isinstance(sets, Mapping):
        sets = read_gmt(sets, loose.keys())
    if any(isinstance(members, str) for members in sets.values()):
        raise InputError("Give each gene set as a list of names.")
    members = {str(name): set(map(str, own)) for name, own in sets.items()}
    named: set[str] = set().union(*members.values())
    found = {gene: exact.get(gene) or loose.get(_plain(gene), []) for gene in named}
    places = {
        name: sorted({place for gene in members[name] for place in found[gene]})
        for name in sorted(members)
    }
    if not (tested := {name: own for name, own in places.items() if len(own) >= FEWEST_GENES}):
        raise InputError(
            f"No gene set has {FEWEST_GENES} of the clustered genes. The sets name "
            f"{listing(sorted(named), 3) or 'none'}, and the data {listing(genes, 3)}. Both "
            "need the same kind of name, such as symbols."
        )
    return tested, len(members)


def _plain(name: str) -> str:
    return _VERSION.sub(r"\1", name.casefold())


def over_representation(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """Test each cluster, or with `k` each group, against each set of `add_gene_sets`.

    The background is the genes that were clustered. p is the hypergeometric chance of so large an
    overlap, and q is Benjamini and Hochberg's, over every pair of a cluster and a set.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `clusters`.

    Returns:
        A row for each pair that shares a gene, from each cluster's smallest p: cluster or group,
        gene_set, overlap, expected, fold, size, set_size, p, q, and the shared genes.
    """
    from scipy import stats

    require_method(result, "mixture")
    if "gene_set" not in result.dims:
        raise InputError("This result has no gene sets. Give it some with add_gene_sets.")
    labels, set_sizes = clusters(result, k).to_numpy(), result["gene_set_size"].values
    members, sizes = result["gene_set_member"].values, np.bincount(labels)
    keys = labels[members] * set_sizes.size + np.arange(set_sizes.size).repeat(set_sizes)
    pairs, overlap = np.unique(keys, return_counts=True)
    label, chosen = np.divmod(pairs, set_sizes.size)
    table = pd.DataFrame({"overlap": overlap, "size": sizes[label], "set_size": set_sizes[chosen]})
    # Few of the tests differ, and each is slow.
    cases = table.drop_duplicates()
    p = stats.hypergeom.sf(cases["overlap"] - 1, labels.size, cases["set_size"], cases["size"])
    table = table.merge(cases.assign(p=np.clip(p, 0, 1)), how="left")
    unshared = np.ones(labels.max() * set_sizes.size - len(table))
    q = stats.false_discovery_control(np.concatenate([table["p"], unshared]))
    table["q"] = np.asarray(q)[: len(table)]
    names = result["gene"].values[members[np.argsort(keys, kind="stable")]].tolist()
    ends = zip(np.cumsum(overlap).tolist(), overlap.tolist(), strict=True)
    table["genes"] = [", ".join(sorted(names[end - count : end])) for end, count in ends]
    table.insert(1, "expected", table["size"] * table["set_size"] / labels.size)
    table.insert(2, "fold", overlap / table["expected"])
    table.insert(0, "gene_set", result["gene_set"].values[chosen])
    table.insert(0, unit := "cluster" if k is None else "group", label)
    return table.sort_values([unit, "p", "gene_set"], ignore_index=True)


def coverage(result: xr.Dataset) -> str:
    """Say how far the sets reach among the clustered genes."""
    source, covered = json.loads(result.attrs["gene_sets"]), np.unique(result["gene_set_member"])
    return (
        f"Of the {counted(source['listed'], 'set')}{''.join(f' in {n}' for n in source['files'])}, "
        f"{result.sizes['gene_set']:,} could be tested, with {FEWEST_GENES} or more of the "
        f"clustered genes. They cover {covered.size:,} of those {result.sizes['gene']:,}."
    )
