"""Families whose log density is linear in two numbers of each value: a c₀ + b c₁.

The constants of a cell are (c₀, c₁), and its statistics are (Σ a, Σ b).
"""
from libc.math cimport INFINITY, fabs, log1p

from mixwell._core.families.cells cimport constants_of
from mixwell._core.maths.elementary cimport larger, times
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.tiles.lines cimport add_two_dots
from mixwell._core.types cimport Mixture, Tile

# Writes a and b for a line of values, and 0 for both where the value is missing.
ctypedef void (*Split)(
    const double* x, const double* size, double* a, double* b, Py_ssize_t rows
) noexcept nogil

cdef enum:
    # Past this count, a c₀ + b c₁ cancels by more than 1e-13, and deviances take over.
    LARGEST_PLAIN_COUNT = 256


cdef inline void split_column(Tile* tile, Split split, Py_ssize_t c) noexcept nogil:
    """first = a and second = b."""
    split(tile.values + c * tile.stride, tile.size, tile.first, tile.second, padded_rows(tile))


cdef inline bint has_large_count(const double* counts, Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t i, large = 0
    for i in range(rows):
        large |= counts[i] > <double>LARGEST_PLAIN_COUNT
    return large != 0


cdef inline void add_linear_terms(const Mixture* m, Tile* tile, Py_ssize_t c) noexcept nogil:
    """joint += a c₀ + b c₁, for the column that was last split."""
    cdef const double* a = tile.first
    cdef const double* b = tile.second
    cdef double* joint
    cdef double c0, c1
    cdef Py_ssize_t i, j
    for j in range(m.k):
        joint = tile.joint + j * tile.stride
        c0, c1 = constants_of(m, j * m.columns + c)[0], constants_of(m, j * m.columns + c)[1]
        if c0 + c1 > -INFINITY:
            for i in range(padded_rows(tile)):
                joint[i] += a[i] * c0 + b[i] * c1
        else:
            for i in range(padded_rows(tile)):
                joint[i] += times(a[i], c0) + times(b[i], c1)


cdef inline void add_to_all(const Mixture* m, Tile* tile, const double* line) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double* joint
    for j in range(m.k):
        joint = tile.joint + j * tile.stride
        for i in range(padded_rows(tile)):
            joint[i] += line[i]


cdef inline void accumulate_linear(
    const Mixture* m, Tile* tile, Split split, double* statistics
) noexcept nogil:
    cdef Py_ssize_t j, c
    cdef double* cell
    for c in range(m.columns):
        split_column(tile, split, c)
        for j in range(m.k):
            cell = statistics + 2 * (j * m.columns + c)
            add_two_dots(cell, tile.first, tile.second, tile.joint + j * tile.stride, tile.padded)


cdef inline double log_quotient(
    double difference, double divisor, double log_dividend, double log_divisor
) noexcept nogil:
    """log(dividend / divisor), from their `difference` where the two are close."""
    if fabs(difference) < 0.5 * larger(divisor - 1e-290, 0):
        return log1p(difference / divisor)
    return log_dividend - log_divisor
