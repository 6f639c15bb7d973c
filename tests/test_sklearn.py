"""GibbsMixture keeps scikit-learn's contract, and agrees with GaussianMixture on plain data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import mixwell as mw
from mixwell.sklearn import GibbsMixture

BRIEF = {"draws": 40, "warmup": 20, "chains": 2, "thin": 1}
brief_runs = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
covariances = [[[1, 0.5], [0.5, 2]], [[1, -0.3], [-0.3, 1]]]
X = mw.Mixture([0.3, 0.7], mw.MultivariateNormal([[0, 0], [8, 3]], covariances)).sample(900, rng=0)


@brief_runs
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_estimator_checks(kind):
    check_estimator(GibbsMixture(2, covariance_type=kind, **BRIEF), on_skip=None)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_agrees_with_gaussian_mixture(kind, columns):
    x = X[:, :columns]
    ours = GibbsMixture(2, covariance_type=kind, random_state=0).fit(x)
    theirs = GaussianMixture(2, covariance_type=kind, means_init=ours.means_, random_state=0).fit(x)
    assert ours.converged_
    for name in ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]:
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=0.05)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=0.1)
    assert_allclose(ours.score(x), theirs.score(x), atol=0.01)
    rows, labels = ours.sample(4000)
    assert rows.shape == (4000, columns)
    assert_allclose(rows[labels == 1].mean(0), ours.means_[1], atol=0.15)


@brief_runs
def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), GibbsMixture(random_state=0, **BRIEF))
    search = GridSearchCV(pipeline, {"gibbsmixture__n_components": [1, 2]}, cv=2).fit(X)
    assert search.best_params_ == {"gibbsmixture__n_components": 2}


@brief_runs
def test_an_integer_seed_gives_the_draws_of_gibbs():
    ours = GibbsMixture(2, random_state=3, n_jobs=2, **BRIEF).fit(X)
    assert_array_equal(ours.fit_.draws["mean"], mw.gibbs(X, 2, rng=3, **BRIEF).draws["mean"])
    states = [np.random.RandomState(1) for _ in range(2)]
    assert_array_equal(*(GibbsMixture(2, random_state=s, **BRIEF).fit(X).means_ for s in states))


def test_spherical_is_refused():
    with pytest.raises(ValueError, match="covariance_type must be one of 'full', 'tied', 'diag'"):
        GibbsMixture(covariance_type="spherical").fit(X)
