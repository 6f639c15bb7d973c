"""The model's options in pairs, against a likelihood written with SciPy."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import mixwell as mw

CONTINUOUS = ["normal", "multivariate_normal", "exponential"]
OPTIONS = ["counts", "missing", "intervals", "labels", "fixed", "weights", "shared_variance"]


class Case:
    """Two normals, with θ = (log odds of the second, two means, two log sds)."""

    def __init__(self, options):
        rng = np.random.default_rng(0)
        z = (rng.random(400) < 0.35) * 1
        self.low = self.high = rng.normal(4.0 * z, 1 + 0.2 * z)
        self.counts, self.labels = np.ones(400, int), np.full(400, -1)
        self.model, self.start = {}, np.array([special.logit(0.35), 0, 4, 0, 0])
        self.free, self.shared = np.ones(5, bool), "shared_variance" in options
        if "counts" in options:
            self.model["counts"] = self.counts = rng.integers(4, size=400)
        if "intervals" in options:
            binned, y = rng.random(400) < 0.5, self.low
            self.low = np.where(y < -0.5, -np.inf, np.where(binned & (y > 0), np.floor(y), y))
            self.high = np.where(y < -0.5, -0.5, np.where(binned & (y > 0), np.ceil(y), y))
        if "missing" in options:
            gaps = np.where(rng.random(400) < 0.2, np.nan, 0)
            self.low, self.high = self.low + gaps, self.high + gaps
            self.model["nan_policy"] = "omit"
        if "labels" in options:
            self.model["labels"] = self.labels = np.where(rng.random(400) < 0.3 * (1 - z), z, -1)
        if "fixed" in options:
            self.model["fixed"], self.free[1] = {"mean": [0, None]}, False
        if "weights" in options:
            self.model.setdefault("fixed", {})["weights"], self.free[0] = [0.65, 0.35], False
        if self.shared:
            self.model["shared_variance"], self.free[4] = True, False
        self.data = mw.Interval(self.low, self.high) if "intervals" in options else self.low

    def unpack(self, free):
        theta = self.start.copy()
        theta[self.free] = free
        sd = np.exp(theta[[3, 3]] if self.shared else theta[3:])
        return special.expit([-theta[0], theta[0]]), theta[1:3], sd

    def loss(self, free):
        weights, mean, sd = self.unpack(free)
        low, high = ((end[:, None] - mean) / sd for end in (self.low, self.high))
        each = np.where(
            low < high, special.ndtr(high) - special.ndtr(low), stats.norm.pdf(low) / sd
        )
        shares = np.where(self.labels[:, None] < 0, weights, np.eye(2)[self.labels])
        return -self.counts @ np.log((np.where(np.isnan(each), 1, each) * shares).sum(1))


@pytest.mark.parametrize("options", [*combinations(OPTIONS, 2), OPTIONS], ids="+".join)
def test_pairs_agree_with_direct_optimisation(options):
    case = Case(options)
    best = optimize.minimize(case.loss, case.start[case.free], method="BFGS")
    weights, mean, sd = case.unpack(best.x)
    result = mw.em(case.data, 2, prior="flat", rng=0, **case.model)
    assert result.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert result.bic == pytest.approx(2 * best.fun + len(best.x) * np.log(case.counts.sum()))
    np.testing.assert_allclose(result.mixture.components.mean, mean, atol=1e-4)

    fit = mw.gibbs(case.data, 2, rng=0, **case.model)
    assert fit.converged
    for name, value in {"weights": weights, "mean": mean, "variance": sd**2}.items():
        draws = fit.draws[name].reshape(-1, 2)
        assert (np.abs(np.median(draws, 0) - value) <= 0.35 * draws.std(0) + 1e-12).all()


def test_a_sampler_of_a_huge_histogram():
    edges = np.arange(-9, 15, 1.5)
    counts = (1e12 * np.diff(0.7 * special.ndtr(edges) + 0.3 * special.ndtr(edges - 5))).round()
    sampler = mw.Sampler(mw.Interval(edges[:-1], edges[1:]), 2, counts=counts, rng=0)
    twin = pickle.loads(pickle.dumps(sampler))
    sampler.sweep(20)
    for _ in range(20):
        twin.sweep()
    assert sampler.state == twin.state
    np.testing.assert_allclose(sampler.mixture.components.variance, 1, atol=1e-4)


def fitted(family):
    rng = np.random.default_rng(0)
    z, trials = np.arange(200) % 2, rng.integers(10, 20, 200)
    ones = rng.random((200, 5)) < 0.1 + 0.8 * z[:, None]
    frame = pd.DataFrame(rng.normal(6 * z[:, None], size=(200, 2)), columns=["a", "b"])
    data = {
        "normal": frame["a"],
        "multivariate_normal": frame.mask(np.arange(400).reshape(200, 2) % 17 == 0),
        "poisson": mw.Observed(rng.poisson(trials * (0.2 + 2 * z)), exposure=trials),
        "exponential": rng.exponential(1000.0**z),
        "bernoulli": ones,
        "binomial": mw.Observed(rng.binomial(trials, 0.1 + 0.7 * z), trials=trials),
        "categorical": pd.DataFrame(np.where(ones, "yes", "no"), columns=list("abcde")),
    }[family]
    return data, z, mw.gibbs(data, 2, family, draws=500, nan_policy="omit", rng=0)


@pytest.mark.parametrize("family", [*CONTINUOUS, "poisson", "bernoulli", "binomial", "categorical"])
def test_members_of_a_real_fit(family):
    data, z, fit = fitted(family)
    posterior = fit.posterior()
    agreement = (fit.predict() == z).mean()
    assert (max(agreement, 1 - agreement) if family == "categorical" else agreement) > 0.95
    np.testing.assert_allclose(fit.posterior(data, nan_policy="omit"), posterior)
    np.testing.assert_allclose(fit.sample_labels(rng=0).mean((0, 1)), posterior[:, 1], atol=0.05)
    np.testing.assert_allclose(fit.expect([0, 1]), posterior[:, 1], atol=1e-12)
    np.testing.assert_allclose(fit.map(lambda mixture: mixture.weights), fit.draws["weights"])
    plug_in = fit.mean_mixture().logpdf(data, nan_policy="omit")
    assert abs(plug_in.mean() - fit.logpdf().mean()) < 0.03
    new = fit.sample_predictive(20, rng=0, trials=10 if family == "binomial" else None)
    assert np.isfinite(
        fit.logpdf(mw.Observed(new, trials=10) if family == "binomial" else new)
    ).all()
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())
    assert fit.to_arviz().posterior["weights"].shape == (4, 500, 2)
    if isinstance(data, pd.DataFrame):
        reordered = data[data.columns[::-1]]
        np.testing.assert_allclose(fit.posterior(reordered, nan_policy="omit"), posterior)
