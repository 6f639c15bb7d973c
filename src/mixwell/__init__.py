"""Fast, exact posteriors and Gibbs sampling for finite mixture models."""

import importlib as _importlib
import typing as _typing

from ._arrays import log_posterior, posterior, sample_labels
from ._build_info import build_info, get_include
from ._errors import ConvergenceWarning, UndefinedPosteriorError
from ._logsumexp import logsumexp

# The rest loads on first use, so that a package which wants only the kernels imports quickly.
# Each such name is listed here for type checkers, in _LAZY, and in __all__.
if _typing.TYPE_CHECKING:
    from ._components import (
        Bernoulli,
        Binomial,
        Categorical,
        Exponential,
        MultivariateNormal,
        Normal,
        Poisson,
    )
    from ._fitting.batch import gibbs_batch
    from ._fitting.em import EMResult, em
    from ._fitting.gibbs import gibbs
    from ._fitting.sampler import Sampler
    from ._input import Interval, Observed, OneOf
    from ._mixture import Mixture
    from ._priors import BetaPrior, DirichletPrior, GammaPrior, MultivariateNormalPrior, NormalPrior
    from ._results.fit import Fit
    from ._unknown_k.infer import infer_k
    from ._unknown_k.posterior import KPosterior

_LAZY = {
    "._components": "Bernoulli Binomial Categorical Exponential MultivariateNormal Normal Poisson",
    "._fitting.batch": "gibbs_batch",
    "._fitting.em": "EMResult em",
    "._fitting.gibbs": "gibbs",
    "._fitting.sampler": "Sampler",
    "._input": "Interval Observed OneOf",
    "._mixture": "Mixture",
    "._priors": "BetaPrior DirichletPrior GammaPrior MultivariateNormalPrior NormalPrior",
    "._results.fit": "Fit",
    "._unknown_k.infer": "infer_k",
    "._unknown_k.posterior": "KPosterior",
}
_HOMES = {name: module for module, names in _LAZY.items() for name in names.split()}
_SUBMODULES = ("cython_api", "numba", "reference", "sklearn")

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
    "KPosterior",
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
    "get_include",
    "gibbs",
    "gibbs_batch",
    "infer_k",
    "log_posterior",
    "logsumexp",
    "posterior",
    "sample_labels",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not _typing.TYPE_CHECKING:  # or a misspelt name would pass for Any

    def __getattr__(name):
        if name in _SUBMODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
        return value
