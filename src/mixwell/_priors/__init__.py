"""The records that describe priors, one file for each, with its defaults and its packing."""

from .base import Prior
from .beta import BetaPrior
from .dirichlet import DirichletPrior
from .gamma import GammaPrior
from .multivariate_normal import MultivariateNormalPrior
from .normal import NormalPrior
from .survey import Survey

PRIORS: dict[str, type[Prior]] = {
    "normal": NormalPrior,
    "multivariate_normal": MultivariateNormalPrior,
    "exponential": GammaPrior,
    "poisson": GammaPrior,
    "bernoulli": BetaPrior,
    "binomial": BetaPrior,
    "categorical": DirichletPrior,
}

__all__ = [
    "PRIORS",
    "BetaPrior",
    "DirichletPrior",
    "GammaPrior",
    "MultivariateNormalPrior",
    "NormalPrior",
    "Prior",
    "Survey",
]
