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
from .laws import landmarks

if TYPE_CHECKING:
    from .._mixture import Mixture

_LARGEST = np.finfo(np.float64).max
_NEARLY_SURE = -1e-3  # above this, a log probability is taken from the opposite event
_TINY = 1e-280  # a tail this small is summed in logarithms
_ROUNDING = 1e-14  # of a log probability, relative to its size


def exp(logs: Any) -> Any:
    """Exponentiate a fresh result in place."""
    with np.errstate(over="ignore"):
        return np.exp(logs, out=logs) if type(logs) is np.ndarray else np.exp(logs)


def log_probability(
    mixture: Mixture, event: Any, nan_policy: str, workers: int, relative: bool = False
) -> Any:
    """With `relative`, a result close to 0 keeps its digits too, at some cost."""
    if not is_event(event):
        raise TypeError(f"event must be an Interval, a OneOf or a union of them, got {event!r:.80}")
    scorer = _Probability(mixture, relative)
    return score(scorer, event, LOGPDF, nan_policy, "raise", workers, name="event")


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

    def __init__(self, mixture: Mixture, relative: bool) -> None:
        self.mixture, self.k, self._schema = mixture, mixture.k, mixture._schema
        self.relative = relative

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        self.mixture._score(rows, output, *targets)
        self._correct(targets[1], rows.values[..., 0] == rows.upper)
        if self.relative:
            self._refine(targets[1], Pieces.of(rows), targets[-1])
        return -1

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> int:
        self.mixture._score_union(rows, output, *targets)
        points = rows.counted & (rows.rows.values[..., 0] == rows.rows.upper)
        self._correct(targets[1], points.any(-1))
        if self.relative:
            self._refine(targets[1], rows, targets[-1])
        return -1

    def _correct(self, logs: NDArray[Any], exact: Any) -> None:
        np.minimum(logs, 0, out=logs)
        if not self._schema.discrete:
            logs[exact] = -np.inf

    def _refine(self, logs: NDArray[Any], events: Pieces, workers: int) -> None:
        missing = np.isnan(events.rows.values[..., 0, 0])
        logs[missing] = 0
        if (near := (logs > _NEARLY_SURE) & ~missing).any():
            rest = Pieces(events.rows[near], events.counted[near]).complement(self._schema)
            each = np.empty(np.count_nonzero(rest.counted))
            self.mixture._score(rest.rows[rest.counted], LOGPDF, None, each, None, 0, workers)
            outside = np.bincount(rest.counted.nonzero()[0], np.exp(each), len(rest.counted))
            logs[near] = np.log1p(0.0 - outside)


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
        bounds, centres, scales = landmarks(mixture, possible)
        self.support = (bounds.min(), bounds.max())
        self.centres = (centres.min(), centres.max())
        self.scale = float(scales.max()) or 1.0
        self.whole = schema.discrete and bool(schema.kernel) and schema.levels is None

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        q = rows.values[..., 0]
        if (index := first_failure(lambda part: (part >= 0) & (part <= 1), q)) is not None:
            raise ValueError(f"q must be between 0 and 1, but {locate('q', index)} is {q[index]}")

        def work(batch: Observations, done: int, out: NDArray[Any]) -> int:
            q = batch.values.astype(np.float64).ravel()
            x = np.empty(len(q))
            flipped, tiny = q > 0.5, q <= _TINY
            for flip, some in (False, tiny), (False, ~tiny & ~flipped), (True, flipped):
                if some.any():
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

        least = p[inner]

        def reached(x: Floats) -> Any:
            if self.direct and least[0] > _TINY:
                return sign * tail(self.mixture, x, upper, "raise", workers) >= sign * least
            return sign * self._log_tail(x, upper, None, workers) >= sign * target

        if self.direct:  # one bracket for all, so that no row affects another's last bit
            low, high = np.array([[-np.inf], [np.inf]])
        else:
            low = self._widen(-1, lambda end: not reached(end).any())
            high = self._widen(1, lambda end: reached(end).all())
        below, above = (np.repeat(_ordinal(end.view(np.int64)), len(target)) for end in (low, high))
        while self._are_apart(below, above):
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            passed = reached(_float(middle))
            below, above = np.where(passed, below, middle), np.where(passed, middle, above)
        found = _float(above) + 0.0
        found = np.floor(found) if self.whole else found
        x[inner] = np.where(np.abs(found) == _LARGEST, np.copysign(np.inf, found), found)
        return x

    def _are_apart(self, below: Integers, above: Integers) -> bool:
        """Whether any bracket still holds more than one possible answer."""
        apart = below + 1 < above
        if self.whole:
            apart &= np.floor(_float(below)) + 1 < np.floor(_float(above))
        return bool(apart.any())

    def _widen(self, direction: int, is_past: Any) -> Floats:
        """A point beyond all of the quantiles, which is not needlessly far out."""
        start, distance, factor = float(self.centres[direction > 0]), float(self.scale), 2.0
        while abs(end := start + direction * distance) < _LARGEST:
            if is_past(np.array([end])):
                return np.array([end])
            distance, factor = distance * factor, factor * 1.5
        return np.array([direction * np.inf])


def _float(ordinals: Integers) -> Floats:
    return _ordinal(ordinals).view(np.float64)


def _ordinal(bits: Integers) -> Integers:
    """Map the bits of floats to integers in the same order, or back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
