"""SciPy distributions as components. They have no kernel: SciPy evaluates them."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._arguments import Floats, Integers
from .base import Components, groups

_FROZEN_NAMES = {
    "logccdf": "logsf",
    "icdf": "ppf",
    "iccdf": "isf",
    "ccdf": "sf",
    "variance": "var",
}


class Distribution:
    """One SciPy distribution, frozen or new-style, under the new-style names."""

    def __init__(self, source: Any, name: str = "components") -> None:
        # A distribution with no shape parameters, such as a histogram, is often left unfrozen.
        self.source = source
        self.frozen = hasattr(source, "rvs") and hasattr(source, "ppf")
        if not (self.frozen or hasattr(source, "iccdf")) or isinstance(source, type):
            raise TypeError(
                f"{name} must be a SciPy distribution of one variable, such as "
                f"scipy.stats.norm(0, 1), got {source!r:.80}"
            )
        if getattr(source, "numargs", 0):
            raise TypeError(f"{name} must be given its parameters: {source.name}({source.shapes})")
        if self.frozen:
            self.discrete = hasattr(getattr(source, "dist", source), "pmf")
        else:
            self.discrete = any(c.__name__ == "DiscreteDistribution" for c in type(source).__mro__)
        low, high = self.call("support")
        if np.ndim(low) or np.ndim(high):
            raise ValueError(f"{name} must have scalar parameters, got shape {np.shape(low)}")
        if not low <= high:
            raise ValueError(f"{name} must have valid parameters, got {self!r}")
        self.support = (float(low), float(high))

    def call(self, method: str, *arguments: Any) -> Any:
        method = _FROZEN_NAMES.get(method, method) if self.frozen else method
        with np.errstate(all="ignore"):
            return getattr(self.source, method)(*arguments)

    def log_density(self, x: Floats) -> Floats:
        return self.call("logpmf" if self.discrete else "logpdf", x)

    def sample(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        if self.frozen:
            return self.source.rvs(size=count, random_state=rng)
        return self.source.sample(count, rng=rng)

    @cached_property
    def quartiles(self) -> Floats:
        return self.call("icdf", np.array([0.25, 0.5, 0.75]))

    @cached_property
    def table(self) -> tuple[Floats, Floats] | None:
        """The values and probabilities of a distribution that was defined by listing them."""
        listed = getattr(self.source, "dist", self.source)
        if not hasattr(listed, "xk"):
            return None
        return listed.xk + (self.support[0] - listed.xk[0]), listed.pk

    @cached_property
    def whole(self) -> bool:
        """Whether a discrete distribution takes whole values only."""
        values = self.quartiles if self.table is None else self.table[0]
        return bool(np.all(values == np.floor(values)))

    def __repr__(self) -> str:
        source = self.source
        if not hasattr(source, "kwds"):
            return repr(source)
        arguments = [*map(str, source.args), *(f"{k}={v}" for k, v in source.kwds.items())]
        return f"{source.dist.name}({', '.join(arguments)})"


class Distributions(Components):
    """A list of SciPy distributions of any families."""

    _fields = ()
    members: tuple[Any, ...]

    @staticmethod
    def of(components: Any) -> Distributions:
        if not isinstance(components, list | tuple):
            raise TypeError(
                "components must be a record such as mixwell.Normal, or a list of SciPy "
                f"distributions, got {components!r:.80}"
            )
        if any(isinstance(member, Components) for member in components):
            raise TypeError(
                "components must be one record for all the components, such as "
                "Normal(mean=[0, 1], sd=[1, 2]), or a list of SciPy distributions"
            )
        each = tuple(Distribution(c, f"components[{j}]") for j, c in enumerate(components))
        kinds = ["discrete" if member.discrete else "continuous" for member in each]
        for j, kind in enumerate(kinds):
            if kind != kinds[0]:
                raise ValueError(
                    "components must be all continuous or all discrete, but components[0] is "
                    f"{kinds[0]} and components[{j}] is {kind}"
                )
        record = Discrete if "discrete" in kinds else Continuous
        return record._unchecked(members=tuple(components), each=each)

    @cached_property
    def each(self) -> tuple[Distribution, ...]:
        return tuple(map(Distribution, self.members))

    @property
    def mean(self) -> Floats:
        return np.array([member.call("mean") for member in self.each], np.float64)

    @property
    def variance(self) -> Floats:
        return np.array([member.call("variance") for member in self.each], np.float64)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (len(self.members),)

    def _select(self, j: int) -> Self:
        return self._unchecked(members=self.members[j : j + 1], each=self.each[j : j + 1])

    def _pack(self) -> Floats:
        return np.empty((len(self.members), 1, 0))

    def _sample(self, labels: Integers, rng: np.random.Generator, size: Any) -> NDArray[Any]:
        whole = self._discrete and all(member.whole for member in self.each)
        values = np.empty(len(labels), np.int64 if whole else np.float64)
        for j, rows in groups(labels):
            values[rows] = self.each[j].sample(len(rows), rng)
        return values

    def _fill(self, rows: Floats, posterior: Floats, size: Any) -> Floats:
        return (posterior * np.where(posterior == 0, 0, self.mean)).sum(1, keepdims=True)

    def __repr__(self) -> str:
        return repr(list(self.each))


class Continuous(Distributions):
    family = "continuous SciPy"
    _kernel = ""
    _stored = ("members",)


class Discrete(Distributions):
    family = "discrete SciPy"
    _kernel = ""
    _discrete = True
    _stored = ("members",)
