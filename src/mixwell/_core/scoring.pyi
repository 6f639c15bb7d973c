from typing import Any

import numpy as np
from numpy.typing import NDArray

from .model import Model

def plain_log_weights(weights: object, k: int) -> NDArray[np.float64] | None:
    """The normalised logs of k valid weights in a plain array, list or tuple; else None."""

def score_array(
    log_density: NDArray[Any],
    axis: int,
    log_weights: NDArray[np.float64] | None,
    weights: NDArray[Any] | None,
    output: int,
    out: NDArray[Any] | None,
    logpdf: NDArray[Any] | None,
    key: int,
    workers: int,
) -> int:
    """As `score`, from log densities whose components run along `axis` (not negative).

    `log_weights` (k,) are normalised; `weights`, shaped like the input, need not be.
    """

def signed_log_sum(
    a: NDArray[Any], axis: int, b: NDArray[Any], out: NDArray[Any], sign: NDArray[Any], workers: int
) -> None:
    """Write log |Σ b exp(a)| along `axis`, and the sign of that sum."""

def score(
    model: Model,
    values: NDArray[Any],
    upper: NDArray[Any] | None,
    size: NDArray[Any] | None,
    omit: bool,
    output: int,
    out: NDArray[Any] | None,
    logpdf: NDArray[Any] | None = None,
    constants: NDArray[Any] | None = None,
    key: int = 0,
    workers: int = 1,
) -> int:
    """Score observations in one pass, and return the first row with no posterior, or -1.

    Arrays may have any strides, and are float64, float32, int64, int32, uint8 or bool,
    aligned and in native byte order. Rows are numbered in C order over the shape S.

    `values` has shape S + (columns,); NaN is a missing cell if `omit`. With `upper` (S), a
    row is the closed interval [values, upper], whose ends may be infinite, and are whole
    numbers for a discrete family. Equal ends are an exact value, and values > upper is
    empty. `size` (S) holds trials or exposure, 1 by default. `logpdf` (S) receives
    log f(x). `constants` (S + (k,)) is what EXPECTATION averages, and `key` seeds DRAW.

    A row with no posterior gets NaN, or the label -1. A value outside the family's domain
    raises `OutsideDomain`.
    """

def average(
    model: Model,
    log_weights: NDArray[np.float64],
    parameters: NDArray[np.float64],
    values: NDArray[Any],
    upper: NDArray[Any] | None,
    size: NDArray[Any] | None,
    omit: bool,
    posterior: NDArray[Any] | None,
    logpdf: NDArray[Any] | None,
    logpdf_variance: NDArray[Any] | None,
    labels: NDArray[np.int64] | None = None,
    workers: int = 1,
) -> int:
    """As `score`, over many draws shaped like `model`: (draws, k) and (draws, k, factors, size).

    Writes the mean posterior, the log of the mean density, and the variance of the log
    density over draws (divisor draws - 1). A row whose entry in `labels` (S) is not -1 is
    scored under that component alone, with no weight.
    """
