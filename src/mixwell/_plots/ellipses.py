"""Two columns of a normal mixture: the data, and an ellipse for each component."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .scene import Scene

if TYPE_CHECKING:
    from .._mixture import Mixture

_MAX_POINTS = 5000
_FAINT_DRAWS = 25


def draw_ellipses(ax: Any, scene: Scene, columns: list[int]) -> None:
    """Each ellipse holds `interval` of its component. Faint ones are draws from the posterior."""
    if scene.observations is not None:
        _draw_points(ax, scene, columns)
    outlines, centres = _outlines(scene.estimate, columns, scene.interval)
    for j, (outline, centre) in enumerate(zip(outlines, centres, strict=True)):
        style = scene.component_style(j)
        ax.plot(*outline, lw=1.8, **style)
        ax.plot(*centre, "+", color=style["color"], ms=10, mew=2)
    if scene.observations is not None:  # a nearly empty component must not set the scale
        _frame_data(ax, scene.observations.values, columns)
    if scene.uncertain:
        for mixture in scene.draws[:: -(-len(scene.draws) // _FAINT_DRAWS)]:
            for j, outline in enumerate(_outlines(mixture, columns, scene.interval)[0]):
                ax.plot(*outline, color=f"C{j}", lw=0.6, alpha=0.2, scalex=False, scaley=False)
    ax.set(xlabel=scene.column_name(columns[0]), ylabel=scene.column_name(columns[1]))


def _frame_data(ax: Any, values: Any, columns: list[int]) -> None:
    for column, set_limits in zip(columns, (ax.set_xlim, ax.set_ylim), strict=True):
        low, high = (float(end.reduce(values[:, column])) for end in (np.fmin, np.fmax))
        if low < high:
            set_limits(low - 0.15 * (high - low), high + 0.15 * (high - low))


def _draw_points(ax: Any, scene: Scene, columns: list[int]) -> None:
    """Rows in the colour of their likeliest component, with areas that follow their counts."""
    assert scene.observations is not None
    rows = slice(None, None, -(-len(scene.observations.values) // _MAX_POINTS))
    values = scene.observations.values[rows]
    labels = scene.estimate.predict(values, nan_policy="omit")
    if scene.labels is not None:
        labels = np.where(scene.labels[rows] >= 0, scene.labels[rows], labels)
    area = 12 if scene.counts is None else 12 * scene.counts[rows] / scene.counts.mean()
    ax.scatter(*values[:, columns].T, s=area, c=[f"C{j}" for j in labels], alpha=0.5, lw=0)


def _outlines(mixture: Mixture, columns: list[int], mass: float) -> tuple[Floats, Floats]:
    """The ellipses (k, 2, points) and their centres (k, 2)."""
    components: Any = mixture.components
    centres, sd = components.mean[:, columns], np.sqrt(components.variance[:, columns])
    phase = np.zeros_like(sd)  # the ellipse is (cos t, cos(t + phase)), with cos(phase) = ρ
    if mixture._schema.family == "multivariate_normal":
        correlation = components.covariance[:, columns[0], columns[1]] / sd[:, 0] / sd[:, 1]
        phase[:, 1] = np.arccos(np.clip(correlation, -1, 1))
    else:
        phase[:, 1] = np.pi / 2
    radius = np.sqrt(-2 * np.log1p(-mass))
    unit = np.cos(np.linspace(0, 2 * np.pi, 121) + phase[..., None])
    return centres[..., None] + radius * sd[..., None] * unit, centres
