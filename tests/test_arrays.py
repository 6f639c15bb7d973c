"""posterior and log_posterior on arrays: accuracy, special values, weights and `out`."""

import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw

INF, NAN = np.inf, np.nan
CALLS = [mw.posterior, mw.log_posterior, mw.sample_labels]

# Many short rows are vectorised across rows; few or long ones, along each row.
BOTH_PATHS = pytest.mark.parametrize(("rows", "k"), [(70, 5), (3, 203)])


def noise(*shape):
    return np.random.default_rng(0).normal(0, 3, shape)


def exact_log_posterior(row, weights):
    with mp.workdps(60):
        joint = [mp.mpf(a) + mp.log(w) for a, w in zip(row, weights, strict=True)]
        *others, top = sorted(joint)
        excess = mp.log1p(mp.fsum(mp.exp(each - top) for each in others))
        logpdf = top + excess - mp.log(mp.fsum(weights))
        return [float(each - top - excess) for each in joint], float(logpdf)


def plain_posterior(a, weights=1.0, axis=-1):
    a = np.asarray(a, np.longdouble)
    masses = weights * np.exp(a - a.max(axis, keepdims=True))
    return (masses / masses.sum(axis, keepdims=True)).astype(float)


@pytest.mark.parametrize(("rows", "k"), [(40, 2), (35, 7), (2, 130)])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 0), (30, -1e3), (1e4, 0), (1, -1e14)])
@pytest.mark.parametrize("weighting", ["none", "common", "by row"])
def test_agrees_with_mpmath(rows, k, scale, offset, weighting):
    a = noise(rows, k) * scale + offset
    weights = {"none": None, "common": np.exp(noise(k)), "by row": np.exp(noise(k, rows)).T}
    weights = weights[weighting]
    each = np.broadcast_to(1.0 if weights is None else weights, a.shape)
    logs, logpdf = map(np.array, zip(*map(exact_log_posterior, a, each), strict=True))
    logpdf += np.log(k) if weights is None else 0
    actual, actual_logpdf = mw.posterior(a, weights=weights, return_logpdf=True)
    assert_allclose(actual, np.exp(logs), 1e-12, 1e-307)
    assert_allclose(actual.sum(1), 1, 2e-15)
    assert_allclose(actual_logpdf, logpdf, 1e-15, 5e-15)
    assert_allclose(mw.log_posterior(a, weights=weights), logs, 1e-12, 1e-307)


def test_worked_cases():
    assert_allclose(mw.posterior(np.log([0.5, 0.1]), weights=[0.2, 0.8]), [5 / 9, 4 / 9], 1e-15)
    actual, logpdf = mw.posterior([-900, 5, -901], weights=[0.25, 0, 0.75], return_logpdf=True)
    assert_allclose(actual, [0.47536688641867169, 0, 0.52463311358132831], 1e-15)
    assert_allclose(logpdf, -900.64262598049121, 1e-15)
    actual, logpdf = mw.log_posterior([0, -45, -50], return_logpdf=True)
    assert_allclose([-actual[0], logpdf], 2.8818060790290328e-20, 1e-15)
    expected = [0.88079707797788244, 0.11920292202211756, 0]
    assert_allclose(mw.posterior([1200, 1198, -5e4]), expected, 1e-15)
    assert_allclose(mw.posterior([-5e17, -5e17], weights=[0.3, 0.7]), [0.3, 0.7], 1e-15)
    assert mw.posterior([1e308, -1e308, 1e308]).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    "k", [*range(1, 11), 19, 20, 21, 31, 32, 33, 96, 97, 128, 129, 321, 1025, 4096, 4097, 100_000]
)
@pytest.mark.parametrize("order", "CF")
def test_every_size_of_tile(k, order):
    weights = np.arange(1, k + 1)
    for rows in (1, 3, 33, 300)[: 4 if k < 200 else 3 if k < 5000 else 2]:
        a = np.asarray(noise(rows, k), order=order)
        expected = plain_posterior(a, weights)
        assert_allclose(mw.posterior(a, weights=weights), expected, 1e-13)
        assert_allclose(mw.posterior(a, weights=np.tile(weights, (rows, 1))), expected, 1e-13)
        single = a.astype("f4")
        assert_array_equal(mw.posterior(single), mw.posterior(single.astype(float)).astype("f4"))


@BOTH_PATHS
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("weighting", ["none", "common", "by row"])
def test_special_values(rows, k, dtype, weighting):
    weights = {"none": None, "common": np.ones(k), "by row": np.ones((rows, k))}[weighting]
    a = noise(rows, k).astype(dtype)
    a[0, 1], a[1, -1], a[1, 0], a[2, :-2] = -INF, INF, -INF, -INF
    actual, logpdf = mw.posterior(a, weights=weights, return_logpdf=True)
    logs = mw.log_posterior(a, weights=weights)
    assert actual.dtype == logpdf.dtype == logs.dtype == dtype
    assert (actual[0, 1], logs[0, 1], logpdf[1]) == (0, -INF, INF)
    assert actual[1].tolist() == [0] * (k - 1) + [1]
    assert logs[1].tolist() == [-INF] * (k - 1) + [0]
    labels = mw.sample_labels(a, weights=weights, rng=0)
    assert labels[1] == k - 1
    assert labels[2] >= k - 2


@BOTH_PATHS
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("place", "value", "logpdf"),
    [(slice(None), -INF, -INF), (-1, NAN, NAN), ([0, -1], INF, INF), ([0, 1], [INF, NAN], NAN)],
)
def test_rows_with_no_posterior(rows, k, call, weighted, place, value, logpdf):
    options = {"weights": np.ones(k) if weighted else None}
    options |= {"rng": 0} if call is mw.sample_labels else {}
    a = noise(rows, k)
    expected = call(a, **options)
    a[1, place] = a[-1, place] = value
    with pytest.raises(mw.UndefinedPosteriorError, match=r"row 1, log_density\[1\],"):
        call(a, **options)
    out = np.full_like(expected, 7)
    with pytest.raises(mw.UndefinedPosteriorError):
        call(a, out=out, **options)
    assert (out == 7).all()
    expected[[1, -1]] = -1 if call is mw.sample_labels else NAN
    actual, actual_logpdf = call(a, undefined="nan", return_logpdf=True, **options)
    assert_array_equal(actual, expected)
    assert_array_equal(actual_logpdf[1], logpdf)


@BOTH_PATHS
@pytest.mark.parametrize("hidden", [1e308, INF, NAN])
def test_a_weight_of_zero_hides_any_density(rows, k, hidden):
    a, weights = noise(rows, k), np.r_[np.ones(k - 1), 0]
    expected = plain_posterior(a, weights)
    a[:, -1] = hidden
    for each in weights, np.tile(weights, (rows, 1)):
        assert_allclose(mw.posterior(a, weights=each), expected, 1e-14)
        assert mw.sample_labels(a, weights=each, rng=0).max() < k - 1


@pytest.mark.parametrize("weights", [[1e-200, 1e200], [5e-324, 1.7e308], [1.7e308, 1.7e308]])
def test_weights_whose_ratio_or_sum_is_out_of_range(weights):
    row = [np.log(weights[1]) - np.log(weights[0]) + 1, 0]
    expected, _ = exact_log_posterior(row, weights)
    for each in weights, [weights] * 2:
        assert_allclose(mw.log_posterior([row] * 2, weights=each), [expected] * 2, 1e-12)


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
@pytest.mark.parametrize("shape", list(np.ndindex(2, 2, 2)))
def test_weights_broadcast(axis, shape):
    a = noise(3, 3, 40)
    weights = np.exp(noise(*np.where(shape, a.shape, 1)))
    actual, logpdf = mw.posterior(a, weights=weights, axis=axis, return_logpdf=True)
    assert_allclose(actual, plain_posterior(a, weights, axis), 1e-14)
    density = np.average(np.exp(a), axis, np.broadcast_to(weights, a.shape))
    assert_allclose(np.exp(logpdf), density, 1e-14)


def test_a_vector_of_weights_in_any_form():
    a, vector = noise(3, 3), np.array([1, 0, 3])
    expected = mw.posterior(a, weights=[1.0, 0.0, 3.0], axis=0)
    assert_allclose(expected, plain_posterior(a, vector[:, None], 0), 1e-15)
    forms = [(1, 0, 3.0), list(vector), [True, False, 3], vector[:, None], np.ma.array(vector)]
    forms += [vector.astype(t) for t in ("i1", "u8", "f2", "f4", ">f8", "g", "O")]
    forms += [np.array([3.0, 9, 0, 9, 1])[::-2], np.frombuffer(b"\0" + bytes(vector), int, 3, 1)]
    for weights in forms:
        before = np.array(weights)
        assert_array_equal(mw.posterior(a, weights=weights, axis=0), expected)
        assert_array_equal(weights, before)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": [1, -2.0, 1]}, ValueError, r"non-negative, but weights\[1\] is -2"),
        ({"weights": np.array([1, 1, NAN])}, ValueError, r"weights\[2\] is nan"),
        ({"weights": [[1, 1, 1], [1, INF, 1]]}, ValueError, r"weights\[1, 1\] is inf"),
        ({"weights": np.ma.array([1, 1, 1], mask=[0, 1, 0])}, ValueError, r"weights\[1\] is nan"),
        ({"weights": [0, 0, 0]}, ValueError, "must not all be 0"),
        ({"weights": [[1], [0]]}, ValueError, r"weights\[1, :\] are"),
        ({"weights": [1, 1, 10**400]}, ValueError, "range of float64"),
        ({"weights": [1, 1]}, ValueError, r"weights must have shape \(3,\)"),
        ({"weights": 1}, ValueError, r"weights must have shape \(3,\)"),
        ({"weights": ["1", "1", "1"]}, TypeError, "weights must hold real numbers"),
        ({"weights": np.ones(3, complex)}, TypeError, "weights must hold real numbers"),
        ({"axis": 2}, ValueError, "axis must be between -2 and 1"),
        ({"axis": None}, TypeError, "axis must be an integer"),
        ({"undefined": "omit"}, ValueError, "undefined must be one of"),
        ({"return_logpdf": "no"}, TypeError, "return_logpdf"),
        ({"workers": 0}, ValueError, "workers"),
        ({"out": [0] * 6}, TypeError, "out must be a plain NumPy array"),
        ({"out": np.zeros((2, 3), "f4")}, TypeError, "dtype float64"),
        ({"out": np.zeros((3, 2))}, ValueError, r"shape \(2, 3\)"),
        ({"out": np.broadcast_to(0.0, (2, 3))}, ValueError, "writeable"),
        ({"out": as_strided(np.zeros(3), (2, 3), (0, 8))}, ValueError, "overlap itself"),
        ({"out": as_strided(np.zeros(5), (2, 3), (16, 8))}, ValueError, "overlap itself"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        mw.posterior(noise(2, 3), **options)


@pytest.mark.parametrize("call", CALLS)
def test_bad_and_empty_input(call):
    for bad in 1.0, [], np.zeros((4, 0)), [[1, 2], [3]]:
        with pytest.raises(ValueError, match="log_density must"):
            call(bad)
    for bad in "ab", [1j, 2], [{}, 1]:
        with pytest.raises(TypeError, match="log_density must hold real numbers"):
            call(bad)
    for weights in None, [1, 2, 3], np.ones((2, 0, 3)):
        result, logpdf = call(np.zeros((2, 0, 3)), weights=weights, return_logpdf=True)
        assert result.shape[:2] == logpdf.shape == (2, 0)


@pytest.mark.parametrize(("rows", "k"), [(600, 3), (130, 130)])
@pytest.mark.parametrize("call", CALLS[:2])
@pytest.mark.parametrize(
    "place",
    [
        lambda a: a[1:-1],
        lambda a: a[2:],
        lambda a: a[:-2],
        lambda a: a[-2:0:-1, ::-1],
        lambda a: a[1:-1].reshape(a.shape[1], -1).T,
    ],
    ids=["same", "later", "earlier", "reversed", "transposed"],
)
def test_out_may_overlap_the_input_or_the_weights(rows, k, call, place):
    values = abs(noise(rows + 2, k))
    memory = values.copy()
    out = place(memory)
    assert call(memory[1:-1], out=out) is out
    assert_array_equal(out, call(values[1:-1]))
    memory[...] = values
    call(values[2:], weights=memory[1:-1], out=out)
    assert_array_equal(out, call(values[2:], weights=values[1:-1]))


@BOTH_PATHS
def test_out_is_written_only_where_it_lies(rows, k):
    a, memory = noise(rows, k), np.full((2 * rows + 2, 3 * k), 7.0)
    out = mw.posterior(a, out=memory[1:-1:2, ::-3])
    assert_array_equal(out, mw.posterior(a))
    assert (memory == 7).sum() == memory.size - a.size


@pytest.mark.parametrize("shape", [(300_001, 3), (3001, 200)])
def test_workers_change_no_bit(shape):
    a = noise(*shape)
    a[[2000, 2900]] = NAN
    for call in CALLS:
        options = {"return_logpdf": True} | ({"rng": 1} if call is mw.sample_labels else {})
        alone = call(a, undefined="nan", **options)
        for workers in 2, 7:
            together = call(a, undefined="nan", workers=workers, **options)
            assert [x.tobytes() for x in together] == [x.tobytes() for x in alone]
        with pytest.raises(mw.UndefinedPosteriorError, match="row 2000,"):
            call(a, workers=5)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: mw.posterior(a, weights=a[0]),
        lambda a: mw.log_posterior(a[::-1, ::2], weights=a[:, :1]),
        lambda a: mw.posterior(a, weights=a, out=a)[:0],
        lambda a: mw.sample_labels(a.T, weights=a.T),
        lambda a: mw.logsumexp(a[:, 1:]),
        lambda a: mw.logsumexp(a, axis=0),
        lambda a: mw.logsumexp(a, axis=0, b=a[0]),
    ],
)
def test_no_temporary_grows_with_the_input(call):
    a = np.ones((6000, 400))
    tracemalloc.start()
    try:
        result = call(a)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < result.nbytes + 2**20
