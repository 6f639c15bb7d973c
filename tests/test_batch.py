"""Many data sets at once."""

import gc
import multiprocessing
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mixwell as mw

SHORT = {"draws": 20, "warmup": 10, "thin": 1, "chains": 2}
short = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")


def two_groups(n, gap=8.0, seed=0):
    return np.random.default_rng(seed).normal(size=n) + gap * (np.arange(n) % 2)


RAGGED = [two_groups(40 + 7 * i, 6 + i, i) for i in range(7)]
MATRIX = np.array([two_groups(60, 6 + i, i) for i in range(5)])


def first_draws(fit):
    return next(draws for name, draws in fit.draws.items() if name != "weights")


def batch(datasets, family=None, **options):
    options = {"reduce": first_draws, "rng": 3, **SHORT} | options
    return mw.gibbs_batch(datasets, 2, family, **options)


def assert_same(results, expected):
    np.testing.assert_array_equal(np.array(results), np.array(expected), strict=True)


def test_each_fit_finds_its_own_set():
    fits = mw.gibbs_batch(RAGGED, 2, rng=0)
    for fit, y in zip(fits, RAGGED, strict=True):
        assert fit.converged
        assert fit.posterior().shape == (len(y), 2)
        means = fit.draws["mean"].mean((0, 1))
        np.testing.assert_allclose(means, [y[::2].mean(), y[1::2].mean()], atol=0.05)


@short
def test_threads_and_executors_change_no_bit():
    expected = batch(RAGGED, workers=1)
    for workers in (2, 3, 32):
        assert_same(batch(RAGGED, workers=workers), expected)
    with ThreadPoolExecutor(3) as pool:
        assert_same(batch(RAGGED, executor=pool), expected)
        assert_same(batch(iter(RAGGED), executor=pool), expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(list(map(first_draws, batch(RAGGED, executor=pool, reduce=None))), expected)


@short
def test_a_result_depends_on_its_set_the_seed_and_its_position():
    a, b, c = RAGGED[:3]
    assert_same(batch([a, b])[1], batch([c, b, a])[1])
    first, second = batch([a, a])
    assert (first != second).all()
    generator = np.random.default_rng(0)
    assert (batch([a], rng=generator)[0] != batch([a], rng=generator)[0]).all()


@short
@pytest.mark.parametrize(
    "hold",
    [
        np.asfortranarray,
        lambda rows: rows.view(np.matrix),
        np.ma.masked_invalid,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pd.Series(list(rows)),
        lambda rows: (row for row in rows),
        lambda rows: mw.Observed(rows),
    ],
)
def test_containers(hold):
    assert_same(batch(hold(MATRIX)), batch(list(MATRIX)))


@short
def test_a_dict_gives_a_dict():
    results = batch({"b": RAGGED[0], "a": RAGGED[1]})
    assert list(results) == ["b", "a"]
    assert_same(list(results.values()), batch(RAGGED[:2]))
    long = pd.DataFrame({"gene": ["a"] * 40 + ["b"] * 47, "y": np.concatenate(RAGGED[:2])})
    grouped = batch(long.groupby("gene")["y"])
    assert_same([grouped["a"], grouped["b"]], batch(RAGGED[:2]))
    assert batch([]) == [] and batch({}) == {}


@short
def test_sets_of_several_columns():
    cube = np.stack([MATRIX, MATRIX[::-1]], axis=2)
    assert np.shape(batch(cube)) == (5, 2, 20, 2, 2)
    frames = [pd.DataFrame(rows, columns=["u", "v"]) for rows in cube]
    assert batch(frames, reduce=lambda fit: fit.columns) == [["u", "v"]] * 5


def test_padding_is_missing_data():
    padded = np.full((2, 1500), np.nan)
    padded[0, :40], padded[1, :47] = RAGGED[:2]
    with pytest.raises(ValueError, match=r"datasets\[0\]: .* data\[40\] is NaN.*nan_policy='omit'"):
        mw.gibbs_batch(padded, 2)
    fits = mw.gibbs_batch(padded, 2, nan_policy="omit", rng=0)
    for fit, plain in zip(fits, mw.gibbs_batch(RAGGED[:2], 2, rng=0), strict=True):
        assert fit.posterior().shape == (1500, 2)
        np.testing.assert_allclose(first_draws(fit), first_draws(plain), rtol=1e-9)


@short
def test_trials_and_intervals_are_cut_by_row():
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 40, (3, 50))
    hits = rng.binomial(trials, [0.2, 0.8] * 25)
    each = [mw.Observed(y, trials=n) for y, n in zip(hits, trials, strict=True)]
    assert_same(batch(mw.Observed(hits, trials=trials), "binomial"), batch(each, "binomial"))
    for shared in (40, np.full(50, 40), np.full((3, 1), 40)):
        assert_same(
            batch(mw.Observed(hits, trials=shared), "binomial"),
            batch([mw.Observed(y, trials=40) for y in hits], "binomial"),
        )
    low = np.floor(MATRIX)
    assert_same(batch(mw.Interval(low, low + 1)), batch([mw.Interval(a, a + 1) for a in low]))


@short
def test_counts_and_labels_are_shared_or_each_sets_own():
    counts, labels = np.arange(60) % 3, np.r_[1, 0, [-1] * 58]
    assert_same(batch(MATRIX, counts=counts), batch(MATRIX, counts=np.tile(counts, (5, 1))))
    assert_same(batch(MATRIX, labels=list(labels)), batch(MATRIX, labels=[labels] * 5))
    known = np.where(np.arange(40) < 10, 1 - np.arange(40) % 2, -1)
    flipped, plain = batch(RAGGED[:2], labels=[known, None])
    assert (np.diff(flipped) < 0).all() and (np.diff(plain) > 0).all()
    named = batch({"a": RAGGED[0], "b": RAGGED[1]}, labels={"a": known})
    assert_same(list(named.values()), [flipped, plain])
    with pytest.raises(ValueError, match="counts must .* each of the 5, but holds 2"):
        batch(MATRIX, counts=[counts] * 2)


@short
@pytest.mark.parametrize("pooled", [False, True])
def test_bad_sets(pooled):
    sets = [RAGGED[0], [1.0, np.inf], RAGGED[2], ["a", "b"], [], None, RAGGED[6]]
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool} if pooled else {"workers": 4}
        results = batch(sets, errors="return", **options)
        with pytest.raises(ValueError, match=r"^datasets\[1\]: .*data\[1\] is inf"):
            batch(sets, **options)
    assert_same([results[i] for i in (0, 2, 6)], [batch(RAGGED)[i] for i in (0, 2, 6)])
    assert [type(results[i]) for i in (1, 3, 4, 5)] == [ValueError, TypeError, *[ValueError] * 2]


@short
def test_a_failure_in_reduce_is_that_sets_failure():
    def fussy(fit):
        return 1 / (len(fit.predict()) - 47)

    first, second = batch(RAGGED[:2], reduce=fussy, errors="return")
    assert first == -1 / 7 and isinstance(second, ZeroDivisionError)
    with pytest.raises(ZeroDivisionError, match=r"datasets\[1\]"):
        batch(RAGGED, reduce=fussy)


@pytest.mark.parametrize(
    ("datasets", "options", "error", "message"),
    [
        (RAGGED[0], {}, ValueError, "single row of 40 values"),
        ([1.0, 2.0], {}, ValueError, "single row of 2 values"),
        (3, {}, TypeError, "datasets must be a list"),
        (RAGGED, {"family": "gauss"}, ValueError, "family must be"),
        (RAGGED, {"priors": None}, TypeError, "did you mean 'prior'"),
        (RAGGED, {"reduce": "mean"}, TypeError, "reduce must be"),
        (RAGGED, {"executor": 4}, TypeError, "executor must be"),
        (RAGGED, {"errors": "ignore"}, ValueError, "errors must be"),
    ],
)
def test_what_would_fail_for_every_set_is_refused(datasets, options, error, message):
    with pytest.raises(error, match=message):
        batch(datasets, **{"errors": "return"} | options)


def test_one_warning_and_one_bar(capsys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        batch(dict(zip("abc", RAGGED, strict=False)), progress=True)
    (warning,) = caught
    assert (warning.category, warning.filename) == (mw.ConvergenceWarning, __file__)
    assert "3 of 3 fits have not converged" in str(warning.message)
    assert "['a', 'b', 'c']" in str(warning.message)
    printed = capsys.readouterr().err
    assert "3/3" in printed and printed.count("\n") == 1


@short
def test_memory_does_not_grow_with_reduce():
    def peak(count):
        sets = (two_groups(3000, seed=i) for i in range(count))
        gc.collect()
        tracemalloc.start()
        try:
            batch(sets, reduce=lambda fit: None, workers=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(64) < peak(4) + 10 * 3000 * 8


def test_ctrl_c_stops_every_thread(ctrl_c):
    threads, start = threading.active_count(), time.monotonic()
    ctrl_c(0.2)
    with pytest.raises(KeyboardInterrupt):
        mw.gibbs_batch(RAGGED[:2], 2, thin=10**6, errors="return", workers=4)
    assert time.monotonic() - start < 5
    assert threading.active_count() <= threads + 1  # the timer
