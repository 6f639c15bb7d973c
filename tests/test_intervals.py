"""Probabilities of intervals against mpmath: far tails, narrow ones and huge ones."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixwell as mw
from mixwell._core import probes

INF = np.inf


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(80):
        yield


def log_probability(components, low, high):
    return mw.Mixture([1], components).log_probability(mw.Interval(low, high))


def normal_mass(low, high, mean=0, sd=1):
    a, b = (mp.mpf(low) - mean) / sd, (mp.mpf(high) - mean) / sd
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


def exponential_mass(low, high, rate):
    return -mp.exp(-rate * mp.mpf(low)) * mp.expm1(-rate * (mp.mpf(high) - low))


def test_normal_intervals():
    ends = [0, 1e-300, 1e-9, 0.02, 0.5, 1, 3, 8, 37, 39, 41, 150, 1e4, 1e8]
    widths = [1e-200, 1e-14, 1e-7, 1e-3, 0.006, 0.016, 0.049, 0.051, 0.3, 2, 16, 80, INF]
    pairs = [(s * x, s * x + w) for x in ends for w in widths for s in (1, -1)]
    low, high = np.array([pair for pair in pairs if pair[0] < pair[1]]).T
    with mp.workdps(340):
        expected = [float(mp.log(normal_mass(*pair))) for pair in zip(low, high, strict=True)]
    for a, b in (low, high), (-high, -low):
        assert_allclose(log_probability(mw.Normal(0, sd=1), a, b), expected, 1e-12, 1e-307)


@pytest.mark.parametrize("mean", [1e9, -1e9, 100, -100])
def test_an_interval_whose_ends_standardise_to_one_number(mean):
    expected = float(mp.log(normal_mass(0, 1e-20, mean)))
    assert_allclose(log_probability(mw.Normal(mean, sd=1), 0, 1e-20), expected, 1e-14)


def test_exponential_intervals():
    low, width = np.meshgrid([0, 1e-9, 0.5, 30, 1e3], [1e-12, 1e-3, 0.039, 0.041, 1, 40, INF])
    low, high = low.ravel(), (low + width).ravel()
    expected = [float(mp.log(exponential_mass(*x, 2.5))) for x in zip(low, high, strict=True)]
    assert_allclose(log_probability(mw.Exponential(2.5), low, high), expected, 1e-13)
    assert log_probability(mw.Exponential(2.5), [-2, -INF], [-1, 0]).tolist() == [-INF, -INF]


def assert_posterior(mixture, low, high, masses):
    """Alone, and among ordinary rows in a tile."""
    joint = [mp.mpf(w) * mass for w, mass in zip(mixture.weights, masses, strict=True)]
    expected = [float(each / sum(joint)) for each in joint]
    actual, log_p = mixture.posterior(mw.Interval(low, high), return_logpdf=True)
    assert_allclose(actual, expected, 1e-9, 1e-300)
    assert_allclose(log_p, float(mp.log(sum(joint))), 1e-12)
    among = mixture.posterior(mw.Interval([0.5, low] * 20, [1.5, high] * 20))
    assert np.array_equal(among[1::2], [actual] * 20)
    assert np.array_equal(among[0], mixture.posterior(mw.Interval(0.5, 1.5)))


@pytest.mark.parametrize("x", [100, 141, 142, 1e4, 1e9])
@pytest.mark.parametrize("width", [1e-6, 1, INF])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("third", ["near", "beyond", "weightless"])
def test_far_intervals_keep_the_difference_between_normals(x, width, side, third):
    low, high = sorted([side * x, side * (x + width)])
    means = [0, 1 / x, {"near": -2 / x, "beyond": 3 * side * x, "weightless": side * x}[third]]
    sds = [1, 1, 1 + x**-2]
    mixture = mw.Mixture([0.3, 0.5, 0 if third == "weightless" else 0.2], mw.Normal(means, sd=sds))
    sds = map(mp.sqrt, mixture.components.variance)
    masses = [normal_mass(low, high, *each) for each in zip(means, sds, strict=True)]
    assert_posterior(mixture, low, high, masses)


def test_a_far_interval_between_two_normals():
    mixture = mw.Mixture([0.3, 0.7], mw.Normal([-1e9, 1e9], sd=1))
    assert_posterior(mixture, -1, 1, [normal_mass(-1, 1, mean) for mean in (-1e9, 1e9)])


@pytest.mark.parametrize("x", [9e3, 2e4, 1e12])
@pytest.mark.parametrize("width", [1e-3, 1, INF])
def test_far_intervals_keep_the_difference_between_exponentials(x, width):
    rates = [1, 1 + 1 / x, 3]
    mixture = mw.Mixture([0.2, 0.5, 0.3], mw.Exponential(rates))
    assert_posterior(mixture, x, x + width, [exponential_mass(x, x + width, r) for r in rates])


def test_a_far_union_keeps_the_difference_between_normals():
    mixture = mw.Mixture([0.3, 0.7, 0], mw.Normal([0, 1e-9, 1e9], sd=1))
    event = mw.Interval(1e9, 2e9) | mw.Interval(3e9) | mw.Interval(high=-2e9)
    actual, log_p = mixture.posterior(event, return_logpdf=True)
    assert_allclose(actual, np.array([0.3, 0.7 * np.e, 0]) / (0.3 + 0.7 * np.e), 1e-12)
    assert_allclose(log_p, -5e17, 1e-15)
    rows = mixture.posterior(mw.Interval([0, 1e9], 2e9) | mw.Interval(3e9))
    assert_allclose(rows, [mixture.posterior(mw.Interval(0)), actual], 1e-12)


def test_intervals_whose_log_probability_overflows():
    mixture = mw.Mixture([1, 1], mw.Normal([0, 1], sd=1))
    events = mw.Interval([1e160, -INF, 1e160], [INF, -1e160, 1e160])
    assert mixture.posterior(events).tolist() == [[0, 1], [1, 0], [0, 1]]
    assert mixture.logpdf(events).tolist() == [-INF] * 3
    apart = mw.Mixture([1, 1], mw.Normal([-1e200, 1e200], sd=1))
    assert apart.log_probability(mw.Interval(0, 1)) == -INF


def log_mass(mean, trials, x):
    mean, x = mp.mpf(mean), mp.mpf(x)
    if trials == INF:
        return x * mp.log(mean) - mean - mp.loggamma(x + 1)
    ways = mp.loggamma(trials + 1) - mp.loggamma(x + 1) - mp.loggamma(trials - x + 1)
    return ways + x * mp.log(mean / trials) + (trials - x) * mp.log1p(-mean / trials)


def summed(mean, trials, low, high):
    """The log probability and mean of a span, term by term from its most probable point."""
    anchor = min(max(int(mean), low), high)
    reach = 12 * mean**0.5 + 200
    up = np.arange(anchor, min(high, anchor + reach, trials))
    down = np.arange(anchor - 1, max(low, anchor - reach, 0) - 1, -1)

    def log_rise(x):
        room = 0 if trials == INF else np.log1p((mean - x) / (trials - mean))
        return np.log1p((mean - x - 1) / (x + 1)) + room

    masses = np.exp(np.r_[0, np.cumsum(log_rise(up)), -np.cumsum(log_rise(down))])
    offset = masses @ (np.r_[anchor, up + 1, down] - anchor) / masses.sum()
    return float(log_mass(mean, trials, anchor) + np.log(masses.sum())), anchor + offset


@pytest.mark.parametrize(
    ("mean", "trials"),
    [
        *[(0.25, INF), (900, INF), (1e6, INF), (1.1e6, INF), (2e7, INF), (1e9, INF)],
        *[(1, 16), (1024, 4096), (2**22, 2**23), (2**23 * 15, 2**27), (2**23, 2**50)],
    ],
)
def test_spans_of_counts(mean, trials):
    """Past a standard deviation of 1,024, long spans are integrated."""
    components = mw.Poisson(mean) if trials == INF else mw.Binomial(mean / trials, trials=trials)
    sd = (mean * (1 - mean / trials)) ** 0.5 + 1
    spans = [(-INF, 0), (0, INF), (-1, 2), (0.5, 0.54), (3, INF), (-INF, -6), (25, 26), (200, INF)]
    for span in spans:
        low, high = np.clip(np.floor(mean + sd * np.array(span)), 0, trials)
        log_p, centre = summed(mean, trials, low, high)
        assert_allclose(log_probability(components, low, high), log_p, 1e-12, 1e-12)
        assert abs(probes.span_mean(mean, trials, low, high) - centre) < 1e-11 * sd + 2e-16 * mean


@pytest.mark.parametrize("rate", [1e12, 1e15, 1e25])
@pytest.mark.parametrize("z", [-30, -1, 0, 4, 1000])
def test_tails_of_huge_counts(rate, z):
    """P(X >= x) is a gamma integral, which is taken over the rate."""
    x, sd = rate + np.floor(z * rate**0.5), rate**0.5
    step = sd / (1 + abs(z)) * (-1 if z >= 0 else 1)
    with mp.workdps(50):
        top = log_mass(rate, INF, mp.mpf(x) - 1)
        area = mp.quad(
            lambda t: mp.exp(log_mass(rate + t * step, INF, mp.mpf(x) - 1) - top), [0, 2, 8, 20, 60]
        )
        expected = float(top + mp.log(area * abs(step)))
    span = (x, INF) if z >= 0 else (0, x - 1)
    assert_allclose(log_probability(mw.Poisson(rate), *span), expected, 1e-11)


def test_counts_whose_spread_is_below_the_spacing_of_floats():
    cdf = mw.Mixture([1], mw.Poisson(1e40)).cdf([0.999e40, 1e40, 1.001e40])
    assert_allclose(cdf, [0, 0.5, 1], 1e-12)
    x = 1e20 * (1 + np.geomspace(1e-4, 1e-2, 50))
    expected = [float(log_mass(1e20, INF, each)) for each in x]
    assert_allclose(log_probability(mw.Poisson(1e20), x, INF), expected, 1e-10)


@pytest.mark.parametrize("p", [0, 1e-9, 0.3, 1 - 1e-9, 1])
def test_every_span_of_a_short_binomial(p):
    low, high = np.triu_indices(8)
    masses = stats.binom(7, p).pmf(np.arange(8))
    expected = [masses[a : b + 1].sum() for a, b in zip(low, high, strict=True)]
    mixture = mw.Mixture([1], mw.Binomial(p, trials=7))
    assert_allclose(mixture.probability(mw.Interval(low, high)), expected, 1e-12)
