"""Rows that outlive a call must not change when the caller's arrays do."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._observations import Observations
from .arrange import is_left_in_place


def private_rows(
    observations: Observations, counts: Any = None, labels: Any = None
) -> tuple[Observations, Any, Any]:
    """Copies, unless the data is memory-mapped and may not fit in memory."""
    if is_left_in_place(observations.values):
        return observations, counts, labels
    values, upper, size = observations.values.copy("K"), observations.upper, observations.size
    rows = Observations(values, _copy(upper), _copy(size), observations.omit, observations.dtype)
    return rows, _copy(counts), _copy(labels)


def _copy(array: Any) -> Any:
    if array is None:
        return None
    return np.broadcast_to(array[:1].copy(), array.shape) if array.strides == (0,) else array.copy()
