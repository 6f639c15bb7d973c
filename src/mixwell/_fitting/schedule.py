"""Running the chains of one fit: warm-up, the choice of move and of thinning, and the draws.

Every choice follows from the draws and from estimated costs, so a seed repeats a fit exactly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from .._parallel import parallel_map
from .._progress import Progress
from .._results.convergence import MIN_BULK_SIZE, SAFE_BULK_SIZE
from .._results.diagnostics import MIN_DRAWS, rhat_and_bulk_size
from .._results.relabel import relabel
from .target import Point, Target
from .walker import MOST_COORDINATES, Draws, Walker

_Result = TypeVar("_Result")

# Iterations of each chain:
_BURN, _PILOT = 40, 160
_WINDOWS = 30, 40, 60, 20  # the first is of plain sweeps, the last tunes the step alone
_LATER_WINDOWS = 160, 20  # for a posterior that turns out to be far from normal
_TRIAL = 100  # to see how the move mixes
# Autocorrelation times:
_TRUSTED_SPAN = 50  # a run that is this many of them long can measure one
_NEARLY_NORMAL = 2.5  # the most that a tuned move leaves in a nearly normal posterior
# Estimated nanoseconds:
_BUDGET = 2e9  # for thinning, unless the draws alone cost a tenth of that
_CEILING = 1e10  # even then, unless that is less than _MOST_SWEEPS for each draw
_THREAD_COST = 4e5  # the least work that repays starting threads
# Others:
_ENOUGH = 0.65  # the share of the intended effective size at which a run may stop
_MOST_SWEEPS = 20
_MOST_WATCHED = 256  # numbers whose mixing the pilot measures


class _Record(NamedTuple):
    """How one way of running has done so far."""

    autocorrelation: float
    span: int
    cost: float  # of a draw
    hoped_cost: float  # the same, if the span was long enough to see all the autocorrelation

    @property
    def has_mixed(self) -> bool:
        return self.autocorrelation <= self.span / 8


class Schedule:
    """The chains of a fit that will keep `draws` draws from each."""

    def __init__(
        self,
        target: Target,
        starts: list[Point],
        draws: int,
        key: int,
        threads: int,
        progress: Progress,
    ) -> None:
        self._specification, self._draws, self._progress = target.specification, draws, progress
        self._threads = min(threads, len(starts))
        inner = threads // self._threads
        self._walkers = [Walker(target, start, key, i, inner) for i, start in enumerate(starts)]
        self._autocorrelation = 1.0  # integrated, in iterations, of the slowest parameter
        self._span = 0  # iterations of the run that measured it
        self._longest_warmup = math.inf
        self._budget, self._length = _BUDGET, max(draws, 1000)  # a shorter run is thinned no more
        self._goal = min(SAFE_BULK_SIZE, 0.8 * draws * len(starts))  # effective draws
        self.warmup = 0  # iterations of each chain so far

    @property
    def _cost(self) -> float:
        return sum(walker.cost for walker in self._walkers)

    def warm_up(self, length: int | None, thin: int | None) -> None:
        """With a `length`, take exactly that many iterations, and tune what they leave room for."""
        self._longest_warmup = math.inf if length is None else length
        if self._has_room(_BURN + _PILOT):
            self._discard(_BURN)
            self._measure(_PILOT)
            if self._walkers[0].space.size <= MOST_COORDINATES:
                self._consider_move(thin)
            self._measure_further()
        if length is not None:
            self._discard(length - self.warmup)

    def _has_room(self, iterations: int) -> bool:
        return self.warmup + iterations <= self._longest_warmup

    def _consider_move(self, thin: int | None) -> None:
        """Turn the move on if it gives effective draws more cheaply than sweeps do."""
        move_cost = sum(walker.cost_with_move for walker in self._walkers)
        least_cost, tuning = (thin or 1) * move_cost, sum(self._lengths(_WINDOWS)) * move_cost
        close_call = self._cost_of_draw(thin) < 4 * least_cost
        if close_call or _TRUSTED_SPAN * self._autocorrelation * self._cost < tuning:
            self._measure_further()
        plain = self._record(thin)
        if plain.cost <= 1.3 * least_cost or not self._adapt(_WINDOWS, 1):
            return
        plain = self._retry_sweeps(plain, thin)
        # Long trajectories cross a curved posterior where short ones diffuse.
        stretch = 2 if self._autocorrelation < 4 * _NEARLY_NORMAL else 3
        if self._autocorrelation > _NEARLY_NORMAL and self._may_repay(stretch, plain, thin):
            self._adapt(_LATER_WINDOWS, stretch)
            plain = self._retry_sweeps(plain, thin)
        if not self._prefers_move(plain, thin):
            if plain.has_mixed:  # sweeps may spend what the move would have
                self._budget = max(_BUDGET, self._cost * self.thin() * self._length)
            self._switch(plain, moving=False)

    def _may_repay(self, stretch: float, plain: _Record, thin: int | None) -> bool:
        """Whether longer trajectories are affordable, and either promising or cheap to try."""
        cost = stretch * self._cost
        cheap = 4 * cost * (sum(_LATER_WINDOWS) + _TRIAL) < plain.cost * self._draws
        affordable = cost * self._length <= self._ceiling
        return affordable and (cheap or self._prefers_move(plain, thin, 2))

    def _retry_sweeps(self, plain: _Record, thin: int | None) -> _Record:
        """Spare components make the move dear, and then sweeps deserve more than their pilot."""
        move = self._record(thin)
        if move.cost > plain.hoped_cost:
            self._switch(plain, moving=False)
            self._measure_further()
            plain = self._record(thin)
            self._switch(move, moving=True)
        return plain

    def _record(self, thin: int | None) -> _Record:
        hoped_cost = self._cost * (thin or self._thin_for(self._autocorrelation))
        return _Record(self._autocorrelation, self._span, self._cost_of_draw(thin), hoped_cost)

    def _switch(self, record: _Record, *, moving: bool) -> None:
        self._autocorrelation, self._span = record.autocorrelation, record.span
        for walker in self._walkers:
            walker.set_moving(moving)

    def _prefers_move(self, plain: _Record, thin: int | None, slack: float = 1) -> bool:
        """If neither way has mixed in the time given, the move is the better bet, if affordable."""
        move = self._record(thin)
        if not (move.has_mixed or plain.has_mixed):
            return self._cost * self._length <= self._ceiling
        return move.cost <= slack * plain.cost

    def _cost_of_draw(self, thin: int | None) -> float:
        """A stated `thin` that falls short is charged for the effective draws that it loses."""
        # A short run sees only part of a long autocorrelation.
        doubt = min(max(self._autocorrelation * _TRUSTED_SPAN / (4 * self._span), 1), 10)
        needed = self._thin_for(self._autocorrelation * doubt)
        return self._cost * (needed if thin is None else thin * max(needed / thin, 1) ** 3)

    def _adapt(self, windows: tuple[int, ...], stretch: float) -> bool:
        """Tune the move and see how it mixes, if there is room."""
        lengths = self._lengths(windows)
        if not self._has_room(sum(lengths) + _TRIAL):
            return False
        self._each(lambda walker: walker.adapt(lengths, stretch, self._progress), sum(lengths))
        self.warmup += sum(lengths)
        self._measure(_TRIAL)
        return True

    def _lengths(self, windows: tuple[int, ...]) -> list[int]:
        size = self._walkers[0].space.size  # a larger metric needs more draws
        return [*(max(n, min(size * n // 40, 2 * size)) for n in windows[:-1]), windows[-1]]

    def _discard(self, count: int) -> None:
        if count > 0:
            self._each(lambda walker: walker.draw(1, count, self._progress), count)
            self.warmup += count

    def _measure_further(self) -> None:
        """Lengthen the pilot until it can be trusted. A slow chain forgets its start meanwhile."""
        while True:
            wanted = _TRUSTED_SPAN * (self._autocorrelation - 1)
            span = min(1.5 * wanted, self._length * self._most_thin / 8)
            thin = int(min(span, self._longest_warmup - self.warmup) / _PILOT)
            if wanted <= self._span or thin * _PILOT < 2 * self._span:
                return
            self._measure(_PILOT, thin)

    def _measure(self, count: int, thin: int = 1) -> None:
        """Run on, and estimate the longest autocorrelation time as the diagnostics would."""
        specification, chains = self._specification, len(self._walkers)
        log_weights, parameters = relabel(
            specification.schema, *self.draw(count, thin), specification.groups
        )
        parameters = parameters.reshape(chains, count, -1)
        step = 1 + parameters.shape[2] // _MOST_WATCHED | 1
        series = np.concatenate([log_weights, parameters[..., ::step]], axis=2)
        series = series[..., (series[:, 1:] != series[:, :1]).any((0, 1))]
        size = np.fmin.reduce(rhat_and_bulk_size(series)[1], initial=chains * count)
        self._autocorrelation = 1 + thin * (chains * count / size - 1)
        self._span = count * thin
        self.warmup += self._span

    def _thin_for(self, autocorrelation: float) -> int:
        """If the autocorrelation is geometric, thinning by t keeps tanh(t / τ) of draws effective.

        Slow and quick parts together need about half as much again.
        """
        share = self._goal / (self._draws * len(self._walkers))
        return max(1, round(1.5 * (autocorrelation - 1) * math.atanh(share)))

    @property
    def _ceiling(self) -> float:
        sweep_cost = sum(walker.sweep_cost for walker in self._walkers)
        return max(_CEILING, _MOST_SWEEPS * sweep_cost * self._length)

    @property
    def _most_thin(self) -> int:
        granted = min(10, self._ceiling / (self._cost * self._length))
        return int(max(1, granted, self._budget / (self._cost * self._length)))

    @property
    def _affordable_thin(self) -> int:
        return int(_BUDGET / (self._cost * self._length))

    def thin(self) -> int:
        return min(self._thin_for(self._autocorrelation), self._most_thin)

    def shortfall(self, thin: int, size: float, converged: bool) -> int:
        """How many times as long a run of this effective size should have been, within the cap."""
        too_few = self._draws < MIN_DRAWS or self._draws * len(self._walkers) < 2 * MIN_BULK_SIZE
        if too_few or (converged and not size < _ENOUGH * self._goal):
            return 1
        most = (self._affordable_thin if converged else self._most_thin) // thin
        return max(1, min(max(round(self._goal / max(1, size)), 2), 4, most))

    def extend(self, drawn: Draws, thin: int, factor: int) -> Draws:
        """Run on to `factor` times the length, and keep every `factor`-th draw of the whole."""
        kept = self._draws // factor
        first = self._draws - (kept - 1) * factor - 1
        more = self.draw(self._draws - kept, thin * factor)
        log_weights, parameters = (
            np.concatenate([old[:, first::factor], new], axis=1)
            for old, new in zip(drawn, more, strict=True)
        )
        return log_weights, parameters

    def draw(self, count: int, thin: int) -> Draws:
        """Log weights and parameters, (chain, draw, ...), not yet relabelled."""
        parts = self._each(lambda walker: walker.draw(count, thin, self._progress), count * thin)
        log_weights, parameters = zip(*parts, strict=True)
        return np.array(log_weights), np.array(parameters)

    def _each(self, step: Callable[[Walker], _Result], iterations: int) -> list[_Result]:
        self._progress.expect(iterations * len(self._walkers))
        threads = self._threads if self._cost * iterations > _THREAD_COST else 1
        return parallel_map(step, self._walkers, threads)
