"""A tile's rows less the mean of one multivariate normal, with their missing cells completed.

With Σ = L L', a component keeps W = L⁻¹ and the precision Λ = W' W. Given a row's observed
cells O, its missing cells M are normal with precision Λ_MM, about the point that minimises
r' Λ r, and that minimum is the quadratic form of the marginal density.
"""
from libc.math cimport exp, log, sqrt

from mixwell._core.families.cells cimport constants_of, parameters_of
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport HALF_LOG_2PI
from mixwell._core.maths.triangular cimport add_scaled, cholesky, solve_transposed
from mixwell._core.maths.variates cimport log_gamma, normal
from mixwell._core.tiles.lines cimport fill
from mixwell._core.types cimport Mixture, Tile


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


cdef inline void take_chosen_rows(
    Residuals* r, const Tile* tile, const double* mean, const Py_ssize_t* chosen, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i, c
    r.rows = rows
    for c in range(r.d):
        for i in range(rows):
            r.lines[c * r.stride + i] = tile.values[c * r.stride + chosen[i]] - mean[c]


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
    cdef Py_ssize_t a, b, missing, n = 0, last = r.d - 1, stop = start + 1
    while stop < r.rows and starts[stop] == 0:
        stop += 1
    for a in range(r.d):
        # Written to both ends, as gaps fall too irregularly for a branch.
        missing = r.lines[a * r.stride + start] != r.lines[a * r.stride + start]
        r.order[n] = r.order[last] = a
        n, last = n + missing, last - (1 - missing)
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
    cdef const double* pulls
    cdef double inverse, pull
    for a in range(n):
        line, inverse = line_at(r, a, start), 1 / r.factor[a * n + a]
        pulls = precision + r.order[a] * r.d
        if rows < 4:  # too short for vectors
            for i in range(rows):
                pull = 0
                for b in range(n, r.d):
                    pull += pulls[r.order[b]] * line_at(r, b, start)[i]
                line[i] = -inverse * pull
        else:
            fill(line, 0, rows)
            for b in range(n, r.d):
                add_scaled(line, -inverse * pulls[r.order[b]], line_at(r, b, start), rows)
        for b in range(a):
            add_scaled(line, -inverse * r.factor[a * n + b], line_at(r, b, start), rows)
    for a in reversed(range(n)):
        line, inverse = line_at(r, a, start), 1 / r.factor[a * n + a]
        for i in range(rows if rng else 0):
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
