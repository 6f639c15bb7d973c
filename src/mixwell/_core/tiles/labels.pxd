"""Choosing a component for each row of a tile.

A drawn label inverts the row's posterior at a 53-bit uniform. Nearly always the uniform lies
so far from every step of that distribution that single precision settles which step it is on.
Only the other rows are evaluated in double precision, so the shortcut changes no label.
"""
from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint64_t

from mixwell._core.maths.elementary cimport rough_exp, vector_exp
from mixwell._core.maths.generator cimport keyed_bits, unit_interval
from mixwell._core.maths.variates cimport pick
from mixwell._core.tiles.layout cimport LONG_TILE, padded_rows
from mixwell._core.tiles.lines cimport fill
from mixwell._core.tiles.prefetch cimport prefetch
from mixwell._core.tiles.softmax cimport exponentiate, is_defined
from mixwell._core.types cimport LANES, Tile

cdef enum:
    MOST_SCREENED = 128  # with more steps than this, too many uniforms lie close to one


cdef inline double exact_label(
    const double* joint, Py_ssize_t k, Py_ssize_t stride, double peak, double u, double* masses
) noexcept nogil:
    """The label of one row, or -1 if it has no posterior."""
    cdef double top = 0, total = 0
    cdef Py_ssize_t j
    for j in range(k):
        masses[j] = 1 if joint[j * stride] == peak else vector_exp(joint[j * stride] - peak)
    for j in range(k):
        top += joint[j * stride] == peak
        total += masses[j]
    return pick(masses, k, 1, u) if is_defined(peak, top, total) else -1


cdef inline bint screen(Tile* tile, const float* uniforms, double* labels) noexcept nogil:
    """Label the rows in single precision, with -1 where in doubt. Says whether any is."""
    cdef float total[LANES]
    cdef float target[LANES]
    cdef float closest[LANES]
    cdef int32_t label[LANES]
    cdef float* steps = <float*>tile.spare
    cdef float* step
    cdef const double* joint
    cdef float distance
    # Twice what rough_exp, the running sums and the shortened uniform can be out by.
    cdef float margin = 2e-5 + 6e-7 * tile.k
    cdef int32_t doubts[LANES]
    cdef Py_ssize_t start, i, j, rows = padded_rows(tile)
    for start from 0 <= start < rows by LANES:
        for i in range(LANES):
            total[i] = 0
        for j in range(tile.k):
            joint, step = tile.joint + j * tile.stride + start, steps + start * tile.k + j * LANES
            prefetch(tile.input, start, j)
            for i in range(LANES):
                total[i] += rough_exp(<float>(joint[i] - tile.peak[start + i]))
                step[i] = total[i]
    for i in range(LANES):
        doubts[i] = 0
    for start from 0 <= start < rows by LANES:
        step = steps + start * tile.k
        for i in range(LANES):
            closest[i] = total[i] = step[(tile.k - 1) * LANES + i]
            target[i], label[i] = uniforms[start + i] * total[i], 0
        for j in range(tile.k - 1):
            for i in range(LANES):
                distance = target[i] - step[j * LANES + i]
                label[i] += distance >= 0
                closest[i] = fabsf(distance) if fabsf(distance) < closest[i] else closest[i]
        for i in range(LANES):
            label[i] = label[i] if closest[i] > margin * total[i] else -1
            doubts[i] |= label[i]
            labels[start + i] = label[i]
    cdef int32_t any_doubt = 0
    for i in range(LANES):
        any_doubt |= doubts[i]
    return any_doubt < 0


cdef inline bint draw_screened(
    Tile* tile, uint64_t key, Py_ssize_t first, double* labels
) noexcept nogil:
    cdef float uniforms[LONG_TILE]
    cdef bint defined = True
    cdef Py_ssize_t i
    for i in range(padded_rows(tile)):
        uniforms[i] = <int32_t>(keyed_bits(key, first + i) >> 33) * <float>(1.0 / 2147483648.0)
    for i in range(tile.rows if screen(tile, uniforms, labels) else 0):
        if labels[i] < 0:
            labels[i] = exact_label(
                tile.joint + i, tile.k, tile.stride, tile.peak[i],
                unit_interval(keyed_bits(key, first + i)), tile.spare,
            )
            defined &= labels[i] >= 0
    return defined


cdef inline Py_ssize_t first_unlabelled(const Tile* tile, const double* labels) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tile.rows):
        if labels[i] < 0:
            return i
    return -1


cdef inline Py_ssize_t draw_labels(
    Tile* tile, uint64_t key, Py_ssize_t first, double* labels
) noexcept nogil:
    """Draw from `joint` and `peak`. Returns the first row with no posterior, or -1."""
    cdef Py_ssize_t i, k = tile.k, stride = tile.stride
    if k <= MOST_SCREENED and not tile.single_row:
        return -1 if draw_screened(tile, key, first, labels) else first_unlabelled(tile, labels)
    exponentiate(tile)
    if tile.single_row:
        k, stride = k * LANES, 1
    for i in range(tile.rows):
        labels[i] = -1
        if is_defined(tile.peak[i], tile.top[i], tile.rest[i]):
            labels[i] = pick(tile.spare + i, k, stride, unit_interval(keyed_bits(key, first + i)))
    return first_unlabelled(tile, labels)


cdef inline bint most_probable(const Tile* tile, double* labels) noexcept nogil:
    """The first component at each row's peak. Returns False if it met a NaN."""
    cdef Py_ssize_t i, j, unordered = 0
    cdef const double* joint
    cdef double label
    for j in reversed(range(tile.k)):
        joint, label = tile.joint + j * tile.stride, j
        for i in range(padded_rows(tile)):
            unordered |= joint[i] != joint[i]
            labels[i] = label if joint[i] == tile.peak[i] else labels[i]
    return not unordered


cdef inline void labels_to_weights(Tile* tile, double* labels) noexcept nogil:
    """joint = 1 at each row's label, else 0."""
    cdef Py_ssize_t i, j
    cdef double* weights
    cdef double label
    fill(labels + tile.rows, -1, tile.padded - tile.rows)
    for j in range(tile.k):
        weights, label = tile.joint + j * tile.stride, j
        for i in range(padded_rows(tile)):
            weights[i] = 1 if labels[i] == label else 0
