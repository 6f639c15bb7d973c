from libc.stdint cimport int64_t

from mixwell._core.dataset cimport Data, Dataset
from mixwell._core.maths.generator cimport Generator
from mixwell._core.maths.simplex cimport Simplex
from mixwell._core.model cimport Model
from mixwell._core.threads cimport Team
from mixwell._core.types cimport Gather, Mixture, Prior, Status


cdef struct State:
    Mixture* mixture
    Prior prior
    Generator rng
    Team team
    double* totals  # of the last pass


cdef class Chain:
    cdef State state
    cdef readonly Model model
    cdef readonly object totals
    cdef list arrays

    cdef const void* keep(self, array, dtype, tuple shape) except NULL
    cdef int observe(self, Dataset dataset, Gather kind) except -1


cdef Simplex weights_of(const State* state) noexcept nogil
cdef void update_scales(State* state, Generator* rng) noexcept nogil
cdef void update(State* state, Generator* rng) noexcept nogil
cdef Status sweep(State* state, const Data* data, int64_t** records) noexcept nogil
