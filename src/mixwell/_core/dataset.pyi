from collections.abc import Sequence
from typing import Any

from .model import Model

class Dataset:
    """Segments of rows, as `arrange` gives them, for models of this one's family and columns.

    It refers to the segments' arrays and never changes, so that threads may share it.
    """

    def __init__(
        self, model: Model, segments: Sequence[Any], known_inform_weights: bool
    ) -> None: ...
    @property
    def total_count(self) -> float: ...
    def cost(self, model: Model, kind: int) -> float:
        """Estimated nanoseconds for one pass of a kind named in `outputs`."""
