"""What runs on the workers: reading a chunk once, summing it up, and each pass over it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._arguments import Floats, Integers, placed_at, seed_key
from .._core.dataset import Dataset
from .._core.outputs import HARD, LIKELIHOOD, SOFT
from .._fitting.arrange import Arrangement, arrange
from .._fitting.problem import components_seen, read_counts, read_labels
from .._fitting.segment import Segment
from .._fitting.sketch import is_precise, join_alike, sketch
from .._fitting.target import Point, model_at, plain_point, sketch_size
from .._input.arrays import read_cells
from .._input.forms import Form
from .._input.levels import distinct_values
from .._observations import Observations
from .._priors.survey import extremes, rows_at
from .._schema import Schema

FINER = 4  # a sketch that will be sketched again has this many times the rows


@dataclass(frozen=True)
class Reader:
    """All that is needed to read any chunk of one data set."""

    schema: Schema
    form: Form
    roles: tuple[str, ...]  # of a chunk's arrays: the form's, then counts and labels if given
    rows: int
    k: int
    nan_policy: str
    labels_inform_weights: bool


class Request(NamedTuple):
    """One pass that one chain wants."""

    point: Point
    kind: int
    key: int


@dataclass(frozen=True)
class Summary:
    """All that the client learns of some chunks. Its size does not grow with their number."""

    least: Floats
    greatest: Floats
    sizes: tuple[float, float]  # the least and greatest trials or exposure
    sample: list[Observations]  # their share of the survey's
    labelled: frozenset[int]
    sketch: list[Segment]
    precise: bool
    costs: Floats  # of each kind of pass


class Chunk:
    """Rows arranged for sweeps. Dask holds it as a task's result, and remakes it if it is lost."""

    def __init__(self, reader: Reader, segments: list[Segment], summary: Summary | Exception):
        self.reader, self.segments, self.summary = reader, segments, summary

    @cached_property
    def dataset(self) -> Dataset:
        model = model_at(self.reader.schema, plain_point(self.reader.schema, 1))
        return Dataset(model, self.segments, self.reader.labels_inform_weights)

    def __sizeof__(self) -> int:
        """Dask moves and spills results by their size."""
        arrays = (a for s in self.segments for a in (s.values, s.upper, s.size, s.counts, s.known))
        return sum(array.nbytes for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.reader, self.segments, self.summary)


def _restore(reader: Reader, segments: list[Segment], summary: Summary | Exception) -> Chunk:
    """Arrays that come over the network may lie at any address."""
    aligned = [
        replace(segment.map(lambda a: np.require(a, None, "A")), ascending=segment.ascending)
        for segment in segments
    ]
    return Chunk(reader, aligned, summary)


def count_chunk(origin: int, rows: int, counts: Any) -> int | Exception:
    """Errors are results here and below, so that the client can name the first."""
    try:
        with placed_at((origin,), (rows,)):
            return read_counts(counts, len(counts), least=0)[1]
    except (TypeError, ValueError) as error:
        return error


def find_values(titles: Sequence[str], block: Any) -> list[set[Any]]:
    """The distinct values in each column."""
    columns = read_cells("data", block).reshape(len(block), -1).T
    return [set(distinct_values(*pair)) for pair in zip(titles, columns, strict=True)]


def unite_values(*found: list[set[Any]]) -> list[set[Any]]:
    return [set().union(*column) for column in zip(*found, strict=True)]


def read_chunk(reader: Reader, origin: int, surveyed: Integers, *blocks: Any) -> Chunk:
    """`surveyed` are positions in the chunk, with each row repeated by its count."""
    schema, k, named = reader.schema, reader.k, dict(zip(reader.roles, blocks, strict=True))
    try:
        with placed_at((origin,), (reader.rows,)):
            observations = schema.read_rows(reader.form.fill(blocks), reader.nan_policy)
            counts, _ = read_counts(named.get("counts"), len(blocks[0]), least=0)
            labels = read_labels(named.get("labels"), len(blocks[0]), k)
    except (TypeError, ValueError) as error:
        return Chunk(reader, [], error.with_traceback(None))
    arrangement = arrange(schema, observations, counts, labels, thorough=True)
    segments, size = arrangement.segments, observations.size
    precise = is_precise(schema, arrangement)
    model = model_at(schema, plain_point(schema, k))
    dataset = Dataset(model, segments, reader.labels_inform_weights)
    summary = Summary(
        *extremes(observations, counts),
        (np.nan, np.nan) if size is None else (float(size.min()), float(size.max())),
        [observations[surveyed if counts is None else rows_at(surveyed, counts)]],
        frozenset(() if labels is None else components_seen(labels, counts, k)),
        *shrink(schema, segments, FINER * sketch_size(schema, k, precise), origin, precise),
        np.array([dataset.cost(model, kind) for kind in (HARD, SOFT, LIKELIHOOD)]),
    )
    chunk = Chunk(reader, segments, summary)
    chunk.dataset = dataset
    return chunk


def summary_of(chunk: Chunk) -> Summary | Exception:
    return chunk.summary


def merge_summaries(reader: Reader, *parts: Any) -> Summary | Exception:
    for part in parts:
        if isinstance(part, Exception):
            return part
    segments = join_alike([segment for part in parts for segment in part.sketch])
    precise = all(part.precise for part in parts)
    rows = FINER * sketch_size(reader.schema, reader.k, precise)
    return Summary(
        np.min([part.least for part in parts], axis=0),
        np.max([part.greatest for part in parts], axis=0),
        (min(part.sizes[0] for part in parts), max(part.sizes[1] for part in parts)),
        [sample for part in parts for sample in part.sample if len(sample.values)],
        frozenset().union(*(part.labelled for part in parts)),
        *shrink(reader.schema, segments, rows, int(parts[0].costs[0]), precise),
        np.sum([part.costs for part in parts], axis=0),
    )


def shrink(
    schema: Schema, segments: list[Segment], rows: int, seed: int, precise: bool
) -> tuple[list[Segment], bool]:
    """A sketch of about `rows` rows or fewer, and whether it is free of sampling noise."""
    if not segments:
        return [], precise
    arrangement = Arrangement(segments, segments[0])
    small = sketch(arrangement, schema, rows, np.random.default_rng(seed))
    if small is None:
        return join_alike(segments), precise
    return small, precise and is_precise(schema, arrangement)


def pass_over(number: int, requests: Sequence[Request], chunk: Chunk) -> list[Floats | None]:
    """Each request's totals. The chunk's `number`, not its worker, decides its random stream."""
    return [
        chunk.dataset.totals(
            model_at(chunk.reader.schema, point),
            kind,
            seed_key(np.random.SeedSequence(key, spawn_key=[number])) if kind == HARD else 0,
        )
        for point, kind, key in requests
    ]
