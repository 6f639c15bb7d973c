"""Exact random variates. Gammas are drawn in logs, since small shapes underflow.

Each rejection test is written so that NaN is accepted: no input can make a loop endless.
"""
from libc.math cimport INFINITY, NAN, exp, expm1, fabs, floor, log, log1p, sqrt

from mixwell._core.maths.elementary cimport larger
from mixwell._core.maths.generator cimport Generator, uniform
from mixwell._core.maths.special cimport NormalInterval, deviance, stirling_remainder


cdef inline double normal(Generator* rng) noexcept nogil:
    """Ratio of uniforms, with the quadratic squeezes of Leva (1992)."""
    cdef double u, v, x, y, q
    while True:
        u = uniform(rng)
        v = 1.7156 * (uniform(rng) - 0.5)
        x = u - 0.449871
        y = fabs(v) + 0.386595
        q = x * x + y * (0.19600 * y - 0.25472 * x)
        if q < 0.27597 or (q < 0.27846 and v * v < -4 * log(u) * u * u):
            return v / u


cdef inline double log_gamma(Generator* rng, double shape) noexcept nogil:
    """The log of a Gamma(shape, 1) draw, by Marsaglia and Tsang (2000)."""
    cdef double boost = 0, z, y, u
    if shape < 1:  # G(a) = G(a + 1) U^(1 / a)
        boost = larger(log(uniform(rng)) / shape, -1e300)
        shape += 1
    cdef double d = shape - 1.0 / 3
    cdef double c = 1 / sqrt(9 * d)
    while True:
        z = normal(rng)
        y = c * z
        if y <= -1:
            continue
        u = uniform(rng)
        if u < 1 - 0.0331 * (z * z) * (z * z) or not (
            log(u) > 0.5 * z * z + d * (3 * (log1p(y) - y) - y * y * (3 + y))
        ):
            return boost + log(d * (1 + y) * (1 + y) * (1 + y))


cdef inline double log_gamma_below(Generator* rng, double shape, double limit) noexcept nogil:
    """The log of a Gamma(shape, 1) draw, given that it is at most `limit`."""
    cdef double x, slope = shape - 1 - limit
    if limit <= 1:  # propose from x^(shape - 1)
        while True:
            x = log(limit) + larger(log(uniform(rng)) / shape, -1e300)
            if not log(uniform(rng)) > -exp(x):
                return x
    if slope >= 0.5 * sqrt(shape):  # propose from the tangent at the limit
        while True:
            x = log(uniform(rng)) / slope  # the draw is limit (1 + x)
            if x > -1 and not log(uniform(rng)) > (shape - 1) * (log1p(x) - x):
                return log(limit) + log1p(x)
    limit = log(limit) if limit < 100 * (shape + 10) else INFINITY  # else out of any draw's reach
    while True:
        x = log_gamma(rng, shape)
        if not x > limit:
            return x


cdef inline double exponential_below(Generator* rng, double limit) noexcept nogil:
    """An Exponential(1) draw, given that it is at most `limit`."""
    return -log(uniform(rng)) if limit > 37 else -log1p(uniform(rng) * expm1(-limit))


cdef inline double normal_excess(Generator* rng, NormalInterval z) noexcept nogil:
    """A standard normal draw within `z`, less z.near (Robert, 1995)."""
    cdef double x, u, rate, offset, top
    if z.near < 0.3 and z.width > 2:
        while True:
            x = normal(rng)
            x = (fabs(x) if z.near >= 0 else x) - z.near
            if 0 <= x <= z.width:
                return x
    if z.near < 0.3:
        top = larger(z.near, 0)
        while True:
            x = z.width * uniform(rng)
            if not uniform(rng) > exp(0.5 * (top * top - (z.near + x) * (z.near + x))):
                return x
    offset = 2 / (z.near + sqrt(z.near * z.near + 4))
    rate = z.near + offset
    while True:
        x = exponential_below(rng, rate * z.width) / rate
        top = 0.5 * (x - offset) * (x - offset)
        u = uniform(rng)
        if u < 1 - top or not u > exp(-top):
            return x


cdef inline double binomial_log_kernel(double x, double n, double p) noexcept nogil:
    """The log mass of Binomial(n, p) at x, less a constant."""
    return -(
        deviance(x, n * p, NAN) + deviance(n - x, n * (1 - p), NAN)
        + stirling_remainder(x) + stirling_remainder(n - x)
    )


cdef inline double binomial(Generator* rng, double n, double p) noexcept nogil:
    """A Binomial(n, p) draw for p <= 1/2: inversion, or the BTRS method of Hörmann (1993)."""
    cdef double u, v, x, mass, edge
    if not p > 0:
        return 0
    if n * p < 12:
        while True:
            u, x, mass = uniform(rng), 0, exp(n * log1p(-p))
            while u > mass and mass > 0:
                u -= mass
                mass *= (n - x) * p / ((x + 1) * (1 - p))
                x += 1
            if mass > 0:
                return x
    cdef double sd = sqrt(n * p * (1 - p))
    cdef double b = 1.15 + 2.53 * sd
    cdef double a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u = uniform(rng) - 0.5
        v = uniform(rng)
        edge = 0.5 - fabs(u)
        x = floor((2 * a / edge + b) * u + n * p + 0.5)
        if x < 0 or x > n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return x
        v *= (2.83 + 5.1 / b) * sd / (a / (edge * edge) + b)
        if not log(v) > (
            binomial_log_kernel(x, n, p) - binomial_log_kernel(floor((n + 1) * p), n, p)
        ):
            return x


cdef inline Py_ssize_t pick(
    const double* masses, Py_ssize_t k, Py_ssize_t stride, double u
) noexcept nogil:
    """Invert the distribution proportional to `masses` at u in [0, 1). A 0 is never picked."""
    cdef double total = 0, cumulative = 0
    cdef Py_ssize_t j
    for j in range(k):
        total += masses[j * stride]
    u *= total  # still below the total, which the same additions reach again
    for j in range(k - 1):
        cumulative += masses[j * stride]
        if cumulative > u:
            return j
    return k - 1


cdef inline void multinomial(
    Generator* rng, double count, double* masses, Py_ssize_t k, Py_ssize_t stride, double* work
) noexcept nogil:
    """Replace `masses` by a multinomial draw in proportion to them. `work` holds k numbers."""
    cdef Py_ssize_t j
    cdef double later = 0, mass, drawn
    if count <= 4:
        for j in range(k):
            work[j], masses[j * stride] = masses[j * stride], 0
        for _ in range(<int>count):
            masses[pick(work, k, 1, uniform(rng)) * stride] += 1
        return
    for j in reversed(range(k)):
        work[j] = later
        later += masses[j * stride]
    for j in range(k):
        mass, later = masses[j * stride], work[j]
        if mass <= later:
            drawn = binomial(rng, count, mass / (mass + later))
        else:
            drawn = count - binomial(rng, count, later / (mass + later))
        masses[j * stride] = drawn
        count -= drawn


# A conjugate update is one formula for both Gibbs and EM: with no generator, the
# functions below return the mode in place of a draw.

cdef inline double normal_or_mode(Generator* rng) noexcept nogil:
    return normal(rng) if rng else 0


cdef inline double log_gamma_or_mode(Generator* rng, double shape) noexcept nogil:
    return log_gamma(rng, shape) if rng else log(larger(shape - 1, 0))


cdef inline double inverse_gamma_or_mode(
    Generator* rng, double shape, double scale, double lowest
) noexcept nogil:
    """An InvGamma(shape, scale) draw or mode, no less than `lowest`, and within float range."""
    cdef double x
    scale = larger(scale, 1e-300)
    if rng:
        x = scale * exp(-log_gamma_below(rng, shape, scale / lowest))
    else:
        x = scale / (shape + 1)
    return 1e300 if x > 1e300 else larger(x, larger(lowest, 1e-300))
