"""Multivariate normal components."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Floats, Integers, locate, require
from .._input import real_array
from .._limits import MAX_COVARIANCE_COLUMNS
from .base import Components, check_size, groups


class MultivariateNormal(Components):
    """Normal components over d correlated columns.

    `mean` is (k, d). `covariance` is (k, d, d), or one (d, d) matrix that all share.
    """

    family = _kernel = "multivariate_normal"
    _fields = ("mean", "covariance")
    _takes_intervals = False
    _stored = (*_fields, "_cholesky")
    mean: Floats
    covariance: Floats

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        mean, covariance = real_array("mean", mean), real_array("covariance", covariance)
        if mean.ndim != 2 or mean.size == 0 or mean.shape[1] > MAX_COVARIANCE_COLUMNS:
            raise ValueError(
                f"mean must have shape (k, d), with d from 1 to {MAX_COVARIANCE_COLUMNS:,}, "
                f"got {mean.shape}"
            )
        k, d = mean.shape
        if k == 1 and covariance.ndim == 3:
            k = max(1, len(covariance))
        if covariance.shape not in ((k, d, d), (1, d, d), (d, d)):
            raise ValueError(
                f"covariance must have shape {(k, d, d)} or {(d, d)} to match mean, "
                f"got {covariance.shape}"
            )
        check_size(k, d, d + 1)
        require("mean", mean, np.isfinite(mean), "finite")
        covariance = _symmetrise(covariance)
        self._store(
            mean=np.broadcast_to(mean.astype(np.float64), (k, d)),
            covariance=np.broadcast_to(covariance, (k, d, d)),
            _cholesky=np.broadcast_to(_factorise(covariance), (k, d, d)),
        )

    @property
    def variance(self) -> Floats:
        """The diagonal of each covariance, (k, d)."""
        return np.diagonal(self.covariance, axis1=1, axis2=2)

    @cached_property
    def _cholesky(self) -> Floats:
        return _factorise(self.covariance)

    def _expand(self, k: int) -> Self:
        d = self.mean.shape[1]
        check_size(k, d, d + 1)
        record = super()._expand(k)
        record._store(_cholesky=np.broadcast_to(self._cholesky, (k, d, d)))
        return record

    def _remember(self, parameters: Floats) -> Self:
        # Factorising L Lᵀ again would fail for a draw that is nearly singular.
        d = self.mean.shape[1]
        self._store(_cholesky=np.tril(parameters[:, 0, d:].reshape(-1, d, d)))
        return self

    def _pack(self) -> Floats:
        return np.hstack([self.mean, self._cholesky.reshape(len(self.mean), -1)])[:, None]

    @classmethod
    def _unpack(cls, parameters: Floats, columns: int, vector: bool) -> dict[str, Floats]:
        mean = parameters[..., 0, :columns].copy()
        lower = np.tril(parameters[..., 0, columns:].reshape(*mean.shape, columns))
        return {"mean": mean, "covariance": lower @ lower.mT}

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> Floats:
        values = rng.standard_normal((len(labels), self.mean.shape[1]))
        for j, rows in groups(labels):
            values[rows] = self.mean[j] + values[rows] @ self._cholesky[j].T
        return values

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        """Σ_j w_j (μ_gap + Σ_gap,seen Σ_seen⁻¹ (x_seen - μ_seen)), a pattern of gaps at a time."""
        filled = posterior @ self.mean
        patterns, pattern_of_row = np.unique(np.isnan(rows), axis=0, return_inverse=True)
        for pattern, members in groups(pattern_of_row.ravel()):
            gap = patterns[pattern]
            known = self.covariance[:, ~gap]
            slopes = np.linalg.solve(known[:, :, ~gap], known[:, :, gap])
            residuals = rows[members][:, ~gap] - self.mean[:, None, ~gap]
            shifts = np.einsum("nk,kng->ng", posterior[members], residuals @ slopes)
            filled[np.ix_(members, gap)] += shifts
        return filled


def _symmetrise(covariance: Any) -> Floats:
    """Average away the asymmetry that rounding leaves, and refuse any more."""
    tolerance = 1e-5 if covariance.dtype == np.float32 else 1e-8
    matrix = covariance.astype(np.float64)
    require("covariance", matrix, np.isfinite(matrix), "finite")
    sd = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    half_gap = matrix.mT / 2 - matrix / 2
    symmetric = np.abs(half_gap) <= tolerance * sd[..., None] * sd[..., None, :]
    require("covariance", matrix, symmetric, "symmetric")
    return np.where(half_gap == 0, matrix, matrix / 2 + matrix.mT / 2)


def _factorise(covariance: Floats) -> Floats:
    factors = np.empty(covariance.shape)
    for index in np.ndindex(covariance.shape[:-2]):
        try:
            factors[index] = np.linalg.cholesky(covariance[index])
        except np.linalg.LinAlgError:
            raise ValueError(
                f"covariance must be positive definite, but {locate('covariance', index)} has "
                f"the eigenvalue {np.linalg.eigvalsh(covariance[index])[0]:.6g}"
            ) from None
    return factors
