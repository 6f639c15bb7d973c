"""The prior of normal components."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats
from .._schema import Schema
from .base import (
    FINITE,
    NON_NEGATIVE,
    POSITIVE,
    SPREAD,
    Field,
    LazySurvey,
    Prior,
    as_field,
    default,
    pack_fields,
    read_field,
)
from .gamma import VAGUE, GammaPrior, is_stated, needs_range
from .scales import midrange_and_range, variance_floors


class NormalPrior(Prior):
    """μ ~ N(mean_loc, mean_sd²), independent of σ² ~ InvGamma(variance_shape, variance_scale).

    Each field is a number, (k,), or for d columns (1, d) or (k, d). `variance_scale` may be a
    `GammaPrior`: the components then share one unknown scale in each column. The prior is
    truncated to σ² >= `variance_floor`.

    For data of range R the defaults are N(midrange, R²), the shape 1, and the scale
    GammaPrior(0.2, 10 / R²). The floor is 0 if the variance's shape and scale are stated, and
    otherwise h² / 12 for data recorded in steps of h, or up to h² / 2 if they are heavily tied.
    """

    _stored = ("mean_loc", "mean_sd", "variance_shape", "variance_scale", "variance_floor")
    mean_loc: Field
    mean_sd: Field
    variance_shape: Field
    variance_scale: Field | GammaPrior
    variance_floor: Field

    def __init__(
        self,
        mean_loc: ArrayLike | None = None,
        mean_sd: ArrayLike | None = None,
        variance_shape: ArrayLike | None = None,
        variance_scale: ArrayLike | GammaPrior | None = None,
        *,
        variance_floor: ArrayLike | None = None,
    ) -> None:
        if not isinstance(variance_scale, GammaPrior):
            variance_scale = read_field("variance_scale", variance_scale, POSITIVE)
        self._store(
            mean_loc=read_field("mean_loc", mean_loc, FINITE),
            mean_sd=read_field("mean_sd", mean_sd, SPREAD),
            variance_shape=read_field("variance_shape", variance_shape, POSITIVE),
            variance_scale=variance_scale,
            variance_floor=read_field("variance_floor", variance_floor, NON_NEGATIVE),
        )

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        loc, sd, floor, width = self.mean_loc, self.mean_sd, self.variance_floor, None
        scale = default(self.variance_scale, VAGUE)
        if floor is None and self.variance_shape is not None and is_stated(scale):
            floor = 0.0
        if loc is None or sd is None or floor is None or needs_range(scale):
            midrange, width = midrange_and_range(schema, survey())
            loc = default(loc, as_field(midrange, schema.vector))
            sd = default(sd, as_field(width, schema.vector))
            if floor is None:
                floor = as_field(variance_floors(survey(), width), schema.vector)
        if isinstance(scale, GammaPrior):
            scale = scale._complete_scale("variance_scale", schema, width)
        return self._unchecked(
            mean_loc=loc,
            mean_sd=sd,
            variance_shape=default(self.variance_shape, 1.0),
            variance_scale=scale,
            variance_floor=floor,
        )

    def _pack(self, schema: Schema, k: int) -> Floats:
        """[mean_loc, mean_sd, shape, scale, floor]. An unknown scale stands at its prior mean."""
        fields: dict[str, Any] = {name: getattr(self, name) for name in self._stored}
        if (hyperprior := self._hyperprior(schema)) is not None:
            fields["variance_scale"] = hyperprior[None, :, 0] / hyperprior[None, :, 1]
        return pack_fields(schema, k, **fields)

    def _hyperprior(self, schema: Schema) -> Floats | None:
        if not isinstance(self.variance_scale, GammaPrior):
            return None
        return self.variance_scale._pack_scale("variance_scale", schema)

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        midrange, width = midrange_and_range(schema, survey())
        floor = variance_floors(survey(), width)
        return pack_fields(
            schema, k, loc=midrange[None], sd=np.inf, shape=-1.0, scale=0.0, floor=floor[None]
        )

    @classmethod
    def _variance_part(cls, cells: Floats, columns: int) -> Floats:
        return cells[..., 2:]

    @classmethod
    def _floors(cls, cells: Floats, columns: int) -> Floats:
        return cells[..., 4:]
