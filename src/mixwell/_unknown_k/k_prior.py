"""The prior on k, and what a variance floor does to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arguments import Floats, require
from .._components.base import log
from .._core.telescope import log_gamma_probability
from .._fitting.specification import Specification
from .._input import real_array

_MOST_NODES = 20_000


def read_k_prior(value: Any, max_k: int) -> Floats:
    """Log probabilities of 1 to max_k, less a constant."""
    if value is None:
        return np.zeros(max_k)
    masses = real_array("k_prior", value).astype(np.float64)
    if masses.shape != (max_k,):
        raise ValueError(
            f"k_prior must have shape ({max_k},), for k = 1 to max_k, got {masses.shape}"
        )
    require("k_prior", masses, (masses >= 0) & (masses < np.inf), "finite and non-negative")
    if not masses.any():
        raise ValueError("k_prior must have a positive entry, but all are 0")
    return log(masses / masses.max())


def log_floor_masses(specification: Specification) -> Floats:
    """log P(every variance >= its floor) for 1 to k components, before the prior is truncated.

    Dividing by it makes the model given k that of `gibbs`, and leaves the prior on k as stated.
    """
    packed, d = specification.packed, specification.schema.columns
    ks, total = np.arange(1, specification.k + 1), np.zeros(specification.k)
    if "normal" not in specification.schema.kernel or packed.shared_variance:
        return total
    if specification.schema.kernel == "normal":
        shapes, scales, floors = packed.cells[0, :, 2:].T
    else:  # the squared pivots of an inverse Wishart are independent inverse gammas
        df, matrix, floors = np.split(packed.cells[0, 0, d + d * d :], [1, 1 + d * d])
        shapes, scales = (df - d + 1 + np.arange(d)) / 2, np.zeros(d)
        if packed.hyperprior is None:
            scales = np.linalg.cholesky(matrix.reshape(d, d)).diagonal() ** 2 / 2
    for c in np.flatnonzero(floors > 0):
        if packed.hyperprior is None:
            total += ks * log_gamma_probability(shapes[c], scales[c : c + 1] / floors[c])
        else:
            shape, rate = packed.hyperprior[c]
            total += _average_over_scale(shapes[c], shape, rate * floors[c], ks)
    return total


def _average_over_scale(shape: float, own_shape: float, rate: float, ks: Any) -> Floats:
    """log E[P(Gamma(shape) <= b)^k] for b ~ Gamma(own_shape, rate), less a constant.

    The integrand is smooth and log-concave in log b, so the trapezoid rule is exact to rounding.
    """
    least, most = own_shape + shape, own_shape + ks[-1] * shape
    low = np.log(min(shape, own_shape / rate, least / (1 + rate))) - 40 / least - 10 / least**0.5
    high = np.log((most + 10 * most**0.5 + 40) / rate)
    nodes = np.linspace(low, high, min(int((high - low) * (4 + 2 * most**0.5)), _MOST_NODES))
    density = own_shape * nodes - rate * np.exp(nodes)
    each = log_gamma_probability(shape, np.exp(nodes))
    terms = density + ks[:, None] * each
    peak = terms.max(1)
    return peak + np.log(np.exp(terms - peak[:, None]).sum(1))
