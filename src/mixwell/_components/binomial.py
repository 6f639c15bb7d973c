"""Binomial components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, check_integer, require
from .._limits import MAX_TOTAL_COUNT
from .base import Components, log, pack_columns, read_parameter


class Binomial(Components):
    """Binomial components: the number of successes in `trials`, each of probability `p`.

    `p` is a number, (k,), or for d independent columns (1, d) or (k, d), and may be 0 or 1.
    `trials` is one number; trials that differ by row come as `Observed(values, trials=...)`.
    """

    family = _kernel = "binomial"
    _fields = ("p",)
    _discrete = True
    _support = (0, np.inf)
    _size_name = "trials"
    p: Floats

    def __init__(self, p: ArrayLike, *, trials: int | None = None) -> None:
        if isinstance(trials, float | np.floating) and trials.is_integer():
            trials = int(trials)
        if trials is not None:
            trials = check_integer("trials", trials, 0, MAX_TOTAL_COUNT)
        self._store(p=read_probability(p), _trials=trials)

    @property
    def trials(self) -> int | None:
        return self._trials

    @property
    def mean(self) -> Floats:
        if self._trials is None:
            raise ValueError("a binomial has no mean or variance without Binomial(p, trials=...)")
        return self._trials * self.p

    @property
    def variance(self) -> Floats:
        return self.mean * (1 - self.p)

    def _pack(self) -> Floats:
        return pack_probability(self.p)

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Integers:
        return rng.binomial(size.astype(np.int64), self.p[labels])

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        return size * (posterior @ self.p.reshape(len(self.p), -1))

    def _arguments(self) -> dict[str, Any]:
        return {"p": self.p, "trials": self.trials}


def read_probability(value: ArrayLike) -> Floats:
    p = read_parameter("p", value)
    require("p", p, (p >= 0) & (p <= 1), "between 0 and 1")
    return p


def pack_probability(p: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return pack_columns(p, log(p), np.log1p(-p))
