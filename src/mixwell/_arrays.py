"""Posteriors and labels from log densities that the caller has computed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Floats, check_flag, check_integer, seed_key, thread_count
from ._core.outputs import DRAW, LOG_POSTERIOR, POSTERIOR
from ._core.scoring import plain_log_weights, score_array
from ._input import real_array
from ._input.arrays import check_weights
from ._input.lazy import is_dask
from ._observations import FLOAT32, FLOAT64
from ._scoring.outputs import check_out, raises_undefined, undefined_error

if TYPE_CHECKING:
    from ._arguments import Seed

_LABEL = np.dtype(np.int64)


def posterior(
    log_density: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    axis: int = -1,
    return_logpdf: bool = False,
    undefined: Literal["raise", "nan"] = "raise",
    out: NDArray[Any] | None = None,
    workers: int = 1,
) -> Any:
    """The probability of each component, π_j f_j / Σ π_l f_l, along `axis`.

    `weights` are (k,), or broadcast against the input with as many dimensions, and get
    normalised. Without them, the input is the log joint. With `return_logpdf`, the result is
    the pair (posterior, log Σ π_l f_l). `out` may be the input.

    A row whose density is 0, NaN, or infinite under several components raises
    `UndefinedPosteriorError`, or with `undefined="nan"` becomes NaN.

    >>> posterior(np.log([0.5, 0.1]), weights=[0.2, 0.8]).round(4)
    array([0.5556, 0.4444])
    """
    return _score(POSTERIOR, log_density, weights, axis, return_logpdf, undefined, out, workers)


def log_posterior(
    log_density: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    axis: int = -1,
    return_logpdf: bool = False,
    undefined: Literal["raise", "nan"] = "raise",
    out: NDArray[Any] | None = None,
    workers: int = 1,
) -> Any:
    """The logarithm of `posterior`, accurate where that underflows or rounds to 1."""
    return _score(LOG_POSTERIOR, log_density, weights, axis, return_logpdf, undefined, out, workers)


def sample_labels(
    log_density: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    rng: Seed | None = None,
    axis: int = -1,
    return_logpdf: bool = False,
    undefined: Literal["raise", "nan"] = "raise",
    out: NDArray[np.int64] | None = None,
    workers: int = 1,
) -> Any:
    """One label for each row, drawn from its `posterior`. `undefined="nan"` gives the label -1."""
    return _score(DRAW, log_density, weights, axis, return_logpdf, undefined, out, workers, rng)


def _score(
    output: int,
    log_density: Any,
    weights: Any,
    axis: int,
    return_logpdf: bool,
    undefined: str,
    out: NDArray[Any] | None,
    workers: int,
    rng: Seed | None = None,
) -> Any:
    if type(log_density) is not np.ndarray and is_dask(log_density):
        from ._dask.scoring import map_log_densities

        each = partial(_score, output, return_logpdf=return_logpdf, undefined=undefined)
        each = partial(each, out=None, workers=workers)
        return map_log_densities(each, log_density, weights, axis, out, output == DRAW, rng)
    array = real_array("log_density", log_density)
    shape, ndim = array.shape, array.ndim
    if type(axis) is not int or not -ndim <= axis < ndim:
        if ndim == 0:
            raise ValueError(f"log_density must have an axis of components, got the number {array}")
        axis = check_integer("axis", axis, -ndim, ndim - 1)
    axis %= ndim
    if shape[axis] == 0:
        raise ValueError(f"log_density must have components along axis {axis}, got shape {shape}")
    rows = shape[:axis] + shape[axis + 1 :]
    dtype = FLOAT32 if array.dtype == FLOAT32 else FLOAT64
    strict = (type(undefined) is str and undefined == "raise") or raises_undefined(undefined)
    threads = thread_count(workers)
    log_weights = row_weights = logpdf = None
    if weights is not None and (log_weights := plain_log_weights(weights, shape[axis])) is None:
        log_weights, row_weights = _read_weights(weights, shape, axis)
    if return_logpdf is not False and check_flag("return_logpdf", return_logpdf):
        logpdf = np.empty(rows, dtype)

    row = -1
    if out is None:
        result = np.empty(rows, _LABEL) if output == DRAW else _empty_like(array, dtype)
    else:
        result = check_out(out, *((rows, _LABEL) if output == DRAW else (shape, dtype)))
        array, row_weights = _apart_from(out, array), _apart_from(out, row_weights)
        if strict and not _surely_finite(array):  # an error must leave `out` as it was
            row = score_array(array, axis, log_weights, row_weights, output, None, None, 0, threads)
    if row < 0:
        key = seed_key(rng) if output == DRAW else 0
        row = score_array(
            array, axis, log_weights, row_weights, output, result, logpdf, key, threads
        )
    if row >= 0 and strict:
        raise undefined_error("log_density", row, rows, "-1" if output == DRAW else "NaN")
    if output == DRAW and out is None:
        result = result[()]
    return result if logpdf is None else (result, logpdf[()])


def _read_weights(
    weights: Any, shape: tuple[int, ...], axis: int
) -> tuple[Floats | None, NDArray[Any] | None]:
    """Either normalised log weights that all rows share, or weights shaped like the input."""
    array = real_array("weights", weights)
    k = shape[axis]
    fits = array.ndim == len(shape) and all(
        own in (1, size) for own, size in zip(array.shape, shape, strict=True)
    )
    if not fits and array.shape != (k,):
        raise ValueError(
            f"weights must have shape ({k},), or broadcast against {shape} with as many "
            f"dimensions, got {array.shape}"
        )
    check_weights(array, axis if fits else 0)
    if array.size != k or (fits and array.shape[axis] != k):
        return None, np.broadcast_to(array, shape)
    return plain_log_weights(array.ravel(), k), None


def _empty_like(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A result laid out as the input is, so that both are walked in order."""
    return np.empty(array.shape, dtype, "F" if array.ndim > 1 and array.flags.fnc else "C")


def _apart_from(out: NDArray[Any], array: Any) -> Any:
    """Each row is read before it is written, so only a shifted overlap needs a copy."""
    if array is None or not np.may_share_memory(out, array):
        return array
    same = (out.ctypes.data, out.strides, out.dtype) == (
        array.ctypes.data,
        array.strides,
        array.dtype,
    )
    return array if same else array.copy()


def _surely_finite(array: NDArray[Any]) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.isfinite(array.sum()))
