"""How far the estimated probabilities of k can be trusted, and what to say if they cannot."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import numpy as np

from .._arguments import Floats
from .._results.diagnostics import MIN_DRAWS, effective_size

MAX_ERROR = 0.02  # the standard error of any probability, in a run that has converged
MIN_ITERATIONS = 400  # of all chains; fewer may never have seen k move
_REAL_MASS = 0.01


class Accuracy(NamedTuple):
    """From `shares` (chain, draw, 2, max_k + 1) of each k and each number occupied."""

    errors: Floats  # (2, max_k + 1)
    worst: float  # of those, and of the cumulative probabilities, which see a slow drift
    iterations: int
    usual: list[int]  # the median k of each chain

    @classmethod
    def of(cls, shares: Floats, thin: int) -> Self:
        chains, draws = shares.shape[:2]
        cumulative = shares.cumsum(-1)
        errors = _standard_errors(shares)
        worst = max(errors.max(), _standard_errors(cumulative).max())
        usual = (cumulative[:, :, 0].mean(1) < 0.5).sum(1).tolist()
        return cls(errors, float(worst), chains * draws * thin, usual)

    @property
    def converged(self) -> bool:
        return self.worst <= MAX_ERROR and self.iterations >= MIN_ITERATIONS

    def problem(self, thin: int) -> str | None:
        """The text of the ConvergenceWarning, or None."""
        if self.converged:
            return None
        if self.iterations < MIN_ITERATIONS or math.isinf(self.worst):
            return (
                f"The run is too short to judge: it needs {MIN_DRAWS} draws a chain and "
                f"{MIN_ITERATIONS} iterations in all, and had {self.iterations}. Try draws=1000."
            )
        longer = min(100, math.ceil(2 * (self.worst / MAX_ERROR) ** 2))
        apart = f" The chains sit at k = {self.usual}." if len(set(self.usual)) > 1 else ""
        return (
            "The posterior over k has not converged: a probability, or a sum of them, has a "
            f"standard error of {self.worst:.3f} (wanted: at most {MAX_ERROR}).{apart} "
            f"Try thin={longer * thin}, or compare fits of gibbs for each k."
        )


def _standard_errors(shares: Floats) -> Floats:
    """The larger of the error that the ESS implies and the one that half chains show."""
    chains, draws = shares.shape[:2]
    if draws < MIN_DRAWS:
        return np.full(shares.shape[2:], np.inf)
    errors, spread = np.zeros(shares.shape[2:]), shares.std((0, 1))
    moves = spread > 1e-9
    series = shares[:, :, moves]
    halves = series[:, : draws // 2 * 2].reshape(2 * chains, draws // 2, -1).mean(1)
    errors[moves] = np.maximum(
        spread[moves] / np.sqrt(effective_size(series)), halves.std(0, ddof=1) / np.sqrt(2 * chains)
    )
    return errors


def limit_problem(probabilities: dict[int, float], max_k: int) -> str | None:
    """The text of the warning that max_k cuts the posterior short, or None."""
    if max_k == 1 or probabilities[max_k] < _REAL_MASS:
        return None
    return (
        f"max_k={max_k} has posterior probability {probabilities[max_k]:.3f}, so the answer "
        "depends on that limit. Raise max_k, or give a k_prior that falls with k."
    )
