"""Ways to divide a small weighted sample among k components, from which EM then climbs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._arguments import Floats, Integers
from .._schema import Schema
from .segment import Segment

_MOST_LEVELS = 32  # of one column that get a feature of their own
_MOST_SPLIT = 4  # components that one round tries to split


class Cloud:
    """The rows as weighted points, with each feature standardised."""

    def __init__(self, schema: Schema, segments: list[Segment]) -> None:
        points = _features(schema, np.concatenate([_midpoints(schema, s) for s in segments]))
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
        self.spread: Floats = np.where(spread > 0, spread, 1.0)
        self.points: Floats = points if schema.levels else points / self.spread
        self.discrete = schema.discrete and schema.columns > 1

    def varied(self, k: int, count: int, rng: np.random.Generator) -> Iterator[Integers]:
        """Quantiles of the main axis, then rows near random seeds, in several metrics."""
        everything = np.ones(len(self.points), bool)
        yield self._quantiles(self._main_axis(everything), everything, k)
        n, width = self.points.shape
        for attempt in range(1, count):
            if self.discrete and attempt % 2:  # latent classes are best grown from noise
                yield rng.integers(k, size=n)
            elif width > 1 and attempt % 3 == 2:  # most columns may be noise
                columns = rng.permutation(width)[: 1 + attempt // 3 % width]
                yield self._seeded(self.points[:, columns], k, True, rng)
            else:
                yield self._seeded(self.points, k, attempt % 3 > 0, rng)

    def _seeded(self, points: Floats, k: int, spread: bool, rng: np.random.Generator) -> Integers:
        """With `spread`, seeds are those of k-means++ (Arthur and Vassilvitskii, 2007)."""
        labels, nearest = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
        chances = self.weights
        for j, u in enumerate(rng.random(k)):
            cumulative = chances.cumsum()
            offsets = points - points[cumulative.searchsorted(u * cumulative[-1])]
            distances = np.einsum("nd,nd->n", offsets, offsets)
            labels[distances < nearest] = j
            np.minimum(nearest, distances, out=nearest)
            chances = self.weights * (nearest if spread else nearest > 0)
        return labels

    def moves(self, log_joint: Floats) -> Iterator[Integers]:
        """Take the least useful component of (n, k) `log_joint`, and try it elsewhere.

        It goes to the worst fitted rows, or splits another component by location or by scale.
        """
        k = log_joint.shape[1]
        spare = self._least_useful(log_joint)
        others = np.where(np.arange(k) == spare, -np.inf, log_joint)
        labels, fit = others.argmax(1), others.max(1)
        offsets = self.points - self.points[fit.argmin()]
        distances = np.einsum("nd,nd->n", offsets, offsets)
        to_bulk = self.weights @ distances / self.weights.sum()
        yield np.where(distances <= to_bulk / 9, spare, labels)

        sizes = np.bincount(labels, self.weights, k)
        for j in np.argsort(-sizes)[: min(_MOST_SPLIT, np.count_nonzero(sizes))]:
            members = labels == j
            for key, parts in (self._main_axis(members), 2), (-fit[members], 3):
                moved = labels.copy()
                moved[members] = np.where(self._quantiles(key, members, parts) == 0, spare, j)
                yield moved

    def _least_useful(self, log_joint: Floats) -> int:
        """The component whose weight the others could share with the least loss."""
        masses = np.exp(log_joint - log_joint.max(1, keepdims=True))
        posterior = masses / masses.sum(1, keepdims=True)
        kept = np.maximum(1 - posterior, 1e-300)
        total = self.weights.sum()
        return int((self.weights @ np.log(kept) - total * np.log(self.weights @ kept)).argmax())

    def _main_axis(self, members: np.ndarray) -> Floats:
        """The members' positions along the direction in which they spread most."""
        points, weights = self.points[members], self.weights[members]
        if points.shape[1] == 1:
            return points[:, 0]
        points = points - weights @ points / weights.sum()
        positions = points[:, (weights @ points**2).argmax()]
        for _ in range(8):  # power iteration
            positions = points @ (weights * positions @ points)
            positions /= max(np.abs(positions).max(), 1e-300)
        return positions

    def _quantiles(self, key: Floats, members: np.ndarray, parts: int) -> Integers:
        order = key.argsort()
        weights = self.weights[members][order]
        cumulative = weights.cumsum()
        labels = np.empty(len(key), np.int64)
        labels[order] = np.minimum((cumulative - weights / 2) * (parts / cumulative[-1]), parts - 1)
        return labels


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
