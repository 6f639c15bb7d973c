"""Quick clusterings of weighted points, (n, width), with no model behind them."""

from __future__ import annotations

import numpy as np

from .._arguments import Floats, Integers

_FEW_FEATURES = 4  # past this, distances come from a matrix product
_LLOYD_STEPS = 8


def squared_distances(points: Floats, centre: Floats, norms: Floats | None = None) -> Floats:
    if norms is not None:
        return np.maximum(norms - 2 * (points @ centre) + centre @ centre, 0)
    offsets = points - centre
    return np.einsum("nd,nd->n", offsets, offsets)


def seeded(
    points: Floats, weights: Floats, k: int, spread: int, rng: np.random.Generator
) -> Integers:
    """Each point's nearest of k seeds.

    The first `spread` seeds are those of k-means++ (Arthur and Vassilvitskii, 2007), which
    favours remote points. The others fall where the points are.
    """
    labels, nearest = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
    norms = np.einsum("nd,nd->n", points, points) if points.shape[1] > _FEW_FEATURES else None
    chances = weights
    for j, u in enumerate(rng.random(k)):
        cumulative = chances.cumsum()
        seed = points[cumulative.searchsorted(u * cumulative[-1])]
        distances = squared_distances(points, seed, norms)
        labels[distances < nearest] = j
        if j + 1 < k:
            np.minimum(nearest, distances, out=nearest)
            chances = weights * (nearest if j + 1 < spread else nearest > 0)
    return labels


def _sums(points: Floats, weights: Floats, labels: Integers, k: int) -> Floats:
    return np.array([np.bincount(labels, weights * column, k) for column in points.T], float).T


def moments(points: Floats, weights: Floats, labels: Integers) -> tuple[Floats, Floats, Floats]:
    """Each cluster's count (k, 1), mean and sum of squares about it. None may be empty."""
    counts = np.bincount(labels, weights).astype(float)[:, None]
    means = _sums(points, weights, labels, len(counts)) / counts
    return counts, means, _sums((points - means[labels]) ** 2, weights, labels, len(counts))


def renumbered(labels: Integers) -> Integers:
    """Without the numbers of empty clusters."""
    return ((np.bincount(labels) > 0).cumsum() - 1)[labels]


def k_means(points: Floats, weights: Floats, labels: Integers) -> Integers:
    """A few of Lloyd's steps."""
    for _ in range(_LLOYD_STEPS):
        before = renumbered(labels)
        counts = np.bincount(before, weights)
        means = _sums(points, weights, before, len(counts)) / counts[:, None]
        labels = (points @ means.T - np.einsum("kd,kd->k", means, means) / 2).argmax(1)
        if (labels == before).all():
            break
    return renumbered(labels)


def merged(points: Floats, weights: Floats, labels: Integers, k: int) -> Integers:
    """Join clusters until k are left, each time the two whose union loses least likelihood.

    Clusters count as normal with independent features (Banfield and Raftery, 1993), so the
    choice does not depend on how wide they are.
    """
    counts, means, squares = moments(points, weights, labels)
    variances = np.sort(squares / counts, axis=0)
    flat = (variances < 1e-24).sum(0)
    ranks = np.minimum(flat + (len(counts) - flat) // 4, len(counts) - 1)
    typical = np.maximum(variances[ranks, np.arange(len(ranks))], 1e-24)  # steadies small clusters

    def loss(count: Floats, square: Floats) -> Floats:
        log_sd = np.log((square + 2 * typical) / (count + 2)).sum(-1) / 2
        return count[..., 0] * (log_sd - np.log(count[..., 0]))

    def unions(j: int) -> tuple[Floats, Floats]:
        count = counts + counts[j]
        return count, squares + squares[j] + (means - means[j]) ** 2 * (counts * counts[j] / count)

    own = loss(counts, squares)
    costs = np.array([loss(*unions(j)) for j in range(len(own))]) - own - own[:, None]
    np.fill_diagonal(costs, np.inf)
    owners = np.arange(len(own))
    for _ in range(len(own) - k):
        i, j = divmod(int(costs.argmin()), len(own))
        counts[i], squares[i] = (part[j] for part in unions(i))
        means[i] += (means[j] - means[i]) * (counts[j] / counts[i])
        own[i], owners[owners == j] = loss(counts[i], squares[i]), i
        costs[j] = costs[:, j] = np.inf
        costs[i] = costs[:, i] = np.where(
            costs[i] < np.inf, loss(*unions(i)) - own - own[i], np.inf
        )
    return renumbered(owners[labels])


def main_axis(points: Floats, weights: Floats) -> Floats:
    """The points' positions along the direction in which they spread most."""
    points = points - weights @ points / weights.sum()
    if points.shape[1] == 1:
        return points[:, 0]
    positions = points[:, (weights @ points**2).argmax()]
    for _ in range(8):  # power iteration
        positions = points @ (weights * positions @ points)
        positions /= max(np.abs(positions).max(), 1e-300)
    return positions


def quantiles(key: Floats, weights: Floats, parts: int) -> Integers:
    order = key.argsort()
    weights = weights[order]
    cumulative = weights.cumsum()
    labels = np.empty(len(key), np.int64)
    labels[order] = np.minimum((cumulative - weights / 2) * (parts / cumulative[-1]), parts - 1)
    return labels


def best_cut(positions: Floats, weights: Floats) -> tuple[float, float]:
    """The threshold that leaves least variance among centred `positions` (Otsu, 1979).

    With it comes the gain in log likelihood for each row, which is -0.19 for one normal.
    """
    order = positions.argsort()
    x, shares = positions[order], weights[order] / weights.sum()
    if not x[0] < x[-1]:
        return x[0], -np.inf
    below = shares.cumsum()[:-1].clip(1e-15, 1 - 1e-15)
    between = (shares * x).cumsum()[:-1] ** 2 / (below * (1 - below))
    i = between.argmax()
    left, p = max(1 - between[i] / max(shares @ x**2, 1e-300), 1e-12), below[i]
    return x[i], p * np.log(p) + (1 - p) * np.log1p(-p) - np.log(left) / 2
