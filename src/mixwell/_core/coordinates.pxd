from mixwell._core.chain cimport Chain, State
from mixwell._core.dataset cimport Data
from mixwell._core.types cimport Status


cdef class Coordinates:
    cdef readonly Chain chain
    cdef readonly Py_ssize_t size
    cdef Status status  # why the last evaluation failed, if not for lack of density
    cdef State* state
    cdef Py_ssize_t n_places
    cdef Py_ssize_t* slots
    cdef double* places
    cdef double* slopes
    cdef double* saved
    cdef list arrays

    cdef double* numbers(self, Py_ssize_t count) except NULL
    cdef void read(self, double* u) noexcept nogil
    cdef void write(self, const double* u) noexcept nogil
    cdef void save(self) noexcept nogil
    cdef void restore(self) noexcept nogil
    cdef double log_likelihood(self, const Data* data, bint soft) noexcept nogil
    cdef double log_prior(self, double jacobian, double* gradient) noexcept nogil
