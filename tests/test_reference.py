"""The NumPy oracle, against SciPy, worked examples and its own priors."""

import ast
import doctest
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixwell import reference
from mixwell._results.diagnostics import describe


def test_it_imports_nothing_from_the_library():
    for node in ast.walk(ast.parse(Path(reference.__file__).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0 and not node.module.startswith("mixwell")
        elif isinstance(node, ast.Import):
            assert not any(alias.name.startswith("mixwell") for alias in node.names)


def test_its_example_runs():
    assert doctest.testmod(reference) == (0, 5)


def test_posteriors():
    expected = [0.47536688641867169, 0, 0.52463311358132831]
    arguments = [-900, 5, -901], [0.25, 0, 0.75]
    assert_allclose(reference.posterior(*arguments), expected, rtol=1e-12)
    assert_allclose(np.exp(reference.log_posterior(*arguments)), expected, rtol=1e-12)

    a = np.random.default_rng(0).normal(0, 50, (20, 4))
    assert_allclose(reference.posterior(a), special.softmax(a, axis=1), rtol=1e-12)
    assert_allclose(reference.logsumexp(a, 0), special.logsumexp(a, 0), rtol=1e-12)
    assert reference.logsumexp([-np.inf] * 3) == -np.inf


def test_labels_follow_the_posterior():
    log_density = np.tile(np.log([1, 0.5, 1, 0.1, 1]), (20_000, 1))
    labels = reference.sample_labels(log_density, [0, 0.2, 0, 0.8, 0], np.random.default_rng(0))
    assert set(labels) == {1, 3}
    assert stats.binomtest((labels == 1).sum(), len(labels), 5 / 9).pvalue > 1e-4


@pytest.mark.parametrize("columns", [(), (3,)])
def test_scalar_log_densities(columns):
    rng = np.random.default_rng(0)
    x, size = rng.integers(0, 4, (9, *columns)), rng.integers(4, 9, 9)
    a, b = rng.uniform(0.1, 0.9, (2, 2, *columns))
    rows, sizes = x[:, None], size.reshape(9, 1, *[1] * len(columns))
    p = rng.dirichlet(np.ones(4), (2, *columns))
    for ours, terms in [
        (reference.normal_log_density(x, a, b), stats.norm.logpdf(rows, a, b**0.5)),
        (reference.exponential_log_density(x, a), stats.expon.logpdf(rows, scale=1 / a)),
        (reference.poisson_log_density(x, a, size), stats.poisson.logpmf(rows, a * sizes)),
        (reference.binomial_log_density(x, a, size), stats.binom.logpmf(rows, sizes, a)),
        (reference.categorical_log_density(x, p), np.log((np.eye(4)[rows] * p).sum(-1))),
    ]:
        assert_allclose(ours, terms.reshape(9, 2, -1).sum(axis=2), rtol=1e-12)


def test_multivariate_normal_log_density():
    rng = np.random.default_rng(0)
    x, mean = rng.normal(size=(9, 3)), rng.normal(size=(2, 3))
    covariance = stats.wishart.rvs(6, np.eye(3), size=2, random_state=rng)
    expected = [stats.multivariate_normal.logpdf(x, mean[j], covariance[j]) for j in range(2)]
    ours = reference.multivariate_normal_log_density(x, mean, covariance)
    assert_allclose(ours.T, expected, rtol=1e-12)


SIZES = np.array([1, 2, 3, 4])
SCALE = np.array([[4.0, 2.0], [2.0, 6.0]])
NORMAL = {"mean_loc": 1.0, "mean_sd": 0.7, "variance_shape": 6.0}
MULTIVARIATE = {"mean_loc": np.ones(2), "mean_covariance": SCALE / 10, "df": 11, "scale": SCALE}
LEVELS = np.array([[1.0, 2.0, 1.0], [3.0, 1.0, 0.0]])

# sweep, its options, the shape of a component's location, and the parameters' prior means
CASES = [
    ("normal", NORMAL | {"variance_scale": 10.0}, (), {"mean": 1, "variance": 2}),
    ("normal", NORMAL | {"scale_prior": (8, 2)}, (2,), {"mean": 1, "variance": 0.8}),
    (
        "normal",
        NORMAL | {"scale_prior": (8, 2), "shared_variance": True},
        (),
        {"mean": 1, "variance": 0.8},
    ),
    ("multivariate_normal", MULTIVARIATE, (2,), {"mean": 1, "covariance": SCALE / 8}),
    (
        "multivariate_normal",
        MULTIVARIATE | {"shared_variance": True},
        (2,),
        {"mean": 1, "covariance": SCALE / 8},
    ),
    ("exponential", {"shape": 5, "rate": 2}, (2,), {"rate": 2.5}),
    ("poisson", {"shape": 5, "rate": 4, "exposure": SIZES}, (), {"rate": 1.25}),
    ("binomial", {"a": 2, "b": 6, "trials": SIZES}, (), {"p": 0.25}),
    ("binomial", {"a": 2, "b": 6}, (3,), {"p": 0.25}),
    ("categorical", {"level_concentration": LEVELS}, (2, 3), {"p": LEVELS / 4}),
]


def simulate(family, options, state, rng):
    z = (rng.random(len(SIZES)) > state["weights"][0]).astype(int)
    if family == "normal":
        return rng.normal(state["mean"][z], state["variance"][z] ** 0.5)
    if family == "multivariate_normal":
        noise = np.linalg.cholesky(state["covariance"])[z] @ rng.normal(size=(len(z), 2, 1))
        return state["mean"][z] + noise[..., 0]
    if family == "exponential":
        return rng.exponential(1 / state["rate"][z])
    if family == "poisson":
        return rng.poisson(state["rate"][z] * options["exposure"])
    if family == "binomial":
        return rng.binomial(options.get("trials", 1), state["p"][z])
    return rng.multinomial(1, state["p"][z]).argmax(axis=-1)


@pytest.mark.parametrize(("family", "options", "shape", "means"), CASES)
def test_sweeps_on_their_own_data_keep_the_prior(family, options, shape, means):
    """Geweke's test: alternately drawing data and parameters must leave the prior in place."""
    rng = np.random.default_rng(0)
    sweep = getattr(reference, f"{family}_sweep")
    expected = {"weights": np.array([0.25, 0.75])}
    for name, mean in means.items():
        expected[name] = np.full((2, *(mean.shape if name == "covariance" else shape)), mean, float)

    state, history = expected, []
    for _ in range(3000):
        x = simulate(family, options, state, rng)
        state = sweep(x, state, rng, concentration=np.array([1, 3]), **options)
        history.append(np.concatenate([state[name].ravel() for name in expected]))

    draws = np.array([history])
    error = draws.mean(axis=(0, 1)) - np.concatenate([v.ravel() for v in expected.values()])
    assert np.all(np.abs(error) <= 4.5 * np.nan_to_num(describe(draws, 0.9)[5]))


def test_poisson_sweeps_match_exact_enumeration():
    rng = np.random.default_rng(0)
    x, events = np.array([0, 1, 1, 7, 9]), []
    state = {"weights": np.array([0.5, 0.5]), "rate": np.array([1.0, 5.0])}
    for _ in range(8000):
        state = reference.poisson_sweep(x, state, rng, shape=1, rate=1)
        z = state["labels"]
        events.append([z[0] == z[1], z[0] == z[4], z.min() == z.max()])
    draws = np.array([events], dtype=float)
    exact = [0.84653012888523175, 0.04367098056390237, 0.015262579112916894]
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - exact) < 4 * describe(draws, 0.9)[5])
