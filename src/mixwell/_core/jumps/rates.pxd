"""Jumps of Poisson and exponential components, whose moment is the mean: λ or 1 / λ."""
from libc.math cimport lgamma, log, sqrt

from mixwell._core.families.cells cimport n_cells
from mixwell._core.families.rates cimport Rate, rate_of, set_log_rate
from mixwell._core.jumps.geometry cimport Geometry, Setting
from mixwell._core.types cimport Mixture


cdef inline double log_density(
    const Mixture* m, Setting setting, const Mixture* _launch, const double* statistics
) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double shape, decay, total = 0
    cdef Rate rate
    for cell in range(n_cells(m)):
        shape = setting.prior.cells[2 * cell] + statistics[2 * cell]
        decay = setting.prior.cells[2 * cell + 1] + statistics[2 * cell + 1]
        rate = rate_of(m, cell)
        total += shape * (log(decay) + rate.log) - decay * rate.value - lgamma(shape)
        total += -rate.log if m.family.whole else rate.log  # from log λ to the mean
    return total


cdef inline void read(const Mixture* m, Py_ssize_t cell, double* mean) noexcept nogil:
    mean[0] = rate_of(m, cell).value if m.family.whole else 1 / rate_of(m, cell).value


cdef inline bint write(
    Mixture* m, Setting _setting, Py_ssize_t cell, const double* mean
) noexcept nogil:
    set_log_rate(m, cell, log(mean[0]) if m.family.whole else -log(mean[0]))
    return 1e-290 < mean[0] < 1e290


cdef inline double rescale(
    const Mixture* m, Setting setting, Py_ssize_t cell, double* change, bint back
) noexcept nogil:
    cdef double rate = rate_of(m, cell).value
    cdef double sd = sqrt(rate / setting.size) if m.family.whole else 1 / rate
    change[0] *= 1 / sd if back else sd
    return log(sd)


cdef inline Geometry rates_geometry() noexcept nogil:
    return Geometry(log_density, read, write, rescale)
