"""A mixture in the form that the kernels read."""
cimport numpy as cnp

from mixwell._core.dispatch cimport kernels
from mixwell._core.types cimport ABSENT

import numpy as np

cnp.import_array()


cdef class Model:
    def __cinit__(self, str family not None, log_weights, parameters, Py_ssize_t columns):
        cdef Mixture* m = &self.mixture
        self.family = family
        self.log_weights = np.array(log_weights, np.float64, order="C")
        self.parameters = np.array(parameters, np.float64, order="C")
        m.family = kernels.find_family(family.encode())
        m.k, _, m.n_parameters = self.parameters.shape
        m.columns = columns
        if not m.family or not self.parameters.size or self.log_weights.shape != (m.k,):
            raise ValueError(f"no {family} mixture has parameters {self.parameters.shape}")
        measure(m)
        if (m.factors, m.n_parameters) != self.parameters.shape[1:]:
            raise ValueError(f"{columns} {family} columns do not match {self.parameters.shape}")
        self.scales = np.ones(columns)
        self.derived = np.empty(m.k * m.factors * m.n_constants + m.work_numbers)
        m.log_weights = <double*>cnp.PyArray_DATA(self.log_weights)
        m.parameters = <double*>cnp.PyArray_DATA(self.parameters)
        m.scales = <double*>cnp.PyArray_DATA(self.scales)
        m.constants = <double*>cnp.PyArray_DATA(self.derived)
        m.work = m.constants + m.k * m.factors * m.n_constants
        m.family.prepare(m)

    def __reduce__(self):
        return Model, (self.family, self.log_weights, self.parameters, self.mixture.columns)


cdef void measure(Mixture* m) noexcept nogil:
    m.n_constants = m.work_lines = m.work_numbers = 0
    m.family.measure(m)


cdef double row_cost(const Mixture* m, const Rows* rows) noexcept nogil:
    """Rough nanoseconds to weigh one row. Choices rest on such estimates, never on a clock."""
    cdef double each = 0.5 + 0.15 * m.columns + 0.04 * m.work_numbers
    if rows.omit and m.work_numbers:  # a gap among correlated columns has to be integrated out
        each *= 4
    if rows.upper.element != ABSENT:
        each += 150 if m.family.whole else 5
    return 0.5 + m.k * each
