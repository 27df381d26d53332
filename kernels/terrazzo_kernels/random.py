"""Cheap random bits, for loops that need them at every site.

They are SplitMix64 streams, each started by the chain's own generator. An output depends on a
counter alone, so loops over them vectorise.
"""

import numpy as np

from terrazzo_kernels.arrays import Words
from terrazzo_kernels.compiler import routine


@routine
def start_stream(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.random() * 2.0**53)


@routine
def stream_bits(stream: np.uint64, index: int) -> np.uint64:
    """The 64 bits at one place in a stream."""
    bits = stream + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@routine
def fill_words(rng: np.random.Generator, words: Words) -> None:
    """Fill `words`, of even length, from a new stream."""
    stream, pairs = start_stream(rng), words.view(np.uint64)
    for index in range(pairs.size):
        pairs[index] = stream_bits(stream, index)
