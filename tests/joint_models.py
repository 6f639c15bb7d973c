"""Small models whose parameters and data NumPy can draw jointly, for testing the samplers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

import mixwell as mw
from mixwell._core.dataset import Dataset
from mixwell._fitting.problem import Problem
from mixwell._fitting.segment import Segment
from mixwell._fitting.target import Point, model_at

K = 3
LEVELS = 3, 10, 2  # of each categorical column: compared, looked up, and padded
EDGES = {  # a censored value is known to lie between two of these
    "normal": [-np.inf, -1.5, 0, 0.2, 2, np.inf],
    "exponential": [0, 0.2, 1, 1.1, np.inf],
    "poisson": [0, 2, 3, 6, np.inf],
    "binomial": [0, 2, 3, 5, np.inf],
}


@dataclass(frozen=True)
class Case:
    """A family and its options, which are words:

    shared, distinct (priors), hyper, floor, fixed, weights (one is fixed), controls and
    labelled (without and with labels_inform_weights), missing, censored, sized, counted.
    """

    family: str
    d: int
    options: str = ""

    def __str__(self):
        return "-".join([self.family, str(self.d), *self.options.split()])

    def __contains__(self, option):
        return option in self.options.split()

    @property
    def full(self):
        return self.family == "multivariate_normal"

    @cached_property
    def fields(self):
        """The prior's numbers, one for each component."""
        step = np.arange(K) * ("distinct" in self)
        spread = step * ("shared" not in self)
        return {
            "concentration": 1.5 + step,
            "loc": 0.3 - step,
            "sd": 1.2 + 0.3 * step,
            "shape": 2.0 + 0.7 * spread,
            "scale": 1.4 + 0.5 * spread,
            "floor": (0.5 / self.d**0.5 if self.d < 10 else 0.06) * ("floor" in self),
        }

    @cached_property
    def pattern(self):
        return 0.5 ** abs(np.subtract.outer(range(self.d), range(self.d)))

    @cached_property
    def prior(self):
        _, loc, sd, shape, scale, floor = self.fields.values()
        hyper = mw.GammaPrior(3.0, 2.0) if "hyper" in self else None
        if self.full:
            covariance, matrix = (np.multiply.outer(a, self.pattern) for a in (sd**2, 2 * scale))
            return mw.MultivariateNormalPrior(
                loc[:, None] * np.ones(self.d),
                covariance,
                2 * shape + self.d,
                hyper or matrix,
                variance_floor=floor,
            )
        if self.family == "normal":
            return mw.NormalPrior(loc, sd, shape, hyper or scale, variance_floor=floor)
        if self.family == "categorical":
            tables = [np.outer(shape / 2, np.ones(levels)) for levels in LEVELS[: self.d]]
            return mw.DirichletPrior(tables if self.d > 1 else tables[0])
        if self.family in ("bernoulli", "binomial"):
            return mw.BetaPrior(shape, scale)
        return mw.GammaPrior(shape, scale)

    @cached_property
    def keywords(self):
        """Component 0 has a fixed location and, if variances are separate, 1 a fixed variance."""
        fixed, d = {}, self.d
        if "weights" in self:
            fixed["weights"] = [None, 0.3, None]
        if "fixed" in self and self.family == "categorical":
            first = [[0.2, 0.5, 0.3], None, None]
            fixed["p"] = first if d == 1 else [first] + [None] * (d - 1)
        elif "fixed" in self:
            name = {"bernoulli": "p", "binomial": "p", "poisson": "rate", "exponential": "rate"}
            fixed[name.get(self.family, "mean")] = [[0.4] * d if self.full else 0.4, None, None]
            if "normal" in self.family and "shared" not in self:
                name, value = ("covariance", np.eye(d)) if self.full else ("variance", 1.0)
                fixed[name] = [None, value, None]
        return {
            "prior": self.prior,
            "concentration": self.fields["concentration"],
            "shared_variance": "shared" in self,
            "fixed": fixed,
            "labels_inform_weights": "labelled" in self,
            "nan_policy": "omit" if "missing" in self else "raise",
        }


class Joint:
    """Independent draws of the parameters, each with n rows drawn given those."""

    def __init__(self, case, count, n, rng):
        self.case, self.count, self.n, self.rng = case, count, n, rng
        self.scales = np.ones((count, case.d))
        self.size = self.upper = self.counts = self.known = None
        weights = self._draw_weights()
        labels = (rng.random((count, n, 1)) > weights.cumsum(1)[:, None, :-1]).sum(-1)
        if "controls" in case:
            labels[:, : n // 3] = np.arange(n // 3) % 2
        if "controls" in case or "labelled" in case:
            self.known = np.where(np.arange(n) < n // 3, labels, -1)
        if "sized" in case or case.family == "binomial":
            sizes = np.array([6.0, 9.0, 300.0 if "censored" not in case else 7.0])
            self.size = np.resize(sizes if "sized" in case else sizes[:1], n)
            self.size = self.size if case.family == "binomial" else self.size / 5
        self._own = np.arange(count)[:, None], labels
        self.log_weights = np.log(weights)
        self.parameters, self.values = getattr(self, f"_draw_{case.family}")()
        self.values = self.values.astype(float)
        self._obscure()

    def _field(self, name):
        return self.case.fields[name][:, None]

    def _draw_weights(self):
        concentration = self.case.fields["concentration"]
        if "weights" not in self.case:
            return self.rng.dirichlet(concentration, self.count)
        return np.insert(0.7 * self.rng.dirichlet(concentration[::2], self.count), 1, 0.3, axis=1)

    def _draw_spreads(self, draw):
        """The floor truncates the joint prior of β and the free variances: reject both."""
        case, kept, total = self.case, [], 0
        free = [0] if "shared" in case else [0, 2] if "fixed" in case else [0, 1, 2]
        while total < self.count:
            scales = self.rng.gamma(3.0, 1 / 2.0, (self.count, case.d))
            spreads, pivots = draw(scales)
            allowed = (pivots[:, free] >= case.fields["floor"]).all((1, 2))
            kept.append((scales[allowed], spreads[allowed]))
            total += allowed.sum()
        self.scales, spreads = (np.concatenate(p)[: self.count] for p in zip(*kept, strict=True))
        if "shared" in case:
            spreads[:] = spreads[:, :1]
        elif "fixed" in case:
            spreads[:, 1] = np.eye(case.d) if case.full else 1.0
        return spreads

    def _hold(self, locations):
        if "fixed" in self.case:
            locations[:, 0] = 0.4
        return locations

    @property
    def _cells(self):
        return self.count, K, self.case.d

    def _draw_normal(self):
        def draw(scales):
            scale = scales[:, None] if "hyper" in self.case else self._field("scale")
            return (scale / self.rng.gamma(self._field("shape"), size=self._cells),) * 2

        variance = self._draw_spreads(draw)
        mean = self._hold(self.rng.normal(self._field("loc"), self._field("sd"), self._cells))
        values = self.rng.normal(mean[self._own], np.sqrt(variance[self._own]))
        return np.stack([mean, variance], -1), values

    def _draw_multivariate_normal(self):
        case, rng, d = self.case, self.rng, self.case.d
        root = np.linalg.cholesky(case.pattern)

        def draw(scales):
            laws = (stats.wishart(df, np.eye(d)) for df in 2 * case.fields["shape"] + d)
            unit = np.linalg.inv(np.stack([law.rvs(self.count, rng) for law in laws], 1))
            factor = np.sqrt(2 * self._field("scale"))[..., None] * root
            if "hyper" in case:
                factor = np.sqrt(2 * scales)[:, None, None] * np.eye(d)
            lower = factor @ np.linalg.cholesky(unit)
            return lower, lower.diagonal(axis1=2, axis2=3) ** 2

        lower = self._draw_spreads(draw)
        noise = rng.standard_normal(self._cells) @ root.T
        mean = self._hold(self._field("loc") + self._field("sd") * noise)
        noise = np.einsum("rjab,rnb->rjna", lower, rng.standard_normal((self.count, self.n, d)))
        values = mean[self._own] + noise[(*self._own, np.arange(self.n))]
        return np.concatenate([mean, lower.reshape(self.count, K, -1)], -1)[:, :, None], values

    def _draw_rates(self):
        rate = self._hold(
            self.rng.gamma(self._field("shape"), 1 / self._field("scale"), self._cells)
        )
        return np.stack([rate, np.log(rate)], -1), rate[self._own]

    def _draw_exponential(self):
        parameters, rate = self._draw_rates()
        return parameters, self.rng.exponential(1 / rate)

    def _draw_poisson(self):
        parameters, rate = self._draw_rates()
        return parameters, self.rng.poisson(
            rate if self.size is None else rate * self.size[:, None]
        )

    def _draw_binomial(self):
        p = self._hold(self.rng.beta(self._field("shape"), self._field("scale"), self._cells))
        trials = 1 if self.size is None else self.size.astype(int)[:, None]
        return np.stack([p, np.log(p), np.log1p(-p)], -1), self.rng.binomial(trials, p[self._own])

    _draw_bernoulli = _draw_binomial

    def _draw_categorical(self):
        sizes = np.array(LEVELS[: self.case.d])
        p = self.rng.gamma(self._field("shape")[..., None] / 2, size=(*self._cells, sizes.max()))
        p *= np.arange(sizes.max()) < sizes[:, None]
        if "fixed" in self.case:
            p[:, 0, 0, :3] = 0.2, 0.5, 0.3
        p /= p.sum(-1, keepdims=True)
        below = p.cumsum(-1)[self._own] < self.rng.random((self.count, self.n, len(sizes), 1))
        return np.log(p, where=p > 0, out=np.full(p.shape, -np.inf)), below.sum(-1)

    def _obscure(self):
        case, n = self.case, self.n
        if "censored" in case:
            edges, exact = np.array(EDGES[case.family]), self.values[..., 0]
            place = edges.searchsorted(exact, "right")
            high = edges[place] - (case.family in ("poisson", "binomial"))
            high = np.minimum(high, self.size) if case.family == "binomial" else high
            hidden = np.arange(n) % 4 > 0
            self.upper = np.where(hidden, high, exact)
            self.values = np.where(hidden, edges[place - 1], exact)[..., None]
        if "missing" in case:
            gaps = self.rng.random(self.values.shape) < 0.3
            gaps[:, n // 2 :] = gaps[:, -1:] & (case.d > 1)  # a run of rows with the same gaps
            self.values[gaps] = np.nan
            if self.upper is not None:
                self.upper[gaps[..., 0]] = np.nan
        if "counted" in case:  # the first of equal rows counts for them all
            same = np.ones((self.count, n, n), bool)
            for line in (*self.values.transpose(2, 0, 1), self.upper, self.size, self.known):
                if line is not None:
                    line = np.nan_to_num(line, nan=-99)
                    same &= line[..., None] == line[..., None, :]
            self.counts = np.where(same.argmax(2) == np.arange(n), same.sum(2), 0)

    def point(self, i):
        return Point(self.log_weights[i], self.parameters[i])

    def arguments(self, i):
        """Draw i as a caller would pass it to `gibbs`: the positional and keyword arguments."""
        case, data = self.case, self.values[i] if self.case.d > 1 else self.values[i, :, 0]
        if self.upper is not None:
            data = mw.Interval(data, self.upper[i])
        if self.size is not None:
            name = "trials" if case.family == "binomial" else "exposure"
            data = mw.Observed(data, **{name: self.size})
        rows = {"counts": self.counts, "labels": self.known}
        rows = {name: array[i] for name, array in rows.items() if array is not None}
        return (data, K, case.family), case.keywords | rows

    @cached_property
    def problem(self):
        arguments, keywords = self.arguments(0)
        if self.case.family == "categorical":  # any rows that show every level
            arguments = (np.arange(10)[:, None] % LEVELS[: self.case.d]).squeeze(), *arguments[1:]
            keywords = self.case.keywords
        return Problem.read(*arguments, keywords)

    def model(self):
        return model_at(self.problem.schema, self.point(0))

    def rows(self, i=0):
        upper, counts, known = (
            None if array is None else array[i].copy()
            for array in (self.upper, self.counts, self.known)
        )
        return Segment(
            self.values[i].copy(), upper, self.size, counts, known, "missing" in self.case
        )

    def dataset(self, rows):
        return Dataset(self.model(), [rows], "labelled" in self.case)

    def load(self, i, rows):
        """Overwrite the arrays that a Dataset views."""
        for name in ("values", "upper", "counts", "known"):
            if (array := getattr(self, name)) is not None:
                getattr(rows, name)[...] = array[i]


def _cases(family, d, *options):
    return [Case(family, d, words) for words in options]


_EVERY = "", "distinct", "fixed", "weights", "controls", "labelled", "missing"
_SPREADS = "shared", "hyper", "floor", "hyper floor", "shared hyper", "shared floor distinct"
_PAIRS = "fixed weights", "controls missing", "labelled weights distinct"
_CENSORED = "censored", "censored counted", "censored controls", "censored fixed missing"
CASES = [
    *_cases("normal", 1, *_EVERY, *_SPREADS, *_CENSORED, "censored shared hyper counted"),
    *_cases("normal", 3, "", *_PAIRS, "hyper floor missing", "hyper fixed", "shared fixed missing"),
    *_cases("multivariate_normal", 2, *_EVERY, *_SPREADS, *_PAIRS, "hyper fixed floor"),
    *_cases(
        "multivariate_normal", 6, "", "missing", "missing shared hyper", "fixed floor labelled"
    ),
    *_cases("multivariate_normal", 30, "", "missing hyper controls"),
    *_cases("exponential", 1, "", *_CENSORED),
    *_cases("exponential", 2, *_PAIRS),
    *_cases("poisson", 1, "", "sized", "counted", *_CENSORED, "censored sized counted"),
    *_cases("poisson", 2, *_PAIRS, "sized missing"),
    *_cases("binomial", 1, "", "sized", "counted labelled", *_CENSORED, "censored sized"),
    *_cases("binomial", 2, *_PAIRS, "sized missing"),
    *_cases("bernoulli", 3, "", *_PAIRS, "counted missing"),
    *_cases("categorical", 1, "", "counted controls"),
    *_cases("categorical", 3, "", *_PAIRS, "counted missing"),
]
