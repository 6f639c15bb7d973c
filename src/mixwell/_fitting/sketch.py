"""A small weighted stand-in for the data, on which starts and trajectories are cheap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._components.base import groups
from .._observations import Observations
from .._schema import Schema
from .arrange import Arrangement, arrange
from .collapse import collapse
from .quadrature import quadrature
from .segment import Segment, is_constant, row_blocks
from .subsample import subsample

_FEW_ROWS = 32  # a piece of no more is kept as it is
_SPLIT_ROWS = 2**22  # splitting a longer segment would copy too much, so it is thinned first
_THINNED_ROWS = 2**16


def sketch(
    arrangement: Arrangement, schema: Schema, rows: int, rng: np.random.Generator
) -> list[Segment] | None:
    """About `rows` rows with float counts, whose log likelihood follows the data's.

    None if the data has hardly more rows than that.
    """
    if sum(len(segment.values) for segment in arrangement.segments) <= 1.5 * rows:
        return None
    pieces = [
        piece
        for segment in arrangement.segments
        for part in _thin(segment, schema, rng)
        for piece in _split(part)
    ]
    # A labelled piece has one component to inform, so it needs few rows.
    needs = np.sqrt([len(piece.values) / (1 if piece.known is None else 16) for piece in pieces])
    budgets = np.maximum(rows * needs / needs.sum(), min(_FEW_ROWS, max(rows, 8))).astype(int)
    pairs = zip(pieces, budgets.tolist(), strict=True)
    return join_alike(small for piece, most in pairs for small in _reduce(piece, schema, most, rng))


def join_alike(segments: Iterable[Segment]) -> list[Segment]:
    """One segment, with float counts, for each kind of row."""
    kinds: dict[tuple[bool, ...], list[Segment]] = {}
    for small in segments:
        kinds.setdefault((small.upper is None, small.known is None, small.omit), []).append(small)
    return [_join(parts) for parts in kinds.values()]


def is_precise(schema: Schema, arrangement: Arrangement) -> bool:
    """Whether the sketch comes from quadrature, and so is free of sampling noise."""
    if schema.columns > 1 or any(map(_is_unwieldy, arrangement.segments)):
        return False
    pieces = (piece for segment in arrangement.segments for piece in _split(segment))
    return all(len(piece.values) <= _FEW_ROWS or _is_line(piece, schema) for piece in pieces)


def _is_unwieldy(segment: Segment) -> bool:
    mixed = segment.upper is not None or segment.known is not None
    return mixed and len(segment.values) > _SPLIT_ROWS


def _thin(segment: Segment, schema: Schema, rng: np.random.Generator) -> list[Segment]:
    if not _is_unwieldy(segment):
        return [segment]
    few = subsample(segment, schema, _THINNED_ROWS, rng)
    observations = Observations(few.values, few.upper, few.size, few.omit)
    return arrange(schema, observations, few.counts, few.known, thorough=False).segments


def _split(segment: Segment) -> Iterator[Segment]:
    """Pieces of one label each, with exact, bounded and either kind of unbounded rows apart."""
    if segment.upper is None and segment.known is None:
        yield segment
        return
    keys = np.zeros(len(segment.values), np.int32)
    if segment.known is not None:
        keys += 8 * (segment.known + 1)
    if segment.upper is not None:
        low, high = segment.values[:, 0], segment.upper
        keys += (low < high) * (1 + 2 * (high == np.inf) + 4 * (low == -np.inf))
    for key, members in groups(keys):
        piece = segment.take(members)
        piece.upper = piece.upper if key % 8 else None
        piece.known = piece.known if key // 8 else None
        yield piece


def _is_line(piece: Segment, schema: Schema) -> bool:
    """Whether one number on an ordered scale tells the rows of a piece apart."""
    if schema.columns > 1 or schema.levels is not None:
        return False
    if piece.size is not None and not is_constant(piece.size):
        return False
    low, high = piece.values[:, 0], piece.upper
    if high is None or is_constant(low) or is_constant(high):
        return True
    widths = np.subtract(high, low, dtype=np.float64)
    return bool(widths.max() - widths.min() <= 1e-6 * widths.min())


def _reduce(
    piece: Segment, schema: Schema, rows: int, rng: np.random.Generator
) -> Iterator[Segment]:
    if len(piece.values) <= rows:
        yield piece if piece.counts is None else piece.take(piece.counts > 0)
        return
    line = _is_line(piece, schema)
    repeats = schema.discrete or piece.upper is not None
    whole_counts = piece.counts is None or piece.counts.dtype.kind != "f"
    if repeats and whole_counts and (distinct := collapse(piece, rows)) is not None:
        yield from _reduce(distinct, schema, rows, rng)
    elif line:
        yield from _integrate(piece, schema, rows)
    else:
        yield subsample(piece, schema, rows, rng)


def _integrate(piece: Segment, schema: Schema, rows: int) -> Iterator[Segment]:
    low, high = piece.values[:, 0], piece.upper
    by_upper = high is not None and is_constant(low)
    line = high if high is not None and by_upper else low
    if high is not None and by_upper and is_constant(high):
        yield _like(piece, low[:1], np.array([_count(piece)]), high[:1])
        return
    points, weights = quadrature(
        line, piece.counts, rows // (4 if schema.discrete else 2), piece.ascending
    )
    if schema.discrete:
        points, weights = _round(points, weights)
    if high is None:
        if len(points):
            yield _like(piece, points, weights, None)
        if piece.omit and (missing := _count(piece, only_missing=True)):
            yield replace(_like(piece, np.array([np.nan]), np.array([missing]), None), omit=True)
    elif by_upper:
        yield _like(piece, np.full(len(points), low[0]), weights, points)
    elif is_constant(high):
        yield _like(piece, points, weights, np.full(len(points), high[0]))
    else:
        yield _like(piece, points, weights, points + np.subtract(high, low, dtype=float).mean())


def _count(piece: Segment, only_missing: bool = False) -> float:
    total = 0.0
    for block in row_blocks(piece.values):
        values = piece.values[block][:, 0]
        chosen = values != values if only_missing else np.ones(len(values), bool)
        total += (chosen if piece.counts is None else piece.counts[block][chosen]).sum(dtype=float)
    return total


def _round(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Share each point's weight between the whole numbers beside it, which keeps the mean."""
    nearest = points.round()
    points = np.where(np.abs(points - nearest) < 1e-6, nearest, points)
    below = np.floor(points)
    share = points - below
    whole, index = np.unique(np.concatenate([below, below + 1]), return_inverse=True)
    totals = np.zeros(len(whole))
    np.add.at(totals, index, np.concatenate([weights * (1 - share), weights * share]))
    return whole[totals > 0], totals[totals > 0]


def _like(piece: Segment, low: NDArray[Any], weights: Floats, high: Any) -> Segment:
    """New rows with the size and label of a piece."""
    size, known = (
        None if array is None else np.full(len(low), array[0])
        for array in (piece.size, piece.known)
    )
    return Segment(low[:, None], high, size, weights, known)


def _join(parts: list[Segment]) -> Segment:
    """One column-major float64 segment, so that a sweep needs few calls."""

    def column(name: str, dtype: type = np.float64) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays, dtype=dtype)

    counts = [np.ones(len(p.values)) if p.counts is None else p.counts for p in parts]
    return Segment(
        np.asfortranarray(column("values")),
        column("upper"),
        column("size"),
        np.concatenate(counts, dtype=np.float64),
        column("known", np.int64),
        parts[0].omit,
    )
