"""The posterior and the Gibbs sweep in plain NumPy: a test oracle and a benchmark baseline.

Nothing here is shared with the kernels, and nothing is checked. The code is meant for ordinary
input: it has none of the library's care for far tails, tiny prior shapes or tied data.

A log density takes `x` of shape (n,) with parameters (k,), or (n, d) with parameters (k, d), and
returns (n, k). That result is stored component by component, which makes NumPy's reductions over
a few components several times faster. With `normalised=False` it leaves out the terms that all
components share, which cancel from the posterior.

A sweep takes a state and returns the next. The state is a dict with the keys of `Fit.draws`; a
new one also holds the `"labels"` that it was drawn from. Keywords are the fields of the family's
prior, and broadcast against the parameters.

>>> rng = np.random.default_rng(0)
>>> x = rng.poisson(np.repeat([1, 20], 100))
>>> state = {"weights": np.array([0.5, 0.5]), "rate": np.array([2.0, 10.0])}
>>> for _ in range(100):
...     state = poisson_sweep(x, state, rng, shape=1, rate=0.1)
>>> np.round(state["rate"], -1)
array([ 0., 20.])
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "binomial_log_density",
    "binomial_sweep",
    "categorical_log_density",
    "categorical_sweep",
    "exponential_log_density",
    "exponential_sweep",
    "log_posterior",
    "logsumexp",
    "multivariate_normal_log_density",
    "multivariate_normal_sweep",
    "normal_log_density",
    "normal_sweep",
    "poisson_log_density",
    "poisson_sweep",
    "posterior",
    "sample_labels",
]

Array: TypeAlias = NDArray[Any]
Numbers: TypeAlias = float | Array
State: TypeAlias = dict[str, Array]


# Posteriors


def logsumexp(a: ArrayLike, axis: int = -1) -> Array:
    """log Σ exp(a) along `axis`."""
    a = np.asarray(a)
    peak = a.max(axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    return _log(np.exp(a - peak).sum(axis)) + peak.squeeze(axis)


def posterior(log_density: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """π_j f_j / Σ π_l f_l along the last axis."""
    joint = _shifted_log_joint(log_density, weights)
    np.exp(joint, out=joint)
    joint /= joint.sum(axis=-1, keepdims=True)
    return joint


def log_posterior(log_density: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """The logarithm of `posterior`."""
    joint = _shifted_log_joint(log_density, weights)
    joint -= np.log(np.exp(joint).sum(axis=-1, keepdims=True))
    return joint


def sample_labels(log_density: ArrayLike, weights: ArrayLike | None, rng: Generator) -> Array:
    """One label for each row of (n, k) log densities, by inverting the posterior's CDF."""
    cumulative = _shifted_log_joint(log_density, weights).T
    np.exp(cumulative, out=cumulative)
    for j in range(1, len(cumulative)):  # several times faster than cumsum over a short axis
        cumulative[j] += cumulative[j - 1]
    threshold = rng.random(cumulative.shape[1]) * cumulative[-1]
    return (cumulative[:-1] <= threshold).sum(axis=0)


def _shifted_log_joint(log_density: ArrayLike, weights: ArrayLike | None) -> Array:
    joint = np.add(log_density, 0.0 if weights is None else _log(weights), order="F")
    joint -= joint.max(axis=-1, keepdims=True)
    return joint


# Log densities


def normal_log_density(x: Array, mean: Array, variance: Array) -> Array:
    """log N(x | mean, variance), summed over columns."""
    terms = np.subtract(_by_column(x), mean[..., None], dtype=np.float64)
    terms *= terms
    terms *= -0.5 / variance[..., None]
    terms = terms if terms.ndim == 2 else terms.sum(axis=1)
    terms -= 0.5 * _over_columns(np.log(2 * np.pi * variance), x)
    return terms.T


def multivariate_normal_log_density(x: Array, mean: Array, covariance: Array) -> Array:
    """log N(x | mean, covariance), with shapes (n, d), (k, d) and (k, d, d)."""
    columns = _by_column(x)
    result = np.empty((len(mean), len(x)))
    for j, cholesky in enumerate(np.linalg.cholesky(covariance)):
        z = np.linalg.inv(cholesky) @ (columns - mean[j, :, None])
        constant = np.log(np.sqrt(2 * np.pi) * cholesky.diagonal()).sum()
        result[j] = -0.5 * np.einsum("dn,dn->n", z, z) - constant
    return result.T


def exponential_log_density(x: Array, rate: Array) -> Array:
    """log(rate) - rate x, summed over columns."""
    terms = _products(-rate, x)
    terms += _over_columns(np.log(rate), x)
    return terms.T


def poisson_log_density(
    x: Array, rate: Array, exposure: Numbers = 1, *, normalised: bool = True
) -> Array:
    """log Poisson(x | rate × exposure), summed over columns. `exposure` is a number or (n,)."""
    from scipy.special import gammaln, xlogy

    terms = _products(_log(rate), x)
    terms -= _over_columns(rate, x) * exposure
    if normalised:
        terms += np.atleast_2d(xlogy(x.T, exposure) - gammaln(x.T + 1.0)).sum(axis=0)
    return terms.T


def binomial_log_density(
    x: Array, p: Array, trials: Numbers = 1, *, normalised: bool = True
) -> Array:
    """log Binomial(x | trials, p), summed over columns. One trial is the Bernoulli."""
    from scipy.special import gammaln

    with np.errstate(divide="ignore"):
        log_p, log_q = np.log(p), np.log1p(-p)
    if (p < 1).all():  # one product serves, with the log odds
        terms = _products(log_p - log_q, x)
        terms += _over_columns(log_q, x) * trials
    else:
        terms = _products(log_p, x) + _products(log_q, (trials - 1.0 * x.T).T)
    if normalised:
        successes = 1.0 * np.atleast_2d(x.T)
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        terms += ways.sum(axis=0)
    return terms.T


def categorical_log_density(x: Array, p: Array) -> Array:
    """log p[x] for integer codes, summed over columns. `p` is (k, levels) or (k, d, levels)."""
    log_p = _log(p).reshape(len(p), -1, p.shape[-1])
    columns = np.atleast_2d(_by_column(x))
    terms = log_p[:, 0].take(columns[0], axis=1)
    for c in range(1, len(columns)):
        terms += log_p[:, c].take(columns[c], axis=1)
    return terms.T


# Sweeps


def normal_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    mean_loc: Numbers,
    mean_sd: Numbers,
    variance_shape: Numbers,
    variance_scale: Numbers = 1,
    scale_prior: tuple[Numbers, Numbers] | None = None,
    shared_variance: bool = False,
    concentration: Numbers = 1,
) -> State:
    """μ ~ N(mean_loc, mean_sd²) and σ² ~ InvGamma(variance_shape, β).

    β is `variance_scale`, or else has the Gamma(shape, rate) prior `scale_prior`, one β a column.
    """
    variance = state["variance"]
    density = normal_log_density if x.ndim == 1 else _expanded_normal_log_density
    log_density = density(x, state["mean"], variance)
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    n = n.reshape((-1,) + (1,) * (x.ndim - 1))

    precision = n / variance + 1 / np.square(mean_sd)
    location = (_sums(x, labels, len(n)) / variance + mean_loc / np.square(mean_sd)) / precision
    mean = rng.normal(location, precision**-0.5)

    residuals = mean.take(labels, axis=0)
    residuals -= x
    scatter = _sums(np.square(residuals, out=residuals), labels, len(n))
    if shared_variance:
        n, scatter, variance = n.sum(0, keepdims=True), scatter.sum(0, keepdims=True), variance[:1]
    if scale_prior is not None:
        shape = scale_prior[0] + np.broadcast_to(variance_shape, variance.shape).sum(axis=0)
        variance_scale = rng.gamma(shape, 1 / (scale_prior[1] + (1 / variance).sum(axis=0)))
    variance = 1 / rng.gamma(variance_shape + n / 2, 1 / (variance_scale + scatter / 2))
    variance = np.broadcast_to(variance, mean.shape)
    return {"weights": weights, "mean": mean, "variance": variance, "labels": labels}


def multivariate_normal_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    mean_loc: Array,
    mean_covariance: Array,
    df: Numbers,
    scale: Array,
    shared_variance: bool = False,
    concentration: Numbers = 1,
) -> State:
    """μ ~ N(mean_loc, mean_covariance) and Σ ~ InvWishart(df, scale)."""
    log_density = multivariate_normal_log_density(x, state["mean"], state["covariance"])
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    members = [x.compress(labels == j, axis=0) for j in range(len(n))]

    prior_precision = np.linalg.inv(mean_covariance)
    data_precision = np.linalg.inv(state["covariance"])
    spread = np.linalg.inv(prior_precision + n[:, None, None] * data_precision)
    sums = np.array([np.ones(len(rows)) @ rows for rows in members])[..., None]
    location = spread @ (prior_precision @ mean_loc[..., None] + data_precision @ sums)
    mean = (location + np.linalg.cholesky(spread) @ rng.standard_normal(sums.shape))[..., 0]

    residuals = (rows - centre for rows, centre in zip(members, mean, strict=True))
    scatter = np.array([r.T @ r for r in residuals])
    if shared_variance:
        n, scatter = n.sum(0, keepdims=True), scatter.sum(0, keepdims=True)
    covariance = np.broadcast_to(_inverse_wishart(df + n, scale + scatter, rng), spread.shape)
    return {"weights": weights, "mean": mean, "covariance": covariance, "labels": labels}


def exponential_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    shape: Numbers,
    rate: Numbers,
    concentration: Numbers = 1,
) -> State:
    """Each component's rate ~ Gamma(shape, rate)."""
    log_density = exponential_log_density(x, state["rate"])
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    n = n.reshape((-1,) + (1,) * (x.ndim - 1))
    rates = rng.gamma(shape + n, 1 / (rate + _sums(x, labels, len(n))))
    return {"weights": weights, "rate": rates, "labels": labels}


def poisson_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    shape: Numbers,
    rate: Numbers,
    exposure: Numbers = 1,
    concentration: Numbers = 1,
) -> State:
    """Each component's rate ~ Gamma(shape, rate)."""
    log_density = poisson_log_density(x, state["rate"], exposure, normalised=False)
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    exposed = _totals(exposure, labels, n).reshape((-1,) + (1,) * (x.ndim - 1))
    rates = rng.gamma(shape + _sums(x, labels, len(n)), 1 / (rate + exposed))
    return {"weights": weights, "rate": rates, "labels": labels}


def binomial_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    a: Numbers,
    b: Numbers,
    trials: Numbers = 1,
    concentration: Numbers = 1,
) -> State:
    """p ~ Beta(a, b). One trial is the Bernoulli."""
    log_density = binomial_log_density(x, state["p"], trials, normalised=False)
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    tried = _totals(trials, labels, n).reshape((-1,) + (1,) * (x.ndim - 1))
    successes = _sums(x, labels, len(n))
    p = rng.beta(a + successes, b + tried - successes)
    return {"weights": weights, "p": p, "labels": labels}


def categorical_sweep(
    x: Array,
    state: State,
    rng: Generator,
    *,
    level_concentration: Numbers,
    concentration: Numbers = 1,
) -> State:
    """p ~ Dirichlet(level_concentration), which is 0 at levels that a column does not have."""
    p = state["p"]
    log_density = categorical_log_density(x, p)
    labels, n, weights = _allocate(log_density, state["weights"], concentration, rng)
    k, levels = len(n), p.shape[-1]
    tables = [
        np.bincount(labels * levels + codes, minlength=k * levels).reshape(k, levels)
        for codes in np.atleast_2d(x.T)
    ]
    gammas = rng.gamma(level_concentration + np.stack(tables, axis=1).reshape(p.shape))
    return {"weights": weights, "p": gammas / gammas.sum(-1, keepdims=True), "labels": labels}


def _allocate(
    log_density: Array, weights: Array, concentration: Numbers, rng: Generator
) -> tuple[Array, Array, Array]:
    """The first half of every sweep: labels, their counts, and weights given those."""
    labels = sample_labels(log_density, weights, rng)
    n = np.bincount(labels, minlength=len(weights))
    return labels, n, rng.dirichlet(concentration + n)


def _expanded_normal_log_density(x: Array, mean: Array, variance: Array) -> Array:
    """Two matrix products: quick for many columns, and accurate enough to draw labels from."""
    x, mean = x - mean[0], mean - mean[0]
    terms = _products(mean / variance, x)
    terms += _products(-0.5 / variance, np.square(x, out=x))
    terms -= 0.5 * _over_columns(mean**2 / variance + np.log(2 * np.pi * variance), x)
    return terms.T


def _inverse_wishart(df: Array, scale: Array, rng: Generator) -> Array:
    """Bartlett's decomposition, for a stack of scale matrices."""
    d = scale.shape[-1]
    bartlett = np.tril(rng.standard_normal(scale.shape), -1)
    bartlett[:, range(d), range(d)] = np.sqrt(rng.chisquare(df[:, None] - np.arange(d)))
    root = np.linalg.solve(bartlett, np.linalg.cholesky(scale).mT)
    return root.mT @ root


def _sums(x: Array, labels: Array, k: int) -> Array:
    """Each column's sum within each component."""
    if x.ndim == 1:
        return np.bincount(labels, x, k)
    if k < 2 * x.shape[1]:
        return (labels == np.arange(k)[:, None]).astype(np.float64) @ x
    return np.stack([np.bincount(labels, column, k) for column in x.T], axis=1)


def _totals(size: Numbers, labels: Array, n: Array) -> Array:
    """The trials or exposure within each component."""
    return np.bincount(labels, size, len(n)) if np.ndim(size) else size * n


def _by_column(x: Array) -> Array:
    return np.ascontiguousarray(x.T)


def _products(coefficients: Array, x: Array) -> Array:
    """Σ coefficient × x over the columns, (k, n), in which -inf × 0 is 0."""
    barred = coefficients == -np.inf
    if barred.any():
        finite = _products(np.where(barred, 0, coefficients), x)
        return np.where(_products(barred, x) > 0, -np.inf, finite)
    if x.ndim == 1:
        return coefficients[:, None] * x.astype(np.float64, copy=False)
    return np.broadcast_to(coefficients, (len(coefficients), x.shape[1])).astype(np.float64) @ x.T


def _over_columns(values: Array, x: Array) -> Array:
    """Each component's sum over the columns of `x`, (k, 1)."""
    return (values.reshape(len(values), -1) * np.ones(x.shape[1:])).sum(axis=1, keepdims=True)


def _log(values: ArrayLike) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values)
