"""Exponential components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, require
from .base import Components, log, pack_columns, read_parameter


class Exponential(Components):
    """Exponential components, with density rate * exp(-rate * x) on x >= 0.

    `rate` is a number, (k,), or for d independent columns (1, d) or (k, d).
    """

    family = _kernel = "exponential"
    _fields = ("rate",)
    _support = (0, np.inf)
    rate: Floats

    def __init__(self, rate: ArrayLike) -> None:
        rate = read_parameter("rate", rate)
        valid = (rate >= 1e-300) & (rate < np.inf)
        require("rate", rate, valid, "positive and finite, at least 1e-300")
        self._store(rate=rate)

    @property
    def mean(self) -> Floats:
        return 1 / self.rate

    @property
    def variance(self) -> Floats:
        return self.mean**2

    def _pack(self) -> Floats:
        return pack_columns(self.rate, log(self.rate))

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Floats:
        return rng.standard_exponential(labels.shape + self.rate.shape[1:]) / self.rate[labels]
