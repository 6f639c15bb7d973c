"""Factorials and normal tails, in forms that do not cancel. All are branch-free."""
from libc.math cimport copysign, fabs

from mixwell._core.maths.elementary cimport (
    larger, log_with_excess, smaller, times, vector_exp, vector_log, vector_log1p, vector_log_ratio,
)

cdef extern from *:
    const double HALF_LOG_2PI "0.9189385332046728"


cdef inline double stirling_series(double x) noexcept nogil:
    """log x! - (x log x - x) for x >= 12."""
    cdef double r = 1 / x
    cdef double z = r * r
    cdef double p = 1.0 / 1188 - z * (691.0 / 360360)
    p = 1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z * p)))
    return HALF_LOG_2PI + 0.5 * log_with_excess(x, x - 1) + r * p


cdef inline double log_factorial(double x) noexcept nogil:
    """log x! for a whole x below 1e20, by way of (x + 12)!."""
    cdef double y = x + 12
    cdef double q = x * (x + 13)  # (x + i)(x + 13 - i) = q + i (13 - i)
    cdef double rising = (q + 12) * (q + 22) * (q + 30) * (q + 36) * (q + 40) * (q + 42)
    cdef double result = y * vector_log(y) - y + stirling_series(y) - vector_log(rising)
    return 0 if x <= 1 else result


cdef inline double stirling_remainder(double x) noexcept nogil:
    """log x! - (x log x - x) for a whole x."""
    cdef double small = log_factorial(smaller(x, 12)) - x * vector_log(larger(x, 1)) + x
    return small if x < 12 else stirling_series(larger(x, 12))


cdef inline double deviance_with_gap(
    double x, double gap, double mean, double log_mean
) noexcept nogil:
    """`deviance`, given x - mean, which may hold digits that x has lost."""
    cdef double v = gap / (x + mean)
    cdef double z = v * v
    cdef double p = 1.0 / 11 + z * (1.0 / 13 + z * (1.0 / 15 + z * (1.0 / 17)))
    p = 1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * p)))
    cdef double near = v * (gap + 2 * x * z * p)
    cdef double far = x * vector_log_ratio(x, mean, log_mean) - gap
    far = mean if x == 0 else far
    return near if fabs(v) < 0.1 else far


cdef inline double deviance(double x, double mean, double log_mean) noexcept nogil:
    """x log(x / mean) + mean - x, by a series where that cancels (Loader, 2000)."""
    return deviance_with_gap(x, x - mean, mean, log_mean)


cdef inline double mills_ratio(double z) noexcept nogil:
    """P(Z > z) / φ(z) for z >= 0: a Chebyshev fit in t = (z - 5) / (z + 5)."""
    cdef double r = 1 / (z + 5)
    cdef double t = 1 - 10 * r
    cdef double u = t * t
    cdef double p = -1.9658975117262993e-09 - t * 3.5573872689803867e-10
    p = p * u + (2.3233082810126316e-08 + t * 3.314020668482012e-09)
    p = p * u + (-1.6895078588786814e-07 - t * 1.7716963082651302e-08)
    p = p * u + (1.0865133209531299e-06 + t * 9.714014063729512e-08)
    p = p * u + (-6.940506858753588e-06 - t * 8.364769829555506e-07)
    p = p * u + (4.1812674011026156e-05 + t * 9.975019887056722e-06)
    p = p * u + (-0.00014883252059344195 - t * 0.00012473575030704642)
    p = p * u + (-0.001999962068763271 + t * 0.0013658591836822514)
    p = p * u + (0.05212550242204108 - t * 0.007503282824110726)
    p = p * u + (0.4136447157321585 - t * 0.17325473408686237)
    p = p * u + (1.2415470615738775 - t * 0.7859110755465564)
    p = p * u + (1.9280810471531575 - t * 1.66786659518896)
    return p * r


cdef struct NormalInterval:
    # The interval [near, near + width] of a standard normal, mirrored if need be so that
    # `near` is the end closer to 0. The width is kept apart since near + width rounds.
    double near
    double far
    double width
    double sign  # -1 if mirrored


cdef inline NormalInterval standardise(
    double low, double high, double mean, double inverse_sd
) noexcept nogil:
    cdef double a = (low - mean) * inverse_sd, b = (high - mean) * inverse_sd
    cdef bint mirrored = a < -b  # also where both have rounded to one negative number
    cdef NormalInterval z
    z.sign = -1 if mirrored else 1
    z.near = larger(-b if mirrored else a, -40)  # nothing lies below -40
    z.far = -a if mirrored else b
    z.width = smaller((high - low) * inverse_sd, larger(z.far, 0) + 40)
    return z


cdef inline bint is_narrow(NormalInterval z) noexcept nogil:
    return z.width * larger(z.far, 1) < 0.05


cdef inline double density_drop(NormalInterval z) noexcept nogil:
    """φ(far) / φ(near)."""
    return vector_exp(-0.5 * z.width * (z.near + z.far))


cdef inline double narrow_mass(NormalInterval z) noexcept nogil:
    """P / φ(near) for a narrow interval: φ(middle) times the integral of its Hermite series."""
    cdef double middle = z.near + 0.5 * z.width
    cdef double w = z.width * z.width
    cdef double m = (middle * z.width) * (middle * z.width)
    cdef double series = (
        (m - w) * (1.0 / 24)
        + (m * (m - 6 * w) + 3 * w * w) * (1.0 / 1920)
        + (m * (m * (m - 15 * w) + 45 * w * w) - 15 * w * w * w) * (1.0 / 322560)
    )
    return z.width * (1 + series) * vector_exp(-0.25 * z.width * (z.near + middle))


cdef inline double scaled_mass(NormalInterval z) noexcept nogil:
    """P / φ(near); or for a wide interval about 0, where near < 0, (P - 1) / φ(near)."""
    cdef double near_tail = copysign(mills_ratio(fabs(z.near)), z.near + 0.0)
    cdef double tails = near_tail - density_drop(z) * mills_ratio(fabs(z.far))
    return narrow_mass(z) if is_narrow(z) else tails


cdef inline double normal_log_probability(double near, double mass) noexcept nogil:
    """From the `scaled_mass` of an interval."""
    cdef double log_density = -0.5 * near * near - HALF_LOG_2PI
    cdef double straddling = vector_log1p(vector_exp(log_density) * smaller(mass, 0))
    cdef double one_sided = log_density + vector_log(fabs(mass))
    return straddling if mass < 0 else one_sided


cdef inline double normal_excess_moments(NormalInterval z, double* variance) noexcept nogil:
    """The mean of a standard normal within `z`, less z.near, and its variance."""
    cdef double w = z.width * z.width, tilt = (z.near + 0.5 * z.width) * z.width
    if is_narrow(z):  # a series about the uniform distribution
        variance[0] = w / 12 * (1 - w / 30 - tilt * tilt / 20)
        return z.width * (0.5 - tilt / 12 * (1 - w / 30 - tilt * tilt / 60))
    cdef double drop = density_drop(z), mass = scaled_mass(z)
    cdef double height = vector_exp(-0.5 * z.near * z.near - HALF_LOG_2PI)
    cdef double hazard = height / (1 + height * mass) if mass < 0 else 1 / mass  # φ(near) / P
    cdef double mean = hazard * (1 - drop)
    cdef double spread = 1 - mean * (mean - z.near) - times(drop, hazard * z.width)
    variance[0] = smaller(larger(spread, 0), 1)
    return mean - z.near
