"""A Dask array as a `Target`. Chains and EM run here as ever; only their passes travel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.base import get_scheduler

from .._arguments import Floats, check_flag, check_integer
from .._core.dataset import Dataset
from .._core.outputs import LIKELIHOOD
from .._fitting.problem import check_total_count, check_unscaled
from .._fitting.specification import Specification, check_components, check_keywords
from .._fitting.target import Point, Target, compile_rows, model_at, plain_point, sketch_size
from .._input import Event, Interval, Observed
from .._input.forms import SIZES
from .._input.frames import column_names
from .._input.levels import find_levels
from .._limits import MAX_FITTED_COMPONENTS
from .._observations import Observations, omits_missing
from .._parallel import together
from .._priors.survey import Survey, sample_positions
from .._schema import Schema
from . import chunks
from .rows import Rows, as_array, lay_out, read_form, unique_name

# Estimated nanoseconds. They are constants, so that the cluster changes no choice and no draw.
_ROUND_TRIP = 2e7
_TASK = 5e5
_FAN_IN = 16


def read_target(
    data: Any, k: int, family: str | None, model: Mapping[str, Any], *, allow_flat: bool = False
) -> Target:
    """Read and check the chunks where they lie, and leave them there, arranged for sweeps."""
    check_keywords(model)
    check_integer("k", k, 1, MAX_FITTED_COMPONENTS)
    omits_missing(nan_policy := model.get("nan_policy", "raise"))
    inform = check_flag("labels_inform_weights", model.get("labels_inform_weights", False))
    form, parts = read_form("data", data, measure=True)
    schema = _infer_schema(data, parts, family)
    (n,), arrays = lay_out(schema, "data", parts)
    for name in ("counts", "labels"):
        if model.get(name) is not None:
            arrays.append((name, _one_a_row(name, model[name], n), ()))
    roles = tuple(name for name, _, _ in arrays)
    grid = _Grid(Rows((n,), arrays), roles)
    if schema.levels is not None and "values" in roles:
        schema = replace(schema, levels=grid.levels(schema))

    reader = chunks.Reader(schema, form, roles, n, check_components(k, schema), nan_policy, inform)
    ends = grid.counted_ends()
    held = grid.hold(reader, ends)
    summaries = [dask.delayed(chunks.summary_of)(chunk) for chunk in held]
    summary = _or_raise(grid.reduce(partial(chunks.merge_summaries, reader), summaries))

    if schema.family == "binomial" and summary.sizes[0] == summary.sizes[1]:
        schema = replace(schema, trials=int(summary.sizes[0]))
    survey = Survey(summary.least, summary.greatest, ends[-1], _join(summary.sample))
    labelled = tuple(sorted(summary.labelled))
    specification = Specification(
        schema, k, model, survey, allow_flat=allow_flat, labelled=labelled
    )
    check_unscaled(specification, lambda: (survey.least, survey.greatest))

    remote = _Remote(held, grid.get, ends[-1], summary.costs)
    dataset = Dataset(model_at(schema, plain_point(schema, 1)), [], inform, remote)
    size = sketch_size(schema, k, summary.precise)
    sample, precise = chunks.shrink(schema, summary.sketch, size, 0, summary.precise)
    sketch = compile_rows(specification, sample)
    return Target(specification, dataset, sample, sketch, precise, "counts" in roles)


def _infer_schema(data: Any, parts: list[tuple[str, Any]], family: str | None) -> Schema:
    """From the shape alone. Levels and trials are left to be filled in."""
    values = data.values if isinstance(data, Observed) else data
    if isinstance(values, Event) and not isinstance(values, Interval):
        raise TypeError(f"data must be values or one Interval of arrays, got {values!r:.80}")
    shape = np.broadcast_shapes(*(array.shape for role, array in parts if role not in SIZES))
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(f"data must have shape (n,) or (n, d) and not be empty, got {shape}")
    zeros = np.zeros((2, *shape[1:]))
    schema, _ = Schema.infer(Observed(zeros, trials=1) if family == "binomial" else zeros, family)
    return replace(schema, trials=None, names=column_names("data", values))


def _one_a_row(name: str, value: Any, n: int) -> Any:
    array = as_array(name, value, measure=True)
    if array.shape not in ((n,), (n, 1)):
        raise ValueError(f"{name} must have shape ({n},), one for each row, got {array.shape}")
    return array if array.ndim == 1 else array[:, 0]


class _Grid:
    """The blocks of each chunk that has rows, and the passes that prepare a fit."""

    def __init__(self, rows: Rows, roles: tuple[str, ...]) -> None:
        sizes = np.array(rows.chunks[0])
        self.edges = [0, *sizes[sizes > 0].cumsum().tolist()]
        self.blocks = {
            role: array.to_delayed().ravel()[sizes > 0].tolist()
            for role, array in zip(roles, rows.arrays, strict=True)
        }
        self.get = get_scheduler(collections=rows.arrays)
        if (
            self.get is dask.multiprocessing.get
        ):  # its processes last for one call, and hold nothing
            self.get = dask.threaded.get

    def reduce(self, merge: Callable[..., Any], parts: list[Any]) -> Any:
        """Merge neighbours in a tree, so that no one task sees many parts."""
        while len(parts) > 1:
            runs = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(merge)(*run) for run in runs]
        return parts[0].compute(scheduler=self.get)

    def levels(self, schema: Schema) -> tuple[Any, ...]:
        titles = [f"data[:, {c}]" for c in range(schema.columns)] if schema.vector else ["data"]
        find = dask.delayed(partial(chunks.find_values, titles))
        found = self.reduce(chunks.unite_values, list(map(find, self.blocks["values"])))
        return tuple(map(find_levels, titles, (np.array([*cells], object) for cells in found)))

    def counted_ends(self) -> list[int]:
        """The chunks' edges, had each row been repeated by its count."""
        if "counts" not in self.blocks:
            return self.edges
        count, pairs = dask.delayed(chunks.count_chunk), zip(self.edges, self.blocks["counts"])  # noqa: B905
        tasks = [count(origin, self.edges[-1], block) for origin, block in pairs]
        totals = list(map(_or_raise, dask.compute(*tasks, scheduler=self.get)))
        check_total_count(sum(totals))
        return [0, *np.cumsum(totals).tolist()]

    def hold(self, reader: chunks.Reader, ends: list[int]) -> Sequence[Any]:
        positions = sample_positions(ends[-1], reader.schema.columns)
        surveyed = np.split(positions, positions.searchsorted(ends[1:-1]))
        name, tasks = unique_name("chunk"), []
        for i, blocks in enumerate(zip(*self.blocks.values(), strict=True)):
            read = partial(chunks.read_chunk, reader, self.edges[i], surveyed[i] - ends[i])
            tasks.append(dask.delayed(read)(*blocks, dask_key_name=(name, i)))
        return dask.persist(*tasks, scheduler=self.get)


class _Remote:
    """The held chunks, as `Dataset` reaches them. Dask frees them when this is dropped."""

    def __init__(
        self, held: Sequence[Any], get: Callable[..., Any], total_count: int, costs: Floats
    ) -> None:
        self._keys = [chunk.key for chunk in held]
        self._graph = {chunk.key: chunk.__dask_graph__()[chunk.key] for chunk in held}
        self._get, self.total_count = get, total_count
        self._costs = costs + _ROUND_TRIP + _TASK * len(held)

    def cost(self, kind: int) -> float:
        return float(self._costs[min(kind, LIKELIHOOD)])

    def totals(self, log_weights: Floats, parameters: Floats, kind: int, key: int) -> Any:
        return together(self._round_trip, chunks.Request(Point(log_weights, parameters), kind, key))

    def _round_trip(self, requests: list[chunks.Request]) -> list[Any]:
        name = unique_name("pass")
        tasks = {
            (name, i): (partial(chunks.pass_over, i, requests), chunk)
            for i, chunk in enumerate(self._keys)
        }
        return list(zip(*self._get(self._graph | tasks, list(tasks)), strict=True))


def _or_raise(result: Any) -> Any:
    if isinstance(result, Exception):
        raise result
    return result


def _join(parts: list[Observations]) -> Observations:
    values, upper, size = (
        None if arrays[0] is None else np.concatenate(arrays)
        for arrays in zip(*((p.values, p.upper, p.size) for p in parts), strict=True)
    )
    assert values is not None
    return Observations(values, upper, size, parts[0].omit, parts[0].dtype)
