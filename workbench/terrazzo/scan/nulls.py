"""What a map would look like with no cluster: the textbook nulls, and one fitted to the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft
from scipy.special import ndtri

from terrazzo.scan import bell
from terrazzo.scan.layout import GridLayout, Layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.margins import count_margins, empirical_margins, fit_dispersion
from terrazzo.scan.noise import Draw, Rings, rings_of, spectrum_sampler
from terrazzo.scan.search import Searcher, Zone
from terrazzo.scan.settings import Settings, in_words
from terrazzo_kernels.arrays import Doubles, Mask

# Standard errors added to each estimate, for its uncertainty. The pilot's is larger, since its
# background has lost its peaks.
_ALLOWANCE, _PILOT_ALLOWANCE = 0.75, 2.0
_DISPERSED, _RAGGED = 1.0, 3.0  # standard errors of evidence
_OVERWHELMING = 4.5  # standard deviations above the mean best score
_PILOT_MAPS = 32
_MAX_SET_ASIDE = 10
_SPIKE = 3  # sites; a zone this small may be the noise's own tail
_BLOCK_SITES = 2**16
_HYPERGEOMETRIC_LIMIT = 10**9  # numpy's

_TEXTBOOK = {
    "poisson": "independent Poisson counts, given their total",
    "binomial": "independent binomial counts, given their total",
    "bell": "independent Bell counts at the fitted rate",
    "gaussian": "independent Gaussian noise",
    "permutation": "the map's own values, shuffled",
}


@dataclass(frozen=True)
class NullModel:
    name: str
    description: str
    draw: Draw
    dispersion: float = 1.0  # variance over the textbook's, as simulated
    correlation: float = 0.0  # between neighbours, as observed
    headroom: float = 1.0  # how many times too low its scores may be; see `_headroom`


def block_length(sites: int) -> int:
    """How many replicates are drawn at once. It must not depend on the threads."""
    return min(max(_BLOCK_SITES // sites, 1), 50)


def replicate(searcher: Searcher, null: NullModel, stream: Sequence[int], count: int) -> Doubles:
    """Search some maps from the null, and return their best scores."""
    return searcher.scores(np.asarray(null.draw(np.random.default_rng(stream), count), float))


def choose_null(searcher: Searcher) -> NullModel:
    """The null that a search's settings ask for. It depends on the map, and not on the seed."""
    layout, data, settings = searcher.layout, searcher.data, searcher.settings
    if settings.null in _TEXTBOOK:
        return textbook_null(settings.null, data)
    # Other searches pick out most of the high sites, and would leave too tame a background. The
    # cap is wide, so that no part of a large cluster is left in it.
    searcher = Searcher(layout, data, Settings(direction=settings.direction, max_share=0.5))
    if settings.null == "spectrum":
        assert isinstance(layout, GridLayout)
        return _fit_background(searcher, partial(_spectrum_null, layout, data))
    return _fit_background(searcher, partial(_fitted_null, searcher, rings_of(layout)))


def textbook_null(name: str, data: Likelihood) -> NullModel:
    values, population, total = data.values, data.population, round(data.values.sum())
    t = bell.parameter(bell.fit_rate(values, population) * population) if name == "bell" else 0

    def draw(rng: np.random.Generator, count: int) -> np.ndarray:
        shape = count, values.size
        if name == "poisson":
            return rng.multinomial(total, population / population.sum(), count)
        if name == "binomial" and population.sum() < _HYPERGEOMETRIC_LIMIT:
            return rng.multivariate_hypergeometric(population.astype(np.int64), total, count)
        if name == "binomial":
            return rng.binomial(population.astype(np.int64), total / population.sum(), shape)
        if name == "bell":
            return bell.sample(t, shape, seed=rng)
        if name == "gaussian":
            return rng.normal(*data.background, shape)
        return rng.permuted(np.broadcast_to(values, shape), axis=1)

    return NullModel(name, _TEXTBOOK[name], draw)


def _fit_background(searcher: Searcher, fit: Callable[[list[Zone], float], NullModel]) -> NullModel:
    """Fit a null to the map without its overwhelming clusters.

    A true cluster would pass for dispersion and correlation, and so hide itself. But leaving out
    the peaks of mere noise would make the null too tame. So the best zones start outside, and each
    goes back unless it is far beyond what the rest of the map could produce.
    """
    layout, aside = searcher.layout, searcher.zones(_MAX_SET_ASIDE)
    while len(aside) > 1 and _background(layout, aside).mean() < 0.5:
        aside.pop()
    length = min(block_length(layout.count), _PILOT_MAPS)
    while aside:
        null, blocks = fit(aside, _PILOT_ALLOWANCE), range(-(-_PILOT_MAPS // length))
        pilot = np.concatenate([replicate(searcher, null, (0, 0, at), length) for at in blocks])
        bar = (pilot.mean() + _OVERWHELMING * pilot.std()) * null.headroom
        kept = [zone for zone in aside if zone.score > bar]
        if len(kept) == len(aside):
            break
        aside = kept
    return fit(aside, _ALLOWANCE)


def _background(layout: Layout, aside: Sequence[Zone]) -> Mask:
    inside = np.zeros(layout.count, bool)
    for zone in aside:
        inside |= zone.members
    beyond = ~layout.widen(inside, 1)
    return beyond if beyond.mean() >= 1 / 3 else ~inside


def _headroom(correlation: float, background: Mask) -> float:
    """The variance of noise over that of its background, were the zones set aside its own peaks.

    Zones are chosen for their smoothed values. That leaves independent noise much as it was, but
    cuts the top off the correlated part: what remains of it is a truncated normal variable.
    """
    share = background.mean()
    if share == 1:
        return 1.0
    cut = ndtri(share)
    mean = -np.exp(-(cut**2) / 2) / np.sqrt(2 * np.pi) / share
    variance = 1 + cut * mean - mean**2
    return float(1 - correlation + correlation / variance)


def _fitted_null(
    searcher: Searcher, rings: Rings, aside: list[Zone], allowance: float
) -> NullModel:
    data, background = searcher.data, _background(searcher.layout, aside)
    textbook = "binomial" if data.score == "binomial" else "poisson"
    name, factor, ragged = textbook, 1.0, True
    loadings: Doubles | float = 1.0
    if data.score != "gaussian":
        dispersion = fit_dispersion(data, background, allowance)
        if dispersion.rate == 0 or (textbook == "binomial" and dispersion.rate == 1):
            return textbook_null(textbook, data)
        if dispersion.z < _DISPERSED:
            dispersion = replace(dispersion, constant=0, slope=0)
        factor = float(dispersion.factor(data.population).mean())
        loadings = dispersion.loadings(data.population)
        ragged = data.equal and dispersion.z > _RAGGED
    if ragged:
        spikes = [data.values[zone.members] for zone in aside if zone.members.sum() <= _SPIKE]
        peaks = [spike[np.argmax(searcher.settings.sign * spike)] for spike in spikes]
        margins = empirical_margins(np.r_[data.values[background], peaks], data.values.size)
        name, text = "resampled", "values drawn from the map's background"
    else:
        margins, text = count_margins(data, dispersion), f"{in_words(textbook)} counts"
        if factor > 1:
            name, text = "overdispersed", f"counts with {factor:.2f} times the variance of {text}"

    noise = rings.fit(*margins.normal_scores(data.values), background, allowance, loadings)
    if noise is not None:
        return NullModel(
            "correlated",
            f"{text}, correlated in space ({noise.correlation:.2f} between neighbours)",
            lambda rng, count: margins.values(noise.draw(rng, count)),
            factor,
            noise.correlation,
            _headroom(noise.strongest, background) * (1 + allowance * noise.doubt),
        )
    if name == textbook or (ragged and not aside):
        return replace(textbook_null("permutation" if ragged else name, data), dispersion=factor)
    return NullModel(
        name,
        f"independent {text}",
        lambda rng, count: margins.values(rng.standard_normal((count, data.values.size))),
        factor,
    )


def _spectrum_null(layout: GridLayout, data: Likelihood, aside: list[Zone], _: float) -> NullModel:
    background = _background(layout, aside)
    level = data.values[background].mean()
    centred = np.where(background, data.values - level, 0)
    noise = spectrum_sampler(
        layout, np.abs(fft.fft2(layout.plane(centred))) ** 2 / background.sum()
    )
    ends = centred[layout.edges[background[layout.edges].all(axis=1)]]
    correlation = float(2 * ends.prod(axis=1).sum() / (np.square(ends).sum() or 1))
    return NullModel(
        "spectrum",
        "Gaussian noise with the power spectrum of the map's background",
        lambda rng, count: level + noise(rng, count).astype(float),
        correlation=correlation,
        headroom=_headroom(max(correlation, 0), background),
    )
