"""Reading a model whose components come and go, and so must be interchangeable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._fitting.problem import Problem
from .._fitting.specification import check_keywords
from .._schema import Schema

_REASON = "components must be interchangeable, since they come and go"


def read_problem(data: Any, max_k: int, family: str | None, model: Mapping[str, Any]) -> Problem:
    """The problem with max_k components."""
    check_keywords(model)
    for name in ("labels", "fixed"):
        if model.get(name) is not None:
            raise ValueError(f"{name} cannot be used with infer_k: {_REASON}; use gibbs")
    schema, observations = Schema.infer(data, family, model.get("nan_policy", "raise"))
    try:  # a value for each component cannot suit two different k
        return Problem(schema, observations, 1, model).with_k(max_k)
    except ValueError as error:
        text = str(error)
        if "shape" in text and "got" in text and not text.startswith(("counts", "k must")):
            raise ValueError(
                f"infer_k takes no prior or concentration by component: {_REASON}. "
                f"Counting them as one, {text}"
            ) from None
        raise
