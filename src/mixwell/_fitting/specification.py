"""A model to fit, apart from its rows: the prior, what is fixed, and what follows from those."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import Floats, Integers, check_choice, check_flag, check_integer
from .._limits import MAX_FITTED_COMPONENTS, MAX_PARAMETERS
from .._priors import PRIORS, Prior, Survey
from .._priors.base import POSITIVE, default, read_field
from .._priors.dirichlet import present_levels
from .._priors.scales import collinear_floors
from .._schema import Schema
from .fixed import Fixed

_BLANK_PRIORS = {family: record() for family, record in PRIORS.items()}


class ModelOptions(TypedDict, total=False):
    """The keywords that describe a model, in every call that fits one."""

    prior: Prior | Literal["flat"] | None
    concentration: ArrayLike
    shared_variance: bool
    fixed: Mapping[str, Any] | None
    counts: ArrayLike | None
    labels: ArrayLike | None
    labels_inform_weights: bool
    nan_policy: Literal["raise", "omit"]


@dataclass(frozen=True, slots=True)
class PackedPrior:
    """A prior in the form that the kernels read. Every array is C-contiguous."""

    concentration: Floats  # (k,)
    held_weights: NDArray[np.uint8]  # (k,)
    cells: Floats  # (k, factors, n_prior)
    held: NDArray[np.uint8]  # (k, factors, 2): is the location fixed, is the variance
    hyperprior: Floats | None  # (columns, 2): shape and rate of β
    shared_variance: bool


def check_keywords(model: Mapping[str, Any]) -> None:
    known = ModelOptions.__annotations__
    for name in model:
        if name not in known:
            hint = "".join(f" (did you mean {c!r}?)" for c in get_close_matches(name, known, 1))
            raise TypeError(
                f"unexpected keyword argument {name!r}{hint}; a model takes {', '.join(known)}"
            )


class Specification:
    """Everything about a fit that needs no more of the data than a schema and a survey.

    `survey` may be None if the prior is fully stated. `labelled` lists the components that
    some row is known to come from.
    """

    k: int
    prior: Prior | Literal["flat"]  # with every field filled in
    prior_uses_data: bool
    packed: PackedPrior
    fixed: Fixed

    def __init__(
        self,
        schema: Schema,
        k: int,
        model: Mapping[str, Any],
        survey: Survey | None = None,
        *,
        allow_flat: bool = False,
        labelled: tuple[int, ...] = (),
    ) -> None:
        check_keywords(model)
        self.schema, self.labelled, self._survey = schema, labelled, survey
        self.nan_policy = check_choice(
            "nan_policy", model.get("nan_policy", "raise"), ("raise", "omit")
        )
        self.labels_inform_weights = check_flag(
            "labels_inform_weights", model.get("labels_inform_weights", False)
        )
        self.shared_variance = check_flag("shared_variance", model.get("shared_variance", False))
        self._concentration = read_field("concentration", model.get("concentration"), POSITIVE)
        self._fixed_option = model.get("fixed")
        self.prior = _check_prior(model.get("prior"), schema.family, allow_flat)
        self.prior_uses_data = False
        self._specify(k)

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            self._survey = self._take_survey()
        return self._survey

    def _take_survey(self) -> Survey:
        raise ValueError(f"prior must state every field if there are no data, got {self.prior!r}")

    def options(self) -> dict[str, Any]:
        """The keywords that describe this model again, apart from its prior and its rows."""
        return {
            "concentration": self.packed.concentration,
            "shared_variance": self.shared_variance,
            "fixed": copy.deepcopy(self._fixed_option),
            "labels_inform_weights": self.labels_inform_weights,
            "nan_policy": self.nan_policy,
        }

    def with_k(self, k: int) -> Self:
        """The same model and data with another number of components."""
        other = copy.copy(self)
        for name in ("groups", "free", "n_free"):
            vars(other).pop(name, None)
        other._specify(k)
        return other

    def _specify(self, k: int) -> None:
        schema, record = self.schema, PRIORS[self.schema.family]
        self.k = k = check_components(k, schema)
        if self.labelled and max(self.labelled) >= k:
            raise ValueError(f"k must exceed the largest label, {max(self.labelled)}, got {k}")
        concentration = self._pack_concentration()
        self.fixed = fixed = Fixed.read(self._fixed_option, schema, k)

        def survey() -> Survey:
            self.prior_uses_data = True
            return self.survey

        if isinstance(self.prior, str):
            cells, hyperprior = record._flat(schema, k, survey), None
        else:
            self.prior = self.prior._complete(schema, k, survey)
            cells, hyperprior = self.prior._pack(schema, k), self.prior._hyperprior(schema)
        if self.shared_variance:
            self._check_shared(record._variance_part(cells, schema.columns))
        floors = record._floors(cells, schema.columns)
        if floors is not None and fixed.parameters is not None:
            floors[fixed.held[..., 1] == 1] = 0.0  # a fixed variance may lie anywhere
        held_weights = np.zeros(k, np.uint8)
        if fixed.weights is not None:
            held_weights[:] = ~np.isnan(fixed.weights)
        self.packed = PackedPrior(
            concentration, held_weights, cells, fixed.held, hyperprior, self.shared_variance
        )

    def _pack_concentration(self) -> Floats:
        stated = default(self._concentration, 1.0)
        if not isinstance(stated, float) and stated.shape != (self.k,):
            raise ValueError(
                f"concentration must be a number or have shape ({self.k},), got {stated.shape}"
            )
        if isinstance(self.prior, str) and np.any(stated != 1):
            raise ValueError(f"concentration must be 1 with prior='flat', got {stated}")
        return np.full(self.k, stated)

    def _check_shared(self, priors: Floats | None) -> None:
        if priors is None:
            raise ValueError(f"shared_variance is for normal families, not {self.schema.family}")
        if (priors != priors[0]).any():
            raise ValueError(
                "with shared_variance=True, prior must give every component the same variance "
                f"prior, but components 0 and {(priors != priors[0]).any((1, 2)).argmax()} differ"
            )
        if self.fixed.parameters is not None:
            start = self.schema.columns if self.schema.family == "multivariate_normal" else 1
            variances = np.nan_to_num(self.fixed.parameters[..., start:], nan=-1.0)
            if (differs := (variances != variances[0]).any((1, 2))).any():
                raise ValueError(
                    "with shared_variance=True, fixed must give every component the same "
                    f"variance or none, but components 0 and {differs.argmax()} differ"
                )

    def hold(self, log_weights: Floats, parameters: Floats) -> None:
        """Write the fixed values in place, and rescale the free weights to what is left."""
        self.fixed.hold(log_weights, parameters)

    @cached_property
    def groups(self) -> Integers:
        """(k,), numbered from 0 as they first appear. Equal numbers are exchangeable."""
        parts = [self.packed.concentration, self.packed.cells]
        for values in (self.fixed.weights, self.fixed.parameters):
            if values is not None:  # rounded, since the last weight comes from a subtraction
                values = values.round(14) if values.ndim == 1 else values
                parts.append(np.where(np.isnan(values), np.inf, values + 0.0))
        labelled, numbers = set(self.labelled), dict[Any, int]()
        keys = (j if j in labelled else tuple(p[j].tobytes() for p in parts) for j in range(self.k))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)

    @cached_property
    def redundant(self) -> NDArray[np.bool_]:
        """Under a default covariance, the constant or collinear columns before one that is not."""
        full = self.schema.family == "multivariate_normal"
        if not (full and self.prior_uses_data) or self.packed.held.any():
            return np.zeros(self.schema.columns, bool)
        found = (self.survey.least == self.survey.greatest) | (collinear_floors(self.survey) > 0)
        found &= self.packed.cells[0, 0, -len(found) :] > 0  # it has a floor
        return found & ~np.logical_and.accumulate(found[::-1])[::-1]

    @cached_property
    def free(self) -> dict[str, NDArray[np.bool_]]:
        """For each key of `Fit.draws`, an array shaped like one draw: False where it is fixed."""
        schema, d = self.schema, self.schema.columns
        moves = self.packed.held == 0
        free = {"weights": self.packed.held_weights == 0}
        if schema.family == "multivariate_normal":
            free["mean"] = moves[..., 0].repeat(d, 1)
            free["covariance"] = moves[..., 1].repeat(d * d, 1).reshape(-1, d, d)
            if self.redundant.any():  # a constant column then covaries with nothing
                varies = ~self.redundant | (self.survey.least < self.survey.greatest)
                free["covariance"] &= varies == varies[:, None]
            return free
        for i, name in enumerate(schema.record._fields):
            cells = moves[..., i]
            if schema.levels is not None:
                cells = cells[..., None] & present_levels(schema)
            free[name] = cells if schema.vector else cells[:, 0]
        return free

    @cached_property
    def n_free(self) -> int:
        """The number of free parameters, as BIC counts them."""
        total = 0
        for name, free in self.free.items():
            if self.shared_variance and name in ("variance", "covariance"):
                free = free[:1]
            if name == "covariance":
                free = np.triu(free)
            total += int(np.count_nonzero(free))
            if name == "weights" or self.schema.levels is not None:  # they sum to 1
                total -= int(np.count_nonzero(free.any(-1)))
        return total


def check_components(k: Any, schema: Schema) -> int:
    """Return `k`, if a mixture of that many components is small enough to fit."""
    k = check_integer("k", k, 1, MAX_FITTED_COMPONENTS)
    if schema.levels is not None:
        size = max(map(len, schema.levels))
    else:
        size = schema.columns + 1 if schema.family == "multivariate_normal" else 2
    if (numbers := k * schema.columns * size) > MAX_PARAMETERS:
        raise ValueError(
            f"k must give a mixture of at most {MAX_PARAMETERS:,} numbers, but {k:,} "
            f"{schema.family} components over {schema.columns:,} columns have {numbers:,}"
        )
    return k


def _check_prior(prior: Any, family: str, allow_flat: bool) -> Prior | Literal["flat"]:
    record = PRIORS[family]
    if prior is None:
        return _BLANK_PRIORS[family]
    if isinstance(prior, record):
        return prior
    accepted = f"a {record.__name__}{' or ' + repr('flat') if allow_flat else ''}"
    if not isinstance(prior, str):
        raise TypeError(f"prior must be {accepted} for {family}, got {prior!r:.80}")
    if prior == "flat" and allow_flat:
        return "flat"
    reason = ", which is only for em: it has no posterior to sample" if prior == "flat" else ""
    raise ValueError(f"prior must be {accepted} for {family}, got {prior!r}{reason}")
