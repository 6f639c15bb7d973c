"""Point estimates: the posterior mode, or the maximum of the likelihood."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from .._arguments import check_integer, seed_key, thread_count
from .._core.ascent import climb
from .._core.coordinates import Coordinates
from .._core.outputs import SOFT
from .._errors import ConvergenceWarning, UndefinedPosteriorError
from .._immutable import Immutable
from .._mixture import Mixture
from .._results.relabel import canonical_order
from .arrange import arrange
from .problem import Problem
from .specification import ModelOptions
from .starts import find_modes, log_spreads
from .target import Point, Target, read_start

if TYPE_CHECKING:
    from .._arguments import Seed

_STARTS = 32
_MOST_STARTS = 100_000
_BUDGET = 2e10  # estimated nanoseconds for the last climb, unless that allows too few cycles
_CYCLES = 300, 20_000


class EMResult(Immutable):
    """The result of `em`. `bic` is -2 log likelihood + free parameters × log n: less is better."""

    _stored = ("mixture", "log_likelihood", "bic", "converged")
    mixture: Mixture
    log_likelihood: float
    bic: float
    converged: bool

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._stored)
        return f"EMResult({fields})"


def em(
    data: Any,
    k: int,
    family: str | None = None,
    *,
    starts: int | None = None,
    init: Mixture | None = None,
    rng: Seed | None = None,
    workers: int = 1,
    **model: Unpack[ModelOptions],
) -> EMResult:
    """Find the posterior mode of a mixture of k components, by accelerated EM.

    With `prior="flat"`, find the maximum of the likelihood. EM climbs from `starts` varied
    points and from moves of the best, or from `init` alone unless `starts` is given too.
    The model's keywords are those of `gibbs`.
    """
    starts = None if starts is None else check_integer("starts", starts, 1, _MOST_STARTS)
    threads = thread_count(workers)
    problem = Problem.read(data, k, family, model, allow_flat=True)
    points = [] if init is None else [read_start(problem, init)]
    key = seed_key(rng)
    rows = arrange(
        problem.schema, problem.observations, problem.counts, problem.labels, thorough=True
    )
    target = Target.of(problem, rows, problem.counts is not None, key)
    return maximise(target, points, starts, key, threads)


def maximise(
    target: Target, points: list[Point], starts: int | None, key: int, threads: int
) -> EMResult:
    specification, dataset = target.specification, target.dataset
    if starts or not points:
        points = points + _finalists(target, starts, key)
    chain = target.chain(points[0], workers=threads)
    space = Coordinates(chain)
    if len(points) > 1:
        heights = []
        for point in points:
            chain.move_to(*point)
            height, _ = climb(space, dataset, 100, 1e-6)
            heights.append((height + _spike_penalty(target, Point.of(chain)), Point.of(chain)))
        chain.move_to(*max(heights, key=lambda pair: pair[0])[1])

    cycles = int(np.clip(_BUDGET / (3 * dataset.cost(chain.model, SOFT)), *_CYCLES))
    height, converged = climb(space, dataset, cycles, 1e-20 * dataset.total_count)
    if height == -np.inf:
        raise UndefinedPosteriorError(
            "a row has density 0 under every component: check `init`, `fixed` and `labels`, "
            "and that no prior shape below 1 has put a mode at 0"
        )
    if not converged:
        warnings.warn(_explain(height, cycles), ConvergenceWarning, stacklevel=3)
    log_likelihood = chain.log_likelihood(dataset)
    point = Point.of(chain)
    order = canonical_order(specification.schema, *point, specification.groups)
    return EMResult._unchecked(
        mixture=Mixture._from_packed(specification.schema, *(array[order] for array in point)),
        log_likelihood=log_likelihood,
        bic=specification.n_free * math.log(dataset.total_count) - 2 * log_likelihood,
        converged=converged,
    )


def _finalists(target: Target, starts: int | None, key: int) -> list[Point]:
    """The search smooths its prior, so on small data its order is not the last word."""
    modes = find_modes(target, key, starts, _STARTS)
    most = 16 if target.sketch is target.dataset else 3
    return [mode.point for mode in modes[:most] if mode.log_mass > modes[0].log_mass - 20]


def _spike_penalty(target: Target, point: Point) -> float:
    """A normal component that shrinks onto a few rows gains height without meaning."""
    schema, weights = target.specification.schema, np.exp(point.log_weights)
    spreads = log_spreads(schema, point.parameters)
    few = weights * target.dataset.total_count < schema.columns + 3
    return float(np.minimum(spreads - weights @ spreads, 0)[few].sum())


def _explain(height: float, cycles: int) -> str:
    if height == np.inf:
        return (
            "EM has not converged: the posterior is unbounded where a weight, rate or probability "
            "is 0, because a prior's shape or concentration is below 1. Raise it, or use gibbs()."
        )
    return (
        f"EM has not converged in {3 * cycles:,} steps. The likely cause is a ridge in the "
        "likelihood, from too many components. Try a smaller k, or go on with init=result.mixture."
    )
