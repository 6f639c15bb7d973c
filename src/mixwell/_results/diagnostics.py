"""R-hat, effective sample sizes and Monte Carlo errors of draws shaped (chain, draw, parameter).

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and the tests
hold them equal to ArviZ's. ArviZ ranks each parameter three times and transforms every lag, which
would dominate a small fit. Here one sort serves R-hat and the bulk ESS, the normal scores are
cached, and autocorrelations are computed only as far as they count.

Two answers differ from ArviZ's on purpose. A parameter that never moves has an infinite R-hat
and one effective draw, so that it cannot pass as converged. One chain has an R-hat, which
compares its halves. Fewer than four draws a chain, or a NaN among them, give NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .._arguments import Floats
from .._core.diagnose import effective_sizes, rank_diagnostics

MIN_DRAWS = 4  # two for each half of a chain
_BATCH_NUMBERS = 2**15  # keeps a batch and its temporaries in cache


def rhat_and_bulk_size(draws: Floats) -> Floats:
    """The rank-normalised split R-hat and the bulk ESS, as two rows."""
    chains, length, count = draws.shape
    if length < MIN_DRAWS:
        return np.full((2, count), np.nan)
    table = _score_table(2 * chains * (length // 2))
    return _in_batches(lambda batch: rank_diagnostics(_split(batch), table), draws, rows=2)


def effective_size(draws: Floats) -> Floats:
    """The plain ESS of the mean, with no ranking. It is 1 where it cannot be estimated."""
    sizes = _in_batches(lambda batch: _plain_size(_standardise(batch)[0]), draws, rows=1)[0]
    return np.where(np.isnan(sizes), 1.0, sizes)


def describe(draws: Floats, interval: float) -> Floats:
    """Rows of the mean, sd, median, ends of a central `interval`, the mean's MCSE and tail ESS."""
    return _in_batches(lambda batch: _describe(batch, interval), draws, rows=7)


def _in_batches(estimator: Callable[[Floats], Floats], draws: Floats, rows: int) -> Floats:
    """Apply `estimator` to a few parameters at a time, as (parameter, chain, draw)."""
    chains, length, count = draws.shape
    result = np.full((rows, count), np.nan)
    if draws.size:
        step = max(8, _BATCH_NUMBERS // (chains * length))  # 8 fill a cache line
        with np.errstate(all="ignore"):
            for start in range(0, count, step):
                batch = draws[:, :, start : start + step].transpose(2, 0, 1)
                result[:, start : start + step] = estimator(np.ascontiguousarray(batch, float))
    return result


def _describe(batch: Floats, interval: float) -> Floats:
    ascending = np.sort(batch.reshape(len(batch), -1))
    last = ascending.shape[1] - 1
    stuck = ascending[:, 0] == ascending[:, last]

    place = last * np.array([0.5, (1 - interval) / 2, (1 + interval) / 2])
    below, above = ascending[:, place.astype(int)], ascending[:, np.ceil(place).astype(int)]
    quantiles = np.where(below == above, below, below + (above - below) * (place % 1))

    deviations, mean, unit = _standardise(batch)
    flat = deviations.reshape(ascending.shape)
    sd = np.where(stuck, 0.0, unit * np.sqrt(np.einsum("pn,pn->p", flat, flat) / last))
    error = sd / np.sqrt(_plain_size(deviations))

    tail = np.full(len(batch), np.nan)
    if batch.shape[2] >= MIN_DRAWS:
        for probability in (0.05, 0.95):
            quantile = ascending[:, int(probability * last), None, None]
            indicator = _split(np.less_equal(batch, quantile, out=deviations))
            sizes = effective_sizes(indicator)
            # Ties can put every draw on one side, and then the quantile is known exactly.
            tail = np.fmin(tail, np.where(np.isnan(sizes), indicator[0].size, sizes))
        tail[stuck] = 1

    table = np.array([np.where(stuck, ascending[:, 0], mean), sd, *quantiles.T, error, tail])
    table[:, np.isnan(ascending[:, last])] = np.nan
    return table


def _standardise(batch: Floats) -> tuple[Floats, Floats, Floats]:
    """Deviations in units of the range, where they can be squared; the mean; and that range."""
    flat = batch.reshape(len(batch), -1)
    mean, unit = flat.mean(axis=1), flat.max(axis=1) - flat.min(axis=1)
    deviations = batch - mean[:, None, None]
    deviations /= unit[:, None, None]
    return deviations, mean, unit


def _plain_size(batch: Floats) -> Floats:
    if batch.shape[2] < MIN_DRAWS:
        return np.full(len(batch), np.nan)
    return effective_sizes(_split(batch))


def _split(batch: Floats) -> Floats:
    """Treat each half of a chain as a chain. An odd length loses its middle draw."""
    count, chains, length = batch.shape
    if length % 2:
        batch = np.ascontiguousarray(np.delete(batch, length // 2, axis=2))
    return batch.reshape(count, 2 * chains, length // 2)


@lru_cache(maxsize=4)
def _score_table(total: int) -> Floats:
    """Blom's normal scores of the ranks 1, 1.5, 2, ..., total."""
    from statistics import NormalDist  # far quicker to import than scipy.special

    probabilities = (np.arange(2, total + 1) / 2 - 3 / 8) / (total + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), np.float64)
    return np.concatenate([lower, [0.0], -lower[::-1]])
