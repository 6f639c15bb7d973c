"""What all plots share: figures, colours and text."""

from __future__ import annotations

from typing import Any

DATA_COLOUR = "#e9e2d0"
BAND_COLOUR = "#44597a"
INK = "0.15"
_MAX_LEGEND_ENTRIES = 12


def subplots(*grid: int, **options: Any) -> Any:
    """The axes of a new figure."""
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("plots need matplotlib: pip install 'mixwell[plot]'") from error
    return pyplot.subplots(*grid, layout="constrained", **options)[1]


def axes(ax: Any) -> Any:
    """`ax`, or new axes if it is None."""
    if ax is None:
        return subplots()
    if not hasattr(ax, "fill_between"):
        raise TypeError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}")
    return ax


def plain(text: Any) -> str:
    """A user's name for something, escaped so that it is not read as mathtext."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Any, above: bool) -> None:
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2} if above else {}
    if len(ax.get_legend_handles_labels()[0]) <= _MAX_LEGEND_ENTRIES:
        ax.legend(frameon=False, fontsize="small", **place)
