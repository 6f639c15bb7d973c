"""The prior of multivariate normal components."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, require
from .._components.base import check_size
from .._components.multivariate_normal import _factorise, _symmetrise
from .._input import real_array
from .._limits import MAX_COVARIANCE_COLUMNS
from .._schema import Schema
from .base import FINITE, NON_NEGATIVE, POSITIVE, Field, LazySurvey, Prior, default, read_field
from .gamma import VAGUE, GammaPrior, is_stated, needs_range
from .scales import collinear_floors, midrange_and_range, variance_floors
from .survey import Survey


class MultivariateNormalPrior(Prior):
    """μ ~ N(mean_loc, mean_covariance), independent of Σ ~ InvWishart(df, scale).

    `mean_loc` and `variance_floor` are (d,) or one number, the matrices are (d, d), and `df` is
    a number above d - 1. Each may have a leading axis of k. `scale` may be a `GammaPrior`: it is
    then 2 diag(β), with one unknown β for each column. The prior is truncated so that each
    column's variance, given the columns before it, is at least its `variance_floor`.

    The defaults are those of `NormalPrior` for each column, with `df` = d + 1.
    """

    _stored = ("mean_loc", "mean_covariance", "df", "scale", "variance_floor")
    mean_loc: Field
    mean_covariance: Floats | None
    df: Field
    scale: Floats | GammaPrior | None
    variance_floor: Field

    def __init__(
        self,
        mean_loc: ArrayLike | None = None,
        mean_covariance: ArrayLike | None = None,
        df: ArrayLike | None = None,
        scale: ArrayLike | GammaPrior | None = None,
        *,
        variance_floor: ArrayLike | None = None,
    ) -> None:
        self._store(
            mean_loc=read_field("mean_loc", mean_loc, FINITE),
            mean_covariance=_read_matrix("mean_covariance", mean_covariance),
            df=read_field("df", df, POSITIVE),
            scale=scale if isinstance(scale, GammaPrior) else _read_matrix("scale", scale),
            variance_floor=read_field("variance_floor", variance_floor, NON_NEGATIVE),
        )

    def _complete(self, schema: Schema, k: int, survey: LazySurvey) -> Self:
        loc, covariance, floor = self.mean_loc, self.mean_covariance, self.variance_floor
        scale, width = default(self.scale, VAGUE), None
        if floor is None and self.df is not None and is_stated(scale):
            floor = 0.0
        if loc is None or covariance is None or floor is None or needs_range(scale):
            midrange, width = midrange_and_range(schema, survey())
            loc, covariance = default(loc, midrange), default(covariance, np.diag(width**2))
            if floor is None:
                floor = _default_floors(survey(), width)
        if isinstance(scale, GammaPrior):
            scale = scale._complete_scale("scale", schema, width)
        df = default(self.df, schema.columns + 1.0)
        return self._unchecked(
            mean_loc=loc, mean_covariance=covariance, df=df, scale=scale, variance_floor=floor
        )

    def _pack(self, schema: Schema, k: int) -> Floats:
        """[mean_loc, mean precision, df, scale, floor]. An unknown β stands at its prior mean."""
        d, scale = schema.columns, self.scale
        if (hyperprior := self._hyperprior(schema)) is not None:
            scale = np.diag(2 * hyperprior[:, 0] / hyperprior[:, 1])
        df = by_component("df", self.df, k, ())
        require("df", df, df > d - 1, f"above {d - 1}, for {d} columns")
        return _pack_cells(
            k,
            d,
            by_component("mean_loc", self.mean_loc, k, (d,)),
            _invert(by_component("mean_covariance", self.mean_covariance, k, (d, d))),
            df,
            by_component("scale", scale, k, (d, d)),
            by_component("variance_floor", self.variance_floor, k, (d,)),
        )

    def _hyperprior(self, schema: Schema) -> Floats | None:
        if not isinstance(self.scale, GammaPrior):
            return None
        return self.scale._pack_scale("scale", schema)

    @classmethod
    def _flat(cls, schema: Schema, k: int, survey: LazySurvey) -> Floats:
        d = schema.columns
        midrange, width = midrange_and_range(schema, survey())
        zero = np.zeros((d, d))
        return _pack_cells(k, d, midrange, zero, -(d + 1.0), zero, _default_floors(survey(), width))

    @classmethod
    def _variance_part(cls, cells: Floats, columns: int) -> Floats:
        return cells[..., columns * (columns + 1) :]

    @classmethod
    def _floors(cls, cells: Floats, columns: int) -> Floats:
        return cells[..., -columns:]


def by_component(name: str, value: Any, k: int, shape: tuple[int, ...]) -> Any:
    """Check that `value` has the `shape` of one component's, with or without a leading k."""
    given = () if type(value) is float else value.shape
    if given in (shape, (1, *shape), (k, *shape)) or (not given and len(shape) < 2):
        return value
    one = f"have shape {shape} or" if shape else "be a number or have shape"
    raise ValueError(f"{name} must {one} {(k, *shape)}, got {given}")


def _default_floors(survey: Survey, width: Floats) -> Floats:
    return np.maximum(variance_floors(survey, width), collinear_floors(survey))


def _pack_cells(
    k: int, d: int, loc: Any, precision: Floats, df: Any, scale: Floats, floor: Any
) -> Floats:
    middle = d + d * d
    cells = np.empty((k, 2 * middle + 1))
    cells[:, :d] = loc
    cells[:, d:middle] = precision.reshape(-1, d * d)
    cells[:, middle] = df
    cells[:, middle + 1 : -d] = scale.reshape(-1, d * d)
    cells[:, -d:] = floor
    return cells.reshape(k, 1, -1)


def _invert(covariance: Floats) -> Floats:
    """A symmetric inverse, through the correlations so that the columns' units do not matter."""
    sd = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
    units = sd[..., None] * sd[..., None, :]
    inverse = np.linalg.inv(covariance / units)
    return (inverse + inverse.mT) / 2 / units


def _read_matrix(name: str, value: Any) -> Floats | None:
    if value is None:
        return None
    matrix = real_array(name, value)
    shape = matrix.shape
    if (
        matrix.ndim not in (2, 3)
        or 0 in shape
        or not shape[-1] == shape[-2] <= MAX_COVARIANCE_COLUMNS
    ):
        raise ValueError(
            f"{name} must have shape (d, d) or (k, d, d), with d from 1 to "
            f"{MAX_COVARIANCE_COLUMNS:,}, got {shape}"
        )
    check_size(matrix.size // shape[-1] ** 2, shape[-1], shape[-1])
    try:
        matrix = _symmetrise(matrix)
        _factorise(matrix)
    except ValueError as error:
        raise ValueError(str(error).replace("covariance", name)) from None
    diagonal = matrix.diagonal(axis1=-2, axis2=-1)
    require(f"the diagonal of {name}", diagonal, diagonal >= POSITIVE[0], "at least 1e-300")
    return matrix
