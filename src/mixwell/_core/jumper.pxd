from mixwell._core.chain cimport Chain, State
from mixwell._core.dataset cimport Dataset
from mixwell._core.jumps.pairs cimport Pairing
from mixwell._core.types cimport Gather, Mixture, Status


cdef class Jumper:
    cdef readonly Chain chain
    cdef readonly Py_ssize_t max_k
    cdef readonly double passes, sketch_passes  # over the rows, for one component
    cdef Dataset dataset, sketch
    cdef State* state
    cdef Status status
    cdef Pairing pairing
    cdef Mixture* here
    cdef Mixture* there
    cdef Mixture* launch
    cdef double* log_k_prior  # from k = 0 to max_k + 1
    cdef double* masses
    cdef double* zeros
    cdef double trust
    cdef double prior_here, sketch_here, exact_here  # logs, or NaN until they are needed
    cdef list owned

    cdef double* numbers(self, Py_ssize_t count) except NULL
    cdef Mixture* another_mixture(self) except NULL
    cdef void forget(self) noexcept nogil
    cdef double weigh(self, const Mixture* m, bint exactly, Gather kind) noexcept nogil
    cdef double log_prior(self, const Mixture* m) noexcept nogil
    cdef double log_prior_ratio(self, double prior_there) noexcept nogil
    cdef double log_choice_ratio(self, const Mixture* larger, Py_ssize_t i) noexcept nogil
    cdef Py_ssize_t choose(self, bint splitting) noexcept nogil
    cdef bint accept(
        self, double log_ratio, double prior_there, double sketch_there
    ) noexcept nogil
    cdef bint matched_jump(self) noexcept nogil
    cdef void refit(self, Mixture* m) noexcept nogil
    cdef bint aim(self, const Mixture* source, Py_ssize_t i, bint splitting) noexcept nogil
    cdef double log_aimed(self, const Mixture* m) noexcept nogil
    cdef bint guided_jump(self) noexcept nogil
