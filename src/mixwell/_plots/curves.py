"""Densities and membership probabilities along one column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .._input import Observed
from .canvas import BAND_COLOUR, INK
from .histogram import Column
from .scene import Scene

if TYPE_CHECKING:
    from .._mixture import Mixture

_GRID_POINTS = 300
_MARKED_POINTS = 60  # up to this many whole values are drawn with a dot each
_RESOLVED_COMPONENTS = 30  # the heaviest get grid points of their own
_MAX_SIZES = 48  # distinct trials or exposures to average over


def draw_density(ax: Any, scene: Scene, column: int, bins: Any, components: bool = True) -> None:
    """The data, the mixture with its credible band, and perhaps each weighted component."""
    data = _data(scene, column)
    grid, (sizes, shares) = _grid(scene, column, data), _sizes(scene, data, _MAX_SIZES)
    if data is not None:
        data.draw(ax, bins)
    parts = []
    for mixture in scene.draws:
        posterior, density = _evaluate(mixture, column, grid, sizes)
        parts.append(np.einsum("s,sg,sgk->gk", shares, density, np.nan_to_num(posterior)))
    totals, style = np.array([part.sum(1) for part in parts]), _line_style(scene, grid)
    if scene.uncertain:
        label = f"{100 * scene.interval:g}% band"
        ax.fill_between(grid, *scene.band(totals), color=BAND_COLOUR, alpha=0.3, lw=0, label=label)
    ax.plot(grid, totals.mean(axis=0), color=INK, lw=2.2, label="mixture", **style)
    for j, part in enumerate(np.mean(parts, axis=0).T if components else ()):
        ax.plot(grid, part, lw=1.3, **style, **scene.component_style(j))
    ax.set_ylim(bottom=0)
    ax.set_ylabel("probability" if scene.schema.discrete else "density")
    _label_values(ax, scene, column)


def draw_membership(ax: Any, scene: Scene, column: int) -> None:
    """P(component | this column's value), at the median trials or exposure."""
    data = _data(scene, column)
    grid, (sizes, _) = _grid(scene, column, data), _sizes(scene, data, 1)
    posteriors = np.array([_evaluate(m, column, grid, sizes)[0][0] for m in scene.draws])
    for j, draws in enumerate(posteriors.transpose(2, 0, 1)):
        style = scene.component_style(j)
        if scene.uncertain:
            ax.fill_between(grid, *scene.band(draws), color=style["color"], alpha=0.2, lw=0)
        ax.plot(grid, draws.mean(axis=0), **_line_style(scene, grid), **style)
    at = "" if sizes is None else f" ({scene.schema.record._size_name} = {sizes[0]:g})"
    ax.set(ylim=(-0.02, 1.02), ylabel=f"membership probability{at}")
    _label_values(ax, scene, column)


def _data(scene: Scene, column: int) -> Column | None:
    data = None if scene.observations is None else Column(scene, column)
    return data if data is not None and data.ends.size else None


def _label_values(ax: Any, scene: Scene, column: int) -> None:
    ax.set_xlabel(scene.column_name(column))
    if scene.schema.discrete:
        ax.locator_params(axis="x", integer=True)


def _line_style(scene: Scene, grid: Floats) -> dict[str, Any]:
    return {"marker": "o", "ms": 4} if scene.schema.discrete and len(grid) <= _MARKED_POINTS else {}


def _grid(scene: Scene, column: int, data: Column | None) -> Floats:
    """Even steps over the data or the mixture, and finer ones so that no narrow peak is missed."""
    schema, spans = scene.schema, _component_spans(scene, column)
    if data is None or (len(data.ends) == 1 and spans.size):
        low, high = spans.min(), spans.max()
    else:
        margin = 0.06 * (data.ends[-1] - data.ends[0])
        low, high = data.ends[0] - margin, data.ends[-1] + margin
    low, high = np.clip([low, high], *schema.record._support)
    if schema.family == "binomial":
        trials: Any = schema.trials if data is None or data.size is None else data.size.max()
        high = min(high, trials)
    local = np.linspace(spans[:, 0], spans[:, 1], _GRID_POINTS // 4).ravel()
    grid = np.append(np.linspace(low, high, _GRID_POINTS), local[(low < local) & (local < high)])
    return np.unique(np.round(grid) if schema.discrete else grid)


def _component_spans(scene: Scene, column: int) -> Floats:
    """For each of the heavier components, two ends that hold nearly all of it."""
    mixture, schema = scene.estimate, scene.schema
    heaviest = np.argsort(-mixture.weights)[:_RESOLVED_COMPONENTS]
    heaviest = heaviest[mixture.weights[heaviest] > 0]
    if not schema.kernel:
        return np.array([mixture.component(j).icdf([0.002, 0.998]) for j in heaviest], float)
    if schema.family == "binomial" and schema.trials is None:
        return np.empty((0, 2))
    components: Any = mixture.components
    mean, variance = (
        moment.reshape(mixture.k, -1)[heaviest, column, None]
        for moment in (components.mean, components.variance)
    )
    return mean + np.sqrt(variance) * [-4, 4]


def _sizes(scene: Scene, data: Column | None, most: int) -> tuple[Floats | None, Floats]:
    """At most `most` trials or exposures that stand for those of the data, and their shares."""
    if data is None or data.size is None or scene.schema.family == "bernoulli":
        return None, np.ones(1)
    sizes, which = np.unique(data.size, return_inverse=True)
    shares = np.bincount(which, data.share).astype(np.float64)
    if len(sizes) <= most:
        return sizes, shares
    return sizes[shares.cumsum().searchsorted((np.arange(most) + 0.5) / most)], np.ones(most) / most


def _evaluate(
    mixture: Mixture, column: int, grid: Floats, sizes: Floats | None
) -> tuple[Floats, Floats]:
    """The posterior (size, grid, k) and density (size, grid), with the other columns left out."""
    schema = mixture._schema
    values = np.full((1 if sizes is None else len(sizes), len(grid), schema.columns), np.nan)
    possible = np.ones(values.shape[:2], dtype=bool)
    if sizes is not None and schema.family == "binomial":
        possible = grid <= sizes[:, None]
    values[..., column] = np.where(possible, grid, np.nan)
    x: Any = values if schema.vector else values[..., 0]
    if sizes is not None:
        each = np.broadcast_to(sizes[:, None], possible.shape)
        x = Observed(x, **{str(schema.record._size_name): each})
    posterior, logpdf = mixture.posterior(x, return_logpdf=True, undefined="nan", nan_policy="omit")
    return np.where(possible[..., None], posterior, np.nan), np.exp(logpdf) * possible
