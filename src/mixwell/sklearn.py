"""`gibbs` as a scikit-learn estimator, in the place of `GaussianMixture`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arguments import Floats, Integers, check_choice, check_integer
from ._fitting.gibbs import gibbs
from ._limits import MAX_FITTED_COMPONENTS

__all__ = ["GibbsMixture"]

_FAMILIES = {"full": "multivariate_normal", "tied": "multivariate_normal", "diag": "normal"}


class GibbsMixture(DensityMixin, BaseEstimator):
    """A Bayesian Gaussian mixture. Predictions are averaged over the posterior draws.

    Parameters
    ----------
    n_components
        The number of components.
    covariance_type
        "full", "tied" (one covariance for all components) or "diag".
    prior, concentration, draws, warmup, chains, thin
        As in `mixwell.gibbs`. The prior is a `NormalPrior` for "diag", and otherwise a
        `MultivariateNormalPrior`.
    n_jobs
        Threads. None means 1, and -1 every core. It changes no result.
    random_state
        None, an integer, a `RandomState` or a `Generator`.

    Attributes
    ----------
    weights_, means_, covariances_
        Posterior means, shaped as in `GaussianMixture`.
    precisions_, precisions_cholesky_
        The inverses of `covariances_`, and their factors.
    converged_, n_iter_
        Whether the chains passed their diagnostics, and how many steps each took.
    fit_
        The `mixwell.Fit`, with the draws, summaries and plots.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        prior: Any = None,
        concentration: Any = 1.0,
        draws: int = 1000,
        warmup: int | None = None,
        chains: int = 4,
        thin: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.prior = prior
        self.concentration = concentration
        self.draws = draws
        self.warmup = warmup
        self.chains = chains
        self.thin = thin
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the posterior. `y` is ignored."""
        kind = check_choice("covariance_type", self.covariance_type, _FAMILIES)
        k = check_integer("n_components", self.n_components, 1, MAX_FITTED_COMPONENTS)
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self.fit_ = fit = gibbs(
            X,
            k,
            _FAMILIES[kind],
            draws=self.draws,
            warmup=self.warmup,
            chains=self.chains,
            thin=self.thin,
            rng=self._rng(),
            workers=self._workers(),
            progress=False,
            prior=self.prior,
            concentration=self.concentration,
            shared_variance=kind == "tied",
        )
        means = {name: draws.mean((0, 1)) for name, draws in fit.draws.items()}
        self.weights_, self.means_ = means["weights"], means["mean"].reshape(k, -1)
        if kind == "diag":
            self.covariances_ = means["variance"].reshape(k, -1)
            self.precisions_ = 1 / self.covariances_
            self.precisions_cholesky_ = np.sqrt(self.precisions_)
        else:
            self.covariances_ = means["covariance"][0] if kind == "tied" else means["covariance"]
            factor = np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances_)).mT)
            self.precisions_, self.precisions_cholesky_ = factor @ factor.mT, factor
        self.converged_, self.n_iter_ = fit.converged, fit.warmup + fit.thin * self.draws
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Integers:
        """The most probable component of each row."""
        X = self._rows(X)
        return self.fit_.predict(X, workers=self._workers())

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each component, (n_samples, n_components)."""
        X = self._rows(X)
        return self.fit_.posterior(X, workers=self._workers())

    def score_samples(self, X: Any) -> Floats:
        """The log posterior predictive density of each row."""
        X = self._rows(X)
        return self.fit_.logpdf(X, workers=self._workers())

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """New rows from the posterior predictive distribution, with their components."""
        check_is_fitted(self)
        n = check_integer("n_samples", n_samples, 1)
        X, labels = self.fit_.sample_predictive(n, rng=self._rng(), return_labels=True)
        return X.reshape(n, -1), labels

    def _rows(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _rng(self) -> Any:
        """An integer seeds as it does in `gibbs`. None follows scikit-learn's global state."""
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return check_random_state(self.random_state).randint(2**63, dtype=np.int64)
        return self.random_state

    def _workers(self) -> int:
        return 1 if self.n_jobs is None else self.n_jobs
