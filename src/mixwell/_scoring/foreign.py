"""Scoring under SciPy distributions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._components.distributions import Distribution
from .._errors import OutsideDomain
from .._observations import Observations
from .averages import average
from .joint import first_true, in_batches, score_log_density
from .laws import distribution_law


def score_distributions(
    record: Any,
    log_weights: Floats,
    rows: Observations,
    output: int,
    out: NDArray[Any] | None,
    logpdf: NDArray[Any] | None,
    constants: NDArray[Any] | None,
    key: int,
    workers: int,
) -> int:
    """As `_core.scoring.score`, on one thread."""
    members: tuple[Distribution, ...] = record.each
    for j, member in enumerate(members if rows.upper is not None else ()):
        if member.discrete and not member.whole:
            raise ValueError(
                f"events need components with whole values, but components[{j}] is {member}"
            )

    def work(batch: Observations, done: int, out: Any, logpdf: Any, constants: Any) -> int:
        log_density = _log_density(members, batch).reshape(*batch.shape, len(members))
        return score_log_density(
            log_density, log_weights, output, out, logpdf, constants, key ^ done
        )

    # SciPy's cost for each call is high, so batches stay long even when k is large.
    return in_batches(work, rows, max(1, len(members) // 2), out, logpdf, constants)


def _log_density(members: tuple[Distribution, ...], rows: Observations) -> Floats:
    low = rows.values.astype(np.float64).ravel()
    high = low if rows.upper is None else rows.upper.astype(np.float64).ravel()
    missing = np.isnan(low)
    if rows.upper is None and (row := first_true(~np.isfinite(low) & ~(missing & rows.omit))) >= 0:
        raise OutsideDomain(row, 0)
    exact, wide = low == high, low < high
    if exact.all():
        return np.array([member.log_density(low) for member in members], np.float64).T
    result = np.full((len(low), len(members)), -np.inf)
    result[missing] = 0
    for j, member in enumerate(members):
        if exact.any():
            result[exact, j] = member.log_density(low[exact])
        if wide.any():
            result[wide, j] = _log_probability(member, low[wide], high[wide])
    return result


def _log_probability(member: Distribution, low: Floats, high: Floats) -> Floats:
    """A difference within the nearer tail; where that loses digits, the density's integral."""
    before = low - member.discrete
    below, up_to = member.call("cdf", before), member.call("cdf", high)
    onward, above = member.call("ccdf", before), member.call("ccdf", high)
    tail = np.minimum(up_to, onward)
    p = tail - np.where(up_to < onward, below, above)
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.where(p > 0.5, np.log1p(-below - above), np.log(p))
    from_complement = (tail < 1e-4) & (1 - (1 - tail) == tail)  # SciPy's default sf is 1 - cdf
    doubtful = ~(p > np.maximum(1e-3 * tail, 1e-290)) | from_complement
    outside = (high <= member.support[0] - member.discrete) | (before >= member.support[1])
    result[outside] = -np.inf
    if (doubtful := doubtful & ~outside).any():
        law = replace(distribution_law(member), source=None)
        result[doubtful] = average(law, np.zeros_like, low[doubtful], high[doubtful])[0]
    return result
