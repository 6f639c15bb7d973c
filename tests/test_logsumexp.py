"""logsumexp against mpmath and SciPy."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import mixwell as mw

INF, NAN = np.inf, np.nan


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 3, shape)


def test_worked_cases():
    assert [mw.logsumexp(a) for a in ([-INF] * 3, [], [INF, 2, -1])] == [-INF, -INF, INF]
    assert_allclose(mw.logsumexp([0, -45, -50]), 2.8818060790290328e-20, 1e-15)
    assert_allclose(mw.logsumexp([0, -45, -50], b=1), 2.8818060790290328e-20, 1e-15)
    assert_allclose(mw.logsumexp([-50] * 9999 + [0]), 9999 * np.exp(-50), 1e-13)
    assert mw.logsumexp([1, 10_000], b=[1, 0]) == 1


@pytest.mark.parametrize("size", [1, 2, 33, 4096, 4097, 6144])
@pytest.mark.parametrize("offset", [0, -1e5])
def test_agrees_with_mpmath(size, offset):
    a, b = noise(size) + offset, noise(size, seed=1)
    with mp.workdps(30):
        terms = [mp.exp(x) for x in a]
        plain, signed = mp.fsum(terms), mp.fdot(terms, b)
        assert_allclose(mw.logsumexp(a), float(mp.log(plain)), 1e-15)
        expected = [float(mp.log(abs(signed))), float(mp.sign(signed))]
    assert_allclose(mw.logsumexp(a, b=b, return_sign=True), expected, 1e-14)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (), (0, 2), (2, -2), (0, 1, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("b", [None, 2, noise(4), noise(3, 1, 4)], ids=["none", "0", "1", "3"])
@pytest.mark.parametrize("length", [5, 4100])
def test_agrees_with_scipy(axis, keepdims, b, length):
    a = noise(3, length, 4)
    expected, sign = special.logsumexp(a, axis, b, keepdims, True)
    actual = mw.logsumexp(a, axis, b, keepdims, True)
    assert type(actual[0]) is type(actual[1]) is type(expected)
    assert_allclose(actual[0], expected, 0, 1e-11, strict=True)
    assert_array_equal(actual[1], sign, strict=True)
    assert_array_equal(mw.logsumexp(a, axis, b, keepdims), np.where(sign < 0, NAN, actual[0]))


@pytest.mark.parametrize("padding", [0, 100, 5000])
def test_special_values_follow_the_plain_sum(padding):
    """Except that a term whose factor is 0 is left out, whatever its exponent."""
    a = np.array(list(itertools.product([0, 1, -INF, INF, NAN], repeat=2)))
    for b in [None, *itertools.product([0, 1, -1, 2, NAN], repeat=2)]:
        factors = np.array(b or (1, 1))
        with np.errstate(all="ignore"):
            total = np.where(factors == 0, 0, factors * np.exp(a)).sum(1)
            expected = np.log(abs(total)), np.sign(total)
        long_a = np.insert(a, [1] * padding, -INF, 1)
        long_b = b and np.insert(factors, [1] * padding, 1)
        assert_allclose(mw.logsumexp(long_a, 1, long_b, return_sign=True), expected, 1e-15, 1e-15)


@pytest.mark.parametrize("b", [None, 1])
def test_empty_sums(b):
    assert mw.logsumexp(np.zeros((0, 3)), b=b, return_sign=True) == (-INF, 0)
    assert mw.logsumexp(np.zeros((0, 3)), 0, b).tolist() == [-INF] * 3
    assert mw.logsumexp(np.zeros((0, 3)), 1, b, keepdims=True).shape == (0, 1)
    assert mw.logsumexp(np.zeros((0, 5000)), 1, b).shape == (0,)


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        *[("f4", None, "f4"), (">f4", None, "f4"), ("f4", 2.0, "f4"), ("f4", np.float32(2), "f4")],
        *[("f4", np.float64(2), "f8"), ("i8", None, "f8"), ("?", 2, "f8"), ("f2", None, "f8")],
    ],
)
@pytest.mark.parametrize("shape", [(), (3, 2), (5000, 2)])
def test_dtypes(a, b, result, shape):
    total, sign = mw.logsumexp(np.ones(shape, a), b=b, return_sign=True)
    assert total.dtype == sign.dtype == result
    assert_allclose(total, 1 + np.log(np.prod(shape) * float(b or 1)), 2 * np.finfo(result).eps)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_workers_change_no_bit(axis):
    a = noise(100_000, 7)
    for b in None, a:
        alone = mw.logsumexp(a, axis, b, return_sign=True)
        assert_array_equal(mw.logsumexp(a, axis, b, return_sign=True, workers=3), alone)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, ValueError, "axis 2 is out of bounds"),
        ({"axis": (0, -2)}, ValueError, "repeated axis"),
        ({"b": [1, 2]}, ValueError, "b must broadcast against a"),
        ({"b": 1j}, TypeError, "b must hold real numbers"),
        ({"workers": 1.5}, TypeError, "workers must be an integer"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        mw.logsumexp(noise(2, 3), **options)
