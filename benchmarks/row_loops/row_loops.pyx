# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Loops of one-row calls, each beside the scalar code that a careful author would write."""
from libc.math cimport exp, log
from libc.stdint cimport int64_t, uint64_t

cimport mixwell.cython_api as mw

import numpy as np


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9e3779b97f4a7c15ULL
    cdef uint64_t z = (state[0] ^ (state[0] >> 30)) * 0xbf58476d1ce4e5b9ULL
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL
    return <int64_t>((z ^ (z >> 31)) >> 11) / 9007199254740992.0


cdef inline double exponentiate(
    const double* joint, Py_ssize_t k, double* masses, double* peak
) noexcept nogil:
    cdef double top = joint[0], total = 0
    cdef Py_ssize_t j
    for j in range(1, k):
        top = max(top, joint[j])
    for j in range(k):
        masses[j] = exp(joint[j] - top)
        total += masses[j]
    peak[0] = top
    return total


cdef inline void softmax(const double* joint, Py_ssize_t k, double* out) noexcept nogil:
    cdef double peak
    cdef double scale = 1 / exponentiate(joint, k, out, &peak)
    cdef Py_ssize_t j
    for j in range(k):
        out[j] *= scale


cdef inline int64_t draw(const double* joint, Py_ssize_t k, uint64_t* rng) noexcept nogil:
    cdef double masses[64]
    cdef double peak
    cdef double target = uniform(rng) * exponentiate(joint, k, masses, &peak)
    cdef Py_ssize_t j
    for j in range(k - 1):
        target -= masses[j]
        if target < 0:
            return j
    return k - 1


cdef class Loops:
    cdef Py_ssize_t n, k
    cdef const double[::1] x, mean, height, half_precision
    cdef const double[:, ::1] joint
    cdef double[:, ::1] out
    cdef double[::1] mixture
    cdef int64_t[::1] labels
    cdef uint64_t rng[4]

    def __init__(self, x, joint, const double[::1] weights, mean, const double[::1] variance):
        self.n, self.k = joint.shape
        self.x, self.joint, self.mean = x, joint, mean
        self.height = np.log(weights) - 0.5 * np.log(variance)
        self.half_precision = np.divide(0.5, variance)
        self.out, self.labels = np.empty_like(joint), np.empty(self.n, np.int64)
        self.mixture = np.empty(mw.normal_size(self.k))
        mw.normal_prepare(&self.mixture[0], self.k, &weights[0], &self.mean[0], &variance[0])
        mw.seed(self.rng, 0, 0)

    cdef inline double* normal_joint(self, double x, double* joint) noexcept:
        for j in range(self.k):
            joint[j] = self.height[j] - (x - self.mean[j]) ** 2 * self.half_precision[j]
        return joint

    def posterior(self):
        for i in range(self.n):
            mw.posterior(&self.joint[i, 0], 1, self.k, NULL, &self.out[i, 0], NULL)

    def posterior_by_hand(self):
        for i in range(self.n):
            softmax(&self.joint[i, 0], self.k, &self.out[i, 0])

    def label(self):
        for i in range(self.n):
            mw.sample_labels(self.rng, &self.joint[i, 0], 1, self.k, NULL, &self.labels[i])

    def label_by_hand(self):
        for i in range(self.n):
            self.labels[i] = draw(&self.joint[i, 0], self.k, self.rng)

    def logsumexp(self):
        for i in range(self.n):
            mw.logsumexp(&self.joint[i, 0], 1, self.k, &self.out[i, 0])

    def logsumexp_by_hand(self):
        cdef double masses[64]
        cdef double peak, total
        for i in range(self.n):
            total = exponentiate(&self.joint[i, 0], self.k, masses, &peak)
            self.out[i, 0] = peak + log(total)

    def normal_posterior(self):
        for i in range(self.n):
            mw.normal_posterior(&self.mixture[0], &self.x[i], 1, &self.out[i, 0], NULL)

    def normal_posterior_by_hand(self):
        cdef double joint[64]
        for i in range(self.n):
            softmax(self.normal_joint(self.x[i], joint), self.k, &self.out[i, 0])

    def normal_label(self):
        for i in range(self.n):
            mw.normal_sample_labels(self.rng, &self.mixture[0], &self.x[i], 1, &self.labels[i])

    def normal_label_by_hand(self):
        cdef double joint[64]
        for i in range(self.n):
            self.labels[i] = draw(self.normal_joint(self.x[i], joint), self.k, self.rng)
