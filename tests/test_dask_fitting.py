"""Fits of Dask arrays: in this process, and on a local cluster."""

import os
import signal
import time

import numpy as np
import pytest

import mixwell as mw

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

SHORT = {"draws": 6, "warmup": 4, "thin": 1, "rng": 0}
short = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")

N = 9000
RNG = np.random.default_rng(0)
Z = (RNG.random(N) < 0.35).astype(int)
Y = RNG.normal(4.0 * Z, 1 + 0.5 * Z)
PAIRS = np.c_[Y, RNG.normal(Y / 2 - 4 * Z)]
SIZES = RNG.integers(5, 30, N)
HITS = RNG.binomial(SIZES, 0.2 + 0.5 * Z)
WORDS = np.array(["a", "b", "c"])[RNG.binomial(2, 0.2 + 0.6 * Z[:, None], (N, 4))]
WORDS[-1, 0] = "z"  # a level that one chunk alone has
COUNTS = RNG.integers(0, 4, N) * (np.arange(N) >= 3000)  # and a chunk that counts for nothing
LABELS = np.where(np.arange(N) % 50 == 0, 1 - Z, -1)


def lazy(array, rows=3000):
    return da.from_array(array, chunks=(rows, 1)[: array.ndim])


def gapped(array):
    return np.where(np.random.default_rng(1).random(array.shape) < 0.1, np.nan, array)


CASES = {
    "normal": lambda wrap: (wrap(Y), None, {}),
    "float32": lambda wrap: (wrap(Y.astype("f4")), None, {"prior": "flat"}),
    "full": lambda wrap: (wrap(PAIRS), None, {"shared_variance": True}),
    "gaps": lambda wrap: (wrap(gapped(PAIRS)), None, {"nan_policy": "omit"}),
    "diagonal": lambda wrap: (wrap(gapped(PAIRS)), "normal", {"nan_policy": "omit"}),
    "counts": lambda wrap: (wrap(Y), None, {"counts": wrap(COUNTS)}),
    "labels": lambda wrap: (wrap(Y), None, {"labels": LABELS}),
    "fixed": lambda wrap: (wrap(Y), None, {"fixed": {"mean": [None, 0]}}),
    "rounded": lambda wrap: (mw.Interval(wrap(np.floor(Y)), wrap(np.floor(Y)) + 1), None, {}),
    "censored": lambda wrap: (
        mw.Interval(wrap(np.minimum(Y, 5)), np.where(Y > 5, np.inf, Y)),
        None,
        {},
    ),
    "exponential": lambda wrap: (wrap(np.exp(Y)), "exponential", {}),
    "poisson": lambda wrap: (mw.Observed(wrap(HITS), exposure=SIZES), "poisson", {}),
    "binomial": lambda wrap: (mw.Observed(wrap(HITS), trials=wrap(SIZES)), "binomial", {}),
    "equal trials": lambda wrap: (mw.Observed(wrap(HITS), trials=30), "binomial", {}),
    "bernoulli": lambda wrap: (wrap(WORDS == "a"), "bernoulli", {}),
    "categorical": lambda wrap: (wrap(WORDS), "categorical", {}),
}


def assert_same_draws(fit, other):
    for name, draws in other.draws.items():
        np.testing.assert_array_equal(fit.draws[name], draws)


@pytest.mark.parametrize("case", CASES)
def test_em_finds_the_mode_that_it_finds_in_memory(case):
    results = []
    for wrap in (lazy, np.asarray):
        data, family, model = CASES[case](wrap)
        results.append(mw.em(data, 2, family, rng=0, **model))
    ours, theirs = results
    assert ours.converged
    assert (ours.log_likelihood, ours.bic) == pytest.approx((theirs.log_likelihood, theirs.bic))
    assert ours.mixture._schema == theirs.mixture._schema
    np.testing.assert_allclose(ours.mixture.weights, theirs.mixture.weights, rtol=1e-6)
    np.testing.assert_allclose(ours.mixture._parameters, theirs.mixture._parameters, 1e-5, 1e-7)


@short
@pytest.mark.parametrize("case", ["normal", "gaps", "counts", "censored", "poisson"])
def test_the_default_prior_is_the_one_in_memory(case):
    priors = []
    for wrap in (lambda array: lazy(array, 500), np.asarray):  # summaries merge in two rounds
        data, family, model = CASES[case](wrap)
        priors.append(mw.gibbs(data, 2, family, **SHORT, **model).prior)
    assert repr(priors[0]) == repr(priors[1])


@pytest.mark.parametrize("gap", [2.5, 8.0])
def test_the_posterior_is_the_one_in_memory(gap):
    # Equal chunks would expose a shared random stream; the narrow gap needs the marginal move.
    y = np.tile(np.random.default_rng(2).normal(gap * Z[:1500]), 3)
    with dask.config.set(scheduler="synchronous"):
        ours = mw.gibbs(lazy(y, 1500), 2, draws=500, rng=0)
    theirs = mw.gibbs(y, 2, draws=4000, rng=1)
    for name, draws in theirs.draws.items():
        spread = draws.std((0, 1))
        error = (ours.draws[name].mean((0, 1)) - draws.mean((0, 1))) / spread
        assert abs(error).max() < 4 / np.sqrt(800)
        np.testing.assert_allclose(ours.draws[name].std((0, 1)), spread, rtol=4 / np.sqrt(1600))
    with pytest.raises(ValueError, match="a Dask fit does not keep"):
        ours.posterior()


@short
def test_all_chains_share_each_round_trip():
    def trips(chains):
        calls = []

        def counting(graph, keys, **options):
            calls.append(keys)
            return dask.get(graph, keys, **options)

        with dask.config.set(scheduler=counting):
            mw.gibbs(lazy(Y), 2, chains=chains, **SHORT)
        return len(calls)

    assert trips(5) == trips(1)


@short
def test_empty_and_unknown_chunks():
    y = lazy(np.r_[Y[:3000], np.full(3000, np.nan), Y[3000:6000]])
    assert_same_draws(mw.gibbs(y[y == y], 2, **SHORT), mw.gibbs(lazy(Y[:6000]), 2, **SHORT))
    assert mw.gibbs(lazy(Y[:5], 1), 2, **SHORT).k == 2


@short
def test_calls_that_work_in_memory_compute_the_array():
    for case in ("binomial", "rounded"):
        weights = []
        for wrap in (lazy, np.asarray):
            data, family, _ = CASES[case](wrap)
            weights.append(mw.Sampler(data, 2, family, rng=0).mixture.weights)
        np.testing.assert_array_equal(*weights)
    rows = Y.reshape(9, -1)
    for fits in zip(
        *(mw.gibbs_batch(x, 2, **SHORT) for x in (lazy(rows, 4).rechunk({1: 500}), rows)),
        strict=True,
    ):
        assert_same_draws(*fits)


def test_a_chunk_that_is_moved_gives_the_same_totals():
    from mixwell._dask.chunks import Request, pass_over
    from mixwell._dask.fitting import read_target
    from mixwell._fitting.target import Point

    held = []

    def keeping(graph, keys, **options):
        results = dask.get(graph, keys, **options)
        held.extend(result for result in results if type(result).__name__ == "Chunk")
        return results

    with dask.config.set(scheduler=keeping):
        read_target(lazy(Y, N), 2, None, {})
    (chunk,) = held
    moved = distributed.protocol.deserialize(*distributed.protocol.serialize(chunk))
    assert moved.segments[0].ascending and dask.sizeof.sizeof(moved) >= Y.nbytes
    requests = [Request(Point(np.log([0.5, 0.5]), np.array([[[0.0, 1]], [[4, 1]]])), 0, 7)]
    np.testing.assert_array_equal(pass_over(0, requests, moved), pass_over(0, requests, chunk))


def spoilt(array, value):
    array = array.astype(float)
    array[[4321, 8000]] = value
    return lazy(array)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (spoilt(Y, np.nan), {}, r"data\[4321\] is NaN"),
        (spoilt(PAIRS, [0, np.inf]), {}, r"data\[4321, 1\] is inf"),
        (spoilt(HITS, 0.5), {"family": "poisson"}, r"data\[4321\] is 0.5"),
        (lazy(Y), {"counts": spoilt(COUNTS, -1)}, r"counts\[4321\] is -1"),
        (lazy(Y), {"counts": np.zeros(N)}, "counts must sum"),
        (lazy(Y), {"labels": spoilt(LABELS, 2)}, r"labels\[4321\] is 2"),
        (lazy(Y), {"labels": LABELS[1:]}, r"labels must have shape \(9000,\)"),
        (mw.Interval(spoilt(Y, 99), 50), {}, r"low\[4321\] is 99"),
        (mw.Observed(HITS, trials=spoilt(SIZES, -1)), {"family": "binomial"}, r"trials\[4321\]"),
        (lazy(HITS), {"family": "binomial"}, "need their trials"),
        (da.ones((2, 2, 2)), {}, r"shape \(n,\) or \(n, d\)"),
        (spoilt(Y, 1e200), {"prior": mw.NormalPrior(0, 1, 1, 1)}, "change its units"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        mw.gibbs(data, 2, **options)


def test_a_failed_pass_raises_its_own_error():
    calls = []

    def failing(graph, keys, **options):
        calls.append(keys)
        if len(calls) > 6:
            raise OSError("the cluster is gone")
        return dask.get(graph, keys, **options)

    for call in (mw.gibbs, mw.em):
        calls.clear()
        with dask.config.set(scheduler=failing), pytest.raises(OSError, match="cluster is gone"):
            call(lazy(Y), 2)
    impossible = mw.Mixture([1, 1], mw.Poisson([0, 0]))
    with pytest.raises(mw.UndefinedPosteriorError):
        mw.gibbs(lazy(HITS), 2, "poisson", init=impossible)


def test_ctrl_c(ctrl_c):
    start = time.monotonic()
    ctrl_c(0.3)
    with pytest.raises(KeyboardInterrupt):
        mw.gibbs(lazy(Y), 2, draws=10**6)
    assert time.monotonic() - start < 5


class TestCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def client(cls):
        options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
        with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
            yield client

    @staticmethod
    def data():
        rng = da.random.default_rng(0)
        shape = {"size": 400_000, "chunks": 100_000}
        return rng.normal(**shape) + 4 * (rng.random(**shape) < 0.3)

    @short
    def test_the_scheduler_changes_no_draw(self, client):
        with dask.config.set(scheduler="threads"):
            expected = mw.gibbs(self.data(), 2, **SHORT)
        fit = mw.gibbs(self.data(), 2, **SHORT)
        assert_same_draws(fit, expected)
        share = fit.posterior(self.data()[:1000]).mean(0).compute()
        np.testing.assert_allclose(share, [0.7, 0.3], atol=0.06)
        deadline = time.monotonic() + 5
        while client.who_has() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not client.who_has()  # the chunks have been released

    @short
    def test_batches(self, client):
        sets = Y.reshape(9, -1)
        expected = mw.gibbs_batch(sets, 2, **SHORT)
        for executor in (client, client.get_executor()):
            fits = mw.gibbs_batch(sets, 2, executor=executor, **SHORT)
            for pair in zip(fits, expected, strict=True):
                assert_same_draws(*pair)

    @short
    def test_killing_a_worker_changes_no_draw(self, client, monkeypatch):
        from mixwell._dask.fitting import _Remote

        expected, before = mw.gibbs(self.data(), 2, **SHORT), set(client.nthreads())
        round_trip, trips = _Remote._round_trip, []

        def killing(remote, requests):
            trips.append(requests)
            if len(trips) == 5:
                holders = client.who_has(list(remote._graph.values()))
                assert len(holders) == 4 and all(holders.values())
                nannies = {nanny.worker_address: nanny for nanny in client.cluster.workers.values()}
                os.kill(nannies[holders[remote._keys[0]][0]].pid, signal.SIGTERM)
            return round_trip(remote, requests)

        monkeypatch.setattr(_Remote, "_round_trip", killing)
        assert_same_draws(mw.gibbs(self.data(), 2, **SHORT), expected)
        assert before - set(client.nthreads())
