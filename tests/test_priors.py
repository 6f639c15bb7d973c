"""Prior records, their defaults and their packed form."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixwell import BetaPrior, DirichletPrior, GammaPrior, MultivariateNormalPrior, NormalPrior
from mixwell._fitting.problem import Problem
from mixwell._input import Interval, Observed

X6 = np.array([0.0, 1, 2, 10, 11, 12])
EYE = np.eye(2)


def read(data, family=None, k=2, **model):
    return Problem.read(data, k, family, model, allow_flat=True)


def floor(data, family=None, **model):
    return read(data, family, **model).prior.variance_floor


def example(family, n, columns, seed=0):
    rng = np.random.default_rng(seed)
    shape = (n, columns) if columns else n
    if "normal" in family or family == "exponential":
        return rng.gamma(2, size=shape)
    values = rng.integers(0, 2 if family == "bernoulli" else 4, shape)
    return Observed(values, trials=5) if family == "binomial" else values


FAMILIES = [
    "normal",
    "multivariate_normal",
    "exponential",
    "poisson",
    "bernoulli",
    "binomial",
    "categorical",
]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("columns", [0, 1, 2, 3])
def test_the_filled_prior_reproduces_itself_on_other_data(family, columns):
    first = read(example(family, 60, columns), family)
    prior = pickle.loads(pickle.dumps(first.prior))
    assert prior == first.prior
    assert hash(prior) == hash(first.prior)
    fields = {name: getattr(prior, name) for name in prior._stored}
    assert all(value is not None for value in fields.values())
    again = read(example(family, 90, columns, seed=1), family, prior=type(prior)(**fields))
    assert not again.prior_uses_data
    assert again._survey is None
    assert_array_equal(again.packed.cells, first.packed.cells, strict=True)
    assert_array_equal(again.packed.hyperprior, first.packed.hyperprior)
    assert first.packed.cells.flags.c_contiguous


def test_records_are_immutable_and_own_their_arrays():
    loc = np.array([1.0, 2.0])
    prior = NormalPrior(loc, variance_scale=GammaPrior(2))
    loc[0] = 9
    assert repr(prior) == "NormalPrior(mean_loc=[1, 2], variance_scale=GammaPrior(shape=2))"
    with pytest.raises(AttributeError, match="immutable"):
        prior.mean_sd = 1
    with pytest.raises(ValueError, match="read-only"):
        prior.mean_loc[0] = 3


def test_the_default_normal_prior():
    packed = read(X6).packed
    assert_allclose(packed.cells, [[[6, 12, 1, 0.2 * 144 / 10, 1 / 12]]] * 2)
    assert_allclose(packed.hyperprior, [[0.2, 10 / 144]])


def test_one_multivariate_column_has_the_normal_prior():
    normal, full = read(X6).packed, read(X6, "multivariate_normal").packed
    loc, sd, shape, scale, least = normal.cells[0, 0]
    assert_allclose(full.cells[0, 0], [loc, sd**-2, 2 * shape, 2 * scale, least])
    assert_allclose(full.hyperprior, normal.hyperprior)


def test_stated_priors_are_packed_as_stated():
    x = example("normal", 20, 2)
    packed = read(x, "normal", prior=NormalPrior([1, 2], [[3, 4]], 5, [[6, 7], [8, 9]])).packed
    assert packed.hyperprior is None
    assert packed.cells.tolist() == [
        [[1, 3, 5, 6, 0], [1, 4, 5, 7, 0]],
        [[2, 3, 5, 8, 0], [2, 4, 5, 9, 0]],
    ]
    prior = MultivariateNormalPrior([1, 2], [[2, 1], [1, 1]], [3, 4], [EYE, 2 * EYE])
    assert_allclose(
        read(x, prior=prior).packed.cells[1, 0], [1, 2, 1, -1, -1, 2, 4, 2, 0, 0, 2, 0, 0]
    )
    assert read([0, 1], "bernoulli", prior=BetaPrior([2, 3])).packed.cells.tolist() == [
        [[2, 1]],
        [[3, 1]],
    ]
    answers = [["a", "x"], ["b", "y"], ["c", "x"]]
    cells = read(answers, "categorical", prior=DirichletPrior([[[1, 2, 3]], [[4, 5], [6, 7]]]))
    assert cells.packed.cells.tolist() == [[[1, 2, 3], [4, 5, 0]], [[1, 2, 3], [6, 7, 0]]]


def test_the_floor_is_dropped_only_when_the_variance_prior_is_stated():
    assert floor(X6, prior=NormalPrior(variance_shape=2, variance_scale=1)) == 0
    assert floor(X6, prior=NormalPrior(variance_shape=2, variance_scale=GammaPrior(1, 1))) == 0
    assert floor(X6, prior=NormalPrior(variance_shape=2, variance_scale=GammaPrior(1))) == 1 / 12
    assert floor(X6, prior=NormalPrior(0, 1, 2)) == 1 / 12
    assert floor(X6, prior=NormalPrior(variance_floor=0.5)) == 0.5


def test_flat_priors():
    assert read(X6, prior="flat").packed.cells[0, 0].tolist() == [6, np.inf, -1, 0, 1 / 12]
    full = read(np.column_stack([X6, X6**2]), prior="flat")
    assert full.packed.hyperprior is None
    assert full.packed.cells[0, 0, 2:11].tolist() == [0, 0, 0, 0, -3, 0, 0, 0, 0]
    for family, cell in ("poisson", [1, 0]), ("bernoulli", [1, 1]), ("categorical", [1, 1]):
        assert read([0, 1], family, prior="flat").packed.cells[0, 0].tolist() == cell


@pytest.mark.parametrize("unit", [1e-90, 1e-6, 1e90])
@pytest.mark.parametrize("digits", [1, 15])
def test_defaults_follow_units_and_offset(unit, digits):
    x = example("normal", 300, 0).round(digits)
    base, moved = read(x).packed.cells[0, 0], read((x + 100) * unit).packed.cells[0, 0]
    assert_allclose(moved / unit ** np.array([1, 1, 0, 2, 2]), base + np.eye(5)[0] * 100, rtol=1e-6)
    x += 1
    assert_allclose(
        read(x * unit, "exponential").prior.rate, read(x, "exponential").prior.rate * unit
    )


@pytest.mark.parametrize("family", ["normal", "multivariate_normal", "exponential", "poisson"])
@pytest.mark.parametrize(("n", "most"), [(30, 4), (30, 5000), (70_000, 3)])
def test_counts_give_the_prior_of_repeated_rows(family, n, most):
    x = example(family, n, 2)
    counts = np.random.default_rng(1).integers(0, most, n)
    x[0], counts[0] = 1000, 0
    assert read(x, family, counts=counts).prior == read(x.repeat(counts, 0), family).prior


def test_a_histogram_of_any_size_is_surveyed():
    assert floor([0.0, 1, 2, 3], counts=[2**50] * 4) == 1 / 12


def test_gaps_intervals_and_exposure():
    prior = read(X6).prior
    assert read([*X6, np.nan], nan_policy="omit").prior == prior
    assert read(Interval(X6, X6)).prior == prior
    binned = read(Interval([-np.inf, 0, 2, 4], [0, 2, 4, np.inf]), counts=[5, 50, 50, 5]).prior
    assert (binned.mean_loc, binned.mean_sd) == (2, 4)
    assert 0 < binned.variance_floor < 2**2 / 100
    assert read(Observed([3, 40], exposure=[0.5, 20]), "poisson").prior == GammaPrior(1, 1 / 6)
    assert read(Observed([0, 0], exposure=50), "poisson").prior == GammaPrior(1, 50)
    assert read([0, 5], "poisson", prior=GammaPrior([1, 10])).prior == GammaPrior([1, 10], [0.2, 2])


def test_the_exponential_prior_does_not_slow_a_rare_fast_component():
    rng = np.random.default_rng(2)
    fast = rng.exponential(1e-3, 20)
    prior = read(np.concatenate([fast, rng.exponential(1, 480), [0]]), "exponential").prior
    assert 0 < prior.rate < 0.1 * fast.sum()


def test_the_floor_of_tied_data():
    assert floor([5] * 20 + [9] * 20) == pytest.approx(16 / 12)
    assert floor([5] * 20 + [9] * 20 + [1e6]) == pytest.approx(16 / 12)
    rng = np.random.default_rng(3)
    tenths = rng.integers(0, 9, (2, 100_000)) / 10
    assert 0.01 / 12 < floor(tenths[0] + tenths[1]) <= 0.01 / 2  # ties but for rounding
    rare = np.arange(1000) < 10
    assert 0 < floor(rare) < rare.var() / 2


def test_the_floor_stays_under_honest_variances():
    rng = np.random.default_rng(4)
    x = np.concatenate([rng.normal(0, 1, 100), rng.normal(0, 1000, 400)])
    for data in (x, np.append(x, x[-1]), rng.choice(x, 500), np.append(x, 1e30)):
        assert 0 < floor(data) < 1e-3


@pytest.mark.parametrize("data", [[3.0], [0.0], [7.0] * 9, [0.0] * 9, [0.0] * 10**5 + [1.0]])
def test_degenerate_data_has_a_proper_prior(data):
    cell = read(data).packed.cells[0, 0]
    assert np.isfinite(cell).all()
    assert 0 < cell[4] < cell[1] ** 2
    for family in ("exponential", "poisson"):
        assert 0 < read(data, family).prior.rate < np.inf


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_only_collinear_columns_get_a_share_of_their_variance(dtype):
    a, b, c = np.random.default_rng(5).normal(size=(3, 2000))
    x = np.column_stack([a, b, 3 * a - b + 7, c, a]).astype(dtype)
    share = floor(x) / x.var(0, dtype=float)
    assert_allclose(share[[2, 4]], 1e-6)
    assert (share[[0, 1, 3]] < 1e-7).all()


def test_far_clusters_and_wild_rows_are_not_collinearity():
    x = np.random.default_rng(6).normal(size=(500, 2))
    assert (floor(x + 1e8 * (np.arange(500) % 2)[:, None]) < 1e-3).all()
    assert (floor(np.vstack([x, [1e30, 1e30]])) < 1e-3).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: NormalPrior(mean_sd=[1, -1]), r"mean_sd must be positive.*mean_sd\[1\] is -1"),
        (lambda: NormalPrior(np.nan), "mean_loc must be finite"),
        (lambda: NormalPrior(variance_floor=-1), "variance_floor must be non-negative"),
        (lambda: GammaPrior(0), "shape must be positive"),
        (lambda: BetaPrior(b=np.inf), "b must be positive and finite"),
        (lambda: DirichletPrior([1, 0]), r"concentration\[1\] is 0"),
        (
            lambda: MultivariateNormalPrior(scale=[[1, 2], [2, 1]]),
            "scale must be positive definite",
        ),
        (
            lambda: MultivariateNormalPrior(mean_covariance=[1, 2]),
            "mean_covariance must have shape",
        ),
        (lambda: read(X6, prior=NormalPrior([1, 2, 3])), r"mean_loc must .* shape \(2,\)"),
        (lambda: read(X6, prior=NormalPrior(variance_scale=GammaPrior([1, 2]))), "is shared"),
        (lambda: read(EYE, prior=MultivariateNormalPrior(df=1)), "df must be above 1"),
        (
            lambda: read(EYE, prior=MultivariateNormalPrior(scale=np.eye(3))),
            "scale must have shape",
        ),
        (lambda: read(X6, "categorical", prior=DirichletPrior([1, 2])), "the 6 levels"),
        (lambda: read(X6 * 1e160), r"scale 1.2e\+161"),
        (lambda: read(X6 * 1e-160), "scale 1.2e-159"),
        (lambda: read([-1e308, 1e308]), "scale"),
        (lambda: read(X6 * 1e160, "exponential"), "scale"),
        (lambda: read(X6 * 1e160, prior=NormalPrior(0, 1, 1, 1)), "scale"),
        (
            lambda: read([[1, np.nan], [2, np.nan]], nan_policy="omit"),
            r"data\[:, 1\] has no finite",
        ),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        build()
