"""em against published optima, scikit-learn and closed forms."""

import sys

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import mixwell as mw

SEEDS = range(8)


def read(shared, name):
    return np.loadtxt(shared / "data" / f"{name}.csv", delimiter=",", skiprows=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_flat_likelihood_of_deaths(shared, seed):
    values, counts = read(shared, "deaths").T
    mixture = mw.em(values, 2, "poisson", counts=counts, prior="flat", rng=seed).mixture
    np.testing.assert_allclose(mixture.components.rate, [1.2560951, 2.6634044], atol=1e-7, rtol=0)
    assert mixture.weights[1] == pytest.approx(0.6401146, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "k", "family", "log_likelihood", "free"),
    [
        ("carcinoma", 2, "bernoulli", -317.2568, 15),
        ("carcinoma", 3, "bernoulli", -293.705, 23),
        ("carcinoma", 4, "bernoulli", -289.2858, 31),
        ("gss82", 3, "categorical", -2754.5454, 20),
    ],
)
def test_latent_classes(shared, name, k, family, log_likelihood, free):
    data = read(shared, name)
    for seed in SEEDS:
        result = mw.em(data, k, family, prior="flat", rng=seed)
        assert result.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
        assert result.bic == pytest.approx(free * np.log(len(data)) - 2 * result.log_likelihood)


@pytest.mark.parametrize("kind", ["full", "diag", "tied"])
@pytest.mark.parametrize(("k", "d"), [(2, 1), (5, 1), (3, 2), (6, 3), (4, 8)])
def test_no_worse_than_scikit_learn(kind, k, d):
    rng = np.random.default_rng([k, d])
    roots = rng.normal(size=(k, d, 2 * d))
    components = mw.MultivariateNormal(rng.normal(0, 2, (k, d)), roots @ roots.mT / (2 * d))
    y = mw.Mixture(rng.dirichlet([4] * k), components).sample(1000, rng=rng)
    peer = GaussianMixture(k, covariance_type=kind, tol=1e-4, max_iter=500, random_state=0).fit(y)
    family = "normal" if kind == "diag" else "multivariate_normal"
    result = mw.em(y, k, family, prior="flat", shared_variance=kind == "tied", rng=0)
    assert result.log_likelihood >= 1000 * peer.score(y) - 1e-6
    assert result.bic + 2 * result.log_likelihood == pytest.approx(
        peer.bic(y) + 2000 * peer.score(y)
    )


def test_an_offset_changes_only_the_means():
    y = np.random.default_rng(0).normal(np.repeat([0, 3], 1000))
    near, far = (mw.em(y + offset, 2, prior="flat", rng=0).mixture for offset in (0, 1e9))
    np.testing.assert_allclose(far.components.mean - 1e9, near.components.mean, atol=1e-4)
    np.testing.assert_allclose(far.components.variance, near.components.variance, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_spare_components_never_lower_the_likelihood(seed):
    y = np.random.default_rng(seed).poisson(4, 1000)
    results = [mw.em(y, k, "poisson", prior="flat", rng=seed) for k in (1, 2, 3)]
    assert np.diff([result.log_likelihood for result in results]).min() > -1e-6
    assert results[-1].mixture.components.rate.max() <= y.max()


def test_a_shape_below_one_puts_the_mode_on_the_boundary():
    y = np.repeat([0, 40, 60], [10, 5, 5])
    result = mw.em(y, 2, "poisson", prior=mw.GammaPrior(0.5, 0.1), rng=0)
    np.testing.assert_allclose(result.mixture.components.rate, [0, 499.5 / 10.1])
    assert result.converged


def test_a_rare_level_keeps_a_component_under_a_sparse_prior():
    y = np.random.default_rng(0).integers(2, size=(60, 4))
    y[0, 0] = 2
    result = mw.em(y, 3, "categorical", prior=mw.DirichletPrior(0.5), rng=0)
    assert np.isfinite(result.log_likelihood)


def test_zero_waits():
    rng = np.random.default_rng(0)
    y = rng.exponential(np.repeat([10, 300], 200)).round()
    rates = mw.em(y, 2, "exponential", prior="flat", rng=0).mixture.components.rate
    np.testing.assert_allclose(1 / rates, [10, 300], rtol=0.25)
    with pytest.warns(mw.ConvergenceWarning, match="unbounded"):
        assert not mw.em(np.zeros(9), 1, "exponential", prior="flat").converged


def test_init_chooses_a_mode_unless_there_are_starts_too():
    y = np.random.default_rng(0).normal(np.repeat([0, 20, 50], 100))
    model = {"init": mw.Mixture([1, 2], mw.Normal([0, 35], sd=[1, 15])), "prior": "flat", "rng": 0}
    assert mw.em(y, 2, **model).mixture.components.mean == pytest.approx([0, 35], abs=0.5)
    assert mw.em(y, 2, starts=5, **model).mixture.components.mean == pytest.approx(
        [10, 50], abs=0.5
    )


@pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
def test_a_ridge_in_tiny_data_is_not_followed_for_long(monkeypatch):
    module, allowed = sys.modules["mixwell._fitting.em"], []
    climb = module.climb
    monkeypatch.setattr(module, "climb", lambda *args: allowed.append(args[2]) or climb(*args))
    x = np.random.default_rng(0).normal(size=(21, 7))
    mw.em(np.where(np.tile(np.eye(7), (3, 1)), x, np.nan), 3, nan_policy="omit", rng=0)
    assert max(allowed) < 10_000
