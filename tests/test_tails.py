"""Tails, quantiles, and events that are nearly sure or nearly impossible, against mpmath."""

import time

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw

INF = np.inf
WEIGHTS = [0.2, 0, 0.5, 0.3]
MEANS, SDS, RATES = [-3, 50, 0.5, 4], [0.3, 9, 1, 2.5], [1e-3, 1e-9, 1, 40]
NORMAL = mw.Mixture(WEIGHTS, mw.Normal(MEANS, sd=SDS))
EXPONENTIAL = mw.Mixture(WEIGHTS, mw.Exponential(RATES))


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(60):
        yield


def exact_tail(mixture, x, upper):
    x = mpmath.mpf(float(x))
    if mixture is NORMAL:
        z = [(x - mean) / sd for mean, sd in zip(MEANS, SDS, strict=True)]
        each = [mpmath.ncdf(-one if upper else one) for one in z]
    else:
        t = [rate * max(x, 0) for rate in RATES]
        each = [mpmath.exp(-one) if upper else -mpmath.expm1(-one) for one in t]
    return float(mpmath.fdot(WEIGHTS, each))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(
    ("mixture", "x"),
    [(NORMAL, np.linspace(-88, 96, 93)), (EXPONENTIAL, np.r_[-1, 0, np.geomspace(1e-30, 6e5, 90)])],
)
def test_tails(mixture, x, upper, dtype):
    x = x.astype(dtype)
    found = mixture.ccdf(x) if upper else mixture.cdf(x)
    expected = np.array([exact_tail(mixture, one, upper) for one in x]).astype(dtype)
    assert found.dtype == dtype
    assert_allclose(found, expected, rtol=3e-13 if dtype == "f8" else 2e-7)


@pytest.mark.parametrize("mixture", [NORMAL, EXPONENTIAL])
def test_tails_at_special_values(mixture):
    x = [-INF, -1.7e308, np.nan, 1.7e308, INF]
    assert_array_equal(mixture.cdf(x, nan_policy="omit"), [0, 0, np.nan, 1, 1])
    assert_array_equal(mixture.ccdf(x, nan_policy="omit"), [1, 1, np.nan, 0, 0])
    with pytest.raises(ValueError, match=r"x\[2\] is NaN"):
        mixture.cdf(x)


@pytest.mark.parametrize("mixture", [NORMAL, EXPONENTIAL])
def test_tails_are_monotone_whatever_the_layout(mixture):
    x = np.linspace(-100, 200, 300_000)
    lower = mixture.cdf(x)
    assert (np.diff(lower) >= 0).all() and (np.diff(mixture.ccdf(x)) <= 0).all()
    assert_array_equal(mixture.cdf(x.reshape(600, 500).T, workers=2), lower.reshape(600, 500).T)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("mixture", [NORMAL, EXPONENTIAL])
def test_quantiles_invert_the_exact_tails(mixture, upper):
    q = np.array([1e-300, 1e-250, 1e-20, 1e-3, 0.2, 0.5, 0.9])
    x = mixture.iccdf(q) if upper else mixture.icdf(q)
    assert_allclose([exact_tail(mixture, one, upper) for one in x], q, rtol=1e-12)


def test_a_quantile_does_not_depend_on_its_neighbours():
    q = np.linspace(0.01, 0.49, 50)
    assert_array_equal(NORMAL.icdf(np.r_[q, 1e-300])[:-1], NORMAL.icdf(q))


def test_quantiles_of_many_components_cost_only_their_tails():
    mixture = mw.Mixture(np.ones(20_000), mw.Normal(np.linspace(-1, 1, 20_000), sd=1))
    times = [time.process_time()]
    for _ in range(64):
        mixture.cdf(0.3)
    times.append(time.process_time())
    assert mixture.cdf(mixture.icdf(0.3)) == pytest.approx(0.3, rel=1e-14)
    assert time.process_time() - times[1] < 4 * (times[1] - times[0]) + 0.1


def poisson_mass(rate, x):
    return mpmath.exp(x * mpmath.log(rate) - rate - mpmath.loggamma(x + 1))


def binomial_mass(p, x, trials=10**10):
    return mpmath.binomial(trials, x) * mpmath.mpf(p) ** x * (1 - mpmath.mpf(p)) ** (trials - x)


@pytest.mark.parametrize(
    ("event", "values"),
    [
        (mw.Interval(high=3), range(4)),
        (mw.Interval(4e9), range(4 * 10**9, 4 * 10**9 + 80)),
        (mw.OneOf([2, 7, 8]), [2, 7, 8]),
        (mw.Interval(1, 3) | mw.Interval(3, 6), range(1, 7)),
    ],
)
@pytest.mark.parametrize(
    ("record", "mass", "parameters"),
    [
        (mw.Poisson, poisson_mass, [1e9, 1e9, 1e9 + 0.25]),
        (lambda p: mw.Binomial(p, trials=10**10), binomial_mass, [0.1, 0.1, 0.1 + 3e-11]),
    ],
)
def test_far_events_of_counts_keep_their_weights(record, mass, parameters, event, values):
    weights = [0.3, 0.6, 0.1]
    joint = [
        w * mpmath.fsum(mass(one, x) for x in values)
        for w, one in zip(weights, parameters, strict=True)
    ]
    posterior, logpdf = mw.Mixture(weights, record(parameters)).posterior(event, return_logpdf=True)
    assert_allclose(posterior, [float(one / sum(joint)) for one in joint], rtol=1e-13)
    assert logpdf == pytest.approx(float(mpmath.log(sum(joint))), rel=1e-14)


@pytest.mark.parametrize("event", [mw.Interval(2, 5), mw.OneOf([2, 5])])
def test_point_masses_stay_impossible_for_far_events(event):
    for record in mw.Poisson([0, 1e9, 1e9, 0]), mw.Binomial([0, 0.5, 0.5, 1], trials=10**9):
        posterior = mw.Mixture([1, 3, 7, 1], record).posterior(event)
        assert_allclose(posterior, [0, 0.3, 0.7, 0], rtol=1e-14)


@pytest.mark.parametrize(
    ("record", "event", "outside"),
    [
        (mw.Normal(0, sd=1), mw.Interval(-9, 10), stats.norm.sf([9, 10]).sum()),
        (mw.Normal(0, sd=1), mw.Interval(), 0),
        (mw.Normal(0, sd=1), mw.Interval(high=1) | mw.Interval(1, 20), stats.norm.sf(20)),
        (
            mw.Normal(0, sd=1),
            mw.Interval(10) | mw.Interval(2, 3) | mw.Interval(high=9),
            stats.norm.sf(9) - stats.norm.sf(10),
        ),
        (mw.Exponential(2), mw.Interval(0, 50), np.exp(-100)),
        (mw.Poisson(60), mw.Interval(0, closed="right"), np.exp(-60)),
        (mw.Poisson(2), mw.OneOf(range(30)) | mw.Interval(31), stats.poisson.pmf(30, 2)),
        (mw.Binomial(0.5), mw.Observed(mw.Interval(1, 99), trials=100), 2.0**-99),
        (mw.Bernoulli(1e-30), mw.OneOf([0]), 1e-30),
        (mw.Categorical([[1, 1e-30]] * 3, levels=["a", "b"]), mw.OneOf(["a"]), 1e-30),
        ([stats.gamma(1)] * 3, mw.Interval(-5, 50), np.exp(-50)),
        ([stats.poisson(60)] * 3, mw.Interval(1), np.exp(-60)),
    ],
)
def test_log_probability_of_a_nearly_sure_event(record, event, outside):
    found = mw.Mixture([0.1, 0.2, 0.7], record).log_probability(event)
    assert_allclose(found, -outside, rtol=1e-12)


def test_nearly_sure_events_among_others():
    ends = np.array([[9, np.nan], [1, INF]])
    found = mw.Mixture([1, 2], mw.Normal(0, sd=1)).log_probability(
        mw.Interval(high=ends), nan_policy="omit"
    )
    assert_allclose(found, np.nan_to_num(stats.norm.logcdf(ends)), rtol=1e-13)


def test_repeated_intervals_of_counts_score_as_they_do_alone():
    rng = np.random.default_rng(0)
    low, width, trials = rng.integers(0, [8, 5, 6], (700, 3)).T
    mixture = mw.Mixture([1, 2], mw.Binomial([0.2, 0.6]))
    found = mixture.logpdf(mw.Observed(mw.Interval(low, low + width), trials=trials + 8))
    values = np.arange(14)[:, None]
    masses = sum(w * stats.binom.pmf(values, trials + 8, p) for w, p in [(1, 0.2), (2, 0.6)]) / 3
    expected = masses.sum(0, where=(values >= low) & (values <= low + width))
    assert_allclose(np.exp(found), expected, rtol=1e-12)


@pytest.mark.parametrize("call", ["cdf", "icdf", "posterior", "probability"])
def test_one_multivariate_column_is_pointed_to_normal(call):
    mixture = mw.Mixture([1], mw.MultivariateNormal([[0]], [[1]]))
    with pytest.raises(ValueError, match="use Normal"):
        getattr(mixture, call)(0.5 if "cdf" in call else mw.Interval(0, 1))
