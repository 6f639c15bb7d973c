"""infer_k as people use it: finding k, telling the truth about the run, and the result."""

import pickle

import numpy as np
import pytest
from scipy import stats

import mixwell as mw
from mixwell._unknown_k.accuracy import Accuracy

QUICK = {"draws": 250, "thin": 8, "rng": 0}

short_run = pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")


def clusters(n, k, d=1, apart=12.0):
    rng = np.random.default_rng([n, k, d])
    j = np.arange(k)
    centres = j[:, None] if d == 1 else np.array([j % 3, j // 3, *[j % 2] * (d - 2)]).T
    x = apart * centres[rng.integers(k, size=n)] + rng.normal(size=(n, d))
    return x[:, 0] if d == 1 else x


@pytest.fixture(scope="module")
def result():
    return mw.infer_k(clusters(300, 3), rng=0)


@pytest.mark.parametrize(
    ("n", "k", "d"), [(200, 1, 1), (200, 4, 1), (200, 8, 5), (20_000, 3, 1), (5000, 5, 3)]
)
def test_the_true_k_is_the_mode(n, k, d):
    result = mw.infer_k(clusters(n, k, d), rng=0)
    assert (result.mode, result.converged) == (k, True)


@short_run
@pytest.mark.parametrize(("k", "d"), [(8, 1), (2, 2)])
def test_chains_from_both_sides_meet_on_large_data(k, d):
    result = mw.infer_k(clusters(100_000, k, d), chains=2, draws=100, thin=1, rng=0)
    assert result.probabilities[k] > 0.6  # a chain left on either side would hold half


def three_of(family, rng, n):
    z = rng.integers(3, size=n)
    if family == "poisson":
        return rng.poisson(np.array([2, 25, 80])[z])
    if family == "exponential":
        return rng.exponential(np.array([1, 1e2, 1e4])[z])
    if family == "binomial":
        return mw.Observed(rng.binomial(100, np.array([0.1, 0.5, 0.9])[z]), trials=100)
    if family == "bernoulli":
        return rng.random((n, 9)) < np.where(np.arange(9) // 3 == z[:, None], 0.9, 0.1)
    if family == "categorical":
        codes = np.where(rng.random((n, 6)) < 0.8, z[:, None], rng.integers(3, size=(n, 6)))
        return np.array(["a", "b", "c"])[codes]
    x = 10 * z[:, None] + rng.normal(size=(n, 3))
    return np.where(rng.random(x.shape) < 0.1, np.nan, x)


@short_run
@pytest.mark.parametrize(
    "family",
    ["poisson", "exponential", "binomial", "bernoulli", "categorical", "normal", None],
)
def test_every_family_finds_three_components(family):
    # With one parameter a component, only many rows can rule out a duplicate.
    n = 50_000 if family in ("poisson", "binomial") else 1000
    data = three_of(family, np.random.default_rng(0), n)
    result = mw.infer_k(data, family, nan_policy="omit", draws=100, thin=4, rng=0)
    assert result.mode == 3
    new = three_of(family, np.random.default_rng(1), 50)
    assert np.isfinite(result.logpdf(new, nan_policy="omit")).all()


@pytest.mark.parametrize("d", [1, 3])
def test_a_shared_variance(d):
    assert mw.infer_k(clusters(600, 4, d), shared_variance=True, **QUICK).mode == 4


@short_run
def test_censored_waits():
    rng = np.random.default_rng(0)
    waits = rng.exponential(rng.choice([1, 200], 1000))
    events = mw.Interval(np.minimum(waits, 300), np.where(waits > 300, np.inf, waits))
    assert mw.infer_k(events, "exponential", draws=250, thin=2, rng=0).mode == 2


def test_a_billion_counts():
    x = np.arange(120)
    p = stats.poisson.pmf(x[:, None], [2, 20, 60]).mean(1)
    counts = np.random.default_rng(0).multinomial(10**9, p / p.sum())
    result = mw.infer_k(x, "poisson", counts=counts, rng=0)
    assert (result.mode, result.converged) == (3, True)


def test_a_billion_counts_in_bins():
    edges = np.r_[-np.inf, np.arange(-4.0, 13.0), np.inf]
    p = np.diff(stats.norm.cdf(edges[:, None], [0, 8]).mean(1))
    counts = np.random.default_rng(0).multinomial(10**9, p)
    result = mw.infer_k(mw.Interval(edges[:-1], edges[1:]), counts=counts, draws=200, rng=0)
    assert (result.mode, result.converged) == (2, True)


@pytest.mark.filterwarnings("ignore:max_k=")
@pytest.mark.parametrize("data", [[1.5], [2.0] * 30, [[1.0, 2.0], [2.0, 4.0], [3.0, 6.0]]])
def test_degenerate_data_give_a_distribution(data):
    result = mw.infer_k(data, max_k=4, thin=10, rng=0)
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert all(p == 0 for k, p in result.occupied.items() if k > len(data))
    assert np.isfinite(result.logpdf(data)).all()


def test_threads_change_nothing():
    x = clusters(300, 2)
    one, two = (mw.infer_k(x, workers=workers, **QUICK) for workers in (1, 2))
    assert one.probabilities == two.probabilities
    np.testing.assert_array_equal(one.logpdf(x), two.logpdf(x))


def test_a_prior_that_rules_out_some_k():
    result = mw.infer_k(clusters(30, 2), max_k=6, k_prior=[0, 0, 1, 0, 1, 0], rng=0)
    assert [k for k, p in result.probabilities.items() if p > 0] == [3, 5]
    assert result.occupied[2] > 0


def test_one_possible_k():
    assert mw.infer_k(clusters(50, 1), max_k=1, rng=0).probabilities == {1: 1.0}


# Warnings and refusals


def test_mass_at_max_k_is_reported():
    with pytest.warns(UserWarning, match="max_k=2 has posterior probability 1.000"):
        mw.infer_k(clusters(200, 4), max_k=2, **QUICK)


@pytest.mark.parametrize("draws", [1, 5])
def test_a_short_run_has_not_converged(draws):
    with pytest.warns(mw.ConvergenceWarning, match="too short"):
        result = mw.infer_k(clusters(200, 2), draws=draws, thin=1, warmup=0, rng=0)
    assert not result.converged
    assert "too short" in repr(result)


def test_chains_that_stay_apart_have_not_converged():
    shares = np.zeros((4, 1000, 2, 6))
    shares[:, :, :, 3] = 1
    assert Accuracy.of(shares, 1).converged
    shares[3] = np.roll(shares[3], 1, axis=-1)
    assert "chains sit at k = [3, 3, 3, 4]" in Accuracy.of(shares, 1).problem(1)


@pytest.mark.parametrize(
    "model",
    [
        {"labels": [0, -1, 1]},
        {"fixed": {"mean": [0, None]}},
        {"concentration": [1, 2, 3]},
        {"prior": mw.NormalPrior(mean_loc=[0, 5, 10])},
    ],
)
def test_what_tells_components_apart_is_refused(model):
    with pytest.raises(ValueError, match="interchangeable"):
        mw.infer_k([0.0, 1.0, 5.0], max_k=3, **model)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_k": 0}, ValueError, "max_k must be between 1 and"),
        ({"max_k": 10**6}, ValueError, "max_k must be between 1 and"),
        ({"max_k": 2.5}, TypeError, "max_k must be an integer"),
        ({"k_prior": [1, 1]}, ValueError, r"k_prior must have shape \(30,\)"),
        ({"max_k": 2, "k_prior": [1, -1]}, ValueError, r"k_prior\[1\] is -1"),
        ({"max_k": 2, "k_prior": [np.nan, 1]}, ValueError, r"k_prior\[0\] is nan"),
        ({"max_k": 2, "k_prior": [0, 0]}, ValueError, "positive entry"),
        ({"counts": [1, 2]}, ValueError, "^counts must have shape"),
        ({"prior": "flat"}, ValueError, "only for em"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        mw.infer_k([0.0, 1.0, 5.0], **options)


# The result


def test_occupied_components_are_no_more_than_k(result):
    assert list(result.probabilities) == list(result.occupied) == list(range(1, 31))
    ks, occupied = (np.cumsum(list(p.values())) for p in (result.probabilities, result.occupied))
    assert ks[-1] == pytest.approx(1)
    assert (occupied >= ks - 1e-12).all()
    assert result.occupied[3] > result.probabilities[3]


def test_logpdf_averages_the_fits_for_each_k():
    x, grid = np.array([0, 0, 1, 2, 5, 6, 9]), np.arange(15)
    model = {"prior": mw.GammaPrior(1, 0.2), "rng": 0}
    with pytest.warns(UserWarning, match="max_k"):
        result = mw.infer_k(x, "poisson", max_k=2, k_prior=[20, 1], **model)
    assert 0.1 < result.probabilities[1] < 0.9
    fits = {k: mw.gibbs(x, k, "poisson", **model) for k in (1, 2)}
    expected = sum(p * fits[k].pdf(grid) for k, p in result.probabilities.items())
    np.testing.assert_allclose(result.pdf(grid), expected, atol=0.005)


def test_printing_gives_a_short_table(result):
    lines = str(result).splitlines()
    assert lines[0] == "KPosterior(family='normal', mode=3, converged=True)"
    assert lines[2].split()[:2] == ["3", f"{result.probabilities[3]:.3f}"]
    assert len(lines) < 12


def test_pickling(result):
    copy = pickle.loads(pickle.dumps(result))
    assert (repr(copy), copy.logpdf(1.0)) == (repr(result), result.logpdf(1.0))


@short_run
@pytest.mark.parametrize("family", ["poisson", "binomial", "categorical", None])
def test_the_plot_shows_the_probabilities_and_the_density(family):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    data = three_of(family, np.random.default_rng(0), 200)
    result = mw.infer_k(data, family, nan_policy="omit", draws=20, thin=5, rng=0)
    left, right = result.plot()
    heights = [bar.get_height() for bar in left.patches]
    assert heights == list(result.probabilities.values())[: len(heights)]
    if family == "categorical":
        assert sum(bar.get_height() for bar in right.patches) == pytest.approx(1)
    elif family == "poisson":
        [line] = right.lines
        np.testing.assert_allclose(line.get_ydata(), result.pdf(line.get_xdata()), rtol=1e-9)
    pyplot.close(left.figure)
