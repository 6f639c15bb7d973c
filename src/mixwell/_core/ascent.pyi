from .coordinates import Coordinates
from .dataset import Dataset

def climb(
    space: Coordinates, dataset: Dataset, cycles: int, tolerance: float
) -> tuple[float, bool]:
    """Move the chain towards a mode, in cycles of three EM steps.

    Returns the log posterior there, less a constant, and whether an EM step now gains no more
    than `tolerance`.
    """
