"""The result of `infer_k`."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._immutable import Immutable
from .._mixture import Mixture, NanPolicy
from .._results.average import Average
from .._results.summary import check_interval
from .._schema import Observations, Schema
from .accuracy import Accuracy

if TYPE_CHECKING:
    from .._fitting.target import Point

_SHOWN = 0.005  # a smaller probability gets no row of the table
_MOST_ROWS = 15


class KPosterior(Immutable):
    """The posterior over the number of components. `infer_k` builds it.

    k counts the components of the population. Some may have no row in the data, so the number
    that are occupied can be smaller.

    Attributes
    ----------
    prior
        The components' prior, with every field filled in.
    warmup, thin
        The iterations that each chain discarded at first, and took for each kept draw.
    """

    _stored = (
        *("prior", "warmup", "thin", "_schema", "_table", "_convergence_problem"),
        *("_ks", "_log_weights", "_parameters", "_observations", "_counts"),
    )
    prior: Any
    warmup: int
    thin: int
    _schema: Schema
    _table: Floats  # (3, max_k): P(k), P(occupied), and the standard error of P(k)
    _convergence_problem: str | None
    _ks: Integers  # of each draw
    _log_weights: Floats  # the components of all draws, end to end
    _parameters: Floats
    _observations: Observations
    _counts: NDArray[Any] | None

    def __init__(
        self,
        schema: Schema,
        shares: Floats,
        points: list[Point],
        *,
        max_k: int,
        prior: Any,
        observations: Observations,
        counts: NDArray[Any] | None,
        warmup: int,
        thin: int,
    ) -> None:
        accuracy = Accuracy.of(shares, thin)
        table = np.vstack([shares.mean((0, 1)), accuracy.errors[0]])[:, 1:]
        self._store(
            prior=prior,
            warmup=warmup,
            thin=thin,
            _schema=schema,
            _table=np.pad(table, [(0, 0), (0, max_k - table.shape[1])]),
            _convergence_problem=accuracy.problem(thin),
            _ks=np.array([len(point.log_weights) for point in points]),
            _log_weights=np.concatenate([point.log_weights for point in points]),
            _parameters=np.concatenate([point.parameters for point in points]),
            _observations=observations,
            _counts=counts,
        )

    @property
    def probabilities(self) -> dict[int, float]:
        """The posterior probability of each k, from 1 to max_k."""
        return dict(enumerate(self._table[0].tolist(), 1))

    @property
    def occupied(self) -> dict[int, float]:
        """The same for the number of components that have at least one row."""
        return dict(enumerate(self._table[1].tolist(), 1))

    @property
    def mcse(self) -> dict[int, float]:
        """The Monte Carlo standard error of each of `probabilities`."""
        return dict(enumerate(self._table[2].tolist(), 1))

    @property
    def mode(self) -> int:
        """The most probable k."""
        return int(self._table[0].argmax()) + 1

    @property
    def converged(self) -> bool:
        """Whether every probability, cumulative ones too, has a standard error of at most 0.02."""
        return self._convergence_problem is None

    @property
    def family(self) -> str:
        return self._schema.family

    def logpdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The log posterior predictive density or mass, averaged over k and the parameters."""
        return self._predictive.logpdf(x, nan_policy=nan_policy, workers=workers)

    def pdf(self, x: Any, *, nan_policy: NanPolicy = "raise", workers: int = 1) -> Any:
        """The posterior predictive density or mass."""
        return np.exp(self.logpdf(x, nan_policy=nan_policy, workers=workers))

    @cached_property
    def _predictive(self) -> Mixture:
        return self._mixture(self._log_weights - np.log(len(self._ks)), self._parameters)

    def _draw(self, index: int) -> Mixture:
        start = self._ks[:index].sum()
        own = slice(start, start + self._ks[index])
        return self._mixture(self._log_weights[own], self._parameters[own])

    def _mixture(self, log_weights: Floats, parameters: Floats) -> Mixture:
        return Average(self._schema, log_weights, parameters[None, None]).predictive

    def plot(
        self, axes: Any = None, *, column: Any = 0, interval: float = 0.95, bins: Any = None
    ) -> Any:
        """Draw the probabilities, and the averaged density of one column with a credible band.

        `axes` is a pair of matplotlib axes, or None for a new figure. Returns the pair.
        """
        from .picture import plot

        return plot(self, axes, column, check_interval(interval), bins)

    def __repr__(self) -> str:
        heights = self._table[:2].max(0)
        shown = np.sort(np.argsort(-heights, kind="stable")[:_MOST_ROWS])
        shown = shown[heights[shown] >= min(_SHOWN, heights.max())]
        lines = [
            f"KPosterior(family={self.family!r}, mode={self.mode}, converged={self.converged})",
            "    k  probability   mcse  occupied",
        ]
        for i in shown:
            probability, occupied, error = self._table[:, i]
            lines.append(f"{i + 1:5d}  {probability:11.3f}  {error:5.3f}  {occupied:8.3f}")
        probability, occupied = np.delete(self._table[:2], shown, axis=1).sum(1)
        if max(probability, occupied) >= 0.0005:
            lines.append(f"other  {probability:11.3f}  {'':5}  {occupied:8.3f}")
        if self._convergence_problem is not None:
            lines.append(self._convergence_problem)
        return "\n".join(lines)
