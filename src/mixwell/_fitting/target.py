"""A posterior as the compiled code sees it: a specification, with its rows and their sketch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._arguments import Floats
from .._core.chain import Chain
from .._core.dataset import Dataset
from .._core.model import Model
from .._schema import Schema
from .arrange import Arrangement
from .segment import Segment
from .sketch import is_precise, sketch
from .specification import PackedPrior, Specification


class Point(NamedTuple):
    """One mixture's parameters, packed."""

    log_weights: Floats
    parameters: Floats

    @classmethod
    def of(cls, chain: Chain) -> Self:
        return cls(chain.model.log_weights.copy(), chain.model.parameters.copy())


def model_at(schema: Schema, point: Point) -> Model:
    return Model(schema.kernel, *point, schema.columns)


def plain_point(schema: Schema, k: int, centre: Any = 0.0, spread: Any = 1.0) -> Point:
    """k equal components under which every value in the domain is possible."""
    d = schema.columns
    centre, spread = centre + np.zeros(d), spread + np.zeros(d)
    if schema.kernel == "normal":
        cells = np.array([centre, spread**2]).T
    elif schema.kernel == "multivariate_normal":
        cells = np.append(centre, np.diag(spread))[None]
    elif schema.levels is not None:
        sizes = np.array([[len(levels)] for levels in schema.levels])
        cells = np.where(np.arange(sizes.max()) < sizes, -np.log(sizes), -np.inf)
    elif schema.kernel == "binomial":
        cells = np.full((d, 3), [0.5, np.log(0.5), np.log(0.5)])
    else:
        cells = np.full((d, 2), [1.0, 0.0])
    return Point(np.full(k, -np.log(k)), cells[None].repeat(k, 0))


@dataclass(frozen=True)
class Target:
    """What starts, EM and chains work on. It never changes, so threads may share it."""

    specification: Specification
    dataset: Dataset
    sample: list[Segment]  # the sketch's rows, or the data's own if those are few
    sketch: Dataset
    precise: bool  # whether the sketch has the likelihood of the data, or very nearly
    counted: bool  # whether the caller gave counts

    @classmethod
    def of(
        cls, specification: Specification, arrangement: Arrangement, counted: bool, key: int
    ) -> Self:
        schema, k = specification.schema, specification.k
        precise = is_precise(schema, arrangement)
        rows = sketch_size(schema, k, precise)
        sample = None
        if sum(len(segment.values) for segment in arrangement.segments) > 3 * rows:
            sample = sketch(arrangement, schema, rows, np.random.default_rng([key, 0]))
        dataset = compile_rows(specification, arrangement.segments)
        if sample is None:
            return cls(specification, dataset, arrangement.segments, dataset, True, counted)
        return cls(
            specification, dataset, sample, compile_rows(specification, sample), precise, counted
        )

    def chain(
        self,
        point: Point,
        key: int = 0,
        stream: int = 0,
        workers: int = 1,
        prior: PackedPrior | None = None,
    ) -> Chain:
        model = model_at(self.specification.schema, point)
        return Chain(model, prior or self.specification.packed, key, stream, workers)


def sketch_size(schema: Schema, k: int, precise: bool) -> int:
    return max(256, 64 * k) if precise else max(2048, 16 * k * schema.columns)


def compile_rows(specification: Specification, segments: list[Segment]) -> Dataset:
    model = model_at(specification.schema, plain_point(specification.schema, 1))
    return Dataset(model, segments, specification.labels_inform_weights)


def read_start(specification: Specification, mixture: Any, name: str = "init") -> Point:
    """A caller's Mixture as a point of this model: what is fixed or shared is made so."""
    schema = specification.schema
    point = Point(*schema.pack(mixture, name))
    if len(point.log_weights) != specification.k:
        raise ValueError(
            f"{name} must have k = {specification.k} components, got {len(point.log_weights)}"
        )
    if specification.shared_variance:
        spreads = point.parameters[..., schema.columns if schema.kernel != "normal" else 1 :]
        spreads[:] = spreads[point.log_weights.argmax()]
    specification.hold(*point)
    return point
