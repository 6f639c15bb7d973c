"""What exponential and Poisson components share: a events in an exposure b, at a rate λ.

log f = a log λ - b λ, and λ ~ Gamma(shape, rate). The coordinate is log λ.
"""
from libc.math cimport exp, log

from mixwell._core.families.cells cimport add_statistics, location_is_free, n_cells
from mixwell._core.families.linear cimport Split, log_quotient
from mixwell._core.maths.elementary cimport smaller, times
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.variates cimport log_gamma_or_mode
from mixwell._core.types cimport Family, Mixture, Prior, Tile


cdef struct Rate:
    double value
    double log


cdef inline Rate rate_of(const Mixture* m, Py_ssize_t cell) noexcept nogil:
    return (<Rate*>m.parameters)[cell]


cdef inline void measure(Mixture* m) noexcept nogil:
    m.factors, m.n_constants, m.n_statistics, m.n_prior = m.columns, 2, 2, 2
    m.n_parameters = 2
    m.n_coordinates = m.n_location = m.work_lines = 1


cdef inline void prepare(Mixture* m) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        m.constants[2 * cell] = rate_of(m, cell).log
        m.constants[2 * cell + 1] = -rate_of(m, cell).value


cdef inline double rate_log_ratio(
    const Mixture* m, Tile* tile, Split split, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    cdef double a = 0, b = 0, gap, total = 0
    cdef Rate own, other
    cdef Py_ssize_t c
    for c in range(m.columns):
        split(tile.values + c * tile.stride + row, tile.size + row, &a, &b, 1)
        own, other = rate_of(m, j * m.columns + c), rate_of(m, r * m.columns + c)
        gap = own.value - other.value
        total += times(a, log_quotient(gap, other.value, own.log, other.log)) - b * gap
    return total


cdef inline void set_log_rate(Mixture* m, Py_ssize_t cell, double log_rate) noexcept nogil:
    (<Rate*>m.parameters)[cell] = Rate(exp(log_rate), log_rate)


cdef inline void update(
    Mixture* m, const Prior* prior, const double* statistics, Generator* rng
) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double shape, rate
    for cell in range(n_cells(m)):
        shape = prior.cells[2 * cell] + statistics[2 * cell]
        rate = prior.cells[2 * cell + 1] + statistics[2 * cell + 1]
        if location_is_free(prior, cell) and (rate > 0 or shape > 1):
            set_log_rate(m, cell, smaller(log_gamma_or_mode(rng, shape) - log(rate), 690))


cdef inline void to_coordinates(const Mixture* m, const Prior* _prior, double* u) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        u[cell] = rate_of(m, cell).log


cdef inline void from_coordinates(Mixture* m, const Prior* prior, const double* u) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        if location_is_free(prior, cell):
            set_log_rate(m, cell, u[cell])


cdef inline double log_prior(
    const Mixture* m, const Prior* prior, const double* statistics, double jacobian,
    double* gradient,
) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double power, decay, total = 0
    cdef Rate rate
    for cell in range(n_cells(m)):
        rate = rate_of(m, cell)
        power, decay = prior.cells[2 * cell] - 1 + jacobian, prior.cells[2 * cell + 1]
        if location_is_free(prior, cell):
            total += times(power, rate.log) - decay * rate.value
        gradient[cell] = (
            power + statistics[2 * cell] - (decay + statistics[2 * cell + 1]) * rate.value
        )
    return total


cdef inline void describe_rates(Family* family) noexcept nogil:
    family.measure, family.prepare = measure, prepare
    family.merge, family.update, family.log_prior = add_statistics, update, log_prior
    family.to_coordinates, family.from_coordinates = to_coordinates, from_coordinates
