"""The widely applicable information criterion."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arguments import Floats
from .._immutable import Immutable


class WAIC(Immutable):
    """An estimate, `elpd` ± `se`, of the log predictive density of as many new observations.

    Larger is better. `pointwise` holds the term for one observation of each row, and
    `effective_parameters` the penalty that was taken off for fitting.
    """

    _stored = ("elpd", "se", "effective_parameters", "pointwise")
    elpd: float
    se: float
    effective_parameters: float
    pointwise: Floats

    def __init__(self, logpdf: Floats, logpdf_variance: Floats, counts: Any) -> None:
        pointwise = logpdf - logpdf_variance
        seen = slice(None) if counts is None else counts > 0
        weights = 1.0 if counts is None else counts[seen].astype(np.float64)
        terms = pointwise[seen]
        mean = np.average(terms, weights=None if counts is None else weights)
        self._store(
            elpd=float(np.sum(weights * terms)),
            se=float(np.sqrt(np.sum(weights * (terms - mean) ** 2))),
            effective_parameters=float(np.sum(weights * logpdf_variance[seen])),
            pointwise=pointwise,
        )

    @property
    def deviance(self) -> float:
        """-2 elpd, on the scale of AIC and BIC, where smaller is better."""
        return -2 * self.elpd

    def __repr__(self) -> str:
        return (
            f"WAIC(elpd={self.elpd:.2f}, se={self.se:.2f}, "
            f"effective_parameters={self.effective_parameters:.2f})"
        )
