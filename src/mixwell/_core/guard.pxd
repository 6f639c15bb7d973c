from cpython.pythread cimport PyThread_type_lock

from mixwell._core.chain cimport Chain, State
from mixwell._core.types cimport Family


cdef struct Guarded:
    PyThread_type_lock lock
    State* state
    # These never change, and may be read without the lock.
    const Family* family
    Py_ssize_t k
    Py_ssize_t columns
    double trials  # of each row that compiled callers pass, or -1


cdef class Guard:
    cdef Guarded guarded
    cdef Chain _chain
