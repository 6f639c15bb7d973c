"""One chain of `gibbs`, and the tuning of its marginal move."""

from __future__ import annotations

import numpy as np

from .._arguments import Floats
from .._core.coordinates import Coordinates
from .._core.dataset import Dataset
from .._core.model import Model
from .._core.outputs import HARD, LIKELIHOOD, SOFT
from .._core.transition import Transition
from .._progress import Progress
from .target import Point, Target

Draws = tuple[Floats, Floats]  # log weights and parameters

MOST_COORDINATES = 600  # past this, a dense metric costs more than the move gains
_SLICE_EVALUATIONS = 12  # for one coordinate
_REPORT_COST = 2e8  # estimated nanoseconds between reports of progress
_SWEEP_PERIODS = 8, 64  # the least and most iterations between sweeps, where those are dear
_PLAIN = 0, 1  # trajectories in an iteration, and iterations between sweeps


def update_cost(model: Model, size: int) -> float:
    return 40.0 * (model.log_weights.size + size)


def _slice_cost(dataset: Dataset, model: Model, size: int) -> float:
    return _SLICE_EVALUATIONS * size * (dataset.cost(model, LIKELIHOOD) + update_cost(model, size))


def prefers_slices(dataset: Dataset, model: Model, size: int) -> bool:
    """A sweep draws a value for each observation in an interval, however many are counted."""
    sweep_cost = dataset.cost(model, HARD) + update_cost(model, size)
    return 0 < _slice_cost(dataset, model, size) < sweep_cost


class Walker:
    """Costs are estimated nanoseconds. All tuning happens in `adapt`, before any draw is kept."""

    def __init__(self, target: Target, start: Point, key: int, index: int, workers: int) -> None:
        self.chain = target.chain(start, key, index, workers)
        self.space = Coordinates(self.chain)
        self._dataset, self._sketch = target.dataset, target.sketch
        self._precise = target.precise
        model, size = self.chain.model, self.space.size
        self._update_cost = update_cost(model, size)
        self._exact_cost = self._dataset.cost(model, LIKELIHOOD)
        self.sweep_cost = self._dataset.cost(model, HARD) + self._update_cost
        slicing = target.counted and prefers_slices(self._dataset, model, size)
        self.sweep_cost = _slice_cost(self._dataset, model, size) if slicing else self.sweep_cost
        self.transition = Transition(self.space, self._dataset, slicing)
        self._steps = 3.0  # in a trajectory
        self._tuned = _PLAIN

    @property
    def cost(self) -> float:
        """Of one iteration, as the chain now runs."""
        return self.cost_with_move if self.transition.trajectories else self.sweep_cost

    @property
    def cost_with_move(self) -> float:
        again = 0 if self._sketch is self._dataset else self._exact_cost  # after each sweep
        return self._move_cost + (self.sweep_cost + again) / self._period

    @property
    def _move_cost(self) -> float:
        exact = 0 if self._sketch is self._dataset else self._exact_cost
        return exact + (1 + max(1, self.transition.trajectories) * self._steps) * self._step_cost

    @property
    def _step_cost(self) -> float:
        return self._sketch.cost(self.chain.model, SOFT) + self._update_cost + self.space.size**2

    @property
    def _period(self) -> int:
        if self.sweep_cost < 3 * self._step_cost:
            return 1
        least, most = _SWEEP_PERIODS
        return min(max(least, int(4 * self.sweep_cost / self._move_cost)), most)

    def draw(self, count: int, thin: int, progress: Progress) -> Draws:
        """Log weights and parameters, with a leading axis of `count` draws."""
        batch = max(self.transition.sweep_period, int(_REPORT_COST / (self.cost * thin)))
        parts = []
        for done in range(0, max(count, 1), batch):
            parts.append(self.transition.run(min(batch, count - done), thin))
            progress.advance(len(parts[-1][0]) * thin)
        if len(parts) == 1:
            return parts[0]
        log_weights, parameters = zip(*parts, strict=True)
        return np.concatenate(log_weights), np.concatenate(parameters)

    def adapt(self, windows: list[int], stretch: float, progress: Progress) -> None:
        """Turn the move on. Each window but the last refits its metric."""
        transition = self.transition
        transition.stretch = stretch
        for index, window in enumerate(windows):
            positions, gradients = transition.explore(window, self._sketch)
            progress.advance(window)
            if transition.trajectories:
                trajectories = transition.trajectories * transition.proposed
                self._steps = max(1.0, transition.steps / trajectories)
            if index == len(windows) - 1:
                return
            # Trajectories that were tuned to pass, and moves that do not: the sketch misleads.
            misled = index == len(windows) - 2 and transition.accepted < 0.3 * transition.proposed
            with np.errstate(all="ignore"):  # an empty component can roam to the ends of float64
                origin = positions.mean(0)
                tilt, bend = self._discrepancy(origin, positions.std(0))
                axes = _unit_axes(positions, gradients + (positions - origin) @ bend)
            if axes is None:
                continue
            self._sketch = self._dataset if misled else self._sketch
            transition.set_surrogate(self._sketch, axes, origin, tilt, bend)
            spare = 0 if self._sketch is self._dataset else self._exact_cost / self._step_cost
            transition.trajectories = int(np.clip(spare / (4 * self._steps), 1, 4))
            transition.sweep_period = self._period
            self._tuned = transition.trajectories, transition.sweep_period

    def set_moving(self, moving: bool) -> None:
        """Switch between plain sweeps and the move as it was last tuned."""
        transition = self.transition
        transition.trajectories, transition.sweep_period = self._tuned if moving else _PLAIN

    def _discrepancy(self, origin: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the exact log likelihood less the sketch's.

        Where components overlap, the curvature in the slowest direction is a small difference of
        large terms, which the noise of a subsample swamps.
        """
        space = self.space
        tilt, bend = np.zeros(space.size), np.zeros((space.size, space.size))
        if self._sketch is self._dataset:
            return tilt, bend

        def gradient(position: Floats) -> Floats:
            space.position = position
            return space.log_posterior(self._dataset)[1] - space.log_posterior(self._sketch)[1]

        current = space.position
        tilt = gradient(origin)
        if not self._precise:
            steps = spread / 10
            bend = np.array([gradient(origin + step) - tilt for step in np.diag(steps)])
            bend /= steps[:, None]
        space.position = current
        tilt, bend = (np.where(np.isfinite(part), part, 0) for part in (tilt, bend))
        return tilt, (bend + bend.T) / 2


def _unit_axes(positions: Floats, gradients: Floats) -> Floats | None:
    """Rows A such that A' A estimates the posterior's covariance C.

    For a normal posterior the gradient is -C⁻¹ (position - mode), so C solves
    C cov(gradients) C = cov(positions), however badly the draws have mixed.
    """
    x, g = positions - positions.mean(0), gradients - gradients.mean(0)
    unit = np.sqrt(x.std(0) / g.std(0))
    if not (np.isfinite(unit) & (unit > 0)).all():
        return None
    x, g = x / unit, g * unit
    # The ridge leaves directions that the draws did not explore as the diagonal has them.
    ridge = np.eye(len(unit)) * len(x) * (1e-6 if len(x) > 3 * len(unit) else 1e-2)
    values, vectors = np.linalg.eigh(g.T @ g + ridge)
    root = vectors * np.sqrt(np.maximum(values, ridge[0, 0]))
    middle, turn = np.linalg.eigh(root.T @ (x.T @ x + ridge) @ root)
    middle = np.maximum(middle, ridge[0, 0] ** 2)
    return (turn * middle**0.25).T @ (root / np.maximum(values, ridge[0, 0])).T * unit
