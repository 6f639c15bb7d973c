"""Each component's parameters across the columns: the usual picture of latent classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .canvas import plain
from .scene import Scene

_MAX_TICKS = 60


def draw_profile(ax: Any, scene: Scene, columns: list[int]) -> None:
    """The mean, rate or probability in each column, with its credible interval."""
    schema, k = scene.schema, scene.estimate.k
    field = schema.record._fields[0]
    entries, names, places = _entries(scene, columns)
    values = np.array(
        [schema.unpack(m._parameters)[field].reshape(k, -1)[:, entries] for m in scene.draws]
    )
    low, high = scene.band(values)
    breaks = np.flatnonzero(np.diff(places) > 1) + 1
    for j, middle in enumerate(np.median(values, axis=0)):
        style, x = scene.component_style(j), places + 0.25 * (j - (k - 1) / 2) / k
        ax.plot(np.insert(x, breaks, np.nan), np.insert(middle, breaks, np.nan), "o-", **style)
        if scene.uncertain:
            ax.vlines(x, low[j], high[j], color=style["color"], alpha=0.6)
    if len(names) <= _MAX_TICKS:
        slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(places, names, **(slanted if len(names) * max(map(len, names)) > 60 else {}))
    ax.set_xlim(places[0] - 0.5, places[-1] + 0.5)
    ax.set_ylabel("probability" if field == "p" else field)
    if field == "p":
        ax.set_ylim(-0.03, 1.03)


def _entries(scene: Scene, columns: list[int]) -> tuple[list[int], list[str], Any]:
    """What is shown of a component's flattened parameter: positions, names and places on the axis.

    If every column has two levels, the second tells all. Otherwise a gap parts the columns.
    """
    levels = scene.schema.levels
    if levels is None:
        return columns, [scene.column_name(c) for c in columns], np.arange(len(columns))
    width = max(map(len, levels))
    binary = len(columns) > 1 and all(len(levels[c]) == 2 for c in columns)
    entries: list[int] = []
    names, places = [], []
    for gaps, c in enumerate(columns):
        for code in range(binary, len(levels[c])):
            places.append(len(entries) + (0 if binary else gaps))
            entries.append(c * width + code)
            names.append(f"{scene.column_name(c)} = {plain(levels[c][code])}")
    return entries, names, np.array(places)
