"""Make the result: the input's `frame`, with what was found in it. docs/scan.md lists its parts."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.io.results import provenance
from terrazzo.scan.nulls import NullModel
from terrazzo.scan.scene import Scene
from terrazzo.scan.search import Zone
from terrazzo_kernels.arrays import Doubles, Mask

Measures = Mapping[str, Any]  # of one cluster
_OF_CLUSTERS = "members", "observed", "expected", "rate_inside", "rate_outside", "llr", "score"
_OF_CANDIDATES = "members", "diameter", "roundness", "rate_inside", "llr", "score"


def digest(frame: xr.Dataset) -> str:
    """A SHA-256 hash of the input."""
    summed = hashlib.sha256()
    for name in sorted(map(str, frame.variables)):
        values = frame[name].values
        summed.update(f"{name}{values.shape}".encode())
        text = values.dtype.kind in "OUT"
        summed.update(repr(values.tolist()).encode() if text else values.tobytes())
    return summed.hexdigest()


def run_attributes(
    settings: Mapping[str, Any], input_hash: str, *, finished: bool, stopped: bool
) -> dict[str, str | int]:
    status = "completed" if finished else "stopped" if stopped else "running"
    return provenance("scan", settings, input_hash) | {"status": status, "converged": int(finished)}


def measure(scene: Scene, zone: Zone) -> Measures:
    data, members = scene.data, zone.members

    def rate(part: Mask) -> float:
        return float(data.values[part].sum() / data.population[part].sum())

    return {
        "sites": members,
        "members": members.sum(),
        "observed": data.values[members].sum(),
        "expected": rate(members | ~members) * data.population[members].sum(),
        "rate_inside": rate(members),
        "rate_outside": rate(~members),
        "llr": data.llr(members, scene.settings.sign),
        "score": zone.score,
    }


def p_values(scores: Doubles, null_scores: Doubles) -> Doubles:
    """Compare each cluster with the replicates' best scores. None beats one found before it."""
    beaten = np.searchsorted(np.sort(null_scores), scores * (1 - 1e-9))
    return np.maximum.accumulate((1 + null_scores.size - beaten) / (1 + null_scores.size))


def with_clusters(
    scene: Scene, clusters: Sequence[Measures], null: NullModel | None, null_scores: Doubles
) -> xr.Dataset:
    chances = p_values(np.array([cluster["score"] for cluster in clusters]), null_scores)
    if null_scores.size:  # A further cluster that every replicate beats is not worth a row.
        clusters = clusters[: max(int((chances < 1).sum()), 1)]
    ranks, zone = np.zeros(scene.layout.count), np.zeros(scene.frame["value"].shape, np.int32)
    for rank, cluster in enumerate(clusters, 1):
        ranks[cluster["sites"]] = rank
    zone[scene.frame["scanned"].values] = ranks
    columns = _columns(clusters, _OF_CLUSTERS) | {"p_value": chances[: len(clusters)]}
    if scene.data.values.min() >= 0:
        with np.errstate(divide="ignore"):
            columns["relative_risk"] = columns["rate_inside"] / columns["rate_outside"]
    result = _ranked(scene.frame, columns, zone).assign(null_score=("replicate", null_scores))
    return result.assign_attrs(
        null=null.name if null else "none",
        null_description=null.description if null else "",
        dispersion=null.dispersion if null else 1.0,
        correlation=null.correlation if null else 0.0,
    )


def with_candidates(frame: xr.Dataset, found: Sequence[Measures], searched: Mask) -> xr.Dataset:
    """`searched` is (slice, row, column). The candidates are ranked, and have `points` in it."""
    zone, value = np.zeros(searched.shape, np.int32), frame["value"]
    for rank, candidate in enumerate(found, 1):
        zone[*candidate["points"].T] = rank
    names = _OF_CANDIDATES + ("volume", "length") * (len(searched) > 1)
    result = _ranked(frame, _columns(found, names), zone.reshape(value.shape))
    return result.assign(scanned=(value.dims, searched.reshape(value.shape).copy()))


def _columns(clusters: Sequence[Measures], names: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: np.array([own[name] for own in clusters], np.int64 if name == "members" else float)
        for name in names
    }


def _ranked(frame: xr.Dataset, columns: Mapping[str, np.ndarray], zone: np.ndarray) -> xr.Dataset:
    result = frame.assign({name: ("cluster", column) for name, column in columns.items()})
    result = result.assign(zone=(frame["value"].dims, zone))
    return result.assign_coords(cluster=np.arange(1, len(columns["score"]) + 1))
