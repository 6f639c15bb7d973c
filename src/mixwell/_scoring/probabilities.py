"""Probabilities of events, tails and quantiles, each a scorer built on a mixture."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers, locate
from .._core.outputs import LOGPDF, LOWER_TAIL, UPPER_TAIL
from .._errors import OutsideDomain
from .._input import Interval, Observed
from .._input.arrays import is_real
from .._input.blocks import first_failure
from .._observations import Observations
from .._schema import Schema
from .events import Pieces
from .front import is_event, score
from .joint import first_true, in_batches
from .laws import law_of

if TYPE_CHECKING:
    from .._mixture import Mixture

_LARGEST = np.finfo(np.float64).max
_ROUNDING = 1e-14  # of a log probability, relative to its size


def exp(logs: Any) -> Any:
    """Exponentiate a fresh result in place."""
    with np.errstate(over="ignore"):
        return np.exp(logs, out=logs) if type(logs) is np.ndarray else np.exp(logs)


def log_probability(mixture: Mixture, event: Any, nan_policy: str, workers: int) -> Any:
    if not is_event(event):
        raise TypeError(f"event must be an Interval, a OneOf or a union of them, got {event!r:.80}")
    return score(_Probability(mixture), event, LOGPDF, nan_policy, "raise", workers, name="event")


def tail(mixture: Mixture, x: Any, upper: bool, nan_policy: str, workers: int) -> Any:
    if is_event(x):
        raise TypeError(f"x must be numbers, got {x!r:.80}; pass an event to `probability`")
    return score(_Tail(mixture, upper), x, LOGPDF, nan_policy, "raise", workers)


def quantile(mixture: Mixture, q: Any, upper: bool, workers: int) -> Any:
    if is_event(q):
        raise TypeError(f"q must be probabilities, got {q!r:.80}")
    return score(_Quantile(mixture, upper), q, LOGPDF, "raise", "raise", workers, name="q")


class _Probability:
    """The likelihood of an event, except that an exact continuous value is no event at all."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.k, self._schema = mixture, mixture.k, mixture._schema

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        self.mixture._score(rows, output, *targets)
        return self._correct(targets[1], rows.values[..., 0] == rows.upper)

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> int:
        self.mixture._score_union(rows, output, *targets)
        points = rows.counted & (rows.rows.values[..., 0] == rows.rows.upper)
        return self._correct(targets[1], points.any(-1))

    def _correct(self, logs: NDArray[Any], exact: Any) -> int:
        np.minimum(logs, 0, out=logs)
        if not self._schema.discrete:
            logs[exact] = -np.inf
        return -1


class _OfNumbers:
    """A scorer that maps numbers to numbers through one tail of a one-column mixture."""

    def __init__(self, mixture: Mixture, upper: bool) -> None:
        schema = mixture._schema
        schema.require_one_column("a cumulative probability or quantile")
        if schema.levels is not None and not all(map(is_real, schema.levels[0])):
            raise ValueError("a cumulative probability or quantile needs levels that are numbers")
        self.mixture, self.k, self.upper = mixture, mixture.k, upper
        self.direct = schema.kernel in ("normal", "exponential")  # the kernels sum its tails
        self._schema = replace(schema, family="normal", levels=None) if schema.levels else schema

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> NoReturn:
        raise TypeError("expected numbers, got an event")

    def _log_tail(self, x: Floats, upper: bool, size: Any, workers: int) -> Floats:
        """log P(X > x) or log P(X <= x), for (n,) values."""
        event: Any = Interval(x, closed="right") if upper else Interval(high=x)
        if size is not None:
            event = Observed(event, **{str(self.mixture._schema.record._size_name): size})
        return log_probability(self.mixture, event, "omit", workers)


class _Tail(_OfNumbers):
    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        if self.direct:
            output = UPPER_TAIL if self.upper else LOWER_TAIL
            return self.mixture._score(rows, output, targets[1], None, None, 0, targets[-1])

        def work(batch: Observations, done: int, out: NDArray[Any]) -> int:
            x = batch.values.astype(np.float64).ravel()
            size = None if batch.size is None else batch.size.ravel()
            if not batch.omit and (row := first_true(np.isnan(x))) >= 0:
                raise OutsideDomain(row, 0)
            p = np.exp(self._log_tail(x, self.upper, size, targets[-1]))
            if self.mixture._schema.discrete:
                # Rounded once from the other tail, a step's height leads back to its quantile.
                high = p > 0.5
                sizes = None if size is None else size[high]
                p[high] = -np.expm1(self._log_tail(x[high], not self.upper, sizes, targets[-1]))
            out[...] = np.where(np.isnan(x), np.nan, p).reshape(out.shape)
            return -1

        return in_batches(work, rows, 1, targets[1])


class _Quantile(_OfNumbers):
    """Bisection over the floats themselves, in the tail where the probability is small."""

    def __init__(self, mixture: Mixture, upper: bool) -> None:
        super().__init__(mixture, upper)
        self._schema = Schema("normal")
        schema, possible = mixture._schema, np.flatnonzero(mixture._log_weights > -np.inf)
        probe = Observations(np.zeros(1), None, None, False)
        schema.read_size(probe, None)
        laws = [law_of(mixture, j) for j in possible.tolist()]
        if schema.levels is None:
            bounds = np.array([law.bounds(schema.trials) for law in laws], np.float64)
            centres = np.array([law.centre for law in laws]) * (schema.trials or 1)
        else:
            occurs = (mixture._parameters[possible, 0] > -np.inf).any(0)
            bounds = centres = np.array(schema.levels[0], np.float64)[occurs]
        self.support = (bounds.min(), bounds.max())
        self.centres = (centres.min(), centres.max())
        self.scale = max(law.scale for law in laws) or 1.0

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        q = rows.values[..., 0]
        if (index := first_failure(lambda part: (part >= 0) & (part <= 1), q)) is not None:
            raise ValueError(f"q must be between 0 and 1, but {locate('q', index)} is {q[index]}")

        def work(batch: Observations, done: int, out: NDArray[Any]) -> int:
            q = batch.values.astype(np.float64).ravel()
            x = np.empty(len(q))
            flipped = q > 0.5
            for flip in (False, True):
                if (some := flipped == flip).any():
                    # 1 - q is exact, but q itself was rounded to a multiple of 2^-53.
                    p, slack = (1 - q[some], 2.0**-54) if flip else (q[some], 0.0)
                    x[some] = self._solve(p, slack, self.upper != flip, targets[-1])
            with np.errstate(over="ignore"):  # into float32
                out[...] = x.reshape(out.shape)
            return -1

        return in_batches(work, rows, 2, targets[1])

    def _solve(self, p: Floats, slack: float, upper: bool, workers: int) -> Floats:
        """The least x whose lower tail is at least p, or whose upper tail is at most p."""
        x = np.full(len(p), self.support[upper])
        if not (inner := p > 0).any():
            return x
        target, sign = np.log(p[inner]), -1 if upper else 1
        if self.mixture._schema.discrete:  # a step that reaches p but for rounding reaches it
            target = np.log(p[inner] - sign * slack) + sign * _ROUNDING * target

        direct = self.direct and (least := p[inner]).min() > 1e-280

        def reached(x: Floats) -> Any:
            if direct:
                return sign * tail(self.mixture, x, upper, "raise", workers) >= sign * least
            return sign * self._log_tail(x, upper, None, workers) >= sign * target

        low = self._widen(-1, lambda end: not reached(end).any())
        high = self._widen(1, lambda end: reached(end).all())
        below, above = (np.repeat(_ordinal(end.view(np.int64)), len(target)) for end in (low, high))
        while (below + 1 < above).any():
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            passed = reached(_ordinal(middle).view(np.float64))
            below, above = np.where(passed, below, middle), np.where(passed, middle, above)
        found = _ordinal(above).view(np.float64) + 0.0
        x[inner] = np.where(np.abs(found) == _LARGEST, np.copysign(np.inf, found), found)
        return x

    def _widen(self, direction: int, is_past: Any) -> Floats:
        """A point beyond all of the quantiles, which is not needlessly far out."""
        start, distance, factor = float(self.centres[direction > 0]), float(self.scale), 2.0
        while abs(end := start + direction * distance) < _LARGEST:
            if is_past(np.array([end])):
                return np.array([end])
            distance, factor = distance * factor, factor * 1.5
        return np.array([direction * np.inf])


def _ordinal(bits: Integers) -> Integers:
    """Map the bits of floats to integers in the same order, or back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
