"""Level 2: calls on a known mixture."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell import reference

from . import cases, peers
from .cases import WIDE, Case, each, vary


def time_posterior(cell, case, target=1, name="Mixture.posterior"):
    mixture, x = case.mixture, case.x
    options = {"limit": peers.copy_into(x, case.k), "target": target, "per": len(x)}
    cell(name, case, lambda: mixture.posterior(x), peers.posteriors(case), **options)


@pytest.mark.target
@each(*cases.BY_K)
def test_normal(cell, case):
    time_posterior(cell, case, {"JAX": 5, "scikit-learn": 25, "fastest": 4})


@pytest.mark.target
@each(*cases.BY_FAMILY)
def test_other_families(cell, case):
    time_posterior(cell, case, 4, "Mixture.posterior, other families")


@pytest.mark.target
@pytest.mark.parametrize(("case", "ratio"), WIDE, ids=str)
def test_full_covariance(cell, case, ratio):
    target = {"scikit-learn": ratio, "fastest": 1}
    time_posterior(cell, case, target, "Mixture.posterior, full covariance")


@each(*cases.SIZES, *cases.MANY_COMPONENTS, *cases.SINGLE, *cases.COLUMNS, *cases.FAMILIES_AT_32)
def test_matrix(cell, case):
    time_posterior(cell, case)


@pytest.mark.every_isa
@each(Case(k=2), Case(k=8), WIDE[0][0])
def test_instruction_set(cell, case):
    time_posterior(cell, case)


@each(Case(), Case(n=1), WIDE[0][0])
def test_other_scores(cell, case):
    mixture, x, rng = case.mixture, case.x, peers.generator()
    values, key = np.arange(float(case.k)), jax.random.key(0)

    def logpdf(a, weights):
        return reference.logsumexp(a + np.log(weights))

    calls = {  # ours; from log densities in NumPy; from the log joint in JAX
        "log_posterior": (mixture.log_posterior, reference.log_posterior, jax.nn.log_softmax),
        "predict": (mixture.predict, lambda a, w: (a + np.log(w)).argmax(1), jnp.argmax),
        "logpdf": (mixture.logpdf, logpdf, jax.nn.logsumexp),
        "pdf": (mixture.pdf, lambda a, w: np.exp(a) @ w, lambda a, axis: jnp.exp(a).sum(axis)),
        "sample_labels": (
            lambda x: mixture.sample_labels(x, rng=rng),
            lambda a, w: reference.sample_labels(a, w, rng),
            lambda a, axis: jax.random.categorical(key, a, axis),
        ),
        "expect": (
            lambda x: mixture.expect(values, given=x),
            lambda a, w: reference.posterior(a, w) @ values,
            lambda a, axis: jnp.tensordot(jax.nn.softmax(a, axis), values, (axis, 0)),
        ),
    }
    for call, (ours, in_numpy, in_jax) in calls.items():
        others = {
            "NumPy": peers.numpy_scoring(case, in_numpy),
            "JAX": peers.jax_scoring(case, in_jax),
        }
        options = {"limit": peers.copy_into(x, case.k if "post" in call else 1), "per": len(x)}
        cell("Mixture, other scores", f"{call}, {case}", lambda f=ours: f(x), others, **options)


@each(*vary(Case(n=10**5), family=["normal", "exponential", "poisson"]))
def test_events(cell, case):
    mixture, x, weights = case.mixture, case.x, case.weights
    first = next(iter(case.parameters.values()))[:, None]
    below, above = {
        "normal": (lambda x: special.ndtr(x - first), lambda x: special.ndtr(first - x)),
        "exponential": (lambda x: -np.expm1(-first * x), lambda x: np.exp(-first * x)),
        "poisson": (lambda x: special.pdtr(x, first), lambda x: special.pdtrc(x, first)),
    }[case.family]
    event = mw.Interval(x, x + 1, closed="right")

    def masses():
        return above(x) - above(x + 1)

    def posterior():
        joint = weights[:, None] * masses()
        return (joint / joint.sum(0)).T

    calls = {
        "cdf": (lambda: mixture.cdf(x), lambda: weights @ below(x)),
        "ccdf": (lambda: mixture.ccdf(x), lambda: weights @ above(x)),
        "probability": (lambda: mixture.probability(event), lambda: weights @ masses()),
        "posterior": (lambda: mixture.posterior(event), posterior),
    }
    for call, (ours, scipy) in calls.items():
        options = {"limit": peers.copy_into(x, 1), "per": len(x)}
        cell("Mixture, events", f"{call}, {case}", ours, {"SciPy": scipy}, **options)


@each(Case(n=10**4))
def test_other_calls(cell, case):
    mixture, x, weights, mean = case.mixture, case.x, case.weights, case.parameters["mean"]
    theirs = stats.Mixture([stats.Normal(mu=mu) for mu in mean], weights=weights)
    frozen = [stats.norm(mu) for mu in mean]
    foreign, q = mw.Mixture(weights, frozen), mixture.cdf(x)

    def softmax(x):
        return special.softmax(np.array([f.logpdf(x) for f in frozen]).T + np.log(weights), -1)

    calls = {
        "icdf": (lambda: mixture.icdf(q), lambda: theirs.icdf(q)),
        "posterior of SciPy components": (lambda: foreign.posterior(x), lambda: softmax(x)),
    }
    for call, (ours, scipy) in calls.items():
        cell("Mixture, other calls", f"{call}, {case}", ours, {"SciPy": scipy}, per=len(x))
    scipy = {"SciPy": lambda: stats.Mixture(theirs.components, weights=softmax(1.0))}
    cell("Mixture, other calls", "update", lambda: mixture.update(1.0), scipy, unit="call")


@each(Case(n=10**5, d=8))
def test_impute(cell, case):
    mixture, (mean, variance) = case.mixture, case.parameters.values()
    x = np.where(peers.generator().random(case.x.shape) < 0.1, np.nan, case.x)

    def numpy():
        seen = ~np.isnan(x)
        filled = np.where(seen, x, 0)
        a = filled @ (mean / variance).T - filled**2 @ (0.5 / variance).T
        a -= seen @ (0.5 * (mean**2 / variance + np.log(variance))).T
        return np.where(seen, x, reference.posterior(a, case.weights) @ mean)

    options = {"limit": x.copy, "per": len(x)}
    cell(
        "Mixture, other calls",
        f"impute, {case}",
        lambda: mixture.impute(x),
        {"NumPy": numpy},
        **options,
    )


@each(*vary(Case(), family=["normal", "exponential", "poisson", "binomial"]))
def test_sample(cell, case):
    mixture, n, rng, parameters = case.mixture, case.rows, peers.generator(), case.parameters
    draw = {
        "normal": lambda mean, variance: mean + np.sqrt(variance) * rng.standard_normal(n),
        "exponential": lambda rate: rng.standard_exponential(n) / rate,
        "poisson": lambda rate: rng.poisson(rate),
        "binomial": lambda p: rng.binomial(case.trials, p),
    }[case.family]

    def numpy():
        labels = rng.choice(case.k, n, p=case.weights)
        return draw(*(values.take(labels) for values in parameters.values()))

    options = {"limit": lambda: np.ones(n), "per": n}
    cell("Mixture.sample", case, lambda: mixture.sample(n, rng=rng), {"NumPy": numpy}, **options)
