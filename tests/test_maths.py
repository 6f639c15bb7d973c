"""The inline elementary and special functions, against mpmath."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

from mixwell._core import probes

INF = np.inf
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60):
        yield


def spread(low, high, size=1000):
    """Evenly over the orders of magnitude."""
    return np.geomspace(low, high, size)


def worst_error(function, exact, points):
    return max(abs(function(x) / exact(mp.mpf(x)) - 1) for x in map(float, points))


def test_exp():
    points = np.r_[np.linspace(-708, 709, 3001), spread(1e-20, 1), -spread(1e-20, 1)]
    assert worst_error(probes.vector_exp, mp.exp, points) < 1e-15
    assert [probes.vector_exp(x) for x in (0, -708.1, -1e10, -1e308, -INF)] == [1, 0, 0, 0, 0]
    assert np.isnan(probes.vector_exp(np.nan))


def test_rough_exp_keeps_the_bound_that_the_label_screen_needs():
    x = np.r_[np.linspace(-30, 0, 200_001), -spread(1e-30, 1e38), -INF]
    rough = np.array([probes.rough_exp(each) for each in x.tolist()])
    assert (abs(rough - np.exp(x)) <= 4e-6 * np.exp(x) + 1e-7).all()
    assert (rough >= 0).all()
    assert np.isnan(probes.rough_exp(np.nan))


def test_log():
    near_one = np.r_[1 + spread(1e-15, 1), 1 - spread(1e-15, 0.5)]
    assert worst_error(probes.vector_log, mp.log, np.r_[spread(5e-324, 1e308), near_one]) < 1e-15
    assert [probes.vector_log(x) for x in (0, -0.0, 1, INF)] == [-INF, -INF, 0, INF]
    assert np.isnan(probes.vector_log(np.nan))


def test_log1p():
    points = np.r_[spread(1e-300, 1e300), np.linspace(-0.999, 3, 2000), -spread(1e-300, 0.9)]
    assert worst_error(probes.vector_log1p, mp.log1p, points) < 1e-15
    assert np.isnan(probes.vector_log1p(np.nan))


@pytest.mark.parametrize("y", [1e-300, 0.3, 1e300])
def test_log_ratio(y):
    points = spread(1e-320, 1e308)
    error = worst_error(
        lambda x: probes.vector_log_ratio(x, y, np.log(y)), lambda x: mp.log(x / y), points
    )
    assert error < 1e-15


def test_log_one_minus_exp():
    def exact(t):
        return mp.log(-mp.expm1(-t)) if t < 1 else mp.log1p(-mp.exp(-t))

    points = np.r_[spread(1e-320, 700), np.linspace(0.01, 2, 1000)]
    assert worst_error(probes.log_one_minus_exp, exact, points) < 2e-15
    assert [probes.log_one_minus_exp(t) for t in (0, INF)] == [-INF, 0]


def test_rounding_error_is_exact():
    for a, b in (RNG.normal(size=(500, 2)) * 10 ** RNG.uniform(-20, 20, (500, 2))).tolist():
        assert Fraction(a + b) + Fraction(probes.rounding_error(a, b)) == Fraction(a) + Fraction(b)


def test_factorials():
    whole = np.r_[2:200, np.floor(spread(200, 1e19, 200))]
    assert [probes.log_factorial(0), probes.log_factorial(1)] == [0, 0]
    assert probes.stirling_remainder(0) == 0
    assert worst_error(probes.log_factorial, lambda x: mp.loggamma(x + 1), whole) < 2e-14
    error = worst_error(
        probes.stirling_remainder, lambda x: mp.loggamma(x + 1) - x * mp.log(x) + x, whole
    )
    assert error < 2e-14


@pytest.mark.parametrize("mean", [1e-300, 0.3, 7.5, 1e6, 1e15])
def test_deviance(mean):
    ratios = np.r_[1 + spread(1e-12, 3, 300), 1 - spread(1e-12, 0.9, 300)]
    points = np.r_[mean * ratios, spread(1.1, 1e18, 100)] if mean > 0.1 else spread(1, 1e18)
    error = worst_error(
        lambda x: probes.deviance(x, mean, np.log(mean)),
        lambda x: x * mp.log(x / mean) + mean - x,
        points,
    )
    assert error < 2e-14
    assert probes.deviance(0, mean, np.log(mean)) == mean


def test_deviance_of_a_point_mass():
    assert [probes.deviance(x, 0, -INF) for x in (0, 1)] == [0, INF]


def test_mills_ratio():
    points = np.r_[np.linspace(0, 40, 1000), spread(40, 1e12, 100)]
    assert worst_error(probes.mills_ratio, lambda z: mp.ncdf(-z) / mp.npdf(z), points) < 2e-15
    assert probes.mills_ratio(1e300) == pytest.approx(1e-300, rel=2e-15, abs=0)
    assert probes.mills_ratio(INF) == 0


@pytest.mark.parametrize("low", [-3, -0.01, 0, 0.2, 2, 9, 40, 300])
@pytest.mark.parametrize("width", [1e-9, 1e-4, 1e-3, 0.02, 0.049, 0.051, 1, 7, INF])
def test_moments_of_a_normal_interval(low, width):
    high = low + width
    a, b = map(mp.mpf, (low, high) if abs(low) <= abs(high) else (-high, -low))
    mass = mp.ncdf(-a) - mp.ncdf(-b)
    mean = (mp.npdf(a) - mp.npdf(b)) / mass
    variance = 1 + (a * mp.npdf(a) - (0 if b == INF else b * mp.npdf(b))) / mass - mean**2
    excess, spread = probes.normal_excess_moments(low, high)
    # Both are added to a component's statistics, so the errors that count are in its units.
    assert abs(excess - (mean - a)) < 1e-11
    assert abs(spread - variance) < 1e-9
