"""The gamma prior: of a rate, or of the scale that the components' variances share."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats
from .._schema import Schema
from .base import (
    POSITIVE,
    Field,
    LazySurvey,
    Prior,
    as_field,
    by_cell,
    default,
    pack_fields,
    read_field,
)
from .survey import SMALLEST_SCALE, Survey, check_scale


class GammaPrior(Prior):
    """Gamma(shape, rate), with mean shape / rate, for Poisson and exponential rates.

    Each field is a number, (k,), or for d columns (1, d) or (k, d). By default the shape is 1,
    and the mean is about the largest rate that the data could support. As the scale of a
    normal prior, it is shared by the components, and its fields can differ only by column.
    """

    _stored = ("shape", "rate")
    shape: Field
    rate: Field

    def __init__(self, shape: ArrayLike | None = None, rate: ArrayLike | None = None) -> None:
        self._store(
            shape=read_field("shape", shape, POSITIVE), rate=read_field("rate", rate, POSITIVE)
        )

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        shape, rate = default(self.shape, 1.0), self.rate
        if rate is None:
            survey().require_values(schema)
            rule = _time_of_one_count if schema.family == "poisson" else _short_wait
            table = by_cell("shape", shape, k, schema.columns) * rule(schema, survey())
            rate = as_field(table, schema.vector)
        return self._unchecked(shape=shape, rate=rate)

    def _pack(self, schema: Schema, k: int) -> Floats:
        return pack_fields(schema, k, shape=self.shape, rate=self.rate)

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        return pack_fields(schema, k, shape=1.0, rate=0.0)

    # As the hyperprior of β, the scale of the variances

    def _complete_scale(self, name: str, schema: Schema, width: Floats | None) -> Self:
        """Gamma(0.2, 10 / R²) for the range R, or with a stated shape the same mean."""
        shape, rate = default(self.shape, 0.2), self.rate
        if rate is None:
            assert width is not None
            table = 50 * _by_column(f"{name}.shape", shape, schema) / width**2
            rate = table if _is_full(schema) else as_field(table, schema.vector)
        return self._unchecked(shape=shape, rate=rate)

    def _pack_scale(self, name: str, schema: Schema) -> Floats:
        table = np.empty((schema.columns, 2))
        table[:, 0] = _by_column(f"{name}.shape", self.shape, schema)
        table[:, 1] = _by_column(f"{name}.rate", self.rate, schema)
        return table


def is_stated(scale: Field | GammaPrior) -> bool:
    """Whether a variance's scale, or else its hyperprior, leaves nothing to a default."""
    if isinstance(scale, GammaPrior):
        return scale.shape is not None and scale.rate is not None
    return scale is not None


def needs_range(scale: Field | GammaPrior) -> bool:
    return (scale.rate if isinstance(scale, GammaPrior) else scale) is None


def _is_full(schema: Schema) -> bool:
    return schema.family == "multivariate_normal"


def _by_column(name: str, value: Field, schema: Schema) -> float | Floats:
    assert value is not None
    if isinstance(value, float):
        return value
    d = schema.columns
    if value.shape in ((1, d), (1, 1)) or (_is_full(schema) and value.shape == (d,)):
        return value.ravel()
    raise ValueError(
        f"{name} is shared by the components, so it must be a number or have shape "
        f"{(d,) if _is_full(schema) else (1, d)}, one value for each column, got {value.shape}"
    )


def _time_of_one_count(schema: Schema, survey: Survey) -> Floats:
    """1 / the largest Poisson rate. A column of zeros is taken to have just missed a count."""
    largest = survey.greatest
    if not largest.all():
        size = survey.sample.size
        largest = np.where(largest > 0, largest, 1.0 if size is None else 1 / float(size.max()))
    check_scale(schema, largest)
    return 1 / largest


def _short_wait(schema: Schema, survey: Survey) -> Floats:
    """Of m positive values, the one of rank √m / 2.

    The prior acts as one more wait of this length. A fast component with more members than
    that rank has a longer wait of its own, so the prior does not slow it.
    """
    waits = np.where(survey.greatest > 0, survey.greatest, 1.0)
    check_scale(schema, waits)
    for column, longest in enumerate(waits.tolist()):
        points = survey.points(column)
        positive = points[points.searchsorted(0.0, "right") :]
        if len(positive):
            waits[column] = max(positive[int(len(positive) ** 0.5 / 2)], SMALLEST_SCALE * longest)
    return waits


VAGUE = GammaPrior()
