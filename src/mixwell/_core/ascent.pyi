from .chain import Chain
from .coordinates import Coordinates
from .dataset import Dataset

def climb(
    space: Coordinates, dataset: Dataset, cycles: int, tolerance: float
) -> tuple[float, bool]:
    """Move the chain towards a mode, in cycles of three EM steps.

    Returns the log posterior there, less a constant, and whether an EM step now gains no more
    than `tolerance`.
    """

def settle(chain: Chain, dataset: Dataset | None, times: int) -> None:
    """Take one E step, over no rows if `dataset` is None, and repeat the M step."""
