"""Linear regression whose errors are an unknown normal mixture, sampled inside Numba.

    y = x β + e,  e ~ Σ_j w_j N(μ_j, σ²_j),  β flat.

The mixture's means act as the intercept. Each step sweeps the mixture over the residuals, and
then draws β given the labels.
"""

import numpy as np
from numba import njit

import mixwell as mw
import mixwell.numba as mwn

PRIOR = mw.NormalPrior(mean_loc=0, mean_sd=10, variance_shape=2, variance_scale=1)


@njit(cache=True, nogil=True)
def draw_slopes(x, target, precision, noise):
    weighted = x.T * precision
    covariance = np.linalg.inv(weighted @ x)
    return covariance @ (weighted @ target) + np.linalg.cholesky(covariance) @ noise


@njit(cache=True, nogil=True)
def sample(x, y, slopes, errors, noise):
    """One draw of β for each row of standard normal `noise`. `errors` is a mixwell.Sampler."""
    draws = np.empty_like(noise)
    labels = np.empty(len(y), np.int64)
    for step in range(len(noise)):
        mwn.sweep(errors, y - x @ slopes, labels)
        _, mean, variance = mwn.get_normal(errors)
        slopes = draw_slopes(x, y - mean[labels], 1 / variance[labels], noise[step])
        draws[step] = slopes
    return draws


def simulate(rng):
    x = rng.standard_normal((500, 2))
    errors = mw.Mixture([0.85, 0.15], mw.Normal([0, 4], sd=[0.3, 3])).sample(len(x), rng=rng)
    return x, x @ [2.0, -1.0] + errors


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x, y = simulate(rng)
    start = np.linalg.lstsq(x, y - y.mean())[0]
    errors = mw.Sampler(y - x @ start, 2, prior=PRIOR, rng=rng)
    draws = sample(x, y, start, errors, rng.standard_normal((2000, 2)))[200:]
    print("least squares:", start.round(3))
    print("posterior mean:", draws.mean(0).round(3), "sd:", draws.std(0).round(3))
    print("errors at the last step:", errors.mixture)
