"""One ordinary row at a time, for callers whose loop cannot wait for a tile to fill.

The arithmetic is a tile's, in the same order, but runs along the components. A row with a
special value is declined, with nothing written, and the caller hands it to a tile.
"""
from libc.math cimport INFINITY, fabs

from mixwell._core.maths.elementary cimport larger, vector_exp
from mixwell._core.maths.generator cimport keyed_bits, unit_interval
from mixwell._core.tiles.softmax cimport log_total
from mixwell._core.types cimport RowJob


# One copy of the kernel for each of these. Three would not fill a vector, and so
# do better with k a constant.
cdef struct Three:
    double joint[3]

cdef struct Many:
    double joint[64]

ctypedef fused Row:
    Three
    Many


cdef inline double row_peak(const double* joint, Py_ssize_t k) noexcept nogil:
    cdef double peak = -INFINITY
    cdef Py_ssize_t j
    for j in range(k):
        peak = larger(joint[j], peak)
    return peak


cdef inline double row_joint(const RowJob* job, Py_ssize_t k, double* joint) noexcept nogil:
    """Returns the level that was taken out, so that the weights could be added unrounded."""
    cdef const double* normal = job.normal
    cdef double offset, level = 0
    cdef Py_ssize_t j
    if normal:
        for j in range(k):
            offset = job.input[0] - normal[j]
            joint[j] = job.log_weights[j] + (normal[k + j] - offset * normal[2 * k + j] * offset)
    elif job.log_weights:
        for j in range(k):
            joint[j] = job.log_weights[j] if job.log_weights[j] == -INFINITY else job.input[j]
        level = row_peak(joint, k)
        for j in range(k):
            joint[j] = (joint[j] - level) + job.log_weights[j]
    else:
        for j in range(k):
            joint[j] = job.input[j]
    return level


cdef inline Py_ssize_t pick_short(const double* masses, Py_ssize_t k, double u) noexcept nogil:
    """`pick` without its early exit, which a processor cannot predict."""
    cdef double total = 0, cumulative = 0
    cdef Py_ssize_t j, label = 0
    for j in range(k):
        total += masses[j]
    for j in range(k - 1):
        cumulative += masses[j]
        label += cumulative <= u * total
    return label


cdef inline bint is_ordinary(const RowJob* job, double peak) noexcept nogil:
    """A value far from every normal component needs the tile's rescue."""
    return fabs(peak) < (1e4 if job.normal else INFINITY)


cdef inline double row_uniform(const RowJob* job) noexcept nogil:
    return unit_interval(keyed_bits(job.key, 0))


cdef inline bint score_pair(const RowJob* job) noexcept nogil:
    """Two components need one exponential. Indexing by the winner leaves no branch to guess."""
    cdef double joint[2]
    cdef double masses[2]
    cdef double level = row_joint(job, 2, joint)
    cdef double peak = larger(joint[0], joint[1]), rest = vector_exp(-fabs(joint[0] - joint[1]))
    cdef bint winner = joint[0] < joint[1]
    cdef double* posterior = job.posterior
    if not is_ordinary(job, peak + rest):
        return False
    if job.labels:
        masses[0], masses[1] = 1, rest
        job.labels[0] = masses[winner] <= row_uniform(job) * (1 + rest)
    if posterior:
        posterior[winner], posterior[1 - winner] = 1 / (1 + rest), rest * (1 / (1 + rest))
    if job.logpdf:
        job.logpdf[0] = level + (peak + log_total(1, rest))
    return True


cdef inline bint score_row_in(const RowJob* job, Row* row) noexcept nogil:
    cdef Py_ssize_t j, k = job.k if Row is Many else <Py_ssize_t>(sizeof(Row) // sizeof(double))
    cdef Row spare
    cdef double* joint = row.joint
    cdef double* masses = spare.joint
    cdef double level = row_joint(job, k, joint)
    cdef double peak = row_peak(joint, k), top = 0, rest = 0, scale
    for j in range(k):
        masses[j] = vector_exp(joint[j] - peak)
    for j in range(k):
        top += 1.0 if joint[j] == peak else 0.0
        rest += 0.0 if joint[j] == peak else masses[j]
    if not is_ordinary(job, peak + rest):
        return False
    if job.labels:
        job.labels[0] = pick_short(masses, k, row_uniform(job))
        return True
    cdef double* posterior = job.posterior
    if posterior:
        scale = 1 / (top + rest)
        for j in range(k):
            posterior[j] = masses[j] * scale
    if job.logpdf:
        job.logpdf[0] = level + (peak + log_total(top, rest))
    return True


cdef inline bint score_row(const RowJob* job) noexcept nogil:
    cdef Three three
    cdef Many many
    if job.k == 2:
        return score_pair(job)
    if job.k == 3:
        return score_row_in(job, &three)
    return job.k <= <Py_ssize_t>(sizeof(Many) // sizeof(double)) and score_row_in(job, &many)
