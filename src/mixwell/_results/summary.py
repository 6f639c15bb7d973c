"""The table of posterior summaries."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._arguments import Floats
from .._immutable import Immutable
from .diagnostics import describe
from .layout import Layout

_SHOWN_ROWS = 120  # a longer table is printed without its middle


class Statistics(NamedTuple):
    """One parameter's summary, or arrays of those. A constant has NaN for its diagnostics."""

    mean: Any
    sd: Any
    median: Any
    lower: Any
    upper: Any
    mcse: Any
    ess_bulk: Any
    ess_tail: Any
    rhat: Any


class Summary(Immutable, Mapping[str, Statistics]):
    """Posterior summaries by parameter. `lower` and `upper` bound a central `interval`.

    `summary["mean[0]"].sd` is a number. A key of `Fit.draws` gives arrays shaped like one
    draw: `summary["mean"].sd`.
    """

    _stored = ("interval", "_labels", "_rows", "_by_variable", "_note")
    interval: float
    _labels: tuple[str, ...]
    _rows: Floats
    _by_variable: dict[str, Floats]
    _note: str | None

    def __init__(
        self,
        layout: Layout,
        draws: Mapping[str, Floats],
        rhat_and_bulk_size: Floats,
        interval: float,
        note: str | None,
    ) -> None:
        rhat, bulk = rhat_and_bulk_size
        *described, tail = layout.measure(lambda part: describe(part, interval), draws)
        sampled = np.array([*described, bulk, tail, rhat])

        labels, rows, by_variable = [], [], {}
        for variable in layout.variables:
            value, varies = draws[variable.name][0, 0], variable.position >= 0
            table = np.full((len(sampled), *value.shape), np.nan)
            table[:5], table[1] = value, 0
            table[:, varies] = sampled[:, variable.position[varies]]
            by_variable[variable.name] = table
            rows.append(table[:, variable.listed].T)
            labels += [
                layout.label(variable.name, i) for i in np.argwhere(variable.listed).tolist()
            ]
        self._store(
            interval=interval,
            _labels=tuple(labels),
            _rows=np.concatenate(rows),
            _by_variable=by_variable,
            _note=note,
        )

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self._labels)}

    def __getitem__(self, name: str) -> Statistics:
        if name in self._by_variable:
            return Statistics(*self._by_variable[name].copy())
        if name not in self._row_of:
            raise KeyError(
                f"no parameter is called {name!r}; use one of {list(self._by_variable)}, "
                f"or a row's name such as {self._labels[-1]!r}"
            )
        return Statistics(*self._rows[self._row_of[name]].tolist())

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each parameter, and a column for each statistic."""
        import pandas as pd

        index = pd.Index(self._labels, name="parameter")
        return pd.DataFrame(self._rows.copy(), index=index, columns=list(Statistics._fields))

    def _cells(self) -> list[list[str]]:
        """The header and the rows that are shown, as text."""
        tail = 50 * (1 - self.interval)
        ends = {"lower": f"{tail:.6g}%", "upper": f"{100 - tail:.6g}%"}
        header = ["", *(ends.get(field, field) for field in Statistics._fields)]

        def rows(span: slice) -> list[list[str]]:
            pairs = zip(self._labels[span], self._rows[span].tolist(), strict=True)
            return [[label, *_format(Statistics(*row))] for label, row in pairs]

        if len(self) <= _SHOWN_ROWS:
            return [header, *rows(slice(None))]
        half = _SHOWN_ROWS // 2
        gap = [f"({len(self) - 2 * half:,} more)"] + ["..."] * len(Statistics._fields)
        return [header, *rows(slice(half)), gap, *rows(slice(-half, None))]

    def __repr__(self) -> str:
        cells = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, r, widths)]) for name, *r in cells]
        return "\n".join(lines + (["", self._note] if self._note else []))

    def _repr_html_(self) -> str:
        header, *rows = ([html.escape(cell) for cell in row] for row in self._cells())
        head = "".join(f"<th>{cell}</th>" for cell in header)
        body = "".join(
            f'<tr><th style="text-align: left">{name}</th><td>{"</td><td>".join(row)}</td></tr>'
            for name, *row in rows
        )
        note = f"<p>{html.escape(self._note)}</p>" if self._note else ""
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def check_interval(interval: Any) -> float:
    """Return the probability within a credible interval."""
    if isinstance(interval, bool) or not isinstance(interval, Real):
        raise TypeError(f"interval must be a number, such as 0.95, got {interval!r}")
    if not 0 < float(interval) < 1:
        raise ValueError(f"interval must be between 0 and 1, such as 0.95, got {interval}")
    return float(interval)


def _format(row: Statistics) -> list[str]:
    """Show estimates down to the second digit of their uncertainty, whatever their units."""
    if row.sd == 0:
        estimates = [f"{value:.6g}" for value in row[:5]]
    else:
        uncertainty = min(row.sd, (row.upper - row.lower) / 2)  # the sd of a heavy tail is wild
        estimates = [_round(value, uncertainty) for value in row[:5]]
    checks = [_round(row.mcse, row.mcse), *map(format, row[6:], (".0f", ".0f", ".3f"))]
    return ["-" if cell == "nan" else cell for cell in estimates + checks]


def _round(value: float, uncertainty: float) -> str:
    if not (math.isfinite(value) and 0 < uncertainty < math.inf):
        return f"{value:.4g}"
    last = math.floor(math.log10(uncertainty)) - 1  # the power of ten of the last digit shown
    if -7 <= last <= 4 and abs(value) < 1e13:
        return f"{value:.{max(0, -last)}f}"
    first = math.floor(math.log10(abs(value))) if value else last
    return f"{value:.{min(max(first - last, 1), 15)}e}"
