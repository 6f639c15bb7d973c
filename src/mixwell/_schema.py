"""The columns of a model, and how data and parameters are read against them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats, check_choice, locate
from ._components import FAMILIES, Components, MultivariateNormal
from ._input import Event, Interval, Observed, real_array
from ._input.arrays import read_cells
from ._input.blocks import first_failure, is_whole
from ._input.frames import (
    column_names,
    declared_levels,
    frame_columns,
    is_frame,
    match_columns,
    preview,
)
from ._input.lazy import is_dask
from ._input.levels import Levels, are_positions, code_column, find_levels, unseen_level
from ._limits import MAX_COLUMNS, MAX_COVARIANCE_COLUMNS
from ._observations import (
    FLOAT32,
    FLOAT64,
    OMIT_HINT,
    Observations,
    attach_size,
    close_intervals,
    omits_missing,
)

__all__ = ["Observations", "Schema"]


@dataclass(frozen=True)
class Schema:
    """What a model knows about its observations, whatever its parameters are."""

    family: str
    columns: int = 1
    vector: bool = False  # whether observations and parameters have an axis of columns
    names: tuple[str, ...] | None = None
    levels: tuple[Levels, ...] | None = None  # of each categorical column
    trials: int | None = None  # the binomial trials of a row that states none

    @cached_property
    def record(self) -> type[Components]:
        return FAMILIES[self.family]

    @property
    def kernel(self) -> str:
        return self.record._kernel

    @property
    def discrete(self) -> bool:
        return self.record._discrete

    @classmethod
    def of(cls, components: Components) -> Schema:
        shape = components._shape
        columns, vector = (shape[1], True) if len(shape) == 2 else (1, False)
        return cls(components.family, columns, vector, None, components._levels, components._trials)

    # Data to fit

    @classmethod
    def infer(
        cls, data: Any, family: str | None, nan_policy: str = "raise"
    ) -> tuple[Schema, Observations]:
        """Describe `data`, and return it fully validated, with rows of shape (n,)."""
        if family is not None:
            check_choice("family", family, [name for name in FAMILIES if FAMILIES[name]._kernel])
        x = data.values if isinstance(data, Observed) else data
        names = column_names("data", x)
        if isinstance(x, Interval):
            shape = np.broadcast_shapes(x.low.shape, x.high.shape)
        elif isinstance(x, Event):
            raise TypeError(f"data must be values or one Interval of arrays, got {x!r:.80}")
        elif family == "categorical":
            if not is_frame(x) and declared_levels(x) is None:
                x = read_cells("data", x)
            shape = x.shape
        else:
            x = real_array("data", x)
            shape = x.shape
        if len(shape) not in (1, 2) or 0 in shape:
            raise ValueError(f"data must have shape (n,) or (n, d) and not be empty, got {shape}")
        columns = shape[1] if len(shape) == 2 else 1
        family = family or ("normal" if columns == 1 else "multivariate_normal")
        full = family == "multivariate_normal"
        if columns > (most := MAX_COVARIANCE_COLUMNS if full else MAX_COLUMNS):
            raise ValueError(f"data must have at most {most:,} columns for {family}, got {shape}")
        levels = None
        if family == "categorical" and not isinstance(x, Interval):
            split = frame_columns(x) if is_frame(x) else x.T if len(shape) == 2 else [x]
            titles = [f"data[:, {c}]" for c in range(columns)] if len(shape) == 2 else ["data"]
            levels = tuple(map(find_levels, titles, split))
        if full and shape == (1,) and not isinstance(x, Interval):
            x = x[:, None]
        schema = cls(family, columns, full or len(shape) == 2, names, levels)
        data = data.with_values(x) if isinstance(data, Observed) else x
        observations = schema.read_rows(data, nan_policy)
        size = observations.size
        if family == "binomial" and size is not None and size.min() == size.max():
            schema = replace(schema, trials=int(size[0]))
        return schema, observations

    def read_rows(self, data: Any, nan_policy: str = "raise", name: str = "data") -> Observations:
        """As `read`, for data to fit: n >= 1 rows, every one of them inside the domain."""
        observations = self.read(data, nan_policy, name)
        self.check_rows(observations, name)
        return observations

    def check_rows(self, observations: Observations, name: str) -> None:
        if len(observations.shape) != 1 or observations.shape == (0,):
            expected = f"(n, {self.columns})" if self.vector else "(n,)"
            raise ValueError(
                f"{name} must have shape {expected} and not be empty, "
                f"but its rows have shape {observations.shape}"
            )
        self.validate(observations, name)

    def validate(self, observations: Observations, name: str) -> None:
        """Make the kernels' check of the domain ahead of time, and refuse empty intervals."""
        values, omit = observations.values, observations.omit
        if observations.upper is not None:
            index = first_failure(lambda a, b: ~(a > b), values[..., 0], observations.upper)
            if index is not None:
                raise ValueError(
                    f"{name} must hold possible events, but the interval {locate(name, index)} "
                    f"contains no value of a {self.family} distribution"
                )
            return
        least, whole = self.record._support[0], self.discrete and bool(self.kernel)

        def is_valid(part: NDArray[Any], most: NDArray[Any] | None = None) -> Any:
            valid = np.isfinite(part)
            if least > -np.inf:
                valid &= part >= least
            if whole:
                valid &= is_whole(part)
            if most is not None:
                valid &= part <= most
            return valid | (part != part) if omit else valid

        most = self._largest(observations)
        limits = [] if most is None else [np.broadcast_to(most[..., None], values.shape)]
        index = first_failure(is_valid, values, *limits)
        if index is not None:
            row = np.ravel_multi_index(index, values.shape) // self.columns
            raise self.domain_error(observations, int(row), index[-1], name)

    # New data

    def read(self, x: Any, nan_policy: str = "raise", name: str = "x") -> Observations:
        """Read values or one Interval. The kernels check the numbers against the domain."""
        omit = False
        if type(nan_policy) is not str or nan_policy != "raise":
            omit = omits_missing(nan_policy)
        observed = None
        if type(x) is not np.ndarray:
            if isinstance(x, Observed):
                observed, x = x, x.values
            if isinstance(x, Event):
                return self._read_interval(x, observed, omit, name)
            x = self.match(x, name)
        if self.levels is None:
            values = self._with_column_axis(real_array(name, x), name)
            dtype = FLOAT32 if values.dtype == FLOAT32 else FLOAT64
        else:
            values, dtype = self._code(x, self.levels, name)
        observations = Observations(values, None, None, omit, dtype)
        if observed is not None or self.family == "binomial":
            self.read_size(observations, observed)
        return observations

    def match(self, x: Any, name: str = "x") -> Any:
        """The columns of a frame that the model reads, in the model's order."""
        if not self.vector and is_frame(x) and x.shape[1] == 1:
            return frame_columns(x)[0]
        if self.names is None:
            return x
        x = match_columns(name, x, self.names)
        return frame_columns(x)[0] if not self.vector and is_frame(x) else x

    def _with_column_axis(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        if self.vector and values.shape[-1:] == (self.columns,):
            return values
        if not self.vector or (self.columns == 1 and values.ndim < 2):
            return values[..., None]
        raise ValueError(
            f"{name} must have {self.columns} columns along its last axis, got shape {values.shape}"
        )

    def read_size(self, observations: Observations, observed: Observed | None) -> None:
        """Give each row the trials or exposure of `observed`, or else the model's trials."""
        wanted = self.record._size_name
        size = None if self.trials is None else np.array(self.trials)
        for keyword in ("trials", "exposure"):
            if (given := getattr(observed, keyword, None)) is not None:
                if keyword != wanted:
                    owner = "binomial" if keyword == "trials" else "poisson"
                    raise ValueError(f"{keyword} is for the {owner} family, not {self.family}")
                size = real_array(keyword, given)
        if wanted is not None and size is not None:
            attach_size(observations, wanted, size, self.vector)
        elif wanted == "trials":
            raise ValueError(
                "binomial values need their trials: pass Observed(values, trials=...), "
                "or build a mixture from Binomial(p, trials=...)"
            )

    def require_one_column(self, subject: str) -> None:
        if self.columns != 1:
            raise ValueError(f"{subject} needs a model of one column, not {self.columns}")
        if self.family == "multivariate_normal":
            raise ValueError(
                f"{subject} needs a scalar family, not multivariate_normal: for one column, use "
                "Normal(mean, variance=...), or fit with family='normal'"
            )

    def _read_interval(
        self, event: Event, observed: Observed | None, omit: bool, name: str
    ) -> Observations:
        if not isinstance(event, Interval):
            raise TypeError(f"{name} must be values or one Interval here, got {event!r:.80}")
        self.require_one_column("an Interval")
        if not self.record._takes_intervals:
            raise ValueError(f"{name} must be exact values for {self.family}, got an Interval")
        if is_dask(event.low) or is_dask(event.high):  # for a call that works in memory
            event = Interval(np.asarray(event.low), np.asarray(event.high), event.closed)
        low, high = np.broadcast_arrays(event.low, event.high)
        dtypes = {end.dtype for end in (event.low, event.high) if end.ndim == low.ndim}
        observations = Observations(
            self._with_column_axis(low, name),
            self._with_column_axis(high, name)[..., 0],
            None,
            omit,
            FLOAT32 if dtypes == {FLOAT32} else FLOAT64,
        )
        self.read_size(observations, observed)
        self.close(observations, event.closed, name)
        return observations

    def close(self, observations: Observations, closed: str, name: str) -> None:
        """Turn intervals into the closed ones, inside the support, that the kernels read."""
        most = self._largest(observations)
        support = (self.record._support[0], np.inf if most is None else most)
        close_intervals(observations, name, closed, self.discrete, support)

    def _largest(self, observations: Observations) -> NDArray[Any] | None:
        """The largest value that each row can take, if there is one."""
        if self.record._size_name == "trials":
            return observations.size
        most = self.record._support[1]
        return None if most == np.inf else np.array(most, np.float64)

    @cached_property
    def _levels_are_codes(self) -> bool:
        return all(map(are_positions, self.levels or ()))

    def _code(self, x: Any, levels: tuple[Levels, ...], name: str) -> tuple[Any, np.dtype[Any]]:
        """Categorical values as positions among their levels, and the dtype of their scores."""
        if is_frame(x) and len(set(x.dtypes)) > 1:
            shape = self._with_column_axis(np.broadcast_to(0, x.shape), name).shape
            columns = [read_cells(name, column) for column in frame_columns(x)]
            if not self.vector:
                columns = [np.stack(columns, axis=1, dtype=object)]
        else:
            cells = self._with_column_axis(read_cells(name, x), name)
            if cells.dtype.kind in "biuf" and self._levels_are_codes:
                return self._check_codes(real_array(name, cells), levels, name)
            shape, columns = cells.shape, [cells[..., c] for c in range(self.columns)]
        complete = all(column.dtype.kind in "biuU" for column in columns)
        small = complete and max(map(len, levels)) <= 256
        codes = np.empty(shape, np.uint8 if small else np.float32)
        for c, column in enumerate(columns):
            code_column(name, column, levels[c], codes[..., c], (c,) if self.vector else ())
        return codes, FLOAT32 if all(c.dtype.str[1:] == "f4" for c in columns) else FLOAT64

    def _check_codes(
        self, codes: NDArray[Any], levels: tuple[Levels, ...], name: str
    ) -> tuple[Any, np.dtype[Any]]:
        counts = np.broadcast_to(np.fromiter(map(len, levels), np.int32), codes.shape)
        index = first_failure(lambda part, count: ~(part >= count), codes, counts)
        if index is not None:
            place = index if self.vector else index[:-1]
            raise unseen_level(name, place, codes.item(index), levels[index[-1]])
        return codes, FLOAT32 if codes.dtype == FLOAT32 else FLOAT64

    def domain_error(
        self, observations: Observations, row: int, column: int, name: str = "x"
    ) -> ValueError:
        """The full message for the kernels' `OutsideDomain(row, column)`."""
        index = np.unravel_index(row, observations.shape)
        value = observations.values[(*index, column)].item()
        place = (*index, column) if self.vector else index
        where = locate(name, place)
        if self.names is not None and self.vector:
            where += f" (column {self.names[column]!r})"
        if value != value:
            return ValueError(f"{name} must have no missing value, but {where} is NaN; {OMIT_HINT}")
        if self.levels is not None:
            return unseen_level(name, place, value, self.levels[column])
        least, most = self.record._support[0], self._largest(observations)
        if most is not None:
            top = np.broadcast_to(most, observations.shape)[index]
            accepted = f"a whole number from 0 to {int(top)}"
        elif least == 0:
            accepted = "a non-negative whole number" if self.discrete else "finite and non-negative"
        else:
            accepted = "finite"
        return ValueError(f"{name} must be {accepted} for {self.family}, but {where} is {value}")

    # Parameters

    def unpack(self, parameters: Floats) -> dict[str, Floats]:
        """The arrays of `Fit.draws`, weights aside, from a (..., k, factors, size) array."""
        return self.record._unpack(parameters, self.columns, self.vector)

    def components(self, parameters: Floats) -> Components:
        """The record of a (k, factors, size) array, with no validation."""
        record = self.record._rebuild(self.unpack(parameters), self.levels, self.trials)
        return record._remember(parameters)

    def pack(self, mixture: Any, name: str = "init") -> tuple[Floats, Floats]:
        """Copies of the log weights and packed parameters of a Mixture that fits this schema."""
        other = getattr(mixture, "_schema", None)
        if not isinstance(other, Schema) or not hasattr(mixture, "components"):
            raise TypeError(f"{name} must be a Mixture, got {type(mixture).__name__}")
        if other.family != self.family:
            raise ValueError(f"{name} must have {self.family} components, got {other.family}")
        if other.columns != self.columns:
            raise ValueError(f"{name} must have {self.columns} column(s), got {other.columns}")
        parameters, levels = np.array(mixture._parameters, order="C"), other.levels or ()
        if self.columns > 1 and self.names and other.names and self.names != other.names:
            if set(self.names) != set(other.names):
                wanted, given = preview(self.names), preview(other.names)
                raise ValueError(f"{name} must have the columns {wanted}, got {given}")
            order = [other.names.index(title) for title in self.names]
            parameters = self._in_column_order(parameters, order)
            levels = levels and tuple(levels[c] for c in order)
        for c, (ours, theirs) in enumerate(zip(self.levels or (), levels, strict=True)):
            if set(ours) != set(theirs):
                raise ValueError(
                    f"{name} must have the levels {preview(ours)} in column {c}, "
                    f"got {preview(theirs)}"
                )
            position = {level: i for i, level in enumerate(theirs)}
            parameters[:, c, : len(ours)] = parameters[:, c, [position[level] for level in ours]]
        return np.array(mixture._log_weights), parameters

    def _in_column_order(self, parameters: Floats, order: list[int]) -> Floats:
        if self.family != "multivariate_normal":
            return parameters.take(order, axis=1)
        arrays = self.unpack(parameters)
        mean, covariance = arrays["mean"][:, order], arrays["covariance"][:, order][:, :, order]
        return MultivariateNormal(mean, covariance)._pack()
