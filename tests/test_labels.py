"""Drawn labels: their frequencies, and that the single-precision screen changes none."""

import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell._arguments import seed_key
from mixwell._core import probes


def uniforms(rng, rows):
    key = seed_key(rng)
    return np.array([probes.unit_interval(probes.keyed_bits(key, i)) for i in range(rows)])


def inverted(log_joint, u):
    steps = np.exp(log_joint.astype(np.longdouble) - log_joint.max(1, keepdims=True)).cumsum(1)
    return (steps <= u[:, None] * steps[:, -1:]).sum(1)


@pytest.mark.parametrize(("k", "order"), [(2, "C"), (9, "C"), (128, "F"), (129, "F"), (150, "C")])
def test_frequencies(k, order):
    p = np.random.default_rng(k).dirichlet(np.full(k, 20))
    a = np.array(np.broadcast_to(np.log(p) + 1e3, (20_000, k)), order=order)
    labels = mw.sample_labels(a, rng=0)
    assert labels.dtype == np.int64
    assert stats.chisquare(np.bincount(labels, minlength=k), len(a) * p).pvalue > 1e-4
    assert abs(stats.pearsonr(labels[1:], labels[:-1]).statistic) < 4 / len(a) ** 0.5


def test_a_label_rarer_than_the_screen_resolves():
    rows, weights = 10**7, [0, 3e-6, 0, 1 - 6e-6, 3e-6, 0]
    labels = mw.sample_labels(np.broadcast_to(0.0, (rows, 6)), weights=weights, rng=0)
    counts = np.bincount(labels, minlength=6)
    assert counts[[0, 2, 5]].tolist() == [0, 0, 0]
    assert all(stats.binomtest(int(counts[j]), rows, 3e-6).pvalue > 1e-4 for j in (1, 4))


@pytest.mark.parametrize("k", [2, 3, 8, 40, 96, 128, 129])
@pytest.mark.parametrize("order", "CF")
def test_a_step_placed_beside_each_uniform_is_never_misjudged(k, order):
    """The distances run from beyond the screen's margin down to the limit of float64."""
    rng, rows = np.random.default_rng(k), 3000
    u = uniforms(5, rows)
    distance = np.minimum(10 ** rng.uniform(-13, -3, rows), np.minimum(u, 1 - u) / 2)
    step = u + rng.choice([-1, 1], rows) * distance
    below = np.arange(k) < rng.integers(1, k, (rows, 1))
    a = rng.normal(0, rng.choice([0, 1, 8], (rows, 1)), (rows, k))
    for side, mass in (below, step), (~below, 1 - step):
        a += side * (np.log(mass) - special.logsumexp(a, 1, side))[:, None]
    labels = mw.sample_labels(np.asarray(a, order=order), rng=5)
    assert np.array_equal(labels, inverted(a, u))
    assert np.array_equal(below[np.arange(rows), labels], u < step)


def test_seeds_repeat_and_generators_advance():
    a, rng = np.zeros((100, 4)), np.random.default_rng(3)
    first = mw.sample_labels(a, rng=rng)
    assert not np.array_equal(first, mw.sample_labels(a, rng=rng))
    assert np.array_equal(first, mw.sample_labels(a, rng=3))
    assert np.array_equal(first, mw.sample_labels(a.T, axis=0, rng=3, return_logpdf=True)[0])
    out = np.empty(200, np.int64)[::2]
    assert mw.sample_labels(a, rng=3, out=out) is out
    assert np.array_equal(first, out)
    assert type(mw.sample_labels(a[0], rng=3)) is np.int64
