"""The path of each chain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arguments import Floats
from .canvas import plain, subplots


def plot_traces(names: Sequence[str], draws: Sequence[Floats], diagnostics: Floats) -> Any:
    """One panel for each parameter's (chain, draw) array, titled with its R-hat and bulk ESS."""
    across = min(len(names), 2 if len(names) <= 8 else 3)
    down = -(-len(names) // across)
    size = (4.2 * across, 1.6 * down + 0.6)
    grid = subplots(down, across, figsize=size, squeeze=False).ravel()
    for spare in grid[len(names) :]:
        spare.remove()
    panels = grid[: len(names)]
    for ax, name, chains, (rhat, bulk) in zip(panels, names, draws, diagnostics.T, strict=True):
        lines = ax.plot(chains.T, lw=0.5, alpha=0.7)
        ax.set_title(plain(name), loc="left", fontsize="medium")
        if not np.isnan(rhat):
            ax.set_title(f"R-hat {rhat:.3f}, ESS {bulk:.0f}", loc="right", fontsize="small")
        ax.margins(x=0)
    for ax in panels[-across:]:
        ax.set_xlabel("draw")
    if 1 < len(lines) <= 8:
        labels = [f"chain {chain}" for chain in range(len(lines))]
        legend = panels[0].figure.legend(
            lines, labels, loc="outside upper center", ncols=4, frameon=False, fontsize="small"
        )
        for line in legend.get_lines():
            line.set_linewidth(2)
    return panels
