"""Keeping a constant or collinear column from inflating the covariance of those after it."""

from __future__ import annotations

import numpy as np

from .._arguments import Floats
from .specification import Specification


def detach_redundant(specification: Specification, parameters: Floats) -> Floats:
    """Replace the law of the other columns by their law given the redundant ones, in place.

    Such a column's residual is 0 in every row. The data say nothing of the slopes on it, so they
    roam over their prior. Conditioning removes them, and keeps the density of every fitted row.
    """
    redundant = specification.redundant
    if not redundant.any():
        return parameters
    d, size = len(redundant), int(redundant.sum())
    centre, slopes = _relations(specification)
    order = np.argsort(~redundant, kind="stable")
    back = order.argsort()
    # In the coordinates y = to (x - centre), the residuals come first.
    to, undo = (np.eye(d) - slopes)[order], np.eye(d) + slopes
    for cells in parameters[:, :, :, 0]:  # a chain at a time
        rows = to @ np.tril(cells[..., d:].reshape(*cells.shape[:-1], d, d))
        lower = np.asarray(np.linalg.qr(rows.mT, mode="r")).mT
        lower *= np.sign(lower.diagonal(0, -2, -1))[..., None, :]
        scores = np.linalg.solve(
            lower[..., :size, :size], to[:size] @ (centre - cells[..., :d])[..., None]
        )
        cells[..., :d] += (undo[:, order[size:]] @ lower[..., size:, :size] @ scores)[..., 0]
        lower[..., size:, :size] = 0
        cells[..., d:] = (undo @ lower[..., back[:, None], back]).reshape(*cells.shape[:-1], -1)
    return parameters


def _relations(specification: Specification) -> tuple[Floats, Floats]:
    """A point that obeys the relations, and each redundant column's slopes on earlier ones."""
    survey, redundant = specification.survey, specification.redundant
    slopes, varies = np.zeros((len(redundant),) * 2), survey.least < survey.greatest
    if not (redundant & varies).any():
        return survey.least, slopes
    rows = survey.sample.values.astype(np.float64)
    rows = rows[~np.isnan(rows).any(1)]
    centre, width = np.where(varies, rows.mean(0), survey.least), survey.greatest - survey.least
    for column in (redundant & varies).nonzero()[0]:
        (earlier,) = (varies & ~redundant)[:column].nonzero()
        design = (rows - centre)[:, earlier] / width[earlier]
        fitted = np.linalg.lstsq(design, rows[:, column] - centre[column])[0]
        slopes[column, earlier] = fitted / width[earlier]
    return centre, slopes
