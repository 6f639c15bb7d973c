"""The multivariate normal over rows: densities, missing cells and statistics.

With Σ = L L', a component keeps W = L⁻¹ and the precision Λ = W' W. Given a row's observed
cells O, its missing cells M are normal with precision Λ_MM, about the point that minimises
r' Λ r, and that minimum is the quadratic form of the marginal density.
"""
from libc.math cimport exp, log, sqrt

from mixwell._core.families.cells cimport constants_of, parameters_of
from mixwell._core.maths.elementary cimport times
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport HALF_LOG_2PI
from mixwell._core.maths.triangular cimport add_scaled, cholesky, solve_transposed
from mixwell._core.maths.variates cimport log_gamma, normal
from mixwell._core.tiles.layout cimport pad, padded_rows
from mixwell._core.tiles.lines cimport copy, fill, line_dot, line_sum
from mixwell._core.types cimport Mixture, Tile

cdef extern from *:
    enum:
        STRIP  # rows for which four running sums fit in registers; the build sets it


cdef struct Component:
    double* mean
    double* lower  # L
    double* log_height
    double* precision
    double* whitener  # W, followed by three rows of zeros


cdef inline Component component_of(const Mixture* m, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t d = m.columns
    cdef double* constants = constants_of(m, j)
    return Component(
        parameters_of(m, j), parameters_of(m, j) + d, constants, constants + 1,
        constants + 1 + d * d,
    )


cdef struct Residuals:
    # Some rows of a tile, less one component's mean.
    Py_ssize_t d
    Py_ssize_t rows
    Py_ssize_t stride
    double* lines
    double* weights
    # For a run of rows that lack the same cells:
    Py_ssize_t n_gaps
    Py_ssize_t* order  # the missing columns, then the others
    double* factor  # C, where Λ_MM = C C'
    double* vectors  # room for two


cdef inline Residuals residuals_in(const Mixture* m, Tile* tile) noexcept nogil:
    cdef Py_ssize_t d = m.columns
    cdef double* numbers = tile.work + m.work_lines * tile.stride
    return Residuals(
        d, tile.padded, tile.stride, tile.work, tile.work + d * tile.stride, 0,
        <Py_ssize_t*>numbers, numbers + d, numbers + d + d * d,
    )


cdef inline void take_rows(
    Residuals* r, const Tile* tile, const double* mean, Py_ssize_t first, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i, c
    cdef const double* x
    cdef double* line
    cdef double centre
    r.rows = rows
    for c in range(r.d):
        x, line, centre = tile.values + c * r.stride + first, r.lines + c * r.stride, mean[c]
        for i in range(rows):
            line[i] = x[i] - centre


cdef inline void take_weighted_rows(
    Residuals* r, Tile* tile, const double* mean, const double* weights
) noexcept nogil:
    """Take the whole tile, or where most weights are negligible just the other rows."""
    cdef Py_ssize_t* chosen = <Py_ssize_t*>tile.first
    cdef Py_ssize_t i, c, count = 0
    for i in range(padded_rows(tile) if r.d > 3 else 0):
        count += weights[i] > 1e-200
    if r.d <= 3 or 2 * count > tile.rows:
        copy(r.weights, weights, padded_rows(tile))
        take_rows(r, tile, mean, 0, padded_rows(tile))
        return
    count = 0
    for i in range(tile.rows):
        chosen[count], r.weights[count] = i, weights[i]
        count += weights[i] > 1e-200
    r.rows = pad(count)
    fill(r.weights + count, 0, r.rows - count)
    for c in range(r.d):
        for i in range(count):
            r.lines[c * r.stride + i] = tile.values[c * r.stride + chosen[i]] - mean[c]
        fill(r.lines + c * r.stride + count, 0, r.rows - count)


# Missing cells

cdef inline void mark_runs(const Residuals* r, double* starts) noexcept nogil:
    """starts = 1 where a row lacks other cells than the row before it."""
    cdef Py_ssize_t i, c
    cdef const double* x
    fill(starts, 0, r.rows)
    for c in range(r.d):
        x = r.lines + c * r.stride
        for i in range(1, r.rows):
            starts[i] = 1 if (x[i] != x[i]) != (x[i - 1] != x[i - 1]) else starts[i]


cdef inline Py_ssize_t begin_run(
    Residuals* r, const double* precision, const double* starts, Py_ssize_t start
) noexcept nogil:
    """Find the gaps of the run that begins at `start`, factor Λ_MM, and return the run's end."""
    cdef Py_ssize_t a, b, n = 0, seen = r.d, stop = start + 1
    while stop < r.rows and starts[stop] == 0:
        stop += 1
    for a in range(r.d):
        if r.lines[a * r.stride + start] == r.lines[a * r.stride + start]:
            seen -= 1
            r.order[seen] = a
        else:
            r.order[n] = a
            n += 1
    r.n_gaps = n
    for a in range(n):
        for b in range(a + 1):
            r.factor[a * n + b] = precision[r.order[a] * r.d + r.order[b]]
    cholesky(r.factor, n)
    return stop


cdef inline double* line_at(const Residuals* r, Py_ssize_t place, Py_ssize_t row) noexcept nogil:
    return r.lines + r.order[place] * r.stride + row


cdef inline void fill_gaps(
    Residuals* r, const double* precision, Py_ssize_t start, Py_ssize_t stop, Generator* rng
) noexcept nogil:
    """r_M = -Λ_MM⁻¹ Λ_MO r_O, plus with a generator the mean noise of the row's repeats."""
    cdef Py_ssize_t a, b, i, n = r.n_gaps, rows = stop - start
    cdef double* line
    cdef double inverse
    for a in range(n):
        line, inverse = line_at(r, a, start), 1 / r.factor[a * n + a]
        fill(line, 0, rows)
        for b in range(n, r.d):
            add_scaled(
                line, -inverse * precision[r.order[a] * r.d + r.order[b]], line_at(r, b, start), rows
            )
        for b in range(a):
            add_scaled(line, -inverse * r.factor[a * n + b], line_at(r, b, start), rows)
    for a in reversed(range(n)):
        line, inverse = line_at(r, a, start), 1 / r.factor[a * n + a]
        for i in range(rows if rng else 0):
            if r.weights[start + i] > 0:
                line[i] += normal(rng) / sqrt(r.weights[start + i])
        for b in range(a + 1, n):
            add_scaled(line, -r.factor[b * n + a], line_at(r, b, start), rows)
        for i in range(rows):
            line[i] *= inverse


cdef inline void add_gap_scatter(
    Residuals* r, double freedom, Generator* rng, double* scatter
) noexcept nogil:
    """scatter_MM += a Wishart(freedom, Λ_MM⁻¹) draw by Bartlett's method, or its mean."""
    cdef Py_ssize_t column, a, b, n = r.n_gaps
    cdef double* v = r.vectors
    for column in range(n):
        if rng and column >= freedom:
            return
        fill(v, 0, n)
        v[column] = sqrt(2 * exp(log_gamma(rng, 0.5 * (freedom - column))) if rng else freedom)
        for a in range(column + 1, n if rng else 0):
            v[a] = normal(rng)
        solve_transposed(r.factor, v, n, n)
        for a in range(n):
            for b in range(a + 1):
                scatter[r.order[a] * r.d + r.order[b]] += v[a] * v[b]


cdef inline void marginalise(
    Residuals* r, Component component, double* starts, double* joint
) noexcept nogil:
    """Fill the gaps, and add to `joint` the log of the integral over them."""
    cdef Py_ssize_t i, stop, start = 0
    cdef double volume
    mark_runs(r, starts)
    while start < r.rows:
        stop = begin_run(r, component.precision, starts, start)
        fill_gaps(r, component.precision, start, stop, NULL)
        volume = 0
        for i in range(r.n_gaps):
            volume += HALF_LOG_2PI - log(r.factor[i * r.n_gaps + i])
        for i in range(start, stop):
            joint[i] += -component.log_height[0] if r.n_gaps == r.d else volume
        start = stop


# Densities

cdef inline void add_strip(
    double* joint, const double* lines, Py_ssize_t stride, Py_ssize_t d, Component component
) noexcept nogil:
    """joint += log height - |W r|² / 2, four rows of W at a time."""
    cdef double squares[STRIP]
    cdef double z0[STRIP]
    cdef double z1[STRIP]
    cdef double z2[STRIP]
    cdef double z3[STRIP]
    cdef const double* w
    cdef const double* r
    cdef Py_ssize_t a, b, i
    fill(squares, 0, STRIP)
    for a in range(0, d, 4):
        for i in range(STRIP):
            z0[i] = z1[i] = z2[i] = z3[i] = 0
        for b in range(min(a + 4, d)):
            w, r = component.whitener + a * d + b, lines + b * stride
            for i in range(STRIP):
                z0[i] += w[0] * r[i]
                z1[i] += w[d] * r[i]
                z2[i] += w[2 * d] * r[i]
                z3[i] += w[3 * d] * r[i]
        for i in range(STRIP):
            squares[i] += (z0[i] * z0[i] + z1[i] * z1[i]) + (z2[i] * z2[i] + z3[i] * z3[i])
    for i in range(STRIP):
        joint[i] += component.log_height[0] - 0.5 * squares[i]


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint _normalised) noexcept nogil:
    cdef Residuals r = residuals_in(m, tile)
    cdef Component component
    cdef Py_ssize_t j, start
    cdef double* joint
    for j in range(m.k):
        component, joint = component_of(m, j), tile.joint + j * tile.stride
        take_rows(&r, tile, component.mean, 0, padded_rows(tile))
        if tile.missing:
            marginalise(&r, component, tile.second, joint)
        for start from 0 <= start < tile.rows by STRIP:
            add_strip(joint + start, r.lines + start, r.stride, r.d, component)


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


cdef inline void complete(
    Residuals* r, const double* precision, double* starts, Generator* rng, double* scatter
) noexcept nogil:
    """Draw the missing cells, or with no generator average over them."""
    cdef Py_ssize_t i, stop, start = 0
    cdef double weight
    mark_runs(r, starts)
    while start < r.rows:
        stop, weight = begin_run(r, precision, starts, start), 0
        fill_gaps(r, precision, start, stop, rng)
        for i in range(start, stop if r.n_gaps else 0):
            # Repeats of a row also scatter about their own mean.
            weight += max(r.weights[i] - 1, 0) if rng else r.weights[i]
        add_gap_scatter(r, weight, rng, scatter)
        start = stop


cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* rng, double* statistics
) noexcept nogil:
    cdef Residuals r = residuals_in(m, tile)
    cdef Component component
    cdef Py_ssize_t i, j, a, b, d = r.d
    cdef double* cell
    cdef double* line
    cdef double* weighted = tile.first
    cdef double count, shift
    for j in range(m.k):
        component, cell = component_of(m, j), statistics + j * m.n_statistics
        count = line_sum(tile.joint + j * tile.stride, tile.padded)
        if not count > 1e-190:
            continue
        take_weighted_rows(&r, tile, component.mean, tile.joint + j * tile.stride)
        if tile.missing:
            complete(&r, component.precision, tile.second, rng, cell + 1 + d)
        for a in range(d):
            line = r.lines + a * r.stride
            shift = line_dot(line, r.weights, r.rows) / count
            r.vectors[a] = component.mean[a] + shift
            for i in range(pad(r.rows)):
                line[i] -= shift
                weighted[i] = r.weights[i] * line[i]
            for b in range(a + 1):
                cell[1 + d + a * d + b] += line_dot(weighted, r.lines + b * r.stride, r.rows)
        merge_means(cell, count, r.vectors, d)
