"""Deciding whether a fit has converged, and explaining why not."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .._arguments import Floats
from .diagnostics import MIN_DRAWS, rhat_and_bulk_size

if TYPE_CHECKING:
    from .fit import Fit

MAX_RHAT = 1.01
MIN_BULK_SIZE = 400
SAFE_BULK_SIZE = 1600  # from here on, R-hat no longer passes its limit by chance


def passes(rhat: Floats, size: Floats) -> np.ndarray:
    return (rhat <= MAX_RHAT) & (size >= MIN_BULK_SIZE)


def worst_first(rhat: Floats, size: Floats) -> np.ndarray:
    """Order parameters by how badly they fail. R-hat - 1 and 1 / ESS both fall as 1 / draws."""
    failure = np.maximum((rhat - 1) / (MAX_RHAT - 1), MIN_BULK_SIZE / size)
    return np.argsort(-np.where(np.isnan(failure), np.inf, failure), kind="stable")


def convergence_problem(fit: Fit) -> str | None:
    """The text of the fit's ConvergenceWarning, or None if it has converged."""
    if fit.converged:
        return None
    length = fit._log_weights.shape[1]
    if length < MIN_DRAWS:
        return (
            f"The run is too short to judge: R-hat and ESS need at least {MIN_DRAWS} draws a "
            f"chain, got {length}. Try the default, draws=1000."
        )
    rhat, size = np.where(np.isnan(fit._diagnostics), [[np.inf], [0.0]], fit._diagnostics)
    worst = int(worst_first(*fit._diagnostics)[0])
    others = np.count_nonzero(~passes(rhat, size)) - 1
    return (
        f"The fit has not converged: {fit._layout.label_at(worst)} has R-hat {rhat[worst]:.3f} "
        f"and bulk ESS {size[worst]:.0f} (wanted: at most {MAX_RHAT}, at least {MIN_BULK_SIZE})"
        + (f", and {others} more of {len(rhat)} parameters fail. " if others else ". ")
        + _likely_cause(fit, worst, rhat[worst], size[worst])
    )


def _likely_cause(fit: Fit, worst: int, rhat: float, size: float) -> str:
    draws = fit._layout.gather(fit.draws, worst, worst + 1)
    chains, length, _ = draws.shape
    if chains * length < 2 * MIN_BULK_SIZE:
        enough = max(1000, math.ceil(SAFE_BULK_SIZE / chains))
        return f"The run is too short, with {chains * length} draws in all. Try draws={enough}."
    if not draws.min() < draws.max():
        return (
            "It is stuck at one value, perhaps at the limit of float64. Try a more informative "
            "prior, or hold it still with `fixed`."
        )

    # Chains that each mix well, and yet disagree, sit in different modes.
    size_alone = rhat_and_bulk_size(draws.transpose(2, 1, 0))[1]
    if rhat > 1.05 and np.median(size_alone) > max(20, size):
        return (
            "The likely cause is rival modes: each chain has settled, but they disagree, and more "
            "draws may not help. Compare them with plot_trace(), then try another k, a more "
            "informative prior, or `init` to choose a mode."
        )

    longer = min(100, max(2, math.ceil(SAFE_BULK_SIZE / max(size, 1))))
    remedy = f"thin={longer * fit.thin} or draws={longer * length}"
    if (spare := _spare_component(fit)) is not None:
        return (
            f"The likely cause is too many components: component {spare} is at times nearly "
            f"empty. Try k={fit.k - 1} or infer_k(); to keep k={fit.k}, try {remedy}."
        )
    return f"The likely cause is too short a run for chains that move slowly. Try {remedy}."


def _spare_component(fit: Fit) -> int | None:
    """A component whose weight often falls to a row or two, or far below its usual level."""
    weights = fit.draws["weights"].reshape(-1, fit.k)
    low, usual = np.quantile(weights, [0.05, 0.5], axis=0)
    floor = usual / 5
    if fit._observations is not None:
        rows = fit._observations.shape[0] if fit._counts is None else fit._counts.sum()
        floor = np.maximum(floor, 1 / rows)
    spare = np.flatnonzero((low < floor) & (low < usual))
    return int(spare[low[spare].argmin()]) if spare.size else None
