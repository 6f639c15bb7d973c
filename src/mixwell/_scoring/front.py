"""The one path of every scoring call: read the rows, run a scorer, and explain its failures."""

from __future__ import annotations

from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._arguments import check_flag, thread_count
from .._core.outputs import DRAW, LOG_DENSITY, LOGPDF, MODE
from .._errors import OutsideDomain
from .._input import Event, Observed
from .._input.blocks import BLOCK, blocks
from .._input.forms import holds_dask
from .._observations import Observations
from .._schema import Schema
from .events import Events, Pieces
from .outputs import check_out, raises_undefined, undefined_error

_LABEL = np.dtype(np.int64)


class Scorer(Protocol):
    """What `score` drives: a Mixture, the draws of a Fit, or a quantity derived from either.

    Both methods take `(rows, output, out, logpdf, constants, key, workers)`, which mean what
    they do to `_core.scoring.score`, and return the first row with no posterior, or -1.
    """

    @property
    def k(self) -> int: ...
    @property
    def _schema(self) -> Schema: ...
    def _score(self, rows: Observations, output: int, *targets: Any) -> int:
        """Score values, or one closed interval a row."""

    def _score_union(self, rows: Pieces, output: int, *targets: Any) -> int:
        """Score a small batch of events, each made of disjoint pieces."""


def score(
    scorer: Scorer,
    x: Any,
    output: int,
    nan_policy: str = "raise",
    undefined: str = "raise",
    workers: int = 1,
    out: NDArray[Any] | None = None,
    return_logpdf: bool = False,
    *,
    constants: NDArray[Any] | None = None,
    key: int = 0,
    dtype: np.dtype[Any] | None = None,
    name: str = "x",
) -> Any:
    """Return one of `_core.outputs` for observations or events in any form.

    A row's result depends on that row alone, so a large `x` may be scored in parts,
    as a Dask array lazily is.
    """
    schema = scorer._schema
    if type(x) is not np.ndarray and holds_dask(x):
        from .._dask.scoring import map_observations

        each = partial(score, scorer, output=output, nan_policy=nan_policy, undefined=undefined)
        each = partial(each, workers=workers, return_logpdf=return_logpdf, dtype=dtype, name=name)
        return map_observations(each, schema, x, name, key=key, constants=constants, out=out)
    rows: Observations | Events
    if type(x) is not np.ndarray and is_event(x):
        rows = Events(schema, x, nan_policy, name)
    else:
        rows = schema.read(x, nan_policy, name)
    raises = (type(undefined) is str and undefined == "raise") or raises_undefined(undefined)
    shape, dtype = rows.shape, rows.dtype if dtype is None else dtype
    result = logpdf = None
    if output == LOGPDF or (
        return_logpdf is not False and check_flag("return_logpdf", return_logpdf)
    ):
        logpdf = np.empty(shape, dtype)
    if output <= LOG_DENSITY:
        result = _receiver(out, (*shape, scorer.k), dtype, rows)
    elif output != LOGPDF:
        result = np.empty(shape, _LABEL if output in (MODE, DRAW) else dtype)
    if constants is not None:
        constants = _one_a_row(constants, (*shape, scorer.k))

    threads = thread_count(workers)
    if isinstance(rows, Events):
        first = _score_events(scorer, rows, output, result, logpdf, constants, key, threads)
    else:
        try:
            first = scorer._score(rows, output, result, logpdf, constants, key, threads)
        except OutsideDomain as error:
            raise schema.domain_error(rows, error.args[0], error.args[1], name) from None

    if first >= 0 and raises and output not in (LOGPDF, LOG_DENSITY):
        raise undefined_error(name, first, shape, "-1" if output in (MODE, DRAW) else "NaN")
    if out is not None and result is not out:
        out[...] = result
        result = out
    if not shape:
        result, logpdf = (a if a is None or a.ndim else a[()] for a in (result, logpdf))
    return result if logpdf is None else logpdf if result is None else (result, logpdf)


def is_event(x: Any) -> bool:
    return isinstance(x.values if isinstance(x, Observed) else x, Event)


def cut(block: Any, *arrays: NDArray[Any] | None) -> list[Any]:
    """The same rows of each array that is there."""
    return [None if array is None else array[block] for array in arrays]


def _receiver(
    out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], rows: Observations | Events
) -> NDArray[Any]:
    """The array to write to: `out`, unless that would overwrite rows still to be read."""
    if out is not None:
        check_out(out, shape, dtype)
        if not any(np.may_share_memory(out, array) for array in rows.arrays):
            return out
    return np.empty(shape, dtype)


def _one_a_row(constants: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    try:
        return np.broadcast_to(constants, shape)
    except ValueError:
        raise ValueError(
            f"values must have shape {shape} to match given, or broadcast to that, "
            f"got {constants.shape}"
        ) from None


def _score_events(
    scorer: Scorer,
    events: Events,
    output: int,
    out: NDArray[Any] | None,
    logpdf: NDArray[Any] | None,
    constants: NDArray[Any] | None,
    key: int,
    workers: int,
) -> int:
    first, done = -1, 0
    batch = BLOCK // 4 if events.single else max(1, BLOCK // 4 // (events.pieces * scorer.k))
    for block in blocks(events.shape, batch):
        targets = (*cut(block, out, logpdf, constants), key ^ done, workers)
        if events.single:
            row = scorer._score(events.intervals(block), output, *targets)
        else:
            row = scorer._score_union(events.disjoint(block), output, *targets)
        if first < 0 <= row:
            first = done + row
        done += events.template.values[block].size
    return first
