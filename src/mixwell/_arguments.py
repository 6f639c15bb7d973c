"""Checks of the arguments that many calls share."""

from __future__ import annotations

import operator
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._limits import MAX_THREADS

if TYPE_CHECKING:
    Seed: TypeAlias = (
        int | np.integer | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator
    )

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

# While one chunk of a larger array is read: the index of its first row, and the shape of all rows.
placement: ContextVar[tuple[tuple[int, ...], ...]] = ContextVar("placement", default=((), ()))


def check_integer(name: str, value: Any, low: int, high: float = np.inf) -> int:
    """Return `value` as an int in [low, high]."""
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__") or np.ndim(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = operator.index(value)
    if not low <= number <= high:
        accepted = f"at least {low}" if high == np.inf else f"between {low} and {high:,}"
        raise ValueError(f"{name} must be {accepted}, got {number}")
    return number


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, which must be one of `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_flag(name: str, value: Any) -> bool:
    """Return `value`, which must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def require(name: str, values: Any, acceptable: Any, accepted: str) -> None:
    """Raise a ValueError that names the first element of `values` that is not `acceptable`."""
    if np.all(acceptable):
        return
    index = np.unravel_index(np.argmin(acceptable), np.shape(acceptable))
    value = np.broadcast_to(values, np.shape(acceptable))[index]
    raise ValueError(f"{name} must be {accepted}, but {locate(name, index)} is {value}")


def locate(name: str, index: tuple[Any, ...]) -> str:
    """Spell an element as Python would index it: x[3, 1]."""
    return f"{name}[{', '.join(map(str, global_index(index)))}]" if index else name


def global_index(index: tuple[Any, ...]) -> tuple[Any, ...]:
    pairs = zip(index, chain(placement.get()[0], repeat(0)), strict=False)
    return tuple(i if isinstance(i, str) else i + start for i, start in pairs)


@contextmanager
def placed_at(origin: tuple[int, ...], shape: tuple[int, ...]) -> Iterator[None]:
    """Make messages count rows as the caller does, in a chunk that starts at `origin`."""
    token = placement.set((origin, shape))
    try:
        yield
    finally:
        placement.reset(token)


def thread_count(workers: Any) -> int:
    """Resolve `workers`, where -1 means every core that the process may use."""
    if type(workers) is int and workers == 1:
        return 1
    count = check_integer("workers", workers, -1)
    if count == 0:
        raise ValueError("workers must be a positive thread count, or -1 for every core, got 0")
    if count == -1:
        has_affinity = hasattr(os, "sched_getaffinity")
        count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min(count, MAX_THREADS)


def generator(rng: Seed | None) -> np.random.Generator:
    """Resolve `rng` as SPEC 7 prescribes."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        accepted = "None, a non-negative integer or a numpy.random.Generator"
        raise type(error)(f"rng must be {accepted}, got {rng!r}") from None


def seed_key(rng: Seed | None) -> int:
    """Draw the 64-bit key from which the library's generator derives its streams."""
    return int(generator(rng).integers(2**64, dtype=np.uint64))
