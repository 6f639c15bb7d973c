"""Batches of small fits, and sweeps on a local Dask cluster."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import mixwell as mw
from mixwell._core.chain import Chain
from mixwell._dask.fitting import read_target
from mixwell._fitting.arrange import arrange
from mixwell._fitting.gibbs import Run, sample
from mixwell._fitting.problem import Problem
from mixwell._fitting.target import compile_rows, model_at, read_start
from mixwell._progress import Progress

from .cases import Case
from .harness import CORES, QUICK, Seconds, on_cores, scaled
from .rlang import in_r
from .test_sweeps import on_fixed_data, on_new_data

pytestmark = [
    pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning"),
    pytest.mark.skipif(len(CORES) == 1, reason="these need two cores"),
]

SET_ROWS = 500
LOOPED_SETS = 10  # bayesm is timed on these, since all 2,000 would take many minutes


def small_sets(apart):
    count = scaled(2000, 20)
    return Case(k=2, apart=apart).mixture.sample((count, SET_ROWS), rng=0)


def iterations(fit):
    chains, draws, _ = fit.draws["weights"].shape
    return chains * (fit.warmup + draws * fit.thin)


def bayesm_loop(sets, sweeps):
    timed = f"""for (i in 1:nrow(y))
        rnmixGibbs(list(y = matrix(y[i, ])), list(ncomp = 2), list(R = {sweeps}, nprint = 0))"""
    some = sets[: 1 if QUICK else LOOPED_SETS]
    return in_r("bayesm", timed, y=some, scale=len(sets) / len(some))


@pytest.mark.target
@pytest.mark.parametrize("run", [{"warmup": 200, "thin": 1}, {}], ids=["sweeps", "defaults"])
def test_batch(cell, run):
    sets = small_sets(4)
    options = {"reduce": iterations, "rng": 0, **run}
    sweeps = round(np.mean(mw.gibbs_batch(sets[:100], 2, **options)))
    cell(
        "gibbs_batch, plain sweeps" if run else "gibbs_batch, defaults",
        f"{len(sets):,} sets of {SET_ROWS} rows, k = 2, {sweeps:,} sweeps each",
        lambda: mw.gibbs_batch(sets, 2, **options),
        {"bayesm": bayesm_loop(sets, sweeps)},
        target=20,
        per=len(sets),
        unit="set",
        cores=2,
    )


def test_ways_to_run_a_batch(cell):
    sets = small_sets(4)[:400]

    def run(**options):
        return lambda: mw.gibbs_batch(sets, 2, reduce=mw.Fit.mean_mixture, rng=0, **options)

    case, options = f"{SET_ROWS} rows, k = 2", {"per": len(sets), "unit": "set", "cores": 2}
    cell("gibbs_batch on two threads", case, run(), {"one thread": run(workers=1)}, **options)
    with on_cores(2), ProcessPoolExecutor(2, get_context("spawn")) as pool:
        run(executor=pool)()  # starts the processes
        cell("gibbs_batch on two processes", case, run(executor=pool), **options)


@pytest.fixture
def client():
    """Two workers of one thread each, which share two cores with the scheduler and the client."""
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with on_cores(2):
        client = Client(n_workers=2, threads_per_worker=1, **local)
    with client:
        yield client


def simulated(case, chunks):
    """Rows like those of `case`, made on the workers."""
    mixture = case.mixture

    def draw(block, block_id):
        return mixture.sample(len(block), rng=block_id[0])

    return da.empty(case.rows, chunks=-(-case.rows // chunks)).map_blocks(draw, meta=np.empty(0))


def stated_model(case):
    record, stated = case.prior
    return {"prior": record(**stated), "concentration": case.concentration}


def dask_target(case, x):
    return read_target(x, case.k, None, stated_model(case))


def dask_sweeps(case, chunks, chains=1):
    """The time of one sweep of every chain, as `gibbs` runs it, with the chunks in place."""
    sweeps = 2 if QUICK else 40

    def run():
        target = dask_target(case, simulated(case, chunks))
        start = read_start(target.specification, case.mixture)
        began = time.perf_counter()
        sample(target, Run(sweeps, 0, chains, 1), start, 0, chains, Progress(False, "sweep"))
        return Seconds((time.perf_counter() - began) / sweeps)

    return run


@pytest.mark.target
def test_sweep(cell, client):
    case = Case(n=10**8, k=2)
    problem = Problem.read(case.x, case.k, None, stated_model(case))
    unsorted = arrange(problem.schema, problem.observations, None, None, thorough=False)
    rows = compile_rows(problem, unsorted.segments)  # in place: neither sorted nor copied
    start = model_at(problem.schema, read_start(problem, case.mixture))
    chain = Chain(start, problem.packed, 0, 0, 2)
    peers = {"direct, two threads": lambda: chain.sweep(rows, 1)}
    options = {"target": 1 / 1.5, "unit": "sweep", "cores": 2}
    cell("Sweep on two Dask workers", case, dask_sweeps(case, 8), peers, **options)


# The quantities of the cost model in docs/scale.md. They have no peers.


@pytest.mark.parametrize("chunks", [2, 202])
def test_round_trip(cell, client, chunks):
    """With next to no rows, the time is L + t × chunks."""
    call = dask_sweeps(Case(n=202 * 100, k=2), chunks)
    cell("Dask round trip (L, t)", f"{chunks} chunks", call, unit="sweep", cores=2)


@pytest.mark.parametrize("chains", [1, 4])
def test_chains_share_a_round_trip(cell, client, chains):
    case = Case(n=10**8, k=2)
    call = dask_sweeps(case, 8, chains)
    cell("Dask sweep of all chains", f"{case}, {chains} chains", call, unit="sweep", cores=2)


def test_preparing(cell, client):
    case = Case(n=10**8, k=2)

    def run():
        x = simulated(case, 8).persist()
        x.sum().compute()
        began = time.perf_counter()
        dask_target(case, x)
        return Seconds(2 * (time.perf_counter() - began))

    cell("Preparing chunks, a core (a)", case, run, per=case.rows, cores=2)


@pytest.mark.parametrize("k", [2, 8])
def test_rows(cell, k):
    case = Case(n=10**7, k=k)
    cell("Sweep over sorted rows, a core (s)", case, on_fixed_data(case), per=case.rows)
    cell("Sweep over rows in place, a core (s)", case, on_new_data(case), per=case.rows)
