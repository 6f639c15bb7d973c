"""Observations that are more, or less, than a plain value."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import check_choice, locate
from .._immutable import Immutable, spell
from .blocks import first_failure
from .lazy import is_dask, real_or_dask
from .levels import Levels, read_levels


class Event(Immutable):
    """A set in which an observation is known to lie. `a | b` is the union of two."""

    @property
    def parts(self) -> tuple[Any, ...]:
        """The intervals and sets of values whose union this is."""
        return (self,)

    def __or__(self, other: Event) -> Union:
        if not isinstance(other, Event):
            return NotImplemented
        return Union._unchecked(_parts=self.parts + other.parts)


class Interval(Event):
    """The event that a value lies between `low` and `high`.

    The ends may be arrays, for one event a row. `closed` names the ends that belong to it:
    "both", "left", "right" or "neither". For a continuous family, equal ends are an exact
    value. A row with a missing end is a missing row.
    """

    _stored = ("low", "high", "closed")
    low: NDArray[Any]
    high: NDArray[Any]
    closed: Literal["both", "left", "right", "neither"]

    def __init__(
        self,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
        closed: Literal["both", "left", "right", "neither"] = "both",
    ) -> None:
        check_choice("closed", closed, ("both", "left", "right", "neither"))
        self._store(low=real_or_dask("low", low), high=real_or_dask("high", high), closed=closed)
        low, high = self.low, self.high
        if math.isnan(low.size * high.size):  # a Dask array's unknown shape
            return
        try:
            shape = np.broadcast_shapes(low.shape, high.shape)
        except ValueError:
            raise ValueError(
                f"low and high must broadcast together, got shapes {low.shape} and {high.shape}"
            ) from None
        if is_dask(low) or is_dask(high):  # the values are checked a chunk at a time
            return
        lows, highs = np.broadcast_to(low, shape), np.broadcast_to(high, shape)
        index = first_failure(lambda a, b: ~(a > b), lows, highs)
        if index is not None:
            raise ValueError(
                f"low must not exceed high, but {locate('low', index)} is {lows[index]} "
                f"and {locate('high', index)} is {highs[index]}"
            )

    def __repr__(self) -> str:
        closed = "" if self.closed == "both" else f", closed={self.closed!r}"
        return f"Interval({spell(self.low)}, {spell(self.high)}{closed})"


class OneOf(Event):
    """The event that a discrete value is one of `values`: counts, or levels."""

    _stored = ("values",)
    values: Levels

    def __init__(self, values: Any) -> None:
        self._store(values=tuple(dict.fromkeys(read_levels("values", values))))

    def __repr__(self) -> str:
        return f"OneOf({list(self.values)})"


class Union(Event):
    """The event that any of its parts happens. The parts may overlap."""

    _stored = ("_parts",)
    _parts: tuple[Interval | OneOf, ...]

    @property
    def parts(self) -> tuple[Interval | OneOf, ...]:
        return self._parts

    def __repr__(self) -> str:
        return " | ".join(map(repr, self.parts))


class Observed(Immutable):
    """Values or events with their binomial `trials` or Poisson `exposure`.

    Either is a number, or one number for each row.
    """

    _stored = ("values", "trials", "exposure")
    values: Any
    trials: NDArray[Any] | None
    exposure: NDArray[Any] | None

    def __init__(
        self, values: Any, *, trials: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> None:
        if isinstance(values, Observed):
            raise TypeError("values must be an array or an event, got another Observed")
        if trials is not None and exposure is not None:
            raise ValueError("Observed takes trials (binomial) or exposure (Poisson), not both")
        self._store(
            trials=None if trials is None else real_or_dask("trials", trials),
            exposure=None if exposure is None else real_or_dask("exposure", exposure),
        )
        vars(self)["values"] = values  # as given: a model reads it, by name or by level

    def with_values(self, values: Any) -> Observed:
        """Other values with the same trials or exposure."""
        return Observed(values, trials=self.trials, exposure=self.exposure)

    def __repr__(self) -> str:
        sizes = {"trials": self.trials, "exposure": self.exposure}
        given = [f"{name}={spell(size)}" for name, size in sizes.items() if size is not None]
        return f"Observed({', '.join([spell(self.values), *given])})"
