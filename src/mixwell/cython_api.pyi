import numpy as np
from numpy.typing import ArrayLike, NDArray

API_VERSION: tuple[int, int]

def generator_state(key: int, stream: int = 0) -> NDArray[np.uint64]:
    """The four words that `seed` writes, as an array."""

def numpy_generator(state: ArrayLike) -> np.random.Generator:
    """A NumPy Generator at a copy of `state`. As `rng`, it repeats the compiled draws in Python."""
