"""One component of one column, described just well enough to integrate over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats, Integers
from .._components import Components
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
    mean, sd = (moment.item() for moment in _mean_and_sd(record))
    trials = record._size_name == "trials"
    return Law(log_density, mean, sd, record._support, schema.discrete, trials)


def _mean_and_sd(record: Components) -> tuple[Floats, Floats]:
    with np.errstate(over="ignore"):
        mean, sd = record.mean.ravel(), np.sqrt(record.variance.ravel())
    out_of_range = (sd == 0) | (sd == np.inf)  # as an exponential's variance can be
    return mean, sd if record._discrete else np.where(out_of_range, mean, sd)


def landmarks(mixture: Mixture, chosen: Integers) -> tuple[Floats, Floats, Floats]:
    """The ends of the supports, the centres and the scales of some one-column components."""
    schema, record = mixture._schema, mixture._record
    if isinstance(record, Distributions):
        laws = [distribution_law(record.each[j]) for j in chosen]
        table = np.array([(*law.support, law.centre, law.scale) for law in laws], np.float64)
        return table[:, :2], table[:, 2], table[:, 3]
    if schema.levels is not None:
        occurs = (mixture._parameters[chosen, 0] > -np.inf).any(0)
        values = np.array(schema.levels[0], np.float64)[occurs]
        return values, values, np.ones(1)
    mean, sd = (moment[chosen] for moment in _mean_and_sd(record))
    least, most = record._support
    ends = [least, most if schema.trials is None else schema.trials]
    return np.where(sd[:, None] == 0, mean[:, None], ends), mean, sd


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
