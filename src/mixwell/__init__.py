"""Fast, exact posteriors and Gibbs sampling for finite mixture models."""

from ._components import (
    Bernoulli,
    Binomial,
    Categorical,
    Exponential,
    MultivariateNormal,
    Normal,
    Poisson,
)
from ._errors import ConvergenceWarning, UndefinedPosteriorError
from ._input import Interval, Observed, OneOf
from ._mixture import Mixture
from ._priors import BetaPrior, DirichletPrior, GammaPrior, MultivariateNormalPrior, NormalPrior
from ._results.fit import Fit

__version__ = "0.1.0"

__all__ = [
    "Bernoulli",
    "BetaPrior",
    "Binomial",
    "Categorical",
    "ConvergenceWarning",
    "DirichletPrior",
    "Exponential",
    "Fit",
    "GammaPrior",
    "Interval",
    "Mixture",
    "MultivariateNormal",
    "MultivariateNormalPrior",
    "Normal",
    "NormalPrior",
    "Observed",
    "OneOf",
    "Poisson",
    "UndefinedPosteriorError",
]
