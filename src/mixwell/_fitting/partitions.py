"""Ways to divide a small weighted sample among k components, from which EM then climbs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain, count

import numpy as np

from .._arguments import Floats, Integers
from .._schema import Schema
from . import clusters
from .segment import Segment

_MOST_LEVELS = 32  # of one column that get a feature of their own
_MOST_SPLIT = 4  # components that one round tries to split
_MOST_MERGED = 300  # components for which a table of all pairs of cells is affordable
_MOST_SCANNED = 8  # columns in which a clump can stand out from its neighbourhood
_MOST_PEELED = 16
_SCAN_SEEDS = 96


class Cloud:
    """The rows as weighted points, with each feature standardised."""

    def __init__(self, schema: Schema, segments: list[Segment]) -> None:
        self.values = np.concatenate([_midpoints(schema, s) for s in segments])
        points = _features(schema, self.values)
        self.weights: Floats = np.concatenate(
            [np.ones(len(s.values)) if s.counts is None else s.counts for s in segments],
            dtype=float,
        )
        seen = np.isfinite(points)
        points = np.where(seen, points, 0.0)
        total = np.maximum(self.weights @ seen, 1e-300)
        self.centre: Floats = self.weights @ points / total
        points = (points - self.centre) * seen
        spread = np.sqrt(self.weights @ points**2 / total)
        varies = (spread > 0) & (points.min(0) < points.max(0))
        self.spread: Floats = np.where(varies, spread, 1.0)
        self.points: Floats = points * varies / (1 if schema.levels else self.spread)
        self.discrete = schema.discrete and schema.columns > 1
        # The rows whose likelihood is a density over all of the features.
        self.exact = seen.all(1) & np.concatenate(
            [
                np.full(len(s.values), "normal" in schema.kernel and s.upper is None)
                for s in segments
            ]
        )

    def varied(self, k: int, rng: np.random.Generator) -> Iterator[Integers]:
        """Endless partitions, the most promising first."""
        points, weights = self.points, self.weights
        n, width = points.shape
        if k == 1:
            yield np.zeros(n, np.int64)
        can_merge = k <= _MOST_MERGED and (k > 2 or width > 1)
        if can_merge:
            yield self._merged(k, rng)
        yield clusters.quantiles(clusters.main_axis(points, weights), weights, k)
        if width == 1 and 2 < k <= _MOST_PEELED and (peeled := self._peeled(k, rng)).any():
            yield peeled
        if width > 1:
            yield self._k_means(points * (self.spread / self.spread.max()), k, rng)
            telling = self._telling_features()
        for attempt in count(1):
            if self.discrete and attempt % 2:  # latent classes are best grown from noise
                yield rng.integers(k, size=(n,))
            elif can_merge and attempt % 8 == 6:
                yield self._merged(k, rng)
            elif width > 1 and attempt % 3 == 1:  # most columns may be noise
                size = 1 + attempt // 3
                chosen = telling[:size] if size < min(width, 4) else rng.permutation(width)[::2]
                yield self._k_means(points[:, chosen], k, rng)
            elif width > 1 and attempt % 6 == 2:
                yield self._k_means(points, k, rng)
            else:
                yield clusters.seeded(points, weights, k, k if attempt % 3 else 0, rng)

    def _k_means(self, points: Floats, k: int, rng: np.random.Generator) -> Integers:
        labels = clusters.seeded(points, self.weights, k, k, rng)
        return clusters.k_means(points, self.weights, labels) if k <= _MOST_MERGED else labels

    def _merged(self, k: int, rng: np.random.Generator) -> Integers:
        """Far more cells than components, so that no cluster is missed, and then their unions."""
        points, weights = self.points, self.weights

        def cells(points: Floats) -> Integers:
            return clusters.renumbered(clusters.seeded(points, weights, 4 * k + 2, 2 * k + 1, rng))

        labels = cells(points)
        if points.shape[1] > 1:
            if not self.discrete:  # far clusters and wild rows have squeezed their columns
                within = clusters.moments(points, weights, labels)[2].sum(0) / weights.sum()
                points = points / np.sqrt(np.where(within > 1e-24, within, 1))
                labels = cells(points)
            labels = clusters.k_means(points, weights, labels)
        return clusters.merged(points, weights, labels, k)

    def _peeled(self, k: int, rng: np.random.Generator) -> Integers:
        """Clumps on a background of one normal, which holds half of the rows."""
        labels = np.zeros(len(self.points), np.int64)
        log_density = -(self.points[:, 0] ** 2 + np.log(2 * np.pi)) / 2 - np.log(2)
        x, among = self.points[:, 0], self.exact.copy()
        for j in range(1, k):
            if not len(rows := self._clump(among, log_density, 2 * k, rng)):
                break
            labels[rows] = j
            among &= np.abs(x - x[rows].mean()) > 1.5 * np.ptp(x[rows])  # its flanks go with it
        return labels

    def _telling_features(self) -> Integers:
        """In order of kurtosis less squared skewness: 3 for a normal, and 1 for two points."""
        squares, shares = self.points**2, self.weights / self.weights.sum()
        excess = shares @ squares**2 - (shares @ (squares * self.points)) ** 2
        return np.where(excess > 0, excess, np.inf).argsort()

    def moves(self, log_joint: Floats, spares: int, rng: np.random.Generator) -> Iterator[Integers]:
        """Take a least useful component of (n, k) `log_joint`, and try it elsewhere.

        It splits another by location or by scale, or takes the worst fitted rows or a clump.
        """
        k = log_joint.shape[1]
        log_density = np.logaddexp.reduce(log_joint, 1) + np.log(self.spread).sum()
        clump = self._clump(self.exact, log_density, 4, rng)
        for spare in self._least_useful(log_joint)[:spares]:
            others = np.where(np.arange(k) == spare, -np.inf, log_joint)
            labels = others.argmax(1)
            for taken in chain([clump] if len(clump) else [], self._openings(others, labels)):
                moved = labels.copy()
                moved[taken] = spare
                yield moved

    def _openings(self, log_joint: Floats, labels: Integers) -> Iterator[np.ndarray]:
        """Sets of rows that may deserve a component of their own."""
        fit, splits = log_joint[np.arange(len(labels)), labels], []
        for j in np.bincount(labels).nonzero()[0]:
            (members,) = (labels == j).nonzero()
            weights = self.weights[members]
            positions = clusters.main_axis(self.points[members], weights)
            threshold, gain = clusters.best_cut(positions, weights)
            splits.append(((gain + 0.25) * weights.sum(), members, members[positions > threshold]))
        splits = sorted(splits, key=lambda split: -split[0])[:_MOST_SPLIT]
        yield splits[0][2]
        distances = clusters.squared_distances(self.points, self.points[fit.argmin()])
        own = labels == labels[fit.argmin()]
        yield distances <= self.weights[own] @ distances[own] / self.weights[own].sum() / 9
        yield from (split[2] for split in splits[1:])
        for _, members, _ in splits:
            yield members[clusters.quantiles(-fit[members], self.weights[members], 3) == 0]

    def _clump(
        self, among: np.ndarray, log_density: Floats, parts: int, rng: np.random.Generator
    ) -> Integers:
        """The run or ball of rows that most exceeds its expected count (Kulldorff, 1997).

        It holds at most one of `parts` equal shares of the rows, and none if chance explains it.
        """
        (rows,), width = among.nonzero(), self.points.shape[1]
        if len(rows) < 16 or width > _MOST_SCANNED:
            return rows[:0]
        total = self.weights.sum()
        rate = total * np.exp(np.minimum(log_density[rows], 100))
        spans = 2 ** np.arange(2, max(len(rows) // parts, 4).bit_length())
        if width == 1:
            order = self.points[rows, 0].argsort()
            rows, rate = rows[order], rate[order]
            x, weights = self.points[rows, 0], self.weights[rows]
            first = np.arange(0, len(rows) - 1, 2)[:, None]
            last = np.minimum(first + spans, len(rows) - 1)
            counts = weights.cumsum() - weights / 2
            masses = np.append(0, ((x[1:] - x[:-1]) * np.minimum(rate[1:], rate[:-1])).cumsum())
            seen, expected = counts[last] - counts[first], masses[last] - masses[first]
        else:
            points, seeds = self.points[rows], rng.permutation(len(rows))[:_SCAN_SEEDS]
            distances = np.array([clusters.squared_distances(points, points[i]) for i in seeds])
            nearest = distances.argsort(1)[:, : spans[-1] + 1]
            seen = self.weights[rows][nearest].cumsum(1)[:, spans]
            squares = np.pi * np.take_along_axis(distances, nearest[:, spans], 1)
            volumes = squares ** (width / 2) / math.gamma(width / 2 + 1)
            expected = volumes * rate[nearest].cumsum(1)[:, spans] / (spans + 1)
        expected = np.maximum(expected, 1e-3 * seen)
        evidence = (seen * np.log(seen / expected) - seen + expected) * (seen > expected)
        i, j = np.unravel_index(evidence.argmax(), evidence.shape)
        if not evidence[i, j] > np.log(total) + 2:
            return rows[:0]
        return rows[first[i, 0] : last[i, j] + 1] if width == 1 else rows[nearest[i, : spans[j]]]

    def _least_useful(self, log_joint: Floats) -> Integers:
        """First the component whose weight the others could share with the least loss."""
        masses = np.exp(log_joint - log_joint.max(1, keepdims=True))
        kept = np.maximum(1 - masses / masses.sum(1, keepdims=True), 1e-300)
        total = self.weights.sum()
        return (total * np.log(self.weights @ kept) - self.weights @ np.log(kept)).argsort()


def _midpoints(schema: Schema, segment: Segment) -> Floats:
    """One value for each cell, and for each unit of its trials or exposure."""
    values = segment.values.astype(np.float64)
    if segment.upper is not None:
        low, high = values, segment.upper[:, None]
        values = np.where(low > -np.inf, low, high) / 2 + np.where(high < np.inf, high, low) / 2
    if segment.size is not None and schema.discrete:
        values /= np.where(segment.size > 0, segment.size, np.nan)[:, None]
    return values


def _features(schema: Schema, values: Floats) -> Floats:
    """On scales where components have similar spreads."""
    if schema.kernel == "poisson":
        return np.sqrt(values)
    if schema.kernel == "exponential":
        return np.log(np.maximum(values, values.min(0, where=values > 0, initial=1e100)))
    if schema.levels is not None:
        sizes = [min(len(levels), _MOST_LEVELS) for levels in schema.levels]
        codes = values.repeat(sizes, 1)
        matches = codes % _MOST_LEVELS == np.concatenate([np.arange(size) for size in sizes])
        return np.where(np.isnan(codes), np.nan, matches)
    return values
