"""What every record of components provides, and the shapes of scalar families."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import Floats, Integers
from .._immutable import Immutable, spell
from .._input import real_array
from .._input.levels import Levels
from .._limits import MAX_COLUMNS, MAX_PARAMETERS

FAMILIES: dict[str, type[Components]] = {}


class Components(Immutable):
    """The parameters of k components of one family.

    A subclass that sets `_kernel` is registered under its `family`. The defaults here suit a
    scalar family, whose `_fields` all have one shape: (), (k,), (1, d) or (k, d).
    """

    family: ClassVar[str]
    _kernel: ClassVar[str]  # the family of the compiled Model
    _fields: ClassVar[tuple[str, ...]]  # the parameters, named as in `Fit.draws`
    _discrete: ClassVar[bool] = False
    _support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    _size_name: ClassVar[str | None] = None  # the keyword of Observed that the family takes
    _takes_intervals: ClassVar[bool] = True

    _levels: tuple[Levels, ...] | None = None
    _trials: int | None = None

    if TYPE_CHECKING:  # a field in some families, and derived in the others

        @property
        def mean(self) -> Floats: ...
        @property
        def variance(self) -> Floats: ...

    def __init_subclass__(cls) -> None:
        if "_kernel" in vars(cls):
            FAMILIES[cls.family] = cls
            cls._stored = vars(cls).get("_stored", (*cls._fields, "_trials"))

    def _pack(self) -> Floats:
        """The (k, factors, size) array of the compiled Model."""
        raise NotImplementedError

    @classmethod
    def _unpack(cls, parameters: Floats, columns: int, vector: bool) -> dict[str, Floats]:
        """The fields held by `parameters`, which has the shape (..., k, factors, size)."""
        factors = parameters if vector else parameters[..., 0, :]
        return {name: factors[..., i].copy() for i, name in enumerate(cls._fields)}

    @classmethod
    def _rebuild(cls, fields: dict[str, Floats], levels: Any, trials: int | None) -> Self:
        """The record of fields that `_unpack` gave, with no validation."""
        return cls._unchecked(**fields, _trials=trials)

    def _remember(self, parameters: Floats) -> Self:
        """Keep whatever a rebuilt record's fields lose of its packed `parameters`."""
        return self

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> NDArray[Any]:
        """One value for each of the n `labels`. `size` is None, or broadcasts against them."""
        raise NotImplementedError

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        """The best guess at each cell of (n, d) `rows`, given their (n, k) `posterior`."""
        return posterior @ self.mean.reshape(posterior.shape[1], -1)

    @property
    def _shape(self) -> tuple[int, ...]:
        """(), (k,), (1, d) or (k, d)."""
        return getattr(self, self._fields[0]).shape

    def _expand(self, k: int) -> Self:
        """These components with every field spelled out for each of k."""
        shape = self._shape
        if shape[:1] == (k,):
            return self
        if len(shape) == 1 or shape[:1] > (1,):
            raise ValueError(f"components must number {k}, one for each weight, got {shape[0]}")
        check_size(k, *shape[1:])
        state = {name: getattr(self, name) for name in self._stored}
        for name in self._fields:
            state[name] = np.broadcast_to(state[name], (k, *state[name].shape[1:]))
        return self._unchecked(**state)

    def _select(self, j: int) -> Self:
        """Component j alone, of components that are spelled out."""
        state = {name: getattr(self, name) for name in self._stored}
        arrays = {name: a[j : j + 1] for name, a in state.items() if isinstance(a, np.ndarray)}
        return self._unchecked(**state | arrays)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def __repr__(self) -> str:
        arguments = (f"{name}={spell(value)}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({', '.join(arguments)})"


def check_size(k: int, columns: int = 1, size: int = 1) -> None:
    """Refuse components that are too large to hold."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"components must have at most {MAX_COLUMNS:,} columns, got {columns:,}")
    if k * columns * size > MAX_PARAMETERS:
        raise ValueError(
            f"components must hold at most {MAX_PARAMETERS:,} numbers, got {k * columns * size:,}"
        )


def read_parameter(name: str, value: ArrayLike) -> Floats:
    """A private float64 copy of a scalar family's parameter."""
    array = real_array(name, value)
    if array.ndim > 2 or array.size == 0:
        raise ValueError(
            f"{name} must be a number or have shape (k,), (1, d) or (k, d), got {array.shape}"
        )
    check_size(*array.shape or (1,))
    return array.astype(np.float64)


def align(**parameters: Floats) -> list[Floats]:
    """Give parameters one shape. One dimension always runs over the components."""
    arrays = list(parameters.values())
    counts = {len(a) for a in arrays if a.ndim == 1 or (a.ndim == 2 and len(a) > 1)}
    widths = {a.shape[1] for a in arrays if a.ndim == 2}
    if len(counts) > 1 or len(widths - {1}) > 1:
        raise ValueError(
            f"{' and '.join(parameters)} must agree on the numbers of components and columns, "
            f"got shapes {' and '.join(str(a.shape) for a in arrays)}"
        )
    if widths:
        check_size(max(counts, default=1), max(widths))
        arrays = [a[:, None] if a.ndim == 1 else a for a in arrays]
    return list(np.broadcast_arrays(*arrays))


def pack_columns(*fields: Floats) -> Floats:
    """Stack (k,) or (k, d) fields, with each column as a factor."""
    return np.stack(fields, axis=-1).reshape(len(fields[0]), -1, len(fields))


def log(x: Floats) -> Floats:
    """The logarithm, quietly -inf at 0."""
    with np.errstate(divide="ignore"):
        return np.log(x)


def groups(labels: NDArray[np.integer]) -> Iterator[tuple[int, Integers]]:
    """Yield each label that occurs, with the rows that have it."""
    order = np.argsort(labels, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if rows.size:
            yield int(labels[rows[0]]), rows
