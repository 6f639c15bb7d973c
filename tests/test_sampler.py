"""Sampler's plumbing: state, pickles, new data, labels, and errors that change nothing."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw

PRIOR = mw.NormalPrior(mean_loc=0, mean_sd=10, variance_shape=2, variance_scale=1)
TRUTH = mw.Mixture([0.4, 0.6], mw.Normal([0, 12], sd=1))
X = TRUTH.sample(5000, rng=0)
COUNTS = np.round(np.abs(X))
GAPPY = np.where(np.arange(400).reshape(200, 2) % 7 == 0, np.nan, X[:400].reshape(200, 2))
CASES = {
    "short": (X[:100], None, {}),
    "sorted": (X, None, {}),
    "collapsed": (COUNTS, "poisson", {}),
    "binomial": (mw.Observed(COUNTS, trials=20), "binomial", {}),
    "categorical": (np.array(list("abc"))[COUNTS.astype(int) % 3], "categorical", {}),
    "censored": (mw.Interval(np.floor(X[:300]), np.ceil(X[:300])), None, {}),
    "missing": (GAPPY, None, {"nan_policy": "omit"}),
    "constrained": (X[:100], None, {"fixed": {"mean": [0, None]}, "shared_variance": True}),
    "labelled": (X[:100], None, {"labels": np.where(X[:100] > 12, 1, -1)}),
}


@pytest.fixture(params=CASES)
def make(request):
    """Samplers that have not yet sorted or collapsed their data."""
    data, family, model = CASES[request.param]
    init = mw.Sampler(data, 2, family, rng=0, **model).mixture
    return lambda: mw.Sampler(data, 2, family, init=init, rng=1, **model)


def stated(**model):
    return mw.Sampler(X[:50], 2, prior=PRIOR, init=TRUTH, rng=0, **model)


def test_resumes_bit_for_bit_at_every_sweep(make):
    whole, pickled, restored = make(), make(), make()
    whole.sweep(7)
    for _ in range(7):
        pickled = pickle.loads(pickle.dumps(pickled))
        pickled.sweep()
        state, restored = json.loads(json.dumps(restored.state)), make()
        restored.state = state
        restored.sweep()
    assert whole.state == pickled.state == restored.state != make().state


def test_labels_out_changes_no_draw(make):
    plain, recording = make(), make()
    labels = np.full(len(plain._observations.values), -1)
    for times in (1, 5, 1):
        plain.sweep(times)
        recording.sweep(times, labels_out=labels)
        assert set(labels) <= {0, 1}
    assert plain.state == recording.state


@pytest.mark.parametrize("data", [X[:100], X, np.round(X)], ids=["plain", "sorted", "collapsed"])
def test_labels_follow_the_callers_rows(data):
    labels = np.empty(2 * len(data), np.int64)[::2]
    for times in (1, 6):
        stated().sweep(times, data=data, labels_out=labels)
        assert_array_equal(labels, data > 6)


def test_new_data_is_copied_and_kept():
    replaced, fresh = stated(), mw.Sampler(X, 2, prior=PRIOR, init=TRUTH, rng=0)
    data = X.copy()
    replaced.sweep(data=data)
    data[:] = np.nan
    replaced.sweep(6)
    fresh.sweep(7)
    assert replaced.state == fresh.state


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize(
    "arguments",
    [
        {"data": [1.0, np.nan]},
        {"data": [1.0, np.inf]},
        {"data": [1.0, 1e200]},
        {"data": 1.0},
        {"data": np.ones((3, 2))},
        {"data": ["a"]},
        {"data": X[:7], "labels_out": np.empty(50, np.int64)},
        {"labels_out": np.empty(50)},
    ],
)
def test_a_refused_sweep_changes_nothing(times, arguments):
    sampler, untouched = stated(), stated()
    with pytest.raises((ValueError, TypeError), match="data|labels_out"):
        sampler.sweep(times, **arguments)
    sampler.sweep(2)
    untouched.sweep(2)
    assert sampler.state == untouched.state


@pytest.mark.parametrize("times", [1, 3])
def test_impossible_data_is_not_kept(times):
    init = mw.Mixture([1, 1], mw.Poisson([0, 0]))
    sampler = mw.Sampler([0, 0], 2, "poisson", prior=mw.GammaPrior(1, 1), init=init, rng=0)
    before = sampler.state
    with pytest.raises(mw.UndefinedPosteriorError):
        sampler.sweep(times, data=[0, 1, 2])
    assert sampler.state == before
    sampler.sweep(labels_out=np.empty(2, np.int64))


def test_new_data_needs_a_stated_prior():
    with pytest.raises(ValueError, match="fully stated prior"):
        mw.Sampler(X[:50], 2, rng=0).sweep(data=X[:50])


def test_setting_the_mixture_keeps_what_is_fixed():
    sampler = stated(fixed={"mean": [0, None]})
    sampler.mixture = mw.Mixture([1, 3], mw.Normal([5, 7], variance=[2, 3]))
    assert_allclose(sampler.mixture.weights, [0.25, 0.75])
    assert_array_equal(sampler.mixture.components.mean, [0, 7])


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"family": "poisson"},
        {"log_weights": [0.0]},
        {"log_weights": [0.0, 0.0]},
        {"log_weights": [np.nan, 0.0]},
        {"parameters": [[[0, -1]], [[0, 1]]]},
        {"parameters": [[[-np.inf, 1]], [[0, 1]]]},
        {"prior": [[[0, 1, -2, 1, 0]]] * 2},
        {"generator": [1, 2, 3, -1]},
    ],
)
def test_a_refused_state_changes_nothing(change):
    sampler = stated()
    before = sampler.state
    with pytest.raises(ValueError, match="state"):
        sampler.state = before | change
    assert sampler.state == before


def test_a_stored_pickle_of_format_1_resumes():
    """It holds Sampler([0.1, 0.3, 4.9, 5.2], 2, prior=PRIOR, init=TRUTH, rng=0)."""
    stored = pickle.loads((Path(__file__).parent / "stored/sampler_1.pickle").read_bytes())
    fresh = mw.Sampler([0.1, 0.3, 4.9, 5.2], 2, prior=PRIOR, init=TRUTH, rng=0)
    stored.sweep(3)
    fresh.sweep(3)
    assert stored.state["generator"] == fresh.state["generator"]
    assert_allclose(stored.state["parameters"], fresh.state["parameters"], rtol=1e-12)


def test_with_no_new_rows_a_sweep_draws_from_the_prior():
    sampler, means = mw.Sampler(X[:50], 2, prior=PRIOR, rng=0), []
    for _ in range(1000):
        sampler.sweep(data=[], labels_out=np.empty(0, np.int64))
        means.append(sampler.mixture.components.mean)
    assert_allclose([np.mean(means), np.std(means)], [0, 10], atol=0.8)


def test_new_data_may_be_a_column():
    flat, column = (mw.Sampler(X[:50], 2, prior=PRIOR, rng=0) for _ in range(2))
    flat.sweep(data=X[50:80])
    column.sweep(data=X[50:80, None])
    assert flat.state == column.state


@pytest.mark.parametrize("family", ["multivariate_normal", "normal", "categorical"])
def test_init_is_matched_to_a_frame_by_name(family):
    values = np.random.default_rng(0).integers(0, [2, 3, 5], (200, 3))
    frame = pytest.importorskip("pandas").DataFrame(values, columns=list("abc"))
    init = mw.em(frame, 2, family, rng=0).mixture
    start = mw.Sampler(frame[list("cab")], 2, family, init=init).mixture
    assert_allclose(start.logpdf(frame), init.logpdf(frame), rtol=1e-9)
    with pytest.raises(ValueError, match="init must have the columns"):
        mw.Sampler(frame.rename(columns={"a": "z"}), 2, family, init=init)
