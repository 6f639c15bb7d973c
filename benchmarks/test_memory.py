"""Peak memory, and growth up to 10⁸ rows. The peaks are the kernel's, so these need Linux."""

import ctypes
import platform
import re
from pathlib import Path

import numpy as np
import pytest

import mixwell as mw

from .cases import FULL, Case, each, vary
from .harness import Seconds, best_time, scaled
from .test_arrays import log_densities

SLACK = 4 * 10**6  # bytes that scoring may use beyond its result
SHORT = {"draws": 20, "warmup": 20, "thin": 1, "chains": 2, "rng": 0}

pytestmark = [
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs Linux and glibc"),
    pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning"),
]


def resident_peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def record_peak(cell, label, call, x):
    """How far `call(x)` raises the resident memory."""
    call(x[:5000])  # loads the code
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_peak()
    result = call(x)
    used = resident_peak() - before
    if isinstance(result, np.ndarray):
        cell.memory("Memory, scoring", label, used, result.nbytes + SLACK)
    else:
        draws = sum(values.nbytes for values in getattr(result, "draws", {}).values())
        cell.memory("Memory, fitting", label, used, 3 * x.nbytes + draws)


@pytest.mark.target
@each(Case(k=8), Case(k=8, dtype="float32"), Case("poisson", k=8), Case(FULL, d=8))
def test_scoring(cell, case):
    for name in ("posterior", "logpdf", "predict"):
        record_peak(cell, f"Mixture.{name}, {case}", getattr(case.mixture, name), case.x)


@pytest.mark.target
@each(*vary(Case(k=8), order="CF"))
def test_arrays(cell, case):
    a = log_densities(case)
    record_peak(cell, f"posterior, {case}", mw.posterior, a)
    record_peak(cell, f"logsumexp, {case}", lambda a: mw.logsumexp(a, axis=1), a)


@pytest.mark.target
@each(Case(), Case(dtype="float32"), Case("poisson"), *vary(Case(d=8), family=[FULL, "bernoulli"]))
def test_fitting(cell, case):
    model = case.k, case.family
    record_peak(cell, f"gibbs, {case}", lambda x: mw.gibbs(x, *model, **SHORT), case.x)
    record_peak(cell, f"em, {case}", lambda x: mw.em(x, *model, rng=0), case.x)


@pytest.mark.target
@pytest.mark.parametrize("name", ["Mixture.posterior", "gibbs"])
def test_hundred_million_rows(cell, name):
    """Sorting is n log n and no cache holds the data, so a row may cost twice as much as at 10⁷."""
    mixture = Case(k=2).mixture
    x = mixture.sample(scaled(10**8), rng=0)
    call = (lambda x: mw.gibbs(x, 2, **SHORT)) if name == "gibbs" else mixture.posterior
    record_peak(cell, f"{name}, n = 10⁸, k = 2", call, x)
    tenth = {"n = 10⁷": lambda: Seconds(10 * best_time(lambda: call(x[: len(x) // 10])))}
    cell("Time at n = 10⁸", name, lambda: call(x), tenth, target=1 / 2, per=len(x))
