"""Finding one cell's numbers. Cell number j * factors + c is factor c of component j."""
from libc.math cimport INFINITY, exp, log

from mixwell._core.maths.elementary cimport larger
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.variates cimport log_gamma
from mixwell._core.types cimport Mixture, Prior


cdef inline Py_ssize_t n_cells(const Mixture* m) noexcept nogil:
    return m.k * m.factors


cdef inline double* parameters_of(const Mixture* m, Py_ssize_t cell) noexcept nogil:
    return m.parameters + cell * m.n_parameters


cdef inline double* constants_of(const Mixture* m, Py_ssize_t cell) noexcept nogil:
    return m.constants + cell * m.n_constants


cdef inline const double* prior_of(
    const Mixture* m, const Prior* prior, Py_ssize_t cell
) noexcept nogil:
    return prior.cells + cell * m.n_prior


cdef inline bint location_is_free(const Prior* prior, Py_ssize_t cell) noexcept nogil:
    return not prior.held[2 * cell]


cdef inline bint owns_variance(
    const Mixture* m, const Prior* prior, Py_ssize_t cell
) noexcept nogil:
    """Is the cell's variance free, and not a copy? A shared one belongs to component 0."""
    return not prior.held[2 * cell + 1] and (cell < m.factors or not prior.shared_variance)


cdef inline Py_ssize_t sharers(const Mixture* m, const Prior* prior) noexcept nogil:
    """How many components, from its owner on, have one variance."""
    return m.k if prior.shared_variance else 1


cdef inline double log_excess(double excess) noexcept nogil:
    """The log Jacobian of log(variance - floor). Moves stop near 1e300, as a sweep's draws do."""
    return log(excess) if excess < 2e300 else -INFINITY


cdef inline void update_scale(
    Mixture* m, const Prior* prior, Py_ssize_t column, double shape, double rate, Generator* rng
) noexcept nogil:
    """β ~ Gamma(its own shape + `shape`, its own rate + `rate`). EM takes the mean."""
    shape += prior.hyperprior[2 * column]
    cdef double gamma = exp(log_gamma(rng, shape)) if rng else shape
    m.scales[column] = larger(gamma / (prior.hyperprior[2 * column + 1] + rate), 1e-300)


cdef inline double log_hyperprior(
    const Mixture* m, const Prior* prior, Py_ssize_t column
) noexcept nogil:
    """The density of log β. At β's conditional mean, the joint density is the marginal one."""
    cdef const double* gamma = prior.hyperprior + 2 * column
    return gamma[0] * log(m.scales[column]) - gamma[1] * m.scales[column]


cdef inline void add_statistics(
    const Mixture* m, double* cell, const double* other
) noexcept nogil:
    """Merge statistics that are plain sums."""
    cdef Py_ssize_t i
    for i in range(m.n_statistics):
        cell[i] += other[i]
