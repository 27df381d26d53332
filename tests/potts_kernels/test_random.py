import numpy as np
from scipy import stats

from potts_kernels import probes, twins


def draw_words(rng, count):
    words = np.zeros(count, np.uint32)
    probes.random_words(rng, words)
    return words


def test_the_twin_gives_the_first_outputs_of_splitmix64():
    assert [twins.splitmix(0, index) for index in (1, 2)] == [
        0xE220A8397B1DCDAF,
        0x6E789E6AA1B965F4,
    ]


def test_words_match_the_twin():
    stream = twins.start_stream(np.random.default_rng(3))
    words = draw_words(np.random.default_rng(3), 100)
    assert list((words + 0.5) / 2**32) == [twins.uniform(stream, place) for place in range(100)]


def test_words_are_independent_within_and_between_streams():
    rng = np.random.default_rng(4)
    top = np.array([draw_words(rng, 64) for _ in range(2000)]) >> 28
    for pairs in (16 * top[:, ::2] + top[:, 1::2], 16 * top[::2] + top[1::2]):
        assert stats.chisquare(np.bincount(pairs.ravel(), minlength=256)).pvalue > 0.001
