"""The multivariate normal over rows: densities and statistics."""
from libc.math cimport sqrt

from mixwell._core.families.multivariate_residuals cimport (
    Component, Residuals, complete, component_of, marginalise, residuals_in, take_chosen_rows,
    take_rows,
)
from mixwell._core.maths.elementary cimport times
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.products cimport STRIP, add_gram, row_length, subtract_half_squares
from mixwell._core.maths.triangular cimport add_scaled
from mixwell._core.tiles.layout cimport LONG_TILE, pad, padded_rows
from mixwell._core.tiles.lines cimport copy, fill, line_dot, line_sum
from mixwell._core.types cimport Mixture, Tile

cdef enum:
    MOST_DOTTED = 4  # up to this many columns, the scatter is quickest as dot products of lines


cdef inline Py_ssize_t work_lines(Py_ssize_t d) noexcept nogil:
    """The residuals and their weights, then two copies of the tile with its rows contiguous."""
    return d + 1 + (2 * row_length(d) if d > MOST_DOTTED else 0)


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint _normalised) noexcept nogil:
    cdef Residuals r = residuals_in(m, tile)
    cdef Component component
    cdef Py_ssize_t i, j, start
    cdef double* joint
    cdef double log_height
    for j in range(m.k):
        component, joint = component_of(m, j), tile.joint + j * tile.stride
        log_height = component.log_height[0]
        take_rows(&r, tile, component.mean, 0, padded_rows(tile))
        for i in range(padded_rows(tile)):
            joint[i] += log_height
        if tile.missing:
            marginalise(&r, component, tile.second, joint)
        for start from 0 <= start < tile.rows by STRIP:
            subtract_half_squares(joint + start, component.whitener, r.lines + start, r.stride, r.d)


cdef inline double log_ratio(
    const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t other
) noexcept nogil:
    """|z|² - |y|² = (z - y)·(z + y), with both factors taken from the wider component."""
    cdef Component narrow = component_of(m, j), wide = component_of(m, other)
    if narrow.log_height[0] < wide.log_height[0]:
        return -log_ratio(m, tile, row, other, j)
    cdef Residuals r = residuals_in(m, tile)
    cdef Py_ssize_t a, b, d = r.d
    cdef double start = 0, gained = narrow.log_height[0], lost = wide.log_height[0]
    cdef double x, own, stretch, difference, total
    take_rows(&r, tile, wide.mean, row, 1)
    marginalise(&r, wide, &start, &lost)
    for b in range(d):
        r.vectors[b] = r.lines[b * r.stride]
    take_rows(&r, tile, narrow.mean, row, 1)
    marginalise(&r, narrow, &start, &gained)
    for a in range(d):
        difference = total = 0
        for b in range(a + 1):
            x, own = tile.values[b * tile.stride + row], r.lines[b * r.stride]
            stretch = (narrow.whitener[a * d + b] - wide.whitener[a * d + b]) * own
            total += stretch + wide.whitener[a * d + b] * (own + r.vectors[b])
            difference += stretch + wide.whitener[a * d + b] * (
                wide.mean[b] - narrow.mean[b] if x == x else own - r.vectors[b]
            )
        lost += 0.5 * times(difference, total)
    return gained - lost


# Statistics: the count, the mean, and the lower triangle of the scatter about it

cdef inline void merge_means(
    double* cell, double count, const double* mean, Py_ssize_t d
) noexcept nogil:
    """Take in a group whose own scatter has been added (Chan, Golub and LeVeque, 1979)."""
    if not count > 0:
        return
    cdef double share = count / (cell[0] + count)
    cdef double* centre = cell + 1
    cdef double weight
    cdef Py_ssize_t a, b
    for a in reversed(range(d)):
        weight = cell[0] * share * (mean[a] - centre[a])
        for b in range(a + 1):
            cell[1 + d + a * d + b] += weight * (mean[b] - centre[b])
        centre[a] += share * (mean[a] - centre[a])
    cell[0] += count


cdef inline void merge(const Mixture* m, double* cell, const double* other) noexcept nogil:
    cdef Py_ssize_t d = m.columns
    add_scaled(cell + 1 + d, 1, other + 1 + d, d * d)
    merge_means(cell, other[0], other + 1, d)


cdef inline Py_ssize_t choose_rows(
    const double* weights, Py_ssize_t rows, Py_ssize_t* chosen, double* chosen_weights
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(rows):
        chosen[count] = i
        count += weights[i] > 1e-200
    for i in range(count):
        chosen_weights[i] = weights[chosen[i]]
    return count


cdef inline void scatter_by_lines(Residuals* r, double count, double* scatter) noexcept nogil:
    """Add the residuals' scatter about their own mean, and leave that mean in r.vectors."""
    cdef double weighted[LONG_TILE]
    cdef Py_ssize_t i, a, b, rows = pad(r.rows)
    cdef double* line
    cdef double shift
    fill(r.weights + r.rows, 0, rows - r.rows)
    for a in range(r.d):
        line = r.lines + a * r.stride
        fill(line + r.rows, 0, rows - r.rows)
        r.vectors[a] = shift = line_dot(line, r.weights, rows) / count
        for i in range(rows):
            line[i] -= shift
            weighted[i] = r.weights[i] * line[i]
        for b in range(a + 1):
            scatter[a * r.d + b] += line_dot(weighted, r.lines + b * r.stride, rows)


cdef inline void to_rows(
    double* rows, const double* lines, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t i, c, length = row_length(d)
    fill(rows, 0, count * length if length > d else 0)
    for c in range(d):
        for i in range(count):
            rows[i * length + c] = lines[c * stride + i]


cdef inline void scatter_by_rows(
    Residuals* r, const double* rows, const Py_ssize_t* chosen, double count, double* scaled,
    double* scatter,
) noexcept nogil:
    """As `scatter_by_lines`, for r.rows chosen rows of values, given a guess in r.vectors."""
    cdef double roots[LONG_TILE]
    cdef double centre[8]
    cdef double shift[8]
    cdef const double* x
    cdef Py_ssize_t i, c, first, length = row_length(r.d)
    for i in range(r.rows):
        roots[i] = sqrt(r.weights[i])
    for first in range(0, length, 8):
        for c in range(8):
            centre[c], shift[c] = r.vectors[first + c] if first + c < r.d else 0, 0
        for i in range(r.rows):
            x = rows + chosen[i] * length + first
            for c in range(8):
                shift[c] += r.weights[i] * (x[c] - centre[c])
        for c in range(8):
            centre[c] += shift[c] / count
        for i in range(r.rows):
            x = rows + chosen[i] * length + first
            for c in range(8):
                shift[c] = roots[i] * (x[c] - centre[c])
            copy(scaled + i * length + first, shift, 8)
        copy(r.vectors + first, centre, min(8, r.d - first))
    add_gram(scatter, scaled, r.rows, r.d)


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* rng, double* statistics
) noexcept nogil:
    cdef Residuals r = residuals_in(m, tile)
    cdef Component component
    cdef Py_ssize_t chosen[LONG_TILE]
    cdef Py_ssize_t i, j, d = r.d
    cdef const double* weights
    cdef double* cell
    cdef double* rows = r.weights + tile.stride
    cdef double* scaled = rows + row_length(d) * tile.stride
    cdef double count
    # Rows of expected weights are dense, which favours lines for longer.
    cdef bint by_lines = d <= (MOST_DOTTED if rng else 3 * MOST_DOTTED)
    if not by_lines and not tile.missing:
        to_rows(rows, tile.values, tile.stride, tile.rows, d)
    for j in range(m.k):
        component, weights = component_of(m, j), tile.joint + j * tile.stride
        cell, count = statistics + j * m.n_statistics, line_sum(weights, tile.padded)
        if not count > 1e-180:
            continue
        if by_lines and not tile.missing:
            copy(r.weights, weights, padded_rows(tile))
            take_rows(&r, tile, component.mean, 0, padded_rows(tile))
        else:
            r.rows = choose_rows(weights, tile.rows, chosen, r.weights)
        if tile.missing:
            take_chosen_rows(&r, tile, component.mean, chosen, r.rows)
            complete(&r, component.precision, tile.second, rng, cell + 1 + d)

        if by_lines:
            scatter_by_lines(&r, count, cell + 1 + d)
        elif tile.missing:
            to_rows(rows, r.lines, r.stride, r.rows, d)
            for i in range(r.rows):
                chosen[i] = i
            fill(r.vectors, 0, d)
            scatter_by_rows(&r, rows, chosen, count, scaled, cell + 1 + d)
        else:
            copy(r.vectors, component.mean, d)
            scatter_by_rows(&r, rows, chosen, count, scaled, cell + 1 + d)
        if by_lines or tile.missing:  # the mean is that of residuals
            add_scaled(r.vectors, 1, component.mean, d)
        merge_means(cell, count, r.vectors, d)
