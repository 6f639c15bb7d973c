"""What gibbs, em and Sampler accept, refuse and leave alone."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import mixwell as mw

pytestmark = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")

FAMILIES = "normal multivariate_normal poisson exponential bernoulli categorical".split()  # noqa: SIM905
SPECIAL = [0, -0.0, 1, 2, 3, -1, 0.5, 1e-320, 1e-99, 1e-30, 1e15, 1e99, 1e308, np.inf, np.nan]
RNG = np.random.default_rng(0)
Z = np.repeat([0, 1], 40)
Y = RNG.normal(size=80) + 6 * Z
TABLE = RNG.normal(size=(80, 2)) + 6 * Z[:, None]


def numbers(mixture):
    record = mixture.components
    fields = [getattr(record, name) for name in record._fields]
    parts = [
        part for field in fields for part in (field if isinstance(field, list | tuple) else [field])
    ]
    return np.concatenate([mixture.weights, *map(np.ravel, parts)])


def by_gibbs(*arguments, **model):
    fit = mw.gibbs(*arguments, draws=8, chains=2, warmup=4, thin=1, rng=0, **model)
    return np.concatenate([draws.ravel() for draws in fit.draws.values()])


def by_em(*arguments, **model):
    result = mw.em(*arguments, starts=2, rng=0, **model)
    return np.append(numbers(result.mixture), [result.log_likelihood, result.bic])


def by_sampler(*arguments, **model):
    sampler = mw.Sampler(*arguments, rng=0, **model)
    sampler.sweep(6)
    return numbers(sampler.mixture)


each_call = pytest.mark.parametrize("call", [by_gibbs, by_em, by_sampler])


def outcome(call, *arguments, **model):
    """The result, which has no NaN, or None after an error that says what it wanted."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            result = call(*arguments, **model)
    except (ValueError, TypeError) as error:
        assert any(word in str(error) for word in ("must", "prior")), error
        return None
    assert not np.isnan(result).any()
    return result


@st.composite
def held_arrays(draw):
    dtype = np.dtype(draw(st.sampled_from("f8 f8 >f8 f4 f2 g i1 >i4 i8 u1 u8 ?".split())))  # noqa: SIM905
    shape = draw(arrays.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=3))
    shape = (draw(st.integers(0, 20)), *shape[1:])
    pool = [0, 1, 2, 3, 100]
    if dtype.kind == "f":
        pool = draw(st.lists(st.sampled_from(SPECIAL) | st.floats(-9, 9), min_size=1, max_size=6))
    values = np.random.default_rng(draw(st.integers(0, 99))).choice(pool, shape)
    with np.errstate(over="ignore"):
        values = values.astype(dtype)
    layout = draw(st.sampled_from(["C", "F", "reversed", "strided", "unaligned"]))
    if layout == "unaligned":
        return np.frombuffer(b"\0" + values.tobytes(), dtype, offset=1).reshape(shape)
    if layout == "strided":
        return values.repeat(2, 0)[::2]
    return values[::-1] if layout == "reversed" else np.asarray(values, order=layout)


@each_call
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(held_arrays(), st.integers(1, 4), st.sampled_from(FAMILIES), st.booleans())
def test_any_array_gives_the_clean_result_or_a_clear_error(call, data, k, family, omit):
    before, policy = data.tobytes(), "omit" if omit else "raise"
    result = outcome(call, data, k, family, nan_policy=policy)
    clean = outcome(call, np.array(data, np.float64, order="C"), k, family, nan_policy=policy)
    assert data.tobytes() == before
    assert (result is None) == (clean is None)
    if result is not None:
        np.testing.assert_array_equal(result, clean)


@each_call
def test_frames_and_masks_give_the_result_of_an_array(call):
    whole = np.round(10 * TABLE)
    gaps = np.where(np.arange(160).reshape(80, 2) % 11 == 3, np.nan, whole)
    cells = [[None if np.isnan(cell) else int(cell) for cell in row] for row in gaps]
    expected = call(gaps, 2, nan_policy="omit")
    for data in (
        cells,
        np.ma.array(whole, mask=np.isnan(gaps)),
        pd.DataFrame(cells, columns=["a", "b"]).astype("Int64"),
        pd.DataFrame(cells, columns=["a", "b"]).astype({"a": "Float32", "b": object}),
        pl.DataFrame(cells, schema=["a", "b"], orient="row"),
    ):
        np.testing.assert_array_equal(call(data, 2, nan_policy="omit"), expected)
        with pytest.raises(ValueError, match="nan_policy"):
            call(data, 2)


@each_call
def test_answers_in_any_form_give_the_result_of_their_codes(call):
    codes = np.where(np.arange(160).reshape(80, 2) % 13 == 0, np.nan, TABLE > 3)
    words = {name: [{0: "no", 1: "yes"}.get(c) for c in codes[:, i]] for i, name in enumerate("ab")}
    expected = call(codes, 2, "categorical", nan_policy="omit")
    for data in (
        pd.DataFrame(words),
        pd.DataFrame(words, dtype="category"),
        pd.DataFrame(codes).astype("boolean"),
        pl.DataFrame(words),
        pl.DataFrame(words).cast(pl.Enum(["no", "yes"])),
    ):
        np.testing.assert_array_equal(call(data, 2, "categorical", nan_policy="omit"), expected)
    np.testing.assert_array_equal(
        call(pd.DataFrame(codes).astype("boolean"), 2, "bernoulli", nan_policy="omit"),
        call(codes, 2, "bernoulli", nan_policy="omit"),
    )


@each_call
@pytest.mark.parametrize(
    ("arguments", "model", "error", "words"),
    [
        ((Y, 0), {}, ValueError, "k must"),
        ((Y, 2.5), {}, TypeError, "k must"),
        ((Y, 10**9), {}, ValueError, "10,000"),
        (([], 2), {}, ValueError, "data must"),
        ((np.zeros((2, 2, 2)), 2), {}, ValueError, "data must"),
        ((Y + 0j, 2), {}, TypeError, "data"),
        (([1, np.inf], 2), {}, ValueError, r"data\[1\] is inf"),
        (([1, 2.5], 2, "poisson"), {}, ValueError, r"data\[1\] is 2.5"),
        ((Y * 1e160, 2), {}, ValueError, "scale"),
        ((Y, 2, "gauss"), {}, ValueError, "family"),
        ((np.broadcast_to(0.0, (10**6, 5000)), 2), {}, ValueError, "2,048"),
        ((np.broadcast_to(0.0, (10**6, 10**6)), 2, "normal"), {}, ValueError, "100,000"),
        ((np.broadcast_to(0.0, (9, 2000)), 5000), {}, ValueError, "100,000,000"),
        ((Y, 2), {"counts": Z - 1}, ValueError, r"counts\[0\] is -1"),
        ((Y, 2), {"labels": 2 * Z}, ValueError, r"labels\[40\] is 2"),
        ((Y, 2), {"fixed": {"rate": [0, None]}}, ValueError, "fixed"),
        ((Y, 2), {"count": Z}, TypeError, "did you mean 'counts'"),
        ((Y, 2), {"init": mw.Mixture([1], mw.Normal([0], sd=1))}, ValueError, "init"),
        ((Z, 2, "poisson"), {"fixed": {"rate": [0, 0]}}, ValueError, "fixed"),
    ],
)
def test_refusals(call, arguments, model, error, words):
    with pytest.raises(error, match=words):
        call(*arguments, **model)


def test_too_many_draws_are_refused():
    with pytest.raises(ValueError, match="draws must fit"):
        mw.gibbs(TABLE, 50, draws=10**8)


def test_results_do_not_follow_the_callers_arrays():
    low, high, counts, labels = Y.copy(), Y + Z, Z + 1, np.where(np.arange(80) % 9, -1, Z)
    means, concentration = np.array([0, np.nan]), np.ones(2)
    model = {"counts": counts, "labels": labels, "fixed": {"mean": means}, "rng": 0}
    model |= {"concentration": concentration}
    fit = mw.gibbs(mw.Interval(low, high), 2, draws=50, **model)
    sampler = mw.Sampler(mw.Interval(low, high), 2, **model)
    twins = pickle.loads(pickle.dumps((fit, sampler)))
    for array in (low, high, counts, labels, means, concentration):
        array[:] = 1 + 2 * (array is concentration)
    np.testing.assert_array_equal(fit.posterior(), twins[0].posterior())
    assert str(fit.waic()) == str(twins[0].waic())
    sampler.sweep(9)
    twins[1].sweep(9)
    assert sampler.state == twins[1].state
