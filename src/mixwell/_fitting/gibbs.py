"""Fitting a mixture by MCMC, from the caller's arguments to a `Fit`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from .._arguments import check_integer, seed_key, thread_count
from .._errors import ConvergenceWarning
from .._input.forms import holds_dask
from .._limits import MAX_CHAINS, MAX_STORED_NUMBERS
from .._observations import Observations
from .._progress import Progress
from .._results.convergence import convergence_problem
from .._results.fit import Fit
from .._results.relabel import relabel
from .arrange import arrange, is_left_in_place
from .ownership import private_rows
from .problem import Problem
from .redundant import detach_redundant
from .schedule import Schedule
from .specification import ModelOptions, Specification
from .starts import find_modes, spread_over_chains
from .target import Point, Target, plain_point, read_start

if TYPE_CHECKING:
    from .._arguments import Seed
    from .._mixture import Mixture

_MOST_ITERATIONS = 10**12


def gibbs(
    data: Any,
    k: int,
    family: str | None = None,
    *,
    draws: int = 1000,
    warmup: int | None = None,
    chains: int = 4,
    thin: int | None = None,
    init: Mixture | None = None,
    rng: Seed | None = None,
    workers: int = -1,
    progress: bool | None = None,
    **model: Unpack[ModelOptions],
) -> Fit:
    """Draw from the posterior of a mixture of k components.

    `family` is "normal" for one column and "multivariate_normal" for several, unless it is
    given as one of those or "poisson", "exponential", "bernoulli", "binomial", "categorical".
    Each chain keeps `draws` draws, one every `thin` iterations, after `warmup` iterations.
    What is None is chosen from the data and the seed. `workers` changes no bit of the result.

    The model's keywords are `prior`, `concentration`, `shared_variance`, `fixed`, `counts`,
    `labels`, `labels_inform_weights` and `nan_policy`.

    A Dask array stays on its workers, which make the passes over it.

    A fit that has not converged issues a `ConvergenceWarning` that says why.
    """
    run = Run.read(draws, warmup, chains, thin)
    threads = thread_count(workers)
    with Progress(progress, "sweep") as bar:
        if holds_dask(data):
            from .._dask.fitting import read_target

            target = read_target(data, k, family, model)
            start = run.read_start(target.specification, init)
            # Chains mostly wait for the workers. With a thread each, they share their round trips.
            fit = sample(target, run, start, seed_key(rng), run.chains, bar)
        else:
            problem = Problem.read(data, k, family, model)
            start = run.read_start(problem, init)
            fit = fit_problem(problem, run, start, seed_key(rng), threads, bar)
    if (message := convergence_problem(fit)) is not None:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return fit


@dataclass(frozen=True)
class Run:
    """How long to sample."""

    draws: int
    warmup: int | None
    chains: int
    thin: int | None

    @classmethod
    def read(cls, draws: Any, warmup: Any, chains: Any, thin: Any) -> Self:
        return cls(
            check_integer("draws", draws, 1, MAX_STORED_NUMBERS),
            None if warmup is None else check_integer("warmup", warmup, 0, _MOST_ITERATIONS),
            check_integer("chains", chains, 1, MAX_CHAINS),
            None if thin is None else check_integer("thin", thin, 1, _MOST_ITERATIONS),
        )

    def read_start(self, specification: Specification, init: Mixture | None) -> Point | None:
        """The last of the checks that come before the seed is used."""
        self.check_storage(specification)
        return None if init is None else read_start(specification, init)

    def check_storage(self, specification: Specification) -> None:
        each = specification.k * (1 + plain_point(specification.schema, 1).parameters.size)
        if self.chains * self.draws * each > MAX_STORED_NUMBERS:
            raise ValueError(
                f"draws must fit in {MAX_STORED_NUMBERS:,} numbers, but {self.chains} chains of "
                f"{self.draws:,} draws hold {each:,} each; keep fewer draws, and raise thin"
            )


def fit_problem(
    problem: Problem, run: Run, start: Point | None, key: int, threads: int, progress: Progress
) -> Fit:
    rows = problem.observations, problem.counts, problem.labels
    arrangement = arrange(problem.schema, *_without_blanks(*rows), thorough=True)
    target = Target.of(problem, arrangement, problem.counts is not None, key)
    fit = sample(target, run, start, key, threads, progress, rows)
    del arrangement, target  # so that two copies of the data never coexist
    observations, counts, labels = private_rows(*rows)
    fit._store(_observations=observations, _counts=counts, _labels=labels)
    return fit


def _without_blanks(rows: Observations, counts: Any, labels: Any) -> tuple[Observations, Any, Any]:
    """A row with nothing observed says nothing, yet its drawn label would hold the weights back."""
    if not rows.omit or is_left_in_place(rows.values):
        return rows, counts, labels
    kept = ~np.isnan(rows.values).all(axis=1)
    if labels is not None:
        kept |= labels >= 0
    if kept.all() or not (kept if counts is None else counts[kept]).any():
        return rows, counts, labels
    counts, labels = (None if array is None else array[kept] for array in (counts, labels))
    return rows[kept], counts, labels


def sample(
    target: Target,
    run: Run,
    start: Point | None,
    key: int,
    threads: int,
    progress: Progress,
    rows: tuple[Any, Any, Any] = (None, None, None),
) -> Fit:
    """`rows` are the observations, counts and labels that the fit will score by default."""
    specification = target.specification
    if start is None:
        starts = spread_over_chains(find_modes(target, key), run.chains)
    else:
        starts = [start] * run.chains
    schedule = Schedule(target, starts, run.draws, key, threads, progress)
    schedule.warm_up(run.warmup, run.thin)
    thin = run.thin or schedule.thin()
    drawn = schedule.draw(run.draws, thin)
    while True:
        drawn = drawn[0], detach_redundant(specification, drawn[1])
        drawn = relabel(specification.schema, *drawn, specification.groups)
        fit = Fit(
            specification.schema,
            *drawn,
            prior=specification.prior,
            observations=rows[0],
            counts=rows[1],
            labels=rows[2],
            free=specification.free,
            shared_variance=specification.shared_variance,
            warmup=schedule.warmup,
            thin=thin,
        )
        size = fit._diagnostics[1].min(initial=run.chains * run.draws)
        factor = 1 if run.thin else schedule.shortfall(thin, size, fit.converged)
        if factor == 1:
            return fit
        drawn, thin = schedule.extend(drawn, thin, factor), thin * factor
