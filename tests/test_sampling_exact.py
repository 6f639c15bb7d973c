"""The samplers against answers found another way: enumeration, quadrature, NumPy and JAGS."""

import itertools
import json

import numpy as np
import pytest
from joint_models import Case, Joint
from posteriors import (
    assert_mean,
    assert_moments,
    mean_and_error,
    read_table,
    real_problem,
    sort_components,
    stack,
)
from scipy import special, stats

import mixwell as mw
from mixwell import reference
from mixwell._core.chain import Chain
from mixwell._core.coordinates import Coordinates
from mixwell._core.dataset import Dataset
from mixwell._core.transition import Transition
from mixwell._fitting.problem import Problem
from mixwell._fitting.segment import Segment
from mixwell._fitting.target import model_at, plain_point

# Enumeration


def log_dirichlet(counts):
    return special.gammaln(counts).sum(-1) - special.gammaln(counts.sum(-1))


def enumerate_mixture_mean(statistics, prior, proportions):
    """E Σ π_j θ_j and E Σ π_j² over all labellings of rows with conjugate `statistics`, k = 2."""
    members = np.eye(2)[list(itertools.product(range(2), repeat=len(statistics)))]
    sizes, cells = 1 + members.sum(1), prior + np.einsum("znj,ns->zjs", members, statistics)
    if proportions:
        evidence, mean = log_dirichlet(cells), cells[..., 0] / cells.sum(-1)
    else:
        shape, rate = cells[..., 0], cells[..., 1]
        evidence, mean = special.gammaln(shape) - shape * np.log(rate), shape / rate
    chance, total = special.softmax(log_dirichlet(sizes) + evidence.sum(1)), 2 + len(statistics)
    squares = (sizes * (sizes + 1)).sum(1) / (total * (total + 1))
    return chance @ (sizes * mean).sum(1) / total, chance @ squares


X, SIZE, COUNTS = np.array([0, 1, 2, 7, 9]), np.array([3, 9, 4, 8, 10]), np.array([2, 3, 1, 1, 2])
GAMMA, BETA = mw.GammaPrior(1.5, 0.5), mw.BetaPrior(1.5, 0.5)
TINY = {
    "poisson": (mw.Observed(X, exposure=SIZE), GAMMA, np.c_[X, SIZE], [1.5, 0.5]),
    "exponential": (X + 0.1, GAMMA, np.c_[np.ones(5), X + 0.1], [1.5, 0.5]),
    "binomial": (mw.Observed(X, trials=SIZE), BETA, np.c_[X, SIZE - X], [1.5, 0.5]),
    "categorical": (X % 3, mw.DirichletPrior(0.5), np.eye(3)[X % 3], [0.5] * 3),
}


@pytest.mark.parametrize("counts", [None, COUNTS], ids=["plain", "counted"])
@pytest.mark.parametrize("family", TINY)
def test_gibbs_matches_enumeration(family, counts):
    data, prior, statistics, cells = TINY[family]
    fit = mw.gibbs(data, 2, family, prior=prior, counts=counts, draws=5000, rng=0)
    rows = statistics.repeat(1 if counts is None else counts, 0)
    mean, squares = enumerate_mixture_mean(rows, cells, "p" in fit.draws)
    weights, values = fit.draws["weights"], fit.draws["p" if "p" in fit.draws else "rate"]
    assert_mean((weights * (values[..., 0] if values.ndim == 4 else values)).sum(2), mean)
    assert_mean((weights**2).sum(2), squares)


FIVE = np.array([0, 1, 1, 7, 9])
PARTITIONS = 0.84653012888523175, 0.04367098056390237, 0.015262579112916894


def test_drawn_labels_match_enumeration():
    sampler = mw.Sampler(FIVE, 2, "poisson", prior=mw.GammaPrior(1, 1), rng=0)
    z = np.empty((20_000, 5), np.int64)
    for labels in z:
        sampler.sweep(2, labels_out=labels)
    events = np.c_[z[:, 0] == z[:, 1], z[:, 0] == z[:, 4], z.min(1) == z.max(1)]
    assert_mean(events[None], PARTITIONS)


@pytest.mark.parametrize(("x", "counts"), [(FIVE, None), ([0, 1, 7, 9], [1, 2, 1, 1])])
def test_counts_give_the_partitions_of_repeated_rows(x, counts):
    fit = mw.gibbs(x, 2, "poisson", prior=mw.GammaPrior(1, 1), counts=counts, draws=10_000, rng=0)
    weights, rate = (fit.draws[name][..., None, :] for name in ("weights", "rate"))
    w = special.softmax(np.log(weights) + stats.poisson.logpmf(FIVE[:, None], rate), axis=3)
    events = w[:, :, 0] * w[:, :, 1], w[:, :, 0] * w[:, :, 4], w.prod(2)
    assert_mean(np.stack(events, 2).sum(3), PARTITIONS)


# Quadrature


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def assert_grid_moments(draws, grids, log_density):
    mass = special.softmax(log_density)
    for drawn, grid in zip(draws, grids, strict=True):
        mean = (mass * grid).sum()
        assert_moments(drawn, mean, np.sqrt((mass * (grid - mean) ** 2).sum()))


@pytest.mark.parametrize("repeats", [1, 30, 3000], ids=["swept", "moved", "sliced"])
def test_a_binned_normal_beside_a_null_matches_quadrature(repeats):
    edges = np.array([-np.inf, -1, 0, 1, 2, 3, 4.5, np.inf])
    counts = np.array([3, 7, 8, 5, 4, 3, 1]) * repeats
    fit = mw.gibbs(
        mw.Interval(edges[:-1], edges[1:]),
        2,
        counts=counts,
        prior=mw.NormalPrior(2, 1, 6, 8),
        fixed={"mean": [0, None], "variance": [1, None]},
        rng=0,
    )
    draws = [fit.draws[name][..., 1] for name in ("weights", "mean", "variance")]
    ranges = [(max(x.mean() - 9 * x.std(), low), x.mean() + 12 * x.std()) for x, low in
              zip(draws, (0, -9, 0), strict=True)]  # fmt: skip
    ranges[0] = ranges[0][0], min(ranges[0][1], 1)
    weight, mean, variance = grids = np.ix_(*(midpoints(*ends, 70) for ends in ranges))
    cdf = special.ndtr((edges - mean[..., None]) / np.sqrt(variance[..., None]))
    mass = weight[..., None] * np.diff(cdf) + (1 - weight[..., None]) * np.diff(special.ndtr(edges))
    prior = stats.norm.logpdf(mean, 2, 1) + stats.invgamma.logpdf(variance, 6, scale=8)
    assert_grid_moments(draws, grids, np.log(mass) @ counts + prior)


@pytest.mark.parametrize("family", ["exponential", "poisson", "binomial"])
def test_censored_rows_match_quadrature(family):
    low, high = np.array([0, 0, 1, 2, 3, 6, 7]), np.array([1, 2, 1, 2, 5, 6, np.inf])
    counts, data = np.array([4, 3, 2, 1, 5, 1, 4]), mw.Interval(low, high)
    top = {"exponential": 8, "poisson": 18, "binomial": 1}[family]
    weight, *values = grids = np.ix_(midpoints(0, 1, 40), *[midpoints(0, top, 150)] * 2)
    if family == "binomial":
        data, prior = mw.Observed(data, trials=9), mw.BetaPrior([2, 5], [5, 2])
        laws = [stats.binom(9, value[..., None]) for value in values]
        density = stats.beta.logpdf(values[0], 2, 5) + stats.beta.logpdf(values[1], 5, 2)
    else:
        rates = [2, 12] if family == "exponential" else [3, 1]
        prior = mw.GammaPrior(4, rates)
        law = stats.poisson if family == "poisson" else lambda rate: stats.expon(scale=1 / rate)
        laws = [law(value[..., None]) for value in values]
        density = sum(
            stats.gamma.logpdf(v, 4, scale=1 / r) for v, r in zip(values, rates, strict=True)
        )
    if family == "exponential":
        masses = [np.where(low < high, law.sf(low) - law.sf(high), law.pdf(low)) for law in laws]
    else:
        masses = [law.sf(low - 1) - law.sf(high) for law in laws]
    mass = weight[..., None] * masses[0] + (1 - weight[..., None]) * masses[1]
    fit = mw.gibbs(data, 2, family, counts=counts, prior=prior, draws=4000, rng=0)
    drawn = fit.draws["p" if family == "binomial" else "rate"]
    draws = fit.draws["weights"][..., 0], drawn[..., 0], drawn[..., 1]
    assert_grid_moments(draws, grids, special.xlogy(counts, mass.clip(0)).sum(-1) + density)


# Other samplers


def symmetric_features(draws):
    """Bounded functions of a mixture that no relabelling changes."""
    weights = draws["weights"]
    values = [draws[name].reshape(*weights.shape, -1) for name in sorted(draws) if name != "labels"]
    values = np.tanh(np.concatenate(values, -1) / 2)
    return np.einsum("cdj,cdjp->cdp", weights, values[..., values.std((0, 1, 2)) > 0])


@pytest.mark.parametrize(
    "case",
    [
        Case("normal", 2, "hyper"),
        Case("normal", 1, "shared"),
        Case("multivariate_normal", 3),
        Case("exponential", 1),
        Case("poisson", 2, "sized"),
        Case("binomial", 1),
        Case("categorical", 1),
    ],
    ids=str,
)
def test_gibbs_agrees_with_the_reference_sweep(case):
    rng = np.random.default_rng(0)
    joint = Joint(case, 2, 30, rng)
    arguments, keywords = joint.arguments(0)
    fit = mw.gibbs(*arguments, **keywords, draws=2000, rng=0)
    prior = {
        "normal": {"mean_loc": 0.3, "mean_sd": 1.2, "variance_shape": 2, "variance_scale": 1.4},
        "multivariate_normal": {
            "mean_loc": np.full(case.d, 0.3),
            "mean_covariance": 1.44 * case.pattern,
            "df": 4 + case.d,
            "scale": 2.8 * case.pattern,
        },
        "binomial": {"a": 2, "b": 1.4, "trials": 6},
        "categorical": {"level_concentration": 1},
    }.get(case.family, {"shape": 2, "rate": 1.4})
    extras = {"hyper": ("scale_prior", (3, 2)), "shared": ("shared_variance", True)}
    extras["sized"] = "exposure", joint.size
    prior.update(extras[option] for option in case.options.split())
    x = joint.values[0].squeeze().astype(int if case.family == "categorical" else float)
    states = [{name: array[0, 0] for name, array in fit.draws.items()}]
    for _ in range(2500):
        sweep = getattr(reference, f"{case.family}_sweep")
        states.append(sweep(x, states[-1], rng, concentration=1.5, **prior))
    theirs = {name: np.array([[state[name] for state in states]]) for name in fit.draws}
    assert_mean(symmetric_features(fit.draws), *mean_and_error(symmetric_features(theirs)))


@pytest.mark.parametrize("way", ["sweep", "move", "slice"])
def test_counted_multivariate_rows_with_gaps_have_the_posterior_of_repeated_rows(way):
    x = np.array([[0, 1], [np.nan, 2], [1.5, np.nan], [3, 2.5], [np.nan, -1], [np.nan, np.nan]])
    counts = np.array([2, 5, 3, 1, 4, 2])
    prior = mw.MultivariateNormalPrior(1, np.eye(2), 7, [[6, 3], [3, 6]])
    model = {"prior": prior, "nan_policy": "omit"}
    repeated = mw.gibbs(x.repeat(counts, 0), 2, draws=4000, rng=0, **model)

    problem = Problem.read(x, 2, None, model)
    chain = Chain(model_at(problem.schema, plain_point(problem.schema, 2)), problem.packed, 1, 0, 1)
    dataset, wrong = (
        Dataset(chain.model, [Segment(x, counts=c, omit=True)], False) for c in (counts, counts - 1)
    )
    space = Coordinates(chain)
    transition = Transition(space, dataset, way == "slice")
    if way == "move":
        ones = np.ones(space.size)
        transition.set_surrogate(wrong, np.diag(ones / 2), ones, ones / 5, np.diag(-ones / 5))
        transition.trajectories, transition.sweep_period = 1, 0
    log_weights, parameters = transition.run(6000, 1 if way == "slice" else 4)
    draws = {"weights": np.exp(log_weights[None])} | problem.schema.unpack(parameters[None])
    assert_mean(symmetric_features(draws), *mean_and_error(symmetric_features(repeated.draws)))


def build_prior(fields):
    fields = {name: build_prior(v) if isinstance(v, dict) else v for name, v in fields.items()}
    return getattr(mw, fields.pop("type"))(**fields)


def test_every_reference_posterior(shared):
    paths = sorted((shared / "reference").glob("*.json"))
    assert paths
    for path in paths:
        known = json.loads(path.read_text())
        table = read_table(shared, known["data"])
        fit = mw.gibbs(
            stack(table, known["columns"]),
            known["k"],
            known["family"],
            prior=build_prior(known["prior"]),
            counts=table[known["count_column"]] if "count_column" in known else None,
            draws=5000,
            # One eyes draw in 3,000 has an empty component, and those hold a fifth of the variance.
            thin=40 if "eyes" in path.name else None,
            rng=0,
            **known["options"],
        )
        key = next(fit.draws[name] for name in ("mean", "rate", "p") if name in fit.draws)
        if key.ndim == 4:
            key = key.mean(3) if "p" in fit.draws else key[..., 0]
        for name, draws in sort_components(fit.draws, key).items():
            mean, sd, error = (
                np.array(known["posterior"][name][s]) for s in ("mean", "sd", "mcse")
            )
            if "galaxy" in path.name:  # its tails are too heavy for sds to be compared
                assert_mean(draws, mean, error)
            else:
                assert_moments(draws[:, :, : len(mean)], mean, sd, error)


# Coarse data


def assert_covers(fit, **truth):
    for name, value in truth.items():
        draws = fit.draws[name]
        assert (abs(draws.mean((0, 1)) - value) < 4 * draws.std((0, 1))).all(), name


def histogram(n, width, rng):
    edges = np.r_[-np.inf, np.arange(-3, 8.5, width), np.inf]
    mass = np.diff(0.4 * stats.norm.cdf(edges) + 0.6 * stats.norm.cdf(edges, 4, 1))
    return mw.Interval(edges[:-1], edges[1:]), rng.multinomial(n, mass)


def test_wide_bins_do_not_inflate_the_variance():
    bins, counts = histogram(1_000_000, 1.5, np.random.default_rng(0))
    fit = mw.gibbs(bins, 2, counts=counts, rng=0)
    assert_covers(fit, weights=[0.4, 0.6], mean=[0, 4], variance=1)
    assert fit.draws["variance"].max() < 1 + 1.5**2 / 12  # what midpoints would give


@pytest.mark.parametrize("n", [10**4, 10**9, 10**12])
def test_a_histogram_of_any_size_fits(n):
    bins, counts = histogram(n, 0.25, np.random.default_rng(0))
    fit = mw.gibbs(bins, 2, counts=counts, rng=0)
    assert_covers(fit, weights=[0.4, 0.6], mean=[0, 4], variance=1)
    assert fit.converged and fit.thin == 1
    assert fit.draws["weights"][..., 0].std() * n**0.5 == pytest.approx(0.54, rel=0.1)


def test_values_missing_at_random_do_not_bias_the_means():
    rng = np.random.default_rng(0)
    means, covariance = np.array([[0.0, 0], [4, 3]]), [[1, 0.8], [0.8, 1]]
    labels = (rng.random(2000) < 0.5).astype(int)
    x = means[labels] + rng.multivariate_normal([0, 0], covariance, 2000)
    x[np.sin(x[:, 0] * np.pi / 2) > 0.3, 1] = np.nan  # mostly above each component's mean
    fit = mw.gibbs(x, 2, nan_policy="omit", rng=0)
    assert_covers(fit, mean=means, covariance=covariance)
    assert np.nanmean(x[labels == 0, 1]) < -6 * fit.draws["mean"][..., 0, 1].std()


def test_pearsons_crabs_fit_from_their_bins(shared):
    bins, family, counts = real_problem(shared, "crabs")
    fit = mw.gibbs(bins, 2, family, counts=counts, rng=0)
    assert fit.converged
    # Pearson's (1894) solution by moments.
    assert_covers(fit, weights=[0.4145, 0.5855], mean=[0.6306, 0.6557])
    assert_covers(fit, variance=np.square([0.0179, 0.0125]))
