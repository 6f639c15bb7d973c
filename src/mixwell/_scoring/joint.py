"""Scoring from a batch of log densities, where no fused kernel applies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats
from .._core.outputs import EXPECTATION, LOG_DENSITY, LOG_POSTERIOR, POSTERIOR
from .._core.scoring import score_array
from .._errors import OutsideDomain
from .._input.blocks import BLOCK, blocks
from .._logsumexp import logsumexp
from .._observations import Observations
from .events import Pieces
from .front import Scorer, cut

_FAR = -1e4  # below this, log probabilities begin to swallow their differences


def in_batches(
    work: Callable[..., int], rows: Observations, width: int, *arrays: NDArray[Any] | None
) -> int:
    """Call `work(rows, rows done, *arrays)` on batches whose `width` numbers a row stay in cache.

    Rows that `work` returns or raises are renumbered from the start of `rows`.
    """
    first, done = -1, 0
    for block in blocks(rows.shape, max(1, BLOCK // 4 // width)):
        batch = rows[block]
        try:
            row = work(batch, done, *cut(block, *arrays))
        except OutsideDomain as error:
            raise OutsideDomain(done + error.args[0], error.args[1]) from None
        if first < 0 <= row:
            first = done + row
        done += batch.values[..., 0].size
    return first


def evaluate(scorer: Scorer, rows: Observations, output: int) -> Floats:
    """A new float64 array of one of the outputs that have shape S + (k,)."""
    out = np.empty((*rows.shape, scorer.k))
    scorer._score(rows, output, out, None, None, 0, 1)
    return out


def score_union(
    scorer: Scorer, log_weights: Floats, pieces: Pieces, output: int, *targets: Any
) -> int:
    """The `_score_union` of a mixture with these weights."""
    out, logpdf, constants, key, _ = targets
    log_density, level = _union_log_density(scorer, pieces), np.zeros(pieces.shape)
    possible = log_weights > -np.inf
    top = log_density.max(-1, where=possible, initial=-np.inf)
    far = (top < _FAR) & (top > -np.inf)
    if output != LOG_DENSITY and far.any():
        log_joint, level[far] = _far_log_joint(scorer, pieces.rows[far], pieces.counted[far])
        log_density[far] = log_joint - np.where(possible, log_weights, 0)
    row = score_log_density(log_density, log_weights, output, out, logpdf, constants, key)
    if logpdf is not None:
        with np.errstate(over="ignore"):  # into float32
            logpdf += level
    return row


def _far_log_joint(scorer: Scorer, rows: Observations, counted: Any) -> tuple[Floats, Floats]:
    """log π_j P_j(A) less a level, and that level. The pieces' posteriors keep their digits."""
    each, logpdf = np.empty((*rows.shape, scorer.k)), np.empty(rows.shape)
    scorer._score(rows, LOG_POSTERIOR, each, logpdf, None, 0, 1)
    logpdf[~counted] = -np.inf
    level = logpdf.max(-1, keepdims=True)
    each += (logpdf - level)[..., None]
    each[logpdf == -np.inf] = -np.inf
    return logsumexp(each, axis=-2), level[..., 0]


def _union_log_density(scorer: Scorer, pieces: Pieces) -> Floats:
    """log P_j(A) = log Σ_pieces P_j(piece), of shape S + (k,)."""
    total = np.full((*pieces.shape, scorer.k), -np.inf)
    step = max(1, BLOCK // scorer.k)
    for start in range(0, pieces.counted.shape[-1], step):
        some = (*[slice(None)] * len(pieces.shape), slice(start, start + step))
        each = evaluate(scorer, pieces.rows[some], LOG_DENSITY)
        each[~pieces.counted[some]] = -np.inf
        with np.errstate(invalid="ignore"):
            np.logaddexp(total, logsumexp(each, axis=-2), out=total)
    return total


def weighted_sum(weights: Floats, values: NDArray[Any]) -> Floats:
    """Σ weights * values over the last axis, where a weight of 0 hides even NaN or inf."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(weights == 0, 0.0, weights * values).sum(-1)


def first_true(flags: Any) -> int:
    return int(np.argmax(flags)) if np.any(flags) else -1


def score_log_density(
    log_density: Floats,
    log_weights: Floats,
    output: int,
    out: Any,
    logpdf: NDArray[Any] | None,
    constants: Any,
    key: int,
) -> int:
    """As `_core.scoring.score`, from the (..., k) log densities of the rows."""
    axis = log_density.ndim - 1
    if output == LOG_DENSITY:
        with np.errstate(over="ignore"):  # into float32
            out[...] = log_density
        return -1
    if output != EXPECTATION:
        return score_array(log_density, axis, log_weights, None, output, out, logpdf, key, 1)
    weights = np.empty(log_density.shape)
    first = score_array(log_density, axis, log_weights, None, POSTERIOR, weights, logpdf, key, 1)
    with np.errstate(over="ignore"):
        out[...] = weighted_sum(weights, constants)
    return first
