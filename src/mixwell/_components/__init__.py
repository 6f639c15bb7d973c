"""The records that describe a mixture's components, one file for each family."""

from .base import FAMILIES, Components
from .bernoulli import Bernoulli
from .binomial import Binomial
from .categorical import Categorical
from .exponential import Exponential
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .poisson import Poisson

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Components",
    "Exponential",
    "MultivariateNormal",
    "Normal",
    "Poisson",
]
