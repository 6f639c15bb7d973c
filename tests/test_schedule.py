"""Default fits converge at a fair cost, and what the caller states is honoured."""

import numpy as np
import pytest
from posteriors import assert_moments, real_problem
from scipy import optimize, stats

import mixwell as mw
from mixwell._fitting.walker import Walker


def least_size(fit):
    return fit._diagnostics[1].min()


def overlapping(n, gap):
    rng = np.random.default_rng(1)
    return rng.normal(size=n) + gap * (rng.random(n) < 0.5)


@pytest.fixture
def iterations(monkeypatch):
    """How many each chain runs, as {walker: count}."""
    counts, draw, adapt = {}, Walker.draw, Walker.adapt

    def counted_draw(walker, count, thin, progress):
        counts[walker] = counts.get(walker, 0) + count * thin
        return draw(walker, count, thin, progress)

    def counted_adapt(walker, windows, *arguments):
        counts[walker] += sum(windows)
        return adapt(walker, windows, *arguments)

    monkeypatch.setattr(Walker, "draw", counted_draw)
    monkeypatch.setattr(Walker, "adapt", counted_adapt)
    return counts


@pytest.mark.parametrize(
    "name", ["faithful", "enzyme", "eyes", "deaths", "lamb", "saxony", "aircon", "carcinoma"]
)
def test_default_fits_of_real_data_converge(shared, name):
    data, family, counts = real_problem(shared, name)
    fits = [mw.gibbs(data, 2, family, counts=counts, rng=seed) for seed in range(8)]
    assert all(fit.converged for fit in fits)
    assert min(map(least_size, fits)) > 1000


def test_three_latent_classes_need_little_thinning(shared):
    data, family, _ = real_problem(shared, "gss82")
    fits = [mw.gibbs(data, 3, family, rng=seed) for seed in range(3)]
    assert all(fit.converged for fit in fits)
    assert np.median([fit.thin for fit in fits]) <= 6


def test_heavily_overlapping_normals_converge_to_the_right_posterior():
    x, prior = overlapping(20_000, 2), mw.NormalPrior(1, 5, 1, 1)
    fits = [mw.gibbs(x, 2, rng=seed) for seed in range(2)]
    fits.append(mw.gibbs(x, 2, prior=prior, rng=2))
    assert all(fit.converged and fit.thin == 1 and fit.warmup < 500 for fit in fits)

    # Importance sampling, on bins too fine to matter, from a wide law about the mode.
    counts, edges = np.histogram(x, 500)

    def log_posterior(theta):
        weight, mean, variance = theta[..., :1], theta[..., 1:3, None], theta[..., 3:, None]
        mass = np.diff(stats.norm.cdf(edges, mean, np.sqrt(variance)))
        mass = weight * mass[..., 0, :] + (1 - weight) * mass[..., 1, :]
        prior = stats.norm.logpdf(mean, 1, 5) + stats.invgamma.logpdf(variance, 1)
        return np.log(mass) @ counts + prior.sum((-2, -1))

    draws = np.concatenate([fits[-1].draws[name] for name in ("weights", "mean", "variance")], 2)
    draws = np.delete(draws, 1, axis=2)
    mode = optimize.minimize(lambda t: -log_posterior(t), [0.5, 0, 2, 1, 1], method="Nelder-Mead").x
    law = stats.multivariate_t(mode, 1.3 * np.cov(draws.reshape(-1, 5).T), df=10)
    theta = law.rvs(8000, np.random.default_rng(0))
    weights = mw.posterior(log_posterior(theta) - law.logpdf(theta))
    mean = weights @ theta
    sd = np.sqrt(weights @ (theta - mean) ** 2)
    assert 1 / (weights @ weights) > 2000
    assert_moments(draws, mean, sd, sd * np.sqrt(weights @ weights))


def test_a_subsample_guides_the_move_through_overlapping_columns(iterations):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3)) + 1.3 * (rng.random((20_000, 1)) < 0.5)
    fit = mw.gibbs(x, 2, rng=0)
    assert fit.converged and fit.thin <= 2
    assert all(walker.cost < 5 * walker.sweep_cost for walker in iterations)


@pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        {"concentration": 1e-3},
        {"prior": mw.NormalPrior(0, 1e6, 1e-3, 1e-3), "concentration": 0.01},
        {"fixed": {"weights": [0.2, 0.3, 0.5], "mean": [0, 1, 2], "variance": [1, 1, 1]}},
    ],
)
def test_tuning_survives_empty_components_and_no_free_parameter(model):
    fit = mw.gibbs(overlapping(1000, 2), 3, draws=100, thin=1, warmup=900, rng=0, **model)
    assert all(np.isfinite(draws).all() for draws in fit.draws.values())


def test_a_huge_histogram_leaves_a_start_with_no_weight():
    edges = np.r_[-np.inf, np.arange(-2.0, 8), np.inf]
    counts = np.round(1e7 * np.diff(stats.norm.cdf(edges) + stats.norm.cdf(edges, 5)))
    init = mw.Mixture([1, 0], mw.Normal([0, 5], sd=1))
    model = {"counts": counts, "fixed": {"mean": [0, 5], "variance": [1, 1]}}
    fit = mw.gibbs(mw.Interval(edges[:-1], edges[1:]), 2, init=init, rng=0, **model)
    np.testing.assert_allclose(fit.draws["weights"], 0.5, atol=1e-3)


def test_an_easy_fit_runs_few_plain_sweeps(iterations):
    fit = mw.gibbs(overlapping(300, 7), 2, rng=0)
    assert (fit.warmup, fit.thin) == (200, 1)
    assert [(w.transition.trajectories, count) for w, count in iterations.items()] == [
        (0, 1200)
    ] * 4


@pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
@pytest.mark.parametrize("thin", [1, 3, None])
@pytest.mark.parametrize("warmup", [0, 1, 199, 200, 449, 450, 600, 730, 2001, None])
def test_warmup_and_thin_are_what_was_asked_and_reported(warmup, thin, iterations):
    fit = mw.gibbs(overlapping(150, 2.5), 2, draws=51, chains=2, warmup=warmup, thin=thin, rng=0)
    assert warmup in (None, fit.warmup) and thin in (None, fit.thin)
    assert list(iterations.values()) == [fit.warmup + 51 * fit.thin] * 2
    assert fit.draws["mean"].shape == (2, 51, 2)


def test_an_extended_run_is_one_evenly_thinned_chain():
    x = overlapping(400, 3.5)
    fit = mw.gibbs(x, 2, draws=1001, warmup=100, rng=0)  # too short a warm-up to choose `thin`
    assert fit.thin > 1
    whole = mw.gibbs(x, 2, draws=1010 * fit.thin, warmup=100, thin=1, rng=0)
    kept = np.flatnonzero(np.isin(whole.draws["mean"][0].sum(1), fit.draws["mean"][0].sum(1)))
    assert np.diff(kept).tolist() == [fit.thin] * 1000


def test_threads_change_no_choice():
    x = overlapping(1000, 2.5)
    one, two = (mw.gibbs(x, 2, rng=0, workers=workers) for workers in (1, 2))
    assert one.warmup > 200
    np.testing.assert_array_equal(one.draws["mean"], two.draws["mean"])


@pytest.mark.parametrize("seed", range(2))
def test_spare_components_do_not_get_a_move_that_is_dearer_than_sweeps(seed, iterations):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(400, 2)) + 5 * (rng.random((400, 1)) < 0.3)
    assert mw.gibbs(x, 4, rng=seed).converged
    assert sum(walker.cost * count for walker, count in iterations.items()) < 4e9
