import numpy as np
from numpy.typing import NDArray

def effective_sizes(series: NDArray[np.float64]) -> NDArray[np.float64]: ...
def rank_diagnostics(
    series: NDArray[np.float64], table: NDArray[np.float64]
) -> NDArray[np.float64]: ...
