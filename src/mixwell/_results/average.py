"""Scoring under every draw of a fit, with no array of draws by rows by components."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._components import Components
from .._components.base import log
from .._core import scoring
from .._core.outputs import EXPECTATION, LOG_DENSITY, LOGPDF, MODE, POSTERIOR
from .._mixture import Mixture
from .._schema import Observations, Schema
from .._scoring.events import Pieces
from .._scoring.expectation import FunctionMeans
from .._scoring.joint import first_true, in_batches, weighted_sum


class Average:
    """The draws as one `Scorer`, for the outputs POSTERIOR, LOGPDF, MODE and EXPECTATION.

    `labels` belong to the fitted rows: given them, it may score only those rows, all at once.
    """

    def __init__(
        self, schema: Schema, log_weights: Floats, parameters: Floats, labels: Any = None
    ) -> None:
        self._schema, self.k, self.labels = schema, log_weights.shape[-1], labels
        self.log_weights = np.ascontiguousarray(log_weights).reshape(-1, self.k)
        self.parameters = np.ascontiguousarray(parameters).reshape(-1, *parameters.shape[2:])

    def __len__(self) -> int:
        return len(self.log_weights)

    def __getitem__(self, draw: int) -> Mixture:
        return Mixture._from_packed(self._schema, self.log_weights[draw], self.parameters[draw])

    def __iter__(self) -> Iterator[Mixture]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def predictive(self) -> Mixture:
        """The posterior predictive, which is itself a mixture: of every draw's components."""
        log_weights = self.log_weights.ravel() - np.log(len(self))
        parameters = self.parameters.reshape(-1, *self.parameters.shape[2:])
        return Mixture._from_packed(self._schema, log_weights, parameters)

    def mean(self) -> Mixture:
        """The mixture at the mean of each parameter, in its public form."""
        schema, d = self._schema, self._schema.columns
        if schema.family == "multivariate_normal":
            # The mean of L Lᵀ is Rᵀ R for the stacked Lᵀ = Q R, however near to singular it is.
            lower = np.tril(self.parameters[:, :, 0, d:].reshape(-1, self.k, d, d))
            upper: Any = np.linalg.qr(lower.transpose(1, 0, 3, 2).reshape(self.k, -1, d), mode="r")
            root = upper.mT * np.sign(upper.diagonal(0, 1, 2))[:, None] / np.sqrt(len(self))
            mean = _mean(self.parameters[:, :, 0, :d])
            parameters = np.hstack([mean, root.reshape(self.k, -1)])[:, None]
        else:
            means = {name: _mean(draws) for name, draws in schema.unpack(self.parameters).items()}
            parameters = schema.record._rebuild(means, schema.levels, schema.trials)._pack()
        return Mixture._from_packed(self._schema, log(_mean(np.exp(self.log_weights))), parameters)

    @cached_property
    def _record(self) -> Components:
        return self[0]._record

    def given_label(self, label: int) -> Average:
        """These draws with all of the weight on one component, or as they are for -1."""
        log_weights = self.log_weights
        if label >= 0:
            log_weights = np.full_like(log_weights, -np.inf)
            log_weights[:, label] = 0
        return Average(self._schema, log_weights, self.parameters[None])

    def run(
        self,
        rows: Observations,
        posterior: NDArray[Any] | None,
        logpdf: NDArray[Any] | None,
        logpdf_variance: NDArray[Any] | None,
        labels: Integers | None,
        workers: int,
    ) -> int:
        """Call `_core.scoring.average`."""
        data = self.log_weights, self.parameters, rows.values, rows.upper, rows.size, rows.omit
        model = self[0]._model
        return scoring.average(model, *data, posterior, logpdf, logpdf_variance, labels, workers)

    def log_likelihood(self, rows: Observations, labels: Any) -> Floats:
        """The log density of each row under each draw, (draws, n)."""
        result = np.empty((len(self), *rows.shape))
        known = np.empty(0, int) if labels is None else np.flatnonzero(labels >= 0)
        labelled, each = rows[known], np.empty((len(known), self.k))
        for mixture, logpdf in zip(self, result, strict=True):
            mixture._score(rows, LOGPDF, None, logpdf, None, 0, 1)
            if len(known):
                mixture._score(labelled, LOG_DENSITY, each, None, None, 0, 1)
                logpdf[known] = each[np.arange(len(known)), labels[known]]
        return result

    # The Scorer protocol

    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        out, logpdf, constants, _, workers = targets
        if output in (POSTERIOR, LOGPDF):
            return self.run(rows, out, logpdf, None, self.labels, workers)

        def reduce(batch: Observations, _: int, out: Any, constants: Any, labels: Any) -> int:
            posterior = np.empty((*batch.shape, self.k))
            first = self.run(batch, posterior, None, None, labels, workers)
            _write(posterior, output, out, constants)
            return first

        return in_batches(reduce, rows, self.k, out, constants, self.labels)

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> int:
        out, logpdf, constants, *_ = targets
        posterior, log_total = np.zeros((*rows.shape, self.k)), np.full(rows.shape, -np.inf)
        one_posterior, one_logpdf = np.empty_like(posterior), np.empty_like(log_total)
        with np.errstate(invalid="ignore"):
            for mixture in self:
                mixture._score_union(rows, POSTERIOR, one_posterior, one_logpdf, None, 0, 1)
                posterior += one_posterior
                np.logaddexp(log_total, one_logpdf, out=log_total)
        if logpdf is not None:
            logpdf[...] = log_total - np.log(len(self))
        _write(posterior / len(self), output, out, constants)
        return first_true(np.isnan(posterior[..., 0]))


class AverageOfFunctions:
    """A `Scorer` whose EXPECTATION is the mean of `FunctionMeans` over the draws.

    At an exact value, a function is the same under every draw, and the mean posterior weighs it.
    Over an event or a missing row it has to be integrated again for each draw.
    """

    def __init__(self, average: Average, values: Any) -> None:
        self.average, self.k, self._schema = average, average.k, average._schema
        self.values = FunctionMeans(average[0], values).values

    def _score(self, rows: Observations, output: int, out: Any = None, *_: Any) -> int:
        return in_batches(self._score_batch, rows, self.k, out, self.average.labels)

    def _score_batch(self, rows: Observations, _: int, out: Any, labels: Any) -> int:
        # A value outside the domain is reported here, while the rows still have their numbers.
        self.average[0]._score(rows, LOGPDF, None, np.empty(rows.shape), None, 0, 1)
        labels = np.full(rows.shape, -1) if labels is None else labels
        inexact = np.isnan(rows.values).all(axis=-1)
        if rows.upper is not None:
            inexact = inexact | (rows.values[..., 0] < rows.upper)
        undefined = []
        for label in np.unique(labels).tolist():
            average = self.average.given_label(label)
            for among, models in ((~inexact, [average]), (inexact, average)):
                if (chosen := among & (labels == label)).any():
                    out[chosen], row = self._mean(models, "_score", rows[chosen])
                    undefined += [np.flatnonzero(chosen)[row]] if row >= 0 else []
        return int(min(undefined, default=-1))

    def _score_union(self, rows: Pieces, output: int, out: Any = None, *_: Any) -> int:
        out[...], first = self._mean(self.average, "_score_union", rows)
        return first

    def _mean(self, models: Iterable[Any], method: str, rows: Any) -> tuple[Floats, int]:
        """The mean expectation under `models`, and the first row that has none."""
        total, one, firsts = np.zeros(rows.shape), np.empty(rows.shape), []
        for model in models:
            scorer = FunctionMeans(model, self.values)
            firsts.append(getattr(scorer, method)(rows, EXPECTATION, one))
            total += one
        return total / len(firsts), min((row for row in firsts if row >= 0), default=-1)


def _mean(draws: Floats) -> Floats:
    """The mean over the first axis, which leaves a constant exactly as it is."""
    return np.where((draws == draws[0]).all(axis=0), draws[0], draws.mean(axis=0))


def _write(posterior: Floats, output: int, out: Any, constants: Any) -> None:
    if output == POSTERIOR:
        out[...] = posterior
    elif output == MODE:
        out[...] = np.where(np.isnan(posterior[..., 0]), -1, posterior.argmax(axis=-1))
    elif output == EXPECTATION:
        out[...] = weighted_sum(posterior, constants)
