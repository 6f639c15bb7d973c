"""Intervals of counts, for any family that can state a component as a `Law`."""
from mixwell._core.maths.counts cimport (
    log_span_probability, log_span_reach, span_total, span_value,
)
from mixwell._core.maths.elementary cimport bits_of
from mixwell._core.maths.generator cimport Generator, keyed_bits
from mixwell._core.types cimport Family, Mixture, Moments, Tile


cdef inline void log_probability(const Mixture* m, Tile* tile) noexcept nogil:
    """Few rows are distinct, so a hash finds an earlier row to copy."""
    cdef Py_ssize_t latest[64]
    cdef Py_ssize_t i, j, slot, earlier
    cdef double low, high, size
    cdef double* joint
    cdef bint same
    for slot in range(64):
        latest[slot] = -1
    for i in range(tile.padded):
        low, high, size = tile.values[i], tile.upper[i], tile.size[i]
        slot = keyed_bits(bits_of(low) + (bits_of(size) >> 7), bits_of(high) >> 32) >> 58
        earlier, latest[slot] = latest[slot], i
        same = earlier >= 0 and (
            low == tile.values[earlier] and high == tile.upper[earlier]
            and size == tile.size[earlier]
        )
        for j in range(m.k if low < high else 0):
            joint = tile.joint + j * tile.stride
            joint[i] = (
                joint[earlier] if same
                else log_span_probability(m.family.law(m, j, size), low, high)
            )


cdef inline double log_reach(
    const Mixture* m, Py_ssize_t j, double low, double high, double size, double* anchor
) noexcept nogil:
    return log_span_reach(m.family.law(m, j, size), low, high, anchor)


cdef inline Moments truncated(
    const Mixture* m, Py_ssize_t j, double low, double high, double size, Generator* rng
) noexcept nogil:
    return Moments(1, span_value(m.family.law(m, j, size), low, high, rng), 0)


cdef inline double truncated_total(
    const Mixture* m, Py_ssize_t j, double low, double high, double size, double count,
    Generator* rng,
) noexcept nogil:
    return span_total(m.family.law(m, j, size), low, high, count, rng)


cdef inline void describe_spans(Family* family) noexcept nogil:
    family.log_probability, family.log_reach = log_probability, log_reach
    family.truncated, family.truncated_total = truncated, truncated_total
