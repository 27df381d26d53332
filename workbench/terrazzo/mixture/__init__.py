"""The infinite mixture: which genes, or patients, share a profile, given noisy replicates."""

from terrazzo.mixture.baselines import baseline
from terrazzo.mixture.fitting import fit, start
from terrazzo.mixture.patients import group_patients, interaction_profiles, patient_groups
from terrazzo.mixture.reading import describe
from terrazzo.mixture.scoring import adjusted_rand_index
from terrazzo.mixture.settings import Linkage
from terrazzo.mixture.simulation import Simulation, simulate
from terrazzo.mixture.summaries import (
    agreement,
    cluster_profiles,
    clusters,
    companions,
    gene_lists,
    gene_table,
    summary,
    tree,
)

__all__ = [
    "Linkage",
    "Simulation",
    "adjusted_rand_index",
    "agreement",
    "baseline",
    "cluster_profiles",
    "clusters",
    "companions",
    "describe",
    "fit",
    "gene_lists",
    "gene_table",
    "group_patients",
    "interaction_profiles",
    "patient_groups",
    "simulate",
    "start",
    "summary",
    "tree",
]
