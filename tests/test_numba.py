"""The compiled interface, through mixwell.numba, gives the results and draws of Python's."""

import numpy as np
import pytest
from numba import TypingError, njit
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw
import mixwell.numba as mwn
from mixwell._arrays import plain_log_weights
from mixwell.cython_api import generator_state, numpy_generator

PRIOR = mw.NormalPrior(mean_loc=0, mean_sd=10, variance_shape=2, variance_scale=1)
SIZES = [1, 2, 3, 4, 7, 64, 65]
X = mw.Mixture([0.4, 0.6], mw.Normal([0, 3], sd=1)).sample(200, rng=0)


def awkward_rows(k):
    rng = np.random.default_rng(k)
    rows = rng.normal(size=(300, k)) * rng.choice([1, 30, 1000], (300, 1))
    special = rng.choice([-np.inf, -np.inf, np.inf, np.nan, 0, 0, 1e300, -1e300], (150, k))
    rows[:150] = np.where(rng.random((150, k)) < 1.5 / k, special, rows[:150])
    return rows


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", SIZES)
def test_rows_one_by_one_and_together(k, weighted):
    rows, logpdf = awkward_rows(k), np.empty(1)
    weights = np.arange(k) + (k == 1) if weighted else None  # the first is 0
    log_weights = plain_log_weights(weights.astype(float), k) if weighted else None  # as Python's
    shares, densities = mw.posterior(rows, weights=weights, undefined="nan", return_logpdf=True)
    defined, rng = ~np.isnan(shares[:, 0]), mwn.generator(k)
    for row, expected, density in zip(rows, shares, densities, strict=True):
        if np.isnan(expected[0]):
            with pytest.raises(mw.UndefinedPosteriorError):
                mwn.posterior(row, log_weights, None, logpdf)
            with pytest.raises(mw.UndefinedPosteriorError):
                mwn.sample_labels(rng, row, log_weights)
            continue
        assert_allclose(mwn.posterior(row, log_weights, None, logpdf), expected, rtol=1e-14)
        assert_allclose(logpdf, density, rtol=1e-14, atol=1e-14)  # a log's error is absolute
        label = mw.sample_labels(row, weights=weights, rng=numpy_generator(rng))
        assert mwn.sample_labels(rng, row, log_weights) == label
    assert_allclose([mwn.logsumexp(row) for row in rows], mw.logsumexp(rows, 1), rtol=1e-14)
    assert_array_equal(mwn.logsumexp(rows), mw.logsumexp(rows, 1))
    rows = rows[defined]
    labels = mw.sample_labels(rows, weights=weights, rng=numpy_generator(rng))
    assert_array_equal(mwn.sample_labels(rng, rows, log_weights), labels)
    mwn.posterior(rows, log_weights, rows)
    assert_allclose(rows, shares[defined], rtol=1e-14)


@pytest.mark.parametrize("k", SIZES)
def test_normal_values(k):
    parameters = np.arange(1.0, k + 1), np.linspace(-2, 5, k), np.linspace(1, 2, k)
    mixture = mw.Mixture(parameters[0], mw.Normal(parameters[1], variance=parameters[2]))
    prepared, rng = mwn.normal_mixture(*parameters), mwn.generator(1, 2)
    assert_array_equal(rng, generator_state(1, 2))
    x, twin, logpdf = np.append(X, [1e3, -1e9, 1e200]), numpy_generator(rng), np.empty(203)
    assert_allclose(mwn.normal_posterior(prepared, x, None, logpdf), mixture.posterior(x), 1e-12)
    assert_allclose(logpdf, mixture.logpdf(x), 1e-14)
    assert_allclose([mwn.normal_posterior(prepared, v) for v in x], mixture.posterior(x), 1e-12)
    for values in [x, *x]:
        drawn = mwn.normal_sample_labels(rng, prepared, values)
        assert_array_equal(drawn, mixture.sample_labels(values, rng=twin))
    with pytest.raises(ValueError, match="finite"):
        mwn.normal_posterior(prepared, np.nan)


def test_any_real_input_is_read_and_bad_arguments_are_refused():
    rows, out = np.arange(12).reshape(3, 4).T, np.zeros((3, 3))
    assert_array_equal(mwn.posterior(rows), mw.posterior(rows))
    with pytest.raises(ValueError, match="out must have"):
        mwn.posterior(np.zeros((4, 3)), None, out)
    with pytest.raises(TypingError, match="C-contiguous array of float64"):
        mwn.posterior(out, None, out.astype(np.float32))
    with pytest.raises(ValueError, match="log_weights"):
        mwn.posterior(out, np.zeros(2), out)
    with pytest.raises(ValueError, match="four uint64"):
        mwn.sample_labels(np.zeros(3, np.uint64), out, None)
    with pytest.raises(ValueError, match="from normal_mixture"):
        mwn.normal_posterior(np.full(11, 2.0), 0.0)
    with pytest.raises(ValueError, match="variances positive"):
        mwn.normal_mixture(np.ones(2), np.ones(2), np.zeros(2))
    assert not out.any()


@pytest.mark.parametrize(
    ("family", "prior", "data", "trials"),
    [
        ("normal", PRIOR, X, None),
        ("normal", PRIOR, X.reshape(-1, 2), None),
        ("poisson", mw.GammaPrior(1, 1), np.round(np.abs(X)), None),
        ("binomial", mw.BetaPrior(1, 1), np.round(np.abs(X)), 9),
    ],
)
def test_sweeps_match_python(family, prior, data, trials):
    first = mw.Observed(data, trials=trials)
    ours, theirs = (mw.Sampler(first, 2, family, prior=prior, rng=0) for _ in range(2))
    for n in (100, 1, 37):
        labels, expected = np.empty((2, n), np.int64)
        mwn.sweep(ours, data[:n], labels)
        theirs.sweep(data=data[:n], labels_out=expected)
        assert_array_equal(labels, expected)
    with pytest.raises(ValueError, match="domain"):
        mwn.sweep(ours, data * np.nan, np.empty(len(data), np.int64))
    assert ours.state | {"sweeps_on_data": 1} == theirs.state


@pytest.mark.parametrize(
    "model", [{}, {"shared_variance": True}, {"fixed": {"mean": [0, None], "weights": [0.1, 0.9]}}]
)
def test_setting_parameters_matches_python(model):
    ours, theirs = (mw.Sampler(X, 2, prior=PRIOR, rng=0, **model) for _ in range(2))
    weights, mean, variance = np.array([[1.0, 3], [5, 6], [7, 8]])
    mwn.set_normal(ours, weights, mean, variance)
    theirs.mixture = mw.Mixture(weights, mw.Normal(mean, variance=variance))
    now = theirs.mixture
    expected = now.weights, now.components.mean, now.components.variance
    assert_allclose(mwn.get_normal(ours), expected, rtol=1e-14)


def test_borrowing_respects_the_lock_and_the_prior():
    @njit(nogil=True)
    def step(sampler, x):
        mwn.sweep(sampler, x)

    sampler = mw.Sampler(X, 2, prior=PRIOR, rng=0)
    with sampler._guard, pytest.raises(RuntimeError, match="another thread"):
        step(sampler, X)
    with pytest.raises(ValueError, match="fully stated prior"):
        step(mw.Sampler(X, 2, rng=0), X)
    with pytest.raises(ValueError, match="no counts or labels"):
        step(mw.Sampler(X, 2, prior=PRIOR, counts=np.ones(200)), X)
