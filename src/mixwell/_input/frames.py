"""pandas and Polars objects, recognised by what they offer so that neither is imported."""

from __future__ import annotations

from collections import Counter
from typing import Any


def is_frame(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "dtypes")


def frame_columns(frame: Any) -> list[Any]:
    if hasattr(frame, "get_columns"):
        return frame.get_columns()
    return [column for _, column in frame.items()]


def column_names(name: str, x: Any) -> tuple[str, ...] | None:
    """The names of a frame's columns or of a series, if it has any."""
    if not is_frame(x):
        title = getattr(x, "name", None) if hasattr(x, "to_frame") else None
        return None if title is None or str(title) == "" else (str(title),)
    names = tuple(map(str, x.columns))
    for title, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name} must have distinct column names, but repeats {title!r}")
    return names


def match_columns(name: str, x: Any, wanted: tuple[str, ...]) -> Any:
    """Select the `wanted` columns of a frame, or of one row of a pandas frame, in that order."""
    if is_frame(x):
        present = column_names(name, x) or ()
    elif hasattr(x, "iloc") and len(wanted) > 1 and x.index.dtype.kind not in "iu":
        present = tuple(map(str, x.index))
    else:
        return x
    if present == wanted:
        return x
    position = {title: i for i, title in enumerate(present)}
    for title in wanted:
        if title not in position:
            raise ValueError(
                f"{name} must have the columns {preview(wanted)}, but {title!r} is not among "
                f"{preview(present)}; pass an array to match columns by position"
            )
    order = [position[title] for title in wanted]
    return x.take(order, axis=x.ndim - 1) if hasattr(x, "iloc") else x[:, order]


def declared_levels(column: Any) -> tuple[Any, ...] | None:
    """The categories of a pandas Categorical or a Polars Enum."""
    dtype: Any = getattr(column, "dtype", None)
    return tuple(dtype.categories) if type(dtype).__name__ in ("CategoricalDtype", "Enum") else None


def preview(items: tuple[Any, ...], limit: int = 8) -> str:
    """Spell the first few items for a message."""
    return f"[{', '.join(map(repr, items[:limit]))}{', ...' if len(items) > limit else ''}]"
