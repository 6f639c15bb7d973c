import numpy as np
from numpy.typing import NDArray

from .coordinates import Coordinates
from .dataset import Dataset

class Transition:
    """Iterations of one chain: plain sweeps until `trajectories` is set.

    With `slicing`, slice sampling of each coordinate stands in for the sweep.
    """

    trajectories: int  # in one marginal move
    sweep_period: int  # iterations from one sweep to the next; 0 for the move alone
    step: float  # of the leapfrog integrator
    stretch: float  # the length of a trajectory, in quarter turns
    # Counts for the last call:
    steps: float
    proposed: float
    accepted: float

    def __init__(self, space: Coordinates, dataset: Dataset, slicing: bool) -> None: ...
    def set_surrogate(
        self,
        sketch: Dataset,
        axes: NDArray[np.float64],
        origin: NDArray[np.float64],
        tilt: NDArray[np.float64],
        bend: NDArray[np.float64],
    ) -> None:
        """Trajectories follow the sketch's log posterior plus tilt · x + x' bend x / 2.

        Here x = position - origin. The rows of `axes` are directions of unit posterior spread.
        """

    def run(self, draws: int, thin: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The log weights and parameters after every `thin` iterations, with nothing tuned."""

    def explore(self, count: int, sketch: Dataset) -> NDArray[np.float64]:
        """Iterate while tuning `step`: (2, count, size) positions and the sketch's gradients."""
