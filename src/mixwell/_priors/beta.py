"""The beta prior of a probability."""

from __future__ import annotations

from typing import Self

from numpy.typing import ArrayLike

from .._arguments import Floats
from .._schema import Schema
from .base import POSITIVE, Field, LazySurvey, Prior, default, pack_fields, read_field


class BetaPrior(Prior):
    """Beta(a, b), with mean a / (a + b), for Bernoulli and binomial probabilities.

    Each field is a number, (k,), or for d columns (1, d) or (k, d), and is 1 by default.
    """

    _stored = ("a", "b")
    a: Field
    b: Field

    def __init__(self, a: ArrayLike | None = None, b: ArrayLike | None = None) -> None:
        self._store(a=read_field("a", a, POSITIVE), b=read_field("b", b, POSITIVE))

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        return self._unchecked(a=default(self.a, 1.0), b=default(self.b, 1.0))

    def _pack(self, schema: Schema, k: int) -> Floats:
        return pack_fields(schema, k, a=self.a, b=self.b)

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        return pack_fields(schema, k, a=1.0, b=1.0)
