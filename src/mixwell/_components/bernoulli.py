"""Bernoulli components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers
from .base import Components
from .binomial import pack_probability, read_probability


class Bernoulli(Components):
    """Bernoulli components: 1 with probability `p`, and otherwise 0.

    `p` is a number, (k,), or for d independent columns (1, d) or (k, d), and may be 0 or 1.
    """

    family = "bernoulli"
    _kernel = "binomial"
    _fields = ("p",)
    _discrete = True
    _support = (0, 1)
    p: Floats

    def __init__(self, p: ArrayLike) -> None:
        self._store(p=read_probability(p))

    @property
    def mean(self) -> Floats:
        return self.p

    @property
    def variance(self) -> Floats:
        return self.p * (1 - self.p)

    def _pack(self) -> Floats:
        return pack_probability(self.p)

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Integers:
        p = self.p[labels]
        return (rng.random(p.shape) < p).astype(np.int64)
