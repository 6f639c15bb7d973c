"""Rows that the kernels treat alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._input.blocks import BLOCK, blocks


@dataclass(slots=True)
class Segment:
    """The arrays have any dtype and strides that the kernels read, and must not be written to."""

    values: NDArray[Any]  # (n, columns)
    upper: NDArray[Any] | None = None  # (n,): each row is the interval [values, upper]
    size: NDArray[Any] | None = None  # (n,): trials or exposure
    counts: NDArray[Any] | None = None  # (n,)
    known: NDArray[Any] | None = None  # (n,): labels
    omit: bool = False  # whether a cell may be NaN
    ascending: bool = False  # one contiguous float64 column, sorted, with nothing beside it

    def map(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Segment:
        """The segment with `function` applied to each of its arrays."""
        upper, size, counts, known = (
            None if array is None else function(array)
            for array in (self.upper, self.size, self.counts, self.known)
        )
        return Segment(function(self.values), upper, size, counts, known, self.omit)

    def take(self, rows: Any) -> Segment:
        """The rows at a slice or an array of positions."""
        return self.map(lambda array: array[rows])

    def where(self, mask: NDArray[np.bool_]) -> Segment:
        """A column-major copy of the rows in `mask`, made with no array of positions."""
        n = int(np.count_nonzero(mask))

        def compress(array: NDArray[Any]) -> NDArray[Any]:
            shape = (n, *array.shape[1:])
            if array.strides[0] == 0:
                return np.broadcast_to(array[:1], shape)
            kept, done = np.empty(shape, array.dtype, order="F"), 0
            for block in row_blocks(array):
                part = array[block].compress(mask[block], axis=0)
                kept[done : done + len(part)] = part
                done += len(part)
            return kept

        return self.map(compress)


def row_blocks(array: NDArray[Any]) -> list[Any]:
    """Indices that cut an array into runs of whole rows, each small enough to stay in cache."""
    width = array.shape[1] if array.ndim == 2 else 1
    return list(blocks(array.shape[:1], max(1, BLOCK // width)))


def is_constant(array: NDArray[Any]) -> bool:
    return array.strides[0] == 0 or bool(array.min() == array.max())
