"""The one log-sum-exp: from a tile's log joint to its masses, posterior and log density."""
from libc.math cimport INFINITY, NAN, fabs

from mixwell._core.maths.elementary cimport (
    larger, log_with_excess, vector_exp, vector_log, vector_log1p,
)
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.tiles.lines cimport copy, fill, fold
from mixwell._core.tiles.prefetch cimport prefetch
from mixwell._core.types cimport LANES, Ahead, Tile


cdef inline void largest(const Tile* tile, const double* lines, double* result) noexcept nogil:
    """The largest entry of each row, NaN aside."""
    cdef double lanes[LANES]
    cdef Py_ssize_t start, i, j, stride = tile.stride
    for start from 0 <= start < tile.padded by LANES:
        fill(lanes, -INFINITY, LANES)
        for j in range(tile.k):
            for i in range(LANES):
                lanes[i] = larger(lines[j * stride + start + i], lanes[i])
        copy(result + start, lanes, LANES)
    if tile.single_row:
        fill(result, largest_lane(result), LANES)


cdef inline double largest_lane(const double* lanes) noexcept nogil:
    cdef double eight[8]
    cdef Py_ssize_t i
    for i in range(8):
        eight[i] = larger(larger(lanes[i], lanes[i + 8]), larger(lanes[i + 16], lanes[i + 24]))
    for i in range(4):
        eight[i] = larger(eight[i], eight[i + 4])
    return larger(larger(eight[0], eight[2]), larger(eight[1], eight[3]))


cdef inline void find_peaks(Tile* tile) noexcept nogil:
    largest(tile, tile.joint, tile.peak)


cdef inline void take_out_level(Tile* tile) noexcept nogil:
    """Move each row's finite maximum to `level`, so that log weights can be added unrounded."""
    cdef Py_ssize_t i, j, rows = padded_rows(tile)
    cdef double* level = tile.level
    cdef double* joint
    largest(tile, tile.joint, level)
    for i in range(rows):
        level[i] = level[i] if fabs(level[i]) < INFINITY else 0
    for j in range(tile.k):
        joint = tile.joint + j * tile.stride
        for i in range(rows):
            joint[i] -= level[i]


cdef inline void sum_masses(
    Tile* tile, double* masses, const double* factors, bint scaled
) noexcept nogil:
    cdef double peak[LANES]
    cdef double top[LANES]
    cdef double rest[LANES]
    cdef double mass, factor, height
    cdef bint at_peak
    cdef Py_ssize_t start, i, j, at, stride = tile.stride
    cdef const double* joint = tile.joint
    cdef Ahead source = tile.input, destination = tile.output
    for start from 0 <= start < tile.padded by LANES:
        for i in range(LANES):
            peak[i], top[i], rest[i] = tile.peak[start + i], 0, 0
        for j in range(tile.k):
            at = j * stride + start
            prefetch(source, start, j)
            prefetch(destination, start, j)
            for i in range(LANES):
                # Testing for equality gives an infinite peak its mass, where inf - inf is NaN.
                at_peak = joint[at + i] == peak[i]
                mass = vector_exp(joint[at + i] - peak[i])
                factor = factors[at + i] if scaled else 1
                # Infinite terms of opposite signs must give NaN, and not cancel.
                height = INFINITY if scaled & (peak[i] == INFINITY) else 1
                top[i] += factor * height if at_peak else 0
                rest[i] += 0 if at_peak else factor * mass
                if not scaled:
                    masses[at + i] = 1 if at_peak else mass
        copy(tile.top + start, top, LANES)
        copy(tile.rest + start, rest, LANES)
    if tile.single_row:
        fill(tile.top, fold(tile.top), LANES)
        fill(tile.rest, fold(tile.rest), LANES)


cdef inline bint is_finite(const Tile* tile, const double* line) noexcept nogil:
    cdef Py_ssize_t i, doubtful = 0
    for i in range(padded_rows(tile)):
        doubtful |= not fabs(line[i]) < INFINITY
    return not doubtful


cdef inline void exponentiate(Tile* tile) noexcept nogil:
    """spare = exp(joint - peak), with its sums in `top` and `rest`."""
    sum_masses(tile, tile.spare, NULL, False)


cdef inline bint is_defined(double peak, double top, double rest) noexcept nogil:
    """Is the density neither 0, nor NaN, nor infinite under several components?"""
    return (peak > -INFINITY) & (rest == rest) & ((peak < INFINITY) | (top == 1))


cdef inline Py_ssize_t first_undefined(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t i, doubtful = 0
    for i in range(padded_rows(tile)):
        doubtful |= not fabs(tile.peak[i] + tile.rest[i]) < INFINITY
    if doubtful:
        for i in range(tile.rows):
            if not is_defined(tile.peak[i], tile.top[i], tile.rest[i]):
                return i
    return -1


cdef inline void to_posterior(Tile* tile, const double* counts, bint defined) noexcept nogil:
    """joint = the posterior, times `counts` if given. Dividing keeps the sum at 1.

    Unless all rows are known to be `defined`, those that are not get NaN.
    """
    cdef double scale[LANES]
    cdef Py_ssize_t start, i, j, at
    for start from 0 <= start < tile.padded by LANES:
        for i in range(LANES):
            at = start + i
            scale[i] = 1 / (tile.top[at] + tile.rest[at])
        for i in range(0 if defined else LANES):
            at = start + i
            scale[i] = scale[i] if is_defined(tile.peak[at], tile.top[at], tile.rest[at]) else NAN
        if counts:
            for i in range(LANES):
                scale[i] *= counts[start + i]
        for j in range(tile.k):
            at = j * tile.stride + start
            for i in range(LANES):
                tile.joint[at + i] = tile.spare[at + i] * scale[i]


cdef inline double log_total(double top, double rest) noexcept nogil:
    return vector_log1p(rest + (top - 1))


cdef inline void to_log_posterior(Tile* tile) noexcept nogil:
    cdef double shift[LANES]
    cdef double peak[LANES]
    cdef double* joint
    cdef Py_ssize_t start, i, j, at
    for start from 0 <= start < tile.padded by LANES:
        for i in range(LANES):
            at = start + i
            peak[i] = tile.peak[at]
            shift[i] = log_total(tile.top[at], tile.rest[at])
            shift[i] = shift[i] if is_defined(peak[i], tile.top[at], tile.rest[at]) else NAN
        for j in range(tile.k):
            joint = tile.joint + j * tile.stride + start
            for i in range(LANES):
                joint[i] = (0 if joint[i] == peak[i] else joint[i] - peak[i]) - shift[i]


cdef inline void log_marginal(const Tile* tile, double* result) noexcept nogil:
    """log Σ π_j f_j for each row."""
    cdef Py_ssize_t i
    for i in range(padded_rows(tile)):
        result[i] = tile.level[i] + (tile.peak[i] + log_total(tile.top[i], tile.rest[i]))


cdef inline double log_likelihood(const Tile* tile) noexcept nogil:
    """Σ log f(x) over rows that count once, with one logarithm for each lane."""
    cdef double shift[LANES]
    cdef double product[LANES]  # of at most eight sums between 1 and k
    cdef Py_ssize_t start, i, at
    cdef double real
    for i in range(LANES):
        shift[i], product[i] = 0, 1
    for start from 0 <= start < tile.padded by LANES:
        for i in range(LANES):
            at = start + i
            real = <int>at < <int>tile.rows
            shift[i] += real * (tile.level[at] + tile.peak[at])
            product[i] *= real * (tile.top[at] + tile.rest[at]) + (1 - real)
    for i in range(LANES):
        shift[i] += vector_log(product[i])
    return fold(shift)


cdef inline void signed_log_sum(Tile* tile, double* result, double* sign) noexcept nogil:
    """log |Σ b exp(joint)| and the sign of that sum, with the factors b in `spare`."""
    cdef Py_ssize_t i
    cdef double top, total, ratio, near, far
    sum_masses(tile, NULL, tile.spare, True)
    for i in range(padded_rows(tile)):
        top = tile.top[i]
        total = top + tile.rest[i]
        ratio = tile.rest[i] / top
        near = vector_log(fabs(top)) + log_with_excess(1 + ratio, ratio)
        far = vector_log(fabs(total))
        result[i] = tile.peak[i] + (near if fabs(ratio) < 0.5 else far)
    for i in range(padded_rows(tile)):
        total = tile.top[i] + tile.rest[i]
        total = 0 if result[i] == -INFINITY else 1 if total > 0 else -1
        sign[i] = total if result[i] == result[i] else NAN
