"""Jumps of normal components. An independent column is a multivariate normal of dimension 1."""
from libc.math cimport INFINITY, M_LN2, M_PI, fabs, lgamma, log, sqrt

from mixwell._core.families.cells cimport (
    n_cells, owns_variance, parameters_of, prior_of, sharers,
)
from mixwell._core.families.multivariate_normal cimport WishartPrior, add_scatter, prior_for
from mixwell._core.families.normal cimport NormalPrior
from mixwell._core.jumps.geometry cimport Geometry, Setting
from mixwell._core.maths.incomplete_gamma cimport log_gamma_cdf
from mixwell._core.maths.special cimport HALF_LOG_2PI
from mixwell._core.maths.triangular cimport (
    add_outer, add_scaled, cholesky, dot, gram, invert, solve, solve_transposed,
)
from mixwell._core.tiles.lines cimport copy, fill
from mixwell._core.types cimport Mixture, Prior


cdef inline bint stores_variance(const Mixture* m) noexcept nogil:
    """As independent normals do; a multivariate one stores a Cholesky factor."""
    return m.family.summit != NULL


cdef inline void read_lower(const Mixture* m, Py_ssize_t cell, double* lower) noexcept nogil:
    copy(lower, parameters_of(m, cell) + m.n_location, m.n_location * m.n_location)
    if stores_variance(m):
        lower[0] = sqrt(lower[0])


cdef inline WishartPrior wishart_prior(
    const Mixture* m, const Prior* prior, Py_ssize_t cell, double* space
) noexcept nogil:
    """The cell's prior given β. What has to be derived goes in `space`, of d² + 1 numbers."""
    cdef Py_ssize_t a, d = m.n_location
    cdef const NormalPrior* normal = <const NormalPrior*>prior_of(m, prior, cell)
    cdef WishartPrior own
    if stores_variance(m):
        space[0], space[1] = 2 * normal.scale, 1 / (normal.sd * normal.sd)
        own = WishartPrior(&normal.loc, space + 1, 2 * normal.shape, space, &normal.floor)
    else:
        own = prior_for(m, prior, cell)
    if prior.hyperprior:
        fill(space, 0, d * d)
        for a in range(d):
            space[a * d + a] = 2 * m.scales[cell % m.factors + a]
        own.scale = space
    return own


cdef inline double log_determinant(const double* lower, Py_ssize_t d) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t a
    for a in range(d):
        total += log(lower[a * d + a])
    return total


cdef inline double log_mass_above_floor(
    const double* root, double df, const double* floor, Py_ssize_t d
) noexcept nogil:
    """Under InvWishart(df, root root'), whose squared pivots are independent inverse gammas."""
    cdef double pivot, total = 0
    cdef Py_ssize_t a
    for a in range(d):
        pivot = root[a * d + a]
        total += log_gamma_cdf(0.5 * (df - d + 1 + a), 0.5 * pivot * pivot / floor[a])
    return total


cdef inline double log_prior_mass(const Mixture* m, Setting setting) noexcept nogil:
    """The chance, given β, that one more component's variances lie above their floors."""
    cdef Py_ssize_t cell, d = m.n_location
    cdef WishartPrior own
    cdef double total = 0
    for cell in range(0 if setting.prior.shared_variance else m.factors):
        own = wishart_prior(m, setting.prior, cell, setting.work + d * d)
        copy(setting.work, own.scale, d * d)
        cholesky(setting.work, d)
        total += log_mass_above_floor(setting.work, own.df, own.floor, d)
    return total


cdef inline double mean_log_density(
    const double* mean, WishartPrior own, const double* rows, Py_ssize_t d, double* factor
) noexcept nogil:
    """N(x̄ + Q⁻¹ P (loc - x̄), Q⁻¹), where `factor` holds the precision Q."""
    cdef const double* centre = rows + 1 if rows[0] > 0 else own.loc
    cdef double* pull = factor + d * d
    cdef double z, total = 0
    cdef Py_ssize_t a, b
    cholesky(factor, d)
    fill(pull, 0, d)
    for a in range(d):
        add_scaled(pull, own.loc[a] - centre[a], own.precision + a * d, d)
    solve(factor, pull, d)
    solve_transposed(factor, pull, d, d)
    for a in range(d):
        z = 0
        for b in range(a, d):
            z += factor[b * d + a] * (mean[b] - centre[b] - pull[b])
        total -= 0.5 * z * z + HALF_LOG_2PI
    return total + log_determinant(factor, d)


cdef inline double inverse_wishart_log_density(
    const double* lower, const double* root, double df, Py_ssize_t d, double* column
) noexcept nogil:
    cdef double total = df * (log_determinant(root, d) - 0.5 * d * M_LN2)
    cdef Py_ssize_t a, b
    total -= (df + d + 1) * log_determinant(lower, d) + 0.25 * d * (d - 1) * log(M_PI)
    for a in range(d):
        for b in range(d):
            column[b] = root[b * d + a]
        solve(lower, column, d)
        total -= 0.5 * dot(column, column, d) + lgamma(0.5 * (df - a))
    return total


cdef inline double log_density(
    const Mixture* m, Setting setting, const Mixture* launch, const double* statistics
) noexcept nogil:
    cdef Py_ssize_t cell, other, j, d = m.n_location, room = m.n_coordinates + 1
    cdef double* lower = setting.work
    cdef double* matrix = lower + room
    cdef double* spare = matrix + room
    cdef const double* rows
    cdef WishartPrior own
    cdef double total = 0
    for cell in range(n_cells(m)):
        own = wishart_prior(m, setting.prior, cell, spare + room)
        rows = statistics + cell * m.n_statistics
        copy(matrix, own.precision, d * d)
        if launch:
            read_lower(launch, cell, lower)
            invert(lower, spare, d)
            gram(spare, lower, d)
            add_scaled(matrix, rows[0], lower, d * d)
        total += mean_log_density(parameters_of(m, cell), own, rows, d, matrix)
        if not owns_variance(m, setting.prior, cell):
            continue
        copy(matrix, own.scale, d * d)
        for j in range(sharers(m, setting.prior) if launch else 0):
            other = cell + j * m.factors
            rows = statistics + other * m.n_statistics
            own.df += rows[0]
            add_scatter(rows, parameters_of(m, other), d, matrix, spare)
        cholesky(matrix, d)
        read_lower(m, cell, lower)
        total += inverse_wishart_log_density(lower, matrix, own.df, d, spare)
        if launch:
            total -= log_mass_above_floor(matrix, own.df, own.floor, d)
    return total


cdef inline void read(const Mixture* m, Py_ssize_t cell, double* moments) noexcept nogil:
    cdef Py_ssize_t a, b, d = m.n_location
    cdef const double* lower = parameters_of(m, cell) + d
    copy(moments, parameters_of(m, cell), m.n_coordinates)
    for a in range(0 if stores_variance(m) else d):
        for b in range(a + 1):
            moments[d + a * d + b] = dot(lower + a * d, lower + b * d, b + 1)


cdef inline bint write(
    Mixture* m, Setting setting, Py_ssize_t cell, const double* moments
) noexcept nogil:
    cdef Py_ssize_t a, j, d = m.n_location
    cdef const double* floor = wishart_prior(m, setting.prior, cell, setting.work).floor
    cdef double* lower = parameters_of(m, cell) + d
    cdef double variance
    copy(parameters_of(m, cell), moments, m.n_coordinates)
    if not stores_variance(m):
        cholesky(lower, d)
    for a in range(d):
        variance = lower[0] if stores_variance(m) else lower[a * d + a] * lower[a * d + a]
        # `cholesky` raises a pivot that is not positive to the level of rounding.
        if not (floor[a] <= variance < 1e300 and variance > 1e-12 * fabs(moments[d + a * d + a])):
            return False
        if not (moments[d + a * d + a] > 0 and fabs(moments[a]) < INFINITY):
            return False
    for j in range(m.k if setting.prior.shared_variance else 0):
        if j != cell // m.factors:
            copy(parameters_of(m, j * m.factors + cell % m.factors) + d, lower, d * d)
    return True


cdef inline void apply_lower(
    const double* lower, double* x, Py_ssize_t d, bint inverse
) noexcept nogil:
    cdef Py_ssize_t a
    if inverse:
        solve(lower, x, d)
    else:
        for a in reversed(range(d)):
            x[a] = dot(lower + a * d, x, a + 1)


cdef inline double rescale(
    const Mixture* m, Setting setting, Py_ssize_t cell, double* change, bint back
) noexcept nogil:
    """The mean changes by L z, and the covariance by L Z L' for a symmetric Z."""
    cdef Py_ssize_t a, b, d = m.n_location
    cdef double* lower = setting.work
    cdef double* half = lower + d * d
    cdef double* square = change + d
    read_lower(m, cell, lower)
    apply_lower(lower, change, d, back)
    if setting.prior.shared_variance:
        return log_determinant(lower, d)
    for a in range(d):
        for b in range(d):
            half[a * d + b] = square[max(a, b) * d + min(a, b)]
        apply_lower(lower, half + a * d, d, back)
    for a in range(d):
        for b in range(d):
            square[a * d + b] = half[b * d + a]
        apply_lower(lower, square + a * d, d, back)
    return (d + 2) * log_determinant(lower, d)


cdef inline void add_gap(
    const Mixture* m, double* moments, double share, const double* gap
) noexcept nogil:
    """Pooling adds the spread between two means to the covariance."""
    add_outer(moments + m.n_location, share, gap, m.n_location)


cdef inline void make_round(
    const Mixture* m, Setting setting, Py_ssize_t cell, double* moments
) noexcept nogil:
    """Give a covariance the shape of the prior's scale, so that it no longer hides a gap."""
    cdef Py_ssize_t a, d = m.n_location
    cdef const double* scale = wishart_prior(m, setting.prior, cell, setting.work).scale
    cdef double ratio = 0
    for a in range(d):
        ratio += moments[d + a * d + a] / scale[a * d + a] / d
    fill(moments + d, 0, d * d)
    add_scaled(moments + d, ratio, scale, d * d)


cdef inline Geometry gaussian_geometry() noexcept nogil:
    return Geometry(log_density, read, write, rescale)
