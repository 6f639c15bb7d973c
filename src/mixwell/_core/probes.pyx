"""The inline mathematics, one function at a time, for the tests. The library never imports this."""
from libc.math cimport log
from libc.stdint cimport uint64_t

cimport mixwell._core.maths.counts as counts
cimport mixwell._core.maths.elementary as elementary
cimport mixwell._core.maths.generator as generator
cimport mixwell._core.maths.simplex as simplex
cimport mixwell._core.maths.special as special
cimport mixwell._core.maths.variates as variates

import numpy as np

keyed_bits = generator.keyed_bits
unit_interval = generator.unit_interval

vector_exp = elementary.vector_exp
rough_exp = elementary.rough_exp
vector_log = elementary.vector_log
vector_log1p = elementary.vector_log1p
vector_log_ratio = elementary.vector_log_ratio
log_one_minus_exp = elementary.log_one_minus_exp
rounding_error = elementary.rounding_error

log_factorial = special.log_factorial
stirling_remainder = special.stirling_remainder
deviance = special.deviance
mills_ratio = special.mills_ratio


cdef counts.Law law_of(double mean, double trials) noexcept:
    return counts.Law(trials, mean, log(mean), trials - mean, log(trials - mean))


def span_mean(double mean, double trials, double low, double high):
    return counts.span_value(law_of(mean, trials), low, high, NULL)


def normal_excess_moments(double low, double high):
    cdef double variance = 0
    cdef special.NormalInterval z = special.standardise(low, high, 0, 1)
    cdef double mean = special.normal_excess_moments(z, &variance)
    return mean, variance


def pick(const double[::1] masses not None, double u):
    return variates.pick(&masses[0], len(masses), 1, u) if len(masses) else -1


cdef class Stream:
    cdef generator.Generator rng

    def __cinit__(self, uint64_t key, uint64_t stream=0):
        generator.seed(&self.rng, key, stream)

    @property
    def state(self):
        return self.rng.a, self.rng.b, self.rng.c, self.rng.counter

    def bits(self):
        return generator.next_bits(&self.rng)

    def uniform(self):
        return generator.uniform(&self.rng)

    def normal(self):
        return variates.normal(&self.rng)

    def log_gamma(self, double shape):
        return variates.log_gamma(&self.rng, shape)

    def log_gamma_below(self, double shape, double limit):
        return variates.log_gamma_below(&self.rng, shape, limit)

    def exponential_below(self, double limit):
        return variates.exponential_below(&self.rng, limit)

    def normal_excess(self, double low, double high):
        return variates.normal_excess(&self.rng, special.standardise(low, high, 0, 1))

    def binomial(self, double n, double p):
        return variates.binomial(&self.rng, n, p)

    def span_value(self, double mean, double trials, double low, double high):
        return counts.span_value(law_of(mean, trials), low, high, &self.rng)

    def span_total(self, double mean, double trials, double low, double high, double count):
        return counts.span_total(law_of(mean, trials), low, high, count, &self.rng)

    def multinomial(self, double count, masses):
        cdef double[:, ::1] lines = np.array([masses, masses], float)
        variates.multinomial(&self.rng, count, &lines[0, 0], lines.shape[1], 1, &lines[1, 0])
        return lines.base[0]

    def log_dirichlet(self, concentration):
        # The lines are log p, the concentration, and counts of 0.
        cdef double[:, ::1] lines = np.outer([0.0, 1.0, 0.0], concentration)
        simplex.update_simplex(
            simplex.Simplex(lines.shape[1], &lines[0, 0], &lines[1, 0], NULL), &lines[2, 0],
            &self.rng,
        )
        return lines.base[0]
