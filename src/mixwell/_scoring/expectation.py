"""E[Y | X] = Σ_j P(Z = j | X) m_j(X), for constants and for functions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._core.outputs import EXPECTATION, LOG_DENSITY, POSTERIOR
from .._input import real_array
from .._input.blocks import BLOCK, blocks
from .._input.forms import holds_dask
from .._input.lazy import real_or_dask
from .._observations import Observations
from .averages import NoAverage, average
from .cubature import mean_over_gaps
from .events import Pieces
from .front import score
from .joint import evaluate, first_true, in_batches, weighted_sum
from .laws import law_of

if TYPE_CHECKING:
    from .._mixture import Mixture


def expect(
    mixture: Mixture, values: Any, given: Any, nan_policy: str, undefined: str, workers: int
) -> Any:
    options = (nan_policy, undefined, workers)
    if has_functions(values):
        means = FunctionMeans(mixture, values)
        if given is None:
            return means.overall()
        return score(means, given, EXPECTATION, *options, name="given")
    constants = read_constants(values, mixture.k, given)
    if given is not None:
        return score(mixture, given, EXPECTATION, *options, constants=constants, name="given")
    result = np.empty(constants.shape[:-1])
    for block in blocks(result.shape, max(1, BLOCK // mixture.k)):
        result[block] = weighted_sum(mixture.weights, constants[block])
    return result[()]


def has_functions(values: Any) -> bool:
    return callable(values) or (isinstance(values, list | tuple) and any(map(callable, values)))


def read_constants(values: Any, k: int, given: Any) -> NDArray[Any]:
    constants = (real_or_dask if holds_dask(given) else real_array)("values", values)
    if constants.shape[-1:] != (k,):
        raise ValueError(
            f"values must have shape ({k},) or (n, {k}), or be {k} functions, one for each "
            f"component, got shape {constants.shape}"
        )
    return constants


class FunctionMeans:
    """A scorer whose EXPECTATION averages functions of the observations."""

    def __init__(self, mixture: Mixture, values: Any) -> None:
        self.mixture, self.k, self._schema = mixture, mixture.k, mixture._schema
        self.values = [values] * self.k if callable(values) else values
        if len(self.values) != self.k:
            raise ValueError(
                f"values must hold {self.k} functions, one for each component, got {len(values)}"
            )

    def overall(self) -> Any:
        """The expectation with nothing given."""
        nothing = Observations(np.full((1, self._schema.columns), np.nan), None, None, True)
        self._schema.read_size(nothing, None)
        out = np.empty(1)
        self._score(nothing, EXPECTATION, out)
        return out[0]

    def _score(self, rows: Observations, output: int, out: Any = None, *_: Any) -> int:
        def work(batch: Observations, done: int, out: NDArray[Any]) -> int:
            weights = evaluate(self.mixture, batch, POSTERIOR)
            means = np.zeros(weights.shape)
            for j in self._possible(weights):
                live = weights[..., j] > 0
                means[live, j] = self._means(j, batch[live])
            return _write(weights, means, out)

        return in_batches(work, rows, self.k + self._schema.columns, out)

    def _score_union(self, rows: Pieces, output: int, out: Any = None, *_: Any) -> int:
        weights = np.empty((*rows.shape, self.k))
        self.mixture._score_union(rows, POSTERIOR, weights, None, None, 0, 1)
        means = np.zeros(weights.shape)
        for j in self._possible(weights):
            live = weights[..., j] > 0
            pieces = rows.rows[live]
            log_mass = evaluate(self.mixture.component(j), pieces, LOG_DENSITY)[..., 0]
            log_mass[~rows.counted[live]] = -np.inf
            shares = np.exp(log_mass - log_mass.max(-1, keepdims=True))
            each = np.zeros(shares.shape)
            each[shares > 0] = self._means(j, pieces[shares > 0])
            means[live, j] = weighted_sum(shares, each) / shares.sum(-1)
        return _write(weights, means, out)

    def _possible(self, weights: Floats) -> list[int]:
        return np.flatnonzero((weights > 0).reshape(-1, self.k).any(0)).tolist()

    def _means(self, j: int, rows: Observations) -> Floats:
        """m_j at each of n exact values, or its mean over each interval or over missing cells."""
        if not callable(self.values[j]):
            return self._check(j, self.values[j], rows.shape[0])
        x = rows.values.astype(np.float64)
        gaps = np.isnan(x)
        blank, gapped = gaps.all(1), gaps.any(1)
        wide = np.zeros(len(x), bool) if rows.upper is None else x[:, 0] < rows.upper
        means = np.empty(len(x))
        if (exact := ~(gapped | wide)).any():
            means[exact] = self._call(j, x[exact])
        try:
            if wide.any():
                means[wide] = self._over_intervals(j, rows[wide])
            if blank.any():
                means[blank] = self._over_everything(j, rows[blank])
            for i in np.flatnonzero(gapped & ~blank):
                size = None if rows.size is None else float(rows.size[i])
                means[i] = mean_over_gaps(self.mixture, j, partial(self._call, j), x[i], size)
        except NoAverage:
            raise ValueError(
                f"values[{j}] must have a mean that can be computed under component {j}, but its "
                "integral diverges, or it is too rough or has too many columns to integrate; "
                "average it over draws from `sample` instead"
            ) from None
        return means

    def _over_intervals(self, j: int, rows: Observations) -> Floats:
        assert rows.upper is not None
        low, high = rows.values[:, 0].astype(np.float64), rows.upper.astype(np.float64)
        law = law_of(self.mixture, j)
        return average(law, lambda x: self._call(j, x[:, None]), low, high, rows.size)[1]

    def _over_everything(self, j: int, rows: Observations) -> Any:
        """Once for each distinct number of trials or exposure."""
        row, function = np.full(self._schema.columns, np.nan), partial(self._call, j)
        if rows.size is None:
            return mean_over_gaps(self.mixture, j, function, row, None)
        sizes, inverse = np.unique(rows.size.astype(np.float64), return_inverse=True)
        return np.array([mean_over_gaps(self.mixture, j, function, row, n) for n in sizes])[inverse]

    def _call(self, j: int, x: Floats) -> Floats:
        """The function at (n, columns) values, which it sees as users write them."""
        cells: Any = x
        if self._schema.levels is not None:
            record: Any = self.mixture._record
            cells = record._decode(x.astype(np.int64))
        return self._check(j, self.values[j](cells if self._schema.vector else cells[:, 0]), len(x))

    def _check(self, j: int, returned: Any, count: int) -> Floats:
        result = real_array(f"the result of values[{j}]", returned)
        if result.shape not in ((), (count,), (count, 1)):
            raise ValueError(
                f"values[{j}] must return one number for each row that it is given, but returned "
                f"shape {result.shape} for {count} rows"
            )
        return np.broadcast_to(result.ravel().astype(np.float64), count)


def _write(weights: Floats, means: Floats, out: NDArray[Any]) -> int:
    with np.errstate(over="ignore"):  # into float32
        out[...] = weighted_sum(weights, means)
    return first_true(np.isnan(weights[..., 0]))
