"""Probability vectors under Dirichlet priors, kept in logs: weights, p and level probabilities.

Entries that `held` marks (it may be NULL) stay still, and the others share what is left.
An entry of concentration 0 is padding, with probability 0.
"""
from libc.math cimport INFINITY, NAN, exp, log1p

from mixwell._core.maths.elementary cimport larger, times
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.variates cimport log_gamma_or_mode


cdef struct Simplex:
    Py_ssize_t size
    double* log_p
    const double* concentration
    const unsigned char* held


cdef inline bint is_free(Simplex s, Py_ssize_t j) noexcept nogil:
    return s.concentration[j] > 0 and not (s.held and s.held[j])


cdef inline double log_free_mass(Simplex s) noexcept nogil:
    cdef double held = 0
    cdef Py_ssize_t j
    for j in range(s.size):
        if s.held and s.held[j]:
            held += exp(s.log_p[j])
    return log1p(-held) if held > 0 else 0


cdef inline void normalise(Simplex s) noexcept nogil:
    cdef Py_ssize_t j, top = -1
    cdef double rest = 0
    for j in range(s.size):
        if is_free(s, j) and (top < 0 or s.log_p[j] > s.log_p[top]):
            top = j
    if top < 0:
        return
    cdef double peak = s.log_p[top]
    for j in range(s.size):
        if is_free(s, j):
            s.log_p[j] = s.log_p[j] - peak if peak > -INFINITY else 0
            if j != top:
                rest += exp(s.log_p[j])
    cdef double shift = log_free_mass(s) - log1p(rest)
    for j in range(s.size):
        if is_free(s, j):
            s.log_p[j] += shift


cdef inline void update_simplex(Simplex s, const double* counts, Generator* rng) noexcept nogil:
    """p ~ Dirichlet(concentration + counts)."""
    cdef Py_ssize_t j
    for j in range(s.size):
        if is_free(s, j):
            s.log_p[j] = log_gamma_or_mode(rng, s.concentration[j] + counts[j])
    normalise(s)


cdef inline void simplex_to_coordinates(Simplex s, double* u) noexcept nogil:
    """Log odds against the first free entry, which is therefore no coordinate itself."""
    cdef Py_ssize_t j, first = -1
    for j in range(s.size):
        u[j] = NAN
        if is_free(s, j) and first < 0:
            first = j
        elif is_free(s, j):
            u[j] = larger(s.log_p[j], -1e300) - larger(s.log_p[first], -1e300)


cdef inline void simplex_from_coordinates(Simplex s, const double* u) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(s.size):
        if is_free(s, j):
            s.log_p[j] = u[j] if u[j] == u[j] else 0
    normalise(s)


cdef inline double simplex_log_prior(
    Simplex s, const double* counts, double jacobian, double* gradient
) noexcept nogil:
    """Σ (concentration - 1) log p. The Jacobian of the log odds is Π p."""
    cdef Py_ssize_t j
    cdef double log_prior = 0, total = 0, log_mass = log_free_mass(s)
    for j in range(s.size):
        gradient[j] = 0
        if is_free(s, j):
            log_prior += times(s.concentration[j] - 1 + jacobian, s.log_p[j])
            gradient[j] = s.concentration[j] - 1 + jacobian + counts[j]
            total += gradient[j]
    for j in range(s.size):
        if is_free(s, j):
            gradient[j] -= total * exp(s.log_p[j] - log_mass)
    return log_prior
