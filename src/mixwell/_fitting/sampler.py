"""One chain of plain Gibbs sweeps, as a step inside someone else's sampler."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._arguments import check_integer, seed_key, thread_count
from .._core.chain import Chain
from .._core.coordinates import Coordinates
from .._core.dataset import Dataset
from .._core.guard import Guard
from .._core.transition import Transition
from .._errors import OutsideDomain
from .._mixture import Mixture
from .._observations import Observations
from .._priors.survey import check_magnitude, extremes
from .._schema import Schema
from .._scoring.outputs import check_out
from .arrange import Arrangement, arrange
from .ownership import private_rows
from .problem import Problem
from .specification import ModelOptions, Specification
from .starts import find_modes
from .state import FORMAT, Saved, check_format, read_state, write_state
from .target import Point, Target, compile_rows, model_at, read_start
from .walker import prefers_slices

if TYPE_CHECKING:
    from .._arguments import Seed

_PREPARE_AFTER = 4  # sweeps over one data set; sorting or collapsing it costs about as many
_MOST_SWEEPS = 2**62


class Sampler:
    """One chain of plain Gibbs sweeps, which never relabels.

    It starts at `init`, or else at the posterior's main mode, and keeps its own copy of the
    data. The other arguments are those of `gibbs`.

    >>> sampler = Sampler([0.1, 0.3, 4.9, 5.2], 2, rng=0)
    >>> sampler.sweep(10)
    >>> sampler.mixture.k
    2
    """

    def __init__(
        self,
        data: Any,
        k: int,
        family: str | None = None,
        *,
        init: Mixture | None = None,
        rng: Seed | None = None,
        workers: int = 1,
        **model: Unpack[ModelOptions],
    ) -> None:
        thread_count(workers)
        problem = Problem.read(data, k, family, model)
        start = None if init is None else read_start(problem, init)
        key = seed_key(rng)
        options = problem.options() | {"prior": problem.prior}
        rows = private_rows(problem.observations, problem.counts, problem.labels)
        self._set_up(problem.schema, problem.k, options, rows, problem.prior_uses_data, workers)
        self._age = _PREPARE_AFTER  # data given here are meant for many sweeps
        if start is None:
            target = Target.of(self._specification, self._arranged()[0], rows[1] is not None, key)
            start = find_modes(target, key)[0].point
        self._prior = self._specification.packed
        self._guard = Guard(self._new_chain(start, self._prior, key), problem.schema.trials)

    def _set_up(
        self,
        schema: Schema,
        k: int,
        options: dict[str, Any],
        rows: tuple[Observations, Any, Any],
        tied_to_data: bool,
        workers: int,
    ) -> None:
        self._schema, self._options, self._workers = schema, options, workers
        self._specification = Specification(schema, k, options)
        self._observations, self._counts, self._labels = rows
        self._tied_to_data = tied_to_data
        self._age = 0  # sweeps over the present data, up to _PREPARE_AFTER
        self._compiled: tuple[Arrangement, Dataset, bool] | None = None
        self._plain = rows[1] is None and rows[2] is None and options["nan_policy"] == "raise"

    def _new_chain(self, point: Point, prior: Any, key: int) -> Chain:
        return Chain(model_at(self._schema, point), prior, key, 0, thread_count(self._workers))

    def sweep(
        self, times: int = 1, *, data: Any = None, labels_out: NDArray[np.int64] | None = None
    ) -> None:
        """Draw the labels and then the parameters, `times` over.

        New `data` replaces the old, and needs a fully stated prior. It may have any length,
        unless there are `counts` or `labels`, which stay with their rows. `labels_out`
        receives the last sweep's labels, and changes no draw.
        """
        if type(times) is not int or times != 1:
            times = check_integer("times", times, 0 if labels_out is None else 1, _MOST_SWEEPS)
        with self._guard:
            new = None if data is None else self._read(data)
            if labels_out is not None:
                self._check_labels_out(labels_out, self._observations if new is None else new)
            if new is not None and times == 1 and self._sweep_directly(new, labels_out):
                return
            before = self._observations, self._compiled, self._age
            try:
                if new is not None:
                    self._replace_data(new)
                if 0 < (early := _PREPARE_AFTER - self._age) < times:
                    self._sweep(early, None)
                    times -= early
                self._sweep(times, labels_out)
            except ValueError:  # a row of density 0 stops the first sweep, or none
                self._observations, self._compiled, self._age = before
                raise

    def _read(self, data: Any) -> Observations:
        self._require_stated_prior()
        if type(data) is np.ndarray and data.shape[1:] == (1,) and not self._schema.vector:
            data = data[:, 0]
        return self._schema.read(data, self._specification.nan_policy, "data")

    def _require_stated_prior(self) -> None:
        if self._tied_to_data:
            raise ValueError(
                "new data needs a fully stated prior, since a default one would stay tied to the "
                f"old data; the old data gave {self._specification.prior!r}"
            )

    def _lend(self) -> Guard:
        """For compiled callers, who sweep over plain rows of their own."""
        self._require_stated_prior()
        if not self._plain:
            raise ValueError(
                "compiled code takes a Sampler with no counts or labels, and nan_policy='raise'"
            )
        if self._schema.family == "binomial" and self._schema.trials is None:
            raise ValueError("compiled code takes a binomial Sampler whose rows have equal trials")
        return self._guard

    def _check_labels_out(self, labels_out: Any, observations: Observations) -> None:
        if self._counts is not None:
            raise ValueError("labels_out must be None with counts: a row has no single label")
        check_out(labels_out, observations.shape, np.int64, "labels_out")

    def _sweep_directly(self, new: Observations, labels_out: Any) -> bool:
        """One sweep over plain rows, in which the kernels check the values as they read them."""
        values = new.values
        if not (self._plain and new.upper is None and values.ndim == 2 and len(values)):
            return False
        try:
            labels = self._guard.chain.sweep_rows(values, new.size, labels_out is not None)
        except OutsideDomain:
            return False  # the full check will name the cause
        self._observations, self._compiled, self._age = private_rows(new)[0], None, 1
        if labels_out is not None:
            labels_out[...] = labels
        return True

    def _replace_data(self, new: Observations) -> None:
        schema, old = self._schema, self._observations
        if new.shape != (0,):  # a group may be empty; its parameters then come from the prior
            schema.check_rows(new, "data")
        if schema.levels is None and len(new.values):
            check_magnitude(schema, *extremes(new, None))
        if (self._counts is not None or self._labels is not None) and new.shape != old.shape:
            raise ValueError(
                f"data must have {old.shape[0]} rows, to match the sampler's counts or labels, "
                f"got {new.shape[0]}"
            )
        self._observations, self._compiled, self._age = private_rows(new)[0], None, 0

    def _arranged(self) -> tuple[Arrangement, Dataset, bool]:
        thorough = self._age >= _PREPARE_AFTER
        if self._compiled is None or self._compiled[2] != thorough:
            rows = self._observations, self._counts, self._labels
            arrangement = arrange(self._schema, *rows, thorough=thorough)
            dataset = compile_rows(self._specification, arrangement.segments)
            self._compiled = arrangement, dataset, thorough
        return self._compiled

    def _sweep(self, times: int, labels_out: Any) -> None:
        arrangement, dataset, _ = self._arranged()
        if not self._slice(dataset, times):
            records = self._guard.chain.sweep(dataset, times, labels_out is not None)
        self._age = min(self._age + times, _PREPARE_AFTER)
        if labels_out is not None:  # a side stream deals the labels of collapsed rows
            labels_out[...] = arrangement.labels(records, self._guard.chain.generator)

    def _slice(self, dataset: Dataset, times: int) -> bool:
        """Update a large histogram's parameters with the labels summed out, as `gibbs` does."""
        if self._counts is None or self._observations.upper is None:
            return False
        space = Coordinates(self._guard.chain)
        if slicing := prefers_slices(dataset, self._guard.chain.model, space.size):
            Transition(space, dataset, True).run(1, times)
        return slicing

    @property
    def mixture(self) -> Mixture:
        """The current parameters. Setting them leaves what is fixed as it is."""
        with self._guard:
            return Mixture._from_packed(self._schema, *Point.of(self._guard.chain))

    @mixture.setter
    def mixture(self, mixture: Mixture) -> None:
        point = read_start(self._specification, mixture, "mixture")
        with self._guard:
            self._guard.chain.move_to(*point, self._guard.chain.model.scales)

    @property
    def state(self) -> dict[str, Any]:
        """Everything but the data, in plain numbers and lists. Setting it resumes bit for bit."""
        with self._guard:
            return self._write_state()

    @state.setter
    def state(self, state: Mapping[str, Any]) -> None:
        saved = read_state(state, self._specification)
        chain = self._resume(saved)
        with self._guard:
            self._guard.chain, self._prior, self._age = chain, saved.prior, saved.age

    def _write_state(self) -> dict[str, Any]:
        return write_state(self._guard.chain, self._prior, self._schema.family, self._age)

    def _resume(self, saved: Saved) -> Chain:
        chain = self._new_chain(saved.point, saved.prior, 0)
        chain.move_to(*saved.point, saved.scales)
        chain.generator = saved.generator
        return chain

    def __getstate__(self) -> dict[str, Any]:
        with self._guard:
            state, rows = self._write_state(), self._observations
        return {
            "format": FORMAT,
            "state": state,
            "schema": asdict(self._schema),
            "k": self._specification.k,
            "options": self._options,
            "rows": (rows.values, rows.upper, rows.size, rows.omit),
            "counts": self._counts,
            "labels": self._labels,
            "tied_to_data": self._tied_to_data,
            "workers": self._workers,
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        check_format(stored, "this pickled Sampler")
        rows = Observations(*stored["rows"]), stored["counts"], stored["labels"]
        schema, k, options = Schema(**stored["schema"]), stored["k"], stored["options"]
        self._set_up(schema, k, options, rows, stored["tied_to_data"], stored["workers"])
        saved = read_state(stored["state"], self._specification)
        self._guard = Guard(self._resume(saved), schema.trials)
        self._prior, self._age = saved.prior, saved.age

    def __repr__(self) -> str:
        n, k = len(self._observations.values), self._specification.k
        return f"<Sampler of {k} {self._schema.family} components on {n:,} rows>"
