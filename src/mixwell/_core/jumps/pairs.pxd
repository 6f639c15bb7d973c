"""Dividing one component into two that keep its moments, and uniting them again.

With shares u and 1 - u of the weight, the children's moments are η + (1 - u) δ and η - u δ.
The likelihood then changes only at second order in δ, whatever the family. This generalises
the move of Richardson and Green (1997).
"""
from libc.math cimport INFINITY, M_LN2, NAN, exp, fabs, log, log1p, sqrt

from mixwell._core.families.cells cimport parameters_of
from mixwell._core.jumps.gaussian cimport add_gap, make_round
from mixwell._core.jumps.geometry cimport Geometry, Setting
from mixwell._core.maths.generator cimport Generator, uniform
from mixwell._core.maths.special cimport HALF_LOG_2PI
from mixwell._core.maths.triangular cimport add_scaled
from mixwell._core.maths.variates cimport normal
from mixwell._core.tiles.lines cimport copy, fill
from mixwell._core.types cimport Mixture

cdef enum Role:  # of a place among a component's moments
    UNUSED
    LOCATION
    SPREAD

cdef enum:
    RUNGS = 6  # sizes of gap


cdef struct Pairing:
    Geometry geometry
    Setting setting
    double total_count
    Py_ssize_t places  # in one component
    const unsigned char* roles
    double* gap  # δ, in units of one row's noise
    double* first  # three cells' moments
    double* second
    double* change


cdef inline bint has_spread(const Mixture* m) noexcept nogil:
    return m.n_location < m.n_coordinates


cdef inline void copy_component(Mixture* m, Py_ssize_t to, Py_ssize_t source) noexcept nogil:
    if to != source:
        m.log_weights[to] = m.log_weights[source]
        copy(
            parameters_of(m, to * m.factors), parameters_of(m, source * m.factors),
            m.factors * m.n_parameters,
        )


cdef inline void swap_components(Mixture* m, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef double* one = parameters_of(m, i * m.factors)
    cdef double* other = parameters_of(m, j * m.factors)
    cdef Py_ssize_t at
    m.log_weights[i], m.log_weights[j] = m.log_weights[j], m.log_weights[i]
    for at in range(m.factors * m.n_parameters):
        one[at], other[at] = other[at], one[at]


cdef inline double log_add(double a, double b) noexcept nogil:
    return max(a, b) + log1p(exp(-fabs(a - b))) if min(a, b) > -INFINITY else max(a, b)


cdef inline double log_share(double odds) noexcept nogil:
    """log u from log(u / (1 - u))."""
    return -log_add(0, -odds)


# The proposal of u and δ, for a parent that expects `rows` rows

cdef inline double wide_odds(double rows) noexcept nogil:
    """The scale of log odds that reach down to a child of one row."""
    return 1 + 0.25 * log1p(rows)


cdef inline double gap_size(double rows, double odds, int rung) noexcept nogil:
    """The rows cannot see a gap until rows u² (1 - u)² δ⁴ nears 1. The last rung is a real gap."""
    cdef double balance = 1 / (2 + exp(odds) + exp(-odds))
    if rung == RUNGS - 1:
        return 1.5
    return 0.25 * (1 << rung) / sqrt(sqrt(1 + rows * balance * balance))


cdef inline void draw_gap(Pairing* p, Role role, double size, Generator* rng) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(p.places):
        if p.roles[i] == role:
            p.gap[i] = size * normal(rng)


cdef inline double propose_division(Pairing* p, double rows, Generator* rng) noexcept nogil:
    """Draw the gap, and return the log odds of the shares."""
    cdef double u = uniform(rng)
    cdef double odds = log(u / (1 - u)) * (1 if uniform(rng) < 0.5 else wide_odds(rows))
    fill(p.gap, 0, p.places)
    draw_gap(p, LOCATION, gap_size(rows, odds, <int>(RUNGS * uniform(rng))), rng)
    draw_gap(p, SPREAD, gap_size(rows, odds, <int>(RUNGS * uniform(rng))), rng)
    return odds


cdef inline double division_log_density(const Pairing* p, double rows, double odds) noexcept nogil:
    """Of u and the gap."""
    cdef double size, count, squares, mixed, wide = wide_odds(rows)
    cdef double total = log_share(odds / wide) + log_share(-odds / wide) - log(wide)
    cdef Py_ssize_t i
    cdef int role, rung
    total = log_add(0, total - log_share(odds) - log_share(-odds)) - M_LN2
    for role in range(<int>LOCATION, <int>SPREAD + 1):
        count, squares, mixed = 0, 0, -INFINITY
        for i in range(p.places):
            if p.roles[i] == role:
                count, squares = count + 1, squares + p.gap[i] * p.gap[i]
        if not squares < INFINITY:
            return NAN
        for rung in range(RUNGS if count else 0):
            size = gap_size(rows, odds, rung)
            mixed = log_add(mixed, -count * log(size) - 0.5 * squares / (size * size))
        total += mixed - log(RUNGS) - count * HALF_LOG_2PI if count else 0
    return total


# The two maps. Each returns the log Jacobian of the division, or NaN if the result is no mixture.

cdef inline double divide(
    Pairing* p, Mixture* m, Py_ssize_t j, double odds, bint roughly
) noexcept nogil:
    """The children are j and a new last component. `roughly` makes a start for EM instead."""
    cdef Py_ssize_t c, cell, size = m.n_coordinates, last = m.k
    cdef double u = exp(log_share(odds)), v = exp(log_share(-odds))
    cdef double log_weight = m.log_weights[j], jacobian = log_weight
    cdef double pooled = exp(log_weight) if p.setting.prior.shared_variance else 1
    m.k += 1
    copy_component(m, last, j)
    m.log_weights[j] += log_share(odds)
    m.log_weights[last] += log_share(-odds)
    for c in range(m.factors):
        cell = j * m.factors + c
        copy(p.change, p.gap + c * size, size)
        jacobian += p.geometry.rescale(m, p.setting, cell, p.change, False)
        p.geometry.read(m, cell, p.first)
        if has_spread(m) and roughly:
            make_round(m, p.setting, cell, p.first)
        elif has_spread(m):
            add_gap(m, p.first, -pooled * u * v, p.change)
        copy(p.second, p.first, size)
        add_scaled(p.first, v, p.change, size)
        add_scaled(p.second, -u, p.change, size)
        if not p.geometry.write(m, p.setting, cell, p.first):
            return NAN
        if not p.geometry.write(m, p.setting, last * m.factors + c, p.second):
            return NAN
    return jacobian


cdef inline double unite(Pairing* p, Mixture* m, Py_ssize_t i) noexcept nogil:
    """Component i takes in the last one. Leaves their gap in `p`."""
    cdef Py_ssize_t c, cell, size = m.n_coordinates, j = m.k - 1
    cdef double odds = m.log_weights[i] - m.log_weights[j]
    cdef double u = exp(log_share(odds)), v = exp(log_share(-odds))
    cdef double jacobian = log_add(m.log_weights[i], m.log_weights[j])
    cdef double pooled = exp(jacobian) if p.setting.prior.shared_variance else 1
    cdef double* gap
    m.log_weights[i] = jacobian
    for c in range(m.factors):
        cell, gap = i * m.factors + c, p.gap + c * size
        p.geometry.read(m, cell, p.first)
        p.geometry.read(m, j * m.factors + c, p.second)
        copy(gap, p.first, size)
        add_scaled(gap, -1, p.second, size)
        fill(p.change, 0, size)
        add_scaled(p.change, u, p.first, size)
        add_scaled(p.change, v, p.second, size)
        if has_spread(m):
            add_gap(m, p.change, pooled * u * v, gap)
        if not p.geometry.write(m, p.setting, cell, p.change):
            return NAN
        jacobian += p.geometry.rescale(m, p.setting, cell, gap, True)
    m.k -= 1
    return jacobian


cdef inline double rate_partners(
    Pairing* p, const Mixture* m, Py_ssize_t i, double* masses
) noexcept nogil:
    """Masses that favour the components nearest to i. Returns their sum."""
    cdef Py_ssize_t j, c, place, size = m.n_coordinates
    cdef double total = 0
    fill(masses, 0, m.k)
    for c in range(m.factors):
        p.geometry.read(m, i * m.factors + c, p.first)
        for j in range(m.k):
            p.geometry.read(m, j * m.factors + c, p.change)
            add_scaled(p.change, -1, p.first, size)
            p.geometry.rescale(m, p.setting, i * m.factors + c, p.change, True)
            for place in range(m.n_location):
                masses[j] += p.change[place] * p.change[place]
    for j in range(m.k):
        masses[j] = 0 if j == i else 1 / (1 + masses[j]) if masses[j] < 1e12 else 1e-12
        total += masses[j]
    return total
