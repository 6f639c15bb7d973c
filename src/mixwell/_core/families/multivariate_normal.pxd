"""Multivariate normal components: their parameters and prior.

μ ~ N(loc, P⁻¹), and Σ = L L' ~ InvWishart(df, Ψ) given L_aa² >= floor_a. Under a hyperprior,
Ψ = 2 diag(β). Coordinates: μ and L, with log(L_aa² - floor_a) on the diagonal.
"""
from libc.math cimport INFINITY, NAN, exp, log, sqrt

from mixwell._core.families.cells cimport (
    location_is_free, log_excess, log_hyperprior, owns_variance, prior_of, sharers, update_scale,
)
from mixwell._core.families.multivariate_residuals cimport Component, component_of
from mixwell._core.families.multivariate_rows cimport (
    accumulate, add_log_density, log_ratio, merge, work_lines,
)
from mixwell._core.maths.elementary cimport larger
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport HALF_LOG_2PI
from mixwell._core.maths.triangular cimport (
    add_outer, add_scaled, cholesky, dot, gram, invert, solve, solve_transposed,
)
from mixwell._core.maths.variates cimport inverse_gamma_or_mode, normal_or_mode
from mixwell._core.tiles.lines cimport copy, fill
from mixwell._core.types cimport Family, Mixture, Prior


cdef struct WishartPrior:
    const double* loc
    const double* precision
    double df
    const double* scale
    const double* floor


cdef inline WishartPrior prior_for(
    const Mixture* m, const Prior* prior, Py_ssize_t j
) noexcept nogil:
    cdef Py_ssize_t d = m.columns
    cdef const double* loc = prior_of(m, prior, j)
    cdef const double* df = loc + d + d * d
    return WishartPrior(loc, loc + d, df[0], df + 1, df + 1 + d * d)


cdef inline void measure(Mixture* m) noexcept nogil:
    cdef Py_ssize_t d = m.columns
    m.factors, m.n_constants = 1, 1 + d * d + (d + 3) * d
    m.n_statistics, m.n_prior = 1 + d + d * d, 1 + 2 * (d + d * d)
    m.n_parameters, m.n_coordinates, m.n_location = d + d * d, d + d * d, d
    m.work_lines, m.work_numbers = work_lines(d), 2 * d * d + 3 * d


cdef inline void prepare(Mixture* m) noexcept nogil:
    cdef Py_ssize_t j, a, d = m.columns
    cdef Component component
    for j in range(m.k):
        component = component_of(m, j)
        invert(component.lower, component.whitener, d)
        fill(component.whitener + d * d, 0, 3 * d)
        gram(component.whitener, component.precision, d)
        component.log_height[0] = -d * HALF_LOG_2PI
        for a in range(d):
            component.log_height[0] -= log(component.lower[a * d + a])


cdef inline void start_scatter(
    const Mixture* m, const Prior* prior, Py_ssize_t j, double* scatter
) noexcept nogil:
    """scatter = Ψ."""
    cdef Py_ssize_t a, d = m.columns
    if not prior.hyperprior:
        copy(scatter, prior_for(m, prior, j).scale, d * d)
        return
    fill(scatter, 0, d * d)
    for a in range(d):
        scatter[a * d + a] = 2 * m.scales[a]


cdef inline void add_scatter(
    const double* cell, const double* mean, Py_ssize_t d, double* scatter, double* offset
) noexcept nogil:
    """scatter += Σ (x - mean)(x - mean)', in the lower triangle; offset = x̄ - mean."""
    cdef Py_ssize_t a
    for a in range(d):
        offset[a] = cell[1 + a] - mean[a]
    add_scaled(scatter, 1, cell + 1 + d, d * d)
    add_outer(scatter, cell[0], offset, d)


cdef inline void update_mean(
    Mixture* m, WishartPrior own, Component component, const double* cell, Generator* rng
) noexcept nogil:
    """μ ~ N(x̄ + Q⁻¹ P (loc - x̄), Q⁻¹), where Q = P + n Λ."""
    cdef Py_ssize_t a, d = m.columns
    cdef double* factor = m.work
    cdef double* pull = factor + d * d
    cdef const double* centre = cell + 1 if cell[0] > 0 else own.loc
    copy(factor, own.precision, d * d)
    add_scaled(factor, cell[0], component.precision, d * d)
    cholesky(factor, d)
    fill(pull, 0, d)
    for a in range(d):
        add_scaled(pull, own.loc[a] - centre[a], own.precision + a * d, d)
    solve(factor, pull, d)
    for a in range(d):
        pull[a] += normal_or_mode(rng)
    solve_transposed(factor, pull, d, d)
    for a in range(d):
        component.mean[a] = centre[a] + pull[a]


cdef inline void update_lower(
    double* lower, double* bartlett, double df, const double* floor, Py_ssize_t d, Generator* rng
) noexcept nogil:
    """From a scale matrix C C' in `lower` to L = C B⁻¹, where B' B ~ Wishart(df, I)."""
    cdef Py_ssize_t a, b
    cdef double pivot, shape
    cholesky(lower, d)
    for a in range(d):
        for b in range(a):
            bartlett[a * d + b] = normal_or_mode(rng)
        pivot, shape = lower[a * d + a], 0.5 * (df - d + 1 + a if rng else df + d - 1)
        bartlett[a * d + a] = pivot / sqrt(
            inverse_gamma_or_mode(rng, shape, 0.5 * pivot * pivot, floor[a])
        )
        solve_transposed(bartlett, lower + a * d, d, a + 1)


cdef inline void update(
    Mixture* m, const Prior* prior, const double* statistics, Generator* rng
) noexcept nogil:
    cdef Py_ssize_t j, other, d = m.columns
    cdef double* scatter = m.work
    cdef const double* cell
    cdef WishartPrior own
    for j in range(m.k):
        own, cell = prior_for(m, prior, j), statistics + j * m.n_statistics
        if location_is_free(prior, j) and cell[0] + own.precision[0] > 0:
            update_mean(m, own, component_of(m, j), cell, rng)
    for j in range(m.k):
        if not owns_variance(m, prior, j):
            continue
        own = prior_for(m, prior, j)
        start_scatter(m, prior, j, scatter)
        for other in range(j, j + sharers(m, prior)):
            cell = statistics + other * m.n_statistics
            own.df += cell[0]
            add_scatter(cell, component_of(m, other).mean, d, scatter, scatter + d * d)
        if own.df + d + 1 > 1e-9:  # else a flat prior has met no rows
            update_lower(scatter, scatter + d * d, own.df, own.floor, d, rng)
            for other in range(j, j + sharers(m, prior)):
                copy(component_of(m, other).lower, scatter, d * d)


cdef inline void update_scales(Mixture* m, const Prior* prior, Generator* rng) noexcept nogil:
    cdef Py_ssize_t a, j, d = m.columns
    cdef double shape, rate
    for a in range(d):
        shape = rate = 0
        for j in range(m.k):
            if owns_variance(m, prior, j):
                shape += 0.5 * prior_for(m, prior, j).df
                rate += component_of(m, j).precision[a * d + a]
        update_scale(m, prior, a, shape, rate, rng)


cdef inline void to_coordinates(const Mixture* m, const Prior* prior, double* u) noexcept nogil:
    cdef Py_ssize_t j, a, d = m.columns
    cdef double* row
    cdef double floor
    copy(u, m.parameters, m.k * m.n_parameters)
    for j in range(m.k):
        for a in range(d):
            row, floor = u + j * m.n_parameters + d + a * d, prior_for(m, prior, j).floor[a]
            row[a] = log(larger(row[a] * row[a] - floor, 1e-17 * floor))
            fill(row + a + 1, NAN, d - a - 1)


cdef inline void from_coordinates(Mixture* m, const Prior* prior, const double* u) noexcept nogil:
    cdef Py_ssize_t j, a, d = m.columns
    cdef Component component
    cdef const double* row
    for j in range(m.k):
        component = component_of(m, j)
        copy(component.mean, u + j * m.n_parameters, d)
        for a in range(0 if prior.held[2 * j + 1] else d):
            row = u + j * m.n_parameters + d + a * d
            copy(component.lower + a * d, row, a)
            component.lower[a * d + a] = sqrt(prior_for(m, prior, j).floor[a] + exp(row[a]))


cdef inline double mean_log_prior(
    WishartPrior own, const double* mean, Py_ssize_t d, double* gradient
) noexcept nogil:
    cdef Py_ssize_t a
    cdef double total = 0
    fill(gradient, 0, d)
    for a in range(d):
        add_scaled(gradient, own.loc[a] - mean[a], own.precision + a * d, d)
    for a in range(d):
        total -= 0.5 * (own.loc[a] - mean[a]) * gradient[a]
    return total


cdef inline void trace_gradient(
    Component component, double* scatter, double* product, Py_ssize_t d, double* gradient
) noexcept nogil:
    """The gradient of -tr(Λ S) / 2 in L: the lower triangle of Λ S W'."""
    cdef Py_ssize_t a, b
    for a in range(d):
        for b in range(a):
            scatter[b * d + a] = scatter[a * d + b]
    fill(product, 0, d * d)
    for a in range(d):
        for b in range(d):
            add_scaled(product + a * d, component.precision[a * d + b], scatter + b * d, d)
        for b in range(a + 1):
            gradient[a * d + b] = dot(product + a * d, component.whitener + b * d, b + 1)


cdef inline double log_prior(
    const Mixture* m, const Prior* prior, const double* statistics, double jacobian,
    double* gradient,
) noexcept nogil:
    cdef Py_ssize_t j, a, d = m.columns
    cdef double* scatter = m.work
    cdef double* offset = scatter + 2 * d * d
    cdef double* slope
    cdef const double* cell
    cdef Component component
    cdef WishartPrior own
    cdef double pivot, excess, power, term, total = 0
    cdef bint owner
    for j in range(m.k):
        component, own = component_of(m, j), prior_for(m, prior, j)
        cell, slope = statistics + j * m.n_statistics, gradient + j * m.n_coordinates
        term = mean_log_prior(own, component.mean, d, slope)
        total += term if location_is_free(prior, j) else 0

        owner = owns_variance(m, prior, j)
        fill(scatter, 0, d * d)
        if owner:
            start_scatter(m, prior, j, scatter)
            total -= 0.5 * dot(scatter, component.precision, d * d)
        add_scatter(cell, component.mean, d, scatter, offset)
        for a in range(d):
            slope[a] += cell[0] * dot(component.precision + a * d, offset, d)
        trace_gradient(component, scatter, scatter + d * d, d, slope + d)

        for a in range(d):
            # The Jacobian of L → Σ is Π L_aa^(d - a), and dL_aa / du = excess / 2 L_aa.
            pivot = component.lower[a * d + a]
            excess = pivot * pivot - own.floor[a]
            power = jacobian * (d - a - 1) - (own.df + d + 1) if owner else 0
            if owner:
                total += power * log(pivot) + (log_excess(excess) if jacobian else 0)
                total += 0.5 * own.df * log(m.scales[a]) if prior.hyperprior and not jacobian else 0
            term = slope[d + a * d + a] + (power - cell[0]) / pivot
            slope[d + a * d + a] = term * excess / (2 * pivot) + (jacobian if owner else 0)
    for a in range(d if prior.hyperprior and not jacobian else 0):
        total += log_hyperprior(m, prior, a)
    return total


cdef inline void describe_multivariate_normal(Family* family) noexcept nogil:
    family.name = b"multivariate_normal"
    family.lowest = -INFINITY
    family.measure, family.prepare = measure, prepare
    family.add_log_density, family.log_ratio = add_log_density, log_ratio
    family.accumulate, family.merge = accumulate, merge
    family.update, family.update_scales = update, update_scales
    family.to_coordinates, family.from_coordinates = to_coordinates, from_coordinates
    family.log_prior = log_prior
