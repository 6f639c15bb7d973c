"""A fit's draws, summary, warnings, pickles and export."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from synthetic_fits import EXAMPLES, example, fit_of, normal_fit, reference_fit

import mixwell as mw
from mixwell._results.convergence import convergence_problem

SHAPE = (4, 1000)


def healthy(k=2):
    """Independent draws of weights, means and variances."""
    rng = np.random.default_rng(0)
    mean = rng.normal(5 * np.arange(k), 0.1, (*SHAPE, k))
    return rng.dirichlet([50] * k, SHAPE), mean, rng.gamma(100, 0.01, (*SHAPE, k))


def named_fit(family, names):
    data, family, mixtures = example(family)
    frame = pytest.importorskip("pandas").DataFrame(data, columns=names)
    return fit_of(frame, family, mixtures)


def test_reference_draws_recover_the_truth():
    y = mw.Mixture([0.3, 0.7], mw.Normal([0, 6], sd=1)).sample(400, rng=0)
    fit = reference_fit(y, {"weights": [0.5, 0.5], "mean": [0.0, 6.0], "variance": [1.0, 1.0]})
    summary = fit.summary()
    assert fit.converged and convergence_problem(fit) is None
    assert repr(fit) == "Fit(family='normal', k=2, chains=4, draws=500, converged=True)"
    for name, truth in {"weights": [0.3, 0.7], "mean": [0, 6], "variance": [1, 1]}.items():
        assert np.all(np.abs(summary[name].mean - truth) < 4 * summary[name].sd)


@pytest.mark.parametrize("family", EXAMPLES)
def test_draws_map_and_the_mean_mixture_agree(family):
    data, family, mixtures = example(family)
    fit = fit_of(data, family, mixtures)
    assert_allclose(fit.draws["weights"], np.reshape([m.weights for m in mixtures], (2, 6, 2)))
    assert_allclose(fit.map(lambda m: m.mean)[1, 2], mixtures[8].mean)
    estimate = fit.mean_mixture()
    assert_allclose(estimate.weights, fit.draws["weights"].mean(axis=(0, 1)))
    for name, value in fit._schema.unpack(estimate._parameters).items():
        assert_allclose(value, fit.draws[name].mean(axis=(0, 1)))
        assert_allclose(value, fit.summary()[name].mean)


def test_a_fit_cannot_be_changed():
    fit = normal_fit(*healthy(), np.array([0.0, 5.0]))
    assert_array_equal(fit.predict(), [0, 1])
    fit.draws.clear()
    with pytest.raises(ValueError, match="read-only"):
        fit.draws["mean"][0] = 0
    with pytest.raises(AttributeError):
        fit.thin = 2


@pytest.mark.parametrize("family", ["binomial", "categorical"])
def test_pickles(family):
    fit = fit_of(*example(family), counts=np.arange(40), labels=np.arange(40) % 3 - 1)
    copy, summary, waic = pickle.loads(pickle.dumps((fit, fit.summary(), fit.waic())))
    assert_array_equal(copy.posterior(), fit.posterior())
    assert repr(copy.summary()) == repr(summary) and copy.waic().elpd == waic.elpd
    with pytest.raises(ValueError, match="format 99"):
        copy.__setstate__(fit.__getstate__() | {"format": 99})


def test_the_summary_holds_each_parameters_statistics():
    weights, mean, variance = healthy()
    summary = normal_fit(weights, mean, variance).summary(interval=0.5)
    assert list(summary) == [f"{v}[{j}]" for v in ("weights", "mean", "variance") for j in (0, 1)]
    draws = mean[..., 1]
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.5, 0.25, 0.75])]
    assert_allclose(summary["mean[1]"][:5], expected)
    assert repr(summary).split()[:5] == ["mean", "sd", "median", "25%", "75%"]
    pytest.importorskip("pandas")
    assert summary.to_pandas().loc["mean[1]", "rhat"] == summary["mean"].rhat[1]


@pytest.mark.parametrize(
    ("interval", "error"), [(95, ValueError), (0, ValueError), ("a", TypeError)]
)
def test_bad_intervals(interval, error):
    with pytest.raises(error, match="interval must"):
        normal_fit(*healthy()).summary(interval)


def test_names_reach_the_summary_as_text():
    fit = named_fit("multivariate_normal", ["<b>", "y"])
    rows = [row for row in fit.summary() if row.startswith("covariance[0")]
    assert rows == ["covariance[0, <b>, <b>]", "covariance[0, <b>, y]", "covariance[0, y, y]"]
    assert "<b>" not in fit.summary()._repr_html_()
    assert (fit.columns, fit.levels) == (["<b>", "y"], None)

    fit = named_fit("categorical", ["colour", "ok"])
    assert list(fit.summary())[-3:] == ["p[1, colour, red]", "p[1, ok, no]", "p[1, ok, yes]"]
    assert fit.levels == [["blue", "green", "red"], ["no", "yes"]]


def test_fixed_parameters_are_not_judged_but_stuck_ones_are():
    weights, mean, variance = healthy()
    mean[..., 0] = 0.1
    fixed = normal_fit(weights, mean, variance, free={"mean": np.array([False, True])})
    assert fixed.converged and np.isnan(fixed.summary()["mean[0]"].rhat)
    assert fixed.mean_mixture().components.mean[0] == fixed.summary()["mean[0]"].mean == 0.1
    assert "mean[0] has R-hat inf" in convergence_problem(normal_fit(weights, mean, variance))


def test_structural_constants_are_not_judged():
    _, mean, variance = healthy(k=1)
    assert normal_fit(1.0, mean, variance).converged
    nothing = dict.fromkeys(["mean", "variance"], np.False_)
    fit = normal_fit(np.ones((1, 1, 1)), 0, 1, free=nothing)
    assert fit.converged and fit.summary()["variance[0]"].upper == 1


def test_a_shared_variance_is_one_parameter():
    weights, mean, variance = healthy()
    fit = normal_fit(weights, mean, variance[..., :1], shared_variance=True)
    assert fit._layout.size == 5 and fit.summary()["variance[0]"] == fit.summary()["variance[1]"]


def slowly(seed):
    return lfilter([0.2], [1, -0.98], np.random.default_rng(seed).normal(size=SHAPE))


@pytest.mark.parametrize("length", [1, 3, 50])
def test_a_short_run_is_called_short(length):
    fit = normal_fit(*(draws[:, :length] for draws in healthy()))
    assert not fit.converged and "too short" in convergence_problem(fit)
    assert convergence_problem(fit) in repr(fit.summary())


def test_slow_chains_are_told_to_thin():
    weights, mean, variance = healthy()
    mean[..., 1] = 5 + slowly(0)
    problem = convergence_problem(normal_fit(weights, mean, variance, np.zeros(500)))
    assert "mean[1] has" in problem and "move slowly. Try thin=" in problem


def test_rival_modes_are_named():
    weights, mean, variance = healthy()
    variance[3, :, 0] += 2
    problem = convergence_problem(normal_fit(weights, mean, variance))
    assert "variance[0] has" in problem and "rival modes" in problem


def test_a_spare_component_is_named():
    weights, mean, variance = healthy(k=3)
    weights[..., 1] *= np.exp(2 * slowly(0) - 4)
    fit = normal_fit(weights / weights.sum(-1, keepdims=True), mean, variance, np.zeros(500))
    assert "component 1 is at times nearly empty. Try k=2" in convergence_problem(fit)


@pytest.fixture
def arviz():
    return pytest.importorskip("arviz")


@pytest.mark.filterwarnings("ignore::FutureWarning")
class TestArviz:
    def test_diagnostics_agree(self, arviz):
        fit = normal_fit(*healthy())
        data, summary = fit.to_arviz(), fit.summary()
        for name in fit.draws:
            assert data["posterior"][name].dims == ("chain", "draw", "component")
            assert_allclose(arviz.rhat(data)[name], summary[name].rhat)
            assert_allclose(arviz.ess(data)[name], summary[name].ess_bulk)
            assert_allclose(arviz.mcse(data)[name], summary[name].mcse)

    def test_names_become_coordinates(self, arviz):
        fit = named_fit("multivariate_normal", ["a", "b"])
        entry = fit.to_arviz()["posterior"]["covariance"].sel(column="b", other_column="a")
        assert_array_equal(entry, fit.draws["covariance"][..., 1, 0])
        p = named_fit("categorical", ["colour", "ok"]).to_arviz()["posterior"]["p"]
        assert p.sel(column="ok").level_name.values.tolist() == ["no", "yes", ""]

    @pytest.mark.parametrize("family", EXAMPLES)
    def test_the_log_likelihood_gives_the_same_waic(self, arviz, family):
        fit = fit_of(*example(family), counts=np.arange(40) % 4, labels=np.arange(40) % 3 - 1)
        each = fit.to_arviz(log_likelihood=True)["log_likelihood"]["x"].values.reshape(12, 60)
        pointwise = np.log(np.exp(each).mean(axis=0)) - each.var(axis=0, ddof=1)
        assert_allclose(pointwise.sum(), fit.waic().elpd)
