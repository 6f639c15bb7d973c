import numpy as np
from numpy.typing import NDArray

def assign(
    features: NDArray[np.float64], centre: NDArray[np.float64], precision: NDArray[np.float64]
) -> NDArray[np.intp]: ...
