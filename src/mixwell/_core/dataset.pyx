"""Data to fit, and the one way in which every fit reads it: a pass that gathers totals."""
cimport numpy as cnp
from cpython.exc cimport PyErr_SetObject
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from mixwell._core.dispatch cimport kernels
from mixwell._core.maths.generator cimport keyed_bits
from mixwell._core.model cimport Model, row_cost
from mixwell._core.threads cimport Work, merge_totals, new_team, raise_for, release, run
from mixwell._core.tiles.layout cimport LONG_TILE, blocks_scratch, mixture_tile_size
from mixwell._core.tiles.lines cimport weighted_moments
from mixwell._core.types cimport (
    ABSENT, FLOAT64, HARD, INTERRUPTED, LANES, OK, SOFT, UNDEFINED, GatherJob, n_totals,
)
from mixwell._core.views cimport view_each, view_observations

import numpy as np

cnp.import_array()

cdef enum:
    LONGEST_BLOCK = 4096
    BLOCKS_IN_CHUNK = 128


cdef class Dataset:
    def __cinit__(self, Model model not None, segments, bint known_inform_weights, remote=None):
        cdef Segment* segment
        self.family, self.columns = model.mixture.family, model.mixture.columns
        self.arrays = []
        self.data.segments = <Segment*>calloc(len(segments) + 1, sizeof(Segment))
        if not self.data.segments:
            raise MemoryError
        for part in segments:
            values, upper, size, counts, known = arrays = (
                part.values, part.upper, part.size, part.counts, part.known
            )
            self.arrays.append(arrays)
            segment = self.data.segments + self.data.n_segments
            self.data.n_segments += 1
            segment.n = view_observations(
                &segment.rows, &model.mixture, values, upper, size, known, part.omit
            )
            view_each(&segment.rows.counts, counts, segment.n)
            segment.rows.known_inform_weights = known_inform_weights
            segment.total_count = segment.n if counts is None else np.sum(counts, dtype=float)
            self.total_count += segment.total_count
            if part.ascending and self.family.summit and is_plain_column(&segment.rows):
                describe_blocks(segment)
        if remote is not None:
            self.arrays.append(remote)
            self.data.segments[self.data.n_segments].remote = <void*>remote
            self.data.n_segments += 1
            self.total_count += remote.total_count

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.data.n_segments):
            free(self.data.segments[i].blocks)
        free(self.data.segments)

    cdef int require_match(self, const Mixture* m) except -1:
        if m.family != self.family or m.columns != self.columns:
            raise ValueError("the data and the model differ in family or columns")
        return 0

    def cost(self, Model model not None, Gather kind):
        cdef double total = 0
        cdef const Segment* segment
        cdef Py_ssize_t i
        for i in range(self.data.n_segments):
            segment = self.data.segments + i
            if segment.remote:
                total += (<object>segment.remote).cost(kind)
            else:
                total += 150 + segment_cost(segment, &model.mixture, kind)
        return total

    def totals(self, Model model not None, Gather kind, uint64_t key):
        self.require_match(&model.mixture)
        totals = np.empty(n_totals(&model.mixture))
        cdef double* numbers = <double*>cnp.PyArray_DATA(totals)
        cdef Team team = new_team(1, True)
        cdef Status status
        with nogil:
            status = gather(&self.data, &model.mixture, kind, key, &team, numbers, NULL)
        release(&team)
        if status == UNDEFINED:
            return None
        raise_for(status, &team)
        return totals


cdef bint is_plain_column(const Rows* rows) noexcept:
    return (
        rows.values.element == FLOAT64 and rows.values.ndim == 1 and rows.values.strides[0] == 8
        and rows.upper.element == rows.counts.element == rows.known.element == ABSENT
    )


cdef int describe_blocks(Segment* segment) except -1:
    """About √n blocks balance the cost of bounds against the rows that they leave in doubt."""
    cdef double ones[LONGEST_BLOCK]
    cdef Py_ssize_t i, size = 2 * LANES
    cdef const double* x
    cdef Block* block
    cdef double low, middle, high
    while size * size < segment.n and size < LONGEST_BLOCK:
        size *= 2
    segment.block_rows = size
    segment.blocks = <Block*>malloc((segment.n // size + 1) * sizeof(Block))
    if not segment.blocks:
        raise MemoryError
    for i in range(size):
        ones[i] = 1
    for i in range(segment.n // size):
        x = <const double*>segment.rows.values.data + i * size
        low, middle, high = x[0], x[size // 2], x[size - 1]
        block = segment.blocks + i
        block.low, block.high, block.moments = low, high, weighted_moments(x, ones, middle, size)
        block.regular = high - low <= 1000 * min(middle - low, high - middle)
    return 0


cdef double segment_cost(const Segment* segment, const Mixture* m, Gather kind) noexcept nogil:
    cdef double cost = row_cost(m, &segment.rows) * (1.5 if kind == SOFT else 1)
    cdef double draws = 0
    if kind == HARD and segment.blocks:
        cost *= 0.1 + 40.0 / segment.block_rows
    if kind == HARD and segment.rows.counts.element != ABSENT:
        cost += 30 * (m.k - 1)
    if segment.rows.upper.element != ABSENT and kind == HARD:
        draws = segment.total_count * (150 if m.family.whole else 20)
    if segment.rows.upper.element != ABSENT and kind == SOFT:
        cost += 30 * m.k
    return draws + cost * max(segment.n, LANES)


cdef Status gather_remotely(
    void* remote, const Mixture* m, Gather kind, uint64_t key, double* totals
) noexcept with gil:
    """Send the parameters, and merge what comes back. An error stays pending, for `raise_for`."""
    cdef cnp.npy_intp[3] shape = [m.k, m.factors, m.n_parameters]
    try:
        log_weights = cnp.PyArray_SimpleNewFromData(1, shape, cnp.NPY_DOUBLE, m.log_weights)
        parameters = cnp.PyArray_SimpleNewFromData(3, shape, cnp.NPY_DOUBLE, m.parameters)
        for part in (<object>remote).totals(log_weights.copy(), parameters.copy(), kind, key):
            if part is None:
                return UNDEFINED
            part = np.array(part, np.float64).reshape(n_totals(m))
            merge_totals(m, totals, <double*>cnp.PyArray_DATA(part))
        return OK
    except BaseException as error:
        failure = error
    PyErr_SetObject(type(failure), failure)
    return INTERRUPTED


cdef Status gather(
    const Data* data, const Mixture* m, Gather kind, uint64_t key, Team* team, double* totals,
    int64_t** records,
) noexcept nogil:
    """Fill `totals`. `records`, if given, has a place for the labels of each segment."""
    cdef const Segment* segment
    cdef GatherJob job
    cdef Work work
    cdef Status status
    cdef Py_ssize_t i
    memset(totals, 0, 8 * n_totals(m))
    for i in range(data.n_segments):
        segment = data.segments + i
        if segment.remote:  # always the last
            return gather_remotely(segment.remote, m, kind, key, totals)
        job = GatherJob(
            m, &segment.rows, kind, keyed_bits(key, i), NULL, segment.blocks, segment.block_rows
        )
        if records:
            job.record = records[i]
        work = Work(
            kernels.gather, &job, segment.n, LONG_TILE,
            segment_cost(segment, m, kind) / max(segment.n, 1), mixture_tile_size(m), m, totals,
        )
        if kind == HARD and segment.blocks:
            work.task, work.granule = kernels.gather_blocks, BLOCKS_IN_CHUNK * segment.block_rows
            work.scratch = blocks_scratch(m, segment.block_rows)
        status = run(team, &work)
        if status != OK or team.faults.undefined_row >= 0:
            return status if status != OK else UNDEFINED
    return OK
