import numpy as np
from numpy.typing import NDArray

from .chain import Chain
from .dataset import Dataset

class Jumper:
    """Splits and merges for a chain of exchangeable components, with room for max_k of them.

    `log_k_prior` is for k = 1 to max_k. `trust` scales the sketch's log ratios: 1 if it has the
    likelihood of the data, and less if it is a sample. `size` is a row's trials or exposure.
    """

    def __init__(
        self,
        chain: Chain,
        dataset: Dataset,
        sketch: Dataset,
        log_k_prior: NDArray[np.float64],
        trust: float,
        size: float,
    ) -> None: ...
    @property
    def passes(self) -> float:
        """Work so far, in likelihoods of one component over the data."""
    @property
    def sketch_passes(self) -> float:
        """The same over the sketch."""
