"""exp and log without branches or calls, so that loops over them vectorise.

The polynomials are Chebyshev fits. Relative errors are under 1e-15 unless stated.
"""
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x = 0
    memcpy(&x, &bits, 8)
    return x


cdef inline double larger(double a, double b) noexcept nogil:
    """max(a, b), and b if either is NaN: one instruction on x86."""
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double times(double count, double log_value) noexcept nogil:
    """count * log_value, where 0 * -inf is 0."""
    return 0 if count == 0 else count * log_value


cdef inline double vector_exp(double x) noexcept nogil:
    """e^x for x <= 709. Results that would be subnormal are 0."""
    # Adding 1.5 * 2^52 rounds to a whole number n and leaves n + 1023 in the low bits.
    cdef double rounder = 6755399441055744.0 + 1023
    cdef double shifted = x * 1.4426950408889634 + rounder
    cdef double n = shifted - rounder
    cdef double r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double p = 2.7620088445409746e-07 + r * 2.510038549551032e-08
    p = p * r2 + (2.4801521295954376e-05 + r * 2.7557268459997064e-06)
    p = p * r2 + (0.0013888888917213717 + r * 0.00019841269863053618)
    p = p * r2 + (0.04166666666662413 + r * 0.008333333333330062)
    p = p * r2 + (0.5000000000000001 + r * 0.16666666666666669)
    p = (p * r2 + r) + 1
    return 0 if x < -708 else p * from_bits(bits_of(shifted) << 52)


cdef inline float rough_exp(float x) noexcept nogil:
    """e^x for x <= 0, within 4e-6 e^x + 1e-7, at a quarter of the cost."""
    cdef float rounder = 12582912.0 + 127, lowest = -100, scale = 0
    cdef float y = x * <float>1.4426950408889634
    y = lowest if y < lowest else y
    cdef float shifted = y + rounder
    cdef float r = y - (shifted - rounder)
    cdef float p = <float>0.05592197584225585 + r * <float>0.009666368515385448
    p = p * r + <float>0.2402234903802036
    p = p * r + <float>0.6931210452034271
    p = p * r + <float>1
    cdef uint32_t bits = 0
    memcpy(&bits, &shifted, 4)
    bits <<= 23
    memcpy(&scale, &bits, 4)
    return p * scale


cdef inline double log_with_excess(double x, double excess) noexcept nogil:
    """log x for a positive normal x, given x - 1, which may hold digits that x has lost."""
    # x = 2^e m with m in [1/√2, √2), and log m = 2 atanh((m - 1) / (m + 1)).
    cdef uint64_t root_half = 0x3fe6a09e667f3bcdULL
    cdef uint64_t bits = bits_of(x) + (0x3ff0000000000000ULL - root_half)
    cdef double e = from_bits((bits >> 52) | 0x4330000000000000ULL) - (4503599627370496.0 + 1023)
    cdef double f = from_bits((bits & 0x000fffffffffffffULL) + root_half) - 1
    f = excess if e == 0 else f
    cdef double s = f / (2 + f)
    cdef double z = s * s
    cdef double z2 = z * z
    cdef double p = 0.0909144469983886 + z * 0.07665856239690651 + z2 * 0.07308281211052323
    p = p * z2 + (0.1428571431299928 + z * 0.1111110556551426)
    p = p * z2 + (0.3333333333333335 + z * 0.19999999999949727)
    return e * 0.6931471805599453 + (f - s * (f - 2 * z * p))


cdef inline double vector_log1p(double x) noexcept nogil:
    """log(1 + x) for finite x > -1, or NaN."""
    return log_with_excess(1 + x, x) + (x - x)


cdef inline double vector_log(double x) noexcept nogil:
    """log x for x in [0, inf], or NaN."""
    cdef bint subnormal = x < 2.2250738585072014e-308
    cdef double y = x * 18014398509481984.0 if subnormal else x  # 2^54
    y = log_with_excess(y, y - 1) - (37.42994775023705 if subnormal else 0)
    y = -INFINITY if x == 0 else y
    return y if x < INFINITY else x


cdef inline double vector_log_ratio(double x, double y, double log_y) noexcept nogil:
    """log(x / y). The quotient keeps more digits than a difference, while it stays in range."""
    cdef double quotient = x / y
    cdef bint in_range = (quotient > 1e-100) & (quotient < 1e100)
    return vector_log(quotient if in_range else x) - (0 if in_range else log_y)


cdef inline double one_minus_exp(double t) noexcept nogil:
    """1 - e^-t for t >= 0."""
    cdef double p = 1.0 / 720 - t * (1.0 / 5040 - t * (1.0 / 40320 - t * (1.0 / 362880)))
    p = t * (1 - t * (0.5 - t * (1.0 / 6 - t * (1.0 / 24 - t * (1.0 / 120 - t * p)))))
    return p if t < 0.1 else 1 - vector_exp(-t)


cdef inline double log_one_minus_exp(double t) noexcept nogil:
    cdef double p = one_minus_exp(t)
    return vector_log(p) if t < 0.1 else vector_log1p(-vector_exp(-t))


cdef inline double rounding_error(double a, double b) noexcept nogil:
    """What a + b loses to rounding (Knuth's two-sum)."""
    cdef double total = a + b
    cdef double part = total - a
    return (a - (total - part)) + (b - part)
