"""The plot of a `KPosterior`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._plots import Scene
from .._plots.canvas import BAND_COLOUR, INK, add_legend, axes, plain, subplots
from .._plots.choice import read_columns
from .._plots.curves import draw_density

if TYPE_CHECKING:
    from .posterior import KPosterior

_BAND_DRAWS = 400
_VISIBLE = 0.002


def plot(result: KPosterior, pair: Any, column: Any, interval: float, bins: Any) -> Any:
    [position] = read_columns(result._schema, [column])
    if pair is None:
        pair = subplots(1, 2, figsize=(9.6, 3.8), width_ratios=(2, 3))
    elif np.shape(pair) != (2,):
        raise TypeError(f"axes must be two matplotlib Axes or None, got {pair!r:.80}")
    left, right = map(axes, pair)
    _draw_probabilities(left, *result._table[:2])

    total = len(result._ks)
    draws = [result._draw(i) for i in range(0, total, -(-total // _BAND_DRAWS))]
    typical = result._draw(int(np.abs(result._ks - result.mode).argmin()))
    scene = Scene(typical, draws, interval, result._observations, result._counts)
    if result._schema.levels is None:
        draw_density(right, scene, position, bins, components=False)
    else:
        _draw_levels(right, scene, position)
    add_legend(left, above=False)
    add_legend(right, above=False)
    return pair


def _draw_probabilities(ax: Any, probabilities: Floats, occupied: Floats) -> None:
    heights = np.maximum(probabilities, occupied)
    last = np.flatnonzero(heights >= min(_VISIBLE, heights.max()))[-1] + 2
    ks = np.arange(1, len(heights) + 1)[:last]
    ax.bar(ks, probabilities[:last], color=BAND_COLOUR, alpha=0.6, label="k")
    ax.plot(ks, occupied[:last], "o", color=INK, ms=4, clip_on=False, label="occupied")
    ax.set(xlabel="number of components", ylabel="posterior probability", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)


def _draw_levels(ax: Any, scene: Scene, column: int) -> None:
    assert scene.schema.levels is not None
    levels = scene.schema.levels[column]
    p = np.array(
        [m.weights @ np.exp(m._model.parameters[:, column, : len(levels)]) for m in scene.draws]
    )
    places = np.arange(len(levels))
    ax.bar(places, p.mean(0), color=BAND_COLOUR, alpha=0.6, label="mixture")
    ax.vlines(places, *scene.band(p), color=INK, label=f"{100 * scene.interval:g}% interval")
    ax.set_xticks(places, [plain(level) for level in levels])
    ax.set(xlabel=scene.column_name(column), ylabel="probability")
