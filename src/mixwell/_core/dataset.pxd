from libc.stdint cimport int64_t, uint64_t

from mixwell._core.threads cimport Team
from mixwell._core.types cimport Block, Family, Gather, Mixture, Rows, Status


cdef struct Segment:
    # Rows of one kind: exact or censored, labelled or not, counted or not.
    Rows rows
    Py_ssize_t n
    double total_count
    Block* blocks  # for sorted rows, or NULL
    Py_ssize_t block_rows
    void* remote  # if not NULL, the rows are elsewhere, and this Python object reaches them


cdef struct Data:
    Segment* segments
    Py_ssize_t n_segments


cdef class Dataset:
    cdef Data data
    cdef const Family* family
    cdef Py_ssize_t columns
    cdef readonly double total_count
    cdef list arrays

    cdef int require_match(self, const Mixture* m) except -1


cdef inline void start_segment(Segment* segment, Py_ssize_t n) noexcept nogil:
    """For n rows that count once each, and that nothing has checked yet."""
    segment.n, segment.total_count, segment.blocks, segment.block_rows = n, n, NULL, 0
    segment.remote = NULL
    segment.rows.largest = 1e100  # so that sums of squares stay in range


cdef Status gather(
    const Data* data, const Mixture* m, Gather kind, uint64_t key, Team* team, double* totals,
    int64_t** records,
) noexcept nogil
