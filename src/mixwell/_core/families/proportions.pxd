"""What binomial and categorical components share: counts of outcomes, and a Dirichlet prior.

A cell's parameters end with the log probability of each outcome. Coordinates are log odds.
"""
from mixwell._core.families.cells cimport (
    add_statistics, location_is_free, n_cells, parameters_of, prior_of,
)
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.simplex cimport (
    Simplex, simplex_from_coordinates, simplex_log_prior, simplex_to_coordinates, update_simplex,
)
from mixwell._core.types cimport Family, Mixture, Prior


cdef inline void measure_outcomes(Mixture* m, Py_ssize_t outcomes) noexcept nogil:
    m.factors = m.columns
    m.n_statistics = m.n_prior = m.n_coordinates = m.n_location = outcomes


cdef inline Simplex simplex_of(
    const Mixture* m, const Prior* prior, Py_ssize_t cell
) noexcept nogil:
    cdef double* log_p = parameters_of(m, cell + 1) - m.n_prior
    return Simplex(m.n_prior, log_p, prior_of(m, prior, cell), NULL)


cdef inline void update_proportions(
    Mixture* m, const Prior* prior, const double* statistics, Generator* rng
) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        if location_is_free(prior, cell):
            update_simplex(simplex_of(m, prior, cell), statistics + cell * m.n_prior, rng)


cdef inline void to_coordinates(const Mixture* m, const Prior* prior, double* u) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        simplex_to_coordinates(simplex_of(m, prior, cell), u + cell * m.n_prior)


cdef inline void proportions_from_coordinates(
    Mixture* m, const Prior* prior, const double* u
) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        if location_is_free(prior, cell):
            simplex_from_coordinates(simplex_of(m, prior, cell), u + cell * m.n_prior)


cdef inline double log_prior(
    const Mixture* m, const Prior* prior, const double* statistics, double jacobian,
    double* gradient,
) noexcept nogil:
    cdef Py_ssize_t cell, at
    cdef double total = 0
    for cell in range(n_cells(m)):
        if location_is_free(prior, cell):
            at = cell * m.n_prior
            total += simplex_log_prior(
                simplex_of(m, prior, cell), statistics + at, jacobian, gradient + at
            )
    return total


cdef inline void describe_proportions(Family* family) noexcept nogil:
    family.whole = True
    family.merge, family.update, family.log_prior = add_statistics, update_proportions, log_prior
    family.to_coordinates, family.from_coordinates = to_coordinates, proportions_from_coordinates
