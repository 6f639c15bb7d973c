"""Events as closed, disjoint intervals, worked out a batch of rows at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, require
from .._input import Interval, Observed, OneOf, real_array
from .._input.arrays import is_real
from .._input.blocks import first_failure, is_whole
from .._input.levels import Levels, unseen_level
from .._observations import (
    FLOAT32,
    FLOAT64,
    Observations,
    missing_end_error,
    omits_missing,
)
from .._schema import Schema


@dataclass(slots=True)
class Pieces:
    """Events of shape S, each the union of those of its m disjoint pieces that are counted."""

    rows: Observations  # S + (m,): intervals, or the codes of categorical levels
    counted: NDArray[np.bool_]  # S + (m,)

    @classmethod
    def of(cls, intervals: Observations) -> Pieces:
        """Events of one piece each."""
        return cls(_with_piece_axis(intervals), np.ones((*intervals.shape, 1), bool))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counted.shape[:-1]

    def complement(self, schema: Schema) -> Pieces:
        """Everything outside each event. Intervals must be in order, with no missing end."""
        rows, counted, discrete = self.rows, self.counted, schema.discrete
        if rows.upper is None:
            return Pieces(rows, ~counted)
        end = np.full((*self.shape, 1), np.inf)
        reached = np.maximum.accumulate(np.where(counted, rows.upper, -np.inf), -1)
        low = np.maximum(np.concatenate([-end, reached], -1) + discrete, schema.record._support[0])
        high = np.concatenate([np.where(counted, rows.values[..., 0], -np.inf), end], -1) - discrete
        kept = ((low < high) | (discrete & (low == high))) & (low < np.inf) & (high > -np.inf)
        size = None if rows.size is None else np.broadcast_to(rows.size[..., :1], low.shape)
        low, high = np.where(kept, low, 1.0), np.where(kept, high, 0.0)
        return Pieces(Observations(low[..., None], high, size, False), kept)


class Events:
    """An Interval, OneOf or union, checked against a schema, with one event for each row."""

    def __init__(self, schema: Schema, x: Any, nan_policy: str, name: str) -> None:
        observed = x if isinstance(x, Observed) else None
        parts = (x.values if observed else x).parts
        schema.require_one_column("an event")
        self.schema, self.name = schema, name
        intervals = [part for part in parts if isinstance(part, Interval)]
        values = [value for part in parts if isinstance(part, OneOf) for value in part.values]
        if intervals:
            self._check_ordered()
        if len(intervals) < len(parts) and not schema.discrete:
            raise ValueError(
                f"{name} must be made of Intervals for {schema.family} components: "
                "OneOf is for discrete ones"
            )
        self.single = len(parts) == len(intervals) == 1 and schema.levels is None

        ends = [self._rows_of(end) for part in intervals for end in (part.low, part.high)]
        shape = self._common_shape(ends)
        narrow = {end.dtype for end in ends if end.ndim == len(shape)} == {FLOAT32}
        self.dtype = FLOAT32 if narrow else FLOAT64
        # Zeros with each row's size, and NaN where the size is missing.
        zeros = np.broadcast_to(0.0, (*shape, 1))
        self.template = Observations(zeros, None, None, omits_missing(nan_policy))
        schema.read_size(self.template, observed)
        self.shape = self.template.shape
        ends = [np.broadcast_to(end, self.shape) for end in ends]
        self.arrays = [*ends, *self.template.arrays]
        closed = [part.closed for part in intervals]
        self._intervals = list(zip(ends[::2], ends[1::2], closed, strict=True))
        if not self.template.omit:
            for low, high, _ in self._intervals:
                if (
                    index := first_failure(lambda a, b: (a == a) & (b == b), low, high)
                ) is not None:
                    raise missing_end_error(name, index, low[index], high[index])

        if schema.levels is None:
            self._runs = self._read_runs(values)
            self.pieces = max(1, len(intervals) + self._runs.shape[1])
        else:
            self._members = self._read_members(values, schema.levels[0])
            self.pieces = len(self._members)

    def _check_ordered(self) -> None:
        levels = self.schema.levels
        if levels is not None and not all(map(is_real, levels[0])):
            raise ValueError(f"{self.name} must be a OneOf: these levels are not numbers")

    def _rows_of(self, end: NDArray[Any]) -> NDArray[Any]:
        return self.schema._with_column_axis(end, self.name)[..., 0]

    def _common_shape(self, ends: list[NDArray[Any]]) -> tuple[int, ...]:
        shapes = list(dict.fromkeys(end.shape for end in ends))
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"the intervals of {self.name} must broadcast together, got shapes {shapes}"
            ) from None

    def _read_runs(self, values: list[Any]) -> Floats:
        """The first and last values, (2, runs), of each run of consecutive whole numbers."""
        if not values:
            return np.empty((2, 0))
        numbers = real_array("values", values).astype(np.float64)
        least, largest = self.schema.record._support[0], self.schema._largest(self.template)
        most = np.inf if largest is None or largest.size == 0 else float(largest.max())
        valid = np.isfinite(numbers) & is_whole(numbers) & (numbers >= least) & (numbers <= most)
        require("values", numbers, valid, f"whole numbers from {least:.0f} to {most:.0f} in OneOf")
        numbers = np.unique(numbers)
        gaps = np.diff(numbers) > 1
        return np.stack([numbers[np.r_[True, gaps]], numbers[np.r_[gaps, True]]])

    def _read_members(self, values: list[Any], levels: Levels) -> NDArray[np.bool_]:
        position = {level: i for i, level in enumerate(levels)}
        members = np.zeros(len(levels), bool)
        for i, value in enumerate(values):
            if value not in position:
                raise unseen_level("values", (i,), value, levels)
            members[position[value]] = True
        return members

    def intervals(self, block: Any) -> Observations:
        """Some rows of a single Interval."""
        ((low, high, closed),) = self._intervals
        return self._close(self.template[block], low[block], high[block], closed)

    def _close(self, rows: Observations, low: Any, high: Any, closed: str) -> Observations:
        blank = rows.values[..., 0]
        low, high = np.asarray(low + blank), np.asarray(high + blank)
        size = None if rows.size is None else np.broadcast_to(rows.size, low.shape)
        rows = Observations(low[..., None], high, size, rows.omit)
        self.schema.close(rows, closed, self.name)
        return rows

    def disjoint(self, block: Any) -> Pieces:
        """Some rows of a union. A missing row has one piece, which is missing."""
        rows = self.template[block]
        missing = np.isnan(rows.values)
        for low, high, _ in self._intervals:
            missing = missing | (np.isnan(low[block]) | np.isnan(high[block]))[..., None]
        first = np.arange(self.pieces) == 0
        if self.schema.levels is not None:
            codes = np.where(missing, np.nan, np.arange(self.pieces))[..., None]
            counted = np.where(missing, first, self._covered_levels(block))
            return Pieces(Observations(codes, None, None, rows.omit), counted)

        low, high, counted = _separate(*self._ends(block, rows), self.schema.discrete)
        low = np.where(missing, np.nan, np.where(counted, low, 1.0))
        high = np.where(missing, np.nan, np.where(counted, high, 0.0))
        size = None if rows.size is None else np.broadcast_to(rows.size[..., None], low.shape)
        pieces = Observations(low[..., None], high, size, rows.omit)
        return Pieces(pieces, np.where(missing, first, counted))

    def _ends(self, block: Any, rows: Observations) -> tuple[Floats, Floats]:
        """The ends, S + (m,), of every part as a closed interval."""
        spread = _with_piece_axis(rows)
        parts = [(a[block][..., None], b[block][..., None], ends) for a, b, ends in self._intervals]
        if self._runs.size:
            parts.append((self._runs[0], self._runs[1], "both"))
        if not parts:
            return np.ones((*rows.shape, 1)), np.zeros((*rows.shape, 1))
        closed: list[Any] = [self._close(spread, *part) for part in parts]
        lows, highs = [part.values[..., 0] for part in closed], [part.upper for part in closed]
        return np.concatenate(lows, -1), np.concatenate(highs, -1)

    def _covered_levels(self, block: Any) -> NDArray[np.bool_]:
        covered = self._members
        for low, high, closed in self._intervals:
            levels = np.array((self.schema.levels or ())[0], np.float64)
            a, b = low[block][..., None], high[block][..., None]
            above = levels >= a if closed in ("both", "left") else levels > a
            below = levels <= b if closed in ("both", "right") else levels < b
            covered = covered | (above & below)
        return covered


def _with_piece_axis(rows: Observations) -> Observations:
    upper, size = (None if a is None else a[..., None] for a in (rows.upper, rows.size))
    return Observations(rows.values[..., None], upper, size, rows.omit)


def _separate(low: Floats, high: Floats, discrete: bool) -> tuple[Floats, Floats, Any]:
    """Trim closed intervals along the last axis until none overlap, and mark those left."""
    kept: Any = low <= high
    if not discrete:  # an exact value counts for nothing beside an interval of any width
        kept &= (low < high) | ~(low < high).any(-1, keepdims=True)
    order = np.argsort(np.where(kept, low, np.inf), axis=-1)
    low, high = np.take_along_axis(low, order, -1), np.take_along_axis(high, order, -1)
    kept = np.take_along_axis(kept, order, -1)
    reached = np.full(high.shape, -np.inf)
    reached[..., 1:] = np.maximum.accumulate(high[..., :-1], -1)
    return np.maximum(low, reached + discrete), high, kept & (high > reached)
