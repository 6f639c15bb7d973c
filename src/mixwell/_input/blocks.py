"""Walking through large arrays without temporaries of their size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 2**16  # numbers in a temporary: small enough to stay in cache


def blocks(shape: tuple[int, ...], rows: int = BLOCK) -> Iterator[tuple[Any, ...]]:
    """Yield indices that cut an array of `shape` into views of at most `rows`, in C order."""
    inner = 1
    for axis in reversed(range(len(shape))):
        if inner * shape[axis] > rows and 0 not in shape:
            step = max(1, rows // inner)
            for outer in np.ndindex(shape[:axis]):
                for start in range(0, shape[axis], step):
                    yield (*outer, slice(start, start + step), ...)
            return
        inner *= shape[axis]
    yield (...,)


def first_failure(test: Callable[..., Any], *arrays: NDArray[Any]) -> tuple[int, ...] | None:
    """The first index at which the elementwise `test` of equally shaped arrays is false."""
    shape, done = arrays[0].shape, 0
    for block in blocks(shape):
        passed = np.asarray(test(*(array[block] for array in arrays)))
        if not passed.all():
            return tuple(map(int, np.unravel_index(done + passed.argmin(), shape)))
        done += passed.size
    return None


def is_whole(values: NDArray[Any]) -> Any:
    """Elementwise; infinities count as whole, and NaN does not."""
    return np.floor(values) == values if values.dtype.kind == "f" else np.True_
