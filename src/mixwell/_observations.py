"""Observations in the form that the kernels read, and the checks that the kernels leave out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats, check_choice, locate
from ._input.blocks import first_failure, is_whole
from ._limits import MAX_TOTAL_COUNT

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
OMIT_HINT = "pass nan_policy='omit' to leave missing values out"


@dataclass(slots=True)
class Observations:
    """Rows of shape S, as `score` takes them. The arrays may be the caller's: never write."""

    values: NDArray[Any]  # S + (columns,)
    upper: NDArray[Any] | None  # S: each row is the closed interval [values, upper]
    size: NDArray[Any] | None  # S: trials or exposure
    omit: bool  # whether NaN is a missing cell, rather than an error
    dtype: np.dtype[Any] = FLOAT64  # of scores

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [array for array in (self.values, self.upper, self.size) if array is not None]

    def __getitem__(self, rows: Any) -> Observations:
        """The rows that an index over S selects."""
        upper = None if self.upper is None else self.upper[rows]
        size = None if self.size is None else self.size[rows]
        return Observations(self.values[rows], upper, size, self.omit, self.dtype)


def omits_missing(nan_policy: Any) -> bool:
    return check_choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"


def missing_end_error(name: str, index: tuple[Any, ...], low: Any, high: Any) -> ValueError:
    return ValueError(
        f"{name} must have no missing end, but {locate(name, index)} runs from {low} to {high}; "
        f"write an unbounded end as inf, or {OMIT_HINT}"
    )


def attach_size(observations: Observations, name: str, size: NDArray[Any], vector: bool) -> None:
    """Check trials or exposure, and give one to each row. A row that lacks one is missing."""

    def is_valid(part: NDArray[Any]) -> Any:
        if name == "trials":
            valid = (part >= 0) & (part <= np.float64(MAX_TOTAL_COUNT)) & is_whole(part)
        else:
            valid = (part > 0) & (part < np.inf)
        return valid | (part != part) if observations.omit else valid

    index = first_failure(is_valid, size)
    if index is not None:
        accepted = "a whole number from 0 to 2**53" if name == "trials" else "positive and finite"
        hint = f"; {OMIT_HINT}" if np.isnan(size[index]) else ""
        raise ValueError(
            f"{name} must be {accepted}, but {locate(name, index)} is {size[index]}{hint}"
        )
    if vector and size.shape == (*observations.shape, 1):
        size = size[..., 0]
    shape = observations.shape or size.shape
    values = np.broadcast_to(observations.values, (*shape, observations.values.shape[-1]))
    if observations.omit and first_failure(lambda part: part == part, size) is not None:
        absent = np.isnan(size)
        values = np.where(_one_a_row(name, absent, shape)[..., None], np.nan, values)
        size = np.where(absent, 1, size)
    observations.values, observations.size = values, _one_a_row(name, size, shape)
    if observations.upper is not None:
        observations.upper = np.broadcast_to(observations.upper, shape)


def _one_a_row(name: str, size: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    try:
        return np.broadcast_to(size, shape)
    except ValueError:
        raise ValueError(
            f"{name} must be a number or have shape {shape}, one for each row, got {size.shape}"
        ) from None


def close_intervals(
    observations: Observations, name: str, closed: str, discrete: bool, support: tuple[float, Any]
) -> None:
    """Make intervals closed and clip them to the `support`. An empty one becomes [1, 0]."""
    low, high = observations.values[..., 0], observations.upper
    assert high is not None
    least, most = support[0], np.broadcast_to(support[1], low.shape)

    def is_ready(a: Any, b: Any, top: Any) -> Any:
        inside = (a >= least) & (b <= top) & (a < np.inf) & (b > -np.inf)
        return inside & is_whole(a) & is_whole(b) if discrete else inside

    if (closed == "both" or not discrete) and first_failure(is_ready, low, high, most) is None:
        return
    missing = np.isnan(low) | np.isnan(high)
    if not observations.omit and missing.any():
        index = np.unravel_index(missing.argmax(), missing.shape)
        raise missing_end_error(name, index, low[index], high[index])
    a: Floats = low.astype(np.float64)
    b: Floats = high.astype(np.float64)
    if discrete:
        a = np.ceil(a) if closed in ("both", "left") else np.floor(a) + 1
        b = np.floor(b) if closed in ("both", "right") else np.ceil(b) - 1
    wide = a < b
    a, b = np.maximum(a, least), np.minimum(b, most)
    empty = (a > b) | (a == np.inf) | (b == -np.inf)
    if not discrete:
        empty |= wide & (a == b)  # it touches the support, and must not become an exact value
    observations.values = np.where(missing, np.nan, np.where(empty, 1.0, a))[..., None]
    observations.upper = np.where(missing, np.nan, np.where(empty, 0.0, b))
