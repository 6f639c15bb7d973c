"""Arrays that describe the same rows, cut at the same places, and functions mapped over them."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from .._arguments import placed_at
from .._input.arrays import read_cells
from .._input.forms import SIZES, Form, take_apart
from .._input.lazy import is_dask
from .._schema import Schema

Shape = tuple[int, ...]


def unique_name(job: str) -> str:
    return f"mixwell-{job}-{uuid.uuid4().hex}"


def as_array(name: str, x: Any, *, measure: bool = False) -> Any:
    """A NumPy array, or a Dask array of known shape. `measure` allows a pass to find that."""
    if not is_dask(x):
        return read_cells(name, x)
    if hasattr(type(x), "to_dask_array"):
        raise TypeError(
            f"{name} must be a Dask array, got a Dask {type(x).__name__}: select the "
            "model's columns, in order, and call to_dask_array(lengths=True)"
        )
    if not hasattr(type(x), "chunks"):
        raise TypeError(f"{name} must be a Dask array, got a {type(x).__name__}")
    array = da.asarray(x) if not isinstance(x, da.Array) else x
    if not math.isnan(array.size):
        return array
    if measure:
        return array.copy().compute_chunk_sizes()
    raise ValueError(
        f"{name} must have a known shape, got {array.shape}: call compute_chunk_sizes() on it"
    )


def stand_in(array: Any) -> Any:
    """An array of this shape that takes no memory."""
    return np.broadcast_to(0.0, array.shape)


class Rows:
    """Dask arrays of shape S, or S and one more axis, with the same chunks over S."""

    def __init__(self, shape: Shape, arrays: Sequence[tuple[str, Any, Shape]]) -> None:
        """Each array has a name and the shape of its row. The first of Dask's sets the chunks."""
        self.shape = shape
        arrays = [(name, self._broadcast(name, array, row), row) for name, array, row in arrays]
        lazy = [array for _, array, _ in arrays if is_dask(array)]
        self.chunks = max((a.chunks[: len(shape)] for a in lazy), key=lambda c: sum(map(len, c)))
        self.arrays: list[da.Array] = [
            array.rechunk(self.chunks + row)
            if is_dask(array)
            else da.from_array(array, self.chunks + row, name=False)
            for _, array, row in arrays
        ]

    def _broadcast(self, name: str, array: Any, row: Shape) -> Any:
        try:
            np.broadcast_to(stand_in(array), self.shape + row)
        except ValueError:
            raise ValueError(
                f"{name} must have shape {self.shape + row}, or broadcast to that, "
                f"got {array.shape}"
            ) from None
        return np.broadcast_to(array, self.shape + row)

    def map(self, function: Callable[..., Any]) -> Any:
        """Lazily apply `function(block_id, *blocks)`, which gives an array or a tuple of them.

        It is first tried on no rows, so that bad options are refused at once.
        """
        ndim = len(self.shape)
        empty = [np.empty((0, *array.shape[ndim:]), array.dtype) for array in self.arrays]
        trial = function((), *empty)
        starts = [np.cumsum((0, *sizes)).tolist() for sizes in self.chunks]
        # Blocks are matched from the last axis, so each gets exactly one after its rows.
        flat = [array.ndim == ndim for array in self.arrays]
        held = da.map_blocks(
            partial(_apply, _Job(function, starts, self.shape, flat)),
            *(array[..., None] if array.ndim == ndim else array for array in self.arrays),
            name=unique_name("score"),
            chunks=(*self.chunks, (1,)),
            meta=np.empty((0,) * (ndim + 1), object),
        )
        results = []
        for index, pattern in enumerate(trial if isinstance(trial, tuple) else [trial]):
            result = held.map_blocks(
                partial(_pick, index, ndim),
                chunks=(*self.chunks, pattern.shape[1:] or (1,)),
                meta=np.empty((0,) * (ndim + 1), pattern.dtype),
            )
            results.append(result if pattern.ndim > 1 else result[..., 0])
        return tuple(results) if isinstance(trial, tuple) else results[0]


@dataclass(frozen=True)
class _Job:
    function: Callable[..., Any]
    starts: list[list[int]]  # of the chunks along each axis
    shape: Shape
    flat: list[bool]  # whether each array's last axis was added


def _apply(job: _Job, *blocks: Any, block_id: Shape) -> tuple[Any, ...]:
    origin = tuple(starts[i] for starts, i in zip(job.starts, block_id, strict=False))
    arrays = (b[..., 0] if flat else b for b, flat in zip(blocks, job.flat, strict=True))
    with placed_at(origin, job.shape):
        result = job.function(block_id[:-1], *arrays)
    return result if isinstance(result, tuple) else (result,)


def _pick(index: int, ndim: int, results: tuple[Any, ...]) -> Any:
    result = np.asarray(results[index])
    return result if result.ndim > ndim else result[..., None]


def read_form(name: str, x: Any, *, measure: bool = False) -> tuple[Form, list[tuple[str, Any]]]:
    """As `take_apart`, with every part an array."""
    form, parts = take_apart(x)
    return form, [
        (role, as_array(name if role == "values" else role, part, measure=measure))
        for role, part in parts
    ]


def lay_out(
    schema: Schema, name: str, parts: list[tuple[str, Any]]
) -> tuple[Shape, list[tuple[str, Any, Shape]]]:
    """The arguments of `Rows`, for the parts of observations that `schema` will read."""
    cells = np.broadcast_shapes(*(array.shape for role, array in parts if role not in SIZES))
    shape = schema._with_column_axis(np.broadcast_to(0.0, cells), name).shape[:-1]
    row = (schema.columns,) if schema.vector else ()
    arrays: list[tuple[str, Any, Shape]] = []
    for role, array in parts:
        if role in SIZES:
            array = array[..., 0] if schema.vector and array.shape == (*shape, 1) else array
            shape = shape or array.shape
            arrays.append((role, array, ()))
        else:  # a model of one column reads values with or without that axis
            arrays.append((role, array[..., None] if row and cells == shape else array, row))
    return shape, arrays
