"""What the samplers are built from: gathered statistics, log posteriors and their gradients."""

import numpy as np
import pytest
from joint_models import CASES, Joint
from scipy import stats

import mixwell as mw
from mixwell import reference
from mixwell._core.chain import Chain
from mixwell._core.coordinates import Coordinates
from mixwell._core.dataset import Dataset
from mixwell._core.model import Model
from mixwell._fitting.problem import Problem
from mixwell._fitting.segment import Segment


@pytest.mark.parametrize("case", CASES, ids=str)
def test_gradients_match_finite_differences(case):
    rng = np.random.default_rng(0)
    joint = Joint(case, 2, 40, rng)
    chain, dataset = (
        Chain(joint.model(), joint.problem.packed, 0, 0, 1),
        joint.dataset(joint.rows()),
    )
    space = Coordinates(chain)
    assert space.size == joint.problem.n_free
    start = space.position

    def log_posterior(position):
        space.position = position
        return space.log_posterior(dataset)

    gradient = log_posterior(start)[1]
    np.testing.assert_allclose(chain.model.parameters, joint.parameters[0], 1e-10, 1e-12)
    np.testing.assert_allclose(chain.model.log_weights, joint.log_weights[0], 1e-10)
    directions = np.eye(space.size) if space.size < 100 else rng.normal(0, 0.1, (20, space.size))
    slopes = [
        (log_posterior(start + 1e-5 * u)[0] - log_posterior(start - 1e-5 * u)[0]) / 2e-5
        for u in directions
    ]
    np.testing.assert_allclose(directions @ gradient, slopes, rtol=1e-5, atol=1e-5)


class Multivariate:
    """Three overlapping components far from the origin, with rows that span several tiles."""

    def __init__(self, d, missing, counted, n=700):
        rng = np.random.default_rng(d)
        self.d, self.mean = d, 1e4 + rng.normal(0, d**-0.5, (3, d))
        self.lower = np.eye(d) + np.tril(rng.normal(0, 0.3 / d, (3, d, d)))
        self.covariance = self.lower @ self.lower.mT
        self.x = 1e4 + rng.normal(size=(n, d))
        self.counts = rng.integers(0, 7, n) if counted else None
        if missing:  # scattered gaps, then a run of rows with the same ones
            self.x[: n // 4][rng.random((n // 4, d)) < 0.3] = np.nan
            self.x[n // 4 : n // 3, ::2] = np.nan
        parameters = np.hstack([self.mean, self.lower.reshape(3, -1)])[:, None]
        self.point = np.log([0.2, 0.3, 0.5]), parameters
        model = Model("multivariate_normal", *self.point, d)
        prior = mw.MultivariateNormalPrior(1e4, np.eye(d), d + 2, np.eye(d))
        problem = Problem.read(rng.normal(size=(2, d)), 3, "multivariate_normal", {"prior": prior})
        self.chain = Chain(model, problem.packed, 0, 0, 1)
        self.dataset = Dataset(model, [Segment(self.x, counts=self.counts, omit=missing)], False)

    def gathered(self):
        """Each component's count, and the sums of r and r r' for residuals about its mean."""
        d, cells = self.d, self.chain.totals[4:].reshape(3, -1)
        count, shift = cells[:, 0], cells[:, 1 : 1 + d] - self.mean
        np.testing.assert_allclose(self.chain.totals[1:4], count)
        total = count[:, None] * shift
        squares = cells[:, 1 + d :].reshape(3, d, d) + total[..., None] * shift[:, None]
        return np.hstack([count[:, None], total, squares[:, *np.tril_indices(d)]])

    def expected(self, weights=None):
        """The same from the textbook formulas, and the log likelihood."""
        n, d = self.x.shape
        joint, terms = np.empty((n, 3)), np.empty((n, 3, 1 + d + d * (d + 1) // 2))
        patterns, which = np.unique(np.isnan(self.x), axis=0, return_inverse=True)
        for p, gaps in enumerate(patterns):
            rows, seen = which.ravel() == p, ~gaps
            for j, covariance in enumerate(self.covariance):
                r, known = (self.x[rows] - self.mean[j])[:, seen], covariance[np.ix_(seen, seen)]
                whitened = np.linalg.solve(known, r.T).T
                joint[rows, j] = -(r * whitened).sum(1) / 2
                joint[rows, j] -= np.linalg.slogdet(2 * np.pi * known)[1] / 2
                full = whitened @ covariance[seen]
                left = covariance - covariance[:, seen] @ np.linalg.solve(known, covariance[seen])
                squares = (full[..., None] * full[:, None] + left)[:, *np.tril_indices(d)]
                terms[rows, j] = np.hstack([np.ones((len(r), 1)), full, squares])
        joint += self.point[0]
        counts = np.ones(n) if self.counts is None else self.counts
        if weights is None:
            weights = counts[:, None] * reference.posterior(joint)
        return np.einsum("nj,njs->js", weights, terms), counts @ reference.logsumexp(joint)


# Either side of each change of method: lines or rows for hard and for soft weights, and padding.
COLUMNS = 1, 2, 4, 5, 8, 9, 12, 13, 16, 30, 33


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("d", COLUMNS)
def test_expected_multivariate_statistics(d, missing, counted):
    rows = Multivariate(d, missing, counted, n=300)
    statistics, likelihood = rows.expected()
    assert rows.chain.log_likelihood(rows.dataset) == pytest.approx(likelihood, rel=1e-11)
    rows.chain.maximise(rows.dataset, 1)
    np.testing.assert_allclose(rows.gathered(), statistics, atol=1e-8)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("d", COLUMNS)
def test_multivariate_statistics_of_drawn_labels(d, counted):
    rows = Multivariate(d, False, counted)
    (labels,) = rows.chain.sweep(rows.dataset, 1, True)
    statistics, _ = rows.expected(labels if counted else np.eye(3)[labels])
    np.testing.assert_allclose(rows.gathered(), statistics, atol=1e-8)


def repeated_sweeps(rows, dataset, count):
    found = []
    for _ in range(count):
        rows.chain.move_to(*rows.point)
        rows.chain.sweep(dataset, 1)
        found.append(rows.gathered().ravel())
    return np.array(found)


@pytest.mark.parametrize("d", [2, 6, 13])
def test_counted_rows_with_gaps_are_completed_as_repeated_rows_are(d):
    rows = Multivariate(d, True, True, n=24)
    expanded = Segment(rows.x.repeat(rows.counts, 0), omit=True)
    counted = repeated_sweeps(rows, rows.dataset, 1500)
    repeated = repeated_sweeps(rows, Dataset(rows.chain.model, [expanded], False), 1500)
    mean = rows.expected()[0].ravel()
    assert abs(stats.ttest_1samp(counted, mean).statistic).max() < 5
    assert abs(stats.ttest_ind(abs(counted - mean), abs(repeated - mean)).statistic).max() < 5
