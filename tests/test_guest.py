"""Living in someone else's process: forks, threads, Ctrl-C, floating-point mode and imports."""

import multiprocessing
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mixwell as mw

pytestmark = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
TRUTH = mw.Mixture([0.4, 0.6], mw.Normal([0, 3], sd=1))
X = TRUTH.sample(50_000, rng=0)


def threaded_job(seed):
    fit = mw.gibbs(X[:300], 2, draws=20, warmup=20, thin=1, rng=seed, workers=2)
    labels = TRUTH.sample_labels(np.tile(X, 8), rng=seed, workers=2)
    return fit.draws["mean"].tobytes(), labels.sum()


def python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, ""), done.stderr


@pytest.mark.filterwarnings("ignore:.*fork")  # other tests' libraries leave threads behind
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_children_of_a_process_that_has_used_threads(method):
    expected = threaded_job(0)
    sampler = mw.Sampler(X, 2, init=TRUTH, rng=0, workers=2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        options = {"draws": 20, "warmup": 20, "thin": 1, "rng": 0, "workers": 2}
        fit = pool.apply_async(mw.gibbs, (X[:300], 2), options).get(120)
        state = pool.apply_async(getattr, (sampler, "state")).get(120)
    assert fit.draws["mean"].tobytes() == expected[0]
    assert state == sampler.state


def test_jobs_in_many_threads():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(threaded_job, range(6))) == list(map(threaded_job, range(6)))


def test_a_shared_sampler_refuses_rather_than_corrupts():
    shared, alone = (mw.Sampler(X[:3000], 2, init=TRUTH, rng=0) for _ in range(2))

    def attempt(_):
        try:
            shared.sweep(50)
        except RuntimeError as error:
            assert "in use by another thread" in str(error)
            return 0
        return 50

    with ThreadPoolExecutor(4) as pool:
        alone.sweep(sum(pool.map(attempt, range(200))))
    assert shared.state == alone.state


def long_scoring():
    mixture = mw.Mixture(np.ones(2000), mw.Normal(np.arange(2000.0), sd=1))
    mixture.logpdf(np.broadcast_to(0.5, 10**7), workers=2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX timer")
@pytest.mark.parametrize(
    "job",
    [
        lambda: mw.gibbs(X, 2, thin=10**7, warmup=10**9, init=TRUTH, workers=1, progress=False),
        lambda: mw.gibbs(X, 2, thin=10**7, warmup=10, init=TRUTH, workers=2, progress=False),
        lambda: mw.em(np.random.default_rng(0).normal(size=(100_000, 8)), 60, rng=0),
        lambda: mw.Sampler(X[:10], 2, init=TRUTH).sweep(10**12),
        long_scoring,
    ],
    ids=["gibbs", "gibbs in threads", "em", "sweep", "scoring"],
)
def test_ctrl_c_stops_within_a_second(job):
    threads, delay = threading.active_count(), 0.5
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay)
            job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.perf_counter() - start < delay + 1
    assert threading.active_count() <= threads


def test_import_is_light_and_use_changes_no_global_state():
    python("""if True:
        import sys, warnings, numpy as np
        tiny = 5e-324
        def state():
            arithmetic = tiny * 3, 1 + 3 * tiny, 1 - 3 * tiny, (tiny * 4 / 2).hex()
            return arithmetic, np.geterr(), np.random.get_state()[1].tobytes()
        before = state()
        import mixwell as mw
        heavy = "arviz dask matplotlib numba pandas scipy sklearn tqdm mixwell._fitting".split()
        assert not sys.modules.keys() & heavy
        assert all(getattr(mw, name) for name in dir(mw)) and set(mw.__all__) < set(dir(mw))
        assert not (loaded := sys.modules.keys() & heavy[:-1]), loaded
        mw.gibbs([0.1, 0.2, 0.5, 7.0, 7.1, 7.4], 1, rng=0, progress=False).posterior()
        assert state() == before
    """)


def test_first_use_from_many_threads():
    python("""if True:
        import sys, mixwell as mw
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(len(mw.__all__)) as pool:
            assert all(pool.map(lambda name: getattr(mw, name), mw.__all__))
    """)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_the_gil_stays_off():
    python("""if True:
        import sys, mixwell.cython_api
        from mixwell import *
        assert not sys._is_gil_enabled()
    """)
