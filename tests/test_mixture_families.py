"""One battery that every family of components passes."""

import pickle
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import mixwell as mw

WEIGHTS = np.array([0.2, 0.3, 0.5])
MEAN, SD, RATE, P = [-1, 0.5, 3], [1, 0.5, 2], [0.5, 3, 11], [0.15, 0.5, 0.9]
TABLE = np.array([[0.7, 0.2, 0.1, 0], [0.1, 0.2, 0.3, 0.4], [0.25] * 4])
GRID = np.array([[0.1, 0.6, 0.8], [0.5, 0.3, 0.2], [0.9, 0.7, 0.4]])
COVARIANCES = np.array([r * np.ones((3, 3)) + (1.5 - r) * np.eye(3) for r in (0.9, -0.4, 0)])


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - mp.log(sd * mp.sqrt(2 * mp.pi))


def exponential(x, rate):
    return mp.log(rate) - rate * x


def poisson(x, rate):
    return x * mp.log(rate) - rate - mp.loggamma(x + 1)


def binomial(x, n, p):
    return mp.log(mp.binomial(n, x)) + x * mp.log(p) + (n - x) * mp.log(1 - mp.mpf(p))


def joint_normal(x, j):
    gap, covariance = mp.matrix(x) - mp.matrix(3 * GRID[j]), mp.matrix(COVARIANCES[j])
    return -((gap.T * covariance**-1 * gap)[0] + mp.log(mp.det(2 * mp.pi * covariance))) / 2


def listed(p):
    return stats.rv_discrete(values=(np.arange(len(p)), p))


@dataclass
class Family:
    components: Any
    margins: Any  # (j, column) -> SciPy distribution
    exact: Any  # (row, j) -> log density in mpmath
    far: list
    columns: int = 0  # 0 for scalar observations
    joint: Any = None  # (rows, j, columns) -> log density, if the columns are dependent

    @property
    def mixture(self):
        return mw.Mixture(WEIGHTS, self.components)

    @property
    def discrete(self):
        return hasattr(self.margins(0, 0), "pmf")

    def log_joint(self, x, columns=None):
        columns = columns or list(range(self.columns or 1))
        x = x.reshape(len(x), -1)
        if self.joint:
            return np.log(WEIGHTS) + np.stack([self.joint(x, j, columns) for j in range(3)], 1)
        name = "logpmf" if self.discrete else "logpdf"
        each = [[getattr(self.margins(j, c), name)(x[:, c]) for j in range(3)] for c in columns]
        return np.log(WEIGHTS) + np.sum(each, 0).T

    def cdf(self, x, column=0, name="cdf"):
        return sum(w * getattr(self.margins(j, column), name)(x) for j, w in enumerate(WEIGHTS))


CONTINUOUS = [stats.norm(0, 2), stats.laplace(1), stats.expon(-1, 3)]
DISCRETE = [stats.poisson(3), stats.binom(9, 0.5), stats.geom(0.25)]
FAMILIES = {
    "normal": Family(
        mw.Normal(MEAN, sd=SD),
        lambda j, c: stats.norm(MEAN[j], SD[j]),
        lambda x, j: normal(x[0], MEAN[j], SD[j]),
        [-300, 45, 1e6],
    ),
    "exponential": Family(
        mw.Exponential(RATE),
        lambda j, c: stats.expon(0, 1 / RATE[j]),
        lambda x, j: exponential(x[0], RATE[j]),
        [0, 200, 1e9],
    ),
    "poisson": Family(
        mw.Poisson(RATE),
        lambda j, c: stats.poisson(RATE[j]),
        lambda x, j: poisson(x[0], RATE[j]),
        [0, 400, 1e9],
    ),
    "bernoulli": Family(
        mw.Bernoulli(P),
        lambda j, c: stats.bernoulli(P[j]),
        lambda x, j: binomial(x[0], 1, P[j]),
        [0, 1],
    ),
    "binomial": Family(
        mw.Binomial(P, trials=40),
        lambda j, c: stats.binom(40, P[j]),
        lambda x, j: binomial(x[0], 40, P[j]),
        [0, 40],
    ),
    "categorical": Family(
        mw.Categorical(TABLE),
        lambda j, c: listed(TABLE[j]),
        lambda x, j: mp.log(TABLE[j, int(x[0])]),
        [0, 3],
    ),
    "continuous list": Family(
        CONTINUOUS,
        lambda j, c: CONTINUOUS[j],
        lambda x, j: [
            normal(x[0], 0, 2),
            -abs(x[0] - 1) - mp.log(2),
            exponential(x[0] + 1, mp.mpf(1) / 3) if x[0] >= -1 else -mp.inf,
        ][j],
        [-300, 500],
    ),
    "discrete list": Family(
        DISCRETE,
        lambda j, c: DISCRETE[j],
        lambda x, j: [
            poisson(x[0], 3),
            binomial(x[0], 9, 0.5),
            (x[0] - 1) * mp.log(0.75) + mp.log(0.25) if x[0] else -mp.inf,
        ][j],
        [0, 900],
    ),
    "diagonal normal": Family(
        mw.Normal(3 * GRID, sd=SD),
        lambda j, c: stats.norm(3 * GRID[j, c], SD[j]),
        lambda x, j: sum(normal(v, m, SD[j]) for v, m in zip(x, 3 * GRID[j], strict=True)),
        [[-90, 4, 1e4]],
        3,
    ),
    "exponential columns": Family(
        mw.Exponential(GRID),
        lambda j, c: stats.expon(0, 1 / GRID[j, c]),
        lambda x, j: sum(map(exponential, x, GRID[j])),
        [[0, 900, 1e5]],
        3,
    ),
    "poisson columns": Family(
        mw.Poisson(5 * GRID),
        lambda j, c: stats.poisson(5 * GRID[j, c]),
        lambda x, j: sum(map(poisson, x, 5 * GRID[j])),
        [[0, 900, 1e5]],
        3,
    ),
    "latent classes": Family(
        mw.Bernoulli(GRID),
        lambda j, c: stats.bernoulli(GRID[j, c]),
        lambda x, j: sum(map(binomial, x, [1] * 3, GRID[j])),
        [[0, 1, 1]],
        3,
    ),
    "binomial columns": Family(
        mw.Binomial(GRID, trials=12),
        lambda j, c: stats.binom(12, GRID[j, c]),
        lambda x, j: sum(map(binomial, x, [12] * 3, GRID[j])),
        [[0, 12, 0]],
        3,
    ),
    "categorical columns": Family(
        mw.Categorical([TABLE, GRID / GRID.sum(1, keepdims=True)]),
        lambda j, c: listed(GRID[j] / GRID[j].sum() if c else TABLE[j]),
        lambda x, j: mp.log(TABLE[j, int(x[0])] * GRID[j, int(x[1])] / GRID[j].sum()),
        [[3, 2]],
        2,
    ),
    "multivariate normal": Family(
        mw.MultivariateNormal(3 * GRID, COVARIANCES),
        lambda j, c: stats.norm(3 * GRID[j, c], 1.5**0.5),
        joint_normal,
        [[-90, 4, 1e4]],
        3,
        lambda x, j, c: stats.multivariate_normal(3 * GRID[j, c], COVARIANCES[j][c][:, c]).logpdf(
            x[:, c]
        ),
    ),
}
every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
ONE_COLUMN = {name: family for name, family in FAMILIES.items() if not family.columns}
one_column = pytest.mark.parametrize("family", ONE_COLUMN.values(), ids=ONE_COLUMN)


@every_family
def test_scores_match_scipy(family):
    m = family.mixture
    x = m.sample(700, rng=0)
    joint = family.log_joint(x)
    weights, logpdf = m.posterior(x, return_logpdf=True)
    assert_allclose(weights, special.softmax(joint, 1), rtol=1e-12)
    assert_allclose(logpdf, special.logsumexp(joint, 1), rtol=1e-12, atol=1e-14)
    assert_allclose(m.logpdf(x), logpdf, rtol=1e-14, atol=1e-15)
    assert_allclose(m.pdf(x), np.exp(joint).sum(1), rtol=1e-12)
    assert_allclose(m.expect([1, 10, 100], given=x), weights @ [1, 10, 100], rtol=1e-13)
    assert_allclose(weights[np.arange(700), m.predict(x)], weights.max(1), rtol=1e-14)


@every_family
@pytest.mark.parametrize("far", [False, True])
def test_scores_match_mpmath(family, far):
    m, tolerance = family.mixture, 1e-9 if far else 1e-12
    for x in family.far if far else m.sample(8, rng=1):
        with mp.workdps(400 if far else 120):
            row = [mp.mpf(float(cell)) for cell in np.ravel(x)]
            joint = [mp.log(w) + family.exact(row, j) for j, w in enumerate(WEIGHTS)]
            total = max(joint) + mp.log(sum(mp.exp(a - max(joint)) for a in joint))
            logs = np.array([float(a - total) for a in joint])
        assert_allclose(m.logpdf(x), float(total), rtol=tolerance)
        assert_allclose(m.log_posterior(x), logs, rtol=tolerance, atol=1e-300)
        assert_allclose(m.posterior(x), np.exp(logs), rtol=tolerance, atol=1e-300)


@every_family
def test_samples_follow_the_density(family):
    m, n = family.mixture, 20_000
    x, labels = m.sample(n, rng=2, return_labels=True)
    assert stats.chisquare(np.bincount(labels), n * WEIGHTS).pvalue > 1e-4
    assert abs(np.corrcoef(labels, np.arange(n))[0, 1]) < 4.5 / n**0.5
    assert_allclose(m.posterior(x).mean(0), WEIGHTS, atol=4.5 * 0.5 / n**0.5)
    spread = np.random.default_rng(3).random(n)  # makes a discrete transform uniform
    for c, column in enumerate(x.reshape(n, -1).T):
        upper = family.cdf(column, c)
        lower = family.cdf(column - 1, c) if family.discrete else upper
        assert stats.kstest(lower + spread * (upper - lower), "uniform").pvalue > 1e-4


@every_family
def test_drawn_labels_follow_the_posterior(family):
    m, n = family.mixture, 20_000
    x = m.sample(n, rng=4)
    labels, weights = m.sample_labels(x, rng=5), m.posterior(x)
    assert labels.dtype == np.int64
    assert np.all(weights[np.arange(n), labels] > 0)
    excess = np.bincount(labels) - weights.sum(0)
    assert np.all(np.abs(excess) < 4.5 * np.sqrt((weights * (1 - weights)).sum(0)))
    assert_array_equal(labels, m.sample_labels(x, rng=5, workers=2))


@every_family
def test_moments(family):
    m, columns = family.mixture, range(family.columns or 1)
    moments = np.array([[family.margins(j, c).stats() for j in range(3)] for c in columns])
    mean = moments[..., 0] @ WEIGHTS
    variance = (moments[..., 1] + moments[..., 0] ** 2) @ WEIGHTS - mean**2
    assert np.shape(m.mean) == np.shape(m.variance) == (family.columns,)[: bool(family.columns)]
    assert_allclose(m.mean, mean, rtol=1e-13)
    assert_allclose(m.variance, variance, rtol=1e-13)
    square = m.expect(lambda x: x.reshape(len(x), -1)[:, -1] ** 2)
    assert_allclose(square, variance[-1] + mean[-1] ** 2, rtol=1e-11)


@every_family
def test_missing_cells_are_left_out(family):
    m = family.mixture
    x = m.sample(50, rng=6).astype(float)
    x[7] = np.nan
    with pytest.raises(ValueError, match=r"x\[7.*NaN.*omit"):
        m.posterior(x)
    weights, logpdf = m.posterior(x, nan_policy="omit", return_logpdf=True)
    assert_allclose(weights[7], WEIGHTS, rtol=1e-14)
    assert abs(logpdf[7]) < 1e-15
    if not isinstance(m.components, mw.Categorical):
        assert_allclose(m.impute(x)[7], m.mean, rtol=1e-13)
    assert_array_equal(m.impute(x)[8:], x[8:])
    if family.columns:
        x = x[8:]
        joint = family.log_joint(x, list(range(1, family.columns)))
        x[:, 0] = np.nan
        assert_allclose(m.posterior(x, nan_policy="omit"), special.softmax(joint, 1), rtol=1e-12)
        assert_allclose(m.logpdf(x, nan_policy="omit"), special.logsumexp(joint, 1), rtol=1e-12)
        x = x[:4]
        x[2:, 1] = np.nan
        total = m.expect(lambda x: x.sum(1), x, nan_policy="omit")
        if isinstance(m.components, mw.Categorical):
            means = m.posterior(x, nan_policy="omit") @ m.components.mean
            assert_allclose(total, np.where(np.isnan(x), means, x).sum(1), rtol=1e-12)
        else:
            assert_allclose(total, m.impute(x).sum(1), rtol=1e-11)


@every_family
def test_components_updates_and_pickles(family):
    m = family.mixture
    x = m.sample(20, rng=7)
    each = np.stack([m.component(j).logpdf(x) for j in range(3)], 1)
    assert_allclose(each + np.log(WEIGHTS), family.log_joint(x), rtol=1e-12)
    assert_allclose(m.update(x[0]).weights, m.posterior(x[0]), rtol=1e-13)
    for copy in (pickle.loads(pickle.dumps(m)), mw.Mixture(m.weights, m.components)):
        assert_array_equal(copy.posterior(x), m.posterior(x))
        assert_array_equal(copy.sample(20, rng=7), x)
        assert repr(copy) == repr(m)


@every_family
def test_shapes_and_precision(family):
    m = family.mixture
    x = m.sample((4, 5), rng=8).astype(np.float32)
    assert m.posterior(x).shape == (4, 5, 3)
    assert m.posterior(x[0, 0]).shape == (3,)
    assert m.posterior(x[:0]).shape == (0, 5, 3)
    assert m.posterior(x).dtype == m.logpdf(x).dtype == m.expect(P, x).dtype == np.float32
    assert_allclose(m.posterior(x), m.posterior(x.astype(float)), rtol=1e-5, atol=1e-30)
    assert np.isscalar(m.logpdf(x[0, 0]))
    assert np.isscalar(m.predict(x[0, 0]))
    assert m.sample(0).shape == (0, *x.shape[2:])
    assert np.shape(m.sample()) == x.shape[2:]


@one_column
def test_tails_and_quantiles(family):
    m = family.mixture
    x = np.r_[-np.inf, np.arange(-3, 12, 0.25), np.inf]
    assert_allclose(m.cdf(x), family.cdf(x), rtol=1e-12)
    assert_allclose(m.ccdf(x), family.cdf(x, name="sf"), rtol=1e-12, atol=1e-16)
    x = m.sample(60, rng=9)
    tolerance = 0 if family.discrete else 1e-11
    assert_allclose(m.icdf(m.cdf(x)), x, rtol=tolerance)
    assert_allclose(m.iccdf(m.ccdf(x)), x, rtol=tolerance)


@one_column
def test_intervals_match_scipy(family):
    m = family.mixture
    low, high = np.array([-2, 0, 0.5, 0.9, -np.inf]), np.array([0.2, 1, 3, np.inf, 2.5])
    each = [family.margins(j, 0) for j in range(3)]
    joint = WEIGHTS * np.stack([d.cdf(high) - d.cdf(low) for d in each], 1)
    event = mw.Interval(low, high, closed="right")
    assert_allclose(m.probability(event), joint.sum(1), rtol=1e-11)
    assert_allclose(m.posterior(event), joint / joint.sum(1, keepdims=True), atol=1e-12)
