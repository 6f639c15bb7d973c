"""One component of one column, described just well enough to integrate over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._components.distributions import Distribution, Distributions
from .._core.outputs import LOG_DENSITY
from .._observations import Observations
from .joint import evaluate

if TYPE_CHECKING:
    from .._mixture import Mixture


@dataclass(frozen=True)
class Law:
    """A distribution of one variable. `centre` and `scale` are for one trial or unit exposure."""

    log_density: Callable[[Floats, Any], Floats]  # of (n, nodes) values, with (n, 1) sizes
    centre: float
    scale: float
    support: tuple[float, float]
    discrete: bool
    bounded_by_size: bool = False
    table: tuple[Floats, Floats] | None = None  # every value, with its probability
    source: Distribution | None = None  # whose probabilities can check the density's integral
    has_pole: bool = False

    def bounds(self, size: Any) -> tuple[Any, Any]:
        """The least and the greatest value that can occur."""
        if self.scale == 0:
            point = self.centre * (1 if size is None else size)
            return point, point
        return self.support[0], size if self.bounded_by_size else self.support[1]


def law_of(mixture: Mixture, j: int, column: int = 0) -> Law:
    """The law of one column under component j. A categorical's values are its codes."""
    if isinstance(mixture._record, Distributions):
        return distribution_law(mixture._record.each[j])
    whole = mixture._schema
    parameters = mixture._parameters[j : j + 1, column : column + 1]
    if whole.levels is not None:
        p = np.exp(parameters[0, 0, : len(whole.levels[column])])
        table = (np.arange(len(p), dtype=np.float64), p)
        return Law(flat, 0.0, 1.0, (0, len(p) - 1), True, table=table)
    schema = replace(whole, columns=1, vector=whole.family == "multivariate_normal", trials=1)
    alone = mixture._from_packed(schema, np.zeros(1), parameters)

    def log_density(x: Floats, size: Any) -> Floats:
        sizes = None if size is None else np.broadcast_to(size, x.shape)
        return evaluate(alone, Observations(x[..., None], None, sizes, False), LOG_DENSITY)[..., 0]

    record = alone._record
    with np.errstate(over="ignore"):
        mean, sd = record.mean.item(), record.variance.item() ** 0.5
    if not schema.discrete and sd in (0, np.inf):  # an exponential's variance is out of range
        sd = mean
    trials = record._size_name == "trials"
    return Law(log_density, mean, sd, record._support, schema.discrete, trials)


def distribution_law(source: Distribution) -> Law:
    lower, median, upper = source.quartiles
    landmarks = np.array([*source.support, median])
    singular = np.isposinf(source.log_density(landmarks[np.isfinite(landmarks)])).any()
    return Law(
        lambda x, size: np.fmax(source.log_density(x), -np.inf),  # NaN far out is an underflow
        median,
        (upper - lower) or 1.0,
        source.support,
        source.discrete,
        table=source.table,
        source=source,
        has_pole=bool(singular),
    )


def flat(x: Floats, size: Any) -> Floats:
    return np.zeros(x.shape)
