from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .jumper import Jumper

_Floats: TypeAlias = NDArray[np.float64]

def log_gamma_probability(shape: float, limits: _Floats) -> _Floats:
    """log P(Gamma(shape, 1) <= limit) for each limit."""

class Telescope:
    point: tuple[_Floats, _Floats]  # log weights and parameters, of the components in use
    slicing: bool  # whether slice sampling stands in for drawing the values within intervals
    matched_jumps: int  # in each iteration
    guided_jumps: float  # the chance of one

    def __init__(self, jumper: Jumper) -> None: ...
    @property
    def sweeps(self) -> float:
        """The sum of k over the iterations so far."""
    @property
    def guided_accepted(self) -> float: ...
    def run(self, draws: int, thin: int) -> tuple[_Floats, list[tuple[_Floats, _Floats]]]:
        """Tallies, and a point for each draw.

        The tallies are (draws, 2, max_k + 1): how many of a draw's iterations had each k, and
        each number of occupied components.
        """
