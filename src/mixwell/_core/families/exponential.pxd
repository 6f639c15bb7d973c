"""Exponential components: one event, after an exposure x."""
from libc.math cimport expm1

from mixwell._core.families.linear cimport accumulate_linear, add_linear_terms, split_column
from mixwell._core.families.rates cimport describe_rates, rate_log_ratio, rate_of
from mixwell._core.maths.elementary cimport (
    larger, log_one_minus_exp, one_minus_exp, smaller, vector_exp,
)
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.variates cimport exponential_below
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.types cimport Family, Mixture, Moments, Tile


cdef inline void split(
    const double* x, const double* _size, double* a, double* b, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value
    for i in range(rows):
        value = x[i]
        a[i] = 1 if value == value else 0
        b[i] = value if value == value else 0


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint _normalised) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(m.columns):
        split_column(tile, split, c)
        add_linear_terms(m, tile, c)


cdef inline double log_ratio(
    const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    return rate_log_ratio(m, tile, split, row, j, r)


cdef inline double summit(const Mixture* m, Py_ssize_t j, double* location) noexcept nogil:
    location[0] = 0
    return rate_of(m, j).log


cdef inline double positive_rate(const Mixture* m, Py_ssize_t j) noexcept nogil:
    """A draw from a vague prior can underflow."""
    return larger(rate_of(m, j).value, 1e-300)


cdef inline void log_probability(const Mixture* m, Tile* tile) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const double* low = tile.values
    cdef const double* high = tile.upper
    cdef double* joint
    cdef double rate, value
    for j in range(m.k):
        joint, rate = tile.joint + j * tile.stride, positive_rate(m, j)
        for i in range(padded_rows(tile)):
            value = log_one_minus_exp(rate * (high[i] - low[i])) - rate * low[i]
            joint[i] = value if low[i] < high[i] else joint[i]


cdef inline void add_tail(
    const Mixture* m, Tile* tile, Py_ssize_t j, double weight, bint upper
) noexcept nogil:
    cdef double t, rate = positive_rate(m, j)
    cdef Py_ssize_t i
    for i in range(padded_rows(tile)):
        t = rate * larger(0, tile.values[i])
        tile.first[i] += weight * (vector_exp(-t) if upper else one_minus_exp(t))


cdef inline double log_reach(
    const Mixture* m, Py_ssize_t j, double low, double high, double _size, double* anchor
) noexcept nogil:
    anchor[0] = low
    return log_one_minus_exp(positive_rate(m, j) * (high - low)) - rate_of(m, j).log


cdef inline Moments truncated(
    const Mixture* m, Py_ssize_t j, double low, double high, double _size, Generator* rng
) noexcept nogil:
    """The variance is left out, as no statistic needs it."""
    cdef double rate = positive_rate(m, j)
    cdef double excess, span = smaller(rate * (high - low), 700)
    if rng:
        excess = exponential_below(rng, span)
    else:
        excess = span * (0.5 - span / 12) if span < 1e-4 else 1 - span / expm1(span)
    return Moments(1, smaller(low + excess / rate, high), 0)


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* _rng, double* statistics
) noexcept nogil:
    accumulate_linear(m, tile, split, statistics)


cdef inline void absorb(double* cell, Moments rows, double _size) noexcept nogil:
    cell[0] += rows.count
    cell[1] += rows.count * rows.mean


cdef inline void describe_exponential(Family* family) noexcept nogil:
    family.name = b"exponential"
    describe_rates(family)
    family.add_log_density, family.log_ratio, family.summit = add_log_density, log_ratio, summit
    family.log_probability, family.log_reach = log_probability, log_reach
    family.add_tail, family.truncated = add_tail, truncated
    family.accumulate, family.absorb = accumulate, absorb
