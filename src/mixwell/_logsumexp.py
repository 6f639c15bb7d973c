"""SciPy's `logsumexp`, on the kernels that compute posteriors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from ._arguments import thread_count
from ._core.outputs import LOGPDF
from ._core.scoring import score_array, signed_log_sum
from ._input import real_array
from ._input.lazy import is_dask
from ._observations import FLOAT32, FLOAT64

_PIECE = 2048  # a long axis is summed in pieces that stay in cache, and that threads can share

# A sum as the log of its size, and its sign; or as the terms' exponents, and their factors.
_Signed = tuple[NDArray[Any], NDArray[Any] | None]


def logsumexp(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    workers: int = 1,
) -> Any:
    """log Σ b exp(a) over `axis`, as `scipy.special.logsumexp` gives it for real input.

    A negative sum gives NaN, unless `return_sign` asks for the pair (log |sum|, sign).

    >>> float(logsumexp([0, -45, -50]))
    2.88180607902903...e-20
    """
    if (type(a) is not np.ndarray and is_dask(a)) or (b is not None and is_dask(b)):
        from ._dask.scoring import reduce_in_logs

        return reduce_in_logs(
            partial(logsumexp, workers=workers), a, axis, b, keepdims, return_sign
        )
    exponents, factors, dtype = _read(a, b)
    threads = thread_count(workers)
    shape = exponents.shape
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape), "axis")
    if len(axes) == len(shape) > 1 and factors is None and exponents.flags.forc:
        total, sign = _reduce(exponents.ravel("K"), None, 0, dtype, threads)
    elif len(axes) == 1:
        total, sign = _reduce(exponents, factors, axes[0], dtype, threads)
    else:
        total, sign = exponents[..., None], None if factors is None else factors[..., None]
        for each in sorted(axes, key=shape.__getitem__, reverse=True):
            total, sign = _reduce(total, sign, each, FLOAT64, threads, keepdims=True)
        total, sign = _reduce(total, sign, len(shape), dtype, threads)
        total, sign = (
            total.squeeze(tuple(axes)),
            None if sign is None else sign.squeeze(tuple(axes)),
        )

    if return_sign and sign is None:
        sign = np.where(np.isnan(total), total, total > -np.inf)
    elif sign is not None and not return_sign:
        total[sign < 0] = np.nan
    if keepdims:
        total = np.expand_dims(total, tuple(axes))
    if not return_sign:
        return total[()]
    assert sign is not None
    return total[()], sign.reshape(total.shape)[()]


def _read(a: Any, b: Any) -> tuple[NDArray[Any], NDArray[Any] | None, np.dtype[Any]]:
    exponents, factors = real_array("a", a), None
    dtype = exponents.dtype
    if b is not None:
        factors = real_array("b", b)
        # A Python number takes the other argument's precision.
        pairs = (a, exponents), (b, factors)
        dtype = np.result_type(*(x if type(x) in (int, float) else read for x, read in pairs))
        try:
            exponents, factors = np.broadcast_arrays(exponents, np.atleast_1d(factors))
        except ValueError:
            raise ValueError(
                f"b must broadcast against a, got shapes {factors.shape} and {exponents.shape}"
            ) from None
    if exponents.ndim == 0:
        exponents = exponents[None]
    return exponents, factors, FLOAT32 if dtype == FLOAT32 else FLOAT64


def _reduce(
    a: NDArray[Any],
    b: NDArray[Any] | None,
    axis: int,
    dtype: np.dtype[Any],
    threads: int,
    keepdims: bool = False,
) -> _Signed:
    if a.shape[axis] > 2 * _PIECE:
        a, b = _sum_pieces(a, b, axis, threads)
        return _reduce(a, b, axis, dtype, threads, keepdims)
    shape = a.shape[:axis] + (1,) * keepdims + a.shape[axis + 1 :]
    total = np.empty(shape, dtype)
    if a.shape[axis] == 0:
        total[...] = -np.inf
        return total, np.zeros_like(total)
    if b is None:
        score_array(a, axis, None, None, LOGPDF, None, total, 0, threads)
        return total, None
    sign = np.empty_like(total)
    signed_log_sum(a, axis, b, total, sign, threads)
    return total, sign


def _sum_pieces(a: NDArray[Any], b: NDArray[Any] | None, axis: int, threads: int) -> _Signed:
    """Replace each piece of the axis by its sum. The last piece may be short, or empty."""
    pieces = a.shape[axis] // _PIECE
    shape = (*a.shape[:axis], pieces, _PIECE, *a.shape[axis + 1 :])

    def cut(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        whole, rest = np.split(array, [pieces * _PIECE], axis)
        return whole.reshape(shape), np.expand_dims(rest, axis)

    parts = zip(cut(a), (None, None) if b is None else cut(b), strict=True)
    totals, signs = zip(
        *(_reduce(*part, axis + 1, FLOAT64, threads) for part in parts), strict=True
    )
    return np.concatenate(totals, axis), None if b is None else np.concatenate(signs, axis)
