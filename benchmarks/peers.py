"""The same work in other packages. Each function returns a callable, or a dict of them by name."""

import jax
import jax.numpy as jnp
import numba
import numpy as np
from jax.scipy.linalg import solve_triangular
from sklearn.mixture import GaussianMixture

from mixwell import reference

from .cases import FULL
from .harness import best_time
from .rlang import in_r

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.devices()  # starts its threads now, while the process is held to one core


def generator():
    return np.random.Generator(np.random.SFC64(0))  # NumPy's quickest


def read_once(x):
    """The limit for a call that only reads."""
    return x.ravel("K").max


def copy_into(x, k):
    """The limit for a call that reads `x` and returns k new numbers a row."""
    dtype = np.float32 if x.dtype == np.float32 else np.float64
    return lambda: (x.ravel("K").max(), np.ones((len(x), k), dtype))


# JAX


def jitted(*functions, arrays):
    """The quickest of some ways to write a function, compiled, with its input on the device."""
    arrays = jax.device_put(arrays)

    def compile_(function):
        compiled = jax.jit(function)
        return lambda: compiled(*arrays).block_until_ready()

    calls = [compile_(function) for function in functions]
    return min(calls, key=lambda call: best_time(call, 0)) if calls[1:] else calls[0]


def jax_scoring(case, finish):
    """`finish(log_joint, axis)`, with the log joint held by row or by component."""

    def by_component(x, weights, parameters):
        return _jax_log_density(case, x, **parameters) + jnp.log(weights)[:, None]

    dtype = np.float32 if case.x.dtype == np.float32 else np.float64
    model = jax.tree.map(lambda array: array.astype(dtype), (case.weights, case.parameters))
    return jitted(
        lambda *arrays: finish(by_component(*arrays), 0).T,
        lambda *arrays: finish(by_component(*arrays).T, 1),
        arrays=(case.x, *model),
    )


def _jax_log_density(case, x, mean=None, variance=None, covariance=None, rate=None, p=None):
    """(k, n). Only the normals' are normalised, since a posterior needs no more."""

    def linear(slope, constant):
        if x.ndim == 1:
            return slope[:, None] * x + constant[:, None]
        return slope @ x.T.astype(slope.dtype) + constant.sum(1, keepdims=True)

    match case.family:
        case "normal":
            constant = -0.5 * jnp.log(2 * np.pi * variance)
            if x.ndim == 1:
                return constant[:, None] - (x - mean[:, None]) ** 2 * (0.5 / variance[:, None])
            slope = mean / variance
            return linear(slope, constant - slope * mean / 2) - (0.5 / variance) @ (x * x).T
        case "multivariate_normal":
            root = jnp.linalg.cholesky(covariance)
            eye = jnp.broadcast_to(jnp.eye(case.d, dtype=x.dtype), root.shape)
            z = (x - mean[:, None]) @ solve_triangular(root, eye, lower=True).mT
            diagonal = (2 * np.pi) ** 0.5 * root.diagonal(0, 1, 2)
            return -0.5 * (z * z).sum(2) - jnp.log(diagonal).sum(1, keepdims=True)
        case "exponential":
            return linear(-rate, jnp.log(rate))
        case "poisson":
            return linear(jnp.log(rate), -rate)
        case "bernoulli" | "binomial":
            return linear(jnp.log(p / (1 - p)), case.trials * jnp.log1p(-p))
        case "categorical":
            log_p = jnp.log(p)
            return log_p[:, x] if x.ndim == 1 else log_p[:, jnp.arange(case.d), x].sum(2)


# NumPy


def _reference(case, job):
    return getattr(reference, f"{case.family.replace('bernoulli', 'binomial')}_{job}")


def numpy_scoring(case, finish):
    """`finish(log_density, weights)`. As in JAX, only the normals' densities are normalised."""
    density, x, weights = _reference(case, "log_density"), case.x, case.weights
    parameters = case.parameters
    if case.family in ("poisson", "bernoulli", "binomial"):
        parameters["normalised"] = False
    if case.family == "binomial":
        parameters["trials"] = case.trials
    return lambda: finish(density(x, **parameters), weights)


def numpy_sweeps(case, times):
    sweep, x, rng = _reference(case, "sweep"), case.x, generator()
    start, prior = {"weights": case.weights, **case.parameters}, case.prior[1]
    if case.family == "categorical":
        prior = {"level_concentration": prior["concentration"]}
    if case.family == "binomial":
        prior["trials"] = case.trials

    def run():
        state = start
        for _ in range(times):
            state = sweep(x, state, rng, concentration=case.concentration, **prior)

    return run


# Numba, for one normal column


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def _exp_shifted(row):
    """Replace `row` by exp(row - its peak), and return that peak and the new sum."""
    peak, total = row[0], 0.0
    for j in range(1, len(row)):
        peak = max(peak, row[j])
    for j in range(len(row)):
        row[j] = np.exp(row[j] - peak)
        total += row[j]
    return peak, total


@numba.njit(fastmath=True, error_model="numpy")
def numba_softmax(a, log_weights):
    result, row = np.empty(a.shape, a.dtype), np.empty(a.shape[1], a.dtype)
    for i in range(len(a)):
        for j in range(len(row)):
            row[j] = a[i, j] + log_weights[j]
        scale = 1 / _exp_shifted(row)[1]
        for j in range(len(row)):
            result[i, j] = row[j] * scale
    return result


@numba.njit(fastmath=True, error_model="numpy")
def numba_logsumexp(a):
    result, row = np.empty(len(a), a.dtype), np.empty(a.shape[1], a.dtype)
    for i in range(len(a)):
        for j in range(len(row)):
            row[j] = a[i, j]
        peak, total = _exp_shifted(row)
        result[i] = peak + np.log(total)
    return result


@numba.njit(fastmath=True, error_model="numpy")
def _numba_posterior(x, weights, mean, variance):
    constant, curvature = np.log(weights / np.sqrt(variance)), 0.5 / variance
    result, row = np.empty((len(x), len(mean)), x.dtype), np.empty(len(mean), x.dtype)
    for i in range(len(x)):
        for j in range(len(row)):
            row[j] = constant[j] - curvature[j] * (x[i] - mean[j]) ** 2
        scale = 1 / _exp_shifted(row)[1]
        for j in range(len(row)):
            result[i, j] = row[j] * scale
    return result


@numba.njit(fastmath=True, error_model="numpy")
def _numba_sweeps(x, times, rng, weights, mean, variance, loc, sd, shape, scale, concentration):
    k, row = len(mean), np.empty(len(mean))
    for _ in range(times):
        constant, curvature = np.log(weights / np.sqrt(variance)), 0.5 / variance
        moments = np.zeros((k, 3))
        for value in x:
            for j in range(k):
                row[j] = constant[j] - curvature[j] * (value - mean[j]) ** 2
            left, label = rng.random() * _exp_shifted(row)[1], 0
            for j in range(k - 1):  # without a branch to mispredict
                left -= row[j]
                label += left >= 0
            residual = value - mean[label]
            moments[label, 0] += 1
            moments[label, 1] += residual
            moments[label, 2] += residual**2
        for j in range(k):
            n, first, second = moments[j]
            weights[j] = rng.gamma(concentration + n)
            precision = n / variance[j] + 1 / sd**2
            pull = first / variance[j] + (loc[j] - mean[j]) / sd**2
            step = rng.normal(pull / precision, precision**-0.5)
            scatter = second - step * (2 * first - n * step)
            mean[j] += step
            variance[j] = (scale + scatter / 2) / rng.gamma(shape + n / 2)
        weights /= weights.sum()


def numba_posterior(case):
    arguments = case.x, case.weights, *case.parameters.values()
    return lambda: _numba_posterior(*arguments)


def numba_sweeps(case, times):
    model = case.weights, *case.parameters.values(), *case.prior[1].values(), case.concentration
    x, rng = case.x, generator()
    return lambda: _numba_sweeps(x, times, rng, *model)


# scikit-learn and R, for normals


def _covariance(case):
    if case.family == FULL:
        return case.parameters["covariance"]
    return np.broadcast_to(np.eye(case.d), (case.k, case.d, case.d))


def sklearn_model(case):
    """A `GaussianMixture` set to the truth, and the data in the shape that it takes."""
    full, dtype = case.family == FULL, case.dtype
    model = GaussianMixture(case.k, covariance_type="full" if full else "diag")
    root = np.linalg.inv(np.linalg.cholesky(_covariance(case))).mT
    model.precisions_cholesky_ = (root if full else root.diagonal(0, 1, 2)).astype(dtype)
    model.means_ = case.parameters["mean"].reshape(case.k, -1).astype(dtype)
    model.weights_ = case.weights.astype(dtype)
    return model, case.x.reshape(case.rows, -1)


def mclust(case, timed, **arrays):
    """`timed` sees `x` and the true `model`; "MODEL" in it stands for mclust's name for that."""
    name = "VVV" if case.family == FULL else "V" if case.d == 1 else "VVI"
    setup = f"""
        variance <- list(modelName = "{name}", d = {case.d}, G = {case.k})
        if ({case.d} == 1) variance$sigmasq <- rep(1, {case.k}) else {{
            variance$cholsigma <- array(apply(sigma, 3, chol), dim(sigma))
            variance$scale <- rep(1, {case.k})
            variance$shape <- matrix(1, {case.d}, {case.k})
        }}
        model <- list(pro = weights, mean = centres, variance = variance)
    """
    arrays |= {"x": case.x, "weights": case.weights, "centres": case.parameters["mean"].T}
    timed = timed.replace("MODEL", name)
    return in_r("mclust", timed, setup=setup, sigma=_covariance(case).T, **arrays)


def bayesm_run(x, k, sweeps):
    """bayesm's compiled loop, from its own start."""
    timed = f"rnmixGibbs(list(y = y), list(ncomp = {k}), list(R = {sweeps}, nprint = 0))"
    return in_r("bayesm", timed, y=x.reshape(len(x), -1))


def _bayesm_sweeps(case, times):
    """A single sweep starts from the true labels, and pays for no setting-up."""
    if times > 1:
        return bayesm_run(case.x, case.k, times)
    d, y = case.d, case.x.reshape(case.rows, -1)
    prior = f"matrix(0, 1, {d}), matrix(0.01), {d + 2}, diag({d}), rep(1, {case.k})"
    return in_r("bayesm", f"rmixGibbs(y, {prior}, p, z)", y=y, p=case.weights, z=case.labels + 1)


def _is_dense_normal(case):
    return case.family == FULL or (case.family == "normal" and case.d == 1)


def posteriors(case):
    """Every peer of `Mixture.posterior`."""
    peers = {
        "NumPy": numpy_scoring(case, reference.posterior),
        "JAX": jax_scoring(case, jax.nn.softmax),
    }
    if case.family in ("normal", FULL):
        model, x = sklearn_model(case)
        peers["scikit-learn"] = lambda: model.predict_proba(x)
        peers["mclust"] = mclust(case, "estepMODEL(x, model)")
    if case.family == "normal" and case.d == 1:
        peers["Numba"] = numba_posterior(case)
    return peers


def sweeps(case, times=1):
    """Every peer of `Sampler.sweep`."""
    peers = {"NumPy": numpy_sweeps(case, times)}
    if _is_dense_normal(case) and case.rows > case.k:
        peers["bayesm"] = _bayesm_sweeps(case, times)
    if case.family == "normal" and case.d == 1:
        peers["Numba"] = numba_sweeps(case, times)
    return peers
