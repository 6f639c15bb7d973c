import numpy as np
from numpy.typing import NDArray

from .chain import Chain
from .dataset import Dataset

class Coordinates:
    """A chain's free parameters as one unconstrained vector."""

    position: NDArray[np.float64]

    def __init__(self, chain: Chain) -> None: ...
    @property
    def chain(self) -> Chain: ...
    @property
    def size(self) -> int: ...
    def log_posterior(self, dataset: Dataset) -> tuple[float, NDArray[np.float64]]:
        """The log density of the position given β, less a constant, and its gradient."""
