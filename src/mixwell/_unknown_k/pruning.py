"""A fresh start, during warm-up, for a chain that holds more components than it needs.

Where components overlap and rows are many, a spare one can only leave if all the others move at
once. EM makes that move, and a Markov chain does not.
"""

from __future__ import annotations

import numpy as np

from .._core.ascent import climb
from .._core.coordinates import Coordinates
from .._core.dataset import Dataset
from .._errors import UndefinedPosteriorError
from .._fitting.starts import off_the_boundary
from .._fitting.target import Point, Target

_TRIAL_CYCLES, _CYCLES = 3, 100  # of three EM steps
_TRIALS = 6  # of the lightest components
_TOLERANCE = 1e-3


def prune(target: Target, point: Point) -> Point:
    """Remove components one by one, and return the mixture with the best BIC on the way."""
    best = _Candidate(target, point)
    best_score, candidate, failures = best.bic(), best, 0
    while len(candidate.point.log_weights) > 1 and (target.precise or not failures):
        lightest = np.argsort(candidate.point.log_weights, kind="stable")[:_TRIALS]
        trials = [_Candidate(target, _without(candidate.point, j)) for j in lightest]
        candidate = max(trials, key=lambda trial: trial.climb(target.sketch, _TRIAL_CYCLES))
        if target.precise:
            candidate.climb(target.sketch, _CYCLES)
        else:
            candidate.climb(target.dataset, _TRIAL_CYCLES)
        if (score := candidate.bic()) < best_score:
            best, best_score = candidate, score
        else:
            failures += 1
    return best.point


def _without(point: Point, j: int) -> Point:
    log_weights, parameters = (np.delete(part, j, axis=0) for part in point)
    return Point(log_weights - np.logaddexp.reduce(log_weights), parameters)


class _Candidate:
    def __init__(self, target: Target, point: Point) -> None:
        specification = target.specification.with_k(len(point.log_weights))
        values = target.sample[0].values
        packed = off_the_boundary(specification.schema, specification.packed, values, 0.5)
        self._dataset, self._chain = target.dataset, target.chain(point, prior=packed)
        self._space = Coordinates(self._chain)

    @property
    def point(self) -> Point:
        return Point.of(self._chain)

    def climb(self, dataset: Dataset, cycles: int) -> float:
        return climb(self._space, dataset, cycles, _TOLERANCE)[0]

    def bic(self) -> float:
        try:
            log_likelihood = self._chain.log_likelihood(self._dataset)
        except UndefinedPosteriorError:
            return np.inf
        return float(self._space.size * np.log(self._dataset.total_count) - 2 * log_likelihood)
