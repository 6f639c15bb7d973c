"""A weighted sample of rows that favours the unusual ones."""

from __future__ import annotations

import numpy as np

from .._arguments import Floats, Integers
from .._priors.survey import spread_positions
from .._schema import Schema
from .segment import Segment, row_blocks

_PILOT_ROWS = 2048
_WHITEN_COLUMNS = 128  # past this, columns are taken as uncorrelated
_FAR = 1.5  # times the average squared distance
_MOST_FAVOUR = 16.0  # how much more likely than a central row an outlying one is to be drawn


def subsample(segment: Segment, schema: Schema, rows: int, rng: np.random.Generator) -> Segment:
    """About `rows` of the rows, in their order, with counts that keep every sum unbiased.

    The most outlying rows are always kept, with their own counts. Long data is first thinned a
    block at a time, so memory stays bounded.
    """
    n, columns = segment.values.shape
    pilot = segment.take(spread_positions(n, min(_PILOT_ROWS, 2**22 // columns)))
    geometry = _Geometry(pilot, schema)
    parts = row_blocks(segment.values)
    pool = []
    for block in parts:
        part = segment.take(block)
        weights = np.ones(len(part.values)) if part.counts is None else part.counts.astype(float)
        measures = geometry.measure(part)
        quota = len(weights) if len(parts) == 1 else max(16, 16 * rows // len(parts))
        chosen, weights = _draw(weights, measures, quota, rng)
        start = block[0].start if len(parts) > 1 else 0
        pool.append((start + chosen, weights, measures[chosen]))
    candidates, weights, measures = map(np.concatenate, zip(*pool, strict=True))
    chosen, weights = _draw(weights, measures, rows, rng)
    sample = segment.take(candidates[chosen])
    sample.counts = weights
    return sample


def _draw(
    weights: Floats, measures: Floats, size: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Increasing rows, and their weights over their chances of being drawn."""
    (rows,) = weights.nonzero()
    if len(rows) <= size:
        return rows, weights[rows]
    distances, directions, positions = measures.T
    mass = weights * np.minimum(1 + distances, _MOST_FAVOUR)
    certain = np.zeros(len(weights), bool)
    certain[rows[_outermost(distances[rows], directions[rows], max(1, size // 8))]] = True
    while True:  # a row heavier than the step is certain too, which shortens the step
        left = max(1, size - int(np.count_nonzero(certain)))
        mass[certain] = 0.0
        step = mass.sum() / left
        heavy = mass > step
        if not heavy.any():
            break
        certain |= heavy
    # One draw in each step along the data's long axis spreads the sample evenly over it.
    (order,) = mass.nonzero()
    order = order[positions[order].argsort()]
    marks = (np.arange(left) + rng.random(left)) * step
    drawn = order[mass[order].cumsum().searchsorted(marks).clip(max=len(order) - 1)]
    result = np.where(certain, weights, 0.0)
    np.add.at(result, drawn, weights[drawn] / mass[drawn] * step)
    (chosen,) = result.nonzero()
    return chosen, result[chosen]


def _outermost(distances: Floats, directions: Floats, size: int) -> Integers:
    """Up to `size` far rows. Directions take turns, so that one far cluster cannot take all."""
    (rows,) = (distances > _FAR).nonzero()
    rows = rows[np.lexsort((-distances[rows], directions[rows]))]
    turn = np.arange(len(rows)) - directions[rows].searchsorted(directions[rows])
    return rows[np.lexsort((-distances[rows], turn))[:size]]


class _Geometry:
    """The bulk of the rows, learned from a few, as a centre and a whitening map."""

    def __init__(self, pilot: Segment, schema: Schema) -> None:
        self.surprise: Floats | None = None
        if schema.levels is not None:
            self.surprise = _surprise(pilot.values, max(map(len, schema.levels)))
        features = self._features(pilot)
        # Winsorised, so that outliers do not hide themselves by widening the bulk.
        ordered, seen = np.sort(features, axis=0), (features == features).sum(0)
        ranks = (np.array([[0.02], [0.5], [0.98]]) * seen).astype(np.intp)
        low, self.centre, high = np.nan_to_num(np.take_along_axis(ordered, ranks, 0))
        self.unit = np.where(high > low, high - low, np.abs(self.centre) + (self.centre == 0))
        bulk = np.nan_to_num((features.clip(low, high) - self.centre) / self.unit)
        self.axes: Floats | None = None
        if bulk.shape[1] <= _WHITEN_COLUMNS:
            variances, self.axes = np.linalg.eigh(bulk.T @ bulk / len(bulk))
        else:
            variances = np.square(bulk).mean(0)
        self.precisions = 1 / (np.maximum(variances, 1e-6) * len(variances))

    def _features(self, segment: Segment) -> Floats:
        """Real coordinates for each row, with NaN where there is none."""
        features = segment.values.astype(np.float64)
        if self.surprise is not None:
            codes = np.fmin(features, self.surprise.shape[1] - 1).astype(np.intp)
            surprise = self.surprise[np.arange(codes.shape[1]), codes].sum(1)
            return surprise[:, None]
        if segment.upper is not None:
            features = np.column_stack([features, segment.upper])
            features[np.isinf(features)] = np.nan
        if segment.size is not None:
            features /= np.where(segment.size > 0, segment.size, np.nan)[:, None]
        return features

    def measure(self, segment: Segment) -> Floats:
        """(n, 3): a row's squared distance, about 1 on average; the half axis along which it
        lies farthest out; and its place along the longest axis."""
        scaled = self._features(segment)
        scaled -= self.centre
        scaled /= self.unit
        scaled[np.isnan(scaled)] = 0.0
        scaled.clip(-1e100, 1e100, out=scaled)
        if self.axes is not None:
            scaled = scaled @ self.axes
        squares = np.square(scaled) * self.precisions
        axis = squares.argmax(1)
        direction = 2 * axis + (scaled[np.arange(len(axis)), axis] > 0)
        return np.column_stack([squares.sum(1), direction, scaled[:, self.precisions.argmin()]])


def _surprise(codes: np.ndarray, levels: int) -> Floats:
    """-log of the frequency of each level in each column, and last 0 for a missing cell."""
    table = np.zeros((codes.shape[1], levels + 1))
    for row, column in zip(table, codes.T, strict=True):
        seen = column[column == column].astype(np.intp)
        row[:-1] = np.log((len(seen) + 1) / (np.bincount(seen, minlength=levels) + 1))
    return table
