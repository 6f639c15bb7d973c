"""Observations in any form, as arrays and a way to put them together again.

This is how a large `Observed` or event is cut into chunks, or into data sets.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import Any

from .events import Interval, Observed, OneOf, Union
from .lazy import is_dask

SIZES = ("trials", "exposure")


@dataclass(frozen=True)
class Form:
    """`build(**parts)`, where a part is another form, or None for the next array."""

    build: Callable[..., Any]
    parts: dict[str, Form | None]

    def fill(self, arrays: Sequence[Any]) -> Any:
        """The observations again, from arrays in the order of `take_apart`."""
        return self._fill(iter(arrays))

    def _fill(self, arrays: Iterator[Any]) -> Any:
        parts = self.parts.items()
        return self.build(**{name: p._fill(arrays) if p else next(arrays) for name, p in parts})


def take_apart(x: Any) -> tuple[Form, list[tuple[str, Any]]]:
    """The form of `x`, and its arrays by name: values or low and high, then one of `SIZES`."""
    if isinstance(x, Observed):
        form, arrays = take_apart(x.values)
        sizes = {name: size for name in SIZES if (size := getattr(x, name)) is not None}
        return Form(Observed, {"values": form, **dict.fromkeys(sizes)}), [*arrays, *sizes.items()]
    if isinstance(x, Interval):
        ends = {"low": x.low, "high": x.high}
        return Form(partial(Interval, closed=x.closed), dict.fromkeys(ends)), [*ends.items()]
    if isinstance(x, OneOf):
        return Form(partial(OneOf, x.values), {}), []
    if isinstance(x, Union):
        forms, lists = zip(*map(take_apart, x.parts), strict=True)
        parts = {f"part{i}": form for i, form in enumerate(forms)}
        return Form(_unite, parts), [array for arrays in lists for array in arrays]
    return Form(_plain, {"values": None}), [("values", x)]


def holds_dask(x: Any) -> bool:
    if isinstance(x, Observed | Interval | Union):
        return any(is_dask(array) for _, array in take_apart(x)[1])
    return is_dask(x)


def _plain(values: Any) -> Any:
    return values


def _unite(**parts: Any) -> Any:
    return reduce(or_, parts.values())
