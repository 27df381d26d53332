"""What a map would look like with no cluster: the textbook nulls, and one fitted to the map."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft
from scipy.special import ndtri

from terrazzo.scan import bell
from terrazzo.scan.layout import GridLayout, Layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.margins import count_margins, empirical_margins, fit_dispersion
from terrazzo.scan.multinomial import multinomial_sampler
from terrazzo.scan.noise import Draw, Rings, rings_of, spectrum_sampler, with_doubt
from terrazzo.scan.search import Searcher, Zone
from terrazzo.scan.settings import Settings, in_words
from terrazzo_kernels.arrays import Doubles, Mask

# Standard errors added to each estimate, for its uncertainty. The pilot's is larger, since its
# background has lost its peaks.
_ALLOWANCE, _PILOT_ALLOWANCE = 0.75, 2.0
_DISPERSED, _RAGGED = 1.0, 3.0  # standard errors of evidence
_OVERWHELMING = 4.5  # standard deviations above the mean best score
_PILOT_MAPS = 32
_UNEVEN = 2  # the population of the average person's site, over that of the median site
_PLAIN_RISK = np.log(1.65)  # a relative risk that no background need vouch for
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


def choose_null(searcher: Searcher, threads: int = 1) -> NullModel:
    """The null that a search's settings ask for. It depends on the map, and not on the seed."""
    layout, data, settings = searcher.layout, searcher.data, searcher.settings
    if settings.null in _TEXTBOOK:
        return textbook_null(settings.null, data)
    # Other searches pick out most of the high sites, and would leave too tame a background. The
    # cap is wide, so that no part of a large cluster is left in it.
    searcher = Searcher(layout, data, Settings(direction=settings.direction, max_share=0.5))
    if settings.null == "spectrum":
        assert isinstance(layout, GridLayout)
        return _fit_background(searcher, partial(_spectrum_null, layout, data), threads)
    return _fit_background(searcher, partial(_fitted_null, searcher, rings_of(layout)), threads)


def textbook_null(name: str, data: Likelihood) -> NullModel:
    values, population, total = data.values, data.population, round(data.values.sum())
    if name == "poisson":
        return NullModel(
            name, _TEXTBOOK[name], multinomial_sampler(total, population, equal=data.equal)
        )
    t = bell.parameter(bell.fit_rate(values, population) * population) if name == "bell" else 0

    def draw(rng: np.random.Generator, count: int) -> np.ndarray:
        shape = count, values.size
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


def _fit_background(
    searcher: Searcher, fit: Callable[[list[Zone], float], NullModel], threads: int
) -> NullModel:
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
        null = fit(aside, _PILOT_ALLOWANCE)
        streams = [(0, 0, at) for at in range(-(-_PILOT_MAPS // length))]
        with ThreadPoolExecutor(threads) as pool:
            blocks = pool.map(partial(replicate, searcher, null, count=length), streams)
            pilot = np.concatenate(list(blocks))
        bar = (pilot.mean() + _OVERWHELMING * pilot.std()) * null.headroom
        rest = _background(layout, aside)
        kept = [
            zone
            for zone in aside
            if zone.score > bar and not _may_share_a_risk(searcher.data, zone.members, rest)
        ]
        if len(kept) == len(aside):
            break
        aside = kept
    return fit(aside, _ALLOWANCE)


def _may_share_a_risk(data: Likelihood, zone: Mask, background: Mask) -> bool:
    """Whether a zone's risk may be noise that uneven populations hide from the background.

    A city's regions may share one random risk, which their large counts show clearly. The same
    spread of risks is lost in the small counts elsewhere, so there the pilot's null is too tame.
    Where the city's risk is low, the false cluster is the countryside.
    """
    sizes, others = data.population[zone], data.population[background]
    if np.average(data.population, weights=data.population) < _UNEVEN * np.median(data.population):
        return False
    fitted = fit_dispersion(data, background, 0)
    if not (fitted.rate and data.values[zone].any()):
        return False
    # The variance of the relative risks, and its error if there were none. The largest regions
    # may be one city too, and so count for no more than the next.
    expected = fitted.rate * others.clip(0, np.quantile(others, 0.9))
    variance, error = fitted.slope / fitted.rate, np.sqrt(2 / np.sum(expected**2))
    reach = min(_OVERWHELMING * np.sqrt(variance + _PILOT_ALLOWANCE * error), _PLAIN_RISK)
    return bool(abs(np.log(data.values[zone].sum() / sizes.sum() / fitted.rate)) < reach)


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
        # Where a few regions hold most of the people, the fit rests on those few.
        sizes = data.population[background]
        draw = (
            noise.draw
            if data.equal
            else with_doubt(noise.draw, noise.doubt * sizes.std() / sizes.mean())
        )
        return NullModel(
            "correlated",
            f"{text}, correlated in space ({noise.correlation:.2f} between neighbours)",
            lambda rng, count: margins.values(draw(rng, count)),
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


def _spectrum_null(
    layout: GridLayout, data: Likelihood, aside: list[Zone], allowance: float
) -> NullModel:
    background = _background(layout, aside)
    level = data.values[background].mean()
    centred = np.where(background, data.values - level, 0)
    power = np.abs(fft.fft2(layout.plane(centred))) ** 2 / background.sum()
    noise = spectrum_sampler(layout, power)
    ends = centred[layout.edges[background[layout.edges].all(axis=1)]]
    correlation = float(2 * ends.prod(axis=1).sum() / (np.square(ends).sum() or 1))
    # Smooth noise is a few patches, whose variance is known only roughly. Its neighbours' likeness
    # tells their size, where the holes in the background would spoil the spectrum's account.
    patch = max(np.pi / 2 / -np.log(np.clip(correlation, 1e-9, 1 - 1e-9)), 1)
    doubt = float(np.sqrt(2 * patch / background.sum()))
    return NullModel(
        "spectrum",
        "Gaussian noise with the power spectrum of the map's background",
        lambda rng, count: level + noise(rng, count).astype(float),
        correlation=correlation,
        headroom=_headroom(max(correlation, 0), background) * (1 + allowance * doubt) ** 2,
    )
