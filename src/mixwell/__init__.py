"""Fast, exact posteriors and Gibbs sampling for finite mixture models."""

from ._arrays import log_posterior, posterior, sample_labels
from ._build_info import build_info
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
from ._fitting.em import EMResult, em
from ._fitting.gibbs import gibbs
from ._fitting.sampler import Sampler
from ._input import Interval, Observed, OneOf
from ._logsumexp import logsumexp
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
    "EMResult",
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
    "Sampler",
    "UndefinedPosteriorError",
    "build_info",
    "em",
    "gibbs",
    "log_posterior",
    "logsumexp",
    "posterior",
    "sample_labels",
]
