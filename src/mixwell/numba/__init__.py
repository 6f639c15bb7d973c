"""mixwell's kernels inside `numba.njit`, with `cache=True` and `nogil=True`.

Components run along the last axis. Input may have any real dtype or layout, and is copied unless
it is packed float64. A function that is given `out`, which must be packed, fills it and returns
None. Errors are exceptions.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from ._arrays import (
    BAD_LOGPDF,
    BAD_MIXTURE,
    BAD_OUT,
    BAD_RNG,
    BAD_WEIGHTS,
    check,
    count,
    doubles,
    inlined,
    lent,
    misfit,
    pasted,
    result,
    shape_of,
)
from ._linking import GENERATOR, INPUT, LABELS, OUTPUT, SAMPLER, external

__all__ = [
    "generator",
    "get_normal",
    "logsumexp",
    "normal_mixture",
    "normal_posterior",
    "normal_sample_labels",
    "posterior",
    "sample_labels",
    "seed",
    "set_normal",
    "sweep",
]

_SIZE = types.intp

_seed = external("seed", GENERATOR, types.uint64, types.uint64, returns=None)
_logsumexp = external("logsumexp", INPUT, _SIZE, _SIZE, OUTPUT)
_logsumexp_row = external("logsumexp", INPUT, _SIZE, _SIZE, slot=types.float64)
_posterior = external("posterior", INPUT, _SIZE, _SIZE, INPUT, OUTPUT, OUTPUT)
_labels = external("sample_labels", GENERATOR, INPUT, _SIZE, _SIZE, INPUT, LABELS)
_label = external("sample_labels", GENERATOR, INPUT, _SIZE, _SIZE, INPUT, slot=types.int64)
_normal_size = external("normal_size", _SIZE, returns=_SIZE)
_normal_prepare = external("normal_prepare", OUTPUT, _SIZE, INPUT, INPUT, INPUT)
_normal_posterior = external("normal_posterior", INPUT, INPUT, _SIZE, OUTPUT, OUTPUT)
_normal_labels = external("normal_sample_labels", GENERATOR, INPUT, INPUT, _SIZE, LABELS)
_normal_label = external("normal_sample_labels", GENERATOR, INPUT, INPUT, _SIZE, slot=types.int64)
_components = external("sampler_components", SAMPLER, returns=_SIZE)
_columns = external("sampler_columns", SAMPLER, returns=_SIZE)
_sweep = external("sampler_sweep", SAMPLER, INPUT, _SIZE, LABELS)
_get_normal = external("sampler_get_normal", SAMPLER, OUTPUT, OUTPUT, OUTPUT)
_set_normal = external("sampler_set_normal", SAMPLER, INPUT, INPUT, INPUT)


@inlined
def seed(rng: Any, key: int, stream: int = 0) -> None:
    """Restart `rng` at one of the independent streams of `key`."""
    check(_seed((rng, key, stream), misfit(rng, 4, BAD_RNG)))


@inlined
def generator(key: int, stream: int = 0) -> Any:
    """A new generator: four uint64 words. Copy the array to save or restore it."""
    rng = np.empty(4, np.uint64)
    seed(rng, key, stream)
    return rng


# From log densities. Each call that may take one row has a part that returns (status, result).


@pasted
def logsumexp(a: Any, out: Any = None) -> Any:
    """log Σ exp(a) along the last axis: a number for one row, else an array."""
    status, answer = _try_logsumexp(a, out)
    check(status)
    return answer


@inlined
def _try_logsumexp(a: Any, out: Any) -> Any:
    if a.ndim == 1:
        return _logsumexp_row((doubles(a), 1, len(a)), 0)
    totals, fault = result(out, a.shape[:-1], np.float64), misfit(out, a.shape[:-1], BAD_OUT)
    status = _logsumexp((doubles(a), totals.size, a.shape[-1], totals), fault)
    if out is None:
        return status, totals
    return status, None


@pasted
def posterior(
    log_density: Any, log_weights: Any = None, out: Any = None, logpdf: Any = None
) -> Any:
    """The probability of each component. `out` may be the input; `logpdf` receives log f(x)."""
    status, answer = _try_posterior(log_density, log_weights, out, logpdf)
    check(status)
    return answer


@inlined
def _try_posterior(rows: Any, log_weights: Any, out: Any, logpdf: Any) -> Any:
    if out is None:
        shares = np.empty(rows.shape)
        return _fill_posterior(doubles(rows), doubles(log_weights), shares, logpdf), shares
    return _fill_posterior(doubles(rows), doubles(log_weights), lent(out), lent(logpdf)), None


@inlined
def _fill_posterior(rows: Any, log_weights: Any, out: Any, logpdf: Any) -> int:
    n, k = count(rows.shape[:-1]), rows.shape[-1]
    fault = min(
        misfit(log_weights, k, BAD_WEIGHTS),
        misfit(out, rows.shape, BAD_OUT),
        misfit(logpdf, n, BAD_LOGPDF),
    )
    return _posterior((rows, n, k, log_weights, out, logpdf), fault)


@pasted
def sample_labels(rng: Any, log_density: Any, log_weights: Any = None, out: Any = None) -> Any:
    """A label drawn from each row's posterior: a number for one row, else an int64 array."""
    status, answer = _try_labels(rng, log_density, log_weights, out)
    check(status)
    return answer


@inlined
def _try_labels(rng: Any, log_density: Any, log_weights: Any, out: Any) -> Any:
    words, rows, weights = lent(rng), doubles(log_density), doubles(log_weights)
    k = rows.shape[-1]
    fault = min(misfit(words, 4, BAD_RNG), misfit(weights, k, BAD_WEIGHTS))
    if log_density.ndim == 1:
        return _label((words, rows, 1, k, weights), fault)
    labels = result(out, rows.shape[:-1], np.int64)
    fault = min(fault, misfit(labels, rows.shape[:-1], BAD_OUT))
    status = _labels((words, rows, labels.size, k, weights, labels), fault)
    if out is None:
        return status, labels
    return status, None


# From values


@inlined
def normal_mixture(weights: Any, mean: Any, variance: Any) -> Any:
    """A one-column normal mixture, prepared for the two functions below, as an opaque array."""
    w, m, v = doubles(weights), doubles(mean), doubles(variance)
    if not w.size == m.size == v.size:
        raise ValueError("weights, mean and variance must have one element for each component")
    mixture = np.empty(_normal_size((w.size,), 0))
    check(_normal_prepare((mixture, w.size, w, m, v), 0))
    return mixture


@inlined
def _inspect(mixture: Any) -> tuple[int, int]:
    """The number of components, and a fault."""
    k = int(mixture[0]) if len(mixture) and 1 <= mixture[0] < len(mixture) else 1
    fits = _normal_size((k,), 0) == len(mixture) and mixture[0] == k
    return k, 0 if fits else BAD_MIXTURE


@pasted
def normal_posterior(mixture: Any, x: Any, out: Any = None, logpdf: Any = None) -> Any:
    """As `posterior`, for a value or an array of values."""
    status, answer = _try_normal_posterior(mixture, x, out, logpdf)
    check(status)
    return answer


@inlined
def _try_normal_posterior(mixture: Any, x: Any, out: Any, logpdf: Any) -> Any:
    if out is None:
        shares = np.empty((*shape_of(x), _inspect(mixture)[0]))
        return _fill_normal_posterior(mixture, doubles(x), shares, logpdf), shares
    return _fill_normal_posterior(lent(mixture), doubles(x), lent(out), lent(logpdf)), None


@inlined
def _fill_normal_posterior(mixture: Any, x: Any, out: Any, logpdf: Any) -> int:
    k, fault = _inspect(mixture)
    n = count(shape_of(x))
    fault = fault or min(misfit(out, (*shape_of(x), k), BAD_OUT), misfit(logpdf, n, BAD_LOGPDF))
    return _normal_posterior((mixture, x, n, out, logpdf), fault)


@inlined
def normal_sample_labels(rng: Any, mixture: Any, x: Any, out: Any = None) -> Any:
    """As `sample_labels`, for a value or an array of values."""
    return _draw_normal(lent(rng), lent(mixture), doubles(x), out, shape_of(x))


@inlined
def _draw_normal(rng: Any, mixture: Any, x: Any, out: Any, shape: Any) -> Any:
    fault = min(misfit(rng, 4, BAD_RNG), _inspect(mixture)[1])
    if len(shape) == 0:  # Numba settles this at compile time, since `shape` is an argument
        status, label = _normal_label((rng, mixture, x, 1), fault)
        check(status)
        return label
    labels = result(out, shape, np.int64)
    fault = min(fault, misfit(out, shape, BAD_OUT))
    check(_normal_labels((rng, mixture, x, labels.size, labels), fault))
    if out is None:
        return labels


# A `mixwell.Sampler` that was passed to the compiled function


@inlined
def sweep(sampler: Any, data: Any, labels_out: Any = None) -> None:
    """One Gibbs sweep over `data`, (n,) or (n, columns), which the sampler does not keep."""
    n, columns = len(data), _columns((sampler,), 0)
    if data.ndim > 2 or data.size != n * columns:
        raise ValueError("data must have the sampler's number of columns")
    if labels_out is not None and labels_out.shape != (n,):
        raise ValueError("labels_out must have one element for each row")
    check(_sweep((sampler, doubles(data), n, labels_out), 0))


@inlined
def get_normal(sampler: Any) -> tuple[Any, Any, Any]:
    """The weights, means and variances. With several columns, reshape those to (k, columns)."""
    k = _components((sampler,), 0)
    cells = k * _columns((sampler,), 0)
    weights, mean, variance = np.empty(k), np.empty(cells), np.empty(cells)
    check(_get_normal((sampler, weights, mean, variance), 0))
    return weights, mean, variance


@inlined
def set_normal(sampler: Any, weights: Any, mean: Any, variance: Any) -> None:
    """Move the sampler to these parameters. What is fixed stays as it is."""
    w, m, v = doubles(weights), doubles(mean), doubles(variance)
    if w.size != _components((sampler,), 0) or not m.size == v.size == w.size * _columns(
        (sampler,), 0
    ):
        raise ValueError("weights must have k elements, and mean and variance k for each column")
    check(_set_normal((sampler, w, m, v), 0))
