"""Poisson components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, require
from .base import Components, log, pack_columns, read_parameter


class Poisson(Components):
    """Poisson components, with mean rate * exposure. A rate of 0 is a point mass at 0.

    `rate` is a number, (k,), or for d independent columns (1, d) or (k, d). The exposure
    is 1 unless the values come as `Observed(values, exposure=...)`.
    """

    family = _kernel = "poisson"
    _fields = ("rate",)
    _discrete = True
    _support = (0, np.inf)
    _size_name = "exposure"
    rate: Floats

    def __init__(self, rate: ArrayLike) -> None:
        rate = read_parameter("rate", rate)
        require("rate", rate, (rate >= 0) & (rate < np.inf), "non-negative and finite")
        self._store(rate=rate)

    @property
    def mean(self) -> Floats:
        return self.rate

    @property
    def variance(self) -> Floats:
        return self.rate

    def _pack(self) -> Floats:
        return pack_columns(self.rate, log(self.rate))

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Integers:
        mean = self.rate[labels] if size is None else self.rate[labels] * size
        if (largest := mean.max(initial=0)) > 1e18:
            raise ValueError(f"rate must be at most 1e18 for draws to fit int64, got {largest:g}")
        return rng.poisson(mean)

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        return super()._fill(rows, posterior, size) * (1 if size is None else size)
