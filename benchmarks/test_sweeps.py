"""Gibbs sweeps through `Sampler`, and EM steps."""

from dataclasses import replace

import numpy as np
import pytest

import mixwell as mw
from mixwell._fitting.arrange import arrange
from mixwell._fitting.problem import Problem
from mixwell._fitting.target import Target, read_start

from . import cases, peers
from .cases import FULL, WIDE, Case, each, vary

SETTLED = 20  # sweeps, after which the data have been sorted or collapsed


def on_new_data(case, data=None, **options):
    data = case.data if data is None else data
    sampler = case.sampler(data, **options)
    return lambda: sampler.sweep(data=data)


def on_fixed_data(case, data=None, times=1, **options):
    sampler = case.sampler(data, **options)
    sampler.sweep(SETTLED)
    return lambda: sampler.sweep(times)


def time_sweeps(cell, case, new=1, fixed=1, suffix=""):
    """Both kinds of sweep, with their targets. None leaves one out."""
    kinds = {"new": (on_new_data, new), "fixed": (on_fixed_data, fixed)}
    others, options = peers.sweeps(case), {"limit": peers.read_once(case.x), "per": case.rows}
    for kind, (prepare, target) in kinds.items():
        if target is not None:
            name = f"Sweep on {kind} data{suffix}"
            cell(name, case, prepare(case), others, target=target, **options)


@pytest.mark.target
@each(*cases.BY_K)
def test_normal(cell, case):
    time_sweeps(cell, case, new=8, fixed=40)


@pytest.mark.target
@pytest.mark.parametrize(("apart", "target"), [(6, 200), (1, 20)])
def test_separation(cell, apart, target):
    time_sweeps(cell, Case(k=2, apart=apart), new=None, fixed=target)


@pytest.mark.target
@each(*cases.BY_FAMILY)
def test_other_families(cell, case):
    time_sweeps(cell, case, new=5, fixed=None, suffix=", other families")


@pytest.mark.target
@each(WIDE[0][0])
def test_eight_columns(cell, case):
    target = {"bayesm": 8, "NumPy": 5}
    time_sweeps(cell, case, new=None, fixed=target, suffix=", full covariance")


@pytest.mark.target
@each(*vary(Case(n=300), k=cases.SMALL_K))
def test_300_rows(cell, case, times=2000):
    ours, others = on_fixed_data(case, times=times), peers.sweeps(case, times)
    del others["NumPy"]  # far the slowest here
    target = {"bayesm": 20, "fastest": 1}
    cell("Sweep at n = 300", case, ours, others, target=target, per=times, unit="sweep")


@pytest.mark.target
@each(*vary(Case("poisson", n=10**7), k=[2, 8]))
def test_poisson_counts(cell, case, times=100):
    ours, small = (on_fixed_data(c, times=times) for c in (case, replace(case, n=10**4)))
    options = {"target": 1 / 2, "per": times, "unit": "sweep"}
    cell("Sweep over counts", case, ours, {"n = 10,000": small}, **options)


def time_incomplete(cell, name, case, label, data, **model):
    ours, complete = on_fixed_data(case, data, **model), {"new complete data": on_new_data(case)}
    cell(name, label, ours, complete, target=1 / 3, per=case.rows)


@pytest.mark.target
@each(Case(), *vary(Case(n=10**5, d=8), family=["normal", FULL, "bernoulli", "categorical"]))
def test_missing(cell, case):
    x = np.where(peers.generator().random(case.x.shape) < 0.1, np.nan, case.x)
    time_incomplete(cell, "Sweep, 10% of cells missing", case, case, x, nan_policy="omit")


@pytest.mark.target
@each(*vary(Case(), family=["normal", "exponential", "poisson"]))
def test_censored(cell, case):
    x, rng = case.x, peers.generator()
    limit, chosen = np.quantile(x, 0.9), rng.random(len(x)) < 0.1
    forms = {
        "one limit": mw.Interval(np.minimum(x, limit), np.where(x > limit, np.inf, x)),
        "a limit a row": mw.Interval(x, np.where(chosen, np.inf, x)),
    }
    for form, data in forms.items():
        time_incomplete(cell, "Sweep, 10% of rows censored", case, f"{case}, {form}", data)


@each(
    *cases.SIZES,
    *cases.MANY_COMPONENTS,
    *cases.SINGLE,
    *cases.COLUMNS,
    *cases.FAMILIES_AT_32,
    *vary(Case(), family=cases.FAMILIES[1:]),
    Case(FULL, n=10**4, d=256),
)
def test_matrix(cell, case):
    time_sweeps(cell, case)


@pytest.mark.every_isa
@each(Case(k=2), Case(k=8), WIDE[0][0])
def test_instruction_set(cell, case):
    time_sweeps(cell, case)


@each(*vary(Case(), family=["normal", "poisson"]), Case("bernoulli", n=10**5, d=8))
@pytest.mark.parametrize("times", [5, 20, 100])
def test_setting_up(cell, case, times):
    """A whole short run, beside one that is kept from sorting or collapsing its data."""

    def direct():
        sweep = on_new_data(case)
        for _ in range(times):
            sweep()

    cell(
        "Short run, with setting-up",
        f"{case}, {times} sweeps",
        lambda: case.sampler().sweep(times),
        {"direct sweeps": direct},
        per=case.rows * times,
    )


def time_em_step(cell, case, target=1):
    """`em` has no public single step, so this times the one that it uses, `Chain.maximise`."""
    problem = Problem.read(case.x, case.k, case.family, {})
    rows = arrange(problem.schema, problem.observations, None, None, thorough=True)
    fitted = Target.of(problem, rows, False, 0)
    chain, dataset = fitted.chain(read_start(problem, case.mixture)), fitted.dataset
    model, x = peers.sklearn_model(case)
    others = {
        "scikit-learn": lambda: model._m_step(x, model._e_step(x)[1]),
        "mclust": peers.mclust(case, "mstepMODEL(x, estepMODEL(x, model)$z)"),
    }
    options = {"limit": peers.read_once(x), "target": target, "per": len(x)}
    cell("EM step", case, lambda: chain.maximise(dataset, 1), others, **options)


@pytest.mark.target
@pytest.mark.parametrize(("case", "ratio"), WIDE, ids=str)
def test_em_step(cell, case, ratio):
    time_em_step(cell, case, {"scikit-learn": ratio, "fastest": 1})


@each(Case(k=2), Case(k=8), Case(n=100), Case(n=10**5, k=32), Case(n=10**5, d=8))
def test_em_step_matrix(cell, case):
    time_em_step(cell, case)
