"""Events, the means of functions over them, and quantiles."""

import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw
from mixwell import Interval, Observed, OneOf

NORMALS = mw.Mixture([0.3, 0.7], mw.Normal([0, 2], sd=[1, 3]))
POISSONS = mw.Mixture([0.4, 0.6], mw.Poisson([1, 4]))
STANDARD = mw.Mixture([1], mw.Normal(0, sd=1))
INF = np.inf


def identity(x):
    return x


def alone(components):
    return mw.Mixture([1], components)


def close(actual, expected, tolerance=1e-11):
    assert_allclose(actual, np.array(expected, float), rtol=tolerance)


halves = st.integers(-2, 24).map(lambda n: n / 2)
spans = st.tuples(halves, halves).map(sorted)
closures = st.sampled_from(["both", "left", "right", "neither"])


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(spans, closures), max_size=3), st.lists(st.integers(0, 10), max_size=4))
def test_discrete_unions_match_enumeration(intervals, values):
    x, event = np.arange(11), OneOf(values)
    inside = np.isin(x, values)
    for (low, high), closed in intervals:
        event |= Interval(low, high, closed)
        above = x >= low if closed in ("both", "left") else x > low
        inside |= above & (x <= high if closed in ("both", "right") else x < high)
    each = [stats.binom(10, 0.2), stats.binom(10, 0.7)]
    table = np.array([d.pmf(x) for d in each])
    joint = table * inside * [[0.4], [0.6]]
    for components in (mw.Binomial([0.2, 0.7], trials=10), mw.Categorical(table), each):
        m = mw.Mixture([0.4, 0.6], components)
        close(m.probability(event), joint.sum())
        if inside.any():
            close(m.posterior(event), joint.sum(1) / joint.sum())
            close(m.expect([identity, np.square], event), (joint * [x, x**2]).sum() / joint.sum())
        else:
            assert np.isnan(m.expect([identity, np.square], event, undefined="nan"))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(spans, min_size=2, max_size=4))
def test_continuous_unions_count_overlaps_once(intervals):
    edges = np.arange(-2, 25) / 2
    event, inside = Interval(*intervals[0]), np.zeros(26, bool)
    for low, high in intervals:
        event |= Interval(low, high)
        inside |= (edges[:-1] >= low) & (edges[1:] <= high)
    cells = -0.3 * np.diff(stats.norm.sf(edges)) - 0.7 * np.diff(stats.norm.sf(edges, 2, 3))
    close(NORMALS.probability(event), cells[inside].sum())


def test_exact_values_among_intervals():
    event = Interval([1, 1], [1, 2])
    close(NORMALS.posterior(event)[0], NORMALS.posterior(1))
    close(NORMALS.logpdf(event), [NORMALS.logpdf(1), NORMALS.log_probability(Interval(1, 2))])
    assert NORMALS.probability(event)[0] == 0
    close(NORMALS.posterior(Interval(5, 5) | Interval(1, 2)), NORMALS.posterior(event)[1])
    close(NORMALS.pdf(Interval(1, 1) | Interval(5, 5) | Interval(1, 1)), NORMALS.pdf([1, 5]).sum())
    assert NORMALS.probability(Interval(1, 1) | Interval(5, 5)) == 0
    close(NORMALS.expect(np.square, Interval(3, 3)), 9)


def test_rows_of_events_match_single_events():
    low = np.random.default_rng(0).uniform(0, 6, (3, 7000))
    exposure = 1 + np.arange(7000) % 3
    for extend in (identity, lambda event: event | OneOf([0, 9])):
        rows = Observed(extend(Interval(low, low + 2, "left")), exposure=exposure)
        weights, labels = POISSONS.posterior(rows), POISSONS.sample_labels(rows, rng=0)
        assert_array_equal(POISSONS.predict(rows), weights.argmax(-1))
        assert abs(labels.mean() - weights[..., 1].mean()) < 0.015
        close(POISSONS.expect([1, 4], rows), weights @ [1, 4])
        for i, n in [(0, 0), (1, 5000), (2, 6999)]:
            scaled = mw.Mixture([0.4, 0.6], mw.Poisson(exposure[n] * np.array([1, 4])))
            close(
                weights[i, n], scaled.posterior(extend(Interval(low[i, n], low[i, n] + 2, "left")))
            )


def test_missing_and_impossible_events_name_their_row():
    low = np.zeros(40_000)
    low[30_001] = np.nan
    for event in (Interval(low, 3), Interval(low, 3) | OneOf([7])):
        with pytest.raises(ValueError, match=r"x\[30001\] runs from nan"):
            POISSONS.posterior(event)
        close(POISSONS.posterior(event, nan_policy="omit")[30_001], [0.4, 0.6])
    low[30_001] = 3.2
    for event in (Interval(low, 3.7), Interval(low, 3.7) | Interval(-3, -1)):
        with pytest.raises(mw.UndefinedPosteriorError, match=r"x\[30001\]"):
            POISSONS.posterior(event)
        assert POISSONS.predict(event, undefined="nan")[30_001] == -1
        assert POISSONS.probability(event)[30_001] == 0


def test_sets_of_named_levels():
    m = mw.Mixture(
        [1, 3], mw.Categorical([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]], levels=["a", "b", "c"])
    )
    close(m.posterior(OneOf(["a", "b"]) | OneOf(["b"])), [4 / 7, 3 / 7])
    close(m.expect(lambda x: x == "a", OneOf(["a", "b"])), 4 / 7)
    with pytest.raises(ValueError, match=r"values\[1\] is 'z'"):
        m.posterior(OneOf(["a", "z"]))
    with pytest.raises(ValueError, match="not numbers"):
        m.posterior(Interval(0, 1))


@pytest.mark.parametrize(
    ("low", "high"),
    [(-INF, 0.3), (-1, 2), (30, INF), (-INF, -500), (1e6, INF), (1, 1 + 2**-40), (-1e300, 1e-3)],
)
def test_truncated_normal_means(low, high):
    with mp.workdps(60):
        a, b = (mp.mpf(np.clip(end, -1e7, 1e7)) for end in (low, high))
        mass = mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)
        mean = (mp.npdf(a) - mp.npdf(b)) / mass
    close(STANDARD.expect(identity, Interval(low, high)), mean, 1e-12)


@pytest.mark.parametrize(
    ("components", "function", "event", "expected"),
    [
        (mw.Normal(0, sd=1), lambda x: x > 1.2345, None, stats.norm.sf(1.2345)),
        (mw.Normal(0, sd=1), lambda x: x > 25, None, stats.norm.sf(25)),
        (mw.Normal(0, sd=1), lambda x: abs(x - 1), None, 1.1666309411753726),
        (mw.Normal(0, sd=3), np.exp, None, np.exp(4.5)),
        (mw.Normal(0, sd=1), lambda x: np.cos(3 * x), None, np.exp(-4.5)),
        (mw.Normal(1e9, sd=1), identity, None, 1e9),
        (mw.Normal(0, sd=1e-100), np.square, None, 1e-200),
        (mw.Normal(0, sd=1), identity, Interval(1e100), 1e100),
        (mw.Normal(0, sd=1), lambda x: 7, Interval(0, 1), 7),
        (mw.Exponential(1), np.log, None, -np.euler_gamma),
        (mw.Exponential(1), lambda x: x**-0.5, None, np.pi**0.5),
        (mw.Exponential(1), np.floor, None, 1 / np.expm1(1)),
        (mw.Exponential(2), identity, Interval(1e4), 1e4 + 0.5),
        (mw.Exponential(1e200), identity, None, 1e-200),
        (mw.Exponential(1e-300), identity, None, 1e300),
        (
            [stats.rv_histogram(([9, 0, 1], [0, 1, 3000, 3001]), density=False)],
            identity,
            None,
            300.5,
        ),
        ([stats.gamma(0.5)], identity, Interval(0, 1e-30), 1e-30 / 3),
        ([stats.beta(0.5, 0.5)], identity, Interval(0.3, 0.3 + 1e-12), 0.3),
        (mw.Poisson(0), lambda x: x + 1, None, 1),
        (mw.Poisson(1), lambda x: x >= 60, None, stats.poisson.sf(59, 1)),
        (mw.Poisson(2), lambda x: x % 2, None, -np.expm1(-4) / 2),
        (mw.Poisson(2), identity, Interval(1), 2 / -np.expm1(-2)),
        (mw.Poisson(1e6), lambda x: (x - 1e6) ** 2, None, 1e6),
        (mw.Poisson(1e13), lambda x: (x - 1e13) ** 2, None, 1e13),
        (mw.Poisson(2), identity, Observed(Interval(), exposure=[1, 50]), [2, 100]),
        (mw.Binomial(0.3), identity, Observed(Interval(), trials=[0, 7, 900]), [0, 2.1, 270]),
        (mw.Binomial(1, trials=6), identity, None, 6),
        ([stats.t(3)], np.square, None, 3),
        ([stats.pareto(1.5)], identity, Interval(1e6), 3e6),
        ([stats.lognorm(2)], identity, None, np.exp(2)),
        ([stats.beta(0.1, 0.2)], identity, None, 1 / 3),
        (
            [stats.gamma(0.3)],
            identity,
            Interval(0, 1),
            0.3 * stats.gamma.cdf(1, 1.3) / stats.gamma.cdf(1, 0.3),
        ),
        ([stats.uniform(2, 4)], identity, Interval(5), 5.5),
        ([stats.zipf(3)], identity, None, mp.zeta(2) / mp.zeta(3)),
        ([stats.skellam(3, 8)], identity, None, -5),
        ([stats.poisson(3, loc=0.5)], identity, None, 3.5),
        (
            [stats.rv_discrete(values=([0, 0.5, 1e6], [0.5, 0.25, 0.25]))],
            identity,
            None,
            250000.125,
        ),
        (mw.MultivariateNormal([[1, 2]], [[2, 1], [1, 3]]), lambda x: x.prod(1), None, 3),
        (mw.MultivariateNormal([[1]], [[2]]), lambda x: x[:, 0] ** 2, None, 3),
    ],
)
def test_means_of_functions(components, function, event, expected):
    close(alone(components).expect([function], given=event), expected, 1e-10)


@pytest.mark.parametrize(
    ("components", "function"),
    [
        ([stats.cauchy()], identity),
        (mw.Exponential(1), np.exp),
        (mw.Exponential(1), np.reciprocal),
        (mw.Normal([[0, 0]], sd=1), lambda x: x[:, 0] > 0.3),
        (mw.Normal(np.zeros((1, 40)), sd=1), lambda x: x.sum(1)),
    ],
)
def test_a_mean_that_cannot_be_found_is_refused(components, function):
    with pytest.raises(ValueError, match=r"values\[0\] must have a mean"):
        alone(components).expect([function])


def test_impossible_components_do_not_count():
    m = mw.Mixture([1, 1, 0], [stats.norm(), stats.expon(), stats.cauchy()])
    assert m.expect([5, np.nan, INF], given=-2) == 5
    assert m.expect([identity, np.log, identity], given=-2) == -2
    close([m.mean, m.variance, m.expect(identity), m.expect([1, 3, np.nan])], [0.5, 1.25, 0.5, 2])
    zero_inflated = mw.Mixture([1, 1], mw.Poisson([0, 3]))
    assert zero_inflated.expect([np.nan, 4], given=2) == 4
    assert zero_inflated.expect([np.nan, 4], given=OneOf([1, 5])) == 4


def test_values_for_each_row_and_missing_rows():
    x, values = np.array([0.5, np.nan, 3]), np.arange(6.0).reshape(3, 2)
    weights = NORMALS.posterior(x, nan_policy="omit")
    close(NORMALS.expect(values, x, nan_policy="omit"), (weights * values).sum(1))
    close(NORMALS.expect(values), values @ [0.3, 0.7])
    close(NORMALS.expect(identity, x, nan_policy="omit"), [0.5, 1.4, 3])
    close(NORMALS.expect([identity, 10], 0.5), weights[0] @ [0.5, 10])


@pytest.mark.parametrize("components", [mw.Normal([0, 2], sd=1), [stats.norm(), stats.norm(2)]])
def test_quantiles_in_both_tails(components):
    m, q = mw.Mixture([1, 1], components), np.array([1e-305, 1e-40, 1e-8, 0.3])
    x = m.icdf(q)
    close(q, [(mp.ncdf(v) + mp.ncdf(v - 2)) / 2 for v in x])
    close(m.iccdf(q), 2 - x, 1e-13)
    close(m.ccdf(2 - x), q)
    close(m.icdf(1 - 2.0**-50), 2 - m.icdf(2.0**-50), 1e-13)
    assert_array_equal(m.icdf([0, 1]), [-INF, INF])


def test_quantiles_stop_at_the_support():
    assert_array_equal(POISSONS.icdf([0, 1e-300, 1]), [0, 0, INF])
    assert_array_equal(alone(mw.Binomial(0.5, trials=2)).icdf([0.25, 0.26, 0.75, 1]), [0, 1, 1, 2])
    assert_array_equal(mw.Mixture([1, 0], mw.Poisson([0, 5])).icdf([0, 0.5, 1]), [0, 0, 0])
    levels = alone(mw.Categorical([[0.5, 0.3, 0.2, 0]], levels=[2.5, -1, 7, 9]))
    assert_array_equal(levels.icdf([0, 0.3, 0.31, 1]), [-1, -1, 2.5, 7])
    close(alone([stats.cauchy()]).icdf(1e-30), -1e30 / np.pi)


def test_a_tail_that_scipy_takes_from_one_minus_the_cdf():
    class Logistic(stats.rv_continuous):
        def _logpdf(self, x):
            return -abs(x) - 2 * np.log1p(np.exp(-abs(x)))

        def _cdf(self, x):
            return 1 / (1 + np.exp(-x))

    x = np.array([20.0, 35, 200])
    close(alone([Logistic()]).ccdf(x), 1 / (1 + np.exp(x)))


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy's new distributions")
def test_new_style_distributions():
    new = mw.Mixture([0.3, 0.7], [stats.Normal(), 3 * stats.Normal() + 2])
    counts = mw.Mixture([1, 1], [stats.Binomial(n=9, p=0.2), stats.binom(9, 0.6)])
    for ours, theirs in [
        (NORMALS, new),
        (mw.Mixture([1, 1], mw.Binomial([0.2, 0.6], trials=9)), counts),
    ]:
        for x in ([0, 3], Interval([1, 4], [2, 60]), Interval(high=1) | Interval(8)):
            close(theirs.posterior(x), ours.posterior(x))
            close(theirs.expect(np.square, x), ours.expect(np.square, x))
        close(
            [theirs.mean, theirs.variance, theirs.icdf(0.9)],
            [ours.mean, ours.variance, ours.icdf(0.9)],
        )
        assert abs(theirs.sample(4000, rng=0).mean() - ours.mean) < 0.2


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: m.logpdf(x),
        lambda m, x: m.predict(x),
        lambda m, x: m.expect(np.arange(8), x),
        lambda m, x: m.expect(identity, x),
        lambda m, x: m.cdf(x),
        lambda m, x: m.probability(Interval(high=x, closed="neither")),
        lambda m, x: m.logpdf(Interval(x[:150_000], x[:150_000]) | OneOf([40])),
        lambda m, x: m.expect(identity, Interval(x[:1000])),
        lambda m, x: m.sample(len(x), rng=0),
    ],
)
def test_memory_is_the_result_and_little_more(call):
    m, x = mw.Mixture(np.ones(8), mw.Poisson(np.arange(1, 9))), np.arange(600_000) % 9
    call(m, x[:3])
    tracemalloc.start()
    try:
        result = call(m, x)
        assert tracemalloc.get_traced_memory()[1] < result.nbytes + 4e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("low", "width"), [(1.3, 0.01), (0.77, 0.003), (-3.1, 0.02)])
def test_expect_finds_a_narrow_window(low, width):
    found = mw.Mixture([1], mw.Normal(0, sd=1)).expect(lambda x: (x > low) & (x < low + width))
    assert found == pytest.approx(stats.norm.cdf(low + width) - stats.norm.cdf(low), rel=1e-9)


@pytest.mark.parametrize("given", [None, mw.Interval()])
def test_expect_steps_over_a_pole_at_a_round_number(given):
    exact = mp.quad(lambda x: mp.log(abs(x)) * mp.npdf(x, 1), [-20, 0, 1, 20])
    found = mw.Mixture([1], mw.Normal(1, sd=1)).expect(lambda x: np.log(abs(x)), given)
    assert found == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.parametrize(
    ("record", "function"),
    [
        (mw.Normal(np.zeros((1, 8)), sd=1), lambda x: x[:, 0] > 3),
        (mw.Normal(np.zeros((1, 2)), sd=1), lambda x: abs(x[:, 0] - 0.08) < 0.07),
        (mw.Poisson([[30, 5]]), lambda x: np.exp(2 * x[:, 0])),
    ],
)
def test_expect_refuses_what_its_grid_would_miss(record, function):
    with pytest.raises(ValueError, match="average it over draws"):
        mw.Mixture([1], record).expect(function)
