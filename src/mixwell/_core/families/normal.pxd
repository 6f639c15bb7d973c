"""Normal components, over independent columns.

μ ~ N(loc, sd²), and σ² ~ InvGamma(shape, scale) given σ² >= floor.
Coordinates: μ and log(σ² - floor).
"""
from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt

from mixwell._core.families.cells cimport (
    location_is_free, log_excess, log_hyperprior, n_cells, owns_variance, sharers, update_scale,
)
from mixwell._core.maths.elementary cimport larger, rounding_error, smaller, times, vector_exp
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.special cimport (
    HALF_LOG_2PI, NormalInterval, mills_ratio, normal_excess_moments, normal_log_probability,
    scaled_mass, standardise,
)
from mixwell._core.maths.variates cimport inverse_gamma_or_mode, normal_excess, normal_or_mode
from mixwell._core.tiles.layout cimport padded_rows
from mixwell._core.tiles.lines cimport copy, merge_moments, weighted_moments
from mixwell._core.types cimport LANES, Family, Mixture, Moments, Prior, Tile


cdef struct Normal:
    double mean
    double variance


cdef struct NormalConstants:
    double inverse_sd
    double half_precision
    double log_height


cdef struct NormalPrior:
    double loc
    double sd
    double shape
    double scale
    double floor


cdef inline void measure(Mixture* m) noexcept nogil:
    m.factors, m.n_constants, m.n_statistics, m.n_prior = m.columns, 3, 3, 5
    m.n_parameters, m.n_coordinates, m.n_location = 2, 2, 1


cdef inline void prepare(Mixture* m) noexcept nogil:
    cdef Py_ssize_t cell
    cdef double variance
    for cell in range(n_cells(m)):
        variance = (<Normal*>m.parameters)[cell].variance
        (<NormalConstants*>m.constants)[cell] = NormalConstants(
            1 / sqrt(variance), 0.5 / variance, -0.5 * log(variance) - HALF_LOG_2PI
        )


# Densities

cdef inline void add_terms(const Mixture* m, Tile* tile, bint missing) noexcept nogil:
    cdef double total[LANES]
    cdef double mean, offset, term
    cdef NormalConstants constants
    cdef const double* x
    cdef Py_ssize_t start, i, j, c
    for j in range(m.k):
        for start from 0 <= start < tile.padded by LANES:
            copy(total, tile.joint + j * tile.stride + start, LANES)
            for c in range(m.columns):
                x = tile.values + c * tile.stride + start
                mean = (<Normal*>m.parameters)[j * m.columns + c].mean
                constants = (<NormalConstants*>m.constants)[j * m.columns + c]
                for i in range(LANES):
                    offset = x[i] - mean
                    term = constants.log_height - offset * constants.half_precision * offset
                    total[i] += 0 if missing and x[i] != x[i] else term
            copy(tile.joint + j * tile.stride + start, total, LANES)


cdef inline void add_log_density(const Mixture* m, Tile* tile, bint _normalised) noexcept nogil:
    if tile.missing:
        add_terms(m, tile, True)
    else:
        add_terms(m, tile, False)


cdef inline double narrow_over_wide(double x, Normal narrow, Normal wide) noexcept nogil:
    """log f_narrow - log f_wide, with z² - w² as (z - w)(z + w) and neither factor cancelling."""
    cdef double s = sqrt(narrow.variance), t = sqrt(wide.variance)
    cdef double a = x - narrow.mean, b = x - wide.mean
    cdef double both = (a + b) + (rounding_error(x, -narrow.mean) + rounding_error(x, -wide.mean))
    cdef double stretch = times((wide.variance - narrow.variance) / (s + t) / t / s, a)
    return log(t / s) - 0.5 * times((wide.mean - narrow.mean) / t + stretch, both / t + stretch)


cdef inline double log_ratio(
    const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
) noexcept nogil:
    cdef double x, total = 0
    cdef Normal own, other
    cdef Py_ssize_t c
    for c in range(m.columns):
        x = tile.values[c * tile.stride + row]
        own = (<Normal*>m.parameters)[j * m.columns + c]
        other = (<Normal*>m.parameters)[r * m.columns + c]
        if x == x and own.variance <= other.variance:
            total += narrow_over_wide(x, own, other)
        elif x == x:
            total -= narrow_over_wide(x, other, own)
    return total


cdef inline double summit(const Mixture* m, Py_ssize_t j, double* location) noexcept nogil:
    location[0] = (<Normal*>m.parameters)[j].mean
    return (<NormalConstants*>m.constants)[j].log_height


# Intervals

cdef inline void log_probability(const Mixture* m, Tile* tile) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double mean, inverse_sd, value
    cdef NormalInterval z
    cdef const double* low = tile.values
    cdef const double* high = tile.upper
    cdef double* near = tile.first
    cdef double* far = tile.second
    cdef double* width = tile.top
    cdef double* mass = tile.rest
    cdef double* joint
    for j in range(m.k):
        joint, mean = tile.joint + j * tile.stride, (<Normal*>m.parameters)[j].mean
        inverse_sd = (<NormalConstants*>m.constants)[j].inverse_sd
        for i in range(padded_rows(tile)):
            z = standardise(low[i], high[i], mean, inverse_sd)
            near[i], far[i], width[i] = z.near, z.far, z.width
        for i in range(padded_rows(tile)):
            mass[i] = scaled_mass(NormalInterval(near[i], far[i], width[i], 1))
        for i in range(padded_rows(tile)):
            value = normal_log_probability(near[i], mass[i])
            joint[i] = value if low[i] < high[i] else joint[i]


cdef inline void add_tail(
    const Mixture* m, Tile* tile, Py_ssize_t j, double weight, bint upper
) noexcept nogil:
    cdef double z, beyond, mean = (<Normal*>m.parameters)[j].mean
    cdef double scale = (<NormalConstants*>m.constants)[j].inverse_sd * (1 if upper else -1)
    cdef Py_ssize_t i
    for i in range(padded_rows(tile)):
        z = (tile.values[i] - mean) * scale
        beyond = vector_exp(-0.5 * z * z - HALF_LOG_2PI) * mills_ratio(fabs(z))
        tile.first[i] += weight * (beyond if z > 0 else 1 - beyond)


cdef inline double log_reach(
    const Mixture* m, Py_ssize_t j, double low, double high, double _size, double* anchor
) noexcept nogil:
    cdef double mean = (<Normal*>m.parameters)[j].mean
    cdef double inverse_sd = (<NormalConstants*>m.constants)[j].inverse_sd
    anchor[0] = low if mean <= low else high if mean >= high else NAN
    return log(scaled_mass(standardise(low, high, mean, inverse_sd))) - log(inverse_sd)


cdef inline Moments truncated(
    const Mixture* m, Py_ssize_t j, double low, double high, double _size, Generator* rng
) noexcept nogil:
    cdef Normal normal = (<Normal*>m.parameters)[j]
    cdef double inverse_sd = (<NormalConstants*>m.constants)[j].inverse_sd
    cdef NormalInterval z = standardise(low, high, normal.mean, inverse_sd)
    cdef double x, variance = 0, step = normal.variance * inverse_sd * z.sign
    cdef double excess = normal_excess(rng, z) if rng else normal_excess_moments(z, &variance)
    if z.near > -1:  # measured from the near end, a far tail keeps its digits
        x = (high if z.sign < 0 else low) + step * excess
    else:
        x = normal.mean + step * (z.near + excess)
    return Moments(1, smaller(larger(x, low), high), variance * normal.variance)


# Statistics

cdef inline void accumulate(
    const Mixture* m, Tile* tile, Generator* _rng, double* statistics
) noexcept nogil:
    cdef Py_ssize_t i, j, c, cell
    cdef const double* x
    cdef const double* weights
    cdef double guess
    for c in range(m.columns):
        for j in range(m.k):
            x, weights = tile.values + c * tile.stride, tile.joint + j * tile.stride
            cell = j * m.columns + c
            guess = (<Normal*>m.parameters)[cell].mean
            if tile.missing:
                for i in range(padded_rows(tile)):
                    tile.first[i] = x[i] if x[i] == x[i] else guess
                for i in range(padded_rows(tile)):
                    tile.second[i] = weights[i] * (x[i] == x[i])
                x, weights = tile.first, tile.second
            merge_moments(
                <Moments*>statistics + cell, weighted_moments(x, weights, guess, tile.padded)
            )


cdef inline void merge(const Mixture* _m, double* cell, const double* other) noexcept nogil:
    merge_moments(<Moments*>cell, (<const Moments*>other)[0])


cdef inline void absorb(double* cell, Moments rows, double _size) noexcept nogil:
    merge_moments(<Moments*>cell, rows)


cdef inline double squares_about(Moments rows, double mean) noexcept nogil:
    return rows.scatter + rows.count * (rows.mean - mean) * (rows.mean - mean)


# Parameters

cdef inline NormalPrior prior_for(
    const Mixture* m, const Prior* prior, Py_ssize_t cell
) noexcept nogil:
    cdef NormalPrior own = (<const NormalPrior*>prior.cells)[cell]
    if prior.hyperprior:
        own.scale = m.scales[cell % m.columns]
    return own


cdef inline void update(
    Mixture* m, const Prior* prior, const double* statistics, Generator* rng
) noexcept nogil:
    cdef Normal* normals = <Normal*>m.parameters
    cdef const Moments* rows = <const Moments*>statistics
    cdef NormalPrior own
    cdef double evidence, precision, variance
    cdef Py_ssize_t cell, other, j
    for cell in range(n_cells(m)):
        own = (<const NormalPrior*>prior.cells)[cell]
        evidence = rows[cell].count / normals[cell].variance
        precision = evidence + 1 / (own.sd * own.sd)
        if location_is_free(prior, cell) and precision > 0:
            # A step from the better informed of the two centres keeps its digits.
            normals[cell].mean = normal_or_mode(rng) / sqrt(precision) + (
                rows[cell].mean + (own.loc - rows[cell].mean) / (own.sd * own.sd * precision)
                if 2 * evidence > precision
                else own.loc + (rows[cell].mean - own.loc) * (evidence / precision)
            )
    for cell in range(n_cells(m)):
        if not owns_variance(m, prior, cell):
            continue
        own = prior_for(m, prior, cell)
        for j in range(sharers(m, prior)):
            other = cell + j * m.columns
            own.shape += 0.5 * rows[other].count
            own.scale += 0.5 * squares_about(rows[other], normals[other].mean)
        if own.shape > -1:  # else a flat prior has met no rows
            variance = inverse_gamma_or_mode(rng, own.shape, own.scale, own.floor)
            for j in range(sharers(m, prior)):
                normals[cell + j * m.columns].variance = variance


cdef inline void update_scales(Mixture* m, const Prior* prior, Generator* rng) noexcept nogil:
    cdef Py_ssize_t c, j, cell
    cdef double shape, rate
    for c in range(m.columns):
        shape = rate = 0
        for j in range(m.k):
            cell = j * m.columns + c
            if owns_variance(m, prior, cell):
                shape += (<const NormalPrior*>prior.cells)[cell].shape
                rate += 1 / (<Normal*>m.parameters)[cell].variance
        update_scale(m, prior, c, shape, rate, rng)


cdef inline void to_coordinates(const Mixture* m, const Prior* prior, double* u) noexcept nogil:
    cdef Py_ssize_t cell
    cdef Normal normal
    cdef double floor
    for cell in range(n_cells(m)):
        normal, floor = (<Normal*>m.parameters)[cell], (<NormalPrior*>prior.cells)[cell].floor
        u[2 * cell] = normal.mean
        u[2 * cell + 1] = log(larger(normal.variance - floor, 1e-17 * floor))


cdef inline void from_coordinates(Mixture* m, const Prior* prior, const double* u) noexcept nogil:
    cdef Normal* normals = <Normal*>m.parameters
    cdef Py_ssize_t cell
    for cell in range(n_cells(m)):
        normals[cell].mean = u[2 * cell]
        if not prior.held[2 * cell + 1]:
            normals[cell].variance = (<NormalPrior*>prior.cells)[cell].floor + exp(u[2 * cell + 1])


cdef inline double log_prior(
    const Mixture* m, const Prior* prior, const double* statistics, double jacobian,
    double* gradient,
) noexcept nogil:
    cdef Py_ssize_t cell
    cdef Normal normal
    cdef NormalPrior own
    cdef Moments rows
    cdef double z, excess, slope, total = 0
    for cell in range(n_cells(m)):
        normal, own = (<Normal*>m.parameters)[cell], prior_for(m, prior, cell)
        rows = (<const Moments*>statistics)[cell]
        z = (normal.mean - own.loc) / own.sd if location_is_free(prior, cell) else 0
        total -= 0.5 * z * z
        gradient[2 * cell] = rows.count * (rows.mean - normal.mean) / normal.variance - z / own.sd

        excess = normal.variance - own.floor
        slope = 0.5 * (squares_about(rows, normal.mean) / normal.variance - rows.count)
        gradient[2 * cell + 1] = 0
        if owns_variance(m, prior, cell):
            total -= (own.shape + 1) * log(normal.variance) + own.scale / normal.variance
            total += log_excess(excess) if jacobian else 0
            total += own.shape * log(own.scale) if prior.hyperprior and not jacobian else 0
            slope += own.scale / normal.variance - (own.shape + 1)
            gradient[2 * cell + 1] = jacobian
        gradient[2 * cell + 1] += slope * (excess / normal.variance)
    for cell in range(m.columns if prior.hyperprior and not jacobian else 0):
        total += log_hyperprior(m, prior, cell)
    return total


cdef inline void describe_normal(Family* family) noexcept nogil:
    family.name = b"normal"
    family.lowest = -INFINITY
    family.measure, family.prepare = measure, prepare
    family.add_log_density, family.log_ratio, family.summit = add_log_density, log_ratio, summit
    family.log_probability, family.log_reach = log_probability, log_reach
    family.add_tail, family.truncated = add_tail, truncated
    family.accumulate, family.merge, family.absorb = accumulate, merge, absorb
    family.update, family.update_scales = update, update_scales
    family.to_coordinates, family.from_coordinates = to_coordinates, from_coordinates
    family.log_prior = log_prior
