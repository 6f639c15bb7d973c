"""Binomial components: x successes and n - x failures. A Bernoulli has n = 1."""
from libc.math cimport exp, log

from mixwell._core.families.cells cimport location_is_free, n_cells
from mixwell._core.families.linear cimport (
    accumulate_linear, add_linear_terms, add_to_all, has_large_count, log_quotient, split_column,
)
from mixwell._core.families.proportions cimport (
    describe_proportions, measure_outcomes, proportions_from_coordinates, update_proportions,
)
from mixwell._core.families.spans cimport describe_spans
from mixwell._core.maths.counts cimport Law
from mixwell._core.maths.elementary cimport times, vector_log
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport deviance, log_factorial, stirling_remainder
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.types cimport Family, Mixture, Moments, Prior, Tile


cdef struct Chance:
    double p
    double log_p
    double log_q  # q = 1 - p


cdef inline Chance chance_of(const Mixture* m, Py_ssize_t cell) noexcept nogil:
    return (<Chance*>m.parameters)[cell]


cdef inline double failure_chance(Chance chance) noexcept nogil:
    """q, which a p close to 1 may have rounded away."""
    return 1 - chance.p if chance.p < 0.999 else exp(chance.log_q)


cdef inline void measure(Mixture* m) noexcept nogil:
    measure_outcomes(m, 2)
    m.n_parameters, m.n_constants, m.work_lines = 3, 2, 1


cdef inline void prepare(Mixture* m) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        m.constants[2 * cell] = chance_of(m, cell).log_p
        m.constants[2 * cell + 1] = chance_of(m, cell).log_q


cdef inline void split(
    const double* x, const double* size, double* a, double* b, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, trials
    for i in range(rows):
        value, trials = x[i], size[i]
        a[i] = value if value == value else 0
        b[i] = trials - value if value == value else 0


cdef inline void subtract_deviances(const Mixture* m, Tile* tile, Py_ssize_t c) noexcept nogil:
    cdef const double* a = tile.first
    cdef const double* b = tile.second
    cdef double* log_trials = tile.work
    cdef double* joint
    cdef Chance chance
    cdef double q
    cdef Py_ssize_t i, j
    for i in range(padded_rows(tile)):
        log_trials[i] = vector_log(a[i] + b[i])
    for j in range(m.k):
        joint, chance = tile.joint + j * tile.stride, chance_of(m, j * m.columns + c)
        q = failure_chance(chance)
        for i in range(padded_rows(tile)):
            joint[i] -= (
                deviance(a[i], (a[i] + b[i]) * chance.p, log_trials[i] + chance.log_p)
                + deviance(b[i], (a[i] + b[i]) * q, log_trials[i] + chance.log_q)
            )


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint normalised) noexcept nogil:
    cdef const double* a = tile.first
    cdef const double* b = tile.second
    cdef double* common = tile.work
    cdef Py_ssize_t i, c, several = 0, rows = padded_rows(tile)
    cdef bint large = has_large_count(tile.size, rows)
    for i in range(rows if normalised else 0):
        several |= tile.size[i] > 1  # else the binomial coefficient is 1
    for c in range(m.columns):
        split_column(tile, split, c)
        if large:
            subtract_deviances(m, tile, c)
            for i in range(rows if several else 0):
                common[i] = (
                    stirling_remainder(a[i] + b[i])
                    - stirling_remainder(a[i]) - stirling_remainder(b[i])
                )
        else:
            add_linear_terms(m, tile, c)
            for i in range(rows if several else 0):
                common[i] = log_factorial(a[i] + b[i]) - log_factorial(a[i]) - log_factorial(b[i])
        if several:
            add_to_all(m, tile, common)


cdef inline double log_ratio(
    const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    cdef double a = 0, b = 0, gap, total = 0
    cdef Chance own, other
    cdef Py_ssize_t c
    for c in range(m.columns):
        split(tile.values + c * tile.stride + row, tile.size + row, &a, &b, 1)
        own, other = chance_of(m, j * m.columns + c), chance_of(m, r * m.columns + c)
        gap = own.p - other.p
        total += times(a, log_quotient(gap, other.p, own.log_p, other.log_p))
        total += times(b, log_quotient(-gap, 1 - other.p, own.log_q, other.log_q))
    return total


cdef inline Law law_of(const Mixture* m, Py_ssize_t j, double trials) noexcept nogil:
    cdef Chance chance = chance_of(m, j)
    return Law(
        trials, trials * chance.p, log(trials) + chance.log_p,
        trials * failure_chance(chance), log(trials) + chance.log_q,
    )


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* _rng, double* statistics
) noexcept nogil:
    accumulate_linear(m, tile, split, statistics)


cdef inline void absorb(double* cell, Moments rows, double size) noexcept nogil:
    cell[0] += rows.count * rows.mean
    cell[1] += rows.count * (size - rows.mean)


cdef inline void restore_chances(Mixture* m, const Prior* prior) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        if location_is_free(prior, cell):
            (<Chance*>m.parameters)[cell].p = exp(chance_of(m, cell).log_p)


cdef inline void update(
    Mixture* m, const Prior* prior, const double* statistics, Generator* rng
) noexcept nogil:
    update_proportions(m, prior, statistics, rng)
    restore_chances(m, prior)


cdef inline void from_coordinates(Mixture* m, const Prior* prior, const double* u) noexcept nogil:
    proportions_from_coordinates(m, prior, u)
    restore_chances(m, prior)


cdef inline void describe_binomial(Family* family) noexcept nogil:
    family.name = b"binomial"
    describe_proportions(family)
    describe_spans(family)
    family.up_to_size = True
    family.measure, family.prepare = measure, prepare
    family.add_log_density, family.log_ratio = add_log_density, log_ratio
    family.law = law_of
    family.accumulate, family.absorb = accumulate, absorb
    family.update, family.from_coordinates = update, from_coordinates
