"""What every prior record provides, and the shapes that its fields may take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from .._arguments import Floats, require
from .._components.base import read_parameter
from .._immutable import Immutable, spell
from .._schema import Schema
from .survey import Survey

Field: TypeAlias = float | Floats | None
LazySurvey: TypeAlias = Callable[[], Survey]  # called only by a default that follows the data

# The least and greatest value of a field, and the words for that.
Domain: TypeAlias = tuple[float, float, str]
FINITE: Domain = (-1e150, 1e150, "finite (within ±1e150)")
POSITIVE: Domain = (1e-300, 1e300, "positive and finite")
NON_NEGATIVE: Domain = (0.0, 1e300, "non-negative and finite")
SPREAD: Domain = (1e-150, 1e150, "positive and finite (from 1e-150 to 1e150)")


class Prior(Immutable):
    """The prior of one family's parameters. A field that is None takes its default."""

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        """This prior with every field filled in."""
        raise NotImplementedError

    def _pack(self, schema: Schema, k: int) -> Floats:
        """The (k, factors, n_prior) cells of a complete prior."""
        raise NotImplementedError

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        """The cells under which the posterior mode is the maximum of the likelihood."""
        raise NotImplementedError

    def _hyperprior(self, schema: Schema) -> Floats | None:
        """The (columns, 2) shape and rate of β, if the variance's scale is itself unknown."""
        return None

    @classmethod
    def _variance_part(cls, cells: Floats, columns: int) -> Floats | None:
        """A view of the numbers in `cells` that describe the variance, if there is one."""
        return None

    @classmethod
    def _floors(cls, cells: Floats, columns: int) -> Floats | None:
        """A view of the variance's lower bounds in `cells`, if there are any."""
        return None

    def _key(self) -> tuple[Any, ...]:
        return tuple(_hashable(getattr(self, name)) for name in self._stored)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        fields = ((name, getattr(self, name)) for name in self._stored)
        stated = (f"{name}={_spell(value)}" for name, value in fields if value is not None)
        return f"{type(self).__name__}({', '.join(stated)})"


def _hashable(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_hashable, value))
    return (value.shape, (value + 0.0).tobytes()) if isinstance(value, np.ndarray) else value


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(spell, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else spell(value)


def read_field(name: str, value: Any, domain: Domain) -> Field:
    """None, a float, or a private array of one or two dimensions."""
    least, most, accepted = domain
    if value is None:
        return None
    if type(value) in (int, float) and least <= value <= most:
        return float(value)
    array = read_parameter(name, value)
    require(name, array, (array >= least) & (array <= most), accepted)
    return array if array.ndim else float(array)


def default(field: Any, value: Any) -> Any:
    return value if field is None else field


def by_cell(name: str, value: Any, k: int, columns: int) -> Any:
    """A scalar family's field in a shape that broadcasts to (k, columns)."""
    if type(value) is float or value.ndim == 0:
        return value
    if value.shape == (k,):
        return value[:, None]
    if value.ndim == 2 and value.shape[0] in (1, k) and value.shape[1] in (1, columns):
        return value
    raise ValueError(
        f"{name} must be a number or have shape ({k},), one value for each component, "
        f"or (1, {columns}) or ({k}, {columns}) to go by column, got {value.shape}"
    )


def as_field(table: Floats, vector: bool) -> float | Floats:
    """Spell (columns,) or (k, columns) numbers as a scalar family's field."""
    if vector:
        return table.reshape(-1, table.shape[-1])
    return table.item() if table.size == 1 else table[:, 0]


def pack_fields(schema: Schema, k: int, **fields: Any) -> Floats:
    """The cells of a scalar family, with one number for each field."""
    cells = np.empty((k, schema.columns, len(fields)))
    for i, (name, value) in enumerate(fields.items()):
        cells[:, :, i] = by_cell(name, value, k, schema.columns)
    return cells
