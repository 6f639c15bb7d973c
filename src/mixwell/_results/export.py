"""Handing a fit to ArviZ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import Floats
from .queries import check_result_size

if TYPE_CHECKING:
    from .fit import Fit


def to_arviz(fit: Fit, log_likelihood: bool) -> Any:
    """An InferenceData under ArviZ 0.x, and a DataTree under 1.x."""
    try:
        import arviz
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_arviz needs ArviZ: pip install 'mixwell[arviz]'") from error

    schema = fit._schema
    columns = list(schema.names or range(schema.columns))
    coords: dict[str, Any] = {"component": range(fit.k), "column": columns, "other_column": columns}
    dims = {variable.name: list(variable.dimensions) for variable in fit._layout.variables}
    levels = schema.levels or ()
    if len(set(levels)) == 1:
        coords["level"] = list(levels[0])

    groups: Any = {"posterior": {name: draws.copy() for name, draws in fit.draws.items()}}
    if log_likelihood:
        groups["log_likelihood"], dims["x"] = {"x": _log_likelihood(fit)}, ["observation"]
    if arviz.__version__.startswith("0."):
        result = arviz.from_dict(**groups, coords=coords, dims=dims)
    else:
        result = arviz.from_dict(groups, coords=coords, dims=dims)

    posterior = result["posterior"]
    posterior.attrs["inference_library"] = "mixwell"
    if len(set(levels)) > 1:  # `level` counts positions, and a table gives each column's names
        width = max(map(len, levels))
        names = np.array([[*map(str, some), *[""] * (width - len(some))] for some in levels])
        posterior.coords["level_name"] = (("column", "level"), names)
    return result


def _log_likelihood(fit: Fit) -> Floats:
    """(chain, draw, observation). A row is repeated by its count, so that one is left out."""
    rows, counts, labels = fit._fitted_rows("log_likelihood"), fit._counts, fit._labels
    total = rows.shape[0] if counts is None else int(counts.sum())
    check_result_size("log_likelihood", len(fit._average), total, "use waic(), or fewer draws")
    if counts is not None:
        repeated = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
        rows, labels = rows[repeated], None if labels is None else labels[repeated]
    return fit._average.log_likelihood(rows, labels).reshape(*fit._log_weights.shape[:2], total)
