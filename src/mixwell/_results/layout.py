"""The scalar parameters inside a fit's draws: what each is called, and which are really sampled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._schema import Schema

_GATHERED_NUMBERS = 2**22  # the most draws that are copied at once


@dataclass(frozen=True)
class Variable:
    """One key of `Fit.draws`. The arrays have the shape of one draw."""

    name: str
    dimensions: tuple[str, ...]
    position: Integers  # of each entry among the sampled parameters; -1 for a constant
    listed: NDArray[np.bool_]  # False for padding and for the mirror half of a covariance


class Layout:
    """Numbers the sampled parameters of a fit, counting each once.

    Constants are left out: what the user fixed, what a sum of 1 determines alone, and padding.
    Copies of a shared variance, and mirror entries of a covariance, share one position.
    """

    def __init__(
        self,
        schema: Schema,
        shapes: Mapping[str, tuple[int, ...]],
        free: Mapping[str, Any],
        shared_variance: bool,
    ) -> None:
        self.schema = schema
        self.variables: list[Variable] = []
        self._entries: list[tuple[str, tuple[Any, ...]]] = []  # where each position is read
        self.size = 0
        for name, shape in shapes.items():
            self._add(name, np.full(shape, free.get(name, True), dtype=bool), shared_variance)

    def _add(self, name: str, varies: NDArray[np.bool_], shared_variance: bool) -> None:
        schema, shape = self.schema, varies.shape
        dimensions: tuple[str, ...] = ("component", "column") if schema.vector else ("component",)
        listed = np.ones(shape, dtype=bool)
        index = original = np.arange(varies.size).reshape(shape)
        if name == "weights":
            dimensions = ("component",)
            varies &= varies.sum() > 1
        elif name == "covariance":
            dimensions += ("other_column",)
            listed = np.triu(listed)
            original = np.minimum(index, index.mT)
        elif schema.levels is not None:
            dimensions += ("level",)
            counts = np.reshape([len(levels) for levels in schema.levels], (*shape[1:-1], 1))
            listed &= np.arange(shape[-1]) < counts
            varies &= listed
            varies &= varies.sum(axis=-1, keepdims=True) > 1
        if shared_variance and name in ("variance", "covariance"):
            original = np.broadcast_to(original[0], shape)

        sampled = varies & (original == index)
        position = np.where(sampled.ravel(), self.size + sampled.cumsum() - 1, -1)
        self.variables.append(Variable(name, dimensions, position[original], listed))
        self._entries.append((name, sampled.nonzero()))
        self.size += int(sampled.sum())

    def measure(self, statistic: Callable[[Floats], Floats], draws: Mapping[str, Floats]) -> Floats:
        """Join `statistic` of (chain, draw, some parameters) over all the sampled parameters."""
        step = max(1, _GATHERED_NUMBERS // draws["weights"][..., 0].size)
        starts = range(0, max(1, self.size), step)
        parts = [statistic(self.gather(draws, start, start + step)) for start in starts]
        return np.concatenate(parts, axis=-1)

    def gather(self, draws: Mapping[str, Floats], start: int, stop: int) -> Floats:
        """The draws of a range of positions, (chain, draw, parameter)."""
        parts = []
        for name, index in self._entries:
            span = slice(max(0, start), max(0, stop))
            by_entry = draws[name].transpose(*range(2, draws[name].ndim), 0, 1)
            parts.append(by_entry[tuple(i[span] for i in index)])
            start, stop = start - len(index[0]), stop - len(index[0])
        return np.concatenate(parts).transpose(1, 2, 0)

    def label(self, name: str, index: Iterable[Any]) -> str:
        """An entry's name, such as `mean[0, waiting]` or `p[1, colour, red]`."""
        names, levels = self.schema.names, self.schema.levels
        component, *rest = map(int, index)
        level = []
        if levels is not None and rest:
            code = rest.pop()
            level = [levels[rest[0] if rest else 0][code]]
        columns = [names[c] if names else c for c in rest]
        return f"{name}[{', '.join(map(str, [component, *columns, *level]))}]"

    def positions_of(self, name: Any) -> list[int]:
        """The sampled parameters behind a key of `Fit.draws`, or behind an entry's name."""
        if not isinstance(name, str):
            raise TypeError(f"parameters must be names, got {name!r}")
        for variable in self.variables:
            if name == variable.name:
                return np.unique(variable.position[variable.position >= 0]).tolist()
            if name.startswith(f"{variable.name}["):
                for index in np.argwhere(variable.position >= 0).tolist():
                    if self.label(variable.name, index) == name:
                        return [int(variable.position[tuple(index)])]
        raise ValueError(
            f"parameters must be among {[variable.name for variable in self.variables]}, or free "
            f"parameters as the summary names them, got {name!r}"
        )

    def label_at(self, position: int) -> str:
        """The name of a sampled parameter."""
        for name, index in self._entries:
            if position < len(index[0]):
                return self.label(name, tuple(i[position] for i in index))
            position -= len(index[0])
        raise IndexError(position)
