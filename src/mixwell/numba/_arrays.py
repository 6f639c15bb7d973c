"""Preparing arguments and reading status codes, inside compiled code.

Numba counts references to arrays, at several times the cost of a one-row call, unless it can
see that they cancel. Branches and `raise` hide that. So functions start by trading their
arguments for `lent` views, and faults travel as codes to a single `check`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic, overload

from .._errors import UndefinedPosteriorError

inlined = njit(forceinline=True)
pasted = njit(inline="always")  # into the caller's source, so that a raise is the caller's own
# Not strict, since a lambda cannot repeat its overload's annotations.
_INLINE: dict[str, Any] = {"jit_options": {"forceinline": True}, "strict": False}

_OUTSIDE_DOMAIN, _UNDEFINED, _NO_MEMORY, _BUSY = 2, 3, 4, 5  # as in mixwell.h
BAD_RNG, BAD_WEIGHTS, BAD_OUT, BAD_LOGPDF, BAD_MIXTURE = range(-5, 0)


@pasted
def check(status: int) -> None:
    if status != 0:
        _raise_for(status)
        raise AssertionError  # never reached, but tells Numba that this branch ends


@njit
def _raise_for(status: int) -> None:
    if status == BAD_RNG:
        raise ValueError("rng must be four uint64 words, as `generator` returns")
    if status == BAD_WEIGHTS:
        raise ValueError("log_weights must have one element for each component")
    if status == BAD_OUT:
        raise ValueError("out must have the result's shape")
    if status == BAD_LOGPDF:
        raise ValueError("logpdf must have one element for each row")
    if status == BAD_MIXTURE:
        raise ValueError("mixture must come from normal_mixture")
    if status == _OUTSIDE_DOMAIN:
        raise ValueError("values must be finite, and within the family's domain")
    if status == _UNDEFINED:
        raise UndefinedPosteriorError(
            "a row has no posterior: its density is 0, NaN, or infinite under several components"
        )
    if status == _NO_MEMORY:
        raise MemoryError
    if status == _BUSY:
        raise RuntimeError("this Sampler is in use by another thread; give each thread its own")
    raise ValueError(
        "a size is 0, the Sampler is not of the normal family, or a parameter is out of range: "
        "weights must be non-negative and not all 0, means finite and variances positive"
    )


def misfit(array: Any, shape: Any, fault: int) -> Any:
    """`fault` if the array is not None and has another shape, or for an integer size; else 0."""


@overload(misfit, **_INLINE)
def _misfit(array: Any, shape: Any, fault: Any) -> Any:
    if array is types.none:
        return lambda array, shape, fault: 0
    if isinstance(shape, types.Integer):
        return lambda array, shape, fault: fault * (array.size != shape)
    return lambda array, shape, fault: fault * (array.shape != shape)


def _lend(context: Any, array: Any) -> Any:
    """A view whose references are not counted, of an array that outlives it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(array, types.Array):
            return arguments[0]
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return (
        (array(array), generate) if array is types.none or isinstance(array, types.Array) else None
    )


lent: Any = intrinsic(_lend)


def doubles(values: Any) -> Any:
    """An argument as a float64 or a packed array of them: `lent`, or if it must be a copy."""


@overload(doubles, **_INLINE)
def _doubles(values: Any) -> Any:
    if values is types.none:
        return lambda values: None
    if isinstance(values, types.Integer | types.Float):
        return lambda values: np.float64(values)
    if not isinstance(values, types.Array):
        return lambda values: np.array(values, np.float64)
    if isinstance(values.dtype, types.Complex):
        return None
    if values.dtype == types.float64 and values.layout == "C" and values.aligned:
        return lambda values: lent(values)
    if values.dtype == types.float64 and values.aligned:
        return lambda values: np.ascontiguousarray(values)
    return lambda values: values.copy().astype(np.float64)


def shape_of(values: Any) -> Any:
    """np.shape, which for a number makes no array."""


@overload(shape_of, **_INLINE)
def _shape_of(values: Any) -> Any:
    return (lambda values: values.shape) if isinstance(values, types.Array) else lambda values: ()


@inlined
def count(shape: Any) -> int:
    total = 1
    for length in (*shape, 1):
        total *= length
    return total


def result(out: Any, shape: Any, dtype: Any) -> Any:
    """`out`, `lent`, or if that is None a new array."""


@overload(result, **_INLINE)
def _result(out: Any, shape: Any, dtype: Any) -> Any:
    if out is types.none:
        return lambda out, shape, dtype: np.empty(shape, dtype)
    return lambda out, shape, dtype: lent(out)
