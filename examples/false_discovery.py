"""Local false discovery rates from z-scores, with the null component fixed at N(0, 1)."""

import numpy as np

import mixwell as mw

rng = np.random.default_rng(0)
real = rng.random(10_000) < 0.1
z = rng.normal(size=real.size) + real * rng.normal(3, 0.7, real.size)

fit = mw.gibbs(z, 2, fixed={"mean": [0, None], "variance": [1, None]}, rng=0)
print(fit.summary())

# A test's local false discovery rate is its posterior probability of being null.
local = fit.posterior()[:, 0]

# The mean local rate of a list is its expected share of false discoveries.
order = local.argsort()
expected = local[order].cumsum() / np.arange(1, len(z) + 1)
found = order[expected <= 0.05]
print(f"{len(found)} discoveries at a rate of 5%; {1 - real[found].mean():.1%} are in fact false")
