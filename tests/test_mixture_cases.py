"""Worked examples and hard inputs, with answers from mpmath or exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mixwell as mw


def close(actual, expected, tolerance=1e-12):
    assert_allclose(actual, expected, rtol=tolerance)


def normals(weights, mean):
    return mw.Mixture(weights, mw.Normal(mean, sd=1))


def test_exponential_example():
    m = mw.Mixture([0.25, 0.75], mw.Exponential(rate=[1, 3]))
    assert m.pdf(1.0) == pytest.approx(0.20399076, abs=5e-9)
    assert m.posterior(1.0) == pytest.approx([0.450853, 0.549147], abs=5e-7)
    assert m.expect([1, 3], given=1.0) == pytest.approx(2.098294, abs=5e-7)
    assert m.expect([1, 3]) == 2.5


def test_poisson_example():
    m = mw.Mixture([0.4, 0.6], mw.Poisson([1, 4]))
    assert m.pdf(2) == pytest.approx(0.16149095, abs=5e-9)
    assert m.posterior(2)[1] == pytest.approx(0.544396, abs=5e-7)
    close(m.update(2).mean, 1 + 3 / (1 + np.exp(3) / 24))  # 2.6331887
    close(m.mean, 2.8)


def test_bernoulli_example():
    m = mw.Mixture([0.3, 0.7], mw.Bernoulli([0.2, 0.8]))
    close(m.posterior(1), [3 / 31, 28 / 31])
    close(m.expect([lambda x: 10 + 2 * x, lambda x: 4 + 5 * x], given=1), 288 / 31)


def test_posterior_from_two_densities():
    m = mw.Mixture([0.2, 0.8], [stats.uniform(0, 2), stats.uniform(0, 10)])
    close(m.posterior(1), [5 / 9, 4 / 9])


def test_an_event_averages_the_posterior():
    m, event = normals([0.3, 0.7], [0, 2]), mw.Interval(-2, 3)
    average = m.expect(lambda x: m.posterior(x)[:, 0], given=event)
    close(m.posterior(event)[0], average)
    assert abs(average - m.posterior(0.5)[0]) > 0.01


def test_samples_are_not_a_weighted_sum():
    x = normals([1, 1], [-10, 10]).sample(2000, rng=0)
    assert np.abs(x).min() > 4
    assert 900 < (x > 0).sum() < 1100


def test_far_tails():
    close(normals([0.3, 0.7], [0, 0]).posterior(1e9), [0.3, 0.7])
    close(mw.Mixture([0.3, 0.7], [stats.norm()] * 2).posterior(1e9), [0.3, 0.7])
    m = normals([1, 1], [0, 1])
    close(m.posterior(60)[0], 1.4437045551572355e-26)
    close(m.logpdf(60), -1742.1120857137646)
    assert_array_equal(m.posterior(1e160), [0, 1])
    close(normals([1, 1], [1e9, 1e9 + 2]).posterior(1e9 + 0.5)[0], 0.73105857863000488)


def test_mixed_supports():
    m = mw.Mixture([1, 1], [stats.norm(), stats.expon()])
    assert_array_equal(m.posterior(-2), [1, 0])
    close(m.logpdf(-2), -3.6120857137646181)


def test_zero_inflation():
    m = mw.Mixture([0.7, 0.3], mw.Poisson([0, 3]))
    close(m.posterior(0)[0], 0.97910845447325141)
    assert_array_equal(m.posterior(2), [0, 1])


def test_huge_counts():
    m = mw.Mixture([1, 1], mw.Poisson([1e14, 1e14 + 1e7]))
    close([m.component(j).logpdf(1e14) for j in (0, 1)], [-17.037034184162993, -17.537034150829663])


def test_a_missing_cell_under_full_covariances():
    covariance = [[[1, r], [r, 1]] for r in (0.5, -0.5)]
    m = mw.Mixture([0.4, 0.6], mw.MultivariateNormal([[0, 0], [3, 10]], covariance))
    close(m.posterior([1, np.nan], nan_policy="omit")[0], 0.74923470906600883)
    close(m.logpdf([1, np.nan], nan_policy="omit"), -2.0465262837649022)
    close(m.impute([1, np.nan]), [1, 3.1330355548069073])


@pytest.mark.parametrize("code", [-1, 1.5, 3])
def test_bad_codes_are_refused(code):
    m = mw.Mixture([1, 1], mw.Categorical([[0.2, 0.3, 0.5], [0.5, 0.3, 0.2]]))
    with pytest.raises(ValueError, match=rf"levels \[0, 1, 2\], but x\[1\] is {code}"):
        m.posterior([0, code])


@pytest.mark.parametrize("components", [mw.Normal([0, 0.1], sd=1), [stats.norm(), stats.norm(0.1)]])
@pytest.mark.parametrize(
    ("low", "high", "first", "log_p"),
    [
        (40, 41, 0.02680398631824504, -801.50006297821138),
        (1, 1 + 2**-40, 0.57699878468369647, -29.105736260625251),
    ],
)
def test_far_and_narrow_intervals(components, low, high, first, log_p):
    m, middle = mw.Mixture([0.6, 0.4], components), (low + high) / 2
    for event in (mw.Interval(low, high), mw.Interval(low, middle) | mw.Interval(middle, high)):
        close(m.posterior(event)[0], first, 1e-11)
        close(m.log_probability(event), log_p)


@pytest.mark.parametrize("components", [mw.Normal(0, sd=1), [stats.norm()]])
def test_mean_in_a_far_interval(components):
    m = mw.Mixture([1], components)
    close(m.expect([lambda x: x], given=mw.Interval(9, 9.5, "neither")), 9.1038814367623052)


@pytest.mark.parametrize("listed", [False, True])
def test_far_discrete_tails(listed):
    m = mw.Mixture([1, 1], [*map(stats.poisson, (900, 901))] if listed else mw.Poisson([900, 901]))
    for event in (mw.Interval(high=3), mw.OneOf([3, 0]) | mw.Interval(0.5, 2)):
        close(m.posterior(event)[0], 0.73040379466816601, 1e-11)
        close(m.log_probability(event), -881.76022942436246)
    m = mw.Mixture([1], [stats.binom(5000, 0.3)] if listed else mw.Binomial(0.3, trials=5000))
    close(m.log_probability(mw.Interval(high=2)), -1768.7273427123517)


@pytest.mark.parametrize("weights", [[5e-324, 1], [1e-300, 1e300]])
def test_a_weight_too_small_to_normalise_still_counts(weights):
    found = mw.Mixture(weights, mw.Normal([0, 100], sd=1)).log_posterior(0)
    assert_allclose(found, [0, np.log(weights[1]) - np.log(weights[0]) - 5000], rtol=1e-15)


@pytest.mark.parametrize(
    "record",
    [mw.Poisson([[1, 2, 3], [6, 5, 4]]), mw.MultivariateNormal(np.eye(2, 3), np.eye(3) + 1)],
)
def test_imputing_any_layout_gives_what_each_row_gets_alone(record):
    mixture = mw.Mixture([1, 2], record)
    x = mixture.sample((5, 8), rng=0).astype(float)
    x[np.random.default_rng(0).random(x.shape) < 0.3] = np.nan
    expected = [[mixture.impute(row) for row in rows] for rows in x]
    for form in x, np.asfortranarray(x), x[::-1].repeat(2, -1)[::-1, :, ::2]:
        assert_allclose(mixture.impute(form), expected, rtol=1e-14)
