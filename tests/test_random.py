"""The generator against known answers, and each variate against its distribution."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from mixwell._core import probes
from mixwell._core.probes import Stream

N = 40_000
RARELY = 1e-4
INF = np.inf


def draws(name, *arguments, size=N):
    draw = getattr(Stream(2024), name)
    return np.array([draw(*arguments) for _ in range(size)])


def assert_uniform(u):
    """Of values of the true cdf: overall, and in the count beyond each tail."""
    assert stats.kstest(u, "uniform").pvalue > RARELY
    for tail in (u, 1 - u):
        assert stats.binomtest(int((tail < 1e-3).sum()), len(u), 1e-3).pvalue > RARELY


def assert_follows(x, law, low=-INF, high=INF):
    """Of whole numbers within [low, high], by the randomised probability integral transform."""
    assert ((x >= low) & (x <= high) & (x == np.floor(x))).all()
    tail = law.sf if low > law.mean() else law.cdf
    values, which = np.unique(x, return_inverse=True)
    before, after = tail(values - 1)[which], tail(values)[which]
    inside = before + np.random.default_rng(0).random(len(x)) * (after - before)
    assert_uniform((inside - tail(low - 1)) / (tail(high) - tail(low - 1)))


def test_splitmix64_gives_its_published_outputs():
    assert [probes.keyed_bits(1234567, i) for i in range(5)] == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ]
    assert probes.keyed_bits(0, 0) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize(("key", "stream"), [(0, 0), (1, 7), (2**64 - 1, 2**64 - 1)])
def test_sfc64_agrees_with_numpy(key, stream):
    ours, theirs = Stream(key, stream), np.random.SFC64()
    theirs.state = theirs.state | {"state": {"state": np.array(ours.state, np.uint64)}}
    assert [ours.bits() for _ in range(1000)] == theirs.random_raw(1000).tolist()


def test_streams_and_keys_are_independent():
    streams = [Stream(key, stream) for key in range(8) for stream in (0, 1, 2, 256)]
    u = np.array([[stream.uniform() for _ in range(4000)] for stream in streams])
    assert len(np.unique(u)) == u.size
    correlations = np.corrcoef(u)[np.triu_indices(len(u), 1)]
    assert stats.kstest(correlations * 4000**0.5, "norm").pvalue > RARELY
    assert_uniform(np.array([Stream(5, stream).uniform() for stream in range(N)]))
    assert_uniform(np.array([Stream(key).uniform() for key in range(N)]))


def test_uniforms_have_53_bits():
    assert probes.unit_interval(0) == 0
    assert probes.unit_interval(2**11) == 2**-53
    assert probes.unit_interval(2**64 - 1) == 1 - 2**-53


def test_normal():
    z = draws("normal", size=10**6)
    assert_uniform(special.ndtr(z))
    assert stats.binomtest(int((abs(z) > 4).sum()), len(z), 2 * special.ndtr(-4)).pvalue > RARELY


def gamma_cdf(shape, log_x):
    """Below e^-100, the first term of the series."""
    tiny = np.exp(shape * np.minimum(log_x, -100) - special.gammaln(shape + 1))
    return np.where(log_x < -100, tiny, special.gammainc(shape, np.exp(log_x)))


@pytest.mark.parametrize("shape", [1e-12, 1e-3, 0.2, 0.999, 1, 1.5, 30, 1e4])
def test_log_gamma(shape):
    assert_uniform(gamma_cdf(shape, draws("log_gamma", shape)))


@pytest.mark.parametrize("shape", [1e10, 1e16])
def test_log_gamma_of_huge_shape(shape):
    assert_uniform(special.ndtr((draws("log_gamma", shape) - np.log(shape)) * shape**0.5))


@pytest.mark.parametrize(
    ("shape", "limit"),
    [
        *[(1e-3, 1e-5), (0.5, 1), (40, 0.9)],  # proposed from a power
        *[(3.2, 1.01), (50, 20), (1e4, 9500), (1e4, 9948)],  # from a tangent
        *[(1e-3, 2), (2.8, 1.01), (1e4, 9950), (5, 12), (5, INF)],  # from the whole gamma
    ],
)
def test_log_gamma_below(shape, limit):
    x = draws("log_gamma_below", shape, limit)
    assert x.max() <= np.log(limit)
    assert_uniform(gamma_cdf(shape, x) / special.gammainc(shape, limit))


@pytest.mark.parametrize("limit", [1e-200, 1e-3, 1, 36, 38, INF])
def test_exponential_below(limit):
    x = draws("exponential_below", limit)
    assert 0 < x.min() < x.max() <= limit
    assert_uniform(np.expm1(-x) / np.expm1(-limit))


@pytest.mark.parametrize(
    ("low", "high"),
    [
        *[(-30, INF), (-1, 1.5), (0, INF), (0.29, 2.3)],  # proposed from the normal
        *[(-0.9, 1), (0.29, 2.2), (-1e-6, 1e-6)],  # from a uniform
        *[(0.3, INF), (0.3, 0.31), (2, 3), (40, 40.01), (1000, INF)],  # from an exponential
    ],
)
def test_normal_excess(low, high):
    excess = draws("normal_excess", low, high)
    assert 0 <= excess.min() < excess.max() <= high - low
    assert_uniform(stats.truncnorm(low, high).cdf(low + excess))
    if -low < high:
        assert np.array_equal(draws("normal_excess", -high, -low, size=100), excess[:100])


def test_normal_excess_far_out_is_exponential():
    assert_uniform(-np.expm1(-1e200 * draws("normal_excess", 1e200, INF)))


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(1, 0.5), (5, 0.01), (23, 0.5), (1e15, 1.1e-14)],  # by inversion
        *[(24, 0.5), (1200, 0.01), (1000, 0.3), (1e15, 1.3e-14), (1e6, 0.5)],  # by rejection
    ],
)
def test_binomial(n, p):
    law = stats.poisson(n * p) if p < 1e-13 else stats.binom(n, p)
    assert_follows(draws("binomial", n, p), law, 0, n)


def test_binomial_of_huge_variance():
    assert_uniform(special.ndtr((draws("binomial", 4e15, 0.5) - 2e15) / 1e15**0.5))


@pytest.mark.parametrize("count", [1, 4, 5, 300, 1e6])
def test_multinomial(count):
    masses = np.array([0, 0.02, 1, 0, 0.5, 0.1, 0])
    x = draws("multinomial", count, masses, size=10_000)
    p = masses / masses.sum()
    assert (x.sum(1) == count).all()
    assert not x[:, masses == 0].any()
    for members in ([1], [2], [4], [5], [1, 4], [2, 5]):
        assert_follows(x[:, members].sum(1), stats.binom(count, p[members].sum()))


def test_multinomial_keeps_a_share_that_rounds_away():
    x = draws("multinomial", 9e15, [1, 1e-16], size=10_000)
    assert_follows(x[:, 1], stats.poisson(0.9))


def test_pick_never_takes_a_zero():
    masses = np.array([0] + [0.1] * 10 + [0])
    assert [probes.pick(masses, u) for u in (0, 1 - 2**-53)] == [1, 10]
    rng = np.random.default_rng(0)
    for _ in range(2000):
        masses = np.r_[0, rng.uniform(0.1, 1, 5) * 10 ** rng.uniform(-30, 30), 0]
        assert [probes.pick(masses, u) for u in (0, 1 - 2**-53)] == [1, 5]


def test_pick_inverts_the_distribution():
    labels = [probes.pick(np.array([1.0, 0, 2, 5]), u / 64) for u in range(64)]
    assert labels == [0] * 8 + [2] * 16 + [3] * 40


@pytest.mark.parametrize(
    ("mean", "trials", "low", "high", "size"),
    [
        (3, INF, 0, INF, N),
        (3, INF, 20, INF, N),
        (300, INF, 0, 100, N),
        (900, INF, 880, 950, N),
        (4.5, 5, 2, 5, N),
        (1500, 5000, 1600, 5000, N),
        # These are too long to walk, and get halved first.
        (4e6, INF, 0, INF, 2000),
        (1e10, INF, 1e10 + 2e5, INF, 2000),
        (3e8, 1e9, 3e8 - 3e4, 3e8 + 1e4, 2000),
    ],
)
def test_span_value(mean, trials, low, high, size):
    law = stats.poisson(mean) if trials == INF else stats.binom(trials, mean / trials)
    x = draws("span_value", mean, trials, low, high, size=size)
    if mean == 1e10:  # SciPy's Poisson tails are rough here, and the skewness is 1e-5
        assert_uniform(stats.truncnorm(2, INF).cdf((x + 0.5 - mean) / 1e5))
    else:
        assert_follows(x, law, low, high)


@pytest.mark.parametrize("count", [1, 12, 300])
@pytest.mark.parametrize(
    ("mean", "trials", "low", "high"),
    [(3, INF, 0, INF), (3, INF, 9, INF), (40, INF, 0, 25), (4.5, 5, 2, 5), (90, 300, 80, 300)],
)
def test_span_total_is_a_sum_of_draws(mean, trials, low, high, count):
    law = stats.poisson(mean) if trials == INF else stats.binom(trials, mean / trials)
    masses = law.pmf(np.arange(low, min(high, 200) + 1))
    size = count * len(masses)
    summed = np.fft.irfft(np.fft.rfft(masses / masses.sum(), size) ** count, size).clip(0)
    x = draws("span_total", mean, trials, low, high, count, size=N // 4).astype(int) - count * low
    assert x.min() >= 0
    assert_uniform(summed.cumsum()[x] - summed[x] * np.random.default_rng(0).random(len(x)))


def test_dirichlet_of_tiny_concentrations():
    p = np.exp(draws("log_dirichlet", [0.001] * 3))
    np.testing.assert_allclose(p.sum(1), 1, rtol=1e-15)
    hits = int((p.max(1) > 0.99).sum())
    assert stats.binomtest(hits, N, 0.99085505434794147).pvalue > RARELY


def test_dirichlet_keeps_the_logs_of_what_underflows():
    second = draws("log_dirichlet", [50, 0.001, 0.001])[:, 1]
    assert float(mpmath.digamma(0.001) - mpmath.digamma(50.002)) == pytest.approx(-1004.4776020071)
    assert stats.ttest_1samp(second, -1004.4776020070885).pvalue > RARELY


@pytest.mark.parametrize("odd", [np.nan, INF, 0, 1e-320, 1e308])
def test_no_argument_makes_a_draw_endless(odd):
    stream = Stream(0)
    values = [stream.log_gamma(odd), stream.exponential_below(odd)]
    for pair in [(odd, 0.5), (0.5, odd), (odd, 30), (30, odd), (odd, odd)]:
        values += [stream.log_gamma_below(*pair), stream.normal_excess(*sorted(pair))]
    values += [stream.binomial(odd, 0.3), stream.binomial(100, min(odd, 0.5))]
    values += [stream.span_value(odd, INF, 0, INF), stream.span_value(5, INF, odd, INF)]
    assert all(isinstance(value, float) for value in values)
