"""The mean of a function over the missing cells of a row, under one component."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._input.blocks import BLOCK
from .averages import Function, NoAverage, average
from .laws import Law, law_of

if TYPE_CHECKING:
    from .._mixture import Mixture

Rule: TypeAlias = tuple[Floats, Floats]  # nodes and weights

_MOST_POINTS = 2**22
_HIGHEST_ORDER = 64
_AGREEMENT = 1e-9


def mean_over_gaps(
    mixture: Mixture, j: int, function: Function, row: Floats, size: float | None
) -> float:
    """E[function(X) | Z = j and the cells of `row` that are not NaN]."""
    gaps = np.isnan(row)
    rest = _conditional(mixture, j, row, gaps)

    def completed(cells: Floats) -> Floats:
        rows = np.tile(row, (len(cells), 1))
        rows[:, gaps] = cells.reshape(len(cells), -1)
        return function(rows)

    columns = rest._schema.columns
    sizes = None if size is None else np.array([size])
    if columns == 1:
        end = np.array([np.inf])
        return average(law_of(rest, 0), completed, -end, end, sizes)[1].item()
    if rest._schema.discrete:
        return _apply([_listing(law_of(rest, 0, c), sizes) for c in range(columns)], completed)[0]
    order = min(_HIGHEST_ORDER, int((_MOST_POINTS / 4) ** (1 / columns) + 1e-9))
    if order < 3:
        raise NoAverage
    (fine, magnitude), (coarse, _) = (_gauss(rest, completed, n) for n in (order, order - 1))
    if abs(fine - coarse) > _AGREEMENT * magnitude:
        raise NoAverage
    return fine


def _conditional(mixture: Mixture, j: int, row: Floats, gaps: NDArray[np.bool_]) -> Mixture:
    """Component j's distribution of the missing cells, given the others."""
    if gaps.all():
        return mixture.component(j)
    schema = mixture._schema
    levels = schema.levels and tuple(schema.levels[c] for c in np.flatnonzero(gaps))
    if schema.family == "multivariate_normal":
        record: Any = mixture._record
        # With the seen columns first, the factor's last block is that of the conditional.
        order, seen = np.argsort(gaps, kind="stable"), np.count_nonzero(~gaps)
        lower = np.transpose(np.linalg.qr(record._cholesky[j][order].T, mode="r"))
        lower = lower * np.copysign(1, np.diag(lower))
        standard = np.linalg.solve(lower[:seen, :seen], (row - record.mean[j])[~gaps])
        mean = record.mean[j, gaps] + lower[seen:, :seen] @ standard
        parameters = np.r_[mean, lower[seen:, seen:].ravel()][None, None]
    else:
        parameters = mixture._parameters[j : j + 1, gaps]
    schema = replace(schema, columns=int(gaps.sum()), names=None, levels=levels)
    return mixture._from_packed(schema, np.zeros(1), parameters)


def _gauss(alone: Mixture, function: Function, order: int) -> tuple[float, float]:
    record: Any = alone._record
    exponential = record.family == "exponential"
    if exponential:
        origin, factor = 0, np.diag(record.mean[0])
    else:
        origin = record.mean[0]
        factor = np.diag(record.sd[0]) if record.family == "normal" else record._cholesky[0]
    rules = [_gauss_rule(exponential, order)] * len(factor)
    return _apply(rules, lambda standard: function(origin + standard @ factor.T))


@cache
def _gauss_rule(exponential: bool, order: int) -> Rule:
    """The rule for a standard exponential or a standard normal variable."""
    from numpy.polynomial import hermite_e, laguerre

    nodes, weights = (laguerre.laggauss if exponential else hermite_e.hermegauss)(order)
    return nodes, weights / weights.sum()


def _listing(law: Law, size: Any) -> Rule:
    """The values of a discrete law that matter, with their probabilities."""
    if law.table is not None:
        values, p = law.table
    else:
        units = 1 if size is None else size.item()
        least, most = law.bounds(units)
        centre, reach = law.centre * units, 14 * law.scale * units**0.5 + 60
        if reach > _MOST_POINTS:
            raise NoAverage
        values = np.arange(max(least, np.floor(centre - reach)), min(most, centre + reach) + 0.5)
        p = np.exp(law.log_density(values, size))
    return values[p > 1e-40], p[p > 1e-40]


def _apply(rules: list[Rule], function: Function) -> tuple[float, float]:
    """The weighted sums of the function and of its absolute value over the grid."""
    points = prod(len(nodes) for nodes, _ in rules)
    if points > _MOST_POINTS:
        raise NoAverage
    total = magnitude = 0.0
    step = max(1, BLOCK // 2 // len(rules))
    for start in range(0, points, step):
        index = np.arange(start, min(start + step, points))
        x, weights = np.empty((len(index), len(rules))), np.ones(len(index))
        for c, rule in enumerate(rules):
            index, node = np.divmod(index, len(rule[0]))
            x[:, c] = rule[0][node]
            weights *= rule[1][node]
        terms = weights * function(x)
        total, magnitude = total + terms.sum(), magnitude + np.abs(terms).sum()
    return total, magnitude
