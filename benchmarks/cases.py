"""Simulated problems. A cell of the matrix is a `Case` that differs from its base in one way."""

from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
import pytest

import mixwell as mw

from .harness import scaled

FAMILIES = ["normal", "exponential", "poisson", "bernoulli", "binomial", "categorical"]
FULL = "multivariate_normal"
SMALL_K = [2, 3, 4, 6, 8]
TRIALS, LEVELS = 20, 4

_HELD = 1e9  # rows' worth of prior, which keeps a normal chain at the stated separation


@dataclass(frozen=True)
class Case:
    """n rows of d columns from k equally likely components. Normal ones lie `apart` sd apart."""

    family: str = "normal"
    n: int = 10**6
    k: int = 3
    d: int = 1
    apart: float = 3
    dtype: str = "float64"
    order: str = "C"

    def __str__(self):
        words = {
            "family": self.family.replace(FULL, "full covariance"),
            "n": f"n = {self.n:,}",
            "k": f"k = {self.k:,}",
            "d": f"{self.d} columns",
            "apart": f"{self.apart} sd apart",
            "dtype": self.dtype,
            "order": "column-major",
        }
        stated = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return ", ".join(words[name] for name in sorted({*stated, "k"}, key=list(words).index))

    @property
    def rows(self):
        return scaled(self.n, 300)

    @property
    def weights(self):
        return np.full(self.k, 1 / self.k)

    @property
    def parameters(self):
        """By the names of `Fit.draws`, without the weights."""
        rng, k, d = np.random.default_rng(0), self.k, self.d
        shape = (k,) if d == 1 else (k, d)
        step = np.broadcast_to(np.arange(k), shape[::-1]).T
        mean = step * self.apart / np.sqrt(d)
        match self.family:
            case "normal":
                return {"mean": mean, "variance": np.ones(shape)}
            case "multivariate_normal":
                root = np.eye(d) + 0.3 * rng.standard_normal((k, d, d)) / np.sqrt(d)
                return {"mean": mean, "covariance": root @ root.mT}
            case "exponential" | "poisson":
                return {"rate": (1.0 + 1.5 * step) ** 2}
            case "bernoulli" | "binomial":
                return {"p": rng.permuted((step + 0.5) / k, axis=0)}
            case "categorical":
                return {"p": rng.dirichlet(np.ones(LEVELS), shape)}

    @property
    def trials(self):
        return TRIALS if self.family == "binomial" else 1

    @property
    def mixture(self):
        record, parameters = getattr(mw, self.family.title().replace("_", "")), self.parameters
        if self.family == "binomial":
            parameters["trials"] = TRIALS
        if self.family == "categorical" and self.d > 1:
            parameters["p"] = list(parameters["p"].swapaxes(0, 1))
        return mw.Mixture(self.weights, record(**parameters))

    @property
    def x(self):
        return _simulate(self)[0]

    @property
    def labels(self):
        return _simulate(self)[1]

    @property
    def data(self):
        """`x` as a fit takes it."""
        return mw.Observed(self.x, trials=TRIALS) if self.family == "binomial" else self.x

    @property
    def prior(self):
        """The prior's record and its fields, all stated."""
        mean, eye = self.parameters.get("mean"), np.eye(self.d)
        match self.family:
            case "normal":
                held = {"mean_sd": _HELD**-0.5, "variance_shape": _HELD, "variance_scale": _HELD}
                return mw.NormalPrior, {"mean_loc": mean, **held}
            case "multivariate_normal":
                wishart = {"df": self.d + 2, "scale": eye}
                return mw.MultivariateNormalPrior, {
                    "mean_loc": mean,
                    "mean_covariance": eye,
                    **wishart,
                }
            case "exponential" | "poisson":
                return mw.GammaPrior, {"shape": 1, "rate": 0.1}
            case "bernoulli" | "binomial":
                return mw.BetaPrior, {"a": 1, "b": 1}
            case "categorical":
                return mw.DirichletPrior, {"concentration": 1}

    @property
    def concentration(self):
        return _HELD if self.family == "normal" else 1.0

    def sampler(self, data=None, **options):
        """A chain that starts at the truth."""
        record, stated = self.prior
        options |= {"prior": record(**stated), "concentration": self.concentration}
        data = self.data if data is None else data
        return mw.Sampler(data, self.k, self.family, init=self.mixture, rng=0, **options)


@lru_cache(2)
def _simulate(case):
    x, labels = case.mixture.sample(case.rows, rng=0, return_labels=True)
    whole = case.family in ("poisson", "binomial", "categorical")
    return np.asarray(x, np.int64 if whole else case.dtype, order=case.order), labels


def vary(base, **factors):
    """`base` with one factor changed at a time."""
    return [replace(base, **{name: v}) for name, values in factors.items() for v in values]


def each(*cases):
    """Run a test for each `case`."""
    return pytest.mark.parametrize("case", cases, ids=str)


# The factors of the matrix. Rows shrink as k or d grows, to keep each cell quick.
BY_K = vary(Case(), k=SMALL_K)
SIZES = vary(Case(), n=[1, 100, 10**4, 10**7])
MANY_COMPONENTS = [Case(n=10**5, k=32), Case(n=10**4, k=1000)]
SINGLE = vary(Case(dtype="float32"), k=[2, 8])
COLUMNS = [
    *vary(Case(n=10**5), d=[2, 8, 32]),
    Case(n=10**4, d=256),
    *vary(Case(n=10**5, d=8), dtype=["float32"], order="F"),
    *vary(Case(FULL, n=10**5), d=[2, 4]),
    Case(FULL, n=10**4, d=32),
    *vary(Case(FULL, n=10**5, d=8), k=[2, 32], dtype=["float32"], order="F"),
    *vary(Case(n=10**5, d=8), family=FAMILIES[1:]),
    *vary(Case(n=10**4, d=256), family=["bernoulli", "categorical"]),
]
BY_FAMILY = [Case(family, k=k) for family in FAMILIES[1:] for k in (2, 8)]
FAMILIES_AT_32 = vary(Case(n=10**5, k=32), family=FAMILIES[1:])

# Full covariances: the case, and its target against scikit-learn.
WIDE = [
    (Case(FULL, n=10**5, k=8, d=8), 8),
    (Case(FULL, n=10**5, k=8, d=32), 3),
    (Case(FULL, n=10**4, k=8, d=256), 1),
]
