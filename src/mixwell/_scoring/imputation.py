"""Filling missing cells, and handing the data back in the form that it came in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import require
from .._core.outputs import POSTERIOR
from .._errors import OutsideDomain
from .._input import Observed, real_array
from .._input.arrays import read_cells
from .._input.forms import holds_dask
from .._input.frames import column_names, frame_columns, is_frame
from .._observations import Observations
from .front import is_event
from .joint import evaluate, first_true, in_batches
from .outputs import undefined_error

if TYPE_CHECKING:
    from .._mixture import Mixture


def impute(mixture: Mixture, x: Any) -> Any:
    if is_event(x):
        raise TypeError(
            f"x must be values with missing cells, got {x!r:.80}; "
            "the mean within an event is expect(lambda x: x, given=event)"
        )
    schema = mixture._schema
    if holds_dask(x):
        from .._dask.scoring import map_observations

        return map_observations(mixture.impute, schema, x)
    rows = schema.read(x, "omit")
    if isinstance(x, Observed):
        for name, size in (("trials", x.trials), ("exposure", x.exposure)):
            require(name, size, size is None or size == size, "known in every row")
        x = x.values
    filled = _fill(mixture, rows)
    if schema.levels is not None:
        record: Any = mixture._record
        filled = record._decode(filled.astype(np.int64))
    if is_frame(x):
        return _into_frame(mixture, x, filled, rows.values != rows.values)
    if hasattr(x, "to_frame"):
        return _into_series(mixture, x, filled.ravel(), (rows.values != rows.values).ravel())
    shape = x.shape if isinstance(x, np.ndarray) else read_cells("x", x).shape
    return filled.reshape(shape if filled.size == np.prod(shape) else rows.shape)[()]


def _fill(mixture: Mixture, rows: Observations) -> NDArray[Any]:
    """A float copy of the rows' values or codes, with no gaps."""

    def work(batch: Observations, done: int, out: NDArray[Any]) -> int:
        posterior = evaluate(mixture, batch, POSTERIOR)
        gaps = np.isnan(out)
        gapped = gaps @ np.ones(gaps.shape[-1], np.float32) > 0  # `any` is slow on a short axis
        row = first_true(gapped & np.isnan(posterior[..., 0]))
        if row < 0 and len(chosen := np.flatnonzero(gapped)):
            values, posterior = (a.reshape(gapped.size, -1) for a in (out, posterior))
            size = None if batch.size is None else batch.size.reshape(-1, 1)[chosen]
            some = values.take(chosen, 0).astype(np.float64, copy=False)
            guess = mixture._record._fill(some, posterior.take(chosen, 0), size)
            out.put(np.flatnonzero(gaps), guess.take(np.flatnonzero(np.isnan(some))))
        return row

    filled, schema = rows.values.astype(rows.dtype), mixture._schema
    try:
        first = in_batches(work, rows, mixture.k + schema.columns, filled)
    except OutsideDomain as error:
        raise schema.domain_error(rows, error.args[0], error.args[1]) from None
    if first >= 0:
        raise undefined_error("x", first, rows.shape, instead="")
    return filled


def _into_frame(mixture: Mixture, frame: Any, filled: NDArray[Any], gaps: NDArray[Any]) -> Any:
    """Columns that have no gap, or that the model does not read, stay as they are."""
    titles = column_names("x", frame) or ()
    used = column_names("x", mixture._schema.match(frame)) if len(titles) > 1 else None
    positions = [titles.index(title) for title in used] if used else range(len(titles))
    filled, gaps = (array.reshape(len(frame), len(positions)) for array in (filled, gaps))
    columns, is_pandas = frame_columns(frame), hasattr(frame, "iloc")
    result = frame.copy() if is_pandas else frame.clone()
    for c, position in enumerate(positions):
        if gaps[:, c].any():
            column = _fill_column(mixture, columns[position], filled[:, c], gaps[:, c])
            if is_pandas:
                result.isetitem(position, column.array)
            else:
                result.replace_column(position, column)
    return result


def _into_series(mixture: Mixture, series: Any, filled: NDArray[Any], gaps: NDArray[Any]) -> Any:
    """A series is a column, or in pandas one row of a frame, matched by name."""
    matched = mixture._schema.match(series)
    if matched is series:
        return _fill_column(mixture, series, filled, gaps)
    result = series.copy()
    result.loc[matched.index[gaps]] = filled[gaps]
    return result


def _fill_column(mixture: Mixture, column: Any, filled: NDArray[Any], gaps: NDArray[Any]) -> Any:
    """A copy of a pandas or Polars series. Levels keep its dtype if they can; means are floats."""
    is_pandas, series = hasattr(column, "iloc"), type(column)
    if mixture._schema.levels is None:
        values = real_array("x", column)
        values = np.where(gaps, filled, values).astype("f4" if values.dtype == "f4" else "f8")
        return (
            series(values, column.index, name=column.name)
            if is_pandas
            else series(column.name, values)
        )
    cells = np.where(gaps, filled.astype(object), read_cells("x", column).astype(object)).tolist()
    if not is_pandas:
        result = series(column.name, cells, strict=False)
        kept = result.cast(column.dtype, strict=False)
        return kept if kept.to_list() == result.to_list() else result
    result, guesses = column.copy(), filled[gaps].tolist()
    if column.dtype.kind == "b" and set(guesses) <= {0, 1}:
        guesses = list(map(bool, guesses))
    try:
        result[gaps] = guesses
    except (TypeError, ValueError):  # the level is one that this dtype cannot hold
        result = series(cells, column.index, name=column.name)
    return result
