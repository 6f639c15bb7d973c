"""The many data sets of a batch, handed out one at a time from whatever holds them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._input import Event, Interval, Observed, real_array
from .._input.arrays import read_cells
from .._input.forms import SIZES, Form, take_apart
from .._input.frames import is_frame, preview
from .._input.lazy import is_dask

_ACCEPTED = "a list or dict of data sets, or an array or frame with one a row"
_END = object()


class DataSet(NamedTuple):
    """One set, not yet read: whatever is wrong with it is its own failure."""

    position: int
    name: Any  # its key in a dict, or else its position
    form: Form
    arrays: tuple[Any, ...]
    options: dict[str, Any]  # its counts and labels

    @property
    def numbers(self) -> int:
        """Roughly how many it holds."""
        first = take_apart(self.arrays[0])[1]
        return max((_size(array) for _, array in first), default=1)


class DataSets:
    """An iterable of `DataSet`. `options` are shared by the sets, or hold one entry for each."""

    def __init__(self, datasets: Any, family: str | None, options: Mapping[str, Any]) -> None:
        if hasattr(type(datasets), "ngroups"):  # a pandas groupby
            datasets = dict(iter(datasets))
        inner = datasets.values if isinstance(datasets, Observed) else datasets
        if isinstance(inner, Event) and not isinstance(inner, Interval):
            raise TypeError(f"datasets must be {_ACCEPTED}, got {inner!r:.80}")
        self.keys = list(inner) if isinstance(inner, Mapping) else None
        self._form, parts = take_apart(datasets)
        if isinstance(inner, Interval):
            shape = np.broadcast_shapes(inner.low.shape, inner.high.shape)
            parts[:2] = [(role, np.broadcast_to(end, shape)) for role, end in parts[:2]]
        self._parts = [_sets_of(part, family) for role, part in parts if role not in SIZES]
        self.count = len(self._parts[0]) if isinstance(self._parts[0], Sized) else None
        for role, size in parts[len(self._parts) :]:
            self._parts.append(self._sizes(role, size))
        self._options = {
            name: self._each(name, value) for name, value in options.items() if value is not None
        }

    def _sizes(self, name: str, size: Any) -> Iterable[Any]:
        """As in broadcasting, only a second axis tells the sets apart."""
        if size.ndim < 2 or len(size) == 1:
            return repeat(np.asarray(size if size.ndim < 2 else size[0]))
        return self._one_for_each(name, size)

    def _each(self, name: str, value: Any) -> Iterable[Any]:
        if isinstance(value, Mapping):
            if self.keys is None:
                raise TypeError(f"{name} may be a dict only if datasets is one")
            if strangers := tuple(value.keys() - set(self.keys)):
                raise ValueError(f"{name} must have the keys of datasets, got {preview(strangers)}")
            return [value.get(key) for key in self.keys]
        if is_frame(value):
            value = real_array(name, value)
        flat = getattr(value, "ndim", 0) == 1 and value.dtype.kind != "O"
        if flat or not isinstance(value, Collection) or not any(map(np.iterable, value)):
            return repeat(value)
        return self._one_for_each(name, value)

    def _one_for_each(self, name: str, value: Any) -> Any:
        if self.count not in (None, len(value)):
            raise ValueError(
                f"{name} must be one array for all data sets, or hold one for each of the "
                f"{self.count:,}, but holds {len(value):,}"
            )
        return value

    def __iter__(self) -> Iterator[DataSet]:
        sets, *others = map(_iterate, self._parts)
        options = {name: _iterate(values) for name, values in self._options.items()}
        for position, first in enumerate(sets):
            arrays = (first, *(_next("trials or exposure", part, position) for part in others))
            own = {name: _next(name, values, position) for name, values in options.items()}
            name = position if self.keys is None else self.keys[position]
            yield DataSet(position, name, self._form, arrays, own)


def _sets_of(holder: Any, family: str | None) -> Iterable[Any]:
    if isinstance(holder, Mapping):
        return holder.values()
    if is_dask(holder):
        from .._dask.rows import as_array

        holder = as_array("datasets", holder, measure=True)
    elif isinstance(holder, np.matrix):  # whose rows would keep two axes
        holder = np.asarray(holder)
    if is_frame(holder):
        return (read_cells if family == "categorical" else real_array)("datasets", holder)
    if isinstance(holder, str | bytes) or not np.iterable(holder):
        raise TypeError(f"datasets must be {_ACCEPTED}, got {holder!r:.80}")
    if isinstance(holder, list | tuple):
        numbers = len(holder) > 0 and all(map(np.isscalar, holder))
    else:
        kind = getattr(getattr(holder, "dtype", None), "kind", "O")
        numbers = getattr(holder, "ndim", 0) == 1 and kind != "O"
    if numbers:
        raise ValueError(
            f"datasets must be {_ACCEPTED}, got a single row of {_size(holder):,} values; "
            "to fit that, use gibbs()"
        )
    return holder


def _iterate(holder: Any) -> Iterator[Any]:
    """A Dask array is computed one chunk of rows at a time."""
    if not is_dask(holder):
        return iter(holder)
    return (row for i in range(holder.numblocks[0]) for row in holder.blocks[i].compute())


def _next(name: str, values: Iterator[Any], position: int) -> Any:
    if (value := next(values, _END)) is _END:
        raise ValueError(f"{name} must hold an entry for each data set, but ends after {position}")
    return value


def _size(array: Any) -> int:
    if hasattr(array, "shape"):
        return int(np.prod(array.shape))
    return len(array) if isinstance(array, Sized) else 1
