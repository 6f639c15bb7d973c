"""From observations to a tile's log joint, log π_j f_j(x), for any family."""
from libc.math cimport INFINITY, fabs

from mixwell._core.maths.elementary cimport larger, smaller
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.tiles.lines cimport fill
from mixwell._core.tiles.prefetch cimport look_ahead
from mixwell._core.tiles.softmax cimport find_peaks, take_out_level
from mixwell._core.tiles.transfer cimport load
from mixwell._core.types cimport ABSENT, Faults, Mixture, Rows, Tile


cdef inline bint has_fraction(double x) noexcept nogil:
    """For x >= 0. From 2^52 up, every double is whole."""
    return ((x + 4503599627370496.0) - 4503599627370496.0 != x) & (x < 4503599627370496.0)


cdef inline bint is_outside(double x, double lowest, double highest, bint whole) noexcept nogil:
    """False for NaN."""
    return (x < lowest) | (x > highest) | (whole & has_fraction(x))


cdef inline bint check_domain(
    const Mixture* m, const Rows* rows, Tile* tile, Py_ssize_t first, Faults* faults
) noexcept nogil:
    cdef Py_ssize_t i, c, doubtful = 0, outside = 0, missing = 0
    cdef const double* x
    cdef double value, lowest = larger(m.family.lowest, -rows.largest)
    cdef double highest = m.n_parameters - 1.0 if m.family.up_to_levels else rows.largest
    cdef bint whole = m.family.whole, sized = m.family.up_to_size
    # One test passes nearly every tile: a good value is its own nearest good value.
    for c in range(m.columns):
        x = tile.values + c * tile.stride
        for i in range(padded_rows(tile) if whole else 0):
            value = smaller(larger(x[i], lowest), tile.size[i] if sized else highest)
            doubtful |= (value + 4503599627370496.0) - 4503599627370496.0 != x[i]
        for i in range(0 if whole else padded_rows(tile)):
            doubtful |= smaller(larger(x[i], lowest), highest) != x[i]
    for c in range(m.columns if doubtful else 0):
        x = tile.values + c * tile.stride
        for i in range(padded_rows(tile)):
            missing |= x[i] != x[i]
            outside |= is_outside(x[i], lowest, tile.size[i] if sized else highest, whole)
    tile.missing = missing != 0
    if not outside and (rows.omit or not missing):
        return True
    for i in range(tile.rows):
        for c in range(m.columns):
            value = tile.values[c * tile.stride + i]
            highest = tile.size[i] if sized else highest
            if is_outside(value, lowest, highest, whole) or (value != value and not rows.omit):
                faults.bad_row, faults.bad_column = first + i, c
                return False
    return True


cdef inline void clip_intervals(const Mixture* m, Tile* tile) noexcept nogil:
    """Keep intervals within the domain. One with a missing end becomes a missing cell."""
    cdef Py_ssize_t i
    cdef double low, high
    for i in range(padded_rows(tile)):
        low, high = tile.values[i], tile.upper[i]
        if m.family.lowest == 0:
            low = larger(0, low)
        if m.family.up_to_size:
            high = tile.size[i] if high > tile.size[i] else high
        tile.values[i] = low if high == high else high
        tile.upper[i] = high
    tile.missing = True


cdef inline void start_rows(const Rows* rows, Tile* tile) noexcept nogil:
    """Set what stays the same from one tile to the next."""
    tile.censored = rows.upper.element != ABSENT
    tile.labelled = rows.known.element != ABSENT
    if rows.size.element == ABSENT:
        fill(tile.size, 1, tile.capacity)


cdef inline bint load_rows(
    const Mixture* m, const Rows* rows, Tile* tile, Py_ssize_t first, Faults* faults
) noexcept nogil:
    """Read a tile of observations, and say whether all are in the domain."""
    load(&rows.values, tile, first, tile.values, m.columns)
    tile.input = look_ahead(&rows.values, tile, first + tile.rows, m.columns)
    if rows.size.element != ABSENT:
        load(&rows.size, tile, first, tile.size, 1)
    if tile.labelled:
        load(&rows.known, tile, first, tile.known, 1)
    if tile.censored:
        load(&rows.upper, tile, first, tile.upper, 1)
        clip_intervals(m, tile)
        return True
    return check_domain(m, rows, tile, first, faults)


cdef inline void log_densities(const Mixture* m, Tile* tile) noexcept nogil:
    """joint = each component's log density, or log probability of an interval."""
    cdef Py_ssize_t i, j, others = 0
    cdef double low, high
    for i in range(padded_rows(tile) if tile.censored else 0):
        others |= not tile.values[i] < tile.upper[i]
    if others or not tile.censored:
        for j in range(m.k):
            fill(tile.joint + j * tile.stride, 0, padded_rows(tile))
        m.family.add_log_density(m, tile, True)
    if tile.censored:
        m.family.log_probability(m, tile)
    for i in range(tile.padded if others else 0):
        low, high = tile.values[i], tile.upper[i]
        if low > high or low == INFINITY or high == -INFINITY:
            for j in range(m.k):
                tile.joint[j * tile.stride + i] = -INFINITY


cdef inline void add_log_weights(const Mixture* m, Tile* tile, bint inform) noexcept nogil:
    """A row of known label keeps that component alone, and its weight only if `inform`."""
    cdef Py_ssize_t i, j
    cdef double* joint
    cdef double log_weight, own, label
    for j in range(m.k):
        joint, log_weight, label = tile.joint + j * tile.stride, m.log_weights[j], j
        own = log_weight if inform else 0
        if not tile.labelled:
            for i in range(padded_rows(tile)):
                joint[i] += log_weight
            continue
        for i in range(padded_rows(tile)):
            joint[i] += (
                log_weight if tile.known[i] < 0 else own if tile.known[i] == label else -INFINITY
            )


cdef inline double log_odds(
    const Mixture* m, Tile* tile, Py_ssize_t i, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    """The family's `log_ratio` for row i, extended to intervals.

    log P_j = log f_j(end) + log(P_j / f_j(end)), and the second term is of modest size.
    """
    if not (tile.censored and tile.values[i] < tile.upper[i]):
        return m.family.log_ratio(m, tile, i, j, r)
    cdef double low = tile.values[i], high = tile.upper[i], end = 0, other_end = 0
    cdef double reach = m.family.log_reach(m, j, low, high, tile.size[i], &end)
    reach -= m.family.log_reach(m, r, low, high, tile.size[i], &other_end)
    if end != other_end:  # the two have no common part to cancel
        return (
            (tile.joint[j * tile.stride + i] - m.log_weights[j])
            - (tile.joint[r * tile.stride + i] - m.log_weights[r])
        )
    tile.values[i] = end
    cdef double ratio = m.family.log_ratio(m, tile, i, j, r)
    tile.values[i] = low
    return ratio + reach


cdef inline bint can_rescue(const Mixture* m, const Tile* tile, Py_ssize_t i) noexcept nogil:
    if tile.labelled and tile.known[i] >= 0:
        return False
    if not tile.censored:
        return True
    if tile.values[i] == tile.upper[i]:
        return fabs(tile.values[i]) < INFINITY
    return tile.values[i] < tile.upper[i]


cdef inline void rescue(const Mixture* m, Tile* tile, Py_ssize_t i) noexcept nogil:
    """Redo a row so far out that its log densities have swallowed their differences."""
    cdef Py_ssize_t j, best = -1
    cdef double* joint = tile.joint + i
    cdef double* odds = tile.spare
    for j in range(m.k):
        if m.log_weights[j] > -INFINITY and log_odds(m, tile, i, j, j) == 0:
            if best < 0 or log_odds(m, tile, i, j, best) > 0:
                best = j
    if best < 0:
        return
    for j in range(m.k):
        odds[j] = log_odds(m, tile, i, j, best) if m.log_weights[j] > -INFINITY else 0
        if odds[j] != odds[j]:
            return
    tile.level[i] += joint[best * tile.stride] - m.log_weights[best]
    tile.peak[i] = -INFINITY
    for j in range(m.k):
        joint[j * tile.stride] = m.log_weights[j] + odds[j]
        tile.peak[i] = larger(joint[j * tile.stride], tile.peak[i])


cdef inline void log_joint(
    const Mixture* m, Tile* tile, bint normalised, bint known_inform_weights
) noexcept nogil:
    """Fill `joint`, `peak` and `level`."""
    cdef Py_ssize_t i, j, far = 0
    cdef double too_low = -(1e4 + 200.0 * m.columns)
    fill(tile.level, 0, padded_rows(tile))
    if tile.censored or tile.labelled:
        log_densities(m, tile)
        if not tile.labelled:
            take_out_level(tile)
        add_log_weights(m, tile, known_inform_weights)
    else:
        for j in range(m.k):
            fill(tile.joint + j * tile.stride, m.log_weights[j], padded_rows(tile))
        m.family.add_log_density(m, tile, normalised)
    find_peaks(tile)
    for i in range(padded_rows(tile)):
        far |= tile.level[i] + tile.peak[i] < too_low
    if far and m.family.log_ratio:
        for i in range(tile.padded):
            if tile.level[i] + tile.peak[i] < too_low and can_rescue(m, tile, i):
                rescue(m, tile, i)
