"""One chain of `infer_k`, and how it shares its time among its moves."""

from __future__ import annotations

import numpy as np

from .._arguments import Floats
from .._core.jumper import Jumper
from .._core.outputs import HARD, LIKELIHOOD
from .._core.telescope import Telescope
from .._fitting.target import Point, Target, model_at, plain_point
from .._progress import Progress

# Estimated nanoseconds:
_REPORT_COST = 2e8
_NUMBER_COST = 40.0  # to draw one parameter, or to find its density
_SLICE_EVALUATIONS = 12  # for one coordinate
_GUIDED_SKETCH_PASSES, _GUIDED_PASSES = 20, 7
_TYPICAL_K = 4
_MOST_JUMPS = 16


class Explorer:
    """Costs are estimated nanoseconds for one component. The target's k is the largest."""

    def __init__(
        self, target: Target, log_k_prior: Floats, start: Point, key: int, index: int, workers: int
    ) -> None:
        schema = target.specification.schema
        chain = target.chain(plain_point(schema, target.specification.k), key, index, workers)
        rows = sum(len(segment.values) for segment in target.sample)
        # In a sample of m rows out of n, a log ratio has m / n of the weight that it claims.
        trust = 1.0 if target.precise else min(rows / target.dataset.total_count, 0.5)
        sizes = [segment.size.mean() for segment in target.sample if segment.size is not None]
        size = float(np.mean(sizes or 1.0)) or 1.0
        self._jumper = Jumper(chain, target.dataset, target.sketch, log_k_prior, trust, size)
        self.telescope = telescope = Telescope(self._jumper)
        telescope.point = start

        model = model_at(schema, plain_point(schema, _TYPICAL_K))
        numbers = 1 + model.parameters[0].size
        self._exact, self._sketch, self._sweep = (
            data.cost(model, kind) / _TYPICAL_K + _NUMBER_COST * numbers
            for data, kind in (
                (target.dataset, LIKELIHOOD),
                (target.sketch, LIKELIHOOD),
                (target.dataset, HARD),
            )
        )
        # A sweep draws a value for each observation in an interval, however many are counted.
        slice_cost = _SLICE_EVALUATIONS * _TYPICAL_K * numbers * self._exact
        telescope.slicing = target.counted and slice_cost < self._sweep
        self._sweep = min(slice_cost, self._sweep) if target.counted else self._sweep

        jump = self._sketch + (0 if target.precise else 0.1 * self._exact)
        telescope.matched_jumps = int(np.clip((self._sweep + self._exact) / jump, 2, _MOST_JUMPS))
        guided = _GUIDED_SKETCH_PASSES * self._sketch
        guided += (2 if target.precise else _GUIDED_PASSES) * self._exact
        self._plain, self._guided = self._sweep + telescope.matched_jumps * jump, guided
        self.guide(1.0)

    def guide(self, effort: float) -> None:
        """Spend `effort` times as long on guided jumps as on everything else."""
        self.telescope.guided_jumps = min(1.0, effort * self._plain / self._guided)

    @property
    def k(self) -> int:
        return len(self.telescope.point[0])

    @property
    def spent(self) -> float:
        """On all components, so far."""
        jumper = self._jumper
        passes = jumper.passes * self._exact + jumper.sketch_passes * self._sketch
        growth = self.k / _TYPICAL_K if self.telescope.slicing else 1
        return passes + self.telescope.sweeps * self._sweep * growth

    @property
    def cost(self) -> float:
        """Of one iteration, for all the present components."""
        return self.k * (self._plain + self.telescope.guided_jumps * self._guided)

    def run(self, draws: int, thin: int, progress: Progress) -> tuple[Floats, list[Point]]:
        """As `Telescope.run`."""
        batch = 1 + int(_REPORT_COST / (self.cost * thin))
        tallies, points = [], list[Point]()
        for done in range(0, draws, batch):
            tally, more = self.telescope.run(min(batch, draws - done), thin)
            tallies.append(tally)
            points.extend(map(Point._make, more))
            progress.advance(len(more) * thin)
        return np.concatenate(tallies), points
