"""Prevalence and a cutoff, with uncertainty, from titres with a detection limit and controls."""

import numpy as np

import mixwell as mw

rng = np.random.default_rng(0)

# Log titres of 200 known negatives, then of 800 people of whom about 20% are positive.
positive = np.concatenate([np.zeros(200, bool), rng.random(800) < 0.2])
titres = rng.normal(np.where(positive, 3.5, 0), np.where(positive, 1.2, 0.8))
labels = np.repeat([0, -1], [200, 800])

# Below the detection limit, all that is known is that the titre is below it.
limit = -0.5
data = mw.Interval(np.where(titres < limit, -np.inf, titres), np.maximum(titres, limit))

fit = mw.gibbs(data, 2, labels=labels, rng=0)
print(fit.summary())

grid = np.linspace(0, 4, 401)


def cutoff(mixture: mw.Mixture) -> float:
    """The titre from which a person is more likely positive than not."""
    return grid[np.argmax(mixture.posterior(grid)[:, 1] > 0.5)]


for name, draws in {"prevalence": fit.draws["weights"][..., 1], "cutoff": fit.map(cutoff)}.items():
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
    print(f"{name} {median:.3f}, 95% interval {low:.3f} to {high:.3f}")
print(f"share of positives in the sample {positive[200:].mean():.3f}")
