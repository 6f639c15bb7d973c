# cython: boundscheck=False, wraparound=False, cdivision=True
"""The posterior of a location whose errors follow a known normal mixture.

    y_i = θ + e_i,  e_i ~ Σ_j weights_j N(0, variance_j),  θ flat.

A Gibbs sampler alternates each error's component, which mixwell draws, with θ.
"""
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t

cimport mixwell.cython_api as mw

import numpy as np


cdef int check(int status) except -1 nogil:
    if status != mw.OK:
        with gil:
            raise ValueError(mw.message(status).decode())
    return 0


def sample(
    const double[::1] y, const double[::1] weights, const double[::1] variance,
    const double[::1] noise, uint64_t key,
):
    """One draw of θ for each standard normal number in `noise`. `key` seeds the labels."""
    cdef Py_ssize_t draw, i, n = len(y), k = len(weights)
    if n == 0 or len(variance) != k:
        raise ValueError("y must not be empty, and each weight needs a variance")
    cdef double[::1] mixture = np.empty(mw.normal_size(k)), zeros = np.zeros(k)
    cdef double[::1] errors = np.empty(n), draws = np.empty(len(noise))
    cdef int64_t[::1] labels = np.empty(n, np.int64)
    cdef double precision, total, location = np.median(y)
    cdef uint64_t rng[4]
    with nogil:
        mw.seed(rng, key, 0)
        check(mw.normal_prepare(&mixture[0], k, &weights[0], &zeros[0], &variance[0]))
        for draw in range(len(noise)):
            for i in range(n):
                errors[i] = y[i] - location
            check(mw.normal_sample_labels(rng, &mixture[0], &errors[0], n, &labels[0]))
            precision = total = 0
            for i in range(n):
                precision += 1 / variance[labels[i]]
                total += y[i] / variance[labels[i]]
            location = draws[draw] = total / precision + noise[draw] / sqrt(precision)
    return np.asarray(draws)
