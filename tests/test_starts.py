"""The search finds a mode as high as the one beside the truth."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import mixwell as mw
from mixwell import Mixture, MultivariateNormal, Normal

EYE = np.eye(2)
HARD = {
    "far": lambda rng: (2000, [0.6, 0.395, 0.005], Normal([0, 4, 40], sd=1)),
    "far, long": lambda rng: (50_000, [0.6, 0.395, 0.005], Normal([0, 4, 15], sd=1)),
    "narrow": lambda rng: (2000, [0.97, 0.03], Normal([0, rng.normal()], sd=[1, 0.01])),
    "narrow, long": lambda rng: (50_000, [0.99, 0.01], Normal([0, rng.normal()], sd=[1, 0.01])),
    "nested": lambda rng: (600, [1] * 3, Normal(0, sd=[1, 30, 1000])),
    "decades": lambda rng: (600, [1] * 6, Normal(np.logspace(1, 6, 6), sd=np.logspace(0, 5, 6))),
    "pairs": lambda rng: (600, [1] * 6, Normal([0, 6, 5000, 5006, 1e5, 1e5 + 6], sd=1)),
    "far in a plane": lambda rng: (
        10_000,
        [0.6, 0.395, 0.005],
        MultivariateNormal([[0, 0], [5, 0], [0, 20]], EYE),
    ),
    "narrow in a plane": lambda rng: (
        1000,
        [0.95, 0.05],
        MultivariateNormal([[0, 0], rng.normal(size=2)], [EYE, 0.003 * EYE]),
    ),
    "one column of 30": lambda rng: (
        500,
        [1] * 3,
        Normal(np.outer([0, 7, 14], np.eye(30)[9]), sd=1),
    ),
    "classes": lambda rng: (1000, [1] * 5, mw.Bernoulli(rng.beta(0.7, 0.7, (5, 15)))),
    "counts": lambda rng: (2000, [50, 30, 15, 4.5, 0.5], mw.Poisson([0.1, 5, 30, 200, 1e4])),
    "waits": lambda rng: (2000, [50, 30, 19, 1], mw.Exponential([1, 1e2, 1e4, 1e-3])),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_modes_are_found(case):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        n, weights, components = HARD[case](rng)
        truth = Mixture(weights, components)
        y = truth.sample(n, rng=rng)
        start = mw.Sampler(y, truth.k, components.family, rng=seed).mixture
        assert start.logpdf(y).sum() > truth.logpdf(y).sum() - 3


def blobs(k, d, n, spread, seed):
    rng = np.random.default_rng(seed)
    means = 12.0 * rng.permutation(k)[:, None] if d == 1 else rng.normal(0, spread, (k, d))
    z = rng.integers(k, size=n)
    return means[z] + rng.normal(size=(n, d)), z, means


@pytest.mark.parametrize(
    ("k", "d", "n", "spread", "family"),
    [
        (50, 1, 3000, None, "normal"),
        (50, 5, 3000, 15, "multivariate_normal"),
        (3, 48, 600, 1.2, "multivariate_normal"),
        (6, 256, 300, 1, "normal"),
    ],
)
def test_many_clusters_or_columns(k, d, n, spread, family):
    y, z, _ = blobs(k, d, n, spread, 0)
    sampler = mw.Sampler(y, k, family, rng=0)
    sampler.sweep(5)
    for mixture in (sampler.mixture, mw.em(y, k, family, rng=0).mixture):
        assert adjusted_rand_score(z, mixture.predict(y)) > 0.995


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("by", ["labels", "fixed", "prior"])
def test_components_that_are_told_apart_keep_their_numbers(by, d):
    for seed in range(3):
        y, z, means = blobs(7, d, 700, 15, seed)
        labels = np.full(700, -1)
        labels[np.unique(z, return_index=True)[1]] = np.arange(7)
        value = {
            "labels": labels,
            "fixed": {"mean": [*means[:-1], None]},
            "prior": mw.NormalPrior(means + 1, 2),
        }[by]
        start = mw.Sampler(y, 7, "normal", rng=seed, **{by: value}).mixture
        np.testing.assert_allclose(start.components.mean, means, atol=0.5)
