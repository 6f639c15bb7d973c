"""Running the chains of `infer_k`: starts on both sides, warm-up, and the length of the run.

Every choice follows from the draws and from estimated costs, so a seed repeats a run exactly.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .._arguments import Floats
from .._fitting.gibbs import Run
from .._fitting.starts import find_modes
from .._fitting.target import Point, Target
from .._parallel import parallel_map
from .._progress import Progress
from .accuracy import MIN_ITERATIONS, Accuracy
from .explorer import Explorer
from .k_prior import log_floor_masses
from .pruning import prune

_WINDOW = 40, 100  # iterations of warm-up between looks at the chains, on large and small data
_OVERLAP = 0.3  # the mass that all chains must have in common
_MOST_ATTEMPTS = 4
LEAST_DRAWS, _MOST_DRAWS = 100, 1000  # of a chain, unless the caller says
_WANTED_ERROR = 0.006
# Estimated nanoseconds:
_WINDOW_BUDGET = 3e7  # for one component of one chain; the others are for all chains
_WARMUP_BUDGET = 6e9
_POLISH_BUDGET = 2e9  # for a run that has converged, to reach the wanted error
_BUDGET = 1e10  # for one that has not


class Expedition:
    def __init__(
        self, target: Target, log_k_prior: Floats, key: int, threads: int, progress: Progress
    ) -> None:
        self._target, self._key, self._threads, self._progress = target, key, threads, progress
        self._log_k_prior = log_k_prior - log_floor_masses(target.specification)
        self._explorers: list[Explorer] = []
        self.warmup = 0

    def warm_up(self, run: Run) -> None:
        """Half the chains climb from one component. The others start well above where those get."""
        below = self._launch(1, (run.chains + 1) // 2, run.chains)
        window = int(np.clip(_WINDOW_BUDGET / below[0].cost, *_WINDOW))
        first = window if run.warmup is None else min(run.warmup, window)
        self._discard(below, first)
        reached = min(explorer.k for explorer in below)
        above = self._launch(reached + 2 + reached // 4, run.chains // 2, run.chains)
        self._discard(above, first)
        self.warmup, climbing = first, self._guided_accepted
        if run.warmup is None:
            self._wait_for_agreement(window)
        else:
            self._discard(self._explorers, run.warmup - first)
            self.warmup = run.warmup
        useful = self._guided_accepted - climbing >= 2 * run.chains
        for explorer in self._explorers:
            explorer.guide(0.5 if useful else 0.1)

    def _launch(self, k: int, count: int, chains: int) -> list[Explorer]:
        if not count:
            return []
        target, workers = self._target, max(1, self._threads // chains)
        specification = target.specification.with_k(min(k, target.specification.k))
        modes = find_modes(replace(target, specification=specification), self._key, starts=count)
        for i in range(count):
            start, index = modes[i % len(modes)].point, len(self._explorers)
            self._explorers.append(
                Explorer(target, self._log_k_prior, start, self._key, index, workers)
            )
        return self._explorers[-count:]

    def _wait_for_agreement(self, window: int) -> None:
        """Until the chains overlap in how many components they occupy.

        While they do not, each is rid of the components that it does not need, and runs on.
        """
        for attempt in range(_MOST_ATTEMPTS):
            if attempt:
                parallel_map(self._prune, self._explorers, self._threads)
            length = max(window, self.warmup // 2)
            occupied = self._run(self._explorers, 1, length)[0][:, 0, 1]
            self.warmup += length
            if occupied.min(0).sum() > _OVERLAP or (attempt and self._spent > _WARMUP_BUDGET):
                return

    def _prune(self, explorer: Explorer) -> None:
        explorer.telescope.point = prune(self._target, Point(*explorer.telescope.point))

    def affordable_draws(self) -> int:
        least = max(LEAST_DRAWS, math.ceil(MIN_ITERATIONS / len(self._explorers)))
        cost = sum(explorer.cost for explorer in self._explorers)
        return int(np.clip(_POLISH_BUDGET / cost, least, _MOST_DRAWS))

    @property
    def _guided_accepted(self) -> float:
        return sum(explorer.telescope.guided_accepted for explorer in self._explorers)

    @property
    def _spent(self) -> float:
        return sum(explorer.spent for explorer in self._explorers)

    def _discard(self, explorers: list[Explorer], length: int) -> None:
        if explorers and length:
            self._run(explorers, 1, length)

    def _run(
        self, explorers: list[Explorer], draws: int, thin: int
    ) -> tuple[Floats, list[list[Point]]]:
        self._progress.expect(len(explorers) * draws * thin)
        parts = parallel_map(
            lambda explorer: explorer.run(draws, thin, self._progress), explorers, self._threads
        )
        return np.array([tallies for tallies, _ in parts]) / thin, [points for _, points in parts]

    def draw(self, run: Run) -> tuple[Floats, list[Point], int]:
        """The shares that `Accuracy` describes, the draws of all chains, and the thinning."""
        before, thin = self._spent, run.thin or 1
        shares, points = self._run(self._explorers, run.draws, thin)
        while run.thin is None:
            accuracy = Accuracy.of(shares, thin)
            budget = _POLISH_BUDGET if accuracy.converged else _BUDGET
            if not _WANTED_ERROR < accuracy.worst < math.inf or 2 * (self._spent - before) > budget:
                break
            # Run as far again. Pairs of old draws become one, which keeps both their tallies.
            kept, odd = divmod(run.draws, 2)
            thin *= 2
            more_shares, more_points = self._run(self._explorers, kept + odd, thin)
            paired = (shares[:, odd::2] + shares[:, odd + 1 :: 2]) / 2
            shares = np.concatenate([paired, more_shares], axis=1)
            points = [old[odd + 1 :: 2] + new for old, new in zip(points, more_points, strict=True)]
        return shares, [point for chain in points for point in chain], thin
