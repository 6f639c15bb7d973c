"""Scoring a Dask array gives a lazy array, equal to the result in memory."""

import subprocess
import sys

import numpy as np
import pytest

import mixwell as mw

da = pytest.importorskip("dask.array")

RNG = np.random.default_rng(0)
X = RNG.normal(1, 2, 50)
LOGS = RNG.normal(size=(12, 3, 5))
NORMAL = mw.Mixture([0.3, 0.7], mw.Normal([0, 3], sd=[1, 2]))
PLANE = mw.Mixture([0.3, 0.7], mw.MultivariateNormal([[0, 0], [1, 2]], [[1, 0.5], [0.5, 1]]))


def lazy(array, chunks=7):
    return da.from_array(np.asarray(array), chunks=chunks)


def check(result, expected, rtol=1e-13):
    if isinstance(expected, tuple):
        for pair in zip(result, expected, strict=True):
            check(*pair, rtol)
        return
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result.compute(), expected, rtol, strict=True)


@pytest.fixture(scope="module")
def fit():
    return mw.gibbs(np.r_[X, X + 20], 2, draws=500, chains=2, rng=0)


@pytest.mark.parametrize("x", [X, X.astype("f4"), X.reshape(5, 10), X[:0], np.array(1.5)])
@pytest.mark.parametrize(
    "method", ["posterior", "log_posterior", "predict", "logpdf", "pdf", "cdf", "ccdf", "impute"]
)
def test_mixture(method, x):
    call = getattr(NORMAL, method)
    check(call(lazy(x, 3)), np.asarray(call(x)), 1e-6 if x.dtype == "f4" else 1e-13)


def test_options_and_columns():
    check(NORMAL.posterior(lazy(X), return_logpdf=True), NORMAL.posterior(X, return_logpdf=True))
    q = np.linspace(0.1, 0.9, 9)
    check(NORMAL.icdf(lazy(q)), NORMAL.icdf(q))
    rows = np.where(X > 4, np.nan, X).reshape(25, 2)
    split = lazy(rows, (4, 1))
    check(PLANE.posterior(split, nan_policy="omit"), PLANE.posterior(rows, nan_policy="omit"))
    check(PLANE.impute(split), PLANE.impute(rows))
    words = np.array(["b", "a", "a", "b", "a"])
    coded = mw.Mixture([1, 1], mw.Categorical([[0.9, 0.1], [0.2, 0.8]], levels=["a", "b"]))
    check(coded.predict(lazy(words, 2)), coded.predict(words))
    np.testing.assert_array_equal(NORMAL.update(lazy(1.0)).weights, NORMAL.update(1.0).weights)


def test_expectations():
    means = RNG.normal(size=(50, 2))
    for values in ([1, 3], means, [np.sin, np.square]):
        check(NORMAL.expect(values, lazy(X)), NORMAL.expect(values, X))
    check(NORMAL.expect(lazy(means, (9, 1)), lazy(X)), NORMAL.expect(means, X))


def test_events_and_sizes():
    def forms(wrap):
        counts, sizes = np.arange(50) % 9, np.arange(50) + 9
        poisson = mw.Mixture([1, 1], mw.Poisson([0.1, 0.5]))
        interval = mw.Interval(wrap(X), X + 1)
        yield NORMAL.posterior(interval)
        yield NORMAL.probability(mw.Interval(high=wrap(X)) | mw.Interval(5, 6))
        yield poisson.posterior(mw.Observed(wrap(counts), exposure=sizes))
        yield poisson.posterior(mw.Observed(counts, exposure=wrap(sizes)))
        yield poisson.logpdf(mw.Observed(mw.OneOf([1, 4]), exposure=wrap(sizes)))
        yield poisson.logpdf(mw.Observed(mw.Interval(wrap(counts), closed="right"), exposure=2))

    check(tuple(forms(lazy)), tuple(forms(np.asarray)))


def test_fit(fit):
    for call in (fit.posterior, fit.predict, fit.logpdf, lambda x: fit.expect([1, 2], x)):
        check(call(lazy(X + 10)), call(X + 10))
    labels = fit.sample_labels(lazy([1.0, 21.0, 1.0], 2), rng=0)
    check(labels, np.broadcast_to([0, 1, 0], (2, 500, 3)))


def test_nothing_is_computed_early():
    def explode(block):
        raise AssertionError("computed")

    x = lazy(X).map_blocks(explode, meta=X[:0])
    NORMAL.posterior(mw.Interval(x, x + 1))
    mw.Mixture([1], mw.Poisson(1)).logpdf(mw.Observed(x, exposure=x))
    mw.posterior(x[:, None], weights=x[:, None])
    mw.logsumexp(x, b=x)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: NORMAL.sample_labels(da.ones(4000, chunks=1000), rng=rng),
        lambda rng: mw.sample_labels(
            da.zeros((4000, 2), chunks=1000), weights=NORMAL.posterior(1.0), rng=rng
        ),
    ],
)
def test_labels_are_seeded_and_differ_between_chunks(draw):
    labels, p = draw(0).compute(), NORMAL.posterior(1.0)[1]
    np.testing.assert_array_equal(draw(0).compute(), labels)
    assert (draw(1).compute() != labels).any()
    assert abs(labels.mean() - p) < 4 * np.sqrt(p * (1 - p) / 4000)
    assert abs(np.corrcoef(labels.reshape(4, -1)) - np.eye(4)).max() < 4.5 / np.sqrt(1000)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("function", [mw.posterior, mw.log_posterior])
def test_arrays(function, axis):
    shared = np.arange(LOGS.shape[axis]) + 1.0
    for weights in (None, shared, np.exp(LOGS[:1]), lazy(np.exp(LOGS), 4)):
        options = {"weights": weights, "axis": axis, "return_logpdf": True}
        check(function(lazy(LOGS, 2), **options), function(LOGS, **options), 1e-12)
    check(function(lazy(LOGS[0, 0], 2)), function(LOGS[0, 0]))


@pytest.mark.parametrize("axis", [None, 0, (0, 2), -1])
@pytest.mark.parametrize("b", [None, 2.0, np.cos(np.arange(5))])
@pytest.mark.parametrize("keepdims_and_sign", [False, True])
def test_logsumexp(axis, b, keepdims_and_sign):
    a = LOGS.copy()
    a[:4, :, :3] = -np.inf
    options = (axis, b, keepdims_and_sign, keepdims_and_sign)
    check(mw.logsumexp(lazy(a, 3), *options), mw.logsumexp(a, *options), 1e-11)


def test_logsumexp_keeps_precision_and_special_values():
    for a in ([0, -45, -50], [np.inf, 1, 2], [np.nan, np.inf, 0], [-np.inf] * 3):
        check(mw.logsumexp(lazy(a, 1)), mw.logsumexp(a))
    single = X.astype("f4")
    check(mw.logsumexp(lazy(single), b=2), mw.logsumexp(single, b=2), 1e-6)


def test_bad_values_are_named_by_their_global_position():
    x = X.copy()
    x[37] = np.nan
    with pytest.raises(ValueError, match=r"x\[37\] is NaN"):
        NORMAL.posterior(lazy(x)).compute()
    with pytest.raises(ValueError, match=r"x\[18, 1\] is NaN"):
        PLANE.posterior(lazy(x.reshape(25, 2))).compute()
    with pytest.raises(mw.UndefinedPosteriorError, match=r"row 18, log_density\[3, 3\]"):
        mw.posterior(lazy(x.reshape(5, 5, 2), 2)).compute()
    with pytest.raises(ValueError, match=r"low\[37\] is 99"):
        NORMAL.posterior(mw.Interval(lazy(np.nan_to_num(x, nan=99)), 50)).compute()


def test_bad_arguments_are_refused_at_once():
    x = lazy(X)
    with pytest.raises(ValueError, match="out must be None"):
        NORMAL.posterior(x, out=np.empty((50, 2)))
    with pytest.raises(ValueError, match="nan_policy must be"):
        NORMAL.posterior(x, nan_policy="drop")
    with pytest.raises(ValueError, match=r"2 columns .* \(10, 5\)"):
        PLANE.posterior(lazy(X.reshape(10, 5)))
    with pytest.raises(ValueError, match="low and high must broadcast"):
        mw.Interval(x, [1, 2])
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        NORMAL.posterior(x[x > 0])
    with pytest.raises(ValueError, match=r"weights must have shape \(5,\)"):
        mw.posterior(lazy(LOGS), weights=[1, 2])


def test_dask_is_not_imported_for_other_input():
    code = (
        "import sys, mixwell as mw; mw.em([1, 2, 8, 9], 2).mixture.cdf([1]); mw.posterior([1]);"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
