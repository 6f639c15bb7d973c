"""Scoring averaged over draws, against a plain loop over the draws' mixtures."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp
from synthetic_fits import EXAMPLES, example, fit_of, normal_fit

import mixwell as mw


def mean_of(mixtures, method, *arguments, **options):
    return np.mean([getattr(m, method)(*arguments, **options) for m in mixtures], axis=0)


def assert_averages(fit, mixtures, x, fitted=False, **options):
    given = None if fitted else x
    posterior = mean_of(mixtures, "posterior", x, **options)
    density = mean_of(mixtures, "pdf", x, **options)
    assert_allclose(fit.posterior(given, **options), posterior, rtol=1e-12, strict=True)
    assert_allclose(fit.pdf(given, **options), density, rtol=1e-12, strict=True)
    assert_array_equal(fit.predict(given, **options), posterior.argmax(-1), strict=True)
    assert_allclose(fit.expect([1, 7], given, **options), posterior @ [1, 7], rtol=1e-12)
    both = fit.posterior(given, return_logpdf=True, **options)
    assert_allclose(both[0], posterior, rtol=1e-12)
    assert_allclose(both[1], np.log(density), atol=1e-12)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("family", EXAMPLES)
def test_every_family(family, fitted):
    data, family, mixtures = example(family)
    assert_averages(fit_of(data, family, mixtures), mixtures, data, fitted)


@pytest.mark.parametrize(
    ("family", "x"),
    [
        ("normal", 2.0),
        ("normal", np.arange(6.0).reshape(2, 3)),
        ("normal", np.empty(0)),
        ("normal", np.linspace(-3, 9, 20_000)),
        ("normal", mw.Interval(low=[1, 2, 3], high=[1, 4, np.inf])),
        ("normal", mw.Interval(high=0) | mw.Interval(2, [3, 9])),
        ("poisson", mw.OneOf([0, 5])),
        ("poisson", mw.Observed([3, 30], exposure=[0.5, 6])),
        ("binomial", [3, 9]),
        ("binomial", mw.Observed(mw.Interval(2, 4), trials=[5, 30])),
    ],
)
def test_every_form_of_observation(family, x):
    data, family, mixtures = example(family)
    assert_averages(fit_of(data, family, mixtures), mixtures, x)


def test_fitted_gaps_need_no_policy_but_new_ones_do():
    data, family, mixtures = example("multivariate_normal")
    data[3, 0] = data[5] = np.nan
    fit = fit_of(data, family, mixtures, nan_policy="omit")
    assert_allclose(fit.posterior(), mean_of(mixtures, "posterior", data, nan_policy="omit"))
    assert_averages(fit, mixtures, data, nan_policy="omit")
    for call in (fit.posterior, fit.predict, fit.sample_labels):
        with pytest.raises(ValueError, match=r"x\[3, 0\] is NaN"):
            call(data)


def test_a_frame_is_matched_by_name():
    pd = pytest.importorskip("pandas")
    data, family, mixtures = example("multivariate_normal")
    frame = pd.DataFrame(data, columns=["a", "b"])
    fit, swapped = fit_of(frame, family, mixtures), frame[["b", "a"]]
    assert_array_equal(fit.posterior(swapped), fit.posterior())
    assert_array_equal(fit.sample_labels(swapped, rng=0), fit.sample_labels(rng=0))
    assert_array_equal(fit.mean_mixture().posterior(swapped), fit.mean_mixture().posterior(data))


def test_options_of_scoring():
    data, family, mixtures = example("normal", n=5000)
    fit, out = fit_of(data.astype(np.float32), family, mixtures), np.empty((5000, 2))
    assert fit.posterior().dtype == fit.logpdf().dtype == np.float32
    assert fit.posterior(data, out=out) is out
    assert_array_equal(fit.posterior(data, workers=2), out)


def test_a_row_that_no_draw_can_produce():
    fit = fit_of([0, 0], "poisson", [mw.Mixture([1, 1], mw.Poisson([0, 0]))] * 2)
    for x in ([0, 3], mw.Interval([0, 3], 4) | mw.OneOf([9])):
        for call in (fit.posterior, fit.predict, fit.sample_labels):
            with pytest.raises(mw.UndefinedPosteriorError, match="row 1"):
                call(x)
        with pytest.raises(mw.UndefinedPosteriorError, match="row 1"):
            fit.expect(np.sqrt, x)
        assert_array_equal(fit.predict(x, undefined="nan"), [0, -1])
        assert_array_equal(fit.logpdf(x), [0, -np.inf])


@pytest.mark.parametrize(
    "given",
    [1.5, [0.5, np.nan, 3], mw.Interval([1, 2], [1, 5]), mw.Interval(high=1) | mw.Interval(3, 4)],
)
def test_expected_functions(given):
    data, family, mixtures = example("normal")
    functions = [np.square, lambda x: 3 - x]
    expected = mean_of(mixtures, "expect", functions, given, nan_policy="omit")
    found = fit_of(data, family, mixtures).expect(functions, given, nan_policy="omit")
    assert_allclose(found, expected, rtol=1e-10, strict=True)


def test_functions_of_the_fitted_rows_see_levels():
    data, family, mixtures = example("categorical")
    found = fit_of(data, family, mixtures).expect(lambda rows: rows[:, 0] == "red")
    assert_allclose(found, data[:, 0] == "red")


def test_known_labels_hold_for_the_fitted_rows_alone():
    y, family, mixtures = example("normal", n=20_000)
    labels = np.random.default_rng(0).integers(-1, 2, len(y))
    fit, known = fit_of(y, family, mixtures, labels=labels), labels >= 0
    expected = mean_of(mixtures, "posterior", y)
    assert_allclose(fit.posterior(y), expected)
    expected[known] = np.eye(2)[labels[known]]
    assert_allclose(fit.posterior(), expected)
    assert_array_equal(fit.predict(), expected.argmax(1))
    assert_allclose(fit.expect([0, 1]), expected[:, 1])
    assert_allclose(fit.expect([np.zeros_like, np.abs]), expected[:, 1] * np.abs(y))
    assert (fit.sample_labels(rng=0)[..., known] == labels[known]).all()
    alone = mean_of([m.component(1) for m in mixtures], "pdf", y[labels == 1])
    assert_allclose(fit.pdf()[labels == 1], alone)


def test_labels_follow_their_own_draw():
    weights = np.array([[[0.9, 0.1], [0.2, 0.8], [0.2, 0.8]]])
    labels = normal_fit(weights, 0, 1, np.zeros(20_000)).sample_labels(rng=0)
    assert labels.shape == (1, 3, 20_000) and labels.dtype == np.int64
    assert_allclose(labels.mean(axis=2), weights[..., 1], atol=0.015)
    assert abs(np.corrcoef(labels[0, 1], labels[0, 2])[0, 1]) < 0.035


def test_predictive_values_have_the_mean_distribution():
    mixtures = [mw.Mixture([w, 1 - w], mw.Normal([m, 9], sd=1)) for w, m in [(0.2, 0), (0.6, 4)]]
    values, labels = fit_of([0.0], "normal", mixtures).sample_predictive(
        20_000, rng=0, return_labels=True
    )
    assert stats.kstest(values, lambda x: mean_of(mixtures, "cdf", x)).pvalue > 1e-3
    assert_allclose([labels.mean(), values[labels == 1].mean()], [0.6, 9], atol=0.04)


@pytest.mark.parametrize("family", EXAMPLES)
def test_predictive_values_can_be_scored(family):
    fit = fit_of(*example(family))
    assert np.isfinite(fit.logpdf(fit.sample_predictive((3, 5), rng=0))).sum() == 15


def test_waic_by_its_definition():
    y, family, mixtures = example("normal")
    each = np.array([m.logpdf(y) for m in mixtures])
    penalty = each.var(axis=0, ddof=1)
    pointwise = logsumexp(each, axis=0) - np.log(len(each)) - penalty
    waic = fit_of(y, family, mixtures).waic()
    assert_allclose(waic.pointwise, pointwise)
    assert_allclose([waic.elpd, waic.deviance], [pointwise.sum(), -2 * pointwise.sum()])
    assert_allclose(waic.effective_parameters, penalty.sum())
    assert_allclose(waic.se, np.sqrt(len(y) * pointwise.var()))


def test_waic_with_counts_equals_that_of_repeated_rows():
    y, family, mixtures = example("poisson")
    counts, labels = np.arange(len(y)) % 4, np.arange(len(y)) % 3 - 1
    counted = fit_of(y, family, mixtures, counts=counts, labels=labels).waic()
    repeated = fit_of(y.repeat(counts), family, mixtures, labels=labels.repeat(counts)).waic()
    for field in ("elpd", "se", "effective_parameters"):
        assert_allclose(getattr(counted, field), getattr(repeated, field))


def test_without_the_data_x_is_required():
    y, family, mixtures = example("normal")
    fit = fit_of(y, family, mixtures, observations=None)
    assert_averages(fit, mixtures, y)
    for call in (fit.posterior, fit.waic, fit.sample_labels, lambda: fit.expect([0, 1])):
        with pytest.raises(ValueError, match="needs the fitted data"):
            call()


def test_memory_does_not_grow_with_the_draws():
    y = np.linspace(-3, 3, 5000)
    fit = normal_fit(np.full((2, 200, 2), 0.5), [-1, 1], 1, y)
    tracemalloc.start()
    fit.posterior(), fit.predict(), fit.waic(), fit.expect(np.square)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * y.nbytes


def test_too_many_labels_are_refused():
    fit = normal_fit(np.full((4, 1000, 2), 0.5), [-1, 1], 1, np.zeros(300_000))
    with pytest.raises(ValueError, match="at most 1,000,000,000"):
        fit.sample_labels()


def test_nearly_singular_covariances():
    fit = fit_of(*example("multivariate_normal"))
    parameters = fit._parameters.copy()
    parameters[..., 1, 0, 2:] = [3, 0, 3, 1e-9]  # L Lᵀ rounds to a singular matrix
    fit._store(_parameters=parameters)
    values, labels = fit.sample_predictive(200, rng=0, return_labels=True)
    assert np.ptp(np.diff(values[labels == 1])) < 2 < np.ptp(values[labels == 1, 0])
    assert_allclose(fit.mean_mixture()._parameters[1, 0, 2:], [3, 0, 3, 1e-9], rtol=1e-5)
