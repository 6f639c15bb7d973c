"""Replacing repeated rows by one row and a count."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._arguments import Integers
from .segment import Segment

Fields: TypeAlias = list[NDArray[Any]]  # (n,) arrays that together identify a row
Tally: TypeAlias = tuple[Fields, Integers]  # distinct rows in increasing order, and their counts

_BLOCK_ROWS = 2**16
_PROBE_FROM = 4096  # fewer rows are simply tallied
_SMALL_RANGE = 2**12  # whole numbers this close together are their own codes


def collapse(segment: Segment, most: int, by_gaps: bool = False) -> Segment | None:
    """The distinct rows with int64 counts, or None if there are more than `most`.

    Rows come in increasing order, with `by_gaps` first by their pattern of missing cells.
    """
    n = len(segment.values)
    if most < 1 or (n >= _PROBE_FROM and _estimate_distinct(segment) > 1.5 * most):
        return None
    tallies: list[Tally] = []
    pending = 0
    for start in range(0, n, _BLOCK_ROWS):
        stop = start + _BLOCK_ROWS
        block = segment if n <= _BLOCK_ROWS else segment.take(slice(start, stop))
        if (tally := _tally(_fields(block, by_gaps), block.counts, most)) is None:
            return None
        tallies.append(tally)
        pending += len(tally[1])
        # Merging only once the new rows match the merged ones keeps the total work linear.
        if len(tallies) > 1 and (stop >= n or pending > max(_BLOCK_ROWS, len(tallies[0][1]))):
            fields = [np.concatenate(parts) for parts in zip(*(t[0] for t in tallies), strict=True)]
            if (tally := _tally(fields, np.concatenate([t[1] for t in tallies]), most)) is None:
                return None
            tallies, pending = [tally], 0
    return _rebuild(segment, *tallies[0], by_gaps)


def distinct_row_of(segment: Segment, by_gaps: bool = False) -> NDArray[np.unsignedinteger]:
    """For each row, its position in the collapsed segment."""
    encoded = _encode(_fields(segment, by_gaps), len(segment.values))
    assert encoded is not None
    ranks, count = _rank(encoded[0])
    return ranks.astype(np.min_scalar_type(count))


def _extras(segment: Segment) -> dict[str, NDArray[Any]]:
    arrays = {"upper": segment.upper, "size": segment.size, "known": segment.known}
    return {name: array for name, array in arrays.items() if array is not None}


def _fields(segment: Segment, by_gaps: bool) -> Fields:
    gaps = list(np.isnan(segment.values).T) if by_gaps else []
    return [*gaps, *segment.values.T, *_extras(segment).values()]


def _rebuild(segment: Segment, fields: Fields, counts: Integers, by_gaps: bool) -> Segment:
    columns = segment.values.shape[1]
    fields = fields[columns:] if by_gaps else fields
    extras: dict[str, Any] = dict(zip(_extras(segment), fields[columns:], strict=True))
    values = np.array(fields[:columns], np.float64).T
    return Segment(values, counts=counts, omit=segment.omit, **extras)


def _estimate_distinct(segment: Segment) -> float:
    """Chao's lower estimate, from the rows that a sample holds once and twice.

    Unlike the sample's share of distinct rows, it is not fooled by a few heavy ties.
    """
    n = len(segment.values)
    rows = np.random.default_rng(0).integers(n, size=int(8 * n**0.5))
    tally = _tally(_fields(segment.take(rows), False), None, len(rows))
    assert tally is not None
    once, twice = np.bincount(tally[1], minlength=3)[1:3]
    return len(tally[1]) + once * (once - 1) / (2 * (twice + 1))


def _tally(fields: Fields, counts: NDArray[Any] | None, most: int) -> Tally | None:
    if len(fields) == 1 and counts is None and fields[0].dtype.kind == "f":
        values, totals = np.unique(fields[0], return_counts=True)  # sorts, with no argsort
        return ([values], totals) if len(values) <= most else None
    if (encoded := _encode(fields, most)) is None:
        return None
    codes, bound = encoded
    if bound > 4 * len(codes):
        codes, bound = _rank(codes)
    totals = np.bincount(codes, None if counts is None else counts.astype(np.float64), bound)
    (present,) = totals.nonzero()
    if len(present) > most:
        return None
    example = np.empty(bound, np.intp)
    example[codes] = np.arange(len(codes))
    rows = example[present]
    return [field[rows] for field in fields], totals[present].astype(np.int64)


def _encode(fields: Fields, most: int) -> tuple[Integers, int] | None:
    """One integer for each row, ordered as the rows are, and a bound on those integers.

    None if that has already shown more than `most` distinct rows.
    """
    codes, bound = np.zeros(len(fields[0]), np.int64), 1
    for field in fields:
        if field.strides[0] == 0:
            continue
        if (small := _small_codes(field)) is None:
            small = _rank(field)
            if small[1] > most:
                return None
        digits, base = small
        if bound * base >= 2**63:
            codes, bound = _rank(codes)
            if bound > most:
                return None
        codes = digits if bound == 1 else codes * base + digits
        bound *= base
    return codes, bound


def _small_codes(field: NDArray[Any]) -> tuple[Integers, int] | None:
    """Offsets from the least value, with NaN last, if the values are close whole numbers."""
    least, greatest = np.fmin.reduce(field).item(), np.fmax.reduce(field).item()
    if not greatest - least < _SMALL_RANGE:
        return None
    base = int(greatest - least) + 1
    if field.dtype.kind != "f":
        return np.subtract(field, least, dtype=np.int64), base
    if (np.floor(field) < field).any():
        return None
    return np.fmin(field - least, base).astype(np.int64), base + 1


def _rank(field: NDArray[Any]) -> tuple[Integers, int]:
    distinct, ranks = np.unique(field, return_inverse=True)
    return ranks, len(distinct)
