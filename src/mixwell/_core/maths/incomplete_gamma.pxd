"""The regularised incomplete gamma function: the mass that a variance floor leaves."""
from libc.math cimport INFINITY, erfc, exp, fabs, lgamma, log, log1p, sqrt

from mixwell._core.maths.special cimport HALF_LOG_2PI, deviance, mills_ratio


cdef inline double log_gamma_cdf(double shape, double x) noexcept nogil:
    """log P(Gamma(shape, 1) <= x)."""
    cdef double term = 1, total = 1, i = 0, z, numerator, b, c, d
    if not 0 < x < INFINITY:
        return 0 if x > 0 else -INFINITY
    if shape > 1e6:  # the signed root of the deviance is normal, with a bias of 1 / (3 √shape)
        z = sqrt(2 * deviance(shape, x, log(x))) * (1 if x > shape else -1) + 1 / (3 * sqrt(shape))
        if z > 0:
            return log1p(-0.5 * erfc(z * sqrt(0.5)))
        return log(mills_ratio(-z)) - 0.5 * z * z - HALF_LOG_2PI
    cdef double front = shape * log(x) - x - lgamma(shape)
    if x < shape + 1:
        while term > 1e-17 * total:
            i += 1
            term *= x / (shape + i)
            total += term
        return front + log(total / shape)
    if front < -40:
        return 0
    b, c = x + 1 - shape, INFINITY  # the upper tail's continued fraction, by Lentz's method
    total = d = 1 / b
    while True:
        i += 1
        numerator, b = i * (shape - i), b + 2
        c, d = b + numerator / c, 1 / (b + numerator * d)
        total *= c * d
        if not fabs(c * d - 1) > 1e-15:
            return log1p(-exp(front) * total)
