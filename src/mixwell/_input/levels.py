"""Categorical columns: finding their levels, and coding values as positions among them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._arguments import locate
from .._limits import MAX_LEVELS
from .arrays import is_missing, is_real, read_cells
from .blocks import blocks
from .frames import declared_levels, preview

Levels: TypeAlias = tuple[Any, ...]

UNSEEN = -1.0


def read_levels(name: str, levels: Any) -> Levels:
    """Return a sequence of values as a tuple of hashable Python objects, none missing."""
    if isinstance(levels, str | bytes) or not np.iterable(levels):
        raise TypeError(f"{name} must be a sequence of numbers or strings, got {levels!r}")
    items = tuple(item.item() if isinstance(item, np.generic) else item for item in levels)
    for i, item in enumerate(items):
        if is_missing(item):
            raise ValueError(f"{name} must have no missing value, but {name}[{i}] is {item!r}")
        if not (is_real(item) or isinstance(item, str | bytes)):
            raise TypeError(f"{name} must hold numbers or strings, but {name}[{i}] is {item!r}")
    return items


def find_levels(name: str, column: Any) -> Levels:
    """A column's declared categories, else its sorted distinct values."""
    found: Any = declared_levels(column)
    if found is None:
        found = distinct_values(name, read_cells(name, column))
    if not 0 < len(found) <= MAX_LEVELS:
        raise ValueError(
            f"{name} must have between 1 and {MAX_LEVELS:,} levels, but has "
            f"{'more' if found else 'only missing values'}"
        )
    return tuple(found)


def distinct_values(name: str, cells: NDArray[Any]) -> list[Any]:
    seen: set[Any] = set()
    for block in blocks(cells.shape):
        part = np.unique(cells[block]) if cells.dtype.kind in "biuf" else cells[block].ravel()
        try:
            seen.update(cell for cell in set(part.tolist()) if not is_missing(cell))
        except TypeError as error:
            raise TypeError(f"{name} must hold numbers or strings: {error}") from None
        if len(seen) > MAX_LEVELS:
            break
    if cells.dtype.kind in "mM":
        raise TypeError(f"{name} must hold numbers or strings, but its dtype is {cells.dtype}")
    if np.inf in seen or -np.inf in seen:
        raise ValueError(f"{name} must hold finite numbers or strings, but holds an infinity")
    # A gap turns a column of integers into floats, which must not change its levels.
    items = read_levels(name, seen)
    whole = (int(item) if isinstance(item, float) and item.is_integer() else item for item in items)
    return sorted(whole, key=lambda item: ("" if is_real(item) else type(item).__name__, item))


def are_positions(levels: Levels) -> bool:
    """Whether the levels are 0, 1, ..., so that values are their own codes."""
    return levels == tuple(range(len(levels)))


def code_column(
    name: str, cells: NDArray[Any], levels: Levels, out: NDArray[Any], column: tuple[int, ...] = ()
) -> None:
    """Write each cell's position among `levels` to `out`, and NaN for a missing cell."""
    numeric = cells.dtype.kind in "biuf" and all(type(level) in (int, float) for level in levels)
    code = _code_numbers if numeric else _code_objects
    done = 0
    for block in blocks(cells.shape):
        part = cells[block].ravel()
        try:
            codes = code(part, levels)
        except TypeError as error:
            raise TypeError(f"{name} must hold numbers or strings: {error}") from None
        unseen = np.flatnonzero(codes == UNSEEN)
        if unseen.size:
            index = (*np.unravel_index(done + unseen[0], cells.shape), *column)
            raise unseen_level(name, index, part.item(unseen[0]), levels)
        out[block] = codes.reshape(out[block].shape)
        done += part.size


def unseen_level(name: str, index: tuple[Any, ...], value: Any, levels: Levels) -> ValueError:
    return ValueError(
        f"{name} must be one of the levels {preview(levels)}, "
        f"but {locate(name, index)} is {value!r}"
    )


def _code_numbers(cells: NDArray[Any], levels: Levels) -> NDArray[Any]:
    numbers = np.array(levels)
    order = numbers.argsort()
    codes = order[numbers.searchsorted(cells, sorter=order).clip(max=len(levels) - 1)]
    return np.where(numbers[codes] == cells, codes, np.where(cells == cells, UNSEEN, np.nan))


def _code_objects(cells: NDArray[Any], levels: Levels) -> NDArray[Any]:
    items = cells.tolist()
    position: dict[Any, float] = {level: i for i, level in enumerate(levels)}
    position |= {item: np.nan if is_missing(item) else UNSEEN for item in {*items} - {*levels}}
    return np.fromiter(map(position.__getitem__, items), np.float64, len(items))
