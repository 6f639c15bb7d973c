"""The largest and smallest scales of normal data: its range, and the floor of its variances."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arguments import Floats
from .._schema import Schema
from .survey import Survey, check_scale

_EPSILON = float(np.finfo(np.float64).eps)
_RUN = 8  # gaps in a run of distinct values that is too long to be a coincidence
_TEETH = 4  # neighbouring tied values, of like counts, that show a rounded smooth density
_FEW_VALUES = 5  # so few distinct values may well be point masses
_HARMLESS_GAIN = 2.0  # in log likelihood
_COLLINEAR_SHARE = 1e-6  # of its variance, left to a column that others determine


def midrange_and_range(schema: Schema, survey: Survey) -> tuple[Floats, Floats]:
    """A constant column has no range, so its size stands in: a thousandth of it, if repeated."""
    survey.require_values(schema)
    size = np.maximum(-survey.least, survey.greatest)
    check_scale(schema, size, smallest=0.0)
    width = survey.greatest - survey.least
    midrange = survey.least + width / 2
    if not width.all():
        stand_in = np.where(size > 0, size, 1.0) * (1e-3 if survey.total_count > 1 else 1.0)
        width = np.where(width > 0, width, stand_in)
    check_scale(schema, width)
    return midrange, width


def variance_floors(survey: Survey, width: Floats) -> Floats:
    """h² / 12 for each column: the variance of rounding to its resolution h.

    Where many rows tie on neighbouring steps, it is raised to `_comb_floor`.
    """
    sample, floors = survey.sample, np.empty(len(width))
    # With no exact value the likelihood is bounded, and can tell of spreads within one bin.
    binned = sample.upper is not None and not (sample.values[:, 0] == sample.upper).any()
    for column, extent in enumerate(width.tolist()):
        points, least = survey.points(column), 0.0
        if len(points) and points[0] < points[-1]:
            step = resolution(points) / (4 if binned else 1)
            if sample.upper is None:
                least = _comb_floor(points, step, survey.total_count / len(sample.values))
        elif survey.least[column] < survey.greatest[column]:  # the sample missed the rare others
            step = extent / survey.total_count**0.5
        else:
            step = extent
        floors[column] = max(max(step, 1e-50 * extent) ** 2 / 12, least)
    return floors


def _comb_floor(points: Floats, step: float, rows_each: float) -> float:
    """The least variance at which a comb of narrow components cannot beat one smooth component.

    On a grid of step h, a normal density centred on a value sums to 1 + 2 exp(-2 π² σ² / h²),
    not 1. Each of the m rows tied there gains that excess, which must not pay for a component.
    """
    gaps = points[1:] - points[:-1]
    (last,) = (gaps > step / 2).nonzero()
    if not _FEW_VALUES <= len(last) < len(gaps):
        return 0.0
    ties = sliding_window_view(np.diff(last, prepend=-1, append=len(gaps)), _TEETH)
    adjacent = sliding_window_view(gaps[last] < 1.5 * step, _TEETH - 1).all(1)
    tallest = ties.max(1)
    smooth = adjacent & (ties.min(1) > 1) & (16 * ties.min(1) >= tallest)
    if not smooth.any():
        return 0.0
    share = np.log(2 * rows_each * tallest[smooth].max() / _HARMLESS_GAIN) / (2 * np.pi**2)
    return float(min(share * step**2, step**2 / 2, points.var() / 2))


def resolution(points: Floats) -> float:
    """The step to which increasing `points`, not all equal, seem to have been recorded."""
    gaps = points[1:] - points[:-1]
    quarter = len(points) // 4
    noise = 4 * _EPSILON * max(-points[quarter], points[-1 - quarter])  # 0.1 + 0.2 ties with 0.3
    if (smallest := gaps.min()) > noise:
        return float(smallest)
    (last,) = (gaps > noise).nonzero()  # the last point of each distinct value but the greatest
    if not len(last):
        return float(gaps.max())
    gaps = gaps[last]
    ends = np.concatenate(([-1], last, [len(points) - 1]))
    tied = ends[1:] - ends[:-1] > 1
    beside = np.concatenate(([np.inf], gaps, [np.inf]))
    step = min(_lower_median(gaps), _lower_median(np.minimum(beside[1:], beside[:-1])[tied]))
    if len(gaps) >= _RUN:  # a few ties in a wide component must not blur a narrow one
        distinct = points[ends[1:]]
        step = min(step, (distinct[_RUN:] - distinct[:-_RUN]).min() / _RUN)
    residuals = points - points.sum() / len(points)
    sd = (np.square(residuals).sum() / len(points)) ** 0.5
    return float(min(step, 2 * sd))  # the floor stays well under the column's own variance


def _lower_median(values: Floats) -> float:
    return np.sort(values)[(len(values) - 1) // 2]


def collinear_floors(survey: Survey) -> Floats:
    """A small share of the variance of each column that earlier ones determine, else 0."""
    rows = survey.sample.values.astype(np.float64)
    columns = rows.shape[1]
    if survey.sample.omit:
        rows = rows[~np.isnan(rows).any(1)]
        if len(rows) <= columns and len(rows) < len(survey.sample.values):
            return np.zeros(columns)  # too few complete rows to tell
    centred = rows - rows.sum(0) / len(rows)
    scatter = centred.T @ centred
    squares = scatter.diagonal()
    try:
        if (np.linalg.cholesky(scatter).diagonal() ** 2 > _COLLINEAR_SHARE * squares).all():
            return np.zeros(columns)
    except np.linalg.LinAlgError:
        pass
    return np.where(_is_determined(rows), _COLLINEAR_SHARE * squares / len(rows), 0.0)


def _is_determined(rows: Floats) -> np.ndarray:
    """Whether each column is affine in the earlier ones, to within the rounding of the values.

    Far clusters and wild rows also correlate columns almost perfectly. QR resolves what they
    leave, and each row is shrunk by its own size so that none drowns the others.
    """
    with np.errstate(over="ignore"):
        epsilon = 2.0**-23 if (rows.astype(np.float32) == rows).all() else 256 * _EPSILON
    typical, largest = np.median(np.abs(rows), axis=0), np.abs(rows).max(0)
    typical = np.where(typical > 1e-100 * largest, typical, largest)
    design = np.column_stack([np.ones(len(rows)), rows / np.where(typical > 0, typical, 1.0)])
    design /= np.abs(design).max(1, keepdims=True)
    residuals = np.zeros(design.shape[1])
    residuals[: len(rows)] = np.abs(np.diagonal(np.linalg.qr(design, mode="r")))
    return (residuals <= 2 * epsilon * np.linalg.norm(design, axis=0))[1:]
