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
from .joint import weighted_sum
from .laws import Law, law_of

if TYPE_CHECKING:
    from .._mixture import Mixture

Rule: TypeAlias = tuple[Floats, Floats]  # nodes and weights

_MOST_POINTS = 2**22
_HIGHEST_ORDER = 64
_AGREEMENT = 1e-9
_FEW_VALUES = 64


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
        return _over_line(law_of(rest, 0), completed, sizes, bool(gaps.all()))
    if rest._schema.discrete:
        return _over_lattice([law_of(rest, 0, c) for c in range(columns)], completed, sizes)
    return _over_space(rest, completed)


def _over_line(law: Law, function: Function, size: Any, closely: bool) -> float:
    """Taken `closely`, in many pieces, a narrow feature is not lost between the nodes."""
    cuts = law.centre + law.scale * np.linspace(-4, 4, 65 if closely and not law.discrete else 0)
    inside = np.unique(cuts[(cuts > law.support[0]) & (cuts < law.support[1])])
    edges = np.r_[-np.inf, inside if len(np.unique(cuts)) == len(cuts) else [], np.inf]
    log_mass, means = average(law, function, edges[:-1], edges[1:], size)
    shares = np.exp(log_mass - log_mass.max()) if len(means) > 1 else np.ones(1)
    return float(weighted_sum(shares, means) / shares.sum())


def _over_lattice(laws: list[Law], function: Function, size: Any) -> float:
    rules = [_listing(law, size) for law in laws]
    total, magnitude = _apply(rules, function)
    # A function that grows quickly can still matter where the listings were cut off.
    for c, (law, (values, p)) in enumerate(zip(laws, rules, strict=True)):
        ends = np.isin(values, values[[0, -1]]) & ~np.isin(values, np.hstack(law.bounds(size)))
        if law.table is None and ends.any():
            face = [*rules[:c], (values[ends], p[ends]), *rules[c + 1 :]]
            if _apply(face, function)[1] > _AGREEMENT * magnitude:
                raise NoAverage
    return total


def _over_space(alone: Mixture, function: Function) -> float:
    """By two Gauss rules, which must agree."""
    record: Any = alone._record
    columns, exponential = alone._schema.columns, record.family == "exponential"
    order = min(_HIGHEST_ORDER, int((_MOST_POINTS / 4) ** (1 / columns) + 1e-9))
    if order < 3:
        raise NoAverage
    if exponential:
        origin, factor = 0, np.diag(record.mean[0])
    else:
        origin = record.mean[0]
        factor = np.diag(record.sd[0]) if record.family == "normal" else record._cholesky[0]

    def of_standard(standard: Floats) -> Floats:
        return function(origin + standard @ factor.T)

    (fine, magnitude), (coarse, _) = (
        _apply([_gauss_rule(exponential, n)] * columns, of_standard) for n in (order, order - 1)
    )
    # Both rules can miss a step. A function with steps shows itself by taking few values.
    heights = np.unique(of_standard(_scattered(exponential, columns)))
    steps = heights[-1] - heights[0] if 1 < len(heights) <= _FEW_VALUES else 0
    if max(abs(fine - coarse), steps) > _AGREEMENT * magnitude:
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


@cache
def _scattered(exponential: bool, columns: int) -> Floats:
    """Fixed points, spread twice as widely as standard exponential or normal variables."""
    rng = np.random.default_rng(0)
    return 2 * (rng.standard_exponential if exponential else rng.standard_normal)((4096, columns))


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
