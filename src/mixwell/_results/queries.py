"""The scoring calls of a fit, on new observations or on the fitted rows."""

from __future__ import annotations

from dataclasses import fields
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Integers, generator, seed_key
from .._core.outputs import DRAW, EXPECTATION
from .._input.forms import holds_dask
from .._limits import MAX_STORED_NUMBERS
from .._schema import Observations, Schema
from .._scoring import front
from .._scoring.expectation import has_functions, read_constants
from .average import Average, AverageOfFunctions

if TYPE_CHECKING:
    from .._arguments import Seed
    from .fit import Fit


class _AlreadyRead(Schema):
    """A schema through which rows that were read before reach the scoring front unchanged."""

    def read(self, x: Any, nan_policy: str = "raise", name: str = "x") -> Observations:
        return x


def score(fit: Fit, x: Any, output: int, *options: Any) -> Any:
    """As `front.score`."""
    average, x = _subject(fit, x, "scoring without x")
    return front.score(average, x, output, *options)


def expect(fit: Fit, values: Any, given: Any, *options: Any) -> Any:
    average, given = _subject(fit, given, "expect without given")
    if has_functions(values):
        means = AverageOfFunctions(average, values)
        return front.score(means, given, EXPECTATION, *options, name="given")
    constants = read_constants(values, fit.k, given)
    return front.score(average, given, EXPECTATION, *options, constants=constants, name="given")


def sample_labels(fit: Fit, x: Any, rng: Seed | None, nan_policy: str, *options: Any) -> Integers:
    """Labels of shape (draws,) + S."""
    if holds_dask(x):
        from .._dask.scoring import map_observations

        each = partial(_labels_by_row, fit, (nan_policy, *options))
        return np.moveaxis(map_observations(each, fit._schema, x, key=seed_key(rng)), -1, 0)
    if x is None or front.is_event(x):
        average, x = _subject(fit, x, "sample_labels without x")
    else:  # read once, rather than for every draw
        average, x = _on_read_rows(fit, None), fit._schema.read(x, nan_policy)
    keys = generator(rng).integers(2**64, size=len(average), dtype=np.uint64).tolist()
    for draw, (mixture, key) in enumerate(zip(average, keys, strict=True)):
        labels = front.score(mixture, x, DRAW, nan_policy, *options, key=key)
        if draw == 0:
            remedy = "pass fewer rows as x, or use posterior()"
            check_result_size("sample_labels", len(average), prod(labels.shape), remedy)
            result = np.empty((len(average), *labels.shape), np.int64)
        result[draw] = labels
    if average.labels is not None:
        np.copyto(result, average.labels, where=average.labels >= 0)
    return result


def _labels_by_row(fit: Fit, options: tuple[Any, ...], x: Any, key: int) -> Integers:
    return np.moveaxis(sample_labels(fit, x, key, *options), 0, -1)


def check_result_size(name: str, draws: int, rows: int, remedy: str) -> None:
    if draws * rows > MAX_STORED_NUMBERS:
        raise ValueError(
            f"{name} must hold at most {MAX_STORED_NUMBERS:,} numbers, but there are "
            f"{draws:,} draws and {rows:,} observations; {remedy}"
        )


def _subject(fit: Fit, x: Any, purpose: str) -> tuple[Average, Any]:
    """The scorer, and what to give it."""
    if x is None:
        return _on_read_rows(fit, fit._labels), fit._fitted_rows(purpose)
    return fit._average, x


def _on_read_rows(fit: Fit, labels: Any) -> Average:
    schema = _AlreadyRead(*(getattr(fit._schema, field.name) for field in fields(Schema)))
    return Average(schema, fit._log_weights, fit._parameters, labels)
