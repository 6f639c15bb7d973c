"""Fast, exact posteriors and Gibbs sampling for finite mixture models."""

from ._errors import ConvergenceWarning, UndefinedPosteriorError
from ._priors import BetaPrior, DirichletPrior, GammaPrior, MultivariateNormalPrior, NormalPrior

__version__ = "0.1.0"

__all__ = [
    "BetaPrior",
    "ConvergenceWarning",
    "DirichletPrior",
    "GammaPrior",
    "MultivariateNormalPrior",
    "NormalPrior",
    "UndefinedPosteriorError",
]
