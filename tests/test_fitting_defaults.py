"""Default fits of awkward data. An unexpected ConvergenceWarning fails a test."""

import numpy as np
import pytest
from scipy import stats

import mixwell as mw

X6 = np.array([0, 1, 2, 10, 11, 12.0])
Z = np.repeat([0, 1], 150)
NOISE = np.random.default_rng(0).normal(size=(3, 300))
Y = NOISE[0] + 8 * Z


def median(fit, name):
    return np.median(fit.draws[name], axis=(0, 1))


def same_split(labels, truth):
    return len(set(zip(labels, truth, strict=True))) == len(set(truth)) == len(set(labels))


@pytest.mark.parametrize(
    ("data", "unit"),
    [((X6 + 3e4).astype(np.float32), 1), (X6 + 1e9, 1), (X6 * 1e-6, 1e-6), (X6 * 1e90, 1e90)],
)
def test_units_and_offsets(data, unit):
    variance = mw.em(data, 2, prior="flat", rng=0).mixture.components.variance
    np.testing.assert_allclose(variance, 2 / 3 * unit**2, rtol=1e-9)
    moved, plain = (median(mw.gibbs(y, 2, rng=0), "variance") for y in (data, X6))
    np.testing.assert_allclose(moved, plain * unit**2, rtol=0.2)


@pytest.mark.parametrize(
    ("data", "k", "sds"),
    [
        (NOISE[0] + 5000 * Z, 2, [1, 1]),
        (np.append(Y, 1e6), 3, [1, 1]),
        (NOISE[0] * 1000.0**Z + 500 * Z, 2, [1, 1000]),
        (Y.round(), 2, [1.04, 1.04]),
    ],
    ids=["far apart", "outlier", "spreads", "rounded"],
)
def test_spreads_are_not_blurred(data, k, sds):
    np.testing.assert_allclose(median(mw.gibbs(data, k, rng=0), "variance")[:2] ** 0.5, sds, 0.12)
    np.testing.assert_allclose(mw.em(data, k, rng=0).mixture.components.sd[:2], sds, 0.12)


@pytest.mark.parametrize("family", ["normal", "multivariate_normal"])
@pytest.mark.parametrize("other", [1000 * NOISE[1], 0 * Y, 0 * Y + 0.1, Y, 3 - 2 * Y])
def test_a_useless_column_leaves_the_split(other, family):
    for data in (np.column_stack([Y, other]), np.column_stack([other, Y])):
        assert same_split(mw.gibbs(data, 2, family, rng=0).predict(), Z)
        for prior in (None, "flat"):
            assert same_split(mw.em(data, 2, family, prior=prior, rng=0).mixture.predict(data), Z)


@pytest.mark.parametrize("between", [0 * Y, 5 - 2 * Y], ids=["constant", "collinear"])
def test_redundant_columns_leave_the_other_covariances(between):
    data = np.column_stack([Y, Y + NOISE[1]])
    wider = np.column_stack([0 * Y + 7, Y, between, data[:, 1]])
    plain, padded = mw.gibbs(data, 2, rng=0), mw.gibbs(wider, 2, rng=0)
    assert padded.logpdf().std() == pytest.approx(plain.logpdf().std(), rel=0.03)
    order = median(padded, "mean")[:, 1].argsort()
    covariance = padded.draws["covariance"].mean((0, 1))[order, 1::2, 1::2]
    np.testing.assert_allclose(covariance, plain.draws["covariance"].mean((0, 1)), rtol=0.03)
    spread = padded.draws["mean"].std((0, 1))[order, 1::2]
    np.testing.assert_allclose(spread, plain.draws["mean"].std((0, 1)), rtol=0.1)


def test_ties_do_not_collapse_a_variance():
    fit = mw.gibbs([5] * 20 + [9] * 20, 3, rng=0)
    assert fit.draws["variance"].min() >= 16 / 12
    assert fit.draws["mean"][fit.draws["weights"] < 0.02].std() > 2  # empty, so from the prior


def test_stamps(shared):
    fit = mw.gibbs(np.loadtxt(shared / "data/stamps.csv", skiprows=1), 3, rng=0)
    np.testing.assert_allclose(median(fit, "mean"), [0.071, 0.079, 0.099], atol=0.001)
    assert median(fit, "variance").min() > 0.001**2


@pytest.mark.parametrize(
    ("data", "k", "family"),
    [([3.0], 1, None), ([3.0], 2, None), ([[1, 2.0]], 2, None), ([1, 2, 5], 5, None)]
    + [(np.zeros(50), 2, family) for family in ("normal", "poisson", "bernoulli", "categorical")],
)
def test_hardly_any_information(data, k, family):
    assert np.isfinite(mw.gibbs(data, k, family, rng=0).logpdf()).all()
    for prior in (None, "flat"):
        result = mw.em(data, k, family, prior=prior, rng=0)
        assert result.log_likelihood == pytest.approx(result.mixture.logpdf(data).sum())
        assert np.abs(result.mixture.components.mean).max() <= 5


def test_one_component():
    draws = mw.gibbs(Y, 1, rng=0).draws["mean"]
    assert draws.mean() == pytest.approx(Y.mean(), abs=0.03)
    assert draws.std() == pytest.approx(stats.sem(Y), rel=0.07)


def test_chains_agree_on_labels_when_first_means_are_equal():
    fit = mw.gibbs(np.column_stack([NOISE[1], NOISE[0] + 10 * Z - 5]), 2, rng=0)
    means = fit.draws["mean"].mean(1)
    np.testing.assert_allclose(np.abs(means), np.broadcast_to([0, 5], means.shape), atol=0.3)
    assert np.ptp(means, axis=0).max() < 0.05


def test_controls_do_not_dilute_the_weights():
    y = np.random.default_rng(0).normal(np.repeat([0, 8], [840, 160]))
    labels = np.repeat([0, -1], [200, 800])
    for inform, weight in (False, 0.2), (True, 0.16):
        model = {"labels": labels, "labels_inform_weights": inform, "rng": 0}
        assert median(mw.gibbs(y, 2, **model), "weights")[1] == pytest.approx(weight, abs=0.003)
        assert mw.em(y, 2, **model).mixture.weights[1] == pytest.approx(weight, abs=0.001)


@pytest.mark.parametrize("zero", [0, 1])
def test_zero_inflation(zero):
    rng = np.random.default_rng(0)
    y, rates = rng.poisson(3, 3000) * (rng.random(3000) > 0.3), [None, None]
    rates[zero] = 0
    fit = mw.gibbs(y, 2, "poisson", fixed={"rate": rates}, rng=0)
    assert not fit.draws["rate"][..., zero].any()
    assert median(fit, "weights")[zero] == pytest.approx(0.3, abs=0.03)


def test_rival_modes_are_reported():
    corner = NOISE[:2, :60].T + 10
    y = np.concatenate([corner, -corner, corner[:, ::-1] * [1, -1], corner[:, ::-1] * [-1, 1]])
    with pytest.warns(mw.ConvergenceWarning, match="rival modes"):
        mw.gibbs(y, 2, "normal", shared_variance=True, thin=1, rng=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_negligible_mode_raises_no_alarm(seed):
    y = np.concatenate([NOISE[0] - 30, NOISE[1], NOISE[2] + 33])
    assert mw.gibbs(y, 2, shared_variance=True, rng=seed).converged


def test_other_causes_are_named():
    with pytest.warns(mw.ConvergenceWarning, match="too many components"):
        mw.gibbs(Y, 4, warmup=100, thin=1, rng=0)
    with pytest.warns(mw.ConvergenceWarning, match="too short"):
        mw.gibbs(Y, 2, draws=20, rng=0)


@pytest.mark.parametrize(("n", "sd", "gap"), [(300, 1, 3), (3000, 1, 2.5), (50_000, 3, 12)])
def test_whole_numbers_do_not_each_get_a_component(n, sd, gap):
    rng = np.random.default_rng(0)
    x = np.round(rng.normal(0, sd, n) + gap * (rng.random(n) < 0.4))
    assert mw.infer_k(x, rng=0).mode == 2
    exact, binned = (
        mw.em(data, 2, prior="flat", rng=0).mixture.components.variance
        for data in (x, mw.Interval(x - 0.5, x + 0.5))
    )
    np.testing.assert_allclose(exact, binned + 1 / 12, rtol=0.05)  # Sheppard's correction


def test_a_few_tied_values_still_get_a_component_each():
    mixture = mw.em(np.repeat([0, 10, 20, 30], 200), 4, rng=0).mixture
    np.testing.assert_allclose(mixture.components.mean, [0, 10, 20, 30], atol=0.1)
