"""Level 1: calls on an array of log densities."""

import jax
import numpy as np
import pytest
from scipy import special

import mixwell as mw
from mixwell import reference

from . import peers
from .cases import BY_K, MANY_COMPONENTS, SINGLE, SIZES, Case, each, vary
from .peers import jitted

MATRIX = [*SIZES, *MANY_COMPONENTS, *SINGLE, *vary(Case(order="F"), k=[2, 8])]
FEW = [Case(k=2), Case(k=8), Case(n=1), *MANY_COMPONENTS, Case(dtype="float32"), Case(order="F")]


def log_densities(case):
    a = reference.normal_log_density(case.x, **case.parameters)
    return np.asarray(a, case.dtype, order=case.order)


def on_device(function, a, *others):
    """`function(a, axis, ...)` in JAX, which holds a column-major array as its transpose."""
    if a.flags.c_contiguous:
        return jitted(lambda a, *rest: function(a, 1, *rest), arrays=(a, *others))
    others = (other[:, None] if other.shape else other for other in others)
    return jitted(lambda a, *rest: function(a, 0, *rest), arrays=(a.T, *others))


def time_posterior(cell, case, target=1):
    a, weights = log_densities(case), case.weights
    logs = np.log(weights).astype(a.dtype)
    others = {
        "NumPy": lambda: reference.posterior(a, weights),
        "SciPy": lambda: special.softmax(a + logs, axis=1),
        "JAX": on_device(lambda a, axis, logs: jax.nn.softmax(a + logs, axis), a, logs),
        "Numba": lambda: peers.numba_softmax(a, logs),
    }
    options = {"limit": lambda: a.copy("K"), "target": target, "per": len(a)}
    cell("posterior", case, lambda: mw.posterior(a, weights=weights), others, **options)


def time_logsumexp(cell, case, target=1):
    a = log_densities(case)
    others = {
        "NumPy": lambda: reference.logsumexp(a),
        "SciPy": lambda: special.logsumexp(a, axis=1),
        "JAX": on_device(jax.nn.logsumexp, a),
        "Numba": lambda: peers.numba_logsumexp(a),
    }
    options = {"limit": peers.read_once(a), "target": target, "per": len(a)}
    cell("logsumexp", case, lambda: mw.logsumexp(a, axis=1), others, **options)


@pytest.mark.target
@each(*BY_K)
def test_targets(cell, case):
    time_posterior(cell, case, {"JAX": 4, "SciPy": 4, "fastest": 3})
    time_logsumexp(cell, case, {"JAX": 2, "SciPy": 15, "fastest": 1.5})


@pytest.mark.target
@each(*vary(Case(n=1), k=[2, 8]))
def test_one_row(cell, case):
    row = log_densities(case)[0]
    scipy = {"SciPy": lambda: special.softmax(row)}
    cell("posterior of one row", case, lambda: mw.posterior(row), scipy, target=2, unit="call")


@each(*MATRIX)
def test_matrix(cell, case):
    time_posterior(cell, case)
    time_logsumexp(cell, case)


@pytest.mark.every_isa
@each(Case(k=2), Case(k=8))
def test_instruction_set(cell, case):
    time_posterior(cell, case)
    time_logsumexp(cell, case)


@each(*FEW)
def test_log_posterior(cell, case):
    a = log_densities(case)
    others = {
        "NumPy": lambda: reference.log_posterior(a),
        "SciPy": lambda: special.log_softmax(a, axis=1),
        "JAX": on_device(jax.nn.log_softmax, a),
    }
    options = {"limit": lambda: a.copy("K"), "per": len(a)}
    cell("log_posterior", case, lambda: mw.log_posterior(a), others, **options)


@each(*FEW)
def test_sample_labels(cell, case):
    a, rng = log_densities(case), peers.generator()
    others = {
        "NumPy": lambda: reference.sample_labels(a, None, rng),
        "JAX": on_device(
            lambda a, axis, key: jax.random.categorical(key, a, axis), a, jax.random.key(0)
        ),
    }
    options = {"limit": peers.copy_into(a, 1), "per": len(a)}
    cell("sample_labels", case, lambda: mw.sample_labels(a, rng=rng), others, **options)
