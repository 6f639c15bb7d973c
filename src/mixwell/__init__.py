"""Fast, exact posteriors and Gibbs sampling for finite mixture models."""

from ._errors import ConvergenceWarning, UndefinedPosteriorError

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "UndefinedPosteriorError",
]
