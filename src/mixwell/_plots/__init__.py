"""Plots of mixtures and fits. matplotlib is imported only when one is drawn."""

from .choice import plot_mixture, plot_scene
from .scene import Scene
from .traces import plot_traces

__all__ = ["Scene", "plot_mixture", "plot_scene", "plot_traces"]
