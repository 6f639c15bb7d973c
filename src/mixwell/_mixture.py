"""A mixture whose weights and components are known."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Floats, check_integer, seed_key
from ._components import Components
from ._components.base import log
from ._components.distributions import Distributions
from ._core import scoring
from ._core.model import Model
from ._core.outputs import DRAW, LOG_POSTERIOR, LOGPDF, MODE, POSTERIOR
from ._immutable import Immutable, frozen, spell
from ._input import normalise_weights, real_array
from ._limits import MAX_COMPONENTS
from ._observations import FLOAT64, Observations
from ._schema import Schema
from ._scoring import expectation, imputation, probabilities, sampling
from ._scoring.events import Pieces
from ._scoring.foreign import score_distributions
from ._scoring.front import score
from ._scoring.joint import score_union, weighted_sum
from ._scoring.outputs import undefined_error

if TYPE_CHECKING:
    from ._arguments import Seed

NanPolicy: TypeAlias = Literal["raise", "omit"]
Undefined: TypeAlias = Literal["raise", "nan"]


class Mixture(Immutable):
    """The distribution f(x) = Σ_j weights[j] f_j(x) of k components.

    `weights` are non-negative, and get normalised. `components` is a record such as
    `Normal`, or a list of k SciPy distributions. A mixture never changes or reorders them.

    Methods that take observations `x`, of shape S or with d columns S + (d,), also take an
    `Interval`, a `OneOf`, a union of those, or an `Observed`. They share these options:

    nan_policy
        "omit" leaves missing cells out of the likelihood; by default they are an error.
    undefined
        A row that no component can produce has no posterior. That raises
        `UndefinedPosteriorError`, or with "nan" gives NaN, or the label -1, in that row.
    workers
        The number of threads, or -1 for every core. It never changes a result.
    """

    _stored = ("weights", "_record", "_schema", "_log_weights", "_parameters")
    _schema: Schema
    _log_weights: Floats
    _parameters: Floats  # (k, factors, size), as the compiled Model takes them

    def __init__(self, weights: ArrayLike, components: Components | Sequence[Any]) -> None:
        given, weights = weights, normalise_weights(weights)
        if weights.ndim != 1 or len(weights) > MAX_COMPONENTS:
            raise ValueError(
                f"weights must have shape (k,), with k at most {MAX_COMPONENTS:,}, "
                f"got {weights.shape}"
            )
        if not isinstance(components, Components):
            components = Distributions.of(components)
        record = components._expand(len(weights))
        log_weights = log(weights)
        if (faint := weights < 1e-300).any():  # a share that underflows still has a logarithm
            logs = log(real_array("weights", given).astype(np.float64))
            log_weights[faint] = (logs - logs.max())[faint] + log_weights.max()
        self._store(
            weights=weights,
            _record=record,
            _schema=Schema.of(record),
            _log_weights=log_weights,
            _parameters=record._pack(),
        )

    @classmethod
    def _from_packed(cls, schema: Schema, log_weights: Floats, parameters: Floats) -> Mixture:
        """Wrap normalised log weights and packed parameters, with no check and no copy."""
        return cls._unchecked(_schema=schema, _log_weights=log_weights, _parameters=parameters)

    # Parameters and moments

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self._log_weights)

    @cached_property
    def weights(self) -> Floats:
        """The prior probability of each component, (k,)."""
        return frozen(np.exp(self._log_weights))

    @property
    def components(self) -> Any:
        """The record of the components, or the list of SciPy distributions."""
        record = self._record
        return list(record.members) if isinstance(record, Distributions) else record

    @cached_property
    def _record(self) -> Components:
        return self._schema.components(self._parameters)

    @cached_property
    def _model(self) -> Model:
        schema = self._schema
        log_weights, parameters = map(np.ascontiguousarray, (self._log_weights, self._parameters))
        return Model(schema.kernel, log_weights, parameters, schema.columns)

    @property
    def mean(self) -> Any:
        """E[X]: a number, or one for each column."""
        return weighted_sum(self.weights, self._record.mean.T)

    @property
    def variance(self) -> Any:
        """Var[X], within and between the components: a number, or one for each column."""
        with np.errstate(invalid="ignore", over="ignore"):
            about_the_mean = self._record.variance + (self._record.mean - self.mean) ** 2
        infinite = np.isinf(self._record.variance)  # even where the mean is infinite too
        return weighted_sum(self.weights, np.where(infinite, np.inf, about_the_mean).T)

    def component(self, j: int) -> Mixture:
        """Component `j` alone, as a mixture."""
        j = check_integer("j", j, -self.k, self.k - 1) % self.k
        alone = self._from_packed(self._schema, np.zeros(1), self._parameters[j : j + 1])
        alone._store(_record=self._record._select(j))
        return alone

    def __repr__(self) -> str:
        return f"Mixture({spell(self.weights)}, {self._record!r})"

    # Which component?

    def posterior(
        self,
        x: Any,
        *,
        nan_policy: NanPolicy = "raise",
        return_logpdf: bool = False,
        undefined: Undefined = "raise",
        out: NDArray[Any] | None = None,
        workers: int = 1,
    ) -> Any:
        """P(Z = j | x), of shape S + (k,); with `return_logpdf`, also log f(x) from that pass."""
        return score(self, x, POSTERIOR, nan_policy, undefined, workers, out, return_logpdf)

    def log_posterior(
        self,
        x: Any,
        *,
        nan_policy: NanPolicy = "raise",
        return_logpdf: bool = False,
        undefined: Undefined = "raise",
        out: NDArray[Any] | None = None,
        workers: int = 1,
    ) -> Any:
        """The logarithm of `posterior`, accurate where that underflows or rounds to 1."""
        return score(self, x, LOG_POSTERIOR, nan_policy, undefined, workers, out, return_logpdf)

    def predict(
        self,
        x: Any,
        *,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Any:
        """The most probable component of each row; the first, in a tie."""
        return score(self, x, MODE, nan_policy, undefined, workers)

    def sample_labels(
        self,
        x: Any,
        *,
        rng: Seed | None = None,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Any:
        """A component for each row, drawn from its posterior."""
        return score(self, x, DRAW, nan_policy, undefined, workers, key=seed_key(rng))

    # What follows from it?

    def expect(
        self,
        values: Any,
        given: Any = None,
        *,
        nan_policy: NanPolicy = "raise",
        undefined: Undefined = "raise",
        workers: int = 1,
    ) -> Any:
        """E[Y | given] = Σ_j P(Z = j | given) m_j, where m_j is Y's mean in component j.

        `values` holds the m_j: (k,), S + (k,), a list of k functions of the observations, or
        one function for all. A function maps an array of rows to one number a row, and may be
        called on any batch of rows. Given an event, missing cells or nothing, it is averaged over
        what is unknown. A component of probability 0 does not count, even if its value is NaN.
        """
        return expectation.expect(self, values, given, nan_policy, undefined, workers)

    def update(self, x: Any, *, nan_policy: NanPolicy = "raise") -> Mixture:
        """The mixture of a future draw from the component that gave one observation or event."""
        log_weights = score(self, x, LOG_POSTERIOR, nan_policy, "nan", dtype=FLOAT64)
        if log_weights.size != self.k:
            raise ValueError(
                f"x must be one observation or event, got rows of shape {log_weights.shape[:-1]}; "
                "for several from one component, update with each in turn"
            )
        if np.isnan(log_weights := np.asarray(log_weights)).any():
            raise undefined_error("x", 0, (), instead="")
        updated = self._from_packed(self._schema, log_weights.ravel(), self._parameters)
        updated._store(_record=self._record)
        return updated

    def impute(self, x: Any) -> Any:
        """A copy of `x` with each missing cell at its conditional mean, or most probable level.

        A frame or series comes back as one, and anything else as an array.
        """
        return imputation.impute(self, x)

    # The marginal distribution

    def logpdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The log density or mass of each row. For an event of some width, its log probability."""
        return score(self, x, LOGPDF, nan_policy, "raise", workers)

    def pdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The density or mass of each row."""
        return probabilities.exp(self.logpdf(x, nan_policy=nan_policy, workers=workers))

    def log_probability(
        self, event: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1
    ) -> Any:
        """log P(X in event), accurate in far tails, for very narrow intervals and close to 0."""
        return probabilities.log_probability(self, event, nan_policy, workers, relative=True)

    def probability(self, event: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """P(X in event). An exact value of a continuous family has probability 0."""
        return probabilities.exp(probabilities.log_probability(self, event, nan_policy, workers))

    def cdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """P(X <= x)."""
        return probabilities.tail(self, x, False, nan_policy, workers)

    def ccdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """P(X > x), accurate where `cdf` rounds to 1."""
        return probabilities.tail(self, x, True, nan_policy, workers)

    def icdf(self, q: ArrayLike, *, workers: int = 1) -> Any:
        """The quantile: the least x with P(X <= x) >= q."""
        return probabilities.quantile(self, q, False, workers)

    def iccdf(self, q: ArrayLike, *, workers: int = 1) -> Any:
        """The least x with P(X > x) <= q, which reaches further into the tail than `icdf` can."""
        return probabilities.quantile(self, q, True, workers)

    def sample(
        self,
        size: int | tuple[int, ...] = (),
        *,
        rng: Seed | None = None,
        return_labels: bool = False,
        trials: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Any:
        """Independent draws, each a label and then a value from that component.

        Binomial `trials` or Poisson `exposure` is a number, or one for each draw.
        """
        return sampling.sample(self, size, rng, return_labels, trials, exposure)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the mixture and its weighted components with Matplotlib."""
        from ._plots import plot_mixture

        return plot_mixture(self, ax=ax, **options)

    # The Scorer protocol

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        if not self._schema.record._kernel:
            return score_distributions(self._record, self._log_weights, rows, output, *targets)
        return scoring.score(
            self._model, rows.values, rows.upper, rows.size, rows.omit, output, *targets
        )

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> int:
        return score_union(self, self._log_weights, rows, output, *targets)
