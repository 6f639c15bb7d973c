"""Finding the posterior's modes, by short runs of EM on the sketch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations, islice, zip_longest
from typing import NamedTuple

import numpy as np

from .._arguments import Floats, Integers
from .._core.ascent import climb, settle
from .._core.assignment import assign
from .._core.coordinates import Coordinates
from .._core.dataset import Dataset
from .._core.outputs import LOG_DENSITY, SOFT
from .._core.scoring import score
from .._errors import UndefinedPosteriorError
from .._schema import Schema
from .mass import log_evidence, log_volume, optimism
from .partitions import Cloud
from .specification import PackedPrior
from .target import Point, Target, plain_point

_CYCLES = 12  # of three EM steps, in a short run
_TOLERANCE = 1e-3
_UPDATES = 8  # from one pass: the scale of the variances falls to its place only step by step
_BUDGET = 5e8  # estimated nanoseconds for the varied starts, and again for the moves
_OVERHEAD = 1e6  # of one run, however small
_SAME_HEIGHT = 0.1
_CLEAR_GAIN = 20.0  # after such a move, the search goes on from there at once
_MANY_COLUMNS = 5  # from here on, full covariances are judged by `log_evidence`
_RIVAL = 3.0  # a mode this far below the best, in log mass, still holds a real share


class Mode(NamedTuple):
    point: Point
    height: float  # the log posterior, less a constant
    log_mass: float  # the same with a rough log volume added, so that spikes do not count
    places: Floats  # of the components, (k, size)


def find_modes(
    target: Target, key: int, starts: int | None = None, thorough: bool = False
) -> list[Mode]:
    """Distinct modes, the one of most mass first.

    There are `starts` varied runs, or by default a number that depends on their cost. Then the
    best mode is improved for as long as moving one of its components helps.
    """
    search = _Search(target, np.random.default_rng([key, 1]), 0.05 if thorough else 0.5)
    k = target.specification.k
    cost = _OVERHEAD + 3 * _CYCLES * target.sketch.cost(search.climber.model, SOFT)
    affordable = max(4, int(_BUDGET / cost))
    wanted = (32 if thorough else 4 if search.cloud.points.shape[1] == 1 else 8) + k
    count = 1 if k == 1 else starts or min(wanted, affordable)
    partitions = islice(search.cloud.varied(k, search.rng), count)
    search.try_all(search.match(search.fit_partition(labels)) for labels in partitions)
    if search.distinguished:  # labels, priors and fixed values can pull equal components apart
        search.try_all([search.pooled])
    if not search.modes and search.last_resort:
        return search.last_resort
    if not search.modes:
        raise UndefinedPosteriorError(
            "no start gives every row a density: check `fixed` and `labels` against the data"
        )
    limit = search.tried + affordable
    while k > 1 and search.tried < limit:
        best = search.modes[0]
        neighbours = search.neighbours(best.point, 3 if thorough else 1 if k < 4 else 2)
        for point in islice(neighbours, limit - search.tried):
            search.try_all([point])
            if search.modes[0].log_mass > best.log_mass + _CLEAR_GAIN:
                break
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
    def __init__(self, target: Target, rng: np.random.Generator, smoothing: float) -> None:
        self.specification = specification = target.specification
        self.schema = schema = specification.schema
        self.sample, self.dataset, self.rng = target.sample, target.sketch, rng
        self.exact = target.dataset
        self.noisy = not target.precise and "normal" in schema.kernel
        self.cloud = Cloud(schema, target.sample)
        self.modes: list[Mode] = []
        self.last_resort: list[Mode] = []  # if every start ends in a mirage
        self.tried = 0
        self.distinguished = specification.groups.any()

        k, cloud = specification.k, self.cloud
        scales = (cloud.centre, cloud.spread) if "normal" in schema.kernel else ()
        self.pooled = plain_point(schema, k, *scales)
        prior = off_the_boundary(schema, specification.packed, cloud.values, smoothing)
        self.climber = target.chain(self.pooled, prior=prior)
        self.space = Coordinates(self.climber)
        # A partition knows nothing of which component is which, so it is first fitted as if
        # they were alike.
        self.former = target.chain(self.pooled, prior=_loosen(schema, prior, cloud))

        self.labels = np.zeros(len(cloud.points), np.int64)
        self.parts = np.cumsum([0] + [len(segment.values) for segment in self.sample])
        segments = [
            replace(segment, known=self.labels[a:b])
            for segment, a, b in zip(self.sample, self.parts, self.parts[1:], strict=False)
        ]
        self.partitioned = Dataset(self.former.model, segments, True)
        self.complete = not any(s.omit or s.upper is not None for s in segments)
        if not scales:
            parameters = self.fit_partition(self.labels).parameters
            self.pooled = Point(self.pooled.log_weights, parameters[:1].repeat(k, 0))
        if self.distinguished:
            self.anchors, self.anchored = self._find_anchors()

    def _find_anchors(self) -> tuple[Floats, Floats]:
        """Where labels, priors and fixed values alone put each component, and whether they do."""
        specification, packed = self.specification, self.specification.packed
        labelled = [segment for segment in self.sample if segment.known is not None]
        self._move_to(self.pooled)
        settle(self.climber, Dataset(self.climber.model, labelled, True) if labelled else None, 1)
        anchors = self._places(self.climber.model.parameters)
        anchored = np.array(packed.held[..., 0].any(1) | _differ(packed.cells), float)
        anchored[list(specification.labelled)] = 1
        return anchors, anchored[:, None]

    def _places(self, parameters: Floats) -> Floats:
        """The components' locations, (k, size), roughly in units of the data's spread."""
        kernel, cloud = self.schema.kernel, self.cloud
        if kernel == "categorical":
            return np.exp(parameters).reshape(len(parameters), -1)
        full = kernel == "multivariate_normal"
        places = parameters[:, 0, : self.schema.columns] if full else parameters[..., 0]
        if kernel == "exponential":
            places = -parameters[..., 1].clip(-700, 700)
        return ((np.sqrt(places) if kernel == "poisson" else places) - cloud.centre) / cloud.spread

    def match(self, point: Point) -> Point:
        """Give the parts of a partition to the components that are known to lie near them."""
        if not self.distinguished:
            return point
        places = np.ascontiguousarray(self._places(point.parameters))
        closeness = self.anchored * np.ones(places.shape)
        (order,) = assign(places[None], np.ascontiguousarray(self.anchors), closeness)
        return Point(point.log_weights[order], point.parameters[order])

    def fit_partition(self, labels: Integers) -> Point:
        self.labels[:] = labels
        self.former.move_to(*self.pooled)
        for _ in range(1 if self.complete else 3):
            settle(self.former, self.partitioned, _UPDATES if "normal" in self.schema.kernel else 1)
        return Point.of(self.former)

    def _move_to(self, point: Point) -> None:
        if self.specification.fixed.weights is not None or self.specification.packed.held.any():
            point = Point(point.log_weights.copy(), point.parameters.copy())
            self.specification.hold(*point)
        self.climber.move_to(*point)

    def try_all(self, points: Iterable[Point], cycles: int = _CYCLES) -> None:
        for start in points:
            self.tried += 1
            self._move_to(start)
            height, _ = climb(self.space, self.dataset, cycles, _TOLERANCE)
            if math.isfinite(height):
                self._record(height)

    def _record(self, height: float) -> None:
        point, excess = Point.of(self.climber), 0.0
        if self.noisy and self.dataset is not self.exact and not self.specification.shared_variance:
            excess = optimism(self.schema, self.cloud.weights, self._log_joint(point))
        height, places = height - excess, self._places(point.parameters)
        others = []
        for mode in self.modes:
            # Symmetric data has distinct modes of one height.
            if abs(mode.height - height) > _SAME_HEIGHT or _lie_apart(mode.places, places):
                others.append(mode)
            elif mode.height > height - _TOLERANCE:
                return
        if self.dataset is not self.exact and self._is_mirage(point):
            self.last_resort = [Mode(Point.of(self.climber), -math.inf, -math.inf, places)]
            return
        others.append(Mode(point, height, self._log_mass(point, height + excess) - excess, places))
        self.modes = sorted(others, key=lambda mode: -mode.log_mass)

    def _is_mirage(self, point: Point) -> bool:
        """Whether a component has shrunk onto heavy rows of the sketch that the data lacks."""
        cells, d = self.specification.packed.cells, self.schema.columns
        if self.schema.kernel == "normal":
            floored = point.parameters[..., 1] < 2 * cells[..., -1]
        elif self.schema.kernel == "multivariate_normal":
            floored = point.parameters[:, 0, d :: d + 1] ** 2 < 2 * cells[:, 0, -d:]
        else:
            return False
        if (floored == floored[0]).all():
            return False
        climb(self.space, self.exact, 1, _TOLERANCE)
        return bool((self.climber.model.log_weights < point.log_weights - 0.7).any())

    def _log_mass(self, point: Point, height: float) -> float:
        schema, prior = self.schema, self.specification.packed
        wide = schema.kernel == "multivariate_normal" and schema.columns >= _MANY_COLUMNS
        if not wide or prior.shared_variance or prior.held.any() or _differ(prior.cells):
            counts = np.exp(point.log_weights) * self.dataset.total_count
            return height + log_volume(schema, counts, point.parameters, prior.shared_variance)
        joint = self._log_joint(point)
        for rows, start in zip(self.sample, self.parts, strict=False):
            if rows.known is not None:
                (known,) = (rows.known >= 0).nonzero()
                joint[start + known] = -1e300
                joint[start + known, rows.known[known]] = 0
        floors = np.maximum(prior.cells[0, 0, -schema.columns :] / self.cloud.spread**2, 1e-20)
        return log_evidence(self.cloud.points, self.cloud.weights, joint, floors)

    def neighbours(self, point: Point, spares: int) -> Iterator[Point]:
        """Moves of a spare component, in turn with swaps of components that are told apart."""
        partitions = self.cloud.moves(self._log_joint(point), spares, self.rng)
        moves = (self.match(self.fit_partition(labels)) for labels in partitions)
        return filter(None, chain.from_iterable(zip_longest(moves, self._swaps(point))))

    def _swaps(self, point: Point) -> Iterator[Point]:
        groups = self.specification.groups
        for i, j in combinations(range(len(groups) if self.distinguished else 0), 2):
            if groups[i] != groups[j]:
                order = np.arange(len(groups))
                order[[i, j]] = j, i
                yield Point(point.log_weights[order], point.parameters[order])

    def _log_joint(self, point: Point) -> Floats:
        self.climber.move_to(*point)
        joint = np.empty((len(self.labels), len(point.log_weights)))
        for rows, start, stop in zip(self.sample, self.parts, self.parts[1:], strict=False):
            arrays = rows.values, rows.upper, rows.size
            score(self.climber.model, *arrays, rows.omit, LOG_DENSITY, joint[start:stop])
        return np.fmax(joint + point.log_weights, -1e300)


def _differ(cells: Floats) -> bool:
    return bool((cells != cells[0]).any())


def _lie_apart(places: Floats, others: Floats) -> bool:
    return bool(np.abs(np.sort(places, axis=0) - np.sort(others, axis=0)).max() > 0.3)


def off_the_boundary(
    schema: Schema, prior: PackedPrior, values: Floats, rows: float
) -> PackedPrior:
    """A fraction of a row for each weight, rate and probability: EM could never leave a 0."""
    cells = prior.cells.copy()
    if schema.kernel in ("binomial", "categorical"):
        cells[:] = np.where(cells > 0, np.maximum(cells, 1 + rows), 0)
    elif schema.kernel in ("poisson", "exponential"):
        cells[..., 0] = np.maximum(cells[..., 0], 1 + rows)
        if not cells[..., 1].any():  # a flat prior would let an empty component's rate run off
            waits = values if schema.kernel == "exponential" else 1 / np.fmax(values, 1e-100)
            shortest = waits.min(0, where=waits > 0, initial=1e100)
            cells[..., 1] = np.where(shortest < 1e100, shortest, 1) * rows
    return replace(prior, concentration=np.maximum(prior.concentration, 1 + rows), cells=cells)


def _loosen(schema: Schema, prior: PackedPrior, cloud: Cloud) -> PackedPrior:
    """The prior with nothing held, and with no pull on the location of any one component."""
    cells, d = prior.cells.copy(), schema.columns
    if _differ(cells):
        if schema.kernel == "normal":
            cells[..., 0], cells[..., 1] = cloud.centre, 1e3 * cloud.spread
        elif schema.kernel == "multivariate_normal":
            cells[:, 0, :d] = cloud.centre
            cells[:, 0, d : d + d * d] = np.diag(1e-6 / cloud.spread**2).ravel()
        else:
            cells[:] = cells.min(0)
    held, held_weights = np.zeros_like(prior.held), np.zeros_like(prior.held_weights)
    return replace(prior, cells=cells, held=held, held_weights=held_weights)
