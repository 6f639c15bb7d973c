"""Undo label switching, and give components their public numbers.

Each number is a slot, with a median and a spread for every parameter. A draw's components go to
the slots that they fit best under a Student loss, and slots and assignments are refined in turn,
as in k-means. Spreads belong to the slot, so units cancel, a well-determined component is held
tightly, and an empty one may roam. Draws are only permuted, never moved: chains in rival modes
still disagree afterwards.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .._core.assignment import assign

if TYPE_CHECKING:
    from .._schema import Schema

MAX_MATCHED_COMPONENTS = 256  # matching takes up to k³ steps a draw; past this, whole chains sort
_TRAINING_DRAWS = 200  # places a median to within a tenth of a posterior sd
_MAX_ROUNDS = 12
_BLOCK_WORK = 2**22  # bounds the temporaries, and the wait for Ctrl-C
_LOG_ZERO = -1e6  # stands for -inf, so that differences exist
_STUDENT_WIDTH = 3.0  # in median absolute deviations: about a t with 4 degrees of freedom


def relabel(
    schema: Schema, log_weights: Floats, parameters: Floats, groups: Integers
) -> tuple[Floats, Floats]:
    """Make draws agree within and across chains, then number them as `canonical_order` does.

    Shapes are (chain, draw, k) and (chain, draw, k, factors, size). Components trade places only
    with those that have the same value in `groups`. The arguments are never changed, and are
    themselves the result if nothing has to move.
    """
    chains, length, k = log_weights.shape
    flat_weights = log_weights.reshape(-1, k)
    flat_parameters = parameters.reshape(-1, *parameters.shape[2:])
    keys = _sort_keys(schema, log_weights, parameters)

    moves = []  # a set's members, and the components that replace them: (chain, draw or 1, member)
    for members in _exchangeable_sets(groups):
        tie_breaker, key = (part.transpose(2, 0, 1)[members] for part in keys)
        order = np.lexsort([tie_breaker.sum(axis=2), key.sum(axis=2)], axis=0)
        if len(members) > MAX_MATCHED_COMPONENTS or _lie_apart(key, order):
            if (order[1:] < order[:-1]).any():
                moves.append((members, members[order.T[:, None]]))
        else:
            chosen = _match(schema, flat_weights, flat_parameters, members)
            picked = np.ascontiguousarray(chosen.T) * len(chosen) + np.arange(len(chosen))
            order = np.lexsort([part.take(picked).sum(axis=1) for part in (tie_breaker, key)])
            moves.append((members, members.take(chosen[:, order]).reshape(chains, length, -1)))
    if not moves:
        return log_weights, parameters

    source = np.arange(log_weights.size).reshape(log_weights.shape)
    for members, chosen in moves:
        for member, component in zip(members, chosen.transpose(2, 0, 1), strict=True):
            source[..., member] += component - member
    by_component = parameters.reshape(-1, *parameters.shape[3:])
    return log_weights.take(source), by_component.take(source, axis=0)


def canonical_order(
    schema: Schema, log_weights: Floats, parameters: Floats, groups: Integers
) -> Integers:
    """The permutation that numbers one mixture's components: use it as `parameters[order]`.

    Within each group, the first column's mean increases (categorical: the weight decreases).
    """
    keys = _sort_keys(schema, log_weights, parameters)
    order = np.arange(len(log_weights))
    for members in _exchangeable_sets(groups):
        order[members] = members[np.lexsort([key[members] for key in keys])]
    return order


def _exchangeable_sets(groups: Integers) -> list[NDArray[np.intp]]:
    sets: dict[int, list[int]] = {}
    for component, group in enumerate(groups.tolist()):
        sets.setdefault(group, []).append(component)
    return [np.array(members) for members in sets.values() if len(members) > 1]


def _lie_apart(key: Floats, order: NDArray[np.intp]) -> bool:
    """Whether, with each chain's components in `order`, their ranges of `key` never meet.

    Then no label has switched, and there is nothing to match. `key` is (k, chain, draw).
    """
    ordered = order, np.arange(key.shape[1])
    low, high = key.min(axis=2)[ordered].min(axis=1), key.max(axis=2)[ordered].max(axis=1)
    return bool((high[:-1] < low[1:]).all())


def _sort_keys(schema: Schema, log_weights: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    """A tie-breaker and the main key, in the order of `np.lexsort`."""
    first = parameters[..., 0, 0]
    if schema.family == "categorical":
        return first, -np.exp(log_weights)
    if schema.family == "exponential":
        return -log_weights, -first  # the mean is 1 / rate
    if schema.family == "normal":
        return parameters[..., 0, 1], first
    if schema.family == "multivariate_normal":
        return parameters[..., 0, schema.columns], first
    return -log_weights, first


def _features(schema: Schema, log_weights: Floats, parameters: Floats) -> Floats:
    """Every parameter on a scale where its posterior is roughly symmetric: (draws, k, size)."""
    with np.errstate(all="ignore"):
        if schema.family == "normal":
            means, logs = [parameters[..., 0]], [np.log(parameters[..., 1])]
        elif schema.family == "multivariate_normal":
            d = schema.columns
            cholesky = parameters[:, :, 0, d:].reshape(*log_weights.shape, d, d)
            diagonal = cholesky.diagonal(axis1=2, axis2=3)
            rows, columns = np.tril_indices(d, -1)
            slopes = np.arcsinh(cholesky[..., rows, columns] / diagonal[..., rows])
            means, logs = [parameters[:, :, 0, :d]], [np.log(diagonal), slopes]
        elif schema.family in ("poisson", "exponential"):
            means, logs = [], [parameters[..., 1]]
        elif schema.family == "categorical":
            means, logs = [], [parameters.reshape(*log_weights.shape, -1)]
        else:
            means, logs = [], [parameters[..., 1] - parameters[..., 2]]
    logs = [np.clip(part, _LOG_ZERO, -_LOG_ZERO) for part in (log_weights[..., None], *logs)]
    return np.ascontiguousarray(np.concatenate(means + logs, axis=2))


def _match(
    schema: Schema, log_weights: Floats, parameters: Floats, members: NDArray[np.intp]
) -> NDArray[np.intp]:
    """For each draw and slot, the position in `members` of the component that belongs there."""

    def features(draws: slice) -> Floats:
        weights, values = log_weights[draws], parameters[draws]
        if len(members) < weights.shape[1]:
            weights, values = weights[:, members], values[:, members]
        return _features(schema, weights, values)

    total, k = len(log_weights), len(members)
    centre, precision = _find_slots(features(slice(0, total, -(-total // _TRAINING_DRAWS))))
    step = max(1, _BLOCK_WORK // (k * centre.size))
    blocks = (slice(start, start + step) for start in range(0, total, step))
    return np.concatenate([assign(features(block), centre, precision) for block in blocks])


def _find_slots(features: Floats) -> tuple[Floats, Floats]:
    """Each slot's centre and reciprocal width, (k, size), from a sample of draws."""
    draws, k, size = features.shape

    # Sorting each feature over the components reveals its spread before any label is known.
    ranked = np.sort(features, axis=1)
    extent = ranked[:, -1].max(axis=0) - ranked[:, 0].min(axis=0)
    least_width = np.where(extent > 0, np.maximum(1e-12 * extent, 1e-300), np.inf)
    typical, spread = _median_and_spread(ranked)
    width = np.maximum(_STUDENT_WIDTH * _median(spread), least_width)
    centre = features[(np.abs(ranked - typical) / width).sum(axis=(1, 2)).argmin()]
    precision = np.tile(1 / width, (k, 1))

    offsets = np.arange(0, draws * k, k)[:, None]
    previous = None
    for _ in range(_MAX_ROUNDS):
        chosen = assign(features, centre, precision)
        if previous is not None and np.array_equal(chosen, previous):
            break
        previous = chosen
        centre, spread = _median_and_spread(features.reshape(-1, size).take(chosen + offsets, 0))
        precision = 1 / np.maximum(_STUDENT_WIDTH * spread, least_width)
    return centre, precision


def _median_and_spread(values: Floats) -> tuple[Floats, Floats]:
    median = _median(values)
    deviations = np.abs(values - median)
    spread = _median(deviations)
    if not spread.all():  # mostly ties, as at a bound, which must not pass for great precision
        spread = np.where(spread > 0, spread, deviations.mean(axis=0))
    return median, spread


def _median(values: Floats) -> Floats:
    """The upper median along the first axis, at a fraction of the overhead of `np.median`."""
    return np.sort(values, axis=0)[len(values) // 2]
