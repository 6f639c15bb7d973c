"""The mean of a function of several columns under one component, by a product rule."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._arguments import Floats
from .._input.blocks import BLOCK
from .averages import Function, NoAverage
from .laws import Law, law_of

if TYPE_CHECKING:
    from .._mixture import Mixture

Rule: TypeAlias = tuple[Floats, Floats]  # nodes and weights

_MOST_POINTS = 2**22
_HIGHEST_ORDER = 64
_AGREEMENT = 1e-9


def joint_mean(mixture: Mixture, j: int, function: Function, size: Any) -> float:
    """A sum over all likely values, or the Gauss rule that a rule of lower order confirms."""
    schema = mixture._schema
    if schema.discrete:
        rules = [_listing(law_of(mixture, j, c), size) for c in range(schema.columns)]
        return _apply(rules, function)[0]
    order = min(_HIGHEST_ORDER, int((_MOST_POINTS / 4) ** (1 / schema.columns) + 1e-9))
    if order < 3:
        raise NoAverage
    (fine, magnitude), (coarse, _) = (_gauss(mixture, j, function, n) for n in (order, order - 1))
    if abs(fine - coarse) > _AGREEMENT * magnitude:
        raise NoAverage
    return fine


def _gauss(mixture: Mixture, j: int, function: Function, order: int) -> tuple[float, float]:
    from numpy.polynomial import hermite_e, laguerre

    record: Any = mixture._record
    columns = mixture._schema.columns
    if record.family == "exponential":
        rule, origin, factor = laguerre.laggauss(order), 0, np.diag(record.mean[j])
    else:
        rule, origin = hermite_e.hermegauss(order), record.mean[j]
        factor = np.diag(record.sd[j]) if record.family == "normal" else record._cholesky[j]
    rules = [(rule[0], rule[1] / rule[1].sum())] * columns
    return _apply(rules, lambda standard: function(origin + standard @ factor.T))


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
