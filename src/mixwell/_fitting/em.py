"""Point estimates: the posterior mode, or the maximum of the likelihood."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from .._arguments import Floats, check_integer, seed_key, thread_count
from .._core.ascent import climb
from .._core.coordinates import Coordinates
from .._core.outputs import SOFT
from .._errors import ConvergenceWarning, UndefinedPosteriorError
from .._immutable import Immutable
from .._input.forms import holds_dask
from .._mixture import Mixture
from .._results.relabel import canonical_order
from .arrange import arrange
from .mass import log_spreads
from .problem import Problem
from .specification import ModelOptions, PackedPrior
from .starts import find_modes
from .target import Point, Target, read_start
from .walker import update_cost

if TYPE_CHECKING:
    from .._arguments import Seed

_MOST_STARTS = 100_000
_CYCLES = 300, 20_000  # the least and most that the last climb is allowed
_BUDGET = 2e10  # estimated nanoseconds for it, between those
_SMALL_BUDGET, _AMPLE_CYCLES = 2e8, 5000  # more cycles than these must be cheap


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
    if holds_dask(data):
        from .._dask.fitting import read_target

        target = read_target(data, k, family, model, allow_flat=True)
        points = [] if init is None else [read_start(target.specification, init)]
        return maximise(target, points, starts, seed_key(rng), threads)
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
    point = points[0] if len(points) == 1 else _highest(target, points, threads)
    cycles = _most_cycles(target, point)
    point, height, converged = _climb_to_mode(target, point, cycles, threads)
    if height == -np.inf:
        raise UndefinedPosteriorError(
            "a row has density 0 under every component: check `init`, `fixed` and `labels`, "
            "and that no prior shape below 1 has put a mode at 0. With prior='flat', each "
            "covariance needs more rows than columns"
        )
    if (problem := _explain(target, point, converged, cycles)) is not None:
        warnings.warn(f"EM has not converged{problem}", ConvergenceWarning, stacklevel=3)
    log_likelihood = target.chain(point, workers=threads).log_likelihood(dataset)
    order = canonical_order(specification.schema, *point, specification.groups)
    return EMResult._unchecked(
        mixture=Mixture._from_packed(specification.schema, *(array[order] for array in point)),
        log_likelihood=log_likelihood,
        bic=specification.n_free * math.log(dataset.total_count) - 2 * log_likelihood,
        converged=problem is None,
    )


def _most_cycles(target: Target, point: Point) -> int:
    model = target.chain(point).model
    cost = 3 * (target.dataset.cost(model, SOFT) + update_cost(model, point.parameters.size))
    cycles = max(min(_BUDGET / cost, _AMPLE_CYCLES), _SMALL_BUDGET / cost)
    return int(np.clip(cycles, *_CYCLES))


def _finalists(target: Target, starts: int | None, key: int) -> list[Point]:
    """The modes of most mass, and the highest that rest on enough rows.

    The search smooths its prior, so on small data its order is not the last word.
    """
    modes = find_modes(target, key, starts, thorough=True)
    most = 12 if target.sketch is target.dataset else 3
    massive = [mode for mode in modes[:most] if mode.log_mass > modes[0].log_mass - 20]
    sound = [mode for mode in modes[len(massive) :] if _is_sound(target, mode.point)]
    high = sorted(sound, key=lambda mode: -mode.height)[: most // 3]
    return [mode.point for mode in massive + high]


def _highest(target: Target, points: list[Point], threads: int) -> Point:
    results: list[tuple[float, Point]] = []
    for start in points:
        chain = target.chain(start, workers=threads, prior=_bounded(target, start, 0))
        height, _ = climb(Coordinates(chain), target.dataset, 100, 1e-6)
        point = Point.of(chain)
        if results and _is_sound(target, start) and not _is_sound(target, point):
            continue
        results.append((height + _spike_penalty(target, point), point))
    return max(results, key=lambda result: result[0])[1]


def _climb_to_mode(
    target: Target, point: Point, cycles: int, threads: int
) -> tuple[Point, float, bool]:
    """The mode above `point`, its height, and whether EM has settled there.

    A shape below 1 can put the mode at 0, where the height is infinite. EM then goes on along
    that boundary. Such shapes come in by steps, or a rare value could lose every component at once.
    """
    packed, tolerance = target.specification.packed, 1e-20 * target.dataset.total_count
    shapes = _shapes(target, packed.cells, point)[0]
    below = (packed.concentration < 1).any() or ((shapes > 0) & (shapes < 1)).any()
    for share in (1 / 64, 1 / 16, 1 / 4, 1 / 2, 1) if below else (1,):
        for _ in range(1 + shapes.size + len(point.log_weights)):  # each round finds another 0
            prior = _bounded(target, point, share) if below else packed
            chain = target.chain(point, workers=threads, prior=prior)
            height, converged = climb(Coordinates(chain), target.dataset, cycles, tolerance)
            point = Point.of(chain)
            if height < np.inf:
                break
    return point, height, converged


def _shapes(target: Target, cells: Floats, point: Point) -> tuple[Floats, Floats]:
    """Views of the prior's shapes, and of the logs of the rates or probabilities that they rule."""
    kernel = target.specification.schema.kernel
    size = 0 if "normal" in kernel else 1 if kernel in ("poisson", "exponential") else None
    shapes = cells[..., :size]
    return shapes, point.parameters[..., point.parameters.shape[-1] - shapes.shape[-1] :]


def _bounded(target: Target, point: Point, share: float) -> PackedPrior:
    """The prior with a `share` of each shape's shortfall from 1, and none where `point` is 0."""
    packed = target.specification.packed
    concentration, cells = packed.concentration.copy(), packed.cells.copy()
    for shapes, logs in (concentration, point.log_weights), _shapes(target, cells, point):
        short = (shapes > 0) & (shapes < 1)
        shapes[short] = 1 - share * (1 - shapes[short]) * (logs[short] > -np.inf)
    return replace(packed, concentration=concentration, cells=cells)


def _counts(target: Target, point: Point) -> Floats:
    return np.exp(point.log_weights) * target.dataset.total_count


def _is_sound(target: Target, point: Point) -> bool:
    """Whether each normal component has rows enough for its height to mean something."""
    schema = target.specification.schema
    return "normal" not in schema.kernel or _counts(target, point).min() >= 3 * schema.columns + 3


def _spike_penalty(target: Target, point: Point) -> float:
    """A component that shrinks onto a few rows, or onto zeros, gains height without meaning."""
    if _has_run_off(target, point):
        return -1e300
    schema = target.specification.schema
    spreads = log_spreads(schema, point.parameters)
    few = _counts(target, point) < (schema.columns if schema.kernel != "normal" else 1) + 3
    return float(np.minimum(spreads - np.exp(point.log_weights) @ spreads, 0)[few].sum())


def _has_run_off(target: Target, point: Point) -> bool:
    exponential = target.specification.schema.kernel == "exponential"
    return exponential and point.parameters[..., 0].max() > 1e299


def _explain(target: Target, point: Point, converged: bool, cycles: int) -> str | None:
    if _has_run_off(target, point):
        return (
            ": the likelihood is unbounded, since a component holds only waits of exactly 0. "
            "Pass rounded waits as an Interval, or use the default prior."
        )
    if converged:
        return None
    return (
        f" in {3 * cycles:,} steps. The likely cause is a ridge in the likelihood, from too many "
        "components. Try a smaller k, or go on with init=result.mixture."
    )
