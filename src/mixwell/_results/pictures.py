"""Choosing what the plots of a fit show."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .convergence import worst_first

if TYPE_CHECKING:
    from .fit import Fit

_BAND_DRAWS = 400
_DEFAULT_PANELS = 18
_MAX_PANELS = 90


def plot(fit: Fit, ax: Any, kind: str | None, columns: Any, interval: float, bins: Any) -> Any:
    from .._plots import Scene, plot_scene

    total = len(fit._average)
    draws = [fit._average[draw] for draw in range(0, total, -(-total // _BAND_DRAWS))]
    scene = Scene(fit.mean_mixture(), draws, interval, fit._observations, fit._counts, fit._labels)
    return plot_scene(scene, ax, kind, columns, bins)


def plot_trace(fit: Fit, parameters: Any) -> Any:
    from .._plots import plot_traces

    layout = fit._layout
    if parameters is None:
        positions = sorted(worst_first(*fit._diagnostics)[:_DEFAULT_PANELS].tolist())
    else:
        names = parameters if np.iterable(parameters) else [parameters]
        names = [parameters] if isinstance(parameters, str) else names
        positions = list(dict.fromkeys(p for name in names for p in layout.positions_of(name)))
    if not 0 < len(positions) <= _MAX_PANELS:
        raise ValueError(
            f"parameters must select from 1 to {_MAX_PANELS} free parameters, got {len(positions)}"
        )
    draws = [layout.gather(fit.draws, p, p + 1)[..., 0] for p in positions]
    return plot_traces(list(map(layout.label_at, positions)), draws, fit._diagnostics[:, positions])
