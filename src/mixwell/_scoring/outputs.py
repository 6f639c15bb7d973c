"""The `out` and `undefined` options, which every level of the library shares."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import check_choice, global_index, locate, placement
from .._errors import UndefinedPosteriorError


def check_out(out: Any, shape: tuple[int, ...], dtype: Any, name: str = "out") -> NDArray[Any]:
    """Return `out`, which must be able to receive a result of this shape and dtype."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        raise TypeError(f"{name} must be a plain NumPy array, got {type(out).__name__}")
    if out.dtype != dtype:
        raise TypeError(f"{name} must have the result's dtype {np.dtype(dtype)}, got {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"{name} must have the result's shape {shape}, got {out.shape}")
    if not out.flags.writeable:
        raise ValueError(f"{name} must be writeable, but it is read-only")
    if not out.flags.aligned:
        raise ValueError(f"{name} must be aligned in memory, as the arrays of numpy.empty are")
    if not out.flags.forc and _may_overlap_itself(out):
        raise ValueError(f"{name} must not overlap itself, but its strides are {out.strides}")
    return out


def _may_overlap_itself(array: NDArray[Any]) -> bool:
    """Whether some axis steps by less than the finer axes span. No slice of an array does."""
    span = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < span:
            return True
        span += stride * (length - 1)
    return False


def raises_undefined(undefined: Any) -> bool:
    """Whether the `undefined` option asks for an error."""
    return check_choice("undefined", undefined, ("raise", "nan")) == "raise"


def undefined_error(
    name: str, row: int, shape: tuple[int, ...], instead: str = "NaN"
) -> UndefinedPosteriorError:
    """The error for the `row`, counted in C order over `shape`, that has no posterior."""
    index = np.unravel_index(row, shape) if shape else ()
    if shape and len(whole := placement.get()[1]) == len(shape):
        row = int(np.ravel_multi_index(global_index(index), whole))
    place = f"row {row}, {locate(name, index)}," if shape else name
    hint = f"; pass undefined='nan' to get {instead} there" if instead else ""
    return UndefinedPosteriorError(
        f"{place} has no posterior: its density is 0 under every component of positive weight, "
        f"or NaN, or infinite under several{hint}"
    )
