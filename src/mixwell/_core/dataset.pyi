from collections.abc import Sequence
from typing import Any, Protocol

from .._arguments import Floats
from .model import Model

class Remote(Protocol):
    """Rows that are held elsewhere, in chunks."""

    total_count: int
    def cost(self, kind: int) -> float: ...
    def totals(
        self, log_weights: Floats, parameters: Floats, kind: int, key: int
    ) -> Sequence[Floats | None]:
        """`Dataset.totals` of each chunk, always in the same order."""

class Dataset:
    """Segments of rows, as `arrange` gives them, for models of this one's family and columns.

    It refers to the segments' arrays and never changes, so that threads may share it.
    """

    def __init__(
        self,
        model: Model,
        segments: Sequence[Any],
        known_inform_weights: bool,
        remote: Remote | None = None,
    ) -> None: ...
    @property
    def total_count(self) -> float: ...
    def cost(self, model: Model, kind: int) -> float:
        """Estimated nanoseconds for one pass of a kind named in `outputs`."""
    def totals(self, model: Model, kind: int, key: int) -> Floats | None:
        """What one pass gathers, or None if a row has density 0 under every component."""
