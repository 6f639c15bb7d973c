"""What a jump between numbers of components needs to know of a family.

A cell's moments are the parameters that average when components pool their rows: a mean and a
covariance, a mean count or wait, probabilities. They are laid out as its coordinates are.
"""
from mixwell._core.types cimport Mixture, Prior


cdef struct Setting:
    const Prior* prior
    double size  # the trials or exposure of a typical row
    double* work  # 6 (n_coordinates + 1) numbers


cdef struct Geometry:
    # The normalised log density of the moments, as `Family.update` would draw them from
    # `launch`. With no launch and statistics of 0, the prior's, not rescaled for any floor.
    double (*log_density)(
        const Mixture* m, Setting setting, const Mixture* launch, const double* statistics
    ) noexcept nogil
    void (*read)(const Mixture* m, Py_ssize_t cell, double* moments) noexcept nogil
    # False if no component has these moments.
    bint (*write)(
        Mixture* m, Setting setting, Py_ssize_t cell, const double* moments
    ) noexcept nogil
    # Turn a change of the moments from units of one row's noise into their own, or back.
    # Returns the log determinant of the first of those maps.
    double (*rescale)(
        const Mixture* m, Setting setting, Py_ssize_t cell, double* change, bint back
    ) noexcept nogil
