"""Rough posterior masses of modes, by which a spike ranks below a broad mode of less height."""

from __future__ import annotations

import math

import numpy as np

from .._arguments import Floats
from .._schema import Schema

_STRENGTHS = 1, 8, 1000  # of the pull towards the pooled covariance, in rows for each column


def log_spreads(schema: Schema, parameters: Floats) -> Floats:
    """The log volume that one row leaves to the mean and covariance of each normal component."""
    d = schema.columns
    if schema.kernel == "normal":
        return 1.5 * np.log(parameters[..., 1]).sum(1)
    if schema.kernel == "multivariate_normal":
        return (d + 2) * np.log(parameters[:, 0, d :: d + 1]).sum(1)
    return np.zeros(len(parameters))


def log_volume(schema: Schema, counts: Floats, parameters: Floats, shared: bool) -> float:
    """Laplace's approximation, as if the labels were known: each width falls as 1 / √count."""
    d, spreads = schema.columns, log_spreads(schema, parameters)
    size = {"normal": 2 * d, "multivariate_normal": d * (d + 3) / 2}.get(schema.kernel, d)
    if shared:  # k means, and one covariance
        size, power = d, 1 if schema.kernel == "normal" else d
        spreads = spreads / (power + 2) * (1 + (power + 1) / len(counts))
    return float((spreads - (size - 1) / 2 * np.log1p(counts)).sum())


def optimism(schema: Schema, weights: Floats, log_joint: Floats) -> float:
    """What normal components gain by fitting the chance features of a weighted sample.

    That is half a unit for each parameter and each extra row that a sampled one stands for, and
    far more for a component of few sampled rows (Hurvich and Tsai, 1989).
    """
    d, full = schema.columns, schema.kernel == "multivariate_normal"
    size, least = (d * (d + 3) / 2, d + 2) if full else (2 * d, 3)
    posterior = np.exp(log_joint - np.logaddexp.reduce(log_joint, 1, keepdims=True))
    counts = np.maximum(weights @ posterior, 1e-100)
    heaviness = np.maximum(weights**2 @ posterior**2 / counts, 1)
    rows = counts / heaviness
    return float(size / 2 * (heaviness - 1) @ np.maximum(rows / np.maximum(rows - least, 0.25), 1))


def log_evidence(points: Floats, weights: Floats, log_joint: Floats, floors: Floats) -> float:
    """The marginal likelihood of a soft partition of standardised points into normal clusters.

    Over many columns, a vague prior charges so much for each covariance that it would rather
    leave a component empty than part two plain clusters. So here the covariances are inverse
    Wishart around their pooled value, with the strength that suits the partition best.
    """
    d = points.shape[1]
    posterior = np.exp(log_joint - np.logaddexp.reduce(log_joint, 1, keepdims=True))
    shares = posterior.T * weights
    entropy = -(shares * np.log(np.maximum(posterior.T, 1e-300))).sum()
    shares = shares[shares.sum(1) > 1e-6]
    counts = shares.sum(1)
    scatters = np.empty((len(counts), d, d))
    for scatter, share, count in zip(scatters, shares, counts, strict=True):
        members = share > 1e-12
        offsets = points[members] - share @ points / count
        scatter[:] = offsets.T * share[members] @ offsets + count * np.diag(floors)
    pooled = scatters.sum(0)
    variances = pooled.diagonal() / counts.sum()
    pooled = (pooled + d * np.diag(variances)) / (counts.sum() + d)
    whitener = np.linalg.inv(np.linalg.cholesky(pooled))
    spectra = np.linalg.eigvalsh(whitener @ scatters @ whitener.T).clip(0)

    def covariances(strength: float) -> float:
        df, n = strength + d + 1, counts[:, None]
        gammas = sum(
            math.lgamma((df + count - a) / 2) - math.lgamma((df - a) / 2)
            for count in counts.tolist()
            for a in range(d)
        )
        return gammas - (n * np.log(strength) + (df + n) * np.log1p(spectra / strength)).sum() / 2

    return float(
        max(covariances(strength * d) for strength in _STRENGTHS)
        + counts.sum() * np.log(whitener.diagonal()).sum()
        - np.log1p(counts[:, None] / variances).sum() / 2
        + counts @ np.log(counts / counts.sum())
        + entropy
    )
