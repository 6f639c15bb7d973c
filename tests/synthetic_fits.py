"""Fits built from the reference sampler's draws, or from given ones, with no call of `gibbs`."""

import numpy as np

import mixwell as mw
from mixwell import reference
from mixwell._results.relabel import relabel
from mixwell._schema import Schema


def fit_of(data, family, mixtures, chains=2, nan_policy="raise", **options):
    """A fit to `data` whose draws are `mixtures`, chain after chain."""
    schema, observations = Schema.infer(data, family, nan_policy)
    packed = zip(*map(schema.pack, mixtures), strict=True)
    draws = [np.reshape(part, (chains, -1, *part[0].shape)) for part in packed]
    return _build(schema, *draws, **{"observations": observations} | options)


def normal_fit(weights, mean, variance, data=(0.0, 1.0), **options):
    """A fit to one column from arrays that broadcast to (chain, draw, k)."""
    schema, observations = Schema.infer(data, "normal")
    weights, mean, variance = np.broadcast_arrays(weights, mean, variance)
    parameters = np.stack([mean, variance], axis=-1)[..., None, :].astype(float)
    return _build(schema, np.log(weights), parameters, observations=observations, **options)


def reference_fit(y, start, draws=500):
    """Four relabelled chains of the reference sweep, which start in different orders."""
    rng, states = np.random.default_rng(0), []
    prior = {"mean_loc": y.mean(), "mean_sd": np.ptp(y), "variance_shape": 2}
    for chain in range(4):
        state = {name: np.roll(value, chain) for name, value in start.items()}
        for _ in range(draws):
            states.append(state := reference.normal_sweep(y, state, rng, **prior))
    raw = normal_fit(*(np.reshape([s[name] for s in states], (4, draws, -1)) for name in start), y)
    ordered = relabel(raw._schema, raw._log_weights, raw._parameters, np.zeros(raw.k, int))
    return _build(raw._schema, *ordered, observations=raw._observations)


def _build(schema, log_weights, parameters, **options):
    defaults = {"prior": None, "counts": None, "labels": None, "free": {}, "warmup": 0, "thin": 1}
    return mw.Fit(
        schema, log_weights, parameters, **defaults | {"shared_variance": False} | options
    )


def example(family, draws=12, n=40, seed=0):
    """Data of one kind, their family, and mixtures scattered about the one that made them."""
    rng = np.random.default_rng(seed)

    def near(values):
        return np.multiply(values, np.exp(rng.normal(0, 0.05, np.shape(values))))

    def simplex(rows):
        return np.array([rng.dirichlet(200 * np.array(row)) for row in rows])

    components = {
        "normal": lambda: mw.Normal(near([1, 4]), sd=near([0.7, 1.2])),
        "normal columns": lambda: mw.Normal(near([[1, 5, 2], [4, 1, 3]]), sd=near([0.7, 1.2])),
        "multivariate_normal": lambda: mw.MultivariateNormal(
            near([[1, 5], [4, 2]]), near([[[1]], [[2]]]) * [[[1, 0.6], [0.6, 1]], [[1, 0], [0, 2]]]
        ),
        "exponential": lambda: mw.Exponential(near([3, 0.5])),
        "poisson": lambda: mw.Poisson(near([1.5, 8])),
        "binomial": lambda: mw.Binomial(near([0.2, 0.7]), trials=12),
        "bernoulli": lambda: mw.Bernoulli(near([[0.1, 0.2, 0.7, 0.3], [0.7, 0.6, 0.1, 0.3]])),
        "categorical": lambda: mw.Categorical(
            [simplex([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]), simplex([[0.8, 0.2], [0.3, 0.7]])],
            levels=[["blue", "green", "red"], ["no", "yes"]],
        ),
    }[family]
    mixtures = [mw.Mixture(simplex([[0.4, 0.6]])[0], components()) for _ in range(draws)]
    data = mixtures[0].sample(n, rng=rng)
    data = mw.Observed(data, trials=12) if family == "binomial" else data
    return data, family.split()[0], mixtures


EXAMPLES = [
    *("normal", "normal columns", "multivariate_normal", "exponential"),
    *("poisson", "binomial", "bernoulli", "categorical"),
]
