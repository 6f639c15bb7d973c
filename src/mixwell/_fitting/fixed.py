"""Reading `fixed`: the weights and parameters that a fit holds still."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, check_choice, require
from .._components import Categorical
from .._input import real_array
from .._input.arrays import is_missing
from .._priors.base import by_cell
from .._priors.multivariate_normal import by_component
from .._schema import Schema


@dataclass(frozen=True, slots=True)
class Fixed:
    """NaN marks what is free, and None a whole array of that."""

    weights: Floats | None  # (k,)
    parameters: Floats | None  # (k, factors, size), as the compiled Model has them
    held: NDArray[np.uint8]  # (k, factors, 2): is the location fixed, is the variance

    @classmethod
    def read(cls, fixed: Any, schema: Schema, k: int) -> Fixed:
        full = schema.family == "multivariate_normal"
        held = np.zeros((k, 1 if full else schema.columns, 2), np.uint8)
        if fixed is None:
            return cls(None, None, held)
        if not isinstance(fixed, Mapping):
            raise TypeError(
                f"fixed must be a dict such as {{'mean': [0, None]}}, got {type(fixed).__name__}"
            )
        names = ("weights", *schema.record._fields, *(["sd"] if schema.family == "normal" else []))
        for name in fixed:
            check_choice("a key of fixed", name, names)
        given = {name: value for name, value in fixed.items() if value is not None}
        weights = _read_weights(given.pop("weights"), k) if "weights" in given else None
        if not given:
            return cls(weights, None, held)
        read = _read_full if full else _read_scalar if schema.levels is None else _read_categorical
        parameters = read(given, schema, k)
        held[..., 0] = ~np.isnan(parameters[..., 0])
        if len(schema.record._fields) == 2:
            held[..., 1] = ~np.isnan(parameters[..., -1])
        return cls(weights, parameters if held.any() else None, held)

    def hold(self, log_weights: Floats, parameters: Floats) -> None:
        """Write the fixed values in place, and rescale the free weights to what is left."""
        if self.parameters is not None:
            np.copyto(parameters, self.parameters, where=~np.isnan(self.parameters))
        if self.weights is None:
            return
        free = np.isnan(self.weights)
        log_weights[~free] = np.log(self.weights[~free])
        if free.any():
            shares = log_weights[free]
            if shares.max() == -np.inf:
                shares[:] = 0.0
            left = np.log1p(-self.weights[~free].sum())
            log_weights[free] = shares - np.logaddexp.reduce(shares) + left


def _with_gaps(name: str, value: Any) -> Floats:
    """An array with NaN for each None, which may stand for a component's whole row or matrix."""
    if isinstance(value, list | tuple) and any(map(is_missing, value)):
        shapes = (_with_gaps(name, item).shape for item in value if not is_missing(item))
        blank = np.full(next(shapes, ()), np.nan)
        value = [blank if is_missing(item) else item for item in value]
    return real_array(name, value).astype(np.float64)


def _read_weights(value: Any, k: int) -> Floats | None:
    name = "fixed['weights']"
    weights = _with_gaps(name, value)
    if weights.shape != (k,):
        raise ValueError(
            f"{name} must have shape ({k},), with None for a free weight, got {weights.shape}"
        )
    free = np.isnan(weights)
    require(name, weights, free | ((weights > 0) & (weights <= 1)), "above 0 and at most 1")
    total = weights[~free].sum()
    if not free.any():
        if abs(total - 1) > 1e-6:
            raise ValueError(f"{name} must sum to 1, got {total:.9g}")
        return weights / total
    if total > 1 - 1e-12:
        raise ValueError(f"{name} must sum to less than 1 if some are free, got {total:.9g}")
    if free.all():
        return None
    if free.sum() == 1:  # the last one has no freedom left
        weights[free] = 1 - total
    return weights


def _pack(record: Any, **fields: Any) -> Floats:
    """Let a record of components check and pack values, with stand-ins for the free ones."""
    try:
        return record(**fields)._pack()
    except ValueError as error:
        raise ValueError(f"fixed {error}") from None


def _read_scalar(given: dict[str, Any], schema: Schema, k: int) -> Floats:
    if "sd" in given and "variance" in given:
        raise ValueError("fixed must have only one of 'sd' and 'variance', got both")
    names = ("mean", "sd") if "sd" in given else schema.record._fields
    tables = np.full((len(names), k, schema.columns), np.nan)
    for table, name in zip(tables, names, strict=True):
        if name in given:
            title = f"fixed[{name!r}]"
            table[:] = by_cell(title, _with_gaps(title, given[name]), k, schema.columns)
    free = np.isnan(tables)
    tables[free] = 0.5
    fields = tables if schema.vector else tables[..., 0]
    parameters = _pack(schema.record, **dict(zip(names, fields, strict=True)))
    return np.where(np.moveaxis(free, 0, -1), np.nan, parameters)


def _read_whole(name: str, value: Any, k: int, shape: tuple[int, ...]) -> tuple[Floats, Any]:
    """Values (k, *shape) that each component fixes whole or not at all, and which are free."""
    array = _with_gaps(name, value)
    values = np.full((k, *shape), np.nan)
    if not np.isnan(array).all() or array.shape not in ((), (k,)):
        values[:] = by_component(name, array, k, shape)
    gaps = np.isnan(values).reshape(k, -1)
    free = gaps.all(1)
    if (partial := gaps.any(1) & ~free).any():
        raise ValueError(
            f"{name} must give each component a whole array of shape {shape} or None, "
            f"but component {partial.argmax()} has part of one"
        )
    return values, free


def _read_full(given: dict[str, Any], schema: Schema, k: int) -> Floats:
    d = schema.columns
    mean, free_mean = _read_whole("fixed['mean']", given.get("mean"), k, (d,))
    covariance, free = _read_whole("fixed['covariance']", given.get("covariance"), k, (d, d))
    mean[free_mean], covariance[free] = 0.0, np.eye(d)
    parameters = _pack(schema.record, mean=mean, covariance=covariance)
    parameters[free_mean, :, :d] = parameters[free, :, d:] = np.nan
    return parameters


def _read_categorical(given: dict[str, Any], schema: Schema, k: int) -> Floats:
    """`p` is spelled as for `Categorical`: with several columns, one table for each."""
    columns, levels = given["p"] if schema.vector else [given["p"]], schema.levels or ()
    if not isinstance(columns, list | tuple) or len(columns) != len(levels):
        raise ValueError(
            f"fixed['p'] must be a list with a (k, levels) array or None for each of the "
            f"{len(levels)} columns, got {columns!r:.80}"
        )
    tables, free = [], np.empty((k, len(levels)), bool)
    for c, value in enumerate(columns):
        name = f"fixed['p'][{c}]" if schema.vector else "fixed['p']"
        table, free[:, c] = _read_whole(name, value, k, (len(levels[c]),))
        table[free[:, c]] = 1 / len(levels[c])
        tables.append(table)
    parameters = _pack(Categorical, p=tables if schema.vector else tables[0])
    return np.where(free[..., None], np.nan, parameters)
