"""Gaussian noise with a map's own correlation: a sum of white noise, smoothed at several scales.

The scales' weights are fitted to the correlation in rings of rising distance, as far out as it
stays distinct from 0. Rings would average streaks away, so an image whose correlation depends on
direction lends its whole power spectrum instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray
from scipy import fft, sparse

from terrazzo.scan.layout import GridLayout, Layout
from terrazzo.scan.smoothing import smooth, variances
from terrazzo_kernels.arrays import Doubles, Mask

Draw = Callable[[np.random.Generator, int], NDArray[np.floating]]  # so many rows of sites

_NEAR_EVIDENCE, _FAR_EVIDENCE = 1.0, 2.0  # standard errors, for the first ring and the others
_RADII = np.array([0.5, 1.2, 1.5, 2.3, 3.2, 4.5, 6.4, 9, 13, 18, 25, 36, 50])
_BLURS = 0.35 * np.sqrt(2) ** np.arange(12)
_STREAK_EVIDENCE = 3.2  # standard errors, for the largest of a dozen contrasts
_STREAK_LAGS = np.arange(-3, 4)
_HOPS = 4
_MAX_PAIRS = 20_000_000


@dataclass(frozen=True)
class CorrelatedNoise:
    draw: Draw
    correlation: float  # of neighbours' normal scores, as observed
    strongest: float  # the same, for the neighbours that are most alike
    doubt: float  # the relative standard error of a variance that is estimated from this map


def with_doubt(draw: Draw, doubt: float) -> Draw:
    """Draw each map's variance anew, given its relative standard error, as Student's t does."""
    freedom = 2 / np.clip(doubt, 1e-6, 0.7) ** 2

    def doubted(rng: np.random.Generator, count: int) -> NDArray[np.floating]:
        maps = draw(rng, count)
        maps *= np.sqrt(freedom / rng.chisquare(freedom, (count, 1))).astype(maps.dtype)
        return maps

    return doubted


class Rings(ABC):
    """The pairs of sites at each distance."""

    @abstractmethod
    def sums(self, values: Doubles) -> Doubles:
        """For each ring, the sum over its pairs of the product of their values."""

    @property
    @abstractmethod
    def profiles(self) -> Doubles:
        """(ring, scale): the correlation of each smoothed noise."""

    @abstractmethod
    def sampler(self, white: float, weights: Doubles) -> Draw:
        """Draw maps in which white noise and each scale have these variances."""

    def fit(
        self,
        scores: Doubles,
        weakening: Doubles,
        background: Mask,
        allowance: float,
        loadings: Doubles | float = 1.0,
    ) -> CorrelatedNoise | None:
        """Match the background's correlation, plus an allowance. None if it shows none.

        Two sites' correlation is that of their ring, times both of their `loadings`.
        """
        from scipy.optimize import nnls

        centred = np.where(background, scores - scores[background].mean(), 0)
        variance = np.mean(centred[background] ** 2)
        if variance < 1e-12:
            return None
        pairs = np.maximum(self.sums(np.where(background, np.square(loadings), 0.0)), 1)
        seen = self.sums(centred * loadings) / pairs / variance + 1 / background.sum()
        errors = pairs**-0.5
        needed = np.where(np.arange(seen.size), _FAR_EVIDENCE, _NEAR_EVIDENCE)
        kept = np.logical_and.accumulate(seen > needed * errors)
        if not kept[0]:
            return None
        kept[1:] = kept[:-1].copy()  # the first doubtful ring still counts
        # Correlated sites hold less information. Bartlett's formula says how much less.
        partners = 2 * pairs / background.sum()
        redundancy = 1 + partners[kept] @ seen[kept] ** 2
        errors_seen = errors * np.sqrt(redundancy) * (1 - seen**2).clip(0)
        latent = _unweakened(seen + allowance * errors_seen, weakening)
        weights = nnls(self.profiles / errors[:, None], latent * kept / errors)[0]
        weights /= max(weights.sum(), 1)
        shared = self.sampler(max(1 - weights.sum(), 0.0), weights)

        def diluted(rng: np.random.Generator, count: int) -> Doubles:
            maps = loadings * shared(rng, count)
            return maps + np.sqrt(1 - np.square(loadings)) * rng.standard_normal(maps.shape)

        observed = self.sums(centred)[0] / max(self.sums(background.astype(float))[0], 1) / variance
        return CorrelatedNoise(
            shared if np.min(loadings) == 1 else diluted,
            min(float(observed + 1 / background.sum()), 1),
            min(float(seen[0]), 1),
            float(np.sqrt(2 * redundancy / background.sum())),
        )


def _unweakened(seen: Doubles, weakening: Doubles) -> Doubles:
    """The correlation of normal variables whose scores have this one. Negative counts as 0."""
    ladder = np.linspace(0, 1, 101)
    return np.interp(seen, polyval(ladder, weakening), ladder)


class GridRings(Rings):
    def __init__(self, layout: GridLayout) -> None:
        self._layout, longest = layout, max(layout.mask.shape)
        self._radii = _RADII[: max(np.searchsorted(_RADII, longest / 2), 2)]
        self._blurs = _BLURS[: max(np.searchsorted(_BLURS, longest / 5), 2)]
        self._lags = np.arange(-int(self._radii[-1]), int(self._radii[-1]) + 1)
        self._distances = np.hypot(self._lags[:, None], self._lags)

    def _torus(self, margin: int) -> tuple[int, ...]:
        return tuple(fft.next_fast_len(side + margin, True) for side in self._layout.mask.shape)

    def _by_ring(self, window: Doubles) -> Doubles:
        rings = np.digitize(self._distances, self._radii).ravel()
        return np.bincount(rings, window.ravel(), self._radii.size + 1)[1:-1].astype(float)

    def _products(self, values: Doubles) -> Doubles:
        """For each lag, the sum of the products of values that far apart."""
        shape = self._torus(max(int(self._lags[-1]), _STREAK_LAGS.size))
        return fft.irfft2(np.abs(fft.rfft2(self._layout.plane(values), shape)) ** 2, shape)

    def sums(self, values: Doubles) -> Doubles:
        return self._by_ring(self._products(values)[np.ix_(self._lags, self._lags)]) / 2

    def fit(
        self,
        scores: Doubles,
        weakening: Doubles,
        background: Mask,
        allowance: float,
        loadings: Doubles | float = 1.0,
    ) -> CorrelatedNoise | None:
        products = self._products(np.where(background, scores - scores[background].mean(), 0))
        if products[0, 0] < 1e-9:
            return None
        seen, near = products / products[0, 0], np.ix_(_STREAK_LAGS, _STREAK_LAGS)
        pairs = self._products(background.astype(float))[near].clip(1)
        window = seen[near] * background.sum() / pairs
        redundancy = np.sum(seen[near] ** 2)
        errors = np.sqrt(redundancy * (1 / pairs + 1 / np.rot90(pairs)))
        if (np.abs(window - np.rot90(window)) < _STREAK_EVIDENCE * errors).all():
            return super().fit(scores, weakening, background, allowance, loadings)
        latent = np.sign(seen) * _unweakened(np.abs(seen), weakening)
        power = fft.fft2(latent).real.clip(0)
        return CorrelatedNoise(
            spectrum_sampler(self._layout, power / power.mean()),
            float(seen[0, 1] + seen[1, 0]) / 2,
            float(max(seen[0, 1], seen[1, 0], 0)),
            float(np.sqrt(2 * redundancy / background.sum())),
        )

    @cached_property
    def profiles(self) -> Doubles:
        sums = [self._by_ring(np.exp(-((self._distances / 2 / blur) ** 2))) for blur in self._blurs]
        return np.asarray(np.transpose(sums / self._by_ring(np.ones_like(self._distances))))

    def sampler(self, white: float, weights: Doubles) -> Draw:
        shape = self._torus(int(5 * self._blurs[weights > 0].max(initial=0)) + 1)
        lags, power = [fft.fftfreq(side, 1 / side) for side in shape], np.full(shape, white)
        for weight, blur in zip(weights[weights > 0], self._blurs[weights > 0], strict=True):
            down, across = (fft.fft(np.exp(-((lag / 2 / blur) ** 2))).real for lag in lags)
            power += weight * np.outer(down, across)
        return spectrum_sampler(self._layout, power.clip(0))


def spectrum_sampler(layout: GridLayout, power: Doubles) -> Draw:
    """Draw noise with this spectrum on a torus, and cut the map's sites out of it."""
    # White noise is drawn as its own transform. The columns that are their own mirror image lose
    # their imaginary half on the way back.
    half = np.arange(power.shape[1] // 2 + 1)
    kept = np.where(2 * half % power.shape[1], 1.0, 0.5)
    amplitude = np.sqrt(power[:, half] * power.size / 2 / kept).astype(np.float32)
    rows, columns = np.nonzero(layout.mask)
    places = rows * power.shape[1] + columns

    def draw(rng: np.random.Generator, count: int) -> NDArray[np.floating]:
        noise = rng.standard_normal((count, len(power), 2 * half.size), np.float32)
        maps = fft.irfft2(noise.view(np.complex64) * amplitude, power.shape, overwrite_x=True)
        return np.asarray(maps.reshape(count, -1).take(places, axis=1))

    return draw


class GraphRings(Rings):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._sweeps = (1, 3, 8, 20) if layout.count <= 2000 else (1, 3, 8)
        self._rings = [layout.adjacency]
        reached = layout.adjacency + sparse.eye_array(layout.count)
        while len(self._rings) < _HOPS and (self._rings[-1] @ layout.degrees).sum() < _MAX_PAIRS:
            onward = (self._rings[-1] @ layout.adjacency).sign()
            self._rings.append(sparse.csr_array(onward - onward * reached))
            reached = reached + self._rings[-1]

    @cached_property
    def _gains(self) -> Doubles:
        return variances(self._layout, np.ones(self._layout.count), self._sweeps) ** -0.5

    def _smoothed(self, rng: np.random.Generator, count: int, scale: int) -> Doubles:
        noise = rng.standard_normal((self._layout.count, count))
        return np.asarray(
            smooth(self._layout, noise, [self._sweeps[scale]])[0].T * self._gains[scale]
        )

    def sums(self, values: Doubles) -> Doubles:
        return np.array([np.sum(values.T * (ring @ values.T)) / 2 for ring in self._rings])

    @cached_property
    def profiles(self) -> Doubles:
        rng, probes = np.random.default_rng(0), max(100_000 // self._layout.count, 4)
        pairs = np.maximum(self.sums(np.ones(self._layout.count)), 1)
        maps = (self._smoothed(rng, probes, scale) for scale in range(len(self._sweeps)))
        return np.transpose([self.sums(noise / noise.std()) / pairs / probes for noise in maps])

    def sampler(self, white: float, weights: Doubles) -> Draw:
        def draw(rng: np.random.Generator, count: int) -> Doubles:
            maps = np.sqrt(white) * rng.standard_normal((count, self._layout.count))
            for scale in np.flatnonzero(weights):
                maps += np.sqrt(weights[scale]) * self._smoothed(rng, count, int(scale))
            return np.asarray(maps)

        return draw


def rings_of(layout: Layout) -> Rings:
    return GridRings(layout) if isinstance(layout, GridLayout) else GraphRings(layout)
