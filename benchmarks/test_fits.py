"""Level 3: whole fits, and what is asked of them afterwards."""

from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats
from sklearn.mixture import GaussianMixture

import mixwell as mw
from mixwell import reference

from . import nuts, peers
from .cases import FULL, Case, each, vary
from .harness import Seconds, best_time, scaled

FAITHFUL = Path(__file__).parents[1] / "examples" / "faithful.csv"

short_run = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")


def as_table(fit):
    """(chain, draw, parameter)"""
    return np.concatenate([v.reshape(*v.shape[:2], -1) for v in fit.draws.values()], axis=2)


def worst_ess(table):
    return array_stats.ess(table, chain_axis=0, draw_axis=1, method="bulk").min()


@pytest.mark.target
@each(*vary(Case(n=10**4, k=2), apart=[2, 3, 6]))
def test_effective_draws(cell, case):
    x = case.mixture.sample(case.n, rng=0)  # at full size even in a quick run, to converge

    def fit():
        return mw.gibbs(x, 2, rng=0, workers=1)

    def numpyro():
        table, seconds = nuts.sample(x, case.parameters["mean"])
        return Seconds(seconds / worst_ess(table))

    cell(
        "gibbs, for each effective draw",
        f"{case.apart} sd apart",
        lambda: Seconds(best_time(fit) / worst_ess(as_table(fit()))),
        {"NumPyro": numpyro},
        target=10,
        unit="draw",
    )


@pytest.mark.target
def test_old_faithful(cell):
    x = np.loadtxt(FAITHFUL, delimiter=",", skiprows=1, usecols=0)
    cell(
        "gibbs and summary, Old Faithful",
        "k = 2",
        lambda: str(mw.gibbs(x, 2, rng=0).summary()),
        {"bayesm": peers.bayesm_run(x, 2, 8000)},
        unit="fit",
    )


@pytest.mark.target
def test_histogram(cell):
    edges, mixture = np.linspace(-4, 7, 45), Case(k=2).mixture
    edges[[0, -1]] = -np.inf, np.inf
    bins = mw.Interval(edges[:-1], edges[1:])

    def fit(total):
        counts = peers.generator().multinomial(total, mixture.probability(bins))
        return lambda: mw.gibbs(bins, 2, counts=counts, rng=0)

    small = {"a total of 10,000": fit(10**4)}
    cell("gibbs on a histogram", "a total of 10⁹", fit(10**9), small, target=1 / 3, unit="fit")


@short_run
@each(
    *vary(Case(n=10**4), family=["normal", "exponential", "poisson", "binomial"], n=[100, 10**6]),
    *vary(Case(n=10**4, d=8), family=[FULL, "normal", "bernoulli", "categorical"]),
    Case(n=10**4, k=8),
)
def test_gibbs(cell, case):
    """One unthinned chain, with its search and diagnostics, beside as many bare sweeps."""
    data, draws, few = case.data, scaled(1000, 50), max(1, scaled(10**6) // case.rows)
    run = {"draws": draws, "warmup": draws, "thin": 1, "chains": 1, "rng": 0}

    def stretched(call):
        first = call()
        return Seconds((first if isinstance(first, Seconds) else best_time(call)) * 2 * draws / few)

    others = {
        name: call and (lambda call=call: stretched(call))
        for name, call in peers.sweeps(case, few).items()
    }
    options = {"per": 2 * draws, "unit": "sweep"}
    cell("gibbs", case, lambda: mw.gibbs(data, case.k, case.family, **run), others, **options)


@each(*vary(Case(n=10**4), n=[300, 10**4, 10**5]), Case(FULL, n=10**4, d=8))
def test_em(cell, case):
    """From the truth to the maximum. The peers stop at a relative change of 1e-8."""
    x, start = case.x, case.mixture
    truth, rows = peers.sklearn_model(case)
    root = truth.precisions_cholesky_
    model = GaussianMixture(
        case.k,
        covariance_type=truth.covariance_type,
        tol=1e-8,
        max_iter=10**4,
        init_params="random_from_data",
        weights_init=truth.weights_,
        means_init=truth.means_,
        precisions_init=root @ root.mT if case.family == FULL else root**2,
    )
    others = {
        "scikit-learn": lambda: model.fit(rows),
        "mclust": peers.mclust(case, "emMODEL(x, model, control = emControl(tol = 1e-8))"),
    }
    cell("em", case, lambda: mw.em(x, case.k, init=start, prior="flat"), others, unit="fit")


@short_run
@each(Case(n=1000, k=2))
def test_fit(cell, case):
    x, rng = case.x, peers.generator()
    fit = mw.gibbs(x, case.k, draws=scaled(250, 20), rng=0)
    weights, mean, variance = (
        fit.draws[name].reshape(-1, case.k) for name in ("weights", "mean", "variance")
    )
    table, axes = as_table(fit), {"chain_axis": 0, "draw_axis": 1}

    def each_draw(finish):
        draws = zip(weights, mean, variance, strict=True)
        return (finish(reference.normal_log_density(x, m, v), w) for w, m, v in draws)

    def densities():
        return np.array(list(each_draw(lambda a, w: np.exp(a) @ w)))

    def waic():
        density = densities()
        return np.log(density.mean(0)).sum() - np.log(density).var(0, ddof=1).sum()

    def posterior():
        return sum(each_draw(reference.posterior)) / len(weights)

    def labels():
        return np.array(list(each_draw(lambda a, w: reference.sample_labels(a, w, rng))))

    def predictive(size):
        chosen = rng.choice(weights.size, size, p=weights.ravel() / len(weights))
        return rng.normal(mean.take(chosen), np.sqrt(variance).take(chosen))

    calls = {
        "posterior": (fit.posterior, posterior),
        "predict": (fit.predict, lambda: posterior().argmax(1)),
        "expect": (lambda: fit.expect([0, 1], given=x), lambda: posterior() @ [0, 1]),
        "logpdf": (fit.logpdf, lambda: np.log(densities().mean(0))),
        "waic": (fit.waic, waic),
        "sample_labels": (lambda: fit.sample_labels(rng=rng), labels),
        "sample_predictive": (
            lambda: fit.sample_predictive(10**5, rng=rng),
            lambda: predictive(10**5),
        ),
    }
    for call, (ours, numpy) in calls.items():
        cell("Fit, 1,000 draws", f"{call}, {case}", ours, {"NumPy": numpy}, unit="call")

    def arviz():  # R-hat and the bulk ESS are left out, since `gibbs` has found them already
        array_stats.ess(table, method="tail", prob=(0.05, 0.95), **axes)
        array_stats.mcse(table, **axes)
        np.quantile(table, [0.025, 0.5, 0.975], axis=(0, 1))

    cell("Fit, 1,000 draws", f"summary, {case}", fit.summary, {"ArviZ": arviz}, unit="call")
