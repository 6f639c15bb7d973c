"""Comparing draws with known answers, within Monte Carlo error, and reading the real data."""

import numpy as np

import mixwell as mw
from mixwell._results.diagnostics import effective_size

LIMIT = 4.5  # standard errors


def mean_and_error(draws):
    """Of each parameter in (chain, draw, ...)."""
    flat = np.reshape(draws, (*np.shape(draws)[:2], -1)).astype(float)
    return flat.mean((0, 1)), flat.std((0, 1)) / np.sqrt(effective_size(flat))


def assert_mean(draws, expected, expected_error=0.0):
    mean, error = mean_and_error(draws)
    scores = (mean - np.ravel(expected)) / np.hypot(error, np.ravel(expected_error))
    assert abs(scores).max() < LIMIT, (mean, expected, scores)


def assert_moments(draws, mean, sd, mean_error=0.0):
    """An sd that came from another sampler is taken to be about as uncertain as its mean."""
    assert_mean(draws, mean, mean_error)
    assert_mean((draws - mean) ** 2, np.square(sd), 3 * np.multiply(sd, mean_error))


def sort_components(draws, key):
    order = key.argsort(axis=2)
    return {
        name: np.take_along_axis(array, order.reshape(order.shape + (1,) * (array.ndim - 3)), 2)
        for name, array in draws.items()
    }


def read_table(shared, name):
    return np.genfromtxt(shared / "data" / name, delimiter=",", names=True)


def stack(table, columns=None):
    return np.column_stack([table[name] for name in columns or table.dtype.names]).squeeze()


def real_problem(shared, name):
    """The data, the family and the counts."""
    table = read_table(shared, f"{name}.csv")
    if name == "deaths":
        return table["deaths"], "poisson", table["count"]
    if name == "saxony":
        return mw.Observed(table["boys"], trials=12), "binomial", table["count"]
    if name == "crabs":
        high = table["ratio_upper"]
        return mw.Interval(np.append(high[0] - 0.004, high[:-1]), high), "normal", table["count"]
    families = {"lamb": "poisson", "aircon": "exponential", "carcinoma": "bernoulli"}
    return stack(table), (families | {"gss82": "categorical"}).get(name), None
