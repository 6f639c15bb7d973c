"""Everything that a call to fit was given, read and checked once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Integers, check_integer, locate
from .._input import real_array
from .._input.blocks import blocks, first_failure, is_whole
from .._limits import MAX_FITTED_COMPONENTS, MAX_TOTAL_COUNT
from .._observations import Observations
from .._priors import Survey
from .._priors.survey import check_magnitude, extremes
from .._schema import Schema
from .specification import ModelOptions, PackedPrior, Specification, check_keywords

__all__ = ["ModelOptions", "PackedPrior", "Problem", "Specification"]


class Problem(Specification):
    """A model with its rows, in the caller's order. They may be the caller's own memory."""

    def __init__(
        self,
        schema: Schema,
        observations: Observations,
        k: int,
        model: Mapping[str, Any],
        *,
        allow_flat: bool = False,
    ) -> None:
        n = len(observations.values)
        self.observations = observations
        self.counts, self.total_count = read_counts(model.get("counts"), n)
        self.labels = read_labels(model.get("labels"), n, k)
        labelled = () if self.labels is None else components_seen(self.labels, self.counts, k)
        super().__init__(schema, k, model, allow_flat=allow_flat, labelled=labelled)
        check_unscaled(self, lambda: extremes(observations, self.counts))

    @classmethod
    def read(
        cls,
        data: Any,
        k: int,
        family: str | None,
        model: Mapping[str, Any],
        *,
        allow_flat: bool = False,
    ) -> Problem:
        check_keywords(model)
        k = check_integer("k", k, 1, MAX_FITTED_COMPONENTS)
        schema, observations = Schema.infer(data, family, model.get("nan_policy", "raise"))
        return cls(schema, observations, k, model, allow_flat=allow_flat)

    def _take_survey(self) -> Survey:
        return Survey.of(self.observations, self.counts)


def check_unscaled(specification: Specification, find_extremes: Callable[[], Any]) -> None:
    """Refuse values too large to square, unless a default prior has already looked at them."""
    bounded = specification.schema.family in ("bernoulli", "binomial", "categorical")
    if not (specification.prior_uses_data or bounded):
        check_magnitude(specification.schema, *find_extremes())


def read_counts(value: Any, n: int, least: int = 1) -> tuple[NDArray[Any] | None, int]:
    """Whole numbers in any dtype that the kernels read, and their sum."""
    if value is None:
        return None, n
    counts = _one_a_row("counts", value, n)
    index = first_failure(lambda part: (part >= 0) & (part < np.inf) & is_whole(part), counts)
    if index is not None:
        raise ValueError(
            f"counts must be non-negative whole numbers, but {locate('counts', index)} is "
            f"{counts[index]}"
        )
    with np.errstate(over="ignore"):
        total = counts.sum(dtype=np.float64)
    return counts, check_total_count(total, least)


def check_total_count(total: float, least: int = 1) -> int:
    if not least <= total <= MAX_TOTAL_COUNT:
        raise ValueError(f"counts must sum to between 1 and 2**53, got {total:g}")
    return int(total)


def read_labels(value: Any, n: int, k: int) -> Integers | None:
    """Labels with -1 for each that is missing, or None if no row has one."""
    if value is None:
        return None
    given = _one_a_row("labels", value, n)

    def is_valid(part: NDArray[Any]) -> Any:
        return ((part >= -1) & (part < k) & is_whole(part)) | (part != part)

    index = first_failure(is_valid, given)
    if index is not None:
        raise ValueError(
            f"labels must be whole numbers from 0 to {k - 1}, or -1 where unknown, but "
            f"{locate('labels', index)} is {given[index]}"
        )
    if given.dtype.kind == "f":  # fmax turns NaN into -1
        labels = np.fmax(given, -1, out=np.empty(n, np.int64), casting="unsafe")
    else:
        labels = given.astype(np.int64, copy=False)
    return labels if labels.max() >= 0 else None


def _one_a_row(name: str, value: Any, n: int) -> NDArray[Any]:
    array = real_array(name, value)
    if array.shape not in ((n,), (n, 1)):
        raise ValueError(f"{name} must have shape ({n},), one for each row, got {array.shape}")
    return array if array.ndim == 1 else array[:, 0]


def components_seen(labels: Integers, counts: NDArray[Any] | None, k: int) -> tuple[int, ...]:
    seen = np.zeros(k + 1, bool)  # the last place takes the label -1
    for block in blocks(labels.shape):
        seen[labels[block] if counts is None else labels[block][counts[block] > 0]] = True
    return tuple(np.flatnonzero(seen[:k]).tolist())
