"""The little that default priors know about the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._input.blocks import BLOCK, blocks
from .._observations import Observations
from .._schema import Schema

SMALLEST_SCALE, LARGEST_SCALE = 1e-100, 1e100  # squares, and sums of them, stay within float64

_SAMPLE_ROWS = 4096
_SAMPLE_NUMBERS = 2**23
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Survey:
    """Exact extremes and a bounded sample. Counted rows give the survey of the repeated rows.

    The extremes are those of the finite values and interval ends, for each unit of exposure.
    A column with none has the least value inf and the greatest -inf.
    """

    least: Floats  # (columns,)
    greatest: Floats
    total_count: int
    sample: Observations  # the rows at `sample_positions`

    @classmethod
    def of(cls, observations: Observations, counts: NDArray[Any] | None = None) -> Survey:
        n, columns = observations.values.shape
        total = n if counts is None else int(counts.sum(dtype=np.float64))
        if counts is None and n <= _sample_rows(columns):
            sample = observations
        else:
            positions = sample_positions(total, columns)
            sample = observations[positions if counts is None else rows_at(positions, counts)]
        return cls(*extremes(observations, counts), total, sample)

    def points(self, column: int) -> Floats:
        """The sample's finite values and interval ends in one column, in increasing order."""
        points = self.sample.values[:, column]
        if (upper := self.sample.upper) is not None:
            points = np.concatenate([points, upper[upper > points]])
        if self.sample.omit or upper is not None:
            points = points[np.isfinite(points)]
        points = points.astype(np.float64)
        points.sort()
        return points

    def require_values(self, schema: Schema) -> None:
        """Refuse a column from which no scale can be read."""
        if (absent := self.least > self.greatest).any():
            raise ValueError(
                f"{_title(schema, int(absent.argmax()))} has no finite value for a default prior "
                "to follow: leave it out, or state every field of the prior"
            )


def _sample_rows(columns: int) -> int:
    return min(_SAMPLE_ROWS, _SAMPLE_NUMBERS // columns)


def sample_positions(total: int, columns: int) -> Integers:
    """Increasing positions among `total` rows: all of them, or one from each of equal runs."""
    return spread_positions(total, _sample_rows(columns))


def spread_positions(total: int, size: int) -> Integers:
    """At most `size` distinct positions. Golden-ratio offsets keep clear of periodic data."""
    if total <= size:
        return np.arange(total)
    steps = np.arange(size + 1)
    edges = steps * (total // size) + steps * (total % size) // size
    return edges[:-1] + (steps[1:] * _GOLDEN % 1 * np.diff(edges)).astype(np.int64)


def rows_at(positions: Integers, counts: NDArray[Any]) -> Integers:
    """The rows that would stand at `positions` if each were repeated by its count."""
    rows, before = [], 0
    for start in range(0, len(counts), BLOCK):
        ends = before + counts[start : start + BLOCK].astype(np.int64).cumsum()
        first, last = positions.searchsorted([before, ends[-1]])
        rows.append(start + ends.searchsorted(positions[first:last], "right"))
        before = ends[-1]
    return np.concatenate(rows)


def extremes(observations: Observations, counts: NDArray[Any] | None) -> tuple[Floats, Floats]:
    """The `least` and `greatest` of a Survey."""
    values = observations.values
    plain = counts is None and observations.upper is None and observations.size is None
    if plain and not observations.omit:
        return values.min(0).astype(np.float64), values.max(0).astype(np.float64)
    n, columns = values.shape
    least, greatest = np.full(columns, np.inf), np.full(columns, -np.inf)
    for block in blocks((n,), max(1, BLOCK // columns)):
        part = observations[block]
        for end in [part.values] if part.upper is None else [part.values, part.upper[:, None]]:
            points = end.astype(np.float64)
            points[np.isinf(points)] = np.nan
            if part.size is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    points /= part.size[:, None]
            if counts is not None:
                points[counts[block] == 0] = np.nan
            np.fmin(least, np.fmin.reduce(points), out=least)
            np.fmax(greatest, np.fmax.reduce(points), out=greatest)
    return least, greatest


def check_magnitude(schema: Schema, least: Floats, greatest: Floats) -> None:
    """Refuse values too large to square, however small their range."""
    check_scale(schema, np.maximum(-least, greatest), smallest=-np.inf)


def check_scale(schema: Schema, scale: Floats, smallest: float = SMALLEST_SCALE) -> None:
    """Refuse columns whose `scale` is too large or too small to square."""
    for column, size in enumerate(scale.tolist()):
        if not smallest <= size <= LARGEST_SCALE:
            raise ValueError(
                f"data must have a scale between {SMALLEST_SCALE:g} and {LARGEST_SCALE:g}, but "
                f"{_title(schema, column)} has the scale {size:.3g}: change its units"
            )


def _title(schema: Schema, column: int) -> str:
    if not schema.vector:
        return "data"
    return f"data[{schema.names[column]!r}]" if schema.names else f"data[:, {column}]"
