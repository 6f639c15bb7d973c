"""Scoring calls as lazy Dask arrays. Each chunk goes through the call that an array would."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._arguments import check_integer, seed_key
from .._input.arrays import check_weights, real_array
from .._input.forms import Form
from .._input.lazy import is_dask
from .._schema import Schema
from .rows import Rows, Shape, as_array, lay_out, read_form, unique_name


def map_observations(
    function: Callable[..., Any],
    schema: Schema,
    x: Any,
    name: str = "x",
    *,
    key: int | None = None,
    constants: Any = None,
    out: Any = None,
) -> Any:
    """`function(chunk)`, with the chunk's own `key` and `constants` if those are given."""
    _refuse_out(out)
    if hasattr(x, "with_values") and not is_dask(x.values):
        x = x.with_values(schema.match(x.values, name))
    form, parts = read_form(name, x)
    shape, arrays = lay_out(schema, name, parts)
    if constants is not None:
        constants = as_array("values", constants)
        arrays.append(("values", constants, constants.shape[-1:]))
    call = partial(_observations, function, form, key, constants is not None)
    return Rows(shape, arrays).map(call)


def _observations(
    function: Callable[..., Any],
    form: Form,
    key: int | None,
    has_constants: bool,
    block_id: Shape,
    *blocks: Any,
) -> Any:
    options = {"constants": blocks[-1]} if has_constants else {}
    if key is not None:
        options["key"] = seed_key(_chunk_seed(key, block_id))
    return function(form.fill(blocks), **options)


def map_log_densities(
    function: Callable[..., Any],
    log_density: Any,
    weights: Any,
    axis: Any,
    out: Any,
    draws: bool,
    rng: Any,
) -> Any:
    """`function(log_density, weights, axis, rng=...)` on chunks that hold whole rows.

    If it `draws`, it gives labels, and otherwise a number for each component.
    """
    _refuse_out(out)
    array = as_array("log_density", log_density)
    if array.ndim == 0:
        raise ValueError("log_density must have an axis of components, got shape ()")
    axis = check_integer("axis", axis, -array.ndim, array.ndim - 1) % array.ndim
    array = np.moveaxis(array, axis, -1)
    arrays = [("log_density", array, array.shape[-1:])]
    if weights is not None and np.ndim(weights := as_array("weights", weights)) == array.ndim > 1:
        if not is_dask(weights):
            check_weights(real_array("weights", weights), axis)
        arrays.append(("weights", np.moveaxis(weights, axis, -1), array.shape[-1:]))
        weights = None
    weights = None if weights is None else np.asarray(weights)
    key = seed_key(rng) if draws else None
    result = Rows(array.shape[:-1], arrays).map(partial(_log_densities, function, weights, key))
    if draws:
        return result
    if isinstance(result, tuple):
        return np.moveaxis(result[0], -1, axis), result[1]
    return np.moveaxis(result, -1, axis)


def _log_densities(
    function: Callable[..., Any],
    weights: Any,
    key: int | None,
    block_id: Shape,
    block: Any,
    *own_weights: Any,
) -> Any:
    rng = None if key is None else _chunk_seed(key, block_id)
    return function(block, own_weights[0] if own_weights else weights, -1, rng=rng)


def reduce_in_logs(
    logsumexp: Callable[..., Any], a: Any, axis: Any, b: Any, keepdims: bool, return_sign: bool
) -> Any:
    """Sum each chunk, and then the chunks' sums, with their signs as factors."""
    arrays = [as_array("a", a)] + ([] if b is None else [as_array("b", b)])
    # A Python number takes the other argument's precision.
    typed = [
        x if type(x) in (int, float) else np.empty(0, array.dtype)
        for x, array in zip((a, b), arrays, strict=False)
    ]
    dtype = logsumexp(typed[0], None, *typed[1:]).dtype
    arrays = da.broadcast_arrays(*map(da.atleast_1d, arrays))
    chunks, ndim = arrays[0].chunks, arrays[0].ndim
    axes = tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim, "axis")

    def level(function: Callable[..., Any], chunks: Any, *arrays: Any) -> Any:
        kept = [(1,) * len(sizes) if i in axes else sizes for i, sizes in enumerate(chunks)]
        meta = np.empty((0,) * (ndim + 1), dtype)
        return da.map_blocks(
            function, *arrays, name=unique_name("sum"), chunks=(*kept, 2), meta=meta
        )

    add = partial(_signed_sum, logsumexp, axes, dtype)
    sums = level(add, chunks, *(array[..., None] for array in arrays))
    if any(len(chunks[i]) > 1 for i in axes):
        sums = sums.rechunk(dict.fromkeys(axes, -1))
        sums = level(add, sums.chunks[:-1], sums[..., :1], sums[..., 1:])
    if not keepdims:
        sums = sums.squeeze(axes)
    total, sign = sums[..., 0], sums[..., 1]
    if return_sign:
        return total, sign
    return total if b is None else da.where(sign < 0, dtype.type(np.nan), total)


def _signed_sum(
    logsumexp: Callable[..., Any], axes: Shape, dtype: Any, a: Any, b: Any = None
) -> Any:
    return np.concatenate(logsumexp(a, axes, b, True, True), axis=-1, dtype=dtype)


def _chunk_seed(key: int, block_id: Shape) -> np.random.SeedSequence:
    return np.random.SeedSequence(key, spawn_key=block_id)


def _refuse_out(out: Any) -> None:
    if out is not None:
        raise ValueError(
            "out must be None for a Dask array, whose result is lazy; use dask.array.store"
        )
