"""Adaptive integration of many functions at once, over one fixed range."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from .._arguments import Floats, Integers

REACH = 6.5  # the range is [-REACH, REACH], and exp(sinh(REACH)) is 1e144

_ORDER = 32
_EDGES = np.array([-REACH, -4.3, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4.3, REACH])
_PANELS_AT_ONCE = 256
_PATIENCE = 2_000  # panels that a row may use before its tolerance starts to grow
_NARROWEST = 1e-14


@cache
def _clenshaw_curtis(order: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]. The ends are nodes, so no jump can hide beside one."""
    angles = np.pi * np.arange(order + 1) / order
    degrees = np.arange(order + 1)
    moments = np.zeros(order + 1)
    moments[::2] = 1 / (1 - degrees[::2] ** 2)
    weights = np.linalg.solve(np.cos(np.outer(degrees, angles)), moments)
    return (1 - np.cos(angles)) / 2, weights.astype(np.float64)


def integrate(
    integrands: Callable[[Integers, Floats], Floats], tolerance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return integrals, their error estimates, and the integrals of the absolute values.

    `integrands(rows, v)` maps (p,) rows and (p, nodes) points to (q, p, nodes). The results are
    (q, n), for the n rows of `tolerance`. The first two integrands decide where to bisect.
    """
    count = len(tolerance)
    rows = np.repeat(np.arange(count), len(_EDGES) - 1)
    left, width = np.tile(_EDGES[:-1], count), np.tile(np.diff(_EDGES), count)
    settled: Floats = np.zeros((3, 1, count))
    spent = np.zeros(count)
    while rows.size:
        parts = [slice(i, i + _PANELS_AT_ONCE) for i in range(0, len(rows), _PANELS_AT_ONCE)]
        panels = np.concatenate(
            [_panels(integrands, rows[p], left[p], width[p]) for p in parts], -1
        )
        spent += np.bincount(rows, minlength=count)
        # A noisy integrand never meets its tolerance; relaxing it bounds the work.
        allowed = tolerance * np.maximum(1, spent / _PATIENCE) ** 4
        magnitude = settled[2] + _by_row(panels[2], rows, count)
        split = (panels[1] > (allowed * magnitude)[:, rows])[:2].any(0) & (width > _NARROWEST)
        settled = settled + _by_row(panels[..., ~split], rows[~split], count)
        rows, left, width = rows[split], left[split], width[split] / 2
        rows, left, width = np.tile(rows, 2), np.r_[left, left + width], np.tile(width, 2)
    return settled[0], settled[1], settled[2]


def _panels(
    integrands: Callable[[Integers, Floats], Floats], rows: Integers, left: Floats, width: Floats
) -> Floats:
    nodes, weights = _clenshaw_curtis(_ORDER)
    heights = integrands(rows, left[:, None] + width[:, None] * nodes)
    fine = (heights * weights).sum(-1)
    coarse = (heights[..., ::2] * _clenshaw_curtis(_ORDER // 2)[1]).sum(-1)
    return np.stack([fine, np.abs(fine - coarse), (np.abs(heights) * weights).sum(-1)]) * width


def _by_row(terms: Floats, rows: Integers, count: int) -> Floats:
    totals = np.zeros((*terms.shape[:-1], count))
    for index in np.ndindex(terms.shape[:-1]):
        totals[index] = np.bincount(rows, terms[index], count)
    return totals
