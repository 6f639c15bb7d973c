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
from .accuracy import Accuracy
from .explorer import Explorer
from .k_prior import log_floor_masses

_WINDOW = 100  # iterations of warm-up between looks at the chains
_WANTED_ERROR = 0.006
# Estimated nanoseconds, for all chains:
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
        first = _WINDOW if run.warmup is None else min(run.warmup, _WINDOW)
        below = self._launch(1, (run.chains + 1) // 2, run.chains)
        self._discard(below, first)
        reached = max(explorer.k for explorer in below)
        above = self._launch(reached + 2 + reached // 4, run.chains // 2, run.chains)
        self._discard(above, first)
        self.warmup = first
        if run.warmup is None:
            self._wait_for_agreement()
        else:
            self._discard(self._explorers, run.warmup - first)
            self.warmup = run.warmup
        useful = sum(explorer.telescope.guided_accepted for explorer in self._explorers)
        for explorer in self._explorers:
            explorer.guide(0.1)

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

    def _wait_for_agreement(self) -> None:
        """Until some number of occupied components is common in every chain."""
        while True:
            length = max(_WINDOW, self.warmup // 2)
            occupied = self._run(self._explorers, 1, length)[0][:, 0, 1]
            self.warmup += length
            if occupied.min(0).sum() > 0.2 or self._spent > _WARMUP_BUDGET:
                return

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
