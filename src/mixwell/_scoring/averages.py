"""The probability of intervals under one law, and the mean of a function over them.

An interval is cut at the point nearest to the law's centre, and each side is taken outward
from there, with densities relative to the largest. A far tail, a narrow interval and an
infinite one are then all the same problem.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._arguments import Floats, Integers
from .._components.distributions import Distribution
from .laws import Law, flat
from .quadrature import REACH, integrate

Function: TypeAlias = Callable[[Floats], Floats]
Density: TypeAlias = Callable[[Any, Floats], Floats]  # the log, at (p,) rows and (p, nodes) values
Part: TypeAlias = tuple[Floats, Floats]  # log probability, and mean of the function

_ROWS_AT_ONCE = 64
_TERMS_AT_ONCE = 2**13
_EXACT_TERMS = 2**18  # of a discrete sum; a slower tail is smooth enough to integrate
_NEGLIGIBLE = 1e-300  # a relative density at which the function is no longer called
_TOLERANCE = 1e-13
_ACCEPTABLE = 1e-6
_ASKEW = 0.5**0.1  # keeps nodes off round numbers, where functions have their poles
_EPSILON = np.finfo(np.float64).eps


class NoAverage(ValueError):
    """The integral diverges, or the function is too rough for it to be found."""


def average(law: Law, function: Function, low: Floats, high: Floats, size: Any = None) -> Part:
    """log P(A) and E[function(X) | A] for n closed intervals A that meet the support."""
    log_mass, mean = np.empty((2, len(low)))
    step = _ROWS_AT_ONCE if law.table is None else max(1, _TERMS_AT_ONCE // len(law.table[0]))
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        for start in range(0, len(low), step):
            rows = slice(start, start + step)
            sizes = None if size is None else size[rows].astype(np.float64)
            least, most = law.bounds(sizes)
            a, b = np.maximum(low[rows], least), np.minimum(high[rows], most)
            if law.table is not None:
                part = _from_table(*law.table, function, a, b)
            elif law.source is not None:
                part = _checked(law, law.source, function, a, b)
            else:
                part = _from_density(law, function, a, b, sizes)
            log_mass[rows], mean[rows] = part
    return log_mass, mean


def _merge(first: Part, second: Part) -> Part:
    total = np.logaddexp(first[0], second[0])
    mean = np.zeros(len(total))
    for (ours, value), (theirs, _) in ((first, second), (second, first)):
        share = 1 / (1 + np.exp(theirs - ours))
        mean += np.where(share > 0, share * value, 0)
    return total, mean


def _weighted(function: Function, x: Floats, weights: Floats) -> Floats:
    """weights * function(x), without calling the function where the weight is nothing."""
    live = weights > _NEGLIGIBLE
    terms = np.zeros(x.shape)
    if live.any():
        terms[live] = weights[live] * function(x[live])
    return terms


def _from_table(values: Floats, p: Floats, function: Function, low: Floats, high: Floats) -> Part:
    weights = p * ((values >= low[:, None]) & (values <= high[:, None]))
    mass = weights.sum(1)
    x = np.broadcast_to(values, weights.shape)
    return np.log(mass), _weighted(function, x, weights / mass[:, None]).sum(1)


def _from_density(law: Law, function: Function, low: Floats, high: Floats, size: Any) -> Part:
    def density(rows: Any, x: Floats) -> Floats:
        return law.log_density(x, None if size is None else size[rows, None])

    units = np.ones(len(low)) if size is None else size
    centre, scale = law.centre * units, law.scale * np.sqrt(units)
    if law.discrete:
        origin = law.support[0] if np.isfinite(law.support[0]) else law.centre
        centre = np.clip(origin + np.round(centre - origin), low, high)
        below = _sum_outward(density, function, centre - 1, low, -1, scale)
        above = _sum_outward(density, function, centre, high, 1, scale)
    else:
        centre = np.clip(centre, low, high)
        below = _integrate_outward(density, function, centre, low, scale)
        above = _integrate_outward(density, function, centre, high, scale)
    log_mass, mean = _merge(below, above)
    # Where even the log density underflows, all of the mass is at the nearer end.
    beyond = log_mass == -np.inf
    if beyond.any():
        mean[beyond] = function(centre[beyond])
    return log_mass, mean


def _checked(law: Law, source: Distribution, function: Function, low: Floats, high: Floats) -> Part:
    """From the density, unless the CDF shows mass that it missed, at a pole or a distant mode."""
    p = source.call("cdf", high) - source.call("cdf", low - law.discrete)
    measurable = p > 1e-8
    if law.has_pole:  # a tail that starts at the support's end loses nothing to cancellation
        measurable |= (p > 0) & (low == law.support[0])
        measurable |= (source.call("ccdf", low) > 0) & (high == law.support[1]) & (high < np.inf)
    log_mass, mean = np.zeros((2, len(low)))
    missed = measurable & law.has_pole
    if (rows := ~missed).any():
        log_mass[rows], mean[rows] = _from_density(law, function, low[rows], high[rows], None)
        missed |= rows & measurable & (np.exp(log_mass) < p * (1 - _ACCEPTABLE))
    if missed.any():
        if law.discrete:
            raise NoAverage
        log_mass[missed], mean[missed] = _from_quantiles(
            source, function, low[missed], high[missed]
        )
    return log_mass, mean


def _from_quantiles(source: Distribution, function: Function, low: Floats, high: Floats) -> Part:
    """∫ function(Q(u)) du, from each end up to the median."""
    inside = np.nextafter(source.support, source.support[::-1])

    def half(probability: str, inverse: str, outer: Floats, inner: Floats) -> Part:
        def composed(u: Floats) -> Floats:
            return function(np.clip(source.call(inverse, u), *inside))

        start, end = (np.minimum(source.call(probability, x), 0.5) for x in (outer, inner))
        return _integrate_outward(lambda rows, u: flat(u, None), composed, start, end, end)

    return _merge(half("cdf", "icdf", low, high), half("ccdf", "iccdf", high, low))


def _integrate_outward(
    density: Density, function: Function, start: Floats, end: Floats, scale: Floats
) -> Part:
    """From `start` to `end`, on either side of it, through a double-exponential map.

    With length L, the distance from the start is t = s e / (1 + s e / L), where e = exp(sinh v).
    """
    log_mass, mean = np.full(len(start), -np.inf), np.zeros(len(start))
    some = np.flatnonzero(start != end)
    if not some.size:
        return log_mass, mean
    a, b = start[some, None], end[some, None]
    length, direction = np.abs(b - a), np.sign(b - a)
    unit = _ASKEW * np.minimum(scale[some, None], length)
    first, last = np.nextafter(a, b), np.nextafter(b, a)  # the function may have a pole at an end
    least, most = np.minimum(first, last), np.maximum(first, last)

    def place(rows: Any, v: Floats) -> tuple[Floats, Floats]:
        """x, and log(dx/dv) in units of s."""
        u = np.sinh(v)
        growth = np.exp(u)
        ratio = growth * (unit[rows] / length[rows])
        from_start = a[rows] + direction[rows] * unit[rows] * (growth / (1 + ratio))
        from_end = b[rows] - direction[rows] * (length[rows] / (1 + ratio))
        x = np.clip(np.where(ratio > 1, from_end, from_start), least[rows], most[rows])
        return x, u - 2 * np.log1p(ratio) + np.log(np.cosh(v))

    x, log_slope = place(slice(None), np.linspace(-REACH, REACH, 105))
    log_density = density(some, x)
    top = np.nan_to_num(log_density.max(1, keepdims=True), neginf=0)
    shift = np.nan_to_num((log_density - top + log_slope).max(1, keepdims=True), neginf=0)

    def integrands(rows: Integers, v: Floats) -> Floats:
        x, log_slope = place(rows, v)
        weights = np.exp(density(some[rows], x) - top[rows] + log_slope - shift[rows])
        terms = _weighted(function, x, weights)
        fringe = (weights < 1e20 * _NEGLIGIBLE) | (np.abs(v) > REACH - 0.1)
        return np.stack([weights, terms, np.where(fringe, terms, 0)])

    rounding = 4 * _EPSILON * (np.abs(top) + np.abs(a) / unit)[:, 0]
    tolerance = np.minimum(_TOLERANCE + rounding, 1e-3)
    (mass, total, _), (_, error, _), (_, magnitude, fringe) = integrate(integrands, tolerance)
    if np.any(np.maximum(error, fringe) > np.maximum(_ACCEPTABLE, 1e3 * tolerance) * magnitude):
        raise NoAverage
    log_mass[some] = top[:, 0] + (np.log(mass) + shift[:, 0] + np.log(unit[:, 0]))
    mean[some] = total / mass
    return log_mass, mean


def _sum_outward(
    density: Density, function: Function, start: Floats, end: Floats, step: int, scale: Floats
) -> Part:
    """Over start, start + step, ..., end, until the terms vanish."""
    count = (end - start) * step + 1
    top, mass, total = np.zeros((3, len(start)))
    rows, done = np.flatnonzero(count > 0), 0
    while rows.size and done < _EXACT_TERMS:
        offsets = done + np.arange(max(64, min(2 * done, _TERMS_AT_ONCE // len(rows))))
        x = start[rows, None] + step * np.minimum(offsets, count[rows, None] - 1)
        log_terms = np.where(offsets < count[rows, None], density(rows, x), -np.inf)
        if done == 0:
            top[rows] = np.nan_to_num(log_terms.max(1), neginf=0)
        weights = np.exp(log_terms - top[rows, None])
        mass[rows] += weights.sum(1)
        total[rows] += _weighted(function, x, weights).sum(1)
        done += len(offsets)
        rows = rows[(count[rows] > done) & (weights.max(1) > _NEGLIGIBLE)]
    log_mass, mean = top + np.log(mass), total / mass
    for row in rows.tolist():
        one = slice(row, row + 1)
        rest = _sum_smooth(density, function, row, start[row] + step * done, end[row], scale[one])
        log_mass[one], mean[one] = _merge((log_mass[one], mean[one]), rest)
    return log_mass, mean


def _sum_smooth(
    density: Density, function: Function, row: int, start: float, end: float, scale: Floats
) -> Part:
    """A sum of slowly changing terms, as the integral of the line through them."""
    least, most = sorted((start, end))

    def joined(f: Function, x: Floats) -> Floats:
        x = np.clip(x, least, most)
        left = np.clip(start + np.floor(x - start), least, most)
        ours, next_one = f(left), f(np.minimum(left + 1, most))
        return np.where(np.isfinite(next_one - ours), ours + (x - left) * (next_one - ours), ours)

    def log_density(rows: Any, x: Floats) -> Floats:
        return joined(lambda values: density(np.full(len(values), row), values), x)

    half = 0.5 if end >= start else -0.5
    ends = np.array([[start - half], [end + half]])
    return _integrate_outward(
        log_density, lambda x: joined(function, x), ends[0], ends[1], scale + _EXACT_TERMS
    )
