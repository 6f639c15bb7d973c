"""Finding the posterior's modes, by short runs of EM on the sketch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from .._arguments import Floats, Integers
from .._core.ascent import climb
from .._core.chain import Chain
from .._core.coordinates import Coordinates
from .._core.dataset import Dataset
from .._core.outputs import LOG_DENSITY, SOFT
from .._core.scoring import score
from .._errors import UndefinedPosteriorError
from .._schema import Schema
from .partitions import Cloud
from .specification import PackedPrior
from .target import Point, Target, plain_point

_CYCLES = 12  # of three EM steps, in a short run
_TOLERANCE = 1e-3
_BUDGET = 5e8  # estimated nanoseconds for the varied starts, and again for the moves
_SAME_HEIGHT = 0.1
_RIVAL = 3.0  # a mode this far below the best, in log mass, still holds a real share


class Mode(NamedTuple):
    point: Point
    height: float  # the log posterior, less a constant
    log_mass: float  # the same with a rough log volume added, so that spikes do not count


def find_modes(target: Target, key: int, starts: int | None = None, wanted: int = 8) -> list[Mode]:
    """Distinct modes, the one of most mass first.

    There are `starts` varied runs, or by default `wanted` if they are cheap. Then the best mode
    is improved for as long as moving one of its components helps.
    """
    search = _Search(target)
    k = target.specification.k
    cost = 3 * _CYCLES * target.sketch.cost(search.climber.model, SOFT)
    affordable = max(3, int(_BUDGET / cost))
    count = 1 if k == 1 else starts or min(wanted + k, affordable)
    partitions = search.cloud.varied(k, count, np.random.default_rng([key, 1]))
    search.try_all(map(search.fit_partition, partitions))
    if search.distinguished:  # labels, priors and fixed values can pull equal components apart
        search.try_all([search.pooled])
    if not search.modes:
        raise UndefinedPosteriorError(
            "no start gives every row a density: check `fixed` and `labels` against the data"
        )
    limit = search.tried + affordable
    while k > 1 and search.tried < limit:
        best = search.modes[0]
        search.try_all(islice(search.neighbours(best.point), limit - search.tried))
        if search.modes[0].log_mass < best.log_mass + _SAME_HEIGHT:
            break
    if target.precise:
        return search.modes
    finalists, search.modes, search.dataset = search.modes[:3], [], target.dataset
    search.try_all((mode.point for mode in finalists), cycles=3)
    return search.modes or finalists


def spread_over_chains(modes: list[Mode], chains: int) -> list[Point]:
    """Half the chains or more start at the best mode. Rivals get one each, for R-hat to see."""
    rivals = [mode for mode in modes[1:] if mode.log_mass > modes[0].log_mass - _RIVAL]
    rivals = rivals[: chains // 2]
    return [mode.point for mode in [modes[0]] * (chains - len(rivals)) + rivals]


class _Search:
    def __init__(self, target: Target) -> None:
        self.specification = specification = target.specification
        self.schema = schema = specification.schema
        self.sample, self.dataset = target.sample, target.sketch
        self.cloud = Cloud(schema, target.sample)
        self.modes: list[Mode] = []
        self.tried = 0
        self.distinguished = specification.groups.any()

        k, cloud = specification.k, self.cloud
        scales = (cloud.centre, cloud.spread) if "normal" in schema.kernel else ()
        self.pooled = plain_point(schema, k, *scales)
        prior = _off_the_boundary(schema, specification.packed)
        self.climber = target.chain(self.pooled, prior=prior)
        self.space = Coordinates(self.climber)
        # A partition may contradict what is fixed, so its components are first fitted freely.
        free = replace(prior, held=np.zeros_like(prior.held), held_weights=np.zeros(k, np.uint8))
        self.former = target.chain(self.pooled, prior=free)

        self.labels = np.zeros(len(cloud.points), np.int64)
        self.parts = np.cumsum([0] + [len(segment.values) for segment in self.sample])
        segments = [
            segment if segment.known is not None else replace(segment, known=self.labels[a:b])
            for segment, a, b in zip(self.sample, self.parts, self.parts[1:], strict=False)
        ]
        self.partitioned = Dataset(self.former.model, segments, True)
        if not scales:
            self.pooled = self._pool()

    def _pool(self) -> Point:
        parameters = self.fit_partition(self.labels).parameters
        return Point(self.pooled.log_weights, parameters[:1].repeat(len(parameters), 0))

    def fit_partition(self, labels: Integers) -> Point:
        self.labels[:] = labels
        self.former.move_to(*self.pooled)
        self.former.maximise(self.partitioned, 3)
        return Point.of(self.former)

    def try_all(self, points: Iterable[Point], cycles: int = _CYCLES) -> None:
        for start in points:
            self.tried += 1
            point = Point(start.log_weights.copy(), start.parameters.copy())
            self.specification.hold(*point)
            self.climber.move_to(*point)
            height, _ = climb(self.space, self.dataset, cycles, _TOLERANCE)
            if np.isfinite(height) and all(
                not -1e-3 < mode.height - height < _SAME_HEIGHT for mode in self.modes
            ):
                kept = [m for m in self.modes if not 0 < height - m.height < _SAME_HEIGHT]
                log_mass = height + log_volume(self.schema, self.climber, self.dataset.total_count)
                kept.append(Mode(Point.of(self.climber), height, log_mass))
                self.modes = sorted(kept, key=lambda mode: -mode.log_mass)

    def neighbours(self, point: Point) -> Iterator[Point]:
        groups = self.specification.groups
        for i, j in combinations(range(len(groups) if self.distinguished else 0), 2):
            if groups[i] != groups[j]:
                order = np.arange(len(groups))
                order[[i, j]] = j, i
                yield Point(point.log_weights[order], point.parameters[order])
        yield from map(self.fit_partition, self.cloud.moves(self._log_joint(point)))

    def _log_joint(self, point: Point) -> Floats:
        self.climber.move_to(*point)
        joint = np.empty((len(self.labels), len(point.log_weights)))
        for rows, start, stop in zip(self.sample, self.parts, self.parts[1:], strict=False):
            arrays = rows.values, rows.upper, rows.size
            score(self.climber.model, *arrays, rows.omit, LOG_DENSITY, joint[start:stop])
        return np.maximum(joint + point.log_weights, -1e300)


def _off_the_boundary(schema: Schema, prior: PackedPrior) -> PackedPrior:
    """Half a row for each weight, rate and probability: EM could never leave a 0."""
    cells = prior.cells.copy()
    if schema.kernel in ("binomial", "categorical"):
        cells[:] = np.where(cells > 0, np.maximum(cells, 1.5), 0)
    elif schema.kernel in ("poisson", "exponential"):
        cells[..., 0] = np.maximum(cells[..., 0], 1.5)
    return replace(prior, concentration=np.maximum(prior.concentration, 1.5), cells=cells)


def log_spreads(schema: Schema, parameters: Floats) -> Floats:
    """The log volume that one row leaves to the mean and covariance of each normal component."""
    d = schema.columns
    if schema.kernel == "normal":
        return 1.5 * np.log(parameters[..., 1]).sum(1)
    if schema.kernel == "multivariate_normal":
        return (d + 2) * np.log(parameters[:, 0, d :: d + 1]).sum(1)
    return np.zeros(len(parameters))


def log_volume(schema: Schema, chain: Chain, total_count: float) -> float:
    """Laplace's approximation, as if the labels were known: each width falls as 1 / √count."""
    model, d = chain.model, schema.columns
    size = {"normal": 2 * d, "multivariate_normal": d * (d + 3) / 2}.get(schema.kernel, d)
    counts = np.exp(model.log_weights) * total_count
    return float((log_spreads(schema, model.parameters) - (size - 1) / 2 * np.log1p(counts)).sum())
