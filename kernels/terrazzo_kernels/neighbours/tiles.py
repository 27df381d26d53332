"""How much a pair's enrichment varies between the tiles of an image."""

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.compiler import kernel, routine


@routine
def _quadratic(weights: Doubles, values: Doubles) -> float:
    total = 0.0
    for row in range(values.size):
        inner = 0.0
        for column in range(values.size):
            inner += weights[row, column] * values[column]
        total += inner * values[row]
    return total


@kernel
def tile_variances(
    counts: Integers,
    shares: Doubles,
    baseline: Doubles,
    weights: Doubles,
    scratch: Doubles,
    found: Doubles,
) -> None:
    """Set `found` (3, ring, a, b), which starts at 0, for each pair within each ring's outer edge.

    Its parts are the count of pairs; the sum of products of the tiles' residuals under `weights`
    (tile, tile); and that sum for the tiles' shares of the pair, which is 1 if one tile has all.

    `counts` is (tile, a, ring, b). `shares` (class, tile) says where each class lies. `baseline`
    (ring, tile) is each tile's share of all pairs, less twice its share of all cells.
    """
    n_tiles, n_rings = counts.shape[0], counts.shape[2]
    pairs, residuals, held = scratch[0], scratch[1], scratch[2]
    for a in range(shares.shape[0]):
        for b in range(a + 1):
            for tile in range(n_tiles):
                pairs[tile] = 0.0
            for ring in range(n_rings):
                total = 0.0
                for tile in range(n_tiles):
                    # A pair that spans two tiles is half in each.
                    pairs[tile] += (counts[tile, a, ring, b] + counts[tile, b, ring, a]) / 2
                    total += pairs[tile]
                if total == 0:
                    continue
                for tile in range(n_tiles):
                    both = shares[a, tile] + shares[b, tile]
                    residuals[tile] = pairs[tile] - total * (both + baseline[ring, tile])
                    held[tile] = pairs[tile] / total
                found[0, ring, a, b] = found[0, ring, b, a] = total
                found[1, ring, a, b] = found[1, ring, b, a] = _quadratic(weights, residuals)
                found[2, ring, a, b] = found[2, ring, b, a] = _quadratic(weights, held)
