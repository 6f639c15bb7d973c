"""Running the chains of one fit: warm-up, the choice of move and of thinning, and the draws.

Every choice follows from the draws and from estimated costs, so a seed repeats a fit exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .._arguments import Floats
from .._parallel import parallel_map
from .._progress import Progress
from .._results.convergence import SAFE_BULK_SIZE
from .._results.diagnostics import effective_size
from .._results.relabel import relabel
from .target import Point, Target
from .walker import MOST_COORDINATES, Walker

_Result = TypeVar("_Result")

# Iterations of each chain:
_BURN, _PILOT = 40, 160
_WINDOWS = 30, 40, 60, 20  # the first is of plain sweeps, the last tunes the step alone
_TRIAL = 100  # to see how the move mixes
# Estimated nanoseconds:
_BUDGET = 2e9  # for thinning, unless the draws alone cost a tenth of that
_THREAD_COST = 4e5  # the least work that repays starting threads
_MOST_WATCHED = 256  # numbers whose mixing the pilot measures


class Schedule:
    def __init__(
        self, target: Target, starts: list[Point], key: int, threads: int, progress: Progress
    ) -> None:
        self._specification, self._progress = target.specification, progress
        self._threads = min(threads, len(starts))
        inner = threads // self._threads
        self._walkers = [Walker(target, start, key, i, inner) for i, start in enumerate(starts)]
        self._autocorrelation = 1.0  # integrated, in iterations, of the slowest parameter
        self.warmup = 0  # iterations of each chain so far

    @property
    def _cost(self) -> float:
        return sum(walker.cost for walker in self._walkers)

    def warm_up(self, length: int | None, draws: int) -> None:
        """With a `length`, take exactly that many iterations, and tune what they leave room for."""
        room = math.inf if length is None else length
        if room >= _BURN + _PILOT:
            self._discard(_BURN)
            self._autocorrelation = self._measure(_PILOT)
            size = self._walkers[0].space.size
            windows = [max(window, size * window // 40) for window in _WINDOWS[:-1]]
            windows.append(_WINDOWS[-1])
            if size <= MOST_COORDINATES and room - self.warmup >= sum(windows) + _TRIAL:
                self._try_move(windows, draws)
        if length is None:  # a slow chain needs longer to forget its start
            length = int(min(10 * self._autocorrelation, draws * self.most_thin(draws) / 4))
        self._discard(length - self.warmup)

    def _try_move(self, windows: list[int], draws: int) -> None:
        slow = self._autocorrelation
        # A short pilot sees only part of a long autocorrelation.
        slow *= 1 + min(slow / (_PILOT / 16), 9)
        plain_cost = self._cost * self._thin_for(slow, draws)
        if plain_cost <= 1.3 * sum(walker.cost_with_move for walker in self._walkers):
            return
        self._each(lambda walker: walker.adapt(windows, self._progress), sum(windows))
        self.warmup += sum(windows)
        quick = self._measure(_TRIAL)
        if self._cost * self._thin_for(quick, draws) < plain_cost or quick > _TRIAL / 8:
            self._autocorrelation = quick
            return
        for walker in self._walkers:
            walker.stop_moving()

    def _discard(self, count: int) -> None:
        if count > 0:
            self._each(lambda walker: walker.draw(1, count, self._progress), count)
            self.warmup += count

    def _measure(self, count: int) -> float:
        """Run on, and return the longest integrated autocorrelation time within the chains."""
        specification = self._specification
        log_weights, parameters = relabel(
            specification.schema, *self.draw(count, 1), specification.groups
        )
        self.warmup += count
        chains = len(self._walkers)
        parameters = parameters.reshape(chains, count, -1)
        step = 1 + parameters.shape[2] // _MOST_WATCHED | 1
        series = np.concatenate([np.exp(log_weights), parameters[..., ::step]], axis=2)
        with np.errstate(invalid="ignore"):
            series -= series.mean(1, keepdims=True)
            series = series[..., (series[:, 1:] != series[:, :1]).any((0, 1))]
            series = series[..., np.isfinite(series).all((0, 1))]
        return chains * count / effective_size(series).min(initial=chains * count)

    def _thin_for(self, autocorrelation: float, draws: int) -> int:
        """Thinning by t keeps a share tanh(t / autocorrelation) of the draws effective."""
        share = min(SAFE_BULK_SIZE / (draws * len(self._walkers)), 0.8)
        return math.ceil(autocorrelation * math.atanh(share))

    def thin(self, draws: int) -> int:
        return min(self._thin_for(self._autocorrelation, draws), self.most_thin(draws))

    def most_thin(self, draws: int) -> int:
        return max(10, int(_BUDGET / (self._cost * max(draws, 1000))))

    def draw(self, count: int, thin: int) -> tuple[Floats, Floats]:
        """Log weights and parameters, (chain, draw, ...), not yet relabelled."""
        parts = self._each(lambda walker: walker.draw(count, thin, self._progress), count * thin)
        log_weights, parameters = zip(*parts, strict=True)
        return np.array(log_weights), np.array(parameters)

    def _each(self, step: Callable[[Walker], _Result], iterations: int) -> list[_Result]:
        self._progress.expect(iterations * len(self._walkers))
        threads = self._threads if self._cost * iterations > _THREAD_COST else 1
        return parallel_map(step, self._walkers, threads)
