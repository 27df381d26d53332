"""Whether there is anything to fit: do cells of one class share squares more than by chance?"""

import numpy as np

from terrazzo.potts.trend import tiled
from terrazzo_kernels.arrays import Doubles, Singles

MIN_CLUMPING, MIN_LOCAL_CLUMPING = 4.0, 3.0  # standard deviations
_RARE = 0.02  # a class weighs the inverse of its share, or of this if that is more
_TILES, _MAX_DEGREE, _SQUARES_PER_TERM = 32, 8, 25


def clumping_score(counts: Singles) -> float:
    """Score how far cells of one class share squares, in standard deviations from chance.

    This is Mantel's statistic for "same square" against "same class", with its exact mean and
    variance over all shuffles of the classes. Rare classes weigh more, up to a limit.
    """
    table = counts.reshape(len(counts), -1).astype(float)
    by_class, by_square, total = table.sum(axis=1), table.sum(axis=0), table.sum()
    class_weights = 1 / np.maximum(by_class / total, _RARE)
    square_weights = 1 / np.maximum(by_square, 1)
    observed = class_weights @ (table * (table - 1)) @ square_weights

    def moments(sizes: Doubles, weights: Doubles) -> Doubles:
        """Sums over ordered pairs of cells, and over two such pairs sharing 2, 1 or 0 cells."""
        pairs = sizes * (sizes - 1)
        plain, squared = pairs @ weights, pairs @ weights**2
        chained = (pairs * (sizes - 2)) @ weights**2
        return np.array([plain, squared, chained, plain**2 - 2 * squared - 4 * chained])

    products = moments(by_class, class_weights) * moments(by_square, square_weights)
    two, three, four = np.cumprod(total - np.arange(4))[1:]
    mean = products[0] / two
    variance = 2 * products[1] / two + 4 * products[2] / three + products[3] / four - mean**2
    return float((observed - mean) / np.sqrt(variance)) if variance > 1e-12 * mean**2 else 0.0


def local_clumping_score(counts: Singles, places: Doubles) -> float:
    """`clumping_score`, against independent cells whose shares change smoothly over the image.

    `counts` is by (class, occupied square), and `places` are those squares' (y, x). The shares are
    polynomials, fitted by least squares: enough for a bowl or a wave, but not for a sharp border.
    """
    if len(places) < 2:
        return 0.0
    terms = np.cumsum(np.arange(2, _MAX_DEGREE + 2)) + 1
    tiles, basis = tiled(places, _TILES, int((terms * _SQUARES_PER_TERM <= len(places)).sum()))
    sizes = counts.sum(axis=0, dtype=float)
    hat = np.linalg.pinv(basis * np.bincount(tiles, sizes) @ basis.T, hermitian=True) @ basis
    # A square's pairs weigh the inverse of its cells, so a sum over pairs is one over (cells − 1).
    pairs, squared = np.bincount(tiles, sizes - 1), np.bincount(tiles, (sizes - 1) / sizes)
    excess, (own, shared) = 0.0, np.zeros((2, basis.shape[1]))
    for count in counts:
        share = np.clip(hat @ np.bincount(tiles, count) @ basis, 0, 1)
        weight, here = 1 / max(count.sum(dtype=float) / sizes.sum(), _RARE), share[tiles]
        products = (count - sizes * here) ** 2 - count * (1 - 2 * here) - sizes * here**2
        # The fit takes up some of what two cells have in common by chance.
        absorbed = pairs * (hat * basis).sum(axis=0) @ (share * (1 - share))
        excess += weight * (products @ (1 / sizes) + absorbed)
        own, shared = own + (weight * share) ** 2 * (1 - 2 * share), shared + weight * share**2
    variance = 2 * squared @ (own + np.square(shared))
    return float(excess / np.sqrt(variance)) if variance > 1e-9 else 0.0
