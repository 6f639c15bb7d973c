"""GIL-free mixture kernels. mixwell.h documents each function; docs/embedding.md is the manual.

Released declarations never change. New ones may be added.
"""
from libc.stdint cimport int64_t, uint64_t


cdef extern from *:
    """
    struct mixwell_sampler;
    """
    cdef struct Sampler "mixwell_sampler":
        pass

cdef enum:  # what the functions that return int report
    OK = 0
    BAD_ARGUMENT = 1
    OUTSIDE_DOMAIN = 2
    UNDEFINED = 3
    NO_MEMORY = 4
    BUSY = 5

cdef const char* message(int status) noexcept nogil

# A generator is four words that the caller owns. Copy them to save or restore it.
cdef void seed(uint64_t* rng, uint64_t key, uint64_t stream) noexcept nogil

# From (n, k) log densities. `log_weights` and `logpdf` may be NULL.
cdef int logsumexp(const double* a, Py_ssize_t n, Py_ssize_t k, double* out) noexcept nogil
cdef int posterior(
    const double* log_density, Py_ssize_t n, Py_ssize_t k, const double* log_weights, double* out,
    double* logpdf,
) noexcept nogil
cdef int sample_labels(
    uint64_t* rng, const double* log_density, Py_ssize_t n, Py_ssize_t k,
    const double* log_weights, int64_t* labels,
) noexcept nogil

# From values, under a normal mixture that is kept in normal_size(k) doubles.
cdef Py_ssize_t normal_size(Py_ssize_t k) noexcept nogil
cdef int normal_prepare(
    double* mixture, Py_ssize_t k, const double* weights, const double* mean, const double* variance
) noexcept nogil
cdef int normal_posterior(
    const double* mixture, const double* x, Py_ssize_t n, double* out, double* logpdf
) noexcept nogil
cdef int normal_sample_labels(
    uint64_t* rng, const double* mixture, const double* x, Py_ssize_t n, int64_t* labels
) noexcept nogil

# A mixwell.Sampler, for as long as the caller keeps that object alive.
cdef Sampler* borrow_sampler(object sampler) except NULL
cdef Py_ssize_t sampler_components(const Sampler* sampler) noexcept nogil
cdef Py_ssize_t sampler_columns(const Sampler* sampler) noexcept nogil
cdef int sampler_sweep(
    Sampler* sampler, const double* data, Py_ssize_t n, int64_t* labels
) noexcept nogil
cdef int sampler_get_normal(
    Sampler* sampler, double* weights, double* mean, double* variance
) noexcept nogil
cdef int sampler_set_normal(
    Sampler* sampler, const double* weights, const double* mean, const double* variance
) noexcept nogil
