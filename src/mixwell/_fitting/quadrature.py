"""A few weighted points that integrate smooth functions as a long column of values does.

The values are cut into bins, and each bin is replaced by the two points that match its count,
mean, variance and skewness. That is exact for cubics. The log density of a normal or exponential
mixture is quadratic wherever one component dominates, so errors arise only in bins across which
one component gives way to another, and shrink as the fourth power of their width.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._input.blocks import BLOCK, blocks
from .._priors.survey import spread_positions

_GUIDE_ROWS = 2**16  # of unsorted values that place the bins
_ROUNDS = 16  # of halving: a bin can shrink 65,536-fold towards a narrow component
_PROBES = np.arange(1, 8) / 8  # cut a bin into the equal widths whose counts are compared


def quadrature(
    values: NDArray[Any], counts: NDArray[Any] | None, bins: int, ascending: bool = False
) -> tuple[Floats, Floats]:
    """At most 2 * `bins` points and their positive weights. NaN is left out.

    Unsorted values are read twice, a block at a time.
    """
    runs: Any
    if ascending or len(values) <= _GUIDE_ROWS:
        guide, weights = (values, counts) if ascending else _in_order(values, counts)
        runs = (
            (guide[block], None if weights is None else weights[block])
            for block in blocks(guide.shape)
        )
    else:
        guide, weights = _guide(values, counts)
        runs = _sorted_runs(values, counts)
    if not len(guide):
        return np.empty(0), np.empty(0)
    starts = _cut(guide, weights, bins)
    low, high = guide[starts], guide[np.append(starts[1:], len(guide)) - 1]
    edges, centres = low[1:] - (low[1:] - high[:-1]) / 2, low + (high - low) / 2
    edges = np.where(edges > high[:-1], edges, low[1:])  # neighbouring floats have no midpoint
    unit = (guide[-1] - guide[0]) or 1.0
    sums = np.zeros((4, len(centres)))
    for run, run_weights in runs:
        sums += _power_sums(run, run_weights, edges, centres, unit)
    filled = sums[0] > 0
    offsets, masses = _two_points(sums[:, filled])
    points = np.clip(centres[filled, None] + unit * offsets, guide[0], guide[-1])
    return points[masses > 0], masses[masses > 0]


def _in_order(values: NDArray[Any], counts: NDArray[Any] | None) -> tuple[Floats, Floats | None]:
    """A sorted float64 copy, without NaN and rows that count for nothing."""
    if counts is None:
        ordered = values.astype(np.float64)
        ordered.sort()
        return ordered[: ordered.searchsorted(np.nan)], None
    (rows,) = ((values == values) & (counts > 0)).nonzero()
    rows = rows[values[rows].argsort()]
    return values[rows].astype(np.float64), counts[rows].astype(np.float64)


def _sorted_runs(
    values: NDArray[Any], counts: NDArray[Any] | None
) -> Iterator[tuple[Floats, Floats | None]]:
    for block in blocks(values.shape):
        yield _in_order(values[block], None if counts is None else counts[block])


def _guide(values: NDArray[Any], counts: NDArray[Any] | None) -> tuple[Floats, Floats | None]:
    """An even sample, and the extremes of each block, in order."""
    rows = [spread_positions(len(values), _GUIDE_ROWS)]
    for start in range(0, len(values), BLOCK):
        part = values[start : start + BLOCK]
        seen = part == part
        if counts is not None:
            seen &= counts[start : start + BLOCK] > 0
        if seen.all():
            rows.append(start + np.array([part.argmin(), part.argmax()]))
        elif seen.any():
            kept = part[seen]
            rows.append(start + seen.nonzero()[0][[kept.argmin(), kept.argmax()]])
    chosen = np.concatenate(rows)
    return _in_order(values[chosen], None if counts is None else counts[chosen])


def _cut(values: Floats, weights: Floats | None, bins: int) -> Integers:
    """The first row of each bin of sorted `values`. Ties stay together.

    Half the bins hold equal counts. The others come from halving, again and again, the bins
    whose rows lie least evenly (they hold a gap, a tail or a narrow component) and those far
    wider than a neighbour (they may hold the last few rows of the neighbour's component).
    """
    n, initial = len(values), max(1, bins // 2)
    shares = np.arange(initial) / initial
    if weights is None:
        below, quantiles = None, (shares * n).astype(np.intp)
    else:
        below = np.append(0.0, weights.cumsum())
        quantiles = below.searchsorted(shares * below[-1], "right") - 1
    starts = np.unique(values.searchsorted(values[quantiles]))
    scores, middles = _unevenness(values, below, starts, np.append(starts[1:], n))
    for rounds_left in range(_ROUNDS, 0, -1):
        stops = np.append(starts[1:], n)
        urgency = np.where(scores > 0, scores + _excess_width(values[starts], values[stops - 1]), 0)
        worst = urgency.argsort(kind="stable")[::-1][: -((len(starts) - bins) // rounds_left)]
        worst = worst[urgency[worst] > 0]
        if not len(worst):
            break
        cuts, half = middles[worst], len(worst)
        new_scores, new_middles = _unevenness(
            values, below, np.append(starts[worst], cuts), np.append(cuts, stops[worst])
        )
        scores[worst], middles[worst] = new_scores[:half], new_middles[:half]
        starts = np.append(starts, cuts)
        order = starts.argsort()
        starts = starts[order]
        scores = np.append(scores, new_scores[half:])[order]
        middles = np.append(middles, new_middles[half:])[order]
    return starts


def _excess_width(low: Floats, high: Floats) -> Floats:
    """A score on the scale of `_unevenness`, for bins over three times a neighbour's width."""
    beside = np.full(len(low), np.inf)
    beside[1:] = low[1:] - low[:-1]
    np.minimum(beside[:-1], high[1:] - high[:-1], out=beside[:-1])
    with np.errstate(over="ignore"):
        return 30 * np.log(np.maximum((high - low) / (3 * beside), 1))


def _unevenness(
    values: Floats, below: Floats | None, starts: Integers, stops: Integers
) -> tuple[Floats, Integers]:
    """Each bin's log likelihood ratio against an even spread, and the row at half its width."""
    low, high = values[starts, None], values[stops - 1, None]
    cuts = np.empty((len(starts), len(_PROBES) + 2), np.intp)
    cuts[:, 0], cuts[:, -1] = starts, stops
    cuts[:, 1:-1] = values.searchsorted(low + (high - low) * _PROBES)
    totals = cuts if below is None else below[cuts]
    parts, whole = totals[:, 1:] - totals[:, :-1], totals[:, -1:] - totals[:, :1]
    ratios = parts * parts.shape[1] / np.maximum(whole, 1e-300)
    scores = 1 + (parts * np.log(np.maximum(ratios, 1e-300))).sum(1)
    middles = cuts[:, cuts.shape[1] // 2]
    return np.where((middles > starts) & (stops - starts > 2), scores, 0.0), middles


def _power_sums(
    values: Floats, weights: Floats | None, edges: Floats, centres: Floats, unit: float
) -> Floats:
    """Σ w ((x - centre) / unit)^p of sorted values, for p = 0 to 3 and each bin."""
    cuts = np.concatenate(([0], values.searchsorted(edges), [len(values)]))
    lengths = cuts[1:] - cuts[:-1]
    sums, filled = np.zeros((4, len(centres))), lengths > 0
    starts = cuts[:-1][filled]
    offsets = values - centres.repeat(lengths)
    offsets *= 1 / unit
    sums[0, filled] = lengths[filled] if weights is None else np.add.reduceat(weights, starts)
    terms = offsets.copy() if weights is None else weights * offsets
    for power in (1, 2, 3):
        sums[power, filled] = np.add.reduceat(terms, starts)
        terms *= offsets
    return sums


def _two_points(sums: Floats) -> tuple[Floats, Floats]:
    """(bins, 2) offsets and masses. In standard units the points solve z² - γz - 1 = 0."""
    count = sums[0]
    mean, second, third = sums[1:] / count
    variance = second - mean**2
    spread = variance > np.maximum(1e-13 * second, 1e-200)  # or else it is rounding
    sd = np.sqrt(np.where(spread, variance, 1.0))
    skewness = np.where(spread, (third - 3 * mean * second + 2 * mean**3) / sd**3, 0.0)
    above = np.exp(np.arcsinh(skewness / 2))  # γ/2 + √(1 + γ²/4); the other root is -1 / above
    offsets = mean[:, None] + (sd * spread)[:, None] * np.stack([-1 / above, above], axis=1)
    shares = np.stack([above**2, np.ones(len(count))], axis=1) / (1 + above**2)[:, None]
    shares[~spread] = 1.0, 0.0
    return offsets, count[:, None] * shares
