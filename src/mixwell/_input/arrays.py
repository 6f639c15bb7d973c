"""Turning anything that holds real numbers into an array that the kernels can read."""

from __future__ import annotations

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, locate, require
from .frames import frame_columns, is_frame

_READABLE = frozenset(map(np.dtype, ("f8", "f4", "i8", "i4", "u1", "?")))
_WIDER = {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8"}
_REAL_TYPES = (Real, Decimal, np.bool_)
_MISSING_TYPES = frozenset({"NoneType", "NAType", "MaskedConstant"})


def real_array(name: str, x: Any) -> NDArray[Any]:
    """Return `x` as an array that the kernels can read, with NaN in its missing cells.

    The result shares memory with `x` where it can, so it must not be written to.
    """
    if type(x) is np.ndarray and x.dtype in _READABLE and x.flags.aligned:
        return x
    if type(x) is float:
        return np.array(x)
    if is_frame(x) and len(set(x.dtypes)) > 1:
        # NumPy would see objects, or a common type that hides a column of dates.
        columns = [real_array(f"{name}[{c.name!r}]", c) for c in frame_columns(x)]
        return np.stack(columns).T
    cells = read_cells(name, x)
    if cells.dtype.kind == "O":
        return _from_objects(name, cells)
    if cells.dtype.kind not in "biuf":
        first = f", and {locate(name, (0,) * cells.ndim)} is {cells.flat[0]}" if cells.size else ""
        raise TypeError(f"{name} must hold real numbers, but its dtype is {cells.dtype}{first}")
    native = cells.dtype.newbyteorder("=")
    dtype = native if native in _READABLE else _WIDER.get(native.str[1:], "f8")
    with np.errstate(over="ignore"):  # a long double may round to infinity
        return np.require(cells, dtype, "A")


def read_cells(name: str, x: Any) -> NDArray[Any]:
    """Return `x` as a plain array of any dtype, with NaN or None in its masked cells."""
    if isinstance(x, np.ndarray) and hasattr(x, "mask"):
        cells = np.asarray(x)
        if cells.dtype.names or not x.mask.any():
            return cells
        blank: Any = np.nan if cells.dtype.kind in "biuf" else None
        return np.where(x.mask, blank, cells.astype(float) if cells.dtype == "f2" else cells)
    is_list = isinstance(x, list | tuple)
    if is_list and any(hasattr(kind, "filled") for kind in set(map(type, x))):
        x = [read_cells(name, item) for item in x]  # np.asarray would drop the masks
    try:
        cells = np.asarray(x)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, with rows of one length: {error}") from None
    if cells.dtype == np.float32 and hasattr(x, "null_count"):
        # Polars gives float32 for short integers with nulls, which must not lower the precision.
        dtypes = x.dtypes if is_frame(x) else [x.dtype]
        return cells if set(map(str, dtypes)) == {"Float32"} else cells.astype(np.float64)
    # One string in a list would turn its numbers and NaNs into strings too.
    return np.array(x, dtype=object) if is_list and cells.dtype.kind in "US" else cells


def is_missing(cell: Any) -> bool:
    return type(cell).__name__ in _MISSING_TYPES or (isinstance(cell, _REAL_TYPES) and cell != cell)


def is_real(cell: Any) -> bool:
    return isinstance(cell, _REAL_TYPES) and not isinstance(cell, np.timedelta64)


def _from_objects(name: str, cells: NDArray[Any]) -> Floats:
    flat = cells.ravel().tolist()
    example = dict(zip(map(type, flat), flat, strict=True))
    blanks = {kind for kind in example if kind.__name__ in _MISSING_TYPES}
    refused = {kind for kind, cell in example.items() if not is_real(cell)} - blanks
    if refused:
        first = next(i for i, cell in enumerate(flat) if type(cell) in refused)
        place = locate(name, np.unravel_index(first, cells.shape))
        raise TypeError(f"{name} must hold real numbers, but {place} is {flat[first]!r:.80}")
    if blanks:
        flat = [np.nan if type(cell) in blanks else cell for cell in flat]
    try:
        return np.array(flat, dtype=np.float64).reshape(cells.shape)
    except OverflowError:
        raise ValueError(f"{name} must hold numbers within the range of float64") from None


def check_weights(weights: NDArray[Any], axis: int) -> None:
    """Weights are finite, non-negative, and not all 0 along `axis`."""
    if weights.size == 0 or 0 < (least := weights.min()) <= weights.max() < np.inf:
        return
    if not least >= 0 or weights.max() == np.inf:
        require("weights", weights, (weights >= 0) & (weights < np.inf), "finite and non-negative")
    if not (weighted := weights.any(axis, keepdims=True)).all():
        index: list[Any] = list(np.argwhere(~weighted)[0])
        index[axis] = ":"
        raise ValueError(f"weights must not all be 0, but {locate('weights', tuple(index))} are")


def normalise_weights(weights: Any) -> Floats:
    """Return a float64 copy of `weights` that sums to 1 along its last axis."""
    values = real_array("weights", weights).astype(np.float64)
    if values.ndim == 0 or values.shape[-1] == 0:
        raise ValueError(f"weights must hold one number for each component, got {weights!r}")
    check_weights(values, -1)
    exponent = np.frexp(values.max(-1, keepdims=True))[1]
    np.ldexp(values, -exponent, out=values)  # exact, and the sum cannot overflow
    values /= values.sum(-1, keepdims=True)
    return values
