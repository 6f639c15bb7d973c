"""From the caller's arguments to a `KPosterior`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import check_integer, seed_key, thread_count
from .._errors import ConvergenceWarning
from .._fitting.arrange import arrange
from .._fitting.gibbs import Run
from .._fitting.ownership import private_rows
from .._fitting.problem import Problem
from .._fitting.specification import ModelOptions
from .._fitting.target import Target
from .._limits import MAX_UNKNOWN_COMPONENTS
from .._progress import Progress
from .accuracy import limit_problem
from .expedition import LEAST_DRAWS, Expedition
from .k_prior import read_k_prior
from .model import read_problem
from .posterior import KPosterior

if TYPE_CHECKING:
    from .._arguments import Seed

_SKETCHED_K = 8  # the sketch is sized for so many components


def infer_k(
    data: Any,
    family: str | None = None,
    *,
    max_k: int = 30,
    k_prior: ArrayLike | None = None,
    draws: int | None = None,
    warmup: int | None = None,
    chains: int = 4,
    thin: int | None = None,
    rng: Seed | None = None,
    workers: int = -1,
    progress: bool | None = None,
    **model: Unpack[ModelOptions],
) -> KPosterior:
    """Find the posterior probability of each number of components, from 1 to `max_k`.

    `k_prior` gives their relative prior probabilities, which are equal by default. Given k, the
    model is that of `gibbs`, and so are the other arguments. Every iteration counts towards the
    probabilities, and `draws` of each chain are kept for `logpdf`: by default 1,000, or fewer on
    large data. With `thin=None` the run grows until the probabilities are accurate, or a budget
    of work is spent.

    `labels`, `fixed` and priors that differ by component are refused, since they tell the
    components apart. A `ConvergenceWarning` is issued if the run has not converged, and a
    `UserWarning` if `max_k` itself is probable.
    """
    max_k = check_integer("max_k", max_k, 1, MAX_UNKNOWN_COMPONENTS)
    log_k_prior = read_k_prior(k_prior, max_k)
    log_k_prior = log_k_prior[: np.flatnonzero(log_k_prior > -np.inf)[-1] + 1]
    run = Run.read(LEAST_DRAWS if draws is None else draws, warmup, chains, thin)
    threads = thread_count(workers)
    with Progress(progress, "sweep") as bar:
        problem = read_problem(data, len(log_k_prior), family, model)
        run.check_storage(problem)
        key = seed_key(rng)
        observations, counts, _ = private_rows(problem.observations, problem.counts)
        arrangement = arrange(problem.schema, observations, counts, None, thorough=True)
        sketched: Problem = problem.with_k(min(problem.k, _SKETCHED_K))
        target = Target.of(sketched, arrangement, counts is not None, key)
        expedition = Expedition(
            replace(target, specification=problem), log_k_prior, key, threads, bar
        )
        expedition.warm_up(run)
        if draws is None:
            run = replace(run, draws=expedition.affordable_draws())
        shares, points, thin = expedition.draw(run)
    result = KPosterior(
        problem.schema,
        shares,
        points,
        max_k=max_k,
        prior=problem.prior,
        observations=observations,
        counts=counts,
        warmup=expedition.warmup,
        thin=thin,
    )
    if (message := result._convergence_problem) is not None:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if (message := limit_problem(result.probabilities, max_k)) is not None:
        warnings.warn(message, stacklevel=2)
    return result
