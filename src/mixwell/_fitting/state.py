"""The stored form of a sampler's state: a plain dict of numbers and lists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arguments import Floats, check_integer, require
from .._core.chain import Chain
from .._input import real_array
from .specification import PackedPrior, Specification
from .target import Point, plain_point

FORMAT = 1


class Saved(NamedTuple):
    point: Point
    scales: Floats
    prior: PackedPrior
    generator: list[int]
    age: int


def write_state(chain: Chain, prior: PackedPrior, family: str, age: int) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "family": family,
        "log_weights": chain.model.log_weights.tolist(),
        "parameters": chain.model.parameters.tolist(),
        "scales": chain.model.scales.tolist(),
        "concentration": prior.concentration.tolist(),
        "prior": prior.cells.tolist(),
        "hyperprior": None if prior.hyperprior is None else prior.hyperprior.tolist(),
        "constraints": _constraints(prior),
        "generator": list(chain.generator),
        "sweeps_on_data": age,
    }


def _constraints(prior: PackedPrior) -> list[Any]:
    return [prior.held_weights.tolist(), prior.held.tolist(), prior.shared_variance]


def check_format(stored: Mapping[str, Any], name: str) -> None:
    if stored.get("format") != FORMAT:
        raise ValueError(
            f"{name} has format {stored.get('format')!r}, but this version of mixwell reads "
            f"format {FORMAT}"
        )


def read_state(state: Any, specification: Specification) -> Saved:
    """Check a state against the model that is to take it."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from Sampler.state, got {type(state).__name__}")
    check_format(state, "state")
    schema, k, prior = specification.schema, specification.k, specification.packed

    def entry(key: str) -> Any:
        if key not in state:
            raise ValueError(f"state must have the entry {key!r}")
        return state[key]

    def numbers(key: str, shape: tuple[int, ...], least: float = -np.inf) -> Floats:
        name = f"state[{key!r}]"
        array = real_array(name, entry(key)).astype(np.float64)
        if array.shape != shape:
            raise ValueError(f"{name} must have shape {shape} for this model, got {array.shape}")
        require(name, array, (array >= least) & (array < np.inf), "a number in its range")
        return array

    if entry("family") != schema.family:
        raise ValueError(f"state must be of the family {schema.family}, got {state['family']!r}")
    point = Point(
        numbers("log_weights", (k,)),
        numbers("parameters", plain_point(schema, k).parameters.shape),
    )
    if not abs(np.exp(np.minimum(point.log_weights, 1)).sum() - 1) < 1e-6:
        raise ValueError(f"state's weights must sum to 1, got the logs {point.log_weights}")
    if entry("constraints") != _constraints(prior):
        raise ValueError("state must come from a sampler with the same fixed and shared_variance")
    if "normal" in schema.kernel:
        d = schema.columns
        require("state's parameters", point.parameters, np.isfinite(point.parameters), "finite")
        spreads = point.parameters[..., 1 if schema.kernel == "normal" else slice(d, None, d + 1)]
        require("state's variances", spreads, spreads > 0, "positive")
    hyperprior = (
        None if entry("hyperprior") is None else numbers("hyperprior", (schema.columns, 2), 0)
    )
    cells = numbers("prior", prior.cells.shape)
    if schema.kernel != "multivariate_normal":  # only a normal's location may be negative
        positive = cells[..., 1 if schema.kernel == "normal" else 0 :]
        require("state['prior']", positive, positive >= 0, "non-negative")
    prior = replace(
        prior,
        concentration=numbers("concentration", (k,), 5e-324),
        cells=cells,
        hyperprior=hyperprior,
    )
    words = entry("generator")
    if not isinstance(words, list | tuple) or len(words) != 4:
        raise ValueError(f"state['generator'] must be a list of four integers, got {words!r:.80}")
    return Saved(
        point,
        numbers("scales", (schema.columns,), 0),
        prior,
        [check_integer("state['generator']", word, 0, 2**64 - 1) for word in words],
        check_integer("state['sweeps_on_data']", entry("sweeps_on_data"), 0),
    )
