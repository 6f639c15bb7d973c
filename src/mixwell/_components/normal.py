"""Normal components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, require
from .base import Components, align, pack_columns, read_parameter


class Normal(Components):
    """Normal components, with exactly one of `sd` and `variance`.

    Each parameter is a number, (k,), or for d independent columns (1, d) or (k, d).
    """

    family = _kernel = "normal"
    _fields = ("mean", "variance")
    mean: Floats
    variance: Floats

    def __init__(
        self, mean: ArrayLike, *, sd: ArrayLike | None = None, variance: ArrayLike | None = None
    ) -> None:
        mean = read_parameter("mean", mean)
        require("mean", mean, np.isfinite(mean), "finite")
        if sd is not None and variance is None:
            mean, sd = align(mean=mean, sd=_read_spread("sd", sd, 1e-153, 1e153))
            variance = np.asarray(sd**2)
        elif variance is not None and sd is None:
            variance = _read_spread("variance", variance, 1e-306, 1e306)
            mean, variance = align(mean=mean, variance=variance)
        else:
            raise TypeError("Normal takes exactly one of sd and variance")
        self._store(mean=mean, variance=variance)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    def _pack(self) -> Floats:
        return pack_columns(self.mean, self.variance)

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Floats:
        values = rng.standard_normal(labels.shape + self.mean.shape[1:])
        values *= self.sd[labels]
        values += self.mean[labels]
        return values


def _read_spread(name: str, value: ArrayLike, least: float, most: float) -> Floats:
    """The bounds keep the variance and its inverse within float64."""
    spread = read_parameter(name, value)
    acceptable = (spread >= least) & (spread <= most)
    require(name, spread, acceptable, f"positive and finite (from {least:g} to {most:g})")
    return spread
