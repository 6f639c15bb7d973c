"""NumPyro's NUTS for two normals, with the labels summed out and mixwell's default prior."""

import time

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc

from .harness import scaled


def _potential(x):
    """Over the second weight's logit, the two means and the two log variances."""
    centre, width = (x.max() + x.min()) / 2, jnp.ptp(x)

    def potential(point):
        log_weights = jax.nn.log_sigmoid(jnp.array([-point[0], point[0]]))
        mean, log_variance = point[1:3], point[3:]
        constant, precision = log_weights - log_variance / 2, jnp.exp(-log_variance)
        terms = (constant[j] - (precision[j] / 2) * (x - mean[j]) ** 2 for j in range(2))
        prior = (log_weights - ((mean - centre) / width) ** 2 / 2 - log_variance).sum()
        prior -= 2.2 * jnp.log(10 / width**2 + precision.sum())  # with β integrated out
        return -(jnp.logaddexp(*terms).sum() + prior)

    return potential


_initialise, _step = hmc(potential_fn_gen=_potential, algo="NUTS")


@jax.jit  # `MCMC.run` would compile on every call
def _run(state, x):
    def advance(state, _):
        state = _step(state, model_args=(x,))
        return state, state.z

    return jax.lax.scan(advance, state, length=scaled(500, 100))


def sample(x, mean):
    """The draws of four stretches after one of warm-up, (1, draw, 5), and their time."""
    x, start = jnp.asarray(x), jnp.array([0.0, *mean, 0, 0])
    options = {"dense_mass": True, "model_args": (x,), "rng_key": jax.random.key(0)}
    state, stretches, times = _initialise(start, scaled(500, 100), **options), [], []
    for _ in range(5):
        started = time.perf_counter()
        state, points = jax.block_until_ready(_run(state, x))
        times.append(time.perf_counter() - started)
        stretches.append(points)
    # The median drops a stretch that was interrupted, or compiled again.
    return np.concatenate(stretches[1:])[None], 4 * np.median(times[1:])
