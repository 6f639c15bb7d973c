"""Sketches against the log likelihood of the data that they stand for."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from mixwell._fitting import sketch as sketch_module
from mixwell._fitting.arrange import arrange
from mixwell._fitting.problem import Problem
from mixwell._fitting.sketch import is_precise, sketch
from mixwell._input import Interval, Observed


def sketched(data, family=None, rows=512, thorough=True, seed=0, k=2, **model):
    p = Problem.read(data, k, family, model)
    whole = arrange(p.schema, p.observations, p.counts, p.labels, thorough=thorough)
    small = sketch(whole, p.schema, rows, np.random.default_rng(seed))
    for segment in small or ():
        assert segment.counts.dtype == np.float64
        assert (segment.counts > 0).all()
    assert sum(len(segment.values) for segment in small or ()) <= 1.5 * rows
    return whole.segments, small, is_precise(p.schema, whole)


def log_likelihood(segments, weights, components, discrete=False):
    total = 0.0
    for s in segments:
        x = s.values[:, :1].astype(float)
        if s.upper is None:
            terms = components.logpmf(x) if discrete else components.logpdf(x)
            terms = np.where(np.isnan(x), 0.0, terms)
        else:
            with np.errstate(divide="ignore"):
                terms = np.log(components.sf(x - discrete) - components.sf(s.upper[:, None]))
        if s.known is None:
            rows = logsumexp(terms + np.log(weights), axis=1)
        else:
            rows = terms[np.arange(len(x)), s.known]
        total += rows.sum() if s.counts is None else rows @ s.counts
    return total


def total_count(segments):
    return sum(segment.counts.sum() for segment in segments)


def draw(weights, mean, sd, n, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.choice(len(weights), n, p=weights)
    return rng.normal(np.take(mean, z), np.take(sd, z)), z


NORMALS = {
    "overlapping": ([0.4, 0.6], [0, 2], [1, 1]),
    "far and rare": ([0.995, 0.005], [0, 1000], [1, 1]),
    "two far and rare": ([0.99, 0.005, 0.005], [0, 1000, 1010], [1, 1, 1]),
    "narrow inside wide": ([0.7, 0.3], [0, 50], [1000, 1]),
    "rare, narrow and inside": ([0.99, 0.01], [0, 50], [1000, 1]),
    "1e8 apart": ([0.503, 0.497], [0, 1e8], [1, 1]),
    "offset": ([0.4, 0.6], [1e9, 1e9 + 3], [1, 1]),
    "tiny": ([0.4, 0.6], [0, 3e-90], [1e-90, 1e-90]),
    "huge": ([0.4, 0.6], [0, 3e90], [1e90, 1e90]),
}


@pytest.mark.parametrize("case", NORMALS)
@pytest.mark.parametrize(("n", "thorough"), [(10_000, True), (150_000, True), (150_000, False)])
def test_one_column_is_within_a_fraction_of_a_nat(case, n, thorough):
    weights, mean, sd = map(np.array, NORMALS[case])
    whole, small, precise = sketched(draw(weights, mean, sd, n)[0], thorough=thorough)
    assert precise
    assert total_count(small) == pytest.approx(n, rel=1e-12)
    for components in (stats.norm(mean, sd), stats.norm(mean + 0.1 * sd, 1.1 * sd)):
        exact = log_likelihood(whole, weights, components)
        assert log_likelihood(small, weights, components) == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize("thorough", [True, False])
def test_wild_values_and_three_moments_survive(thorough):
    x = np.random.default_rng(1).exponential(size=200_000)
    x[[77, 150_001]] = 1e4, 1e6
    _, (small,), _ = sketched(x, "exponential", thorough=thorough)
    points = small.values[:, 0]
    assert points.min() >= 0
    assert np.sort(points)[-2:] == pytest.approx([1e4, 1e6])
    for power in range(4):
        assert small.counts @ points**power == pytest.approx((x**power).sum(), rel=1e-9)


def test_small_or_collapsed_data_needs_no_sketch():
    rng = np.random.default_rng(2)
    assert sketched(rng.normal(size=600))[1] is None
    assert sketched(rng.poisson(4, 50_000), "poisson")[1] is None


def test_few_distinct_counts_are_tallied_exactly():
    x = np.random.default_rng(3).poisson(4, 5000)
    _, (small,), _ = sketched(x, "poisson", thorough=False)
    assert np.array_equal(small.values[:, 0].repeat(small.counts.astype(int)), np.sort(x))


def test_many_distinct_counts_stay_whole():
    rng = np.random.default_rng(4)
    rate = np.array([1e5, 1e5 + 700])
    whole, small, precise = sketched(rng.poisson(rng.choice(rate, 20_000)), "poisson")
    assert precise
    assert (small[0].values % 1 == 0).all()
    exact, close = (
        log_likelihood(s, [0.5, 0.5], stats.poisson(rate), True) for s in (whole, small)
    )
    assert close == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("n", [5000, 100_000])
def test_counts_labels_and_gaps_together(n):
    x, z = draw([0.4, 0.6], [0, 3], [1, 1], n)
    rng = np.random.default_rng(5)
    x[rng.random(n) < 0.1] = np.nan
    counts, labels = rng.poisson(2, n), np.where(rng.random(n) < 0.1, z, -1)
    whole, small, precise = sketched(x, counts=counts, labels=labels, nan_policy="omit")
    assert precise
    assert total_count(small) == pytest.approx(counts.sum())
    exact, close = (log_likelihood(s, [0.4, 0.6], stats.norm([0, 3])) for s in (whole, small))
    assert close == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("kind", ["right", "left", "limit", "equal widths", "any widths"])
def test_intervals(kind):
    n = 20_000
    x, _ = draw([0.4, 0.6], [0, 3], [1, 1], n)
    rng = np.random.default_rng(6)
    limit = rng.normal(1, 1, n)
    low, high = {
        "right": (np.minimum(x, limit), np.where(x > limit, np.inf, x)),
        "left": (np.where(x < limit, -np.inf, x), np.maximum(x, limit)),
        "limit": (np.where(x < 0, -np.inf, x), np.maximum(x, 0)),
        "equal widths": (x - 0.25, x + 0.25),
        "any widths": (x - rng.random(n), x + rng.random(n)),
    }[kind]
    whole, small, precise = sketched(Interval(low, high))
    assert precise == (kind != "any widths")
    exact, close = (log_likelihood(s, [0.4, 0.6], stats.norm([0, 3])) for s in (whole, small))
    assert close == pytest.approx(exact, abs=0.05 if precise else 0.1 * n)


@pytest.mark.parametrize("n", [5000, 100_000])
def test_several_columns_keep_outlying_rows_at_their_weight(n):
    rng = np.random.default_rng(7)
    x = rng.multivariate_normal([0, 0, 0], [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1e6]], n)
    x[: n // 200, 2] += 1e5  # a rare far component
    x[-1], x[-2] = [1e7, 0, 0], [2, -2, 0]  # a wild row, and one that is odd only jointly
    _, (small,), precise = sketched(x)
    assert not precise
    for row in x[-2:]:
        assert small.counts[(small.values == row).all(1)].tolist() == [1.0]
    assert small.counts[small.values[:, 2] > 5e4].sum() == pytest.approx(n / 200, rel=0.5)


def test_subsamples_are_unbiased():
    rng = np.random.default_rng(8)
    x, counts = rng.standard_t(3, (2000, 2)), rng.geometric(0.3, 2000) ** 3 - 1

    def sums(values, weights):
        return weights @ np.column_stack([np.ones(len(values)), values, values**2])

    samples = [sketched(x, rows=64, seed=seed, counts=counts)[1][0] for seed in range(300)]
    estimates = np.array([sums(s.values, s.counts) for s in samples])
    assert (np.abs(estimates.mean(0) - sums(x, counts)) < 4 * stats.sem(estimates)).all()


def test_rows_keep_their_exposure():
    rng = np.random.default_rng(9)
    exposure = rng.uniform(1, 10, 5000)
    x = rng.poisson(3 * exposure)
    _, (small,), precise = sketched(Observed(x, exposure=exposure), "poisson")
    assert not precise
    assert set(zip(small.values[:, 0], small.size, strict=True)) <= set(
        zip(x, exposure, strict=True)
    )
    assert small.counts @ small.values[:, 0] / (small.counts @ small.size) == pytest.approx(3, 0.03)


def test_categorical_rows_with_gaps():
    rng = np.random.default_rng(10)
    x = rng.choice(3, (5000, 12), p=[0.6, 0.3, 0.1]).astype(float)
    x[rng.random(x.shape) < 0.05] = np.nan
    _, (small,), _ = sketched(x, "categorical", nan_policy="omit")
    assert small.omit
    assert small.counts @ (small.values == 2).mean(1) == pytest.approx(475, rel=0.1)


def test_long_labelled_segments_are_thinned_before_they_are_split(monkeypatch):
    monkeypatch.setattr(sketch_module, "_SPLIT_ROWS", 10_000)
    x, z = draw([0.4, 0.6], [0, 3], [1, 1], 200_000)
    whole, small, precise = sketched(x, labels=z)
    assert not precise
    exact, close = (log_likelihood(s, [0.4, 0.6], stats.norm([0, 3])) for s in (whole, small))
    assert close == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("shape", [(4_000_000,), (1_000_000, 4)])
def test_memory_is_bounded_on_unsorted_data(shape):
    x = np.random.default_rng(11).normal(size=shape)
    tracemalloc.start()
    sketched(x, thorough=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
