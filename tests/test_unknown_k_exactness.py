"""infer_k against answers found without it: enumeration, plain Monte Carlo and the literature."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import mixwell as mw
from mixwell._core.telescope import log_gamma_probability
from mixwell._fitting.arrange import arrange
from mixwell._fitting.target import Target, compile_rows, plain_point
from mixwell._progress import Progress
from mixwell._unknown_k.explorer import Explorer
from mixwell._unknown_k.k_prior import log_floor_masses
from mixwell._unknown_k.model import read_problem

pytestmark = pytest.mark.filterwarnings("ignore:max_k=")

K_PRIOR = np.array([3.0, 1.0, 2.0, 2.0])
DRAWS = 100_000  # from the prior


def values(table):
    return np.array(list(table.values()))


def enumerate_poisson(x, k_prior, alpha, shape, rate):
    """P(k), and P(occupied), by a sum over every labelling."""
    joint = np.zeros((len(k_prior), len(k_prior)))
    for k, mass in enumerate(k_prior, 1):
        labels = np.array(list(itertools.product(range(k), repeat=len(x))))
        members = labels[..., None] == np.arange(k)
        n, total = members.sum(1), np.einsum("lik,i->lk", members, x)
        terms = special.gammaln(alpha + n) - special.gammaln(alpha) + shape * np.log(rate)
        terms += special.gammaln(shape + total) - special.gammaln(shape)
        terms -= (shape + total) * np.log(rate + n)
        masses = mass * np.exp(terms.sum(1)) / special.poch(k * alpha, len(x))
        np.add.at(joint[k - 1], (n > 0).sum(1) - 1, masses)
    return joint.sum(1) / joint.sum(), joint.sum(0) / joint.sum()


@pytest.mark.parametrize("alpha", [0.3, 1.0, 4.0])
def test_tiny_poisson_data_match_enumeration(alpha):
    x = np.array([0, 0, 1, 4, 9, 9, 12])
    ks, occupied = enumerate_poisson(x, K_PRIOR, alpha, 1.5, 0.3)
    model = {"prior": mw.GammaPrior(1.5, 0.3), "concentration": alpha}
    distinct, counts = np.unique(x, return_counts=True)
    for data, seen in ((x, None), (distinct, counts)):
        result = mw.infer_k(
            data, "poisson", max_k=4, k_prior=K_PRIOR, counts=seen, thin=10, rng=0, **model
        )
        assert result.converged
        np.testing.assert_allclose(values(result.probabilities), ks, atol=0.015)
        np.testing.assert_allclose(values(result.occupied), occupied, atol=0.015)


# Each case gives data, a model, and the likelihoods (draw, row, component) under prior draws.

UNKNOWN_SCALE = mw.GammaPrior(2.0, 2.0)


def normal_case(rng, k, shared=False, scale=UNKNOWN_SCALE):
    x = np.array([[-1.5, 0.2], [-1.2, np.nan], [1.4, -1.0], [1.9, -0.4]])
    beta = rng.gamma(2, 1 / 2, (DRAWS, 1, 1, 2)) if scale is UNKNOWN_SCALE else scale
    variance = beta / rng.gamma(2, 1, (DRAWS, 1, 1 if shared else k, 2))
    mean = rng.normal(0, 1.5, (DRAWS, 1, k, 2))
    cells = -0.5 * ((x[:, None] - mean) ** 2 / variance + np.log(variance))
    likelihood = np.exp(np.nansum(cells, -1))[(variance >= 0.25).all((1, 2, 3))]
    prior = mw.NormalPrior(0, 1.5, 2, scale, variance_floor=0.25)
    return x, "normal", {"prior": prior, "shared_variance": shared}, likelihood


def multivariate_case(rng, k, shared=False):
    x = np.array([[-1.5, 0.2], [-1.2, 0.8], [1.4, -1.0], [1.9, np.nan]])
    owners = 1 if shared else k
    root = np.sqrt(2 * rng.gamma(2, 1 / 2, (DRAWS, 1, 1, 2)))
    noise = rng.normal(size=(2, DRAWS, 1, owners, 5))  # the precision is Wishart, with 5 df
    (p, r), q = (noise**2).sum(-1), (noise[0] * noise[1]).sum(-1)
    first, given = root[..., 0] ** 2 * r / (p * r - q * q), root[..., 1] ** 2 / r
    slope = -q / r * root[..., 1] / root[..., 0]
    a, b = np.moveaxis(x[:, None] - rng.normal(0, 1.5, (DRAWS, 1, k, 2)), -1, 0)
    second = np.nan_to_num((b - slope * a) ** 2 / given + np.log(given))
    likelihood = np.exp(-0.5 * (a * a / first + np.log(first) + second))
    prior = mw.MultivariateNormalPrior(0, 2.25 * np.eye(2), 5, UNKNOWN_SCALE, variance_floor=0.2)
    allowed = (np.minimum(first, given) >= 0.2).all((1, 2))
    return x, None, {"prior": prior, "shared_variance": shared}, likelihood[allowed]


def censored_case(rng, k):
    low, high = np.array([[0.05], [0.1], [2.0], [6.0]]), np.array([[0.1], [0.3], [3.0], [np.inf]])
    rate = rng.gamma(1.2, 1 / 0.8, (DRAWS, 1, k))
    likelihood = np.exp(-rate * low) - np.exp(-rate * high)
    x = mw.Interval(low[:, 0], high[:, 0])
    return x, "exponential", {"prior": mw.GammaPrior(1.2, 0.8)}, likelihood


def binned_normal_case(rng, k, shared=False):
    edges = np.array([-np.inf, -2.0, -1.5, 1.5, 2.0, np.inf])
    sd = np.sqrt(0.6 / rng.gamma(2, 1, (DRAWS, 1, 1 if shared else k)))
    below = special.ndtr((edges[:, None] - rng.normal(0, 1.5, (DRAWS, 1, k))) / sd)
    bins = np.array([0, 1, 3, 3])
    model = {"prior": mw.NormalPrior(0, 1.5, 2, 0.6), "shared_variance": shared}
    return mw.Interval(edges[bins], edges[bins + 1]), None, model, np.diff(below, axis=1)[:, bins]


def poisson_case(rng, k):
    x, exposure = np.array([0, 1, 7, 9]), np.array([1.0, 2.0, 3.0, 2.0])
    mean = rng.gamma(1.5, 1 / 0.7, (DRAWS, 1, k)) * exposure[:, None]
    model = {"prior": mw.GammaPrior(1.5, 0.7), "concentration": 0.5}
    return mw.Observed(x, exposure=exposure), "poisson", model, np.exp(-mean) * mean ** x[:, None]


def binomial_case(rng, k):
    x, p = np.array([[0], [1], [5], [6]]), rng.beta(1.5, 0.8, (DRAWS, 1, k))
    model = {"prior": mw.BetaPrior(1.5, 0.8), "concentration": 2.0}
    return mw.Observed(x[:, 0], trials=6), "binomial", model, p**x * (1 - p) ** (6 - x)


def categorical_case(rng, k):
    x = np.array([[0, 0], [0, 0], [1, 1], [2, 1], [3, 1]])
    first, second = (rng.dirichlet(np.full(size, 0.7), (DRAWS, k)) for size in (4, 2))
    likelihood = (first[..., x[:, 0]] * second[..., x[:, 1]]).transpose(0, 2, 1)
    return x, "categorical", {"prior": mw.DirichletPrior(0.7)}, likelihood


def integrate(case, options):
    """The data, the model, and P(k) from the mean likelihood of draws from the prior."""
    rng, evidence = np.random.default_rng(1), []
    for k in range(1, 5):
        x, family, model, likelihood = case(rng, k, **options)
        weights = rng.dirichlet(np.full(k, model.get("concentration", 1.0)), len(likelihood))
        evidence.append(np.einsum("dik,dk->di", likelihood, weights).prod(1).mean())
    return x, family, model, K_PRIOR * evidence / (K_PRIOR @ evidence)


def explorer_for(x, family, model, sketch_rows=None):
    problem = read_problem(x, 4, family, model | {"nan_policy": "omit"})
    arrangement = arrange(problem.schema, problem.observations, None, None, thorough=True)
    target = Target.of(problem, arrangement, False, 0)
    if sketch_rows is not None:
        rows = [arrangement.segments[0].take(sketch_rows)]
        target = Target(problem, target.dataset, rows, compile_rows(problem, rows), True, False)
    log_k_prior = np.log(K_PRIOR) - log_floor_masses(problem)
    return Explorer(target, log_k_prior, plain_point(problem.schema, 1), 0, 0, 1)


def assert_visits(explorer, expected, draws=12_000):
    """Both just after the telescoping step, and just after the jumps."""
    tallies, points = explorer.run(draws, 1, Progress(False, ""))
    after_jumps = np.bincount([len(point.log_weights) for point in points], minlength=5)
    np.testing.assert_allclose(tallies[:, 0, 1:].mean(0), expected, atol=0.025)
    np.testing.assert_allclose(after_jumps[1:] / draws, expected, atol=0.025)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (normal_case, {}),
        (normal_case, {"scale": 0.8}),
        (normal_case, {"shared": True}),
        (multivariate_case, {}),
        (multivariate_case, {"shared": True}),
        (censored_case, {}),
        (poisson_case, {}),
        (binomial_case, {}),
        (categorical_case, {}),
    ],
)
def test_each_kind_of_jump_keeps_the_posterior(case, options):
    *problem, expected = integrate(case, options)
    explorer = explorer_for(*problem)
    explorer.telescope.matched_jumps, explorer.telescope.guided_jumps = 20, 0
    assert_visits(explorer, expected)
    explorer.telescope.matched_jumps, explorer.telescope.guided_jumps = 0, 1
    assert_visits(explorer, expected)
    assert explorer.telescope.guided_accepted > 300


def test_a_misleading_sketch_does_not_bias_the_jumps():
    *problem, expected = integrate(poisson_case, {})
    explorer = explorer_for(*problem, sketch_rows=np.array([0, 0, 0, 0, 3, 3, 3, 3]))
    explorer.telescope.matched_jumps = 20
    assert_visits(explorer, expected)


@pytest.mark.parametrize(
    ("case", "options"),
    [(censored_case, {}), (binned_normal_case, {}), (binned_normal_case, {"shared": True})],
)
def test_slicing_in_place_of_drawn_values_keeps_the_posterior(case, options):
    *problem, expected = integrate(case, options)
    explorer = explorer_for(*problem)
    explorer.telescope.slicing = True
    assert_visits(explorer, expected, draws=8000)


@pytest.mark.parametrize(
    ("family", "columns", "prior"),
    [
        ("poisson", (), mw.GammaPrior(1, 1)),
        ("normal", (), mw.NormalPrior(0, 1, 1, mw.GammaPrior(0.2, 1), variance_floor=0.1)),
        (None, (2,), mw.MultivariateNormalPrior(0, np.eye(2), 3, np.eye(2), variance_floor=0.3)),
    ],
)
def test_the_prior_on_k_is_recovered_when_nothing_is_observed(family, columns, prior):
    k_prior = np.array([4, 3, 0, 1, 2])
    nothing = np.full((3, *columns), np.nan)
    result = mw.infer_k(
        nothing, family, max_k=5, k_prior=k_prior, prior=prior, nan_policy="omit", thin=10, rng=0
    )
    np.testing.assert_allclose(values(result.probabilities), k_prior / 10, atol=0.02)
    assert result.probabilities[3] == 0


def test_the_galaxy_table_of_richardson_and_green(shared):
    y = np.genfromtxt(shared / "data" / "galaxy.csv", delimiter=",", names=True)["velocity"]
    width = np.ptp(y)
    prior = mw.NormalPrior(y.min() + width / 2, width, 2, mw.GammaPrior(0.2, 10 / width**2))
    result = mw.infer_k(y, prior=prior, rng=0)
    table = [0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040, 0.023, 0.013]
    assert result.converged
    np.testing.assert_allclose(values(result.probabilities)[2:12], table, atol=0.02)


@pytest.mark.parametrize("shape", [0.01, 1.0, 7.5, 900.0, 9e5, 2e6])
def test_the_mass_above_a_floor(shape):
    limits = stats.gamma.ppf([0.01, 0.3, 0.5, 0.9, 1 - 1e-9], shape)
    np.testing.assert_allclose(
        log_gamma_probability(shape, limits), stats.gamma.logcdf(limits, shape), atol=1e-6
    )
    assert log_gamma_probability(shape, np.array([0, np.inf])).tolist() == [-np.inf, 0]
