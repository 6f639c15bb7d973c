"""What the plots draw, read back from their artists."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from synthetic_fits import EXAMPLES, example, fit_of

import mixwell as mw

pytest.importorskip("matplotlib").use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label)).get_data()


def bars(ax):
    heights, edges, _ = ax.patches[0].get_data()
    return heights * np.diff(edges), edges


@pytest.mark.parametrize("family", EXAMPLES)
def test_every_family_has_a_default_plot(family):
    fit = fit_of(*example(family))
    for ax in (fit.plot(), fit.mean_mixture().plot()):
        assert np.isfinite(line(ax, "component 1")[1]).any()


@pytest.mark.parametrize("family", ["normal", "exponential", "poisson", "binomial"])
def test_curves_are_the_fits_own_answers(family):
    fit = fit_of(*example(family))
    ax = fit.plot(interval=0.5)
    x, total = line(ax, "mixture")
    assert_allclose(total, fit.pdf(x))
    assert_allclose(line(ax, "component 0")[1] + line(ax, "component 1")[1], total)
    assert_allclose(bars(ax)[0].sum(), 1)
    top = np.quantile(fit.map(lambda m: m.pdf(x)), 0.75, axis=(0, 1)).max()
    assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 1].max(), top)
    x, membership = line(fit.plot(kind="membership"), "component 1")
    assert_allclose(membership, fit.posterior(x)[:, 1])


def test_one_column_of_several_is_a_marginal():
    mixture = example("multivariate_normal")[2][0]
    x, density = line(mixture.plot(columns=1), "mixture")
    mean, variance = mixture.components.mean[:, 1], mixture.components.variance[:, 1]
    assert_allclose(density, stats.norm.pdf(x[:, None], mean, variance**0.5) @ mixture.weights)


def test_a_narrow_peak_is_not_missed():
    x, density = line(mw.Mixture([1, 1], mw.Normal([0, 5000], sd=[1, 300])).plot(), "mixture")
    assert_allclose(np.trapezoid(density[x < 4], x[x < 4]), 0.5, rtol=0.01)


def test_scipy_components():
    mixture = mw.Mixture([1, 2], [stats.t(3), stats.gamma(4)])
    x, density = line(mixture.plot(), "mixture")
    assert_allclose(density, mixture.pdf(x))


def test_differing_trials_are_averaged():
    _, family, mixtures = example("binomial")
    fit = fit_of(mw.Observed([0, 3, 20], trials=[3, 3, 20]), family, mixtures)
    x, mass = line(fit.plot(), "mixture")
    assert_allclose([mass.sum(), mass[-1]], [1, fit.pdf()[2] / 3])
    assert x[-1] == 20


def test_binned_data_keep_their_bins_and_open_ends_are_marked():
    _, family, mixtures = example("normal")
    data = mw.Interval([-np.inf, 0, 1, 3], [0, 1, 3, 7])
    ax = fit_of(data, family, mixtures, counts=np.array([1, 2, 3, 4])).plot()
    assert_allclose(bars(ax)[0], [0.2, 0.3, 0.4])
    assert_array_equal(bars(ax)[1], [0, 1, 3, 7])
    assert_array_equal(line(ax, "left-censored (10.0%)")[0], [0])


def test_rounded_data_show_no_false_teeth():
    _, family, mixtures = example("normal")
    mass = bars(fit_of(np.arange(101).repeat(7) / 10, family, mixtures).plot())[0]
    assert_allclose(mass[:-1], mass[0])


@pytest.mark.parametrize("data", [[2.0], [2.0, 2.0], [0, 1e-9, 2e-9, 1e9], mw.Interval(low=[1, 1])])
def test_degenerate_data(data):
    _, family, mixtures = example("normal")
    assert np.isfinite(line(fit_of(data, family, mixtures).plot(), "mixture")).all()


@pytest.mark.parametrize("family", ["multivariate_normal", "normal columns"])
def test_an_ellipse_holds_its_share_of_the_component(family):
    fit = fit_of(*example(family))
    components = fit.mean_mixture().components
    covariance = getattr(components, "covariance", None)
    covariance = np.diag(components.variance[0]) if covariance is None else covariance[0]
    outline = np.transpose(line(fit.plot(interval=0.8), "component 0")) - components.mean[0, :2]
    distances = (outline @ np.linalg.inv(covariance[:2, :2]) * outline).sum(axis=1)
    assert_allclose(distances, stats.chi2(2).ppf(0.8))


def test_a_profile_shows_each_level():
    fit = fit_of(*example("categorical"))
    shown, p = line(fit.plot(), "component 1")[1], fit.summary()["p"].median[1]
    assert_allclose(shown, [*p[0], np.nan, *p[1, :2]])


@pytest.mark.parametrize("family", ["multivariate_normal", "categorical"])
def test_names_are_not_mathtext(family):
    data, family, mixtures = example(family)
    names = [r"$\bad{$", "from $1 to $2"]
    fit = fit_of(pytest.importorskip("pandas").DataFrame(data, columns=names), family, mixtures)
    for ax in (fit.plot(columns=names[::-1]), fit.plot_trace(f"{list(fit.summary())[2]}")[0]):
        ax.figure.canvas.draw()  # which fails on bad mathtext
        texts = [ax.get_ylabel(), ax.get_title("left"), *map(str, ax.get_xticklabels())]
        assert any("bad{" in text for text in texts)


def test_traces():
    fit = fit_of(*example("normal"))
    assert len(fit.plot_trace()) == 6
    panels = fit.plot_trace(["mean", "weights[1]"])
    assert [ax.get_title("left") for ax in panels] == ["mean[0]", "mean[1]", "weights[1]"]
    assert_array_equal(panels[1].lines[1].get_ydata(), fit.draws["mean"][1, :, 1])
    with pytest.raises(ValueError, match="parameters must.*'sd'"):
        fit.plot_trace("sd")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"kind": "ellipses"}, ValueError),
        ({"columns": "z"}, ValueError),
        ({"columns": [1]}, ValueError),
        ({"columns": []}, ValueError),
        ({"bins": [2, 1]}, ValueError),
        ({"bins": 2.5}, TypeError),
        ({"ax": 3}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=f"{next(iter(options))} must"):
        fit_of(*example("normal")).plot(**options)
