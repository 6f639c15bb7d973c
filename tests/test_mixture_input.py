"""Data as people hold it, and the errors for data that cannot be right."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw
from mixwell import Interval, Observed, OneOf

NORMALS = mw.Mixture([0.3, 0.7], mw.Normal([0, 2], sd=[1, 3]))
POISSONS = mw.Mixture([0.4, 0.6], mw.Poisson([1, 4]))
BINOMIALS = mw.Mixture([1, 1], mw.Binomial([0.2, 0.6]))
PAIRS = mw.Mixture([1, 1], mw.Normal([[0, 10], [3, 20]], sd=2))
ANSWERS = mw.Mixture(
    [1, 1],
    mw.Categorical(
        [[[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.3], [0.1, 0.9]]], levels=[["no", "yes"], [1, 5]]
    ),
)
ONE_COLUMN = [
    NORMALS,
    POISSONS,
    mw.Mixture([1, 1], mw.Exponential([1, 3])),
    mw.Mixture([1, 1], mw.Binomial([0, 0.6], trials=3)),
    mw.Mixture([1, 1], mw.Categorical([[0.5, 0.5, 0], [0.2, 0.3, 0.5]])),
    mw.Mixture([1, 1], [stats.norm(), stats.expon()]),
]
CALLS = ["posterior", "log_posterior", "logpdf", "pdf", "predict", "cdf", "ccdf", "impute"]
DTYPES = ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", ">f4", "f8", ">f8", "g"]
SPECIAL = [0.0, -0.0, 1, 2, 3, 0.5, -1, 5e-324, 6e4, 1e30, 1e308, np.inf, -np.inf, np.nan]


def named(mixture, *names):
    """The mixture as a fit to a frame with these columns would give it."""
    schema = replace(mixture._schema, names=names)
    return mw.Mixture._from_packed(schema, mixture._log_weights, mixture._parameters)


@st.composite
def awkward_arrays(draw):
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    pool = SPECIAL if dtype.kind == "f" else [0, 1, 2, 3, 100]
    cells = st.sampled_from(draw(st.sampled_from([pool, [0, 1, 2]])))
    x = draw(
        arrays.arrays("f8", arrays.array_shapes(min_dims=0, min_side=0, max_side=3), elements=cells)
    )
    with np.errstate(over="ignore"):
        x = x.astype(dtype)
    layout = draw(st.sampled_from(["fortran", "reversed", "unaligned", "broadcast"]))
    if layout == "unaligned":
        return np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1).reshape(x.shape)
    if layout == "broadcast":
        return np.broadcast_to(x, (2, *x.shape))
    return x.T if layout == "fortran" or not x.ndim else x[::-1]


def outcome(call, x, **options):
    try:
        return call(x, **options)
    except ValueError as error:
        assert "x must" in str(error) or "no posterior" in str(error)
        return type(error)


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(awkward_arrays(), st.sampled_from(ONE_COLUMN), st.sampled_from(CALLS), st.booleans())
def test_any_array_gives_the_clean_result_or_a_clear_error(x, mixture, name, omit):
    call, before = getattr(mixture, name), x.tobytes()
    options = {"nan_policy": "omit"} if omit and name != "impute" else {}
    single = x.dtype.str[1:] == "f4"
    result = outcome(call, x, **options)
    assert_array_equal(result, outcome(call, np.array(x, "f4" if single else "f8"), **options))
    assert x.tobytes() == before
    if not isinstance(result, type):
        assert result.shape[: x.ndim] == x.shape
        assert not np.isnan(result).any() or (omit and "cdf" in name and np.isnan(x).any())
        assert result.dtype.kind == "i" or result.dtype == ("f4" if single else "f8")


@pytest.mark.parametrize(
    "x",
    [
        [1, None, 3],
        (1.0, np.nan, 3.0),
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
        pd.Series([1, pd.NA, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pd.DataFrame({"x": [1, np.nan, 3]}),
        pl.Series("x", [1, None, 3]),
        pl.DataFrame({"x": [1, None, 3]}),
        pl.Series("x", [1, None, 3], dtype=pl.Int8),
        pd.Series([1, None, 3], dtype="Int8"),
    ],
)
def test_containers_and_their_gaps(x):
    expected = POISSONS.posterior(np.array([1, np.nan, 3]), nan_policy="omit")
    assert_array_equal(POISSONS.posterior(x, nan_policy="omit"), expected)
    with pytest.raises(ValueError, match=r"x\[1\] is NaN"):
        POISSONS.posterior(x)
    filled = POISSONS.impute(x)
    assert type(filled) is (type(x) if hasattr(x, "head") else np.ndarray)
    assert_allclose(np.ravel(filled), [1, 2.8, 3])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_match_by_name_and_come_back_as_frames(frame):
    m, rows = named(PAIRS, "a", "b"), np.array([[1, 12], [2, np.nan]])
    data = frame({"note": ["u", None], "b": [12, None], "a": [1, 2]})
    assert_array_equal(m.posterior(data, nan_policy="omit"), m.posterior(rows, nan_policy="omit"))
    filled = m.impute(data)
    assert list(filled.columns) == ["note", "b", "a"]
    assert filled["note"].equals(data["note"]) and filled["a"].dtype == data["a"].dtype
    assert_allclose(filled["b"], [12, m.posterior(rows[1], nan_policy="omit") @ [10, 20]])
    assert np.isnan(np.asarray(data["b"])[1])
    with pytest.raises(ValueError, match="'b' is not among"):
        m.posterior(frame({"a": [1], "c": [2]}))


def test_pandas_indexes_survive():
    data = pd.DataFrame({"b": [np.nan, 12], "a": [2, 1]}, index=["r", "r"])
    m = named(PAIRS, "a", "b")
    assert list(m.impute(data).index) == ["r", "r"]
    pd.testing.assert_series_equal(m.impute(data.iloc[0]), m.impute(data).iloc[0])
    assert_allclose(named(NORMALS, "b").impute(data)["b"], [1.4, 12])


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"q": ["yes", None], "r": [None, 1]}),
        pd.DataFrame({"q": pd.Categorical(["yes", None], ["no", "yes"]), "r": pd.array([None, 1])}),
        pl.DataFrame({"q": ["yes", None], "r": [None, 1]}),
        pl.DataFrame({"q": pl.Series(["yes", None], dtype=pl.Enum(["no", "yes"])), "r": [None, 1]}),
    ],
)
def test_levels_are_imputed_in_their_own_dtype(data):
    assert_allclose(ANSWERS.posterior(data, nan_policy="omit"), [[1 / 9, 8 / 9], [7 / 8, 1 / 8]])
    filled = ANSWERS.impute(data)
    assert (list(filled["q"]), list(filled["r"])) == (["yes", "no"], [5, 1])
    assert list(filled.dtypes) == list(data.dtypes)


def test_levels_that_a_column_could_not_hold():
    for data in (
        pd.DataFrame({"q": pd.Categorical(["yes", None]), "r": [5, 1]}),
        pl.DataFrame({"q": pl.Series(["yes", None], dtype=pl.Enum(["yes"])), "r": [5, 1]}),
    ):
        assert list(ANSWERS.impute(data)["q"]) == ["yes", "no"]
    flags = mw.Mixture([1], mw.Categorical([[0.2, 0.8]])).impute(
        pd.Series([False, None], dtype="boolean")
    )
    assert (flags.tolist(), flags.dtype) == ([False, True], "boolean")
    assert ANSWERS.impute([["yes", None]]).tolist() == [["yes", 5]]


def test_trials_and_exposure():
    x, size = np.array([0, 3, 5]), np.array([2, 3, 50])
    mass = stats.binom.pmf(x[:, None], size[:, None], [0.2, 0.6]).mean(1)
    assert_allclose(BINOMIALS.pdf(Observed(x, trials=size)), mass, rtol=1e-12)
    below = stats.poisson.cdf(x[:, None], np.outer(size, [1, 4])) @ [0.4, 0.6]
    assert_allclose(POISSONS.cdf(Observed(x, exposure=size)), below, rtol=1e-12)
    assert_allclose(BINOMIALS.impute(Observed([1, None], trials=[3, 10])), [1, 4])
    draws = BINOMIALS.sample((2000, 3), trials=size, rng=0)
    assert np.all(draws <= size)
    assert_allclose(draws.mean(0), 0.4 * size, rtol=0.1)


def test_out():
    x = np.linspace(-1, 1, 4000).reshape(2000, 2)
    out, expected = np.empty((2, 2000)).T, PAIRS.posterior(x)
    assert PAIRS.posterior(x, out=out) is out
    assert_array_equal(out, expected)
    assert_array_equal(PAIRS.posterior(x, out=x[::-1]), expected)


def test_undefined_rows():
    m = mw.Mixture([1, 0], mw.Poisson([0, 3]))
    with pytest.raises(mw.UndefinedPosteriorError, match=r"row 3, x\[1, 1\]"):
        m.posterior([[0, 0], [0, 2]])
    assert_array_equal(m.posterior([0, 2], undefined="nan"), [[1, 0], [np.nan] * 2])
    assert_array_equal(m.sample_labels([0, 2], undefined="nan"), [0, -1])
    assert_array_equal(m.logpdf([0, 2]), [0, -np.inf])
    with pytest.raises(mw.UndefinedPosteriorError):
        m.update(2)


def test_evidence_survives_weights_that_underflow():
    m = mw.Mixture([1, 1], mw.Normal([-1, 1], sd=1)).update(1000)
    assert m.weights[0] == 0
    assert_allclose(pickle.loads(pickle.dumps(m)).update(-1000).weights, [0.5, 0.5], rtol=1e-9)


def test_a_mixture_cannot_change():
    weights, mean = np.array([1.0, 3]), np.array([0.0, 2])
    m = mw.Mixture(weights, mw.Normal(mean, sd=1))
    weights[0] = mean[0] = 9
    assert (m.k, m.weights.tolist(), m.components.mean.tolist()) == (2, [0.25, 0.75], [0, 2])
    with pytest.raises(AttributeError, match="immutable"):
        m.weights = weights
    for array in (m.weights, m.components.mean, m.update(0).weights):
        assert not array.flags.writeable


def test_pickles_carry_a_format():
    NORMALS.posterior(0.0)
    state = NORMALS.__getstate__()
    assert "_model" not in state
    with pytest.raises(ValueError, match="format 99"):
        object.__new__(mw.Mixture).__setstate__(state | {"format": 99})
    event = Observed(Interval([0, 1], 3, "left") | OneOf([9]), exposure=2)
    assert_array_equal(POISSONS.pdf(pickle.loads(pickle.dumps(event))), POISSONS.pdf(event))


def test_a_nearly_singular_draw_keeps_its_factor():
    schema = mw.Mixture([1], mw.MultivariateNormal([[0, 0]], np.eye(2)))._schema
    m = mw.Mixture._from_packed(schema, np.zeros(1), np.array([[[0, 0, 3, 0, 3, 1e-9]]]))
    for copy in (
        m,
        m.component(0),
        pickle.loads(pickle.dumps(m)),
        mw.Mixture([1, 1], m.components),
    ):
        assert_allclose(np.diff(copy.sample(2000, rng=0)).std(), 1e-9, rtol=0.1)


def test_a_generator_advances_and_an_integer_repeats():
    rng, x = np.random.default_rng(0), np.ones(100)
    assert not np.array_equal(NORMALS.sample_labels(x, rng=rng), NORMALS.sample_labels(x, rng=rng))
    assert not np.array_equal(NORMALS.sample(9, rng=rng), NORMALS.sample(9, rng=rng))
    assert_array_equal(NORMALS.sample(9, rng=1), NORMALS.sample(9, rng=1))


UNIT = mw.Normal(0, sd=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mw.Mixture([1, -1], UNIT), r"weights\[1\] is -1"),
        (lambda: mw.Mixture([0, 0], UNIT), "not all be 0"),
        (lambda: mw.Mixture([], UNIT), "one number for each"),
        (lambda: mw.Mixture([[1, 1]], UNIT), r"shape \(k,\)"),
        (lambda: mw.Mixture(np.ones(1_000_001), UNIT), "at most 1,000,000"),
        (lambda: mw.Mixture([1, 1], mw.Poisson([1, 2, 3])), "must number 2"),
        (lambda: mw.Mixture([1, 1], [stats.norm()]), "must number 2"),
        (lambda: mw.Mixture([1], []), "must number 1"),
        (lambda: mw.Mixture([1, 1], [stats.norm(), stats.poisson(1)]), "all continuous"),
        (lambda: mw.Mixture([1], [stats.norm([0, 1])]), "scalar parameters"),
        (lambda: mw.Mixture([1], [stats.norm(0, -1)]), "valid parameters"),
        (lambda: mw.Normal([0, 1], variance=[1, 0]), r"variance\[1\] is 0"),
        (lambda: mw.Normal([0, np.nan], sd=1), r"mean\[1\] is nan"),
        (lambda: mw.Exponential(0), "rate must be positive"),
        (lambda: mw.Exponential(1e-305), "at least 1e-300"),
        (lambda: mw.Bernoulli([0.5, 1.1]), r"p\[1\] is 1.1"),
        (lambda: mw.Categorical([[0.5, 0.6]]), "sum of p"),
        (lambda: mw.MultivariateNormal([[0, 0]], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: NORMALS.posterior([0, np.inf]), r"finite.*x\[1\] is inf"),
        (lambda: ONE_COLUMN[-1].posterior(np.r_[np.zeros(20_000), np.inf]), r"x\[20000\] is inf"),
        (lambda: POISSONS.posterior([[0, 1], [1.5, 2]]), r"whole number.*x\[1, 0\] is 1.5"),
        (lambda: POISSONS.expect(np.sqrt, [0, -1]), r"given\[1\] is -1"),
        (lambda: BINOMIALS.posterior(1), "need their trials"),
        (lambda: BINOMIALS.impute(Observed([1, 1], trials=[2, None])), r"trials\[1\] is nan"),
        (lambda: POISSONS.sample(1, exposure=1e30), "rate must be at most"),
        (lambda: BINOMIALS.sample(1), "need their trials"),
        (lambda: BINOMIALS.posterior(Observed([1, 4], trials=3)), r"0 to 3.*x\[1\] is 4"),
        (lambda: NORMALS.posterior(Observed(1, exposure=2)), "exposure is for the poisson"),
        (lambda: PAIRS.posterior([1, 2, 3]), "2 columns"),
        (lambda: PAIRS.cdf(0), "one column"),
        (lambda: PAIRS.posterior(Interval(0, 1)), "one column"),
        (lambda: NORMALS.posterior(OneOf([1])), "OneOf is for discrete"),
        (lambda: POISSONS.posterior(OneOf([1, 2.5])), r"values\[1\] is 2.5"),
        (lambda: NORMALS.posterior(Interval([0, 1]) | Interval([0, 1, 2])), "broadcast"),
        (lambda: Interval(2, 1), "low must not exceed high"),
        (lambda: NORMALS.posterior(0, nan_policy="skip"), "nan_policy must be one of"),
        (lambda: NORMALS.posterior(0, undefined="zero"), "undefined must be one of"),
        (lambda: NORMALS.posterior(0, workers=0), "workers must be"),
        (lambda: NORMALS.posterior([0], out=np.empty(2)), r"out must have the result's shape"),
        (lambda: NORMALS.posterior(0, out=np.broadcast_to(0.0, 2)), "writeable"),
        (lambda: NORMALS.expect([1, 2, 3]), r"values must have shape \(2,\)"),
        (lambda: NORMALS.expect(np.ones((3, 2)), [0, 1]), "to match given"),
        (lambda: NORMALS.expect([abs] * 3), "must hold 2 functions"),
        (lambda: NORMALS.expect(lambda x: np.ones(5), [0, 1]), "one number for each row"),
        (lambda: NORMALS.update([0, 1]), "one observation"),
        (lambda: NORMALS.icdf([0.5, 1.5]), r"q\[1\] is 1.5"),
        (lambda: NORMALS.cdf([0, np.nan]), r"x\[1\] is NaN"),
        (lambda: NORMALS.component(2), "j must be between"),
        (lambda: NORMALS.sample(-1), "size must be at least 0"),
        (lambda: NORMALS.sample(10**15), "size must ask for at most"),
    ],
)
def test_bad_values(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mw.Mixture([1], "normal"), "components must be a record"),
        (lambda: mw.Mixture([1, 1], [UNIT, UNIT]), "one record for all"),
        (lambda: mw.Mixture([1], [3]), r"components\[0\] must be a SciPy"),
        (lambda: mw.Mixture([1], [stats.gamma]), "given its parameters"),
        (lambda: mw.Mixture([1], [stats.multivariate_normal([0, 0])]), "one variable"),
        (lambda: mw.Normal(0), "exactly one of sd and variance"),
        (lambda: NORMALS.posterior([1, "2"]), r"x\[1\] is '2'"),
        (lambda: NORMALS.posterior(1j), "real numbers"),
        (lambda: NORMALS.posterior(0, out=[0, 0]), "out must be a plain"),
        (lambda: NORMALS.posterior(0, out=np.empty(2, "f4")), "dtype float64"),
        (lambda: NORMALS.posterior(0, return_logpdf="yes"), "True or False"),
        (lambda: NORMALS.probability(1.0), "event must be an Interval"),
        (lambda: NORMALS.cdf(Interval()), "x must be numbers"),
        (lambda: NORMALS.impute(Interval()), "x must be values"),
        (lambda: NORMALS.sample(2.5), "size must be an integer"),
    ],
)
def test_bad_types(call, message):
    with pytest.raises(TypeError, match=message):
        call()
