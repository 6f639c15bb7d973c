"""Jumps of binomial and categorical components. The first outcome takes what the others leave."""
from libc.math cimport exp, lgamma, log, sqrt

from mixwell._core.families.cells cimport n_cells, parameters_of
from mixwell._core.families.proportions cimport simplex_of
from mixwell._core.jumps.geometry cimport Geometry, Setting
from mixwell._core.maths.simplex cimport Simplex, is_free, normalise
from mixwell._core.types cimport Mixture


cdef inline double dirichlet_log_density(Simplex s, const double* counts) noexcept nogil:
    cdef double shape, shapes = 0, total = 0
    cdef Py_ssize_t j
    for j in range(s.size):
        if is_free(s, j):
            shape = s.concentration[j] + counts[j]
            shapes += shape
            total += (shape - 1) * s.log_p[j] - lgamma(shape)
    return total + lgamma(shapes)


cdef inline double log_density(
    const Mixture* m, Setting setting, const Mixture* _launch, const double* statistics
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        total += dirichlet_log_density(
            simplex_of(m, setting.prior, cell), statistics + cell * m.n_prior
        )
    return total


cdef inline void read(const Mixture* m, Py_ssize_t cell, double* p) noexcept nogil:
    cdef const double* log_p = parameters_of(m, cell + 1) - m.n_prior
    cdef Py_ssize_t j
    for j in range(m.n_prior):
        p[j] = exp(log_p[j])


cdef inline bint write(
    Mixture* m, Setting setting, Py_ssize_t cell, const double* p
) noexcept nogil:
    cdef Simplex s = simplex_of(m, setting.prior, cell)
    cdef Py_ssize_t j
    for j in range(s.size):
        if is_free(s, j) and not p[j] > 1e-290:
            return False
        s.log_p[j] = log(p[j])
    normalise(s)
    if m.family.up_to_size:  # a binomial also stores p itself
        parameters_of(m, cell)[0] = exp(s.log_p[0])
    return True


cdef inline double rescale(
    const Mixture* m, Setting setting, Py_ssize_t cell, double* change, bint back
) noexcept nogil:
    """By the Cholesky factor of diag(p) - p p', which breaks a stick from its last outcome."""
    cdef Simplex s = simplex_of(m, setting.prior, cell)
    cdef double* reach = setting.work  # the probability of the outcomes up to each
    cdef double share, sd, taken = 0, total = 0
    cdef Py_ssize_t j
    for j in range(s.size):
        reach[j] = exp(s.log_p[j]) + (reach[j - 1] if j else 0)
    for j in range(s.size - 1, 0, -1):
        if is_free(s, j):
            share = exp(s.log_p[j]) / reach[j]
            sd = sqrt(share * reach[j - 1] / setting.size)
            total += log(sd)
            if back:
                change[j], taken = (change[j] + share * taken) / sd, taken + change[j]
            else:
                change[j] = sd * change[j] - share * taken
                taken += change[j]
    change[0] = 0 if back else -taken
    return total


cdef inline Geometry proportions_geometry() noexcept nogil:
    return Geometry(log_density, read, write, rescale)
