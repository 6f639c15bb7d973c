from mixwell._core.types cimport Mixture, Rows


cdef class Model:
    cdef Mixture mixture
    cdef readonly str family
    cdef readonly object log_weights, parameters, scales
    cdef object derived


cdef void measure(Mixture* m) noexcept nogil
cdef double row_cost(const Mixture* m, const Rows* rows) noexcept nogil
