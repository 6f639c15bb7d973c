"""Laying rows out so that sweeps over them are quick, and tracing labels back to the caller's."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Integers
from .._observations import Observations
from .._schema import Schema
from .collapse import collapse, distinct_row_of
from .segment import Segment, row_blocks

__all__ = ["Arrangement", "Segment", "arrange"]

_LARGE_BYTES = 2**28
_SORT_FROM = 2**12  # rows
_REPEATS = 16  # a counted row costs about as much as this many plain ones

# The bits of a row's kind. Each kind gets its own segment.
_INCOMPLETE, _INTERVAL, _LABELLED, _DROPPED = 1, 2, 4, 8


class _Order(Enum):
    GIVEN = auto()
    BY_GAPS = auto()
    ASCENDING = auto()
    COLLAPSED = auto()


@dataclass(slots=True)
class _Origin:
    """Where a segment's rows came from. Positions are worked out only if labels are wanted."""

    whole: Segment
    kinds: NDArray[np.uint8] | None  # of each of the caller's rows; None if all are alike
    kind: int
    by_gaps: bool
    order: _Order = _Order.GIVEN
    traced: tuple[Any, Any] | None = None

    def select(self) -> Segment:
        """The rows of this kind in the caller's order, without the arrays that they do not need."""
        rows = replace(
            self.whole,
            upper=self.whole.upper if self.kind & _INTERVAL else None,
            known=self.whole.known if self.kind & _LABELLED else None,
        )
        return rows if self.kinds is None else rows.where(self.kinds == self.kind)

    def trace(self) -> tuple[Integers, Any]:
        """The caller's positions in the segment's order; if collapsed, with each one's row."""
        if self.traced is None:
            n = len(self.whole.values)
            rows = np.arange(n) if self.kinds is None else np.flatnonzero(self.kinds == self.kind)
            distinct = None
            if self.order is _Order.COLLAPSED:
                distinct = distinct_row_of(self.select(), self.by_gaps)
            elif self.order is _Order.ASCENDING:
                rows = rows[self.select().values[:, 0].argsort()]
            elif self.order is _Order.BY_GAPS:
                rows = rows[_order_by_gaps(self.select().values)]
            self.traced = rows, distinct
        return self.traced


@dataclass(slots=True)
class Arrangement:
    """Segments that together have the likelihood of the caller's rows."""

    segments: list[Segment]
    _whole: Segment
    _origins: list[_Origin] | None = None  # None if the only segment is the caller's rows

    def labels(self, records: Sequence[Integers], rng: Any) -> Integers:
        """One label for each of the caller's rows, from one record for each segment.

        A record is (rows,) labels, or for a counted segment each component's share, (rows, k).
        """
        if self._whole.counts is not None:
            raise ValueError("rows with counts have no single label: repeat the rows instead")
        if self._origins is None:
            return np.array(records[0], np.int64)
        labels = np.empty(len(self._whole.values), np.int64)
        for origin, record in zip(self._origins, records, strict=True):
            rows, distinct = origin.trace()
            if distinct is not None:
                # Equal rows come together, in random order, and are dealt their shares in turn.
                shuffled = np.random.default_rng(rng).permutation(len(rows))
                rows = rows[shuffled[distinct[shuffled].argsort(kind="stable")]]
                components = np.tile(np.arange(record.shape[1]), len(record))
                record = components.repeat(record.ravel())
            labels[rows] = record
        return labels


def arrange(
    schema: Schema,
    observations: Observations,
    counts: NDArray[Any] | None,
    labels: Integers | None,
    *,
    thorough: bool,
) -> Arrangement:
    """Split rows into segments of one kind each, and drop those with the count 0.

    `thorough` also collapses, sorts or transposes them, which pays over many sweeps. Large
    memory-mapped data is never copied: it stays one segment, in which all kinds may be mixed.
    """
    values, upper, omit = observations.values, observations.upper, observations.omit
    whole = Segment(values, upper, observations.size, counts, labels, omit)
    plain = not (thorough or omit) and upper is None and counts is None and labels is None
    if plain or is_left_in_place(values):
        return Arrangement([whole], whole)
    full = schema.family == "multivariate_normal"
    sortable = thorough and schema.family in ("normal", "exponential") and _is_long_column(whole)
    split_gaps = omit and (full or sortable)
    kinds, present = _classify(whole, split_gaps)
    segments, origins = [], []
    for kind in present:
        origin = _Origin(whole, kinds, kind, by_gaps=full and bool(kind & _INCOMPLETE))
        segment = origin.select()
        if split_gaps:
            segment.omit = bool(kind & _INCOMPLETE)
        most = len(segment.values) // _REPEATS
        if thorough and (collapsed := collapse(segment, most, origin.by_gaps)) is not None:
            segment, origin.order = collapsed, _Order.COLLAPSED
        elif sortable and kind == 0 and _is_long_column(segment):
            private = kinds is not None and segment.values.flags.writeable
            column = segment.values[:, 0].astype(np.float64, copy=not private)
            column.sort()
            segment, origin.order = Segment(column[:, None], ascending=True), _Order.ASCENDING
        elif origin.by_gaps:
            segment, origin.order = segment.take(_order_by_gaps(segment.values)), _Order.BY_GAPS
        if thorough and schema.columns > 1 and segment.values.nbytes < _LARGE_BYTES:
            segment.values = np.asfortranarray(segment.values)
        segments.append(segment)
        origins.append(origin)
    return Arrangement(segments, whole, origins)


def _is_long_column(segment: Segment) -> bool:
    n, columns = segment.values.shape
    return columns == 1 and n >= _SORT_FROM and segment.counts is None and segment.size is None


def is_left_in_place(array: Any) -> bool:
    """Whether the array is large and memory-mapped."""
    if array.nbytes <= _LARGE_BYTES:
        return False
    while array is not None and not isinstance(array, mmap.mmap):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array is not None


def _classify(whole: Segment, split_gaps: bool) -> tuple[NDArray[np.uint8] | None, list[int]]:
    """Each row's kind, or None if all are alike, and the kinds to keep."""
    if not split_gaps and whole.upper is None and whole.known is None and whole.counts is None:
        return None, [0]
    kinds = np.zeros(len(whole.values), np.uint8)
    seen = np.zeros(2 * _DROPPED, np.int64)
    for block in row_blocks(whole.values):
        kind, values = kinds[block], whole.values[block]
        if split_gaps:
            kind |= np.isnan(values).any(1) * np.uint8(_INCOMPLETE)
        if whole.upper is not None:
            kind |= (values[:, 0] < whole.upper[block]) * np.uint8(_INTERVAL)
        if whole.known is not None:
            kind |= (whole.known[block] >= 0) * np.uint8(_LABELLED)
        if whole.counts is not None:
            kind |= (whole.counts[block] == 0) * np.uint8(_DROPPED)
        seen += np.bincount(kind, minlength=len(seen))
    present = seen.nonzero()[0].tolist()
    return kinds if len(present) > 1 else None, [kind for kind in present if kind < _DROPPED]


def _order_by_gaps(values: NDArray[Any]) -> Integers:
    return np.lexsort(np.packbits(np.isnan(values), axis=1).T[::-1])
