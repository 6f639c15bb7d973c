"""R-hat, effective sample sizes and Monte Carlo errors of draws shaped (chain, draw, parameter).

The estimators are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and the tests
hold them equal to ArviZ's. ArviZ takes one parameter at a time and ranks it three times, which
is about ten times slower and would dominate a small fit. Here one sort serves R-hat and the bulk
ESS, the normal scores are cached, and parameters go through NumPy in batches.

Two answers differ from ArviZ's on purpose. A parameter that never moves has an infinite R-hat
and one effective draw, so that it cannot pass as converged. One chain has an R-hat, which
compares its halves. Fewer than four draws a chain, or a NaN among them, give NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from .._arguments import Floats

MIN_DRAWS = 4  # two for each half of a chain
_BATCH_NUMBERS = 2**15  # keeps a batch and its temporaries in cache


def rhat_and_bulk_size(draws: Floats) -> Floats:
    """The rank-normalised split R-hat and the bulk ESS, as two rows."""
    return _estimate(_rhat_and_bulk_size, draws, if_stuck=(np.inf, 1.0))


def tail_size(draws: Floats) -> Floats:
    """The lesser ESS of the 5% and 95% quantiles."""
    return _estimate(_tail_size, draws, if_stuck=(1.0,))[0]


def effective_size(draws: Floats) -> Floats:
    """The plain ESS of the mean, with no ranking. It is 1 where it cannot be estimated."""
    sizes = _estimate(_mean_size, draws, if_stuck=(1.0,))[0]
    return np.where(np.isnan(sizes), 1.0, sizes)


def mean_error(draws: Floats) -> Floats:
    """The Monte Carlo standard error of the mean; NaN if the draws are stuck or infinite."""
    return _estimate(_mean_error, draws, if_stuck=(np.nan,))[0]


def batches(draws: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield a few parameters at a time, with their draws as (parameter, chain, draw)."""
    chains, length, count = draws.shape
    step = max(8, _BATCH_NUMBERS // max(1, chains * length))  # 8 fill a cache line
    for start in range(0, count, step):
        span = slice(start, start + step)
        yield span, np.ascontiguousarray(draws[:, :, span].transpose(2, 0, 1), dtype=np.float64)


def standard_deviation(batch: Floats) -> Floats:
    """The sd of each parameter in a batch, in units too large or too small to be squared."""
    deviations, unit = _unit_deviations(batch)
    squares = np.einsum("pcd,pcd->p", deviations, deviations)
    return np.where(unit == 0, 0.0, unit * np.sqrt(squares / (batch[0].size - 1)))


def _estimate(
    estimator: Callable[[Floats], Floats], draws: Floats, if_stuck: tuple[float, ...]
) -> Floats:
    """Apply `estimator` batch by batch. The result has a row for each entry of `if_stuck`."""
    result = np.full((len(if_stuck), draws.shape[2]), np.nan)
    if draws.shape[1] < MIN_DRAWS:
        return result
    with np.errstate(all="ignore"):
        for span, batch in batches(draws):
            low, high = batch.min(axis=(1, 2)), batch.max(axis=(1, 2))
            otherwise = np.where(low == high, np.array(if_stuck)[:, None], np.nan)
            result[:, span] = np.where(low < high, estimator(batch), otherwise)
    return result


def _rhat_and_bulk_size(batch: Floats) -> Floats:
    halves = _split(batch)
    count, total = len(halves), halves[0].size
    offsets = np.arange(0, count * total, total)[:, None]

    order = halves.reshape(count, total).argsort() + offsets
    ascending = halves.take(order)
    bulk = _normal_scores(ascending, order).reshape(halves.shape)

    # Distances from the median fall and then rise, so a merging sort takes linear time.
    median = (ascending[:, total // 2 - 1] + ascending[:, total // 2]) / 2
    distance = np.abs(ascending - median[:, None])
    distance[np.isnan(distance)] = 0  # inf - inf
    merge = distance.argsort(kind="stable") + offsets
    folded = _normal_scores(distance.take(merge), order.take(merge)).reshape(halves.shape)

    return np.array([np.fmax(_rhat(bulk), _rhat(folded)), _geyer_size(bulk)])


def _tail_size(batch: Floats) -> Floats:
    ascending = np.sort(batch.reshape(len(batch), -1))
    sizes = []
    for probability in (0.05, 0.95):
        quantile = ascending[:, int(probability * (ascending.shape[1] - 1))]
        below = _split(batch <= quantile[:, None, None]).astype(np.float64)
        # Ties can put every draw on one side, and then the quantile is known exactly.
        sizes.append(np.nan_to_num(_geyer_size(below), nan=below[0].size))
    return np.minimum(*sizes)


def _mean_size(batch: Floats) -> Floats:
    return _geyer_size(_split(_unit_deviations(batch)[0]))


def _mean_error(batch: Floats) -> Floats:
    return standard_deviation(batch) / np.sqrt(_mean_size(batch))


def _unit_deviations(batch: Floats) -> tuple[Floats, Floats]:
    """Deviations from the mean in units of the range, and that range."""
    unit = np.ptp(batch, axis=(1, 2))
    return (batch - batch.mean(axis=(1, 2), keepdims=True)) / unit[:, None, None], unit


def _split(batch: np.ndarray) -> np.ndarray:
    """Treat each half of a chain as a chain. An odd length loses its middle draw."""
    count, chains, length = batch.shape
    if length % 2:
        batch = np.delete(batch, length // 2, axis=2)
    return batch.reshape(count, 2 * chains, length // 2)


@lru_cache(maxsize=4)
def _score_table(total: int) -> Floats:
    """Blom's normal scores of the ranks 1, 1.5, 2, ..., total."""
    from statistics import NormalDist  # far quicker to import than scipy.special

    probabilities = (np.arange(2, total + 1) / 2 - 3 / 8) / (total + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, probabilities.tolist()), np.float64)
    return np.concatenate([lower, [0.0], -lower[::-1]])


def _normal_scores(ascending: Floats, origin: np.ndarray) -> Floats:
    """Score the sorted rows by rank, and put each score at its flat index in `origin`."""
    count, total = ascending.shape
    table = _score_table(total)
    scores = np.empty(count * total)
    scores[origin] = table[::2]

    # Equal values share the mean of the first and last rank of their run.
    equals_next = np.zeros((count, total), dtype=bool)
    np.equal(ascending[:, :-1], ascending[:, 1:], out=equals_next[:, :-1])
    tied = np.flatnonzero(equals_next)
    if tied.size:
        starts_run = np.concatenate([[True], tied[1:] > tied[:-1] + 1])
        first, last = tied[starts_run], tied[~equals_next.take(tied + 1)] + 1
        shared = table[first % total + last % total]
        scores[origin.take(tied)] = shared[starts_run.cumsum() - 1]
        scores[origin.take(last)] = shared
    return scores


def _rhat(scores: Floats) -> Floats:
    _, chains, length = scores.shape
    means = scores.mean(axis=2)
    deviations = scores - means[:, :, None]
    within = np.einsum("pcd,pcd->p", deviations, deviations) / (chains * (length - 1))
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def _geyer_size(series: Floats) -> Floats:
    """The ESS from autocorrelations, cut off by Geyer's initial monotone sequence."""
    count, chains, length = series.shape
    means = series.mean(axis=2)
    padded = np.zeros((count, 1 << (2 * length - 1).bit_length()))
    squares = np.zeros((count, padded.shape[1] + 2))
    for chain in range(chains):  # one at a time, since large temporaries cost more than the FFT
        np.subtract(series[:, chain], means[:, chain, None], out=padded[:, :length])
        squares += np.fft.rfft(padded).view(np.float64) ** 2
    covariance = np.fft.irfft(squares[:, ::2] + squares[:, 1::2])[:, :length] / (chains * length)

    within = covariance[:, :1] * length / (length - 1)
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / pooled
    correlation[:, 0] = 1

    # Sum neighbouring lags in pairs, up to the first pair that is not positive.
    end = 2 * max(0, (length - 3) // 2) + 2
    even = correlation[:, 0:end:2]
    pairs = even + correlation[:, 1:end:2]
    monotone = np.maximum(np.minimum.accumulate(pairs, axis=1), 0)
    monotone[:, -1] = 0
    stop = np.arange(count), monotone.argmin(axis=1)
    remainder = np.where(pairs[stop] >= 0, even[stop], np.maximum(even[stop], 0))
    time = 2 * monotone.sum(axis=1) - 1 + remainder

    total = chains * length
    return np.where(pooled[:, 0] > 0, total / np.maximum(time, 1 / np.log10(total)), np.nan)
