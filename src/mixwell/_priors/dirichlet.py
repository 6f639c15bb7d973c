"""The Dirichlet prior of a categorical column's probabilities."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._immutable import frozen
from .._input import real_array
from .._schema import Schema
from .base import POSITIVE, LazySurvey, Prior, default, read_field


class DirichletPrior(Prior):
    """Dirichlet(concentration) for the probabilities of a categorical column's levels.

    `concentration` is a number, 1 by default, or (levels,), (1, levels) or (k, levels). Columns
    that differ take a list of two-dimensional arrays, one a column, as `Categorical` does.
    """

    _stored = ("concentration",)
    concentration: float | Floats | tuple[Floats, ...] | None

    def __init__(self, concentration: Any = None) -> None:
        is_list = isinstance(concentration, list | tuple) and concentration
        if is_list and real_array("concentration[0]", concentration[0]).ndim == 2:
            tables = (
                read_field(f"concentration[{c}]", default(table, 1.0), POSITIVE)
                for c, table in enumerate(concentration)
            )
            self._store(concentration=tuple(map(frozen, tables)))
        else:
            self._store(concentration=read_field("concentration", concentration, POSITIVE))

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        return self._unchecked(concentration=default(self.concentration, 1.0))

    def _pack(self, schema: Schema, k: int) -> Floats:
        stated, present = self.concentration, present_levels(schema)
        cells = np.zeros((k, *present.shape))
        if isinstance(stated, float):
            cells[:, present] = stated
            return cells
        listed = isinstance(stated, tuple)
        tables: Any = stated if listed else [stated] * schema.columns
        if len(tables) != schema.columns:
            raise ValueError(
                f"concentration must hold {schema.columns} arrays, one a column, got {len(tables)}"
            )
        for c, (table, count) in enumerate(zip(tables, present.sum(1).tolist(), strict=True)):
            if np.shape(table) not in ((), (count,), (1, count), (k, count), (k, 1)):
                raise ValueError(
                    f"concentration{f'[{c}]' if listed else ''} must be a number or have shape "
                    f"({count},) or ({k}, {count}), for the {count} levels of column {c}, "
                    f"got {table.shape}"
                )
            cells[:, c, :count] = table
        return cells

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        return cls(1.0)._pack(schema, k)


def present_levels(schema: Schema) -> NDArray[np.bool_]:
    """(columns, levels): False where a column with fewer levels is padded."""
    counts = np.array([len(levels) for levels in schema.levels or ()])
    return np.arange(counts.max()) < counts[:, None]
