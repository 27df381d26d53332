from .baselines import baseline
from .fitting import fit, start
from .gene_sets import add_gene_sets, over_representation
from .groups import group_support, suggest_groups
from .patients import group_patients, interaction_profiles, patient_groups
from .scoring import adjusted_rand_index
from .settings import Linkage
from .simulation import Simulation, simulate
from .summaries import (
    agreement,
    cluster_profiles,
    clusters,
    companions,
    gene_lists,
    gene_table,
    summary,
    tree,
)
from .wording import describe

__all__ = [
    "Linkage",
    "Simulation",
    "add_gene_sets",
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
    "group_support",
    "interaction_profiles",
    "over_representation",
    "patient_groups",
    "simulate",
    "start",
    "suggest_groups",
    "summary",
    "tree",
]
