"""Random bits in bulk, for loops that need one number a site."""

import numpy as np

from terrazzo_kernels.arrays import Words
from terrazzo_kernels.compiler import routine


@routine
def fill_words(rng: np.random.Generator, words: Words) -> None:
    """Fill `words`, of even length, with a SplitMix64 stream that starts where `rng` says.

    Each output depends on a counter alone, so the loop vectorises.
    """
    counter = np.uint64(rng.random() * 2.0**53)
    pairs = words.view(np.uint64)
    for index in range(pairs.size):
        counter += np.uint64(0x9E3779B97F4A7C15)
        bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        pairs[index] = bits ^ (bits >> np.uint64(31))
