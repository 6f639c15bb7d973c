"""Categorical components, over independent columns whose values number their levels."""
from mixwell._core.families.cells cimport parameters_of
from mixwell._core.families.proportions cimport describe_proportions, measure_outcomes
from mixwell._core.maths.generator cimport Generator
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.tiles.lines cimport add_two_dots, fill
from mixwell._core.types cimport LANES, Family, Mixture, Tile

cdef enum:
    MOST_COMPARED = 8  # up to this many levels, vector comparisons beat scalar look-ups


cdef inline void measure(Mixture* m) noexcept nogil:
    measure_outcomes(m, m.n_parameters)


cdef inline void prepare(Mixture* _m) noexcept nogil:
    """The parameters are the log densities already."""


cdef inline void add_by_comparing(
    double* joint, const double* x, const double* log_p, Py_ssize_t levels
) noexcept nogil:
    cdef double found[LANES]
    cdef double code, value
    cdef Py_ssize_t i, level
    fill(found, 0, LANES)
    for level in range(levels):
        code, value = level, log_p[level]
        for i in range(LANES):
            found[i] = value if x[i] == code else found[i]
    for i in range(LANES):
        joint[i] += found[i]


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint _normalised) noexcept nogil:
    cdef const double* x
    cdef const double* log_p
    cdef double* joint
    cdef Py_ssize_t i, j, c
    for c in range(m.columns):
        x = tile.values + c * tile.stride
        for j in range(m.k):
            joint, log_p = tile.joint + j * tile.stride, parameters_of(m, j * m.columns + c)
            if m.n_parameters <= MOST_COMPARED:
                for i from 0 <= i < tile.padded by LANES:
                    add_by_comparing(joint + i, x + i, log_p, m.n_parameters)
                continue
            for i in range(tile.padded):
                if x[i] == x[i]:
                    joint[i] += log_p[<Py_ssize_t>x[i]]


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* _rng, double* statistics
) noexcept nogil:
    cdef const double* x
    cdef const double* weights
    cdef double* counts
    cdef double pair[2]
    cdef double code
    cdef Py_ssize_t i, j, c, level, levels = m.n_parameters, step = m.columns * m.n_parameters
    for c in range(m.columns):
        x, counts = tile.values + c * tile.stride, statistics + c * levels
        if levels > MOST_COMPARED:
            for i in range(tile.rows):
                for j in range(m.k if x[i] == x[i] else 0):
                    counts[j * step + <Py_ssize_t>x[i]] += tile.joint[j * tile.stride + i]
            continue
        for level in range(0, levels, 2):
            code = level
            for i in range(padded_rows(tile)):
                tile.first[i], tile.second[i] = x[i] == code, x[i] == code + 1
            for j in range(m.k):
                pair[0] = pair[1] = 0
                weights = tile.joint + j * tile.stride
                add_two_dots(pair, tile.first, tile.second, weights, tile.padded)
                for i in range(min(2, levels - level)):
                    counts[j * step + level + i] += pair[i]


cdef inline void describe_categorical(Family* family) noexcept nogil:
    family.name = b"categorical"
    describe_proportions(family)
    family.up_to_levels = True
    family.measure, family.prepare = measure, prepare
    family.add_log_density, family.accumulate = add_log_density, accumulate
