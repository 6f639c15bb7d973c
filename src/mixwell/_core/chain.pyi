from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .dataset import Dataset
from .model import Model

class Chain:
    """A model that sweeps change in place, with its packed prior and its generator.

    One thread may use it at a time.
    """

    def __init__(self, model: Model, prior: Any, key: int, stream: int, workers: int) -> None: ...
    @property
    def model(self) -> Model: ...
    @property
    def totals(self) -> NDArray[np.float64]:
        """Of the last pass: the log likelihood, k label counts, then each cell's statistics."""

    @property
    def generator(self) -> Sequence[int]:
        """The four words of SFC64."""

    @generator.setter
    def generator(self, words: Sequence[int]) -> None: ...
    def move_to(
        self, log_weights: ArrayLike, parameters: ArrayLike, scales: ArrayLike | None = None
    ) -> None:
        """Set the parameters. Without `scales`, β goes to its conditional mean."""

    def sweep(self, dataset: Dataset, times: int, record: bool = False) -> list[NDArray[np.int64]]:
        """With `record`, return the last labels of each segment, or its (rows, k) shares."""

    def sweep_rows(
        self, values: NDArray[Any], size: NDArray[Any] | None, record: bool
    ) -> NDArray[np.int64] | None:
        """One sweep over plain rows. A bad value raises `OutsideDomain`, and changes nothing."""

    def maximise(self, dataset: Dataset, times: int) -> None:
        """Take plain EM steps."""

    def log_likelihood(self, dataset: Dataset) -> float: ...
