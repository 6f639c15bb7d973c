"""Peers must do the work that they are timed on."""

import numpy as np
from numpy.testing import assert_allclose

import mixwell as mw

from . import nuts, peers
from .cases import FAMILIES, FULL, Case, each, vary


@each(*(Case(family, n=200, d=d) for family in FAMILIES for d in (1, 3)), Case(FULL, n=200, d=3))
def test_posteriors_agree(case):
    expected, others = case.mixture.posterior(case.x), peers.posteriors(case)
    if others.pop("mclust", None):
        check = "stopifnot(max(abs(estepMODEL(x, model)$z - expected)) < 1e-10)"
        peers.mclust(case, check, expected=expected)()
    for name, call in others.items():
        assert_allclose(call(), expected, atol=1e-10, err_msg=name)


@each(*vary(Case(n=10**4, k=2), apart=[1, 6]))
def test_sweeps_keep_their_separation(case):
    sampler = case.sampler()
    sampler.sweep(2000)
    assert_allclose(sampler.mixture.components.mean, [0, case.apart], atol=1e-3)
    assert_allclose(sampler.mixture.components.variance, 1, atol=1e-3)
    assert_allclose(sampler.mixture.weights, 0.5, atol=1e-3)


def test_numba_sweeps_find_the_mode():
    x, loc = Case(k=2, apart=6).mixture.sample(2000, rng=0), np.zeros(2)
    weights, mean, variance = np.array([0.3, 0.7]), np.array([1.0, 4.0]), np.full(2, 2.0)
    peers._numba_sweeps(
        x, 200, peers.generator(), weights, mean, variance, loc, 10.0, 1.0, 1.0, 1.0
    )
    assert_allclose([weights, mean, variance], [[0.5, 0.5], [0, 6], [1, 1]], atol=0.2)


def test_nuts_samples_the_same_posterior():
    x = Case(k=2).mixture.sample(1000, rng=0)
    theirs, ours = nuts.sample(x, [0, 3])[0][0, :, 1:3], mw.gibbs(x, 2, rng=0).draws["mean"]
    assert_allclose(theirs.mean(0), ours.mean((0, 1)), atol=0.3 * ours.std((0, 1)).max())
    assert_allclose(theirs.std(0), ours.std((0, 1)), rtol=0.25)
