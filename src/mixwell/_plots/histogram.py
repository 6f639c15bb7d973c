"""A histogram of one column, whose rows may be counted, binned or censored."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arguments import Floats, check_integer
from .._input import real_array
from .canvas import DATA_COLOUR
from .scene import Scene

_MAX_BINS = 120


class Column:
    """The observed rows of one column, as intervals [low, high] with their shares of the data."""

    def __init__(self, scene: Scene, column: int) -> None:
        observations = scene.observations
        assert observations is not None
        low = observations.values[:, column].astype(np.float64)
        counts = np.ones(len(low)) if scene.counts is None else scene.counts.astype(np.float64)
        seen = ~np.isnan(low) & (counts > 0)
        self.discrete = scene.schema.discrete
        self.low = low[seen]
        self.high = self.low if observations.upper is None else observations.upper[seen]
        self.size = None if observations.size is None else observations.size[seen]
        self.total = counts[seen].sum()
        self.share = counts[seen] / self.total
        ends = np.unique(np.concatenate([self.low, self.high]))
        self.ends = ends[np.isfinite(ends)]

    def draw(self, ax: Any, bins: Any) -> None:
        """An interval is spread evenly over its bins. One with an open end is only marked."""
        edges = self._edges(bins)
        exact, bounded = self.low == self.high, np.isfinite(self.high - self.low)
        mass = np.histogram(self.low[exact], edges, weights=self.share[exact])[0].astype(float)
        wide, margin = bounded & ~exact, 0.5 * self.discrete
        start, stop, share = self.low[wide] - margin, self.high[wide] + margin, self.share[wide]
        mass += np.diff([share @ np.clip((edge - start) / (stop - start), 0, 1) for edge in edges])
        ax.stairs(mass / np.diff(edges), edges, fill=True, color=DATA_COLOUR, label="data")

        sides = ("left", "<", self.high, self.low), ("right", ">", self.low, self.high)
        for side, marker, limit, other in sides:
            censored = np.isfinite(limit) & np.isinf(other)
            if censored.any():
                at = np.unique(limit[censored])
                label = f"{side}-censored ({self.share[censored].sum():.1%})"
                ax.plot(at, np.zeros_like(at), marker, color="0.4", clip_on=False, label=label)

    def _edges(self, bins: Any) -> Floats:
        if np.ndim(bins):
            edges = real_array("bins", bins).astype(np.float64)
            rising = edges.ndim == 1 and len(edges) > 1 and (np.diff(edges) > 0).all()
            if not (rising and np.isfinite(edges).all()):
                raise ValueError(f"bins must be a number or increasing finite edges, got {bins}")
            return edges
        if bins is not None:
            bins = check_integer("bins", bins, 1, 10**5)
        elif 1 < len(self.ends) <= _MAX_BINS and (self.low < self.high).all():  # already binned
            edges = np.union1d(self.low - 0.5 * self.discrete, self.high + 0.5 * self.discrete)
            return edges[np.isfinite(edges)]
        else:
            bins = int(np.clip(4 * self.total ** (1 / 3), 10, _MAX_BINS))

        # A whole number of steps to a bin, or rounded data would show false teeth.
        first, span = self.ends[0], self.ends[-1] - self.ends[0]
        step = 1 if self.discrete or not span else np.median(np.diff(self.ends))
        width = step * max(1, round(span / bins / step))
        return first - step / 2 + width * np.arange(np.ceil((span + step / 2) / width) + 1)
