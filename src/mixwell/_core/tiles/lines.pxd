"""Loops over one line of a tile. Sums are kept in lanes, so that they vectorise exactly."""
from mixwell._core.types cimport LANES, Moments


cdef inline void fill(double* line, double value, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        line[i] = value


cdef inline void copy(double* line, const double* source, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        line[i] = source[i]


cdef inline double fold(const double* lanes) noexcept nogil:
    cdef double eight[8]
    cdef double four[4]
    cdef Py_ssize_t i
    for i in range(8):
        eight[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 16] + lanes[i + 24])
    for i in range(4):
        four[i] = eight[i] + eight[i + 4]
    return (four[0] + four[2]) + (four[1] + four[3])


cdef inline double line_sum(const double* x, Py_ssize_t padded) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, i
    copy(lanes, x, LANES)
    for start from LANES <= start < padded by LANES:
        for i in range(LANES):
            lanes[i] += x[start + i]
    return fold(lanes)


cdef inline double line_dot(const double* x, const double* y, Py_ssize_t padded) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, i
    for i in range(LANES):
        lanes[i] = x[i] * y[i]
    for start from LANES <= start < padded by LANES:
        for i in range(LANES):
            lanes[i] += x[start + i] * y[start + i]
    return fold(lanes)


cdef inline void add_two_dots(
    double* totals, const double* x, const double* y, const double* weights, Py_ssize_t padded
) noexcept nogil:
    cdef double of_x[LANES]
    cdef double of_y[LANES]
    cdef Py_ssize_t start, i
    for i in range(LANES):
        of_x[i] = of_y[i] = 0
    for start from 0 <= start < padded by LANES:
        for i in range(LANES):
            of_x[i] += x[start + i] * weights[start + i]
            of_y[i] += y[start + i] * weights[start + i]
    totals[0] += fold(of_x)
    totals[1] += fold(of_y)


cdef struct Sums:
    # Σ w, Σ w (x - centre) and Σ w (x - centre)².
    double count
    double linear
    double square


cdef inline Sums centred_sums(
    const double* x, const double* weights, double centre, Py_ssize_t padded
) noexcept nogil:
    cdef double count[LANES]
    cdef double linear[LANES]
    cdef double square[LANES]
    cdef double offset, weighted
    cdef Py_ssize_t start, i
    for i in range(LANES):
        count[i] = linear[i] = square[i] = 0
    for start from 0 <= start < padded by LANES:
        for i in range(LANES):
            offset = x[start + i] - centre
            weighted = weights[start + i] * offset
            count[i] += weights[start + i]
            linear[i] += weighted
            square[i] += weighted * offset
    return Sums(fold(count), fold(linear), fold(square))


cdef inline Moments moments_of(Sums sums, double centre) noexcept nogil:
    if not sums.count > 0:
        return Moments(0, 0, 0)
    cdef double shift = sums.linear / sums.count
    return Moments(sums.count, centre + shift, max(sums.square - shift * sums.linear, 0))


cdef inline Moments weighted_moments(
    const double* x, const double* weights, double guess, Py_ssize_t padded
) noexcept nogil:
    """One pass about a guess at the mean, and more only if the guess has cost digits."""
    cdef Sums sums = centred_sums(x, weights, guess, padded)
    cdef Moments moments = moments_of(sums, guess)
    if moments.scatter >= 1e-3 * sums.square and sums.square < 1e300:
        return moments
    guess = line_dot(x, weights, padded) / sums.count if sums.count > 0 else 0
    return moments_of(centred_sums(x, weights, guess, padded), guess)


cdef inline void merge_moments(Moments* total, Moments part) noexcept nogil:
    """Chan, Golub and LeVeque (1979)."""
    if not part.count > 0:
        return
    cdef double gap = part.mean - total.mean
    cdef double share = part.count / (total.count + part.count)
    total.scatter += part.scatter + gap * (gap * total.count * share)
    total.mean += gap * share
    total.count += part.count
