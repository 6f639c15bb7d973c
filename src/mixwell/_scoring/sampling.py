"""Drawing observations from a mixture."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import check_flag, check_integer, generator
from .._input import Observed
from .._input.blocks import BLOCK, blocks
from .._limits import MAX_STORED_NUMBERS
from .._observations import Observations

if TYPE_CHECKING:
    from .._arguments import Seed
    from .._mixture import Mixture


def read_shape(size: Any, columns: int) -> tuple[int, ...]:
    """The `size` argument as a shape, refused if the draws could not be held."""
    lengths = size if isinstance(size, tuple | list) else (size,)
    shape = tuple(check_integer("size", length, 0) for length in lengths)
    if prod(max(1, length) for length in shape) * columns > MAX_STORED_NUMBERS:
        raise ValueError(f"size must ask for at most {MAX_STORED_NUMBERS:,} numbers, got {size}")
    return shape


def sample(
    mixture: Mixture, size: Any, rng: Seed | None, return_labels: bool, trials: Any, exposure: Any
) -> Any:
    schema, record = mixture._schema, mixture._record
    shape = read_shape(size, schema.columns)
    check_flag("return_labels", return_labels)
    rows = Observations(np.broadcast_to(0.0, (*shape, 1)), None, None, False)
    schema.read_size(rows, Observed(None, trials=trials, exposure=exposure))
    shape, cell = rows.shape, (schema.columns,) if schema.vector else ()

    random = generator(rng)
    # Dividing by the last sum leaves no room, even of a rounding error, for a weight of 0.
    cumulative = np.cumsum(mixture.weights)
    cumulative /= cumulative[-1]
    values: Any = None
    labels = np.empty(shape if return_labels else (), np.int64)
    for block in blocks(shape, max(1, BLOCK // schema.columns)):
        batch = rows[block]
        drawn = cumulative.searchsorted(random.random(prod(batch.shape)), side="right")
        sizes = None if batch.size is None else batch.size.reshape(-1, *[1] * len(cell))
        part = record._sample(drawn, random, sizes)
        if values is None:
            values = np.empty(shape + cell, part.dtype)
        values[block] = part.reshape(batch.shape + cell)
        if return_labels:
            labels[block] = drawn.reshape(batch.shape)
    return (values[()], labels[()]) if return_labels else values[()]
