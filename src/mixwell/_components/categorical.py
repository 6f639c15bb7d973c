"""Categorical components."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers, require
from .._immutable import spell
from .._input import real_array
from .._input.arrays import is_real
from .._input.levels import Levels, read_levels
from .._limits import MAX_LEVELS
from .base import Components, check_size, log


class Categorical(Components):
    """Categorical components. Row j of `p` holds component j's probability of each level.

    `p` is (k, levels), or for several independent columns a list of those. `levels` names
    them, by default 0, 1, ...; several columns take one list each, or share one. `mean`
    and `variance` count a level that is not a number as its position.
    """

    family = _kernel = "categorical"
    _fields = ("p",)
    _discrete = True
    _support = (0, np.inf)
    _takes_intervals = False
    _stored = ("_table", "_levels")
    _table: Floats  # (k, levels) or (k, d, levels), padded with 0
    _levels: tuple[Levels, ...]

    def __init__(self, p: Any, *, levels: Any = None) -> None:
        if isinstance(p, list | tuple) and p and real_array("p[0]", p[0]).ndim == 2:
            tables = [_read_table(f"p[{c}]", table) for c, table in enumerate(p)]
            table = _pad(tables)
            named = _levels_by_column(levels, len(tables))
        else:
            table = _read_table("p", p)
            tables, named = [table], [("levels", levels)]
        checked = (_name_levels(*pair, t.shape[1]) for pair, t in zip(named, tables, strict=True))
        self._store(_table=table, _levels=tuple(checked))

    @property
    def p(self) -> Any:
        """(k, levels), or a list of those for several columns."""
        if self._table.ndim == 2:
            return self._table
        return [self._table[:, c, : len(levels)] for c, levels in enumerate(self._levels)]

    @property
    def levels(self) -> Any:
        """The levels, or a list of them for each of several columns."""
        lists = [list(levels) for levels in self._levels]
        return lists[0] if self._table.ndim == 2 else lists

    @property
    def mean(self) -> Floats:
        return (self._table * self._scores()).sum(-1)

    @property
    def variance(self) -> Floats:
        return (self._table * (self._scores() - self.mean[..., None]) ** 2).sum(-1)

    def _scores(self) -> Floats:
        scores = np.zeros((len(self._levels), self._table.shape[-1]))
        for row, levels in zip(scores, self._levels, strict=True):
            row[: len(levels)] = levels if all(map(is_real, levels)) else range(len(levels))
        return scores

    @property
    def _by_column(self) -> Floats:
        return self._table.reshape(len(self._table), len(self._levels), -1)

    @cached_property
    def _cumulative(self) -> Floats:
        sums = self._by_column.cumsum(-1)
        return sums / sums[..., -1:]

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._table.shape[:-1]

    def _expand(self, k: int) -> Self:
        if len(self._table) not in (1, k):
            raise ValueError(f"p must have {k} rows, one for each weight, got {len(self._table)}")
        check_size(k, *self._by_column.shape[1:])
        table = np.broadcast_to(self._table, (k, *self._table.shape[1:]))
        return self._unchecked(_table=table, _levels=self._levels)

    def _pack(self) -> Floats:
        return log(self._by_column)

    @classmethod
    def _unpack(cls, parameters: Floats, columns: int, vector: bool) -> dict[str, Floats]:
        return {"p": np.exp(parameters if vector else parameters[..., 0, :])}

    @classmethod
    def _rebuild(cls, fields: dict[str, Floats], levels: Any, trials: int | None) -> Self:
        return cls._unchecked(_table=fields["p"], _levels=levels)

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> NDArray[Any]:
        # Every cell's inverse CDF at once, by bisection: the first level whose sum exceeds u.
        columns, width = self._cumulative.shape[1:]
        u = rng.random((len(labels), columns))
        codes, last = np.zeros(u.shape, np.int64), np.full(u.shape, width - 1)
        for _ in range((width - 1).bit_length()):
            middle = (codes + last) // 2
            beyond = self._cumulative[labels[:, None], np.arange(columns), middle] <= u
            codes, last = np.where(beyond, middle + 1, codes), np.where(beyond, last, middle)
        return self._decode(codes).reshape(labels.shape + self._shape[1:])

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        return np.stack([(posterior @ p).argmax(1) for p in self._by_column.swapaxes(0, 1)], 1)

    def _decode(self, codes: Integers) -> NDArray[Any]:
        """The levels at the positions in `codes`, whose last axis runs over the columns."""
        flat = [level for levels in self._levels for level in levels]
        uniform = all(map(is_real, flat)) or all(type(level) is str for level in flat)
        starts = np.cumsum([0, *map(len, self._levels[:-1])])
        return np.array(flat, dtype=None if uniform else object)[codes + starts]

    def __repr__(self) -> str:
        p = spell(self.p) if self._table.ndim == 2 else f"[{', '.join(map(spell, self.p))}]"
        return f"Categorical(p={p}, levels={self.levels})"


def _read_table(name: str, value: Any) -> Floats:
    table = real_array(name, value)
    if table.ndim != 2 or table.size == 0 or table.shape[1] > MAX_LEVELS:
        raise ValueError(
            f"{name} must have shape (k, levels), with at most {MAX_LEVELS:,} levels, got "
            f"{table.shape}; several columns take a list of such arrays"
        )
    check_size(len(table), 1, table.shape[1])
    require(name, table, (table >= 0) & (table <= 1), "between 0 and 1")
    total = table.sum(1, dtype=np.float64)
    require(f"the sum of {name}", total, np.abs(total - 1) <= 1e-6, "1 in each row")
    return table / total[:, None]


def _pad(tables: list[Floats]) -> Floats:
    k, most = len(tables[0]), max(table.shape[1] for table in tables)
    check_size(k, len(tables), most)
    padded = np.zeros((k, len(tables), most))
    for c, table in enumerate(tables):
        if len(table) != k:
            raise ValueError(f"p[{c}] must have {k} rows, as p[0] has, got {len(table)}")
        padded[:, c, : table.shape[1]] = table
    return padded


def _levels_by_column(levels: Any, columns: int) -> list[tuple[str, Any]]:
    """Each column's levels, with the name by which a message calls them."""
    nested = np.iterable(levels) and not any(is_real(v) or isinstance(v, str) for v in levels)
    if not nested:
        return [("levels", levels)] * columns
    if len(levels) != columns:
        raise ValueError(f"levels must hold {columns} lists, one a column, got {len(levels)}")
    return [(f"levels[{c}]", column) for c, column in enumerate(levels)]


def _name_levels(name: str, levels: Any, count: int) -> Levels:
    named = tuple(range(count)) if levels is None else read_levels(name, levels)
    if len(named) != count or len(set(named)) != count:
        raise ValueError(f"{name} must hold {count} distinct values to match p, got {levels!r}")
    return named
