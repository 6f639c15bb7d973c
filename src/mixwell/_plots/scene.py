"""What a plot shows: one mixture, or a fit's draws and data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._schema import Observations, Schema
from .canvas import plain

if TYPE_CHECKING:
    from .._mixture import Mixture


@dataclass(frozen=True)
class Scene:
    estimate: Mixture
    draws: Sequence[Mixture]  # the estimate alone, if it is certain
    interval: float = 0.95
    observations: Observations | None = None
    counts: Any = None
    labels: Any = None

    @property
    def schema(self) -> Schema:
        return self.estimate._schema

    @property
    def uncertain(self) -> bool:
        return len(self.draws) > 1

    def band(self, values: Floats) -> Floats:
        """The ends of the credible interval, from values with one row for each draw."""
        return np.quantile(values, [(1 - self.interval) / 2, (1 + self.interval) / 2], axis=0)

    def column_name(self, column: int) -> str:
        if self.schema.names:
            return plain(self.schema.names[column])
        return f"column {column}" if self.schema.columns > 1 else "x"

    def component_style(self, j: int) -> dict[str, str]:
        return {"color": f"C{j}", "label": f"component {j} ({self.estimate.weights[j]:.1%})"}
