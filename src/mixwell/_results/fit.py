"""The result of `gibbs`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import Floats, Integers, check_flag, check_integer, thread_count
from .._core.outputs import LOGPDF, MODE, POSTERIOR
from .._immutable import Immutable, frozen
from .._mixture import Mixture, NanPolicy, Undefined
from .._schema import Observations, Schema
from . import convergence, export, pictures, queries
from .average import Average
from .diagnostics import rhat_and_bulk_size
from .layout import Layout
from .summary import Summary, check_interval
from .waic import WAIC

if TYPE_CHECKING:
    from .._arguments import Seed


class Fit(Immutable):
    """Posterior draws of a mixture, and what follows from them. `gibbs` builds it.

    Scoring methods take the observations and options of `Mixture`, and average over the draws.
    With no observations they score the fitted rows, whose known labels they respect.

    Attributes
    ----------
    prior
        The prior that was used, with every field filled in.
    warmup, thin
        The steps that each chain discarded at first, and took for each kept draw.
    """

    _stored = (
        *("prior", "warmup", "thin", "_schema", "_log_weights", "_parameters"),
        *("_observations", "_counts", "_labels", "_free", "_shared_variance"),
    )
    prior: Any
    warmup: int
    thin: int
    _schema: Schema
    _log_weights: Floats  # (chain, draw, k), relabelled
    _parameters: Floats  # (chain, draw, k, factors, size), relabelled
    _observations: Observations | None  # (n,), in the caller's order
    _counts: NDArray[Any] | None
    _labels: Integers | None
    _free: dict[str, Any]  # by key of `draws`: False where the user fixed a parameter
    _shared_variance: bool

    def __init__(
        self,
        schema: Schema,
        log_weights: Floats,
        parameters: Floats,
        *,
        prior: Any,
        observations: Observations | None,
        counts: NDArray[Any] | None,
        labels: NDArray[Any] | None,
        free: Mapping[str, Any],
        shared_variance: bool,
        warmup: int,
        thin: int,
    ) -> None:
        self._store(
            prior=prior,
            warmup=warmup,
            thin=thin,
            _schema=schema,
            _log_weights=log_weights,
            _parameters=parameters,
            _observations=observations,
            _counts=counts,
            _labels=None if labels is None else np.asarray(labels, np.int64),
            _free=dict(free),
            _shared_variance=shared_variance,
        )

    # The model and its draws

    @property
    def k(self) -> int:
        """The number of components."""
        return self._log_weights.shape[2]

    @property
    def family(self) -> str:
        return self._schema.family

    @property
    def columns(self) -> list[str] | None:
        """The names of the fitted columns, if they had any."""
        return None if self._schema.names is None else list(self._schema.names)

    @property
    def levels(self) -> Any:
        """The categorical levels in the order of `draws["p"]`; for several columns, a list each."""
        return getattr(self._average[0].components, "levels", None)

    @property
    def draws(self) -> dict[str, Floats]:
        """A read-only array (chain, draw, k, ...) for each parameter, in the data's units."""
        return dict(self._draws)

    @cached_property
    def _draws(self) -> dict[str, Floats]:
        draws = {"weights": np.exp(self._log_weights), **self._schema.unpack(self._parameters)}
        return {name: frozen(array) for name, array in draws.items()}

    def map(self, function: Callable[[Mixture], Any]) -> NDArray[Any]:
        """`function(mixture)` for each draw, as an array (chain, draw, ...)."""
        if not callable(function):
            raise TypeError(f"function must be callable, got {type(function).__name__}")
        results = np.array([function(mixture) for mixture in self._average])
        return results.reshape(*self._log_weights.shape[:2], *results.shape[1:])

    def mean_mixture(self) -> Mixture:
        """The mixture at the posterior mean of each parameter."""
        return self._average.mean()

    def __repr__(self) -> str:
        chains, length, k = self._log_weights.shape
        return (
            f"Fit(family={self.family!r}, k={k}, chains={chains}, draws={length}, "
            f"converged={self.converged})"
        )

    # Summaries and diagnostics

    @property
    def converged(self) -> bool:
        """Whether every free parameter has R-hat <= 1.01 and bulk ESS >= 400."""
        return bool(convergence.passes(*self._diagnostics).all())

    def summary(self, interval: float = 0.95) -> Summary:
        """Estimates, a central credible `interval` and diagnostics for each parameter."""
        interval, note = check_interval(interval), convergence.convergence_problem(self)
        return Summary(self._layout, self._draws, self._diagnostics, interval, note)

    def waic(self, *, workers: int = 1) -> WAIC:
        """The widely applicable information criterion of the fitted rows, with their counts."""
        rows = self._fitted_rows("waic")
        check_integer("the number of draws", len(self._average), 2)
        logpdf, variance = np.empty((2, *rows.shape))
        self._average.run(rows, None, logpdf, variance, self._labels, thread_count(workers))
        return WAIC(logpdf, variance, self._counts)

    @cached_property
    def _layout(self) -> Layout:
        shapes = {name: draws.shape[2:] for name, draws in self._draws.items()}
        return Layout(self._schema, shapes, self._free, self._shared_variance)

    @cached_property
    def _diagnostics(self) -> Floats:
        """R-hat and the bulk ESS, as two rows, in the order of `_layout`."""
        return self._layout.measure(rhat_and_bulk_size, self._draws)

    # Scoring

    def posterior(
        self,
        x: Any = None,
        *,
        nan_policy: NanPolicy = "raise",
        return_logpdf: bool = False,
        undefined: Undefined = "raise",
        out: NDArray[Any] | None = None,
        workers: int = 1,
    ) -> Any:
        """The mean of P(Z = j | x) over the draws; with `return_logpdf`, also `logpdf(x)`."""
        return queries.score(self, x, POSTERIOR, nan_policy, undefined, workers, out, return_logpdf)

    def predict(
        self,
        x: Any = None,
        *,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Any:
        """The component with the largest `posterior` in each row."""
        return queries.score(self, x, MODE, nan_policy, undefined, workers)

    def logpdf(self, x: Any = None, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The log posterior predictive density or mass: the log of the mean over the draws."""
        return queries.score(self, x, LOGPDF, nan_policy, "raise", workers)

    def pdf(self, x: Any = None, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The posterior predictive density or mass."""
        return np.exp(self.logpdf(x, nan_policy=nan_policy, workers=workers))

    def expect(
        self,
        values: Any,
        given: Any = None,
        *,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Any:
        """The mean of `Mixture.expect` over the draws. `given` defaults to the fitted rows."""
        return queries.expect(self, values, given, nan_policy, undefined, workers)

    def sample_labels(
        self,
        x: Any = None,
        *,
        rng: Seed | None = None,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Integers:
        """A label for each row under each draw, (chain, draw, n)."""
        labels = queries.sample_labels(self, x, rng, nan_policy, undefined, workers)
        return labels.reshape(*self._log_weights.shape[:2], *labels.shape[1:])

    def sample_predictive(
        self,
        size: int | tuple[int, ...] = (),
        *,
        rng: Seed | None = None,
        return_labels: bool = False,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Any:
        """Independent new observations, each from a draw picked at random. See `Mixture.sample`."""
        result = self._average.predictive.sample(
            size, rng=rng, return_labels=return_labels, trials=trials, exposure=exposure
        )
        return (result[0], result[1] % self.k) if return_labels else result

    @cached_property
    def _average(self) -> Average:
        return Average(self._schema, self._log_weights, self._parameters)

    def _fitted_rows(self, purpose: str) -> Observations:
        if self._observations is None:
            raise ValueError(f"{purpose} needs the fitted data, which a Dask fit does not keep")
        return self._observations

    # Plots and export

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str | None = None,
        columns: Any = None,
        interval: float = 0.95,
        bins: Any = None,
    ) -> Any:
        """Draw the fit with matplotlib, and return the axes.

        kind
            "density": the data, the components, and their sum with a credible band.
            "membership": each component's probability along one column.
            "ellipses": two normal columns. "profile": parameters across the columns.
        columns
            The names or positions of the columns to show.
        interval
            The probability within bands, error bars and ellipses.
        bins
            The histogram's approximate number of bins, or their edges.
        """
        return pictures.plot(self, ax, kind, columns, check_interval(interval), bins)

    def plot_trace(self, parameters: str | Sequence[str] | None = None) -> Any:
        """Draw each chain's path, a panel for each parameter, and return the array of axes.

        `parameters` are keys of `draws`, or names from the summary. The default is every free
        parameter, or the least converged if there are many.
        """
        return pictures.plot_trace(self, parameters)

    def to_arviz(self, *, log_likelihood: bool = False) -> Any:
        """The draws as an InferenceData (ArviZ 0.23) or a DataTree (ArviZ 1.x).

        `log_likelihood` adds the (chain, draw, observation) array that `arviz.loo` needs.
        """
        return export.to_arviz(self, check_flag("log_likelihood", log_likelihood))
