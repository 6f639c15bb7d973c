"""Sorted blocks and collapsed counts draw labels from exactly the posterior.

The parameters are put back before each sweep, so that sweeps are independent repeats.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixwell as mw
from mixwell._core.chain import Chain
from mixwell._core.dataset import Dataset
from mixwell._core.model import Model
from mixwell._fitting.segment import Segment

N, SWEEPS = 20_011, 200
RARELY = 1e-5


def normals(weights, mean, sd=1):
    return mw.Mixture(weights, mw.Normal(mean, sd=sd))


MIXTURES = {
    "3 sd apart": normals([0.4, 0.6], [0, 3]),
    "6 sd apart": normals([0.5, 0.3, 0.2], [0, 6, 12]),
    "heavy overlap": normals([0.2, 0.5, 0.3], [0, 0.3, 1], [1, 1.1, 0.9]),
    "identical": normals([0.25, 0.25, 0.25, 0.25], [0, 0, 0, 0]),
    "narrow within a block": normals([1, 2e-4, 2e-5], [0, 0.3, -1], [1, 1e-5, 2e-4]),
    "rare everywhere": normals([1, 1e-4, 0.0029, 0.0031, 0], [0, 0, 0, 0, 0]),
    "1e8 apart": normals([0.3, 0.3, 0.4], [0, 1e8, 1e8 + 2]),
    "wide background": normals([0.9, 0.1], [0, 0], [1e-3, 1e3]),
    "many": normals(np.arange(1, 41), np.arange(40) * 5),
    "exponential": mw.Mixture([0.3, 0.5, 0.2], mw.Exponential([0.01, 1, 3])),
}


class Repeats:
    """Label passes over one segment under a fixed mixture."""

    def __init__(self, mixture, segment, workers=1):
        self.point, k = (mixture._log_weights, mixture._parameters), mixture.k
        model = Model(mixture._schema.kernel, *self.point, 1)
        prior = SimpleNamespace(
            concentration=np.ones(k),
            held_weights=np.zeros(k),
            cells=np.ones((k, 1, 5 if model.family == "normal" else 2)),
            held=np.zeros((k, 1, 2)),
            shared_variance=False,
            hyperprior=None,
        )
        self.chain, self.k = Chain(model, prior, 11, 0, workers), k
        self.dataset = Dataset(model, [segment], False)

    def draw(self, record=True):
        """The labels or shares if recorded, the label counts, and each component's statistics."""
        self.chain.move_to(*self.point)
        records = self.chain.sweep(self.dataset, 1, record)
        counts, cells = np.split(self.chain.totals[1:].copy(), [self.k])
        return records[0] if record else None, counts, cells.reshape(self.k, -1)


def in_blocks(mixture, x, workers=1):
    return Repeats(mixture, Segment(x[:, None], ascending=True), workers)


def assert_counts(seen, expected, variance):
    """Each sum of independent labels, against the binomial of its mean and variance."""
    seen, expected, variance = map(np.ravel, (seen, expected, variance))
    settled = variance < 1e-9
    assert_allclose(seen[settled], expected[settled], 1e-12, 1e-6)
    seen, expected, variance = seen[~settled], expected[~settled], variance[~settled]
    # Bernstein's inequality holds for rare labels too, where a normal bound would not.
    level = np.log(2 * max(len(seen), 1) / RARELY)
    assert (abs(seen - expected) <= level / 3 + np.sqrt(level**2 / 9 + 2 * level * variance)).all()
    common = variance > 25
    if common.any():  # the components of a group are correlated, which at most doubles the variance
        squares = ((seen - expected) ** 2 / variance)[common]
        assert squares.sum() / 2 < stats.chi2(len(squares) / 2).isf(RARELY)


def assert_labels_follow(labels, p):
    """`labels` is (sweeps, n), and `p` the (n, k) posterior of rows in ascending order."""
    sweeps, k = len(labels), p.shape[1]
    seen = np.stack([(labels == j).sum(0) for j in range(k)], 1)
    assert not seen[p == 0].any()
    moments = seen, sweeps * p, sweeps * p * (1 - p)
    rows = np.arange(len(p))
    for group in rows, rows // 50, rows // 2000, rows % 256:
        sums = [np.stack([np.bincount(group, line) for line in each.T]) for each in moments]
        assert_counts(*sums)
    rarity = np.log10(np.maximum(p, 1e-12)).astype(int).ravel()
    assert_counts(*(np.bincount(-rarity, each.ravel()) for each in moments))


def assert_spread(values, mean, variance):
    """Repeats of a sum of many independent terms have its mean and its variance."""
    z = (values - mean) / variance**0.5
    assert abs(z.mean()) * len(z) ** 0.5 < stats.norm.isf(RARELY)
    assert RARELY < stats.chi2(len(z)).cdf(z @ z) < 1 - RARELY


def assert_statistics(x, shares, counts, cells):
    """The totals are those of the recorded labels."""
    assert np.array_equal(counts, shares.sum(0))
    for weights, cell in zip(shares.T, cells, strict=True):
        count = weights.sum()
        mean = weights @ x.astype(np.longdouble) / max(count, 1)
        if len(cell) == 3:
            scatter = weights @ (x - mean) ** 2
            ulp = np.spacing(abs(x[weights > 0]).max(initial=0))
            assert cell[0] == count
            assert abs(cell[1] - mean) < 16 * ulp + 1e-12 * (scatter / max(count, 1)) ** 0.5
            assert abs(cell[2] - scatter) <= 1e-11 * scatter + 4 * ulp * (scatter * count) ** 0.5
        else:
            assert_allclose(sorted(cell), sorted([count, float(count * mean)]), 1e-12)


@pytest.mark.parametrize("name", [*MIXTURES, "ties"])
def test_sorted_blocks(name):
    mixture = MIXTURES.get(name, MIXTURES["3 sd apart"])
    x = np.sort(mixture.sample(N, rng=0))
    x = np.where(x < 2, x.round(), x) if name == "ties" else x
    repeats, p = in_blocks(mixture, x), mixture.posterior(x)
    labels, counts, cells = map(
        np.array, zip(*(repeats.draw() for _ in range(SWEEPS)), strict=True)
    )
    assert_labels_follow(labels.astype(np.int8), p)
    for sweep in range(3):
        shares = labels[sweep][:, None] == np.arange(mixture.k)
        assert_statistics(x, shares, counts[sweep], cells[sweep])
    variances = p * (1 - p)
    for j in np.flatnonzero(variances.sum(0) > 30):
        assert_spread(counts[:, j], p[:, j].sum(), variances[:, j].sum())
        if cells.shape[2] == 3:
            centre = mixture.components.mean[j]
            count, shift, scatter = cells[:, j].T - [[0], [centre], [0]]
            for power, sums in (1, count * shift), (2, scatter + count * shift**2):
                terms = (x - centre) ** power
                assert_spread(sums, p[:, j] @ terms, variances[:, j] @ terms**2)


@pytest.mark.parametrize("name", ["3 sd apart", "heavy overlap", "exponential"])
def test_these_data_do_take_the_block_path(name):
    """Rows that are evaluated in full get the very labels of the direct pass."""
    mixture = MIXTURES[name]
    x = np.sort(mixture.sample(N, rng=0))
    direct = Repeats(mixture, Segment(x[:, None])).draw()[0]
    assert (in_blocks(mixture, x).draw()[0] != direct).mean() > 0.01


def test_blocks_of_data_far_from_every_component():
    mixture = normals([0.3, 0.7], [0, 1e-9])
    x = np.sort(np.random.default_rng(0).uniform(1, 1.001, 5000)) * np.repeat([1e3, 1e9], 2500)
    repeats = in_blocks(mixture, x)
    assert_labels_follow(np.array([repeats.draw()[0] for _ in range(50)]), mixture.posterior(x))


@pytest.mark.parametrize("family", ["normal", "poisson"])
@pytest.mark.parametrize("scale", [1, 1000, 10**9])
def test_collapsed_counts(family, scale):
    weights, means = [0.5, 0, 0.3, 0.2, 1e-7], [2, 3, 6, 25, 10]
    mixture = mw.Mixture(
        weights, mw.Poisson(means) if family == "poisson" else mw.Normal(means, sd=2)
    )
    x = np.arange(37.0)
    repeated = (1 + np.arange(37) % 9) * scale
    repeats, p = Repeats(mixture, Segment(x[:, None], counts=repeated)), mixture.posterior(x)
    shares, counts, cells = map(np.array, zip(*(repeats.draw() for _ in range(2000)), strict=True))
    assert (shares.sum(2) == repeated).all()
    assert_statistics(x, shares[0], counts[0], cells[0])
    means = repeated[:, None] * p
    variances = means * -np.expm1(mixture.log_posterior(x))
    assert_counts(shares.sum(0), 2000 * means, 2000 * variances)
    for j in np.flatnonzero(variances.sum(0) > 3):
        assert_spread(counts[:, j], means[:, j].sum(), variances[:, j].sum())


@pytest.mark.parametrize("ascending", [True, False])
def test_neither_workers_nor_records_change_a_bit(ascending):
    mixture = MIXTURES["heavy overlap"]
    segment = Segment(np.sort(mixture.sample(10**6 + 7, rng=0))[:, None], ascending=ascending)
    expected = Repeats(mixture, segment).draw()
    for workers, record in (1, False), (2, False), (5, True):
        labels, counts, cells = Repeats(mixture, segment, workers).draw(record)
        assert (counts.tobytes(), cells.tobytes()) == (expected[1].tobytes(), expected[2].tobytes())
        assert labels is None or np.array_equal(labels, expected[0])


@pytest.fixture(params=["sorted", "collapsed"])
def shuffled(request):
    x = MIXTURES["3 sd apart"].sample(6000, rng=0)
    return x.round(1) if request.param == "collapsed" else x


def test_a_sampler_gives_each_row_its_own_label(shuffled):
    mixture = MIXTURES["3 sd apart"]
    sampler = mw.Sampler(shuffled, 2, init=mixture, rng=0)
    sampler.sweep(10)  # by now the data are arranged
    labels = np.empty((SWEEPS, len(shuffled)), np.int64)
    for row in labels:
        sampler.mixture = mixture
        sampler.sweep(labels_out=row)
    order = shuffled.argsort(kind="stable")
    assert_labels_follow(labels[:, order], mixture.posterior(shuffled[order]))


def test_labels_out_changes_no_draw(shuffled):
    plain, recorded = (mw.Sampler(shuffled, 2, rng=0, workers=workers) for workers in (1, 3))
    plain.sweep(12)
    for _ in range(12):
        recorded.sweep(labels_out=np.empty(len(shuffled), np.int64))
    assert recorded.state == plain.state
