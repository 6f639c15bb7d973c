"""Poisson and binomial laws over an interval: its probability, its mean, and draws from it.

Masses are summed outwards from the interval's most probable point, relative to the mass there,
so that nothing underflows. Where that would take many thousands of steps, the sum is an integral.
"""
from libc.math cimport INFINITY, exp, fabs, floor, log, sqrt

from mixwell._core.maths.elementary cimport larger, smaller
from mixwell._core.maths.generator cimport Generator, uniform
from mixwell._core.maths.special cimport deviance_with_gap, stirling_remainder
from mixwell._core.maths.variates cimport multinomial

cdef enum:
    LONGEST_WALK = 1024


cdef struct Law:
    # Binomial, or with infinite trials Poisson.
    double trials
    double successes  # expected
    double log_successes
    double failures
    double log_failures


cdef struct Span:
    double anchor  # the most probable point
    double mass  # Σ f(x) / f(anchor)
    double moment  # Σ (x - anchor) f(x) / f(anchor)
    double last  # where the sum ended


cdef inline double log_term(double x, double offset, double mean, double log_mean) noexcept nogil:
    """The log Poisson mass at x + offset, a sum that may round."""
    cdef double gap = (x - mean) + offset
    return -deviance_with_gap(x + offset, gap, mean, log_mean) - stirling_remainder(x + offset)


cdef inline double log_mass(Law law, double x, double offset) noexcept nogil:
    cdef double value = log_term(x, offset, law.successes, law.log_successes)
    if law.trials == INFINITY:
        return value
    return value + (
        log_term(law.trials - x, -offset, law.failures, law.log_failures)
        + stirling_remainder(law.trials)
    )


cdef inline double relative_mass(Law law, double anchor, double offset, double top) noexcept nogil:
    """f(anchor + offset) / e^top. The cap matters only where `top` is too large to have digits."""
    return exp(smaller(log_mass(law, anchor, offset) - top, 1))


cdef inline double rise(Law law, double x) noexcept nogil:
    """f(x + 1) / f(x)."""
    cdef double room = 1 if law.trials == INFINITY else (law.trials - x) / law.failures
    return law.successes * room / (x + 1)


cdef inline double anchor_of(Law law, double low, double high) noexcept nogil:
    cdef double p = 0 if law.trials == INFINITY else law.successes / larger(law.trials, 1)
    return smaller(larger(floor(law.successes + p), low), high)


cdef inline double length_scale(Law law, double x) noexcept nogil:
    """Roughly how far from x the mass falls by a factor of e."""
    cdef double sd = sqrt(smaller(law.successes, law.failures))
    return sd / (1 + sd * fabs(log(rise(law, x)))) if sd > 1 else 1


cdef inline Span walk(Law law, double low, double high, double enough) noexcept nogil:
    """Sum the masses one by one, until they are negligible or add up to `enough`."""
    cdef double step, term, anchor = anchor_of(law, low, high)
    cdef Span span = Span(anchor, 1, 0, anchor)
    step, term = 0, 1
    while step < high - anchor and span.mass < enough and term > 1e-18:
        term *= rise(law, anchor + step)
        step += 1
        span = Span(anchor, span.mass + term, span.moment + step * term, anchor + step)
    step, term = 0, 1
    while step > low - anchor and span.mass < enough and term > 1e-18:
        step -= 1
        term /= rise(law, anchor + step)
        span = Span(anchor, span.mass + term, span.moment + step * term, anchor + step)
    return span


cdef inline void correct_end(
    Law law, Span* span, double inside, double outside, double top
) noexcept nogil:
    """A sum falls short of its integral by a 24th of the outward slope at each end."""
    cdef double inner = relative_mass(law, span.anchor, inside, top)
    cdef double outer = relative_mass(law, span.anchor, outside, top)
    span.mass -= (outer - inner) / 24
    span.moment -= (outside * outer - inside * inner) / 24


cdef inline Span integrate(Law law, double low, double high, double scale) noexcept nogil:
    """Euler and Maclaurin's midpoint formula, with five-point Gauss-Legendre panels."""
    cdef double[5] nodes = [
        0.046910077030668, 0.23076534494715845, 0.5, 0.7692346550528415, 0.953089922969332
    ]
    cdef double[5] weights = [
        0.11846344252809454, 0.23931433524968324, 0.28444444444444444, 0.23931433524968324,
        0.11846344252809454,
    ]
    cdef double anchor = anchor_of(law, low, high)
    cdef double offset, term, top = log_mass(law, anchor, 0)
    cdef double left = larger(low - anchor, -floor(45 * scale))
    cdef double right = smaller(high - anchor, floor(45 * scale))
    cdef int panel, i, panels = <int>smaller(4 * (right - left) / scale, 360) + 1
    cdef double width = (right - left + 1) / panels
    cdef Span span = Span(anchor, 0, 0, anchor)
    for panel in range(panels):
        for i in range(5):
            offset = left - 0.5 + width * (panel + nodes[i])
            term = width * weights[i] * relative_mass(law, anchor, offset, top)
            span.mass += term
            span.moment += offset * term
    correct_end(law, &span, right, right + 1, top)
    correct_end(law, &span, left, left - 1, top)
    return span


cdef inline double smooth_scale(Law law, double low, double high) noexcept nogil:
    """The length scale if the interval is too long to walk, else 0."""
    if high - low <= <double>LONGEST_WALK:
        return 0
    cdef double scale = length_scale(law, anchor_of(law, low, high))
    return scale if scale > <double>LONGEST_WALK else 0


cdef inline Span sum_span(Law law, double low, double high) noexcept nogil:
    cdef double scale = smooth_scale(law, low, high)
    return integrate(law, low, high, scale) if scale else walk(law, low, high, INFINITY)


cdef inline double log_span_probability(Law law, double low, double high) noexcept nogil:
    cdef double top = log_mass(law, anchor_of(law, low, high), 0)
    if not top > -INFINITY:
        return -INFINITY
    return smaller(top + log(sum_span(law, low, high).mass), 0)


cdef inline double log_span_reach(Law law, double low, double high, double* anchor) noexcept nogil:
    """log(P / f(anchor))."""
    cdef Span span = sum_span(law, low, high)
    anchor[0] = span.anchor
    return log(span.mass)


cdef inline double span_value(Law law, double low, double high, Generator* rng) noexcept nogil:
    """A draw from the interval, or with no generator its mean."""
    cdef Span span
    cdef double middle, scale, anchor
    if not rng:
        span = sum_span(law, low, high)
        return span.anchor + span.moment / span.mass
    for _ in range(64):  # halve a long interval
        scale, anchor = smooth_scale(law, low, high), anchor_of(law, low, high)
        if not scale:
            break
        low = larger(low, anchor - floor(45 * scale))
        high = smaller(high, anchor + floor(45 * scale))
        middle = floor(0.5 * (low + high))
        if log(uniform(rng)) < (
            log_span_probability(law, low, middle) - log_span_probability(law, low, high)
        ):
            high = middle
        else:
            low = middle + 1
    if smooth_scale(law, low, high):  # beyond the resolution of float64
        return anchor_of(law, low, high)
    return walk(law, low, high, uniform(rng) * walk(law, low, high, INFINITY).mass).last


cdef inline double span_total(
    Law law, double low, double high, double count, Generator* rng
) noexcept nogil:
    """The sum of `count` draws: one multinomial over the interval, where that is quicker."""
    cdef double masses[LONGEST_WALK]
    cdef double work[LONGEST_WALK]
    cdef double total = 0, anchor = anchor_of(law, low, high)
    cdef double reach = floor(45 * length_scale(law, anchor)) + 20
    cdef double below = smaller(anchor - low, reach), above = smaller(high - anchor, reach)
    cdef Py_ssize_t i
    if not (below >= 0 and above >= 0 and below + above < smaller(4 * count, LONGEST_WALK)):
        while count > 0:
            total, count = total + span_value(law, low, high, rng), count - 1
        return total
    cdef Py_ssize_t top = <Py_ssize_t>below, size = top + <Py_ssize_t>above + 1
    masses[top] = 1
    for i in range(top + 1, size):
        masses[i] = masses[i - 1] * rise(law, anchor + (i - 1 - top))
    for i in reversed(range(top)):
        masses[i] = masses[i + 1] / rise(law, anchor + (i - top))
    multinomial(rng, count, masses, size, 1, work)
    for i in range(size):
        total += masses[i] * (anchor + (i - top))
    return total
