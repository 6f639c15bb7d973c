"""Choosing the plot that suits a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import check_choice, check_integer
from .._input.frames import preview
from .._schema import Schema
from .canvas import add_legend, axes
from .curves import draw_density, draw_membership
from .ellipses import draw_ellipses
from .profiles import draw_profile
from .scene import Scene

if TYPE_CHECKING:
    from .._mixture import Mixture


def plot_mixture(
    mixture: Mixture, ax: Any = None, *, kind: str | None = None, columns: Any = None
) -> Any:
    """Draw a known mixture, with the options of `Fit.plot`, and return the axes."""
    return plot_scene(Scene(mixture, [mixture]), ax, kind, columns, None)


def plot_scene(scene: Scene, ax: Any, kind: str | None, columns: Any, bins: Any) -> Any:
    chosen = read_columns(scene.schema, columns)
    kinds = _suitable_kinds(scene, len(chosen))
    kind = kinds[0] if kind is None else check_choice("kind", kind, kinds)
    wanted = {"ellipses": 2, "profile": len(chosen)}.get(kind, 1)
    if columns is not None and len(chosen) != wanted:
        raise ValueError(f"columns must name {wanted} for kind={kind!r}, got {len(chosen)}")

    ax = axes(ax)
    if kind == "density":
        draw_density(ax, scene, chosen[0], bins)
    elif kind == "membership":
        draw_membership(ax, scene, chosen[0])
    elif kind == "ellipses":
        draw_ellipses(ax, scene, chosen[:2])
    else:
        draw_profile(ax, scene, chosen)
    add_legend(ax, above=kind == "profile")  # profiles leave no corner free
    return ax


def _suitable_kinds(scene: Scene, columns: int) -> list[str]:
    """The kinds that can be drawn, with the default first."""
    schema, curves = scene.schema, ["density", "membership"]
    lacks_trials = schema.family == "binomial" and schema.trials is None
    if schema.levels is not None or (lacks_trials and scene.observations is None):
        return ["profile"]
    if not schema.kernel:
        return curves
    if columns == 1:
        return [*curves, "profile"]
    if schema.family in ("normal", "multivariate_normal"):
        return ["ellipses", "profile", *curves]
    return ["profile", *curves]


def read_columns(schema: Schema, columns: Any) -> list[int]:
    """Positions, from one name or position or a list of them."""
    if columns is None:
        return list(range(schema.columns))
    names, chosen = schema.names or (), []
    for column in columns if np.iterable(columns) and not isinstance(columns, str) else [columns]:
        if not isinstance(column, str):
            chosen.append(check_integer("columns", column, 0, schema.columns - 1))
        elif column in names:
            chosen.append(names.index(column))
        else:
            accepted = f"positions or among {preview(names)}" if names else "positions"
            raise ValueError(f"columns must be {accepted}, got {column!r}")
    if not chosen:
        raise ValueError("columns must name at least one column, got none")
    return chosen
