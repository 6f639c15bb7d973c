"""Poisson components: x events, in the row's exposure."""
from libc.math cimport INFINITY, log

from mixwell._core.families.linear cimport (
    accumulate_linear, add_linear_terms, add_to_all, has_large_count, split_column,
)
from mixwell._core.families.rates cimport Rate, describe_rates, rate_log_ratio, rate_of
from mixwell._core.families.spans cimport describe_spans
from mixwell._core.maths.counts cimport Law
from mixwell._core.maths.elementary cimport times, vector_log
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport deviance, log_factorial, stirling_remainder
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.types cimport Family, Mixture, Moments, Tile


cdef inline void split(
    const double* x, const double* size, double* a, double* b, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, exposure
    for i in range(rows):
        value, exposure = x[i], size[i]
        a[i] = value if value == value else 0
        b[i] = exposure if value == value else 0


cdef inline void subtract_deviances(const Mixture* m, Tile* tile, Py_ssize_t c) noexcept nogil:
    cdef const double* x = tile.first
    cdef const double* exposure = tile.second
    cdef double* log_exposure = tile.work
    cdef double* joint
    cdef Rate rate
    cdef Py_ssize_t i, j
    for i in range(padded_rows(tile)):
        log_exposure[i] = vector_log(exposure[i])
    for j in range(m.k):
        joint, rate = tile.joint + j * tile.stride, rate_of(m, j * m.columns + c)
        for i in range(padded_rows(tile)):
            joint[i] -= deviance(x[i], rate.value * exposure[i], rate.log + log_exposure[i])


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint normalised) noexcept nogil:
    cdef const double* x = tile.first
    cdef double* common = tile.work
    cdef Py_ssize_t i, c, rows = padded_rows(tile)
    for c in range(m.columns):
        split_column(tile, split, c)
        if has_large_count(x, rows):
            subtract_deviances(m, tile, c)
            for i in range(rows if normalised else 0):
                common[i] = -stirling_remainder(x[i])
        else:
            add_linear_terms(m, tile, c)
            for i in range(rows if normalised else 0):
                common[i] = times(x[i], vector_log(tile.second[i])) - log_factorial(x[i])
        if normalised:
            add_to_all(m, tile, common)


cdef inline double log_ratio(
    const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    return rate_log_ratio(m, tile, split, row, j, r)


cdef inline Law law_of(const Mixture* m, Py_ssize_t j, double exposure) noexcept nogil:
    cdef Rate rate = rate_of(m, j)
    return Law(INFINITY, rate.value * exposure, rate.log + log(exposure), INFINITY, INFINITY)


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* _rng, double* statistics
) noexcept nogil:
    accumulate_linear(m, tile, split, statistics)


cdef inline void absorb(double* cell, Moments rows, double size) noexcept nogil:
    cell[0] += rows.count * rows.mean
    cell[1] += rows.count * size


cdef inline void describe_poisson(Family* family) noexcept nogil:
    family.name = b"poisson"
    describe_rates(family)
    describe_spans(family)
    family.whole = True
    family.add_log_density, family.log_ratio = add_log_density, log_ratio
    family.law = law_of
    family.accumulate, family.absorb = accumulate, absorb
