"""One fit for each of many data sets, on threads or on an executor."""

from __future__ import annotations

import math
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

import numpy as np

from .._arguments import check_choice, check_flag, check_integer, seed_key, thread_count
from .._components import FAMILIES
from .._errors import ConvergenceWarning, UndefinedPosteriorError
from .._input.frames import preview
from .._limits import MAX_FITTED_COMPONENTS
from .._observations import omits_missing
from .._parallel import parallel_map
from .._progress import Progress
from .._results.convergence import convergence_problem
from .datasets import DataSet, DataSets
from .gibbs import Run, fit_problem
from .problem import Problem
from .specification import ModelOptions, check_keywords

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .._arguments import Seed
    from .._mixture import Mixture
    from .._results.fit import Fit

# An executor's task is a run of sets. These bound one task, and all that are out at a time.
_TASK_SETS, _TASK_NUMBERS = 16, 2**18
_PENDING_TASKS, _PENDING_NUMBERS = 256, 2**26


def gibbs_batch(
    datasets: Any,
    k: int,
    family: str | None = None,
    *,
    reduce: Callable[[Fit], Any] | None = None,
    errors: Literal["raise", "return"] = "raise",
    executor: Executor | None = None,
    draws: int = 1000,
    warmup: int | None = None,
    chains: int = 4,
    thin: int | None = None,
    init: Mixture | None = None,
    rng: Seed | None = None,
    workers: int = -1,
    progress: bool | None = None,
    **model: Unpack[ModelOptions],
) -> Any:
    """Run `gibbs` on each data set, and return a list of the fits, or for a dict a dict.

    `datasets` is a list or any iterable of data sets, a dict of them, or an array, frame,
    `Observed` or `Interval` with one a row. `counts` and `labels` are one array for all of the
    sets, or one array for each. Result i depends only on data set i, the seed and i.

    reduce
        A function of a fit, whose result is kept in its place. Threads may call it at once.
    errors
        "raise" stops at the first set that fails; "return" puts its exception in its place.
    executor
        Any `concurrent.futures` executor, or a Dask client, to use instead of `workers` threads.

    One `ConvergenceWarning` names the sets that have not converged.

    >>> sets = [np.r_[0:9, 50:59], np.r_[0:9, 80:99]]
    >>> gibbs_batch(sets, 2, reduce=lambda fit: fit.draws["mean"].shape, rng=0)
    [(4, 1000, 2), (4, 1000, 2)]
    """
    # What would fail for every set is refused here, whatever `errors` says.
    check_keywords(model)
    k = check_integer("k", k, 1, MAX_FITTED_COMPONENTS)
    if family is not None:
        check_choice("family", family, [name for name in FAMILIES if FAMILIES[name]._kernel])
    omits_missing(model.get("nan_policy", "raise"))
    for flag in ("shared_variance", "labels_inform_weights"):
        check_flag(flag, model.get(flag, False))
    if reduce is not None and not callable(reduce):
        raise TypeError(f"reduce must be a function of a fit, got {reduce!r:.80}")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r:.80}")
    stops = check_choice("errors", errors, ("raise", "return")) == "raise"
    run, threads = Run.read(draws, warmup, chains, thin), thread_count(workers)
    shared: dict[str, Any] = dict(model)
    sets = DataSets(
        datasets, family, {name: shared.pop(name, None) for name in ("counts", "labels")}
    )

    with Progress(progress, "set") as bar:
        bar.expect(sets.count or 0)
        job = _Job(k, family, shared, run, init, reduce, stops, seed_key(rng))
        tally = _Tally(bar, stops)
        pending = takewhile(lambda _: not tally.failures, sets)
        if executor is None:
            inner = max(1, threads // (sets.count or threads))
            outer = min(threads, sets.count or threads)
            results = parallel_map(lambda one: tally.add(job.fit(one, inner)), pending, outer)
        else:
            results = _submit_all(executor, job, _runs(pending, sets.count), tally)
    if tally.failures:
        raise tally.failures[min(tally.failures)]
    if tally.unconverged:
        warnings.warn(tally.warning(len(results), sets.keys), ConvergenceWarning, stacklevel=2)
    return results if sets.keys is None else dict(zip(sets.keys, results, strict=True))


class _Outcome(NamedTuple):
    position: int
    result: Any
    failed: bool
    doubt: str | None  # why the fit has not converged


@dataclass(frozen=True)
class _Job:
    """What all of the fits have in common."""

    k: int
    family: str | None
    model: Mapping[str, Any]
    run: Run
    init: Mixture | None
    reduce: Callable[[Fit], Any] | None
    stops: bool
    key: int

    def fit(self, one: DataSet, threads: int = 1) -> _Outcome:
        key = seed_key(np.random.SeedSequence(self.key, spawn_key=[one.position]))
        try:
            data = one.form.fill(one.arrays)
            problem = Problem.read(data, self.k, self.family, {**self.model, **one.options})
            start = self.run.read_start(problem, self.init)
            fit = fit_problem(problem, self.run, start, key, threads, Progress(False, "sweep"))
            result = fit if self.reduce is None else self.reduce(fit)
            return _Outcome(one.position, result, False, convergence_problem(fit))
        except Exception as error:
            _name_the_set(error, one)
            if not self.stops:  # its frames would keep the data and the fit alive
                error.add_note("".join(traceback.format_tb(error.__traceback__, -1)).rstrip())
                error.__traceback__ = error.__context__ = None
            return _Outcome(one.position, error, True, None)

    def fit_all(self, sets: list[DataSet]) -> list[_Outcome]:
        outcomes = []
        for one in sets:
            outcomes.append(self.fit(one))
            if self.stops and outcomes[-1].failed:
                break
        return outcomes


def _name_the_set(error: Exception, one: DataSet) -> None:
    place = f"datasets[{one.name!r}]"
    if type(error) in (ValueError, TypeError, UndefinedPosteriorError) and len(error.args) == 1:
        error.args = (f"{place}: {error.args[0]}",)
    else:
        error.add_note(f"This happened with {place}.")


class _Tally:
    """What is remembered of the outcomes besides their results. Any thread may add to it."""

    def __init__(self, bar: Progress, stops: bool) -> None:
        self._bar, self._stops = bar, stops
        self.failures: dict[int, Exception] = {}
        self.unconverged: list[int] = []
        self._first_doubts: list[tuple[int, str]] = []

    def add(self, outcome: _Outcome) -> Any:
        if outcome.failed and self._stops:
            self.failures[outcome.position] = outcome.result
        if outcome.doubt is not None:
            self.unconverged.append(outcome.position)
            if all(outcome.position < position for position, _ in self._first_doubts):
                self._first_doubts.append((outcome.position, outcome.doubt))
        self._bar.advance(1)
        return outcome.result

    def warning(self, total: int, keys: list[Any] | None) -> str:
        names = tuple(i if keys is None else keys[i] for i in sorted(self.unconverged))
        return (
            f"{len(names):,} of {total:,} fits have not converged, those of the data sets "
            f"{preview(names)}; each fit's `converged` tells. For datasets[{names[0]!r}]: "
            f"{min(self._first_doubts)[1]}"
        )


def _runs(sets: Iterator[DataSet], count: int | None) -> Iterator[tuple[list[DataSet], int]]:
    """Sets for one task each, with the numbers that they hold. A short batch has short runs."""
    most = _TASK_SETS // 2 if count is None else min(_TASK_SETS, math.ceil(count / _PENDING_TASKS))
    run: list[DataSet] = []
    numbers = 0
    for one in sets:
        run.append(one)
        numbers += one.numbers
        if len(run) >= most or numbers >= _TASK_NUMBERS:
            yield run, numbers
            run, numbers = [], 0
    if run:
        yield run, numbers


def _submit_all(
    executor: Executor, job: _Job, runs: Iterator[tuple[list[DataSet], int]], tally: _Tally
) -> list[Any]:
    results: list[Any] = []
    pending: deque[tuple[Any, int]] = deque()

    def collect() -> None:
        results.extend(map(tally.add, pending[0][0].result()))
        pending.popleft()

    try:
        for run, numbers in runs:
            pending.append((executor.submit(partial(job.fit_all, run)), numbers))
            while pending and (
                len(pending) >= _PENDING_TASKS
                or sum(held for _, held in pending) > max(_PENDING_NUMBERS, 8 * numbers)
                or pending[0][0].done()
            ):
                collect()
        while pending and not tally.failures:
            collect()
    finally:
        for future, _ in pending:
            future.cancel()
    return results
