"""Two threads beside one."""

import pytest

import mixwell as mw

from .cases import WIDE, Case, each
from .test_arrays import log_densities
from .test_sweeps import on_fixed_data, on_new_data


def time_threads(cell, label, case, prepare, target=1):
    """`prepare(workers)` gives the call."""
    options = {"target": target, "per": case.rows, "cores": 2}
    cell("Two threads", f"{label}, {case}", prepare(2), {"one thread": prepare(1)}, **options)


def with_workers(function, *arguments, **options):
    return lambda workers: lambda: function(*arguments, workers=workers, **options)


@pytest.mark.target
@each(Case(k=8), WIDE[0][0])
def test_compute_bound(cell, case):
    time_threads(cell, "logpdf", case, with_workers(case.mixture.logpdf, case.x), 1.8)
    time_threads(cell, "sweep on new data", case, lambda w: on_new_data(case, workers=w), 1.8)


@each(Case(k=2), Case(k=8))
def test_memory_bound(cell, case):
    time_threads(cell, "posterior", case, with_workers(mw.posterior, log_densities(case)))
    time_threads(cell, "Mixture.posterior", case, with_workers(case.mixture.posterior, case.x))
    time_threads(cell, "sweep on fixed data", case, lambda w: on_fixed_data(case, workers=w))


@each(Case(n=10**5))
def test_whole_fit(cell, case):
    time_threads(cell, "gibbs", case, with_workers(mw.gibbs, case.x, case.k, rng=0))
