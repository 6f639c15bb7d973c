"""Dask arrays, recognised without importing Dask, so that nothing computes them by accident."""

from __future__ import annotations

import sys
from typing import Any

from .arrays import real_array


def is_dask(x: Any) -> bool:
    return (
        "dask" in sys.modules
        and hasattr(type(x), "__dask_graph__")
        and sys.modules["dask"].is_dask_collection(x)
    )


def real_or_dask(name: str, x: Any) -> Any:
    """As `real_array`, but a Dask array stays as it is, to be read a chunk at a time."""
    return x if is_dask(x) else real_array(name, x)
