"""Any dtype, shape, strides and special values give the result of a clean array."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw

repeatable = settings(
    max_examples=250,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
DTYPES = ["f8", "f4", ">f8", ">f4", "f2", "g", "i8", ">i4", "i4", "i2", "i1", "u8", "u1", "?", "O"]
SPECIAL = [np.inf, -np.inf, np.nan, -0.0, 5e-324, 1e308, -1e308, -750]


@st.composite
def shapes(draw):
    short = draw(st.lists(st.integers(0, 4), max_size=3))
    long = draw(st.sampled_from([1, 2, 3, 8, 9, 31, 33, 97, 257, 300]))
    return tuple(draw(st.permutations([*short, long])))


@st.composite
def scattered(draw, values):
    """The same values in a read-only view: permuted, stepped, reversed, unaligned or broadcast."""
    order = draw(st.permutations(range(values.ndim)))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in order]
    shape = [values.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    memory = np.zeros(shape, values.dtype)
    if values.dtype != object and draw(st.integers(0, 5)) == 5:
        memory = np.zeros(shape, [("gap", "u1"), ("value", values.dtype)])["value"]
    view = memory[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = values
    return np.broadcast_to(view[:1] if draw(st.integers(0, 5)) == 5 else view, values.shape)


@st.composite
def arrays(draw, shape, special=SPECIAL):
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = rng.uniform(1, 20, shape)
    if dtype.kind in "fO" and values.size:
        for value in draw(st.lists(st.sampled_from(special), max_size=4)) if special else []:
            values.flat[rng.integers(values.size)] = value
    with np.errstate(over="ignore"):
        return draw(scattered(values.astype(dtype)))


def plain_posterior(a, weights, axis):
    """Of a clean array, with NaN in the rows that have none."""
    with np.errstate(all="ignore"):
        top = a.max(axis, keepdims=True)
        masses = weights * np.where(a == top, 1, np.exp(a - top))
        undefined = (top == -np.inf) | ((a == np.inf).sum(axis, keepdims=True) > 1)
        return np.where(undefined, np.nan, masses / masses.sum(axis, keepdims=True))


def tolerance(a):
    return 1e-6 if a.dtype.newbyteorder("=") == np.float32 else 1e-13


@repeatable
@given(st.data(), shapes())
def test_posteriors_and_labels(data, shape):
    a = data.draw(arrays(shape))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    reduced = tuple(data.draw(st.sampled_from([1, size])) for size in shape)
    weights = data.draw(st.none() | arrays(reduced, special=[]))
    options = {"weights": weights, "axis": axis, "undefined": "nan"}
    if shape[axis] == 0:
        with pytest.raises(ValueError, match="must have components"):
            mw.posterior(a, **options)
        return
    clean = np.array(a, float, order="C")
    clean_weights = None if weights is None else np.array(weights, float, order="C")
    expected = plain_posterior(clean, 1 if weights is None else clean_weights, axis)
    assert_allclose(mw.posterior(a, **options), expected, tolerance(a), 1e-300)
    assert_allclose(np.exp(mw.log_posterior(a, **options)), expected, 10 * tolerance(a), 1e-300)
    labels = mw.sample_labels(a, rng=0, **options)
    assert_array_equal(labels < 0, np.isnan(expected).any(axis))
    assert_array_equal(
        labels, mw.sample_labels(clean, rng=0, **options | {"weights": clean_weights})
    )
    if np.isnan(expected).any():
        with pytest.raises(mw.UndefinedPosteriorError):
            mw.posterior(a, weights=weights, axis=axis)


@repeatable
@given(st.data(), shapes())
def test_logsumexp(data, shape):
    a = data.draw(arrays(shape))
    b = data.draw(st.none() | arrays(shape, special=[]))
    axis = data.draw(st.none() | st.sets(st.integers(0, len(shape) - 1)).map(tuple))
    with np.errstate(all="ignore"):
        terms = np.array(a, float) + (0 if b is None else np.log(np.array(b, float)))
        actual = mw.logsumexp(a, axis, b)
        expected = np.logaddexp.reduce(terms, axis).astype(actual.dtype)
    assert_allclose(actual, expected, 1e-6 if actual.dtype == np.float32 else 1e-13)
