"""R-hat and effective sample sizes of chains that have already been split in halves."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, fmax, fmin, isnan, log10, sqrt

cdef enum:
    LANES = 8  # independent partial sums, which the compiler may keep in vectors
    DIRECT_LAGS = 512  # past this, a Fourier transform of all lags at once is cheaper


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double[LANES] partial
    cdef double total = 0
    cdef Py_ssize_t block, i
    for i in range(LANES):
        partial[i] = 0
    for block in range(size // LANES):
        for i in range(LANES):
            partial[i] += a[block * LANES + i] * b[block * LANES + i]
    for i in range(size - size % LANES, size):
        total += a[i] * b[i]
    for i in range(LANES):
        total += partial[i]
    return total


cdef class Chains:
    """One parameter's draws, centred chain by chain, and the variances that both estimates use."""

    cdef Py_ssize_t count, length
    cdef double[:, ::1] deviations
    cdef double[::1] means, ones, transformed
    cdef double within  # the mean of the chains' variances
    cdef double pooled  # the estimate of the posterior variance

    def __init__(self, Py_ssize_t count, Py_ssize_t length):
        if count < 2 or length < 2:
            raise ValueError(f"at least 2 chains of 2 draws are needed, got {count} of {length}")
        self.count, self.length = count, length
        self.deviations = np.empty((count, length))
        self.means, self.ones = np.empty(count), np.ones(length)

    cdef void load(self, const double* draws) noexcept nogil:
        cdef Py_ssize_t length = self.length, chain, i
        cdef double mean, grand_mean = 0, between = 0, variance
        cdef double* deviations = &self.deviations[0, 0]
        for chain in range(self.count):
            mean = dot(draws + chain * length, &self.ones[0], length) / length
            for i in range(chain * length, (chain + 1) * length):
                deviations[i] = draws[i] - mean
            self.means[chain] = mean
            grand_mean += mean / self.count
        for chain in range(self.count):
            between += (self.means[chain] - grand_mean) * (self.means[chain] - grand_mean)
        variance = self.covariance(0)
        self.within = variance * length / (length - 1)
        self.pooled = variance + between / (self.count - 1)

    cdef double covariance(self, Py_ssize_t lag) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t chain
        for chain in range(self.count):
            total += dot(
                &self.deviations[chain, 0], &self.deviations[chain, lag], self.length - lag
            )
        return total / (self.count * self.length)

    cdef int transform(self) except -1 with gil:
        """Find the covariance at every lag."""
        padded = 1 << (2 * int(self.length) - 1).bit_length()
        power = 0
        for chain in np.asarray(self.deviations):
            power += np.abs(np.fft.rfft(chain, padded)) ** 2
        self.transformed = np.fft.irfft(power) / (self.count * self.length)
        return 0

    cdef double correlation(self, Py_ssize_t lag) noexcept nogil:
        if lag == 0:
            return 1
        cdef double covariance = (
            self.covariance(lag) if lag < DIRECT_LAGS else self.transformed[lag]
        )
        return 1 - (self.within - covariance) / self.pooled

    cdef double rhat(self) noexcept nogil:
        return sqrt(self.pooled / self.within)

    cdef double effective_size(self) except? -1 nogil:
        """Geyer's initial monotone sequence: lags in pairs, until a pair is not positive."""
        cdef Py_ssize_t lag = 0
        cdef double even, pair, least = INFINITY, time = -1, total = self.count * self.length
        if not 0 < self.pooled < INFINITY:
            return NAN
        while True:
            if lag == DIRECT_LAGS:
                self.transform()
            even = self.correlation(lag)
            pair = even + self.correlation(lag + 1)
            if not pair > 0 or lag + 5 > self.length:
                break
            least = fmin(least, pair)
            time += 2 * least
            lag += 2
        time += even if pair >= 0 else fmax(even, 0)
        return total / fmax(time, 1 / log10(total))


cdef void score_ranks(
    const double* ascending,
    const Py_ssize_t* origin,
    Py_ssize_t size,
    const double* table,
    double* scores,
) noexcept nogil:
    """Put each value's normal score at its origin. Equal values share their mean rank."""
    cdef Py_ssize_t first = 0, last, i
    for last in range(size):
        if last + 1 == size or ascending[last + 1] != ascending[last]:
            for i in range(first, last + 1):
                scores[origin[i]] = table[first + last]
            first = last + 1


cdef void fold(
    const double* ascending,
    const Py_ssize_t* origin,
    Py_ssize_t size,
    double* distances,
    Py_ssize_t* folded_origin,
) noexcept nogil:
    """Sort by distance from the median, which takes one merge from both ends inwards."""
    cdef double median = (ascending[size // 2 - 1] + ascending[size // 2]) / 2
    cdef Py_ssize_t low = 0, high = size - 1, i, farther
    cdef bint is_low
    for i in range(size - 1, -1, -1):
        is_low = median - ascending[low] > ascending[high] - median or ascending[high] == median
        farther = high + is_low * (low - high)  # a branch here could not be predicted
        distances[i] = 0 if ascending[farther] == median else fabs(ascending[farther] - median)
        folded_origin[i] = origin[farther]
        low += is_low
        high -= 1 - is_low


def effective_sizes(const double[:, :, ::1] series):
    """The ESS of each of (parameter, chain, draw); NaN if it is constant or not finite."""
    cdef Chains chains = Chains(series.shape[1], series.shape[2])
    result = np.empty(series.shape[0])
    cdef double[::1] sizes = result
    cdef Py_ssize_t p
    with nogil:
        for p in range(series.shape[0]):
            chains.load(&series[p, 0, 0])
            sizes[p] = chains.effective_size()
    return result


def rank_diagnostics(const double[:, :, ::1] series, const double[::1] table):
    """Two rows: the rank-normalised R-hat and the bulk ESS of (parameter, chain, draw).

    `table` holds the normal scores of the ranks 1, 1.5, 2, ..., chains * draws.
    """
    cdef Chains chains = Chains(series.shape[1], series.shape[2])
    cdef Py_ssize_t count = series.shape[0], size = chains.count * chains.length, p, i
    if table.shape[0] != 2 * size - 1:
        raise ValueError(f"table must hold {2 * size - 1} scores, got {table.shape[0]}")
    cdef const Py_ssize_t[:, ::1] order = np.asarray(series).reshape(count, size).argsort()
    cdef Py_ssize_t[::1] folded_order = np.empty(size, dtype=np.intp)
    cdef double[:, ::1] work = np.empty((3, size))
    cdef double* ascending = &work[0, 0]
    cdef double* distances = &work[1, 0]
    cdef double* scores = &work[2, 0]
    cdef const double* draws
    result = np.empty((2, count))
    cdef double[:, ::1] out = result
    with nogil:
        for p in range(count):
            draws = &series[p, 0, 0]
            for i in range(size):
                ascending[i] = draws[order[p, i]]
            if isnan(ascending[size - 1]):
                out[0, p], out[1, p] = NAN, NAN
            elif ascending[0] == ascending[size - 1]:
                out[0, p], out[1, p] = INFINITY, 1
            else:
                score_ranks(ascending, &order[p, 0], size, &table[0], scores)
                chains.load(scores)
                out[0, p], out[1, p] = chains.rhat(), chains.effective_size()
                fold(ascending, &order[p, 0], size, distances, &folded_order[0])
                score_ranks(distances, &folded_order[0], size, &table[0], scores)
                chains.load(scores)
                out[0, p] = fmax(out[0, p], chains.rhat())
    return result
