import numpy as np
from numpy.typing import NDArray

class Model:
    """A mixture in the form that the kernels read. The constructor copies its arrays.

    `parameters` has shape (k, factors, size). Given the label, factors are independent:
    each column is one, except that a multivariate normal is a single factor.

    ======================  ====================================================
    family                  one factor's parameters
    ======================  ====================================================
    "normal"                mean, variance
    "multivariate_normal"   mean (d), lower Cholesky factor by rows (d * d)
    "exponential"           rate, log rate
    "poisson"               rate, log rate
    "binomial"              p, log p, log(1 - p); Bernoulli is one trial
    "categorical"           log p of each level, padded with -inf
    ======================  ====================================================
    """

    def __init__(
        self,
        family: str,
        log_weights: NDArray[np.float64],
        parameters: NDArray[np.float64],
        columns: int,
    ) -> None: ...
    @property
    def log_weights(self) -> NDArray[np.float64]: ...
    @property
    def parameters(self) -> NDArray[np.float64]: ...
    @property
    def scales(self) -> NDArray[np.float64]:
        """β for each column, where the variances' prior has a hyperprior."""
