"""The Gibbs sweep, and the state that it moves."""
cimport numpy as cnp
from libc.stdint cimport uint64_t

from mixwell._core.dataset cimport Segment, gather, start_segment
from mixwell._core.maths.generator cimport next_bits, seed
from mixwell._core.maths.simplex cimport update_simplex
from mixwell._core.threads cimport new_team, poll, raise_for, release
from mixwell._core.types cimport (
    ABSENT, FULL_LIKELIHOOD, HARD, OK, SOFT, cell_statistics, label_counts, n_totals,
)
from mixwell._core.views cimport view_observations

import numpy as np

cnp.import_array()

cdef enum:
    MOST_SEGMENTS = 16


cdef Simplex weights_of(const State* state) noexcept nogil:
    cdef const Mixture* m = state.mixture
    return Simplex(m.k, m.log_weights, state.prior.concentration, state.prior.held_weights)


cdef void update_scales(State* state, Generator* rng) noexcept nogil:
    if state.prior.hyperprior:
        state.mixture.family.update_scales(state.mixture, &state.prior, rng)


cdef void update(State* state, Generator* rng) noexcept nogil:
    """Given the totals, draw every parameter; or with no generator, take EM's M step."""
    cdef Mixture* m = state.mixture
    update_simplex(weights_of(state), label_counts(state.totals), rng)
    m.family.update(m, &state.prior, cell_statistics(m, state.totals), rng)
    m.family.prepare(m)
    update_scales(state, rng)
    state.team.unpolled += m.k * m.factors * (100.0 + m.n_constants * (1 + 0.1 * m.n_location))


cdef Status sweep(State* state, const Data* data, int64_t** records) noexcept nogil:
    """Draw the labels, then the parameters. A sweep that fails changes nothing."""
    cdef Generator rng = state.rng
    cdef Status status = poll(&state.team, 100)
    if status == OK:
        status = gather(
            data, state.mixture, HARD, next_bits(&rng), &state.team, state.totals, records
        )
    if status == OK:
        update(state, &rng)
        state.rng = rng
    return status


cdef class Chain:
    def __cinit__(self, Model model not None, prior, uint64_t key, uint64_t stream, int workers):
        cdef Mixture* m = &model.mixture
        cdef Prior* own = &self.state.prior
        self.model, self.arrays, self.totals = model, [], np.zeros(n_totals(m))
        self.state.mixture, self.state.team = m, new_team(workers, True)
        self.state.totals = <double*>cnp.PyArray_DATA(self.totals)
        seed(&self.state.rng, key, stream)
        own.concentration = <const double*>self.keep(prior.concentration, float, (m.k,))
        own.held_weights = <const unsigned char*>self.keep(prior.held_weights, np.uint8, (m.k,))
        own.cells = <const double*>self.keep(prior.cells, float, (m.k, m.factors, m.n_prior))
        own.held = <const unsigned char*>self.keep(prior.held, np.uint8, (m.k, m.factors, 2))
        own.shared_variance = prior.shared_variance
        if prior.hyperprior is not None and m.family.update_scales:
            own.hyperprior = <const double*>self.keep(prior.hyperprior, float, (m.columns, 2))
        update_scales(&self.state, NULL)

    def __dealloc__(self):
        release(&self.state.team)

    cdef const void* keep(self, array, dtype, tuple shape) except NULL:
        array = np.ascontiguousarray(array, dtype)
        if array.shape != shape:
            raise ValueError(f"the prior must have shape {shape}, got {array.shape}")
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)

    @property
    def generator(self):
        return self.state.rng.a, self.state.rng.b, self.state.rng.c, self.state.rng.counter

    @generator.setter
    def generator(self, words):
        cdef Generator rng
        rng.a, rng.b, rng.c, rng.counter = words
        self.state.rng = rng

    def move_to(self, log_weights, parameters, scales=None):
        self.model.log_weights[...] = log_weights
        self.model.parameters[...] = parameters
        self.state.mixture.family.prepare(self.state.mixture)
        if scales is None:
            update_scales(&self.state, NULL)
        else:
            self.model.scales[...] = scales

    def sweep(self, Dataset dataset not None, Py_ssize_t times, bint record=False):
        cdef int64_t* records[MOST_SEGMENTS]
        cdef const Segment* segment
        cdef Status status = OK
        cdef Py_ssize_t i
        dataset.require_match(self.state.mixture)
        if dataset.data.n_segments > MOST_SEGMENTS:
            raise ValueError("the data has too many segments")
        labels = []
        for i in range(dataset.data.n_segments if record else 0):
            segment = dataset.data.segments + i
            counted = segment.rows.counts.element != ABSENT
            shape = [segment.n, self.state.mixture.k] if counted else [segment.n]
            labels.append(np.empty(shape, np.int64))
            records[i] = <int64_t*>cnp.PyArray_DATA(labels[i])
        with nogil:
            while times > 0 and status == OK:
                times -= 1
                status = sweep(
                    &self.state, &dataset.data, &records[0] if record and not times else NULL
                )
        raise_for(status, &self.state.team)
        return labels

    def sweep_rows(self, values, size, bint record):
        cdef Segment segment
        cdef Data data = Data(&segment, 1)
        cdef int64_t* records = NULL
        cdef Status status
        start_segment(
            &segment,
            view_observations(&segment.rows, self.state.mixture, values, None, size, None, False),
        )
        labels = np.empty(segment.n, np.int64) if record else None
        if record:
            records = <int64_t*>cnp.PyArray_DATA(labels)
        with nogil:
            status = sweep(&self.state, &data, &records)
        raise_for(status, &self.state.team)
        return labels

    cdef int observe(self, Dataset dataset, Gather kind) except -1:
        cdef State* state = &self.state
        cdef Status status
        dataset.require_match(state.mixture)
        with nogil:
            status = gather(&dataset.data, state.mixture, kind, 0, &state.team, state.totals, NULL)
        return raise_for(status, &state.team)

    def maximise(self, Dataset dataset not None, int times):
        for _ in range(times):
            self.observe(dataset, SOFT)
            update(&self.state, NULL)

    def log_likelihood(self, Dataset dataset not None):
        self.observe(dataset, FULL_LIKELIHOOD)
        return self.state.totals[0]
